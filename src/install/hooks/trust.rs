//! Codex runs a hook only once a person has trusted it. It keeps a digest of each such hook under
//! `hooks.state`, by the hook's file, event and place.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::text::{Found, HookFile, TextError, hooks_in, remove_with_parents};
use crate::client::read_text;
use crate::digest::sha256_hex;
use crate::host::Host;
use crate::install::inspect::same_place;

/// The file that records the trust, if the client asks for any.
pub fn trust_file(file: HookFile, host: &Host) -> Option<PathBuf> {
    Some(file.hooks.trust.as_ref()?.place(host, &host.cwd)?.pattern())
}

/// Whether the client would run every one of the hooks that were `found` in `file`.
pub fn is_trusted(file: HookFile, found: &[Found], host: &Host) -> bool {
    let Some(path) = trust_file(file, host) else {
        return true;
    };
    let states = read_text(&path).and_then(|text| Ok(hooks_in(&path, &text)?["state"].clone()));
    let states = states.unwrap_or_default();
    found.iter().all(|hook| {
        key_of(hook, file.path, &states).is_some_and(|key| states[key]["enabled"] != false)
    })
}

/// `text`, which is that of the trust file at `path`, without the trust in the hooks that were `found` in `file`.
pub fn without_trust(
    path: &Path,
    text: &str,
    file: HookFile,
    found: &[Found],
) -> Result<String, TextError> {
    let (states, mut text) = (hooks_in(path, text)?["state"].clone(), text.to_owned());
    for key in found
        .iter()
        .filter_map(|hook| key_of(hook, file.path, &states))
    {
        let steps = ["hooks", "state", key].map(str::to_owned);
        text = remove_with_parents(path, &text, &steps, &Value::Null)?;
    }
    Ok(text)
}

/// The key under which `states` has the digest of this hook as it is now.
fn key_of<'s>(hook: &Found, file: &Path, states: &'s Value) -> Option<&'s str> {
    let words = hook.event.chars().flat_map(|c| {
        c.is_uppercase()
            .then_some('_')
            .into_iter()
            .chain(c.to_lowercase())
    });
    let event: String = words.skip(1).collect();
    let mut handler = hook.entry["hooks"][0].as_object()?.clone();
    handler.entry("async").or_insert(false.into());
    let identity =
        serde_json_canonicalizer::to_vec(&json!({"event_name": event, "hooks": [handler]}));
    let (digest, place) = (
        format!("sha256:{}", sha256_hex(identity.ok()?)),
        format!(":{event}:{}:0", hook.index),
    );
    states.as_object()?.iter().find_map(|(key, state)| {
        let is_here = same_place(key.strip_suffix(&place)?.as_ref(), file);
        (is_here && state["trusted_hash"] == digest).then_some(key.as_str())
    })
}
