//! Turns entries as they are to be into a file's new text, its records and what to report.

use std::cell::LazyCell;

use super::ledger::Record;
use super::plan::{Action, Opened, Outcome, Plan, rewrite};
use super::recognise::PORTABLE;
use super::wrap::Wrap;
use super::{Installer, Note, advice};
use crate::client::Entry;
use crate::config::{Edit, Undo};
use crate::digest::sha256_hex;
use crate::proxy_args::ProxyArgs;

impl Installer<'_> {
    /// Makes the edits, and fills `plan` with their text, records and outcomes.
    pub(super) fn settle(
        &self,
        opened: &Opened,
        text: &str,
        wraps: Vec<(&Entry, Result<Wrap, Note>)>,
        left: Action,
        plan: &mut Plan,
    ) {
        let is_edit =
            |wrap: &&Wrap| wrap.wanted != wrap.entry.value && opened.ledger_error.is_none();
        let edits = wraps
            .iter()
            .filter_map(|(_, wrap)| wrap.as_ref().ok())
            .filter(is_edit)
            .map(|wrap| Edit {
                node: wrap.entry.node,
                wanted: wrap.wanted.clone(),
                command_key: &wrap.entry.client.entry.command,
                undo: Undo::Later,
            });
        let (after, digests) = rewrite(opened.document, &edits.collect::<Vec<_>>());
        let mut digests = digests.into_iter();
        let sha256_before = LazyCell::new(|| sha256_hex(text));
        let sha256_after = LazyCell::new(|| {
            after
                .as_ref()
                .map_or_else(|| sha256_before.clone(), sha256_hex)
        });

        let (mut dropped, mut added) = (Vec::new(), Vec::new());
        for (entry, wrap) in wraps {
            let edited = wrap.map_err(|note| (left, note)).and_then(|wrap| {
                if let Some(error) = opened.ledger_error {
                    return Err((Action::Refused, Note::new("record-damaged", error)));
                }
                let digest = if is_edit(&&wrap) {
                    digests.next()
                } else {
                    None
                };
                Ok((
                    wrap,
                    digest
                        .transpose()
                        .map_err(|error| (left, Note::new("layout", error)))?,
                ))
            });
            let (mut wrap, digest) = match edited {
                Ok(edited) => edited,
                Err((action, note)) => {
                    plan.outcomes.push(Outcome::new(entry, action, vec![note]));
                    continue;
                }
            };
            let is_sound = |record: &&Record| {
                wrap.action == Action::Updated && opened.ledger.backup_problem(record).is_none()
            };
            let kept = wrap.record.filter(is_sound);
            let is_settled = wrap.is_guest
                || kept.map_or(wrap.program == PORTABLE, |kept| {
                    kept.runtime == wrap.program && kept.options == option_words(&wrap.wrapper)
                });
            if digest.is_none() && is_settled {
                wrap.action = Action::Unchanged;
            } else if !wrap.is_guest {
                if digest.is_none() {
                    let message = "it was wrapped already, and its record now agrees with it";
                    wrap.notes.push(Note::new("recorded", message));
                }
                // An update must not vouch for text that someone has changed since the wrap.
                let is_intact =
                    |kept: &Record| kept.entry_sha256 == Some(opened.document.digest(entry.node));
                let inner = wrap
                    .wrapper
                    .command
                    .first()
                    .map(|program| program.to_string_lossy());
                added.push(Record {
                    entry: kept.map_or(&entry.key, |kept| &kept.entry).clone(),
                    client: entry.client.id.clone(),
                    runtime: wrap.program.clone(),
                    options: option_words(&wrap.wrapper),
                    sha256_before: match kept {
                        Some(kept) => kept.sha256_before.clone(),
                        None => plan.backup.insert(sha256_before.clone()).clone(),
                    },
                    sha256_after: sha256_after.clone(),
                    entry_sha256: digest
                        .filter(|_| kept.map_or(wrap.action != Action::Updated, is_intact)),
                    program_found: inner
                        .and_then(|program| self.finds_program(opened.config, entry, &program))
                        == Some(true),
                });
                dropped.extend(wrap.record);
            }
            plan.needs_runtime |= wrap.program != PORTABLE && !wrap.is_guest;
            plan.outcomes.push(Outcome {
                gated: wrap.wrapper.options.gated(),
                state_root: wrap.wrapper.state_root.filter(|_| wrap.is_guest),
                ..Outcome::new(entry, wrap.action, wrap.notes)
            });
        }
        plan.replace_records(&dropped, added);
        if after.is_some() {
            plan.notes.extend(advice::on_file(opened));
        }
        plan.after = after;
    }
}

/// The words for a wrapper's options, without its server, whose words may hold a secret.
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
