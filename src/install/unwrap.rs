//! Plans the unwrapping of entries: our edit is reversed, and everyone else's stay.

use std::collections::HashMap;

use serde_json::Value;

use super::ledger::Record;
use super::obstacle::{self, UNREADABLE_WRAP};
use super::plan::{Action, Opened, Outcome, Plan, is_chosen, rewrite};
use super::recognise::{PORTABLE, PYTHON_MARKER, Wrapping, wrapping};
use super::{Installer, Note};
use crate::client::{Entry, Reach};
use crate::config::{Edit, Target, Undo};
use crate::proxy_args::ProxyArgs;

impl Installer<'_> {
    pub(super) fn plan_unwrap(
        &self,
        opened: &Opened,
        names: &[String],
        force: bool,
        plan: &mut Plan,
    ) {
        let config = opened.config;
        let chosen: Vec<_> = opened
            .entries
            .iter()
            .filter(|(entry, _)| is_chosen(names, entry.name()))
            .collect();
        let mut backups = HashMap::new();
        for record in chosen.iter().filter_map(|(_, record)| *record) {
            backups
                .entry(&record.sha256_before)
                .or_insert_with(|| opened.ledger.backup(record));
        }
        let parsed = backups
            .iter()
            .filter_map(|(sha256, text)| Some((*sha256, config.parse(text.as_ref().ok()?).ok()?)));
        let documents: Vec<_> = parsed.collect();
        let mut originals = HashMap::new();
        for (sha256, document) in &documents {
            let entries = config.entries(document).into_iter();
            originals
                .extend(entries.map(|entry| ((*sha256, entry.key.clone()), (document, entry))));
        }

        let mut dropped: Vec<&Record> = Vec::new();
        let (mut edits, mut pending) = (Vec::new(), Vec::new());
        for (entry, record) in chosen {
            let found = wrapping(entry);
            let (wrapper, inner, doubt) = match &found {
                Wrapping::Ours {
                    program,
                    wrapper,
                    inner,
                } => {
                    let doubt = match record {
                        Some(record) => backups[&record.sha256_before].as_ref().err().cloned(),
                        None => Some(self.missing_record(opened, wrapper)),
                    };
                    (
                        Some(&**wrapper),
                        *inner,
                        doubt.filter(|_| *program != PORTABLE),
                    )
                }
                Wrapping::Garbled { inner } if !inner.is_empty() => (
                    None,
                    *inner,
                    Some(Note::new("unreadable-wrap", UNREADABLE_WRAP)),
                ),
                Wrapping::Garbled { .. } => {
                    let note = Note::new(
                        "unreadable-wrap",
                        format!("{UNREADABLE_WRAP}; restore it by hand"),
                    );
                    plan.outcomes
                        .push(Outcome::new(entry, Action::Refused, vec![note]));
                    continue;
                }
                _ => {
                    let (action, message) = match record {
                        Some(_) => (
                            Action::Cleared,
                            "it had been unwrapped already, so only its record was left",
                        ),
                        None => (Action::Unchanged, "it is not wrapped"),
                    };
                    if record.is_some() || !names.is_empty() {
                        plan.outcomes.push(Outcome::new(
                            entry,
                            action,
                            vec![Note::new("not-wrapped", message)],
                        ));
                    }
                    dropped.extend(record);
                    continue;
                }
            };
            let forced = |note: Note| {
                note.run(self.command("uninstall", entry.name(), config, &["--force"]))
            };
            if let Some(note) =
                obstacle::to_editing(entry).or(doubt.clone().filter(|_| !force).map(forced))
            {
                plan.outcomes
                    .push(Outcome::new(entry, Action::Refused, vec![note]));
                continue;
            }

            // A record that was made for an entry which was wrapped already has no original.
            let original = record
                .and_then(|record| originals.get(&(&record.sha256_before, record.entry.clone())));
            let original =
                original.filter(|(_, was)| !matches!(wrapping(was), Wrapping::Ours { .. }));
            let untouched = record.and_then(|record| record.entry_sha256.as_ref())
                == Some(&opened.document.digest(entry.node));
            let mut notes = Vec::new();
            if original.is_none() {
                notes.extend(self.stripped(opened, &found, doubt));
                if wrapper.is_some_and(|wrapper| wrapper.url.is_some()) {
                    let message = "it has its client's usual transport now; if the server uses SSE, set that again";
                    notes.push(Note::new("check-transport", message));
                }
            }
            let wanted = match original {
                Some((_, was)) if untouched => was.value.clone(),
                _ => unwrapped(entry, wrapper, inner, original.map(|(_, was)| was)),
            };
            if original.is_some_and(|(_, was)| was.value != wanted) {
                notes.push(Note::new(
                    "changes-kept",
                    "the changes made to it since the wrap are kept",
                ));
            }
            edits.push(Edit {
                node: entry.node,
                wanted,
                command_key: &entry.client.entry.command,
                undo: original.map_or(Undo::Blind, |(document, was)| Undo::From {
                    document,
                    node: was.node,
                    untouched,
                }),
            });
            pending.push((plan.outcomes.len(), record));
            plan.outcomes
                .push(Outcome::new(entry, Action::Unwrapped, notes));
        }

        let (after, results) = rewrite(opened.document, &edits);
        for ((at, record), result) in pending.into_iter().zip(results) {
            match result {
                Ok(_) => dropped.extend(record),
                Err(error) => {
                    plan.outcomes[at].action = Action::Refused;
                    plan.outcomes[at].notes = vec![Note::new("layout", error)];
                }
            }
        }
        for record in opened
            .orphans
            .iter()
            .filter(|record| is_chosen(names, record.name()))
        {
            if opened.is_missing && names.is_empty() && config.reach != Reach::Named {
                plan.outcomes.push(Outcome {
                    action: Action::Skipped,
                    notes: vec![self.gone_note(opened, record)],
                    ..Outcome::cleared(record)
                });
                continue;
            }
            plan.outcomes.push(Outcome::cleared(record));
            dropped.push(record);
        }
        plan.replace_records(&dropped, Vec::new());
        plan.after = after;
    }

    /// Says that an entry was unwrapped with no original to go by, and where one may still be.
    fn stripped(&self, opened: &Opened, found: &Wrapping, doubt: Option<Note>) -> Option<Note> {
        if matches!(found, Wrapping::Ours { program, .. } if *program == PORTABLE) {
            return None;
        }
        // What follows a semicolon is a next step, for which it is too late.
        let cause = doubt
            .as_ref()
            .and_then(|doubt| doubt.message.split(';').next());
        let cause = cause.unwrap_or("no backup has it as it was before the wrap");
        let mut message = format!("only the wrapper's own words were removed, because {cause}");
        if doubt
            .as_ref()
            .is_some_and(|doubt| doubt.code.starts_with("record-"))
        {
            for backup in opened.ledger.backups().unwrap_or_default() {
                message += &format!(
                    "; an earlier copy of the file is kept as {}",
                    self.state.path(&backup).display()
                );
            }
        }
        Some(Note::new(
            if doubt.is_some() {
                "forced"
            } else {
                "no-original"
            },
            message,
        ))
    }

    /// What to say of a record whose entry is not there.
    pub(super) fn gone_note(&self, opened: &Opened, record: &Record) -> Note {
        let note = match opened.is_missing {
            true => Note::new(
                "file-missing",
                "it was wrapped, and its file is missing; if that has moved, run `doctor --fix` in its new place, and if it is gone for good, clear the record",
            ),
            false => Note::new("entry-gone", "it was wrapped, and the entry is gone"),
        };
        note.run(self.command("uninstall", record.name(), opened.config, &[]))
    }

    /// Why a wrapped entry has no record.
    pub(super) fn missing_record(&self, opened: &Opened, wrapper: &ProxyArgs) -> Note {
        match (opened.ledger_error, self.other_root(wrapper)) {
            (Some(error), _) => Note::new(
                "record-damaged",
                format!("its record cannot be used: {error}"),
            ),
            (None, Some(root)) => Note::new(
                "other-state-root",
                format!(
                    "its record is under another state root; pass --state-root {}",
                    root.display()
                ),
            ),
            (None, None) => Note::new("record-missing", "the record of its wrap is missing"),
        }
    }
}

/// `entry` without our edit, given the server's own words and the entry as it was found.
fn unwrapped(
    entry: &Entry,
    wrapper: Option<&ProxyArgs>,
    inner: &[String],
    original: Option<&Entry>,
) -> Value {
    let shape = &entry.client.entry;
    let mut wanted = entry.value.clone();
    if let Some(wrapper) = wrapper.filter(|wrapper| wrapper.url.is_some()) {
        let model = original.filter(|was| matches!(was.server.target, Target::Remote(_)));
        shape.make_remote(&mut wanted, wrapper, model.map(|was| &was.value));
        return wanted;
    }
    let mut words = inner.to_vec();
    if let Some(was) = original
        && let Target::Command(old) = &was.server.target
        && let Wrapping::Predecessor { inner, .. } = wrapping(was)
    {
        words.splice(..0, old[..old.len() - inner.len()].iter().cloned());
        if let Some(marker) = was.value.get(PYTHON_MARKER) {
            wanted[PYTHON_MARKER] = marker.clone();
        }
    }
    let model = original.filter(|was| matches!(was.server.target, Target::Command(_)));
    shape.set_command(&mut wanted, &words, model.map(|was| &was.value));
    wanted
}
