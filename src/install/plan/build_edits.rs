//! Turns wrapped entries into a config's new text, its new records and the outcomes to report.

use std::cell::LazyCell;

use super::outcome::{Action, Changes, Outcome};
use super::rewrite::rewrite;
use super::wrapped_entry::WrappedEntry;
use crate::client::Entry;
use crate::config::{Edit, Undo};
use crate::digest::sha256_hex;
use crate::install::inspect::launch::{finds_program, launch};
use crate::install::inspect::recognise::PORTABLE;
use crate::install::inspect::{Opened, Record, advice};
use crate::install::note::{Code, Note};
use crate::proxy_args::ProxyArgs;

/// `declined` is the action to report for an entry that cannot be wrapped.
pub fn build_edits<'o>(
    opened: &'o Opened,
    wraps: Vec<(&Entry, Result<WrappedEntry<'o>, Note>)>,
    declined: Action,
) -> Changes<'o> {
    let is_edit = |entry: &Entry, wrap: &WrappedEntry| {
        wrap.wanted != entry.value && opened.record_error.is_none()
    };
    let edits = wraps.iter().filter_map(|(entry, wrap)| {
        let wrap = wrap.as_ref().ok().filter(|wrap| is_edit(entry, wrap))?;
        Some(Edit {
            node: entry.node,
            wanted: wrap.wanted.clone(),
            command_key: &entry.client.entry.command,
            undo: Undo::Later,
        })
    });
    let (after, digests) = rewrite(opened.document, &edits.collect::<Vec<_>>());
    let mut digests = digests.into_iter();
    let sha256_before = LazyCell::new(|| sha256_hex(opened.text));
    let sha256_after = LazyCell::new(|| {
        after
            .as_ref()
            .map_or_else(|| sha256_before.clone(), sha256_hex)
    });

    let mut changes = Changes::default();
    for (entry, wrap) in wraps {
        let edited = wrap.map_err(|note| (declined, note)).and_then(|wrap| {
            if let Some(error) = opened.record_error {
                return Err((Action::Refused, Note::new(Code::RecordDamaged, error)));
            }
            let digest = if is_edit(entry, &wrap) {
                digests.next()
            } else {
                None
            };
            Ok((
                wrap,
                digest
                    .transpose()
                    .map_err(|error| (declined, Note::new(Code::Layout, error)))?,
            ))
        });
        let (mut wrap, digest) = match edited {
            Ok(edited) => edited,
            Err((action, note)) => {
                changes
                    .outcomes
                    .push(Outcome::new(entry, action, vec![note]));
                continue;
            }
        };
        let is_sound = |record: &&Record| {
            wrap.action == Action::Updated && opened.record_file.backup_problem(record).is_none()
        };
        let kept = wrap.record.filter(is_sound);
        let is_recorded = wrap.uses_other_state_root
            || kept.map_or(wrap.program == PORTABLE, |kept| {
                kept.runtime == wrap.program && kept.options == option_words(&wrap.wrapper)
            });
        if digest.is_none() && is_recorded {
            wrap.action = Action::Unchanged;
        } else if !wrap.uses_other_state_root {
            if digest.is_none() {
                let message = "it was wrapped already, and its record now agrees with it";
                wrap.notes.push(Note::new(Code::Recorded, message));
            }
            // If the entry was edited after its wrap, it gets no digest. With one, an uninstall would
            // replace the edited text by the backup's.
            let is_intact =
                |kept: &Record| kept.entry_sha256 == Some(opened.document.digest(entry.node));
            let inner = wrap
                .wrapper
                .command
                .first()
                .map(|program| program.to_string_lossy());
            changes.added_records.push(Record {
                entry: kept.map_or(&entry.key, |kept| &kept.entry).clone(),
                client: entry.client.id.clone(),
                runtime: wrap.program.clone(),
                options: option_words(&wrap.wrapper),
                sha256_before: match kept {
                    Some(kept) => kept.sha256_before.clone(),
                    None => changes.backup.insert(sha256_before.clone()).clone(),
                },
                sha256_after: sha256_after.clone(),
                entry_sha256: digest
                    .filter(|_| kept.map_or(wrap.action != Action::Updated, is_intact)),
                program_found: inner
                    .and_then(|program| finds_program(opened.view(entry), &program))
                    == Some(true),
            });
            changes.dropped_records.extend(wrap.record);
        }
        changes.needs_runtime |= wrap.program != PORTABLE && !wrap.uses_other_state_root;
        changes.outcomes.push(Outcome {
            policy_user: (wrap.wrapper.options.policy.is_some())
                .then(|| Box::new(launch(opened.view(entry), wrap.wrapper.clone()))),
            gated: wrap.wrapper.options.gated(),
            state_root: wrap
                .wrapper
                .state_root
                .filter(|_| wrap.uses_other_state_root),
            ..Outcome::new(entry, wrap.action, wrap.notes)
        });
    }
    if after.is_some() {
        changes.notes.extend(advice::on_file(opened));
    }
    Changes { after, ..changes }
}

/// The proxy's options as arguments. The server's command or URL is left out, because it may hold
/// a secret.
fn option_words(wrapper: &ProxyArgs) -> Vec<String> {
    let options = ProxyArgs {
        options: wrapper.options.clone(),
        http: wrapper.http.clone(),
        ..ProxyArgs::default()
    };
    options
        .to_args()
        .into_iter()
        .filter(|word| word != "--")
        .collect()
}
