//! The reasons not to wrap an entry. Each is a case in which a wrap could break a server that
//! works, or protect less than it seems to.

use std::path::Path;

use super::recognise::{Wrapping, launched_guard};
use super::{Installer, Note, ledger_path, same_place};
use crate::client::{Config, Entry, Objection};
use crate::config::{Remote, Target};
use crate::proxy_args::{HttpOptions, ProxyArgs};
use crate::remote::{RemoteError, parse_url};
use crate::state::StateRoot;
use crate::text::command_line;

/// What stands in the way of any edit of `entry`.
pub fn to_editing(entry: &Entry) -> Option<Note> {
    if entry.duplicated {
        let message = "it has a duplicate key, and clients differ in which one counts; remove one";
        Some(Note::new("duplicate-key", message))
    } else if entry.tied {
        let message = "it has a YAML anchor, alias or tag, so an edit could reach other entries; write it out in full";
        Some(Note::new("yaml-anchor", message))
    } else {
        None
    }
}

impl Installer<'_> {
    /// What stands in the way of wrapping `entry`, whatever the options.
    pub(super) fn obstacle(
        &self,
        config: &Config,
        entry: &Entry,
        wrapping: &Wrapping,
    ) -> Option<Note> {
        let mut declined = entry.client.entry.decline.iter();
        let declined = declined.find(|(key, _)| entry.value[key] == true);
        let inner = match (&entry.server.target, wrapping) {
            (_, Wrapping::Predecessor { inner, .. }) => Some(*inner),
            (Target::Command(words), _) => Some(&words[..]),
            _ => None,
        };
        let (code, message) = match (&entry.server.target, wrapping) {
            _ if let Some(note) = to_editing(entry) => return Some(note),
            (_, Wrapping::Ours { .. }) => return None,
            (Target::Nothing, _) if entry.value.get("settings").is_some() => {
                ("extension", "an extension starts it, so it has no command to wrap".to_owned())
            }
            (Target::Nothing, _) => {
                ("settings-only", "it has no command or URL, only settings for a server that is defined elsewhere".to_owned())
            }
            (Target::Malformed(reason), _) => ("malformed", (*reason).to_owned()),
            _ if let Some(reason) = config.leave() => ("not-yours", reason.to_owned()),
            _ if let Some((_, reason)) = declined => ("runs-elsewhere", reason.clone()),
            (_, Wrapping::Garbled { .. }) => ("unreadable-wrap", UNREADABLE_WRAP.to_owned()),
            (_, Wrapping::Predecessor { name, options: Err(flag), .. }) => (
                "unknown-option",
                format!("{name} wraps it with {flag}, which has no match here; remove that option first"),
            ),
            _ if let Some(guard) = inner.and_then(launched_guard) => (
                "other-guard",
                format!("it starts {guard} through another program, which a takeover would drop; take {guard} out of its command first"),
            ),
            (Target::Command(words), Wrapping::Direct) if self.is_ambiguous(config, entry, words) => (
                "ambiguous-command",
                "its command looks like a whole command line; put the program alone in it and the rest in the arguments".to_owned(),
            ),
            (Target::Remote(remote), _) => return unfit_remote(entry, remote),
            _ => return None,
        };
        Some(Note::new(code, message))
    }

    /// What stands in the way of giving `entry` the command `words`, which hold `wrapper`.
    pub(super) fn objection(
        &self,
        config: &Config,
        entry: &Entry,
        wrapper: &ProxyArgs,
        words: &[String],
    ) -> Option<Note> {
        let mut expander = self.expander(config, entry);
        if let Some(url) = &wrapper.url
            && let Some(note) = unfit_url(&expander.expand(url), &wrapper.http)
        {
            return Some(note);
        }
        // A list may be held against the words before or after their variables are expanded.
        let mut forms = |target: Target| {
            let expanded = match target.clone() {
                Target::Command(words) => {
                    Target::Command(words.iter().map(|word| expander.expand(word)).collect())
                }
                Target::Remote(remote) => Target::Remote(Remote {
                    url: expander.expand(&remote.url),
                    ..remote
                }),
                other => other,
            };
            [target, expanded]
        };
        let (before, after) = (
            forms(entry.server.target.clone()),
            forms(Target::Command(words.to_vec())),
        );
        Some(
            match self.lists.objection(config, entry, &before, &after)? {
                Objection::Deny(file) => Note::new(
                    "denied",
                    format!(
                        "the deny-list in {} blocks it, and a wrapped command could get past that",
                        file.display()
                    ),
                ),
                Objection::Allow(file) => Note::new(
                    "allow-list",
                    format!(
                        "the allow-list in {} would stop matching it; have this command allowed first: {}",
                        file.display(),
                        command_line(self.scanner().mask_words(words)),
                    ),
                ),
            },
        )
    }

    /// What stands in the way of moving an entry that launches `program` to this state root. Its
    /// backup would stay behind, and with it the way back to the same bytes.
    pub(super) fn recorded_elsewhere(&self, config: &Config, program: &str) -> Option<Note> {
        let root = Path::new(program).parent()?.parent()?;
        let is_recorded = !same_place(root, self.state.root())
            && ledger_path(&StateRoot::new(root.to_owned()), &config.real).exists();
        is_recorded.then(|| {
            let message = format!(
                "its record is under another state root; first uninstall it with --state-root {}",
                root.display()
            );
            Note::new("other-state-root", message)
        })
    }

    /// Whether the command may be several words to a client or its shell, and one to the proxy.
    fn is_ambiguous(&self, config: &Config, entry: &Entry, words: &[String]) -> bool {
        let mut expander = self.expander(config, entry);
        let program = expander.expand(&words[0]);
        let program = expander
            .unexpanded
            .iter()
            .fold(program, |rest, open| rest.replace(open, "/x"));
        let for_shell = entry.client.uses_shell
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
        let exists = self
            .directory(config, entry)
            .join(Path::new(&program))
            .is_file();
        !exists && (for_shell || !is_one_path)
    }
}

pub const UNREADABLE_WRAP: &str =
    "it runs `sunglasses proxy` with words that this version cannot read";

fn unfit_remote(entry: &Entry, remote: &Remote) -> Option<Note> {
    let mut values = remote
        .headers
        .iter()
        .map(|(_, value)| value)
        .chain([&remote.url]);
    if entry.client.variables.is_empty() && values.any(|value| value.contains("${")) {
        let message = "it has variables that the client may not expand in a command entry";
        return Some(Note::new("remote-variables", message));
    }
    let key = remote.sign_in.as_ref()?;
    let message = format!(
        "its `{key}` setting works only in the client; remove it if `sunglasses login` is enough"
    );
    Some(Note::new("client-sign-in", message))
}

fn unfit_url(url: &str, http: &HttpOptions) -> Option<Note> {
    match parse_url(url, http).err()? {
        error @ RemoteError::PlainHttp(_) => Some(Note::new("plain-http", error)),
        // What still has a variable in it can be judged only by the proxy.
        RemoteError::Url(_) if url.contains(['$', '{']) => None,
        error => Some(Note::new("unsupported-url", error)),
    }
}
