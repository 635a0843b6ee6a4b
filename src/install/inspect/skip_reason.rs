//! The reasons not to wrap an entry. In each case a wrap could break a server that works, or would
//! protect less than it seems to.

use std::path::Path;

use super::client_notes::{blanked_variable, list_note, merged, unused_copy};
use super::inspector::{EntryView, same_place};
use super::recognise::{Wrapping, launched_guard};
use super::records::record_path;
use crate::client::{Entry, Objection};
use crate::config::{Remote, Target};
use crate::install::note::{Code, Note};
use crate::proxy_args::{HttpOptions, ProxyArgs};
use crate::remote::{RemoteError, parse_url};
use crate::state::StateRoot;

/// Why `entry` cannot be edited at all, whether to wrap or to unwrap it.
pub fn not_editable(entry: &Entry) -> Option<Note> {
    if let Some(reason) = entry.refusal {
        Some(Note::new(Code::NotYours, reason))
    } else if entry.duplicated {
        let message = "it has a duplicate key, and clients differ in which one counts; remove one";
        Some(Note::new(Code::DuplicateKey, message))
    } else if entry.tied {
        let message = "it has a YAML anchor, alias or tag, so an edit could reach other entries; write it out in full";
        Some(Note::new(Code::YamlAnchor, message))
    } else {
        None
    }
}

/// Why the entry cannot be wrapped, whatever the options.
pub fn skip_reason(view: EntryView, wrapping: &Wrapping) -> Option<Note> {
    let EntryView { config, entry, .. } = view;
    let mut declined = entry.client.entry.decline.iter();
    let declined = declined.find(|(key, _)| entry.value[key] == true);
    let inner = match (&entry.server.target, wrapping) {
        (_, Wrapping::Predecessor { inner, .. }) => Some(*inner),
        (Target::Command(words), _) => Some(&words[..]),
        _ => None,
    };
    let (code, message) = match (&entry.server.target, wrapping) {
        _ if let Some(note) = not_editable(entry) => return Some(note),
        (_, Wrapping::Ours { .. }) => return None,
        _ if let Some(note) = unused_copy(view) => return Some(note),
        _ if config.leave().is_none() && let Some(note) = merged(view) => return Some(note),
        (Target::Nothing, _) if entry.value.get("settings").is_some() => {
            (Code::Extension, "an extension starts it, so it has no command to wrap".to_owned())
        }
        (Target::Nothing, _) => {
            (Code::SettingsOnly, "it has no command or URL, only settings for a server that is defined elsewhere".to_owned())
        }
        (Target::Malformed(reason), _) => (Code::Malformed, (*reason).to_owned()),
        _ if let Some(reason) = config.leave() => (Code::NotYours, reason.to_owned()),
        _ if let Some((_, reason)) = declined => (Code::RunsElsewhere, reason.clone()),
        (_, Wrapping::Garbled { .. }) => (Code::UnreadableWrap, UNREADABLE_WRAP.to_owned()),
        (_, Wrapping::Predecessor { name, options: Err(flag), .. }) => (Code::UnknownOption,
            format!("{name} wraps it with {flag}, which has no match here; remove that option first"),
        ),
        _ if let Some(guard) = inner.and_then(launched_guard) => (Code::OtherGuard,
            format!("it starts {guard} through another program, which a takeover would drop; take {guard} out of its command first"),
        ),
        (Target::Command(words), Wrapping::Direct) if is_ambiguous(view, words) => (Code::AmbiguousCommand,
            "its command looks like a whole command line; put the program alone in it and the rest in the arguments".to_owned(),
        ),
        (Target::Remote(remote), _) => return unfit_remote(entry, remote),
        _ => return None,
    };
    Some(Note::new(code, message))
}

/// Why the entry cannot have the command line `words`, which spell out `wrapper`: its URL is
/// unusable, or the client's allow- or deny-list would decide differently.
pub fn list_conflict(view: EntryView, wrapper: &ProxyArgs, words: &[String]) -> Option<Note> {
    let in_client = view.in_client();
    if let Some(url) = &wrapper.url
        && let Some(note) = unfit_url(&in_client.expander().expand(url), &wrapper.http)
    {
        return Some(note);
    }
    let after = Target::Command(words.to_vec());
    let objection = in_client.objection(&view.entry.server.target, &after)?;
    (!matches!(objection, Objection::Unlisted(_))).then(|| list_note(view, &objection, words))
}

/// Why an entry that launches `program` cannot move to this state root: its backup would stay in
/// the other one, and an uninstall could then not restore the same bytes.
pub fn recorded_elsewhere(view: EntryView, program: &str) -> Option<Note> {
    let root = Path::new(program).parent()?.parent()?;
    let is_recorded = !same_place(root, view.inspector.state.root())
        && record_path(&StateRoot::new(root.to_owned()), &view.config.real).exists();
    is_recorded.then(|| {
        let message = format!(
            "its record is under another state root; first uninstall it with --state-root {}",
            root.display()
        );
        Note::new(Code::OtherStateRoot, message)
    })
}

/// Whether the command may be several words to a client or its shell, and one to the proxy.
fn is_ambiguous(view: EntryView, words: &[String]) -> bool {
    let mut expander = view.in_client().expander();
    let program = expander.expand(&words[0]);
    let program = expander
        .unexpanded
        .iter()
        .fold(program, |rest, open| rest.replace(open, "/x"));
    let for_shell = view.entry.client.uses_shell
        && (program.contains(['$', '"', '\'']) || program.starts_with('~'));
    if !for_shell && !program.contains(char::is_whitespace) {
        return false;
    }
    // `C:\Program Files\x.exe` is one path, while `/bin/node /srv/x.js` and `npx -y x` are not.
    let is_rooted =
        |word: &str| word.starts_with(['/', '\\', '.', '~']) || word.get(1..2) == Some(":");
    let last = program.rsplit(['/', '\\']).next().unwrap_or_default();
    let is_one_path = is_rooted(&program)
        && !last.contains(char::is_whitespace)
        && !program
            .split_whitespace()
            .skip(1)
            .any(|word| is_rooted(word) || (word.starts_with('-') && word != "-"));
    let exists = view.in_client().directory().join(&program).is_file();
    !exists && (for_shell || !is_one_path)
}

pub const UNREADABLE_WRAP: &str =
    "it runs `sunglasses proxy` with words that this version cannot read";

fn unfit_remote(entry: &Entry, remote: &Remote) -> Option<Note> {
    let values = remote
        .headers
        .iter()
        .map(|(_, value)| value)
        .chain([&remote.url]);
    if let Some(note) = blanked_variable(entry.client, values.clone()) {
        return Some(note);
    }
    if entry.client.variables.is_empty() && values.clone().any(|value| value.contains("${")) {
        let message = "it has variables that the client may not expand in a command entry";
        return Some(Note::new(Code::RemoteVariables, message));
    }
    let key = remote.sign_in.as_ref()?;
    let message = format!(
        "its `{key}` setting works only in the client; remove it if `sunglasses login` is enough"
    );
    Some(Note::new(Code::ClientSignIn, message))
}

fn unfit_url(url: &str, http: &HttpOptions) -> Option<Note> {
    match parse_url(url, http).err()? {
        error @ RemoteError::PlainHttp(_) => Some(Note::new(Code::PlainHttp, error)),
        // A URL that still has a variable in it can be checked only when the proxy starts.
        RemoteError::Url(_) if url.contains(['$', '{']) => None,
        error => Some(Note::new(Code::UnsupportedUrl, error)),
    }
}
