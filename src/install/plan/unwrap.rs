//! Plans an uninstall. Our edit of each entry is reversed, and all other changes are kept.

use std::collections::HashMap;

use serde_json::Value;

use super::originals::{OriginalEntry, read_backups};
use super::outcome::{Action, Changes, Outcome, is_chosen};
use super::rewrite::rewrite;
use super::stored_values::{StoredValues, Texts};
use crate::client::{Config, Entry, Reach};
use crate::config::{Edit, Target, Undo};
use crate::install::inspect::credentials::references;
use crate::install::inspect::recognise::{PORTABLE, PYTHON_MARKER, Wrapping, wrapping};
use crate::install::inspect::skip_reason::{UNREADABLE_WRAP, not_editable};
use crate::install::inspect::{Opened, notes};
use crate::install::note::{Code, Note};
use crate::proxy_args::ProxyArgs;
use crate::secrets::has_reference;

/// An entry whose secrets have been rotated gets its old text first, and then its present values.
pub fn plan<'o>(opened: &'o Opened, names: &[String], force: bool) -> Changes<'o> {
    let mut rotated = HashMap::new();
    let mut changes = unwrap_entries(opened, names, force, Some(&mut rotated));
    let Some(text) = changes.after.as_ref().filter(|_| !rotated.is_empty()) else {
        return changes;
    };
    changes.after = with_values(opened.config, text, &rotated);
    match changes.after {
        Some(_) => changes,
        None => unwrap_entries(opened, names, force, None),
    }
}

/// The value that each of some entries must have in the end, by its key.
type Rotated = HashMap<Vec<String>, Value>;

/// `text` with the values of the `rotated` entries, if all of them can be written.
fn with_values(config: &Config, text: &str, rotated: &Rotated) -> Option<String> {
    let document = config.parse(text).ok()?;
    let entries = config.entries(&document);
    let edits = entries.iter().filter_map(|entry| {
        Some(Edit {
            node: entry.node,
            wanted: rotated.get(&entry.key)?.clone(),
            command_key: &entry.client.entry.command,
            undo: Undo::Values,
        })
    });
    let (after, results) = rewrite(&document, &edits.collect::<Vec<_>>());
    after.filter(|_| results.iter().flatten().count() == rotated.len())
}

/// With `rotated`, secrets get the values that were moved, and the entries that need others are
/// added to it. Without, they get their present values at once, in whatever spelling.
fn unwrap_entries<'o>(
    opened: &'o Opened,
    names: &[String],
    force: bool,
    mut rotated: Option<&mut Rotated>,
) -> Changes<'o> {
    let config = opened.config;
    let chosen: Vec<_> = opened
        .entries
        .iter()
        .filter(|(entry, _)| is_chosen(names, entry.name()))
        .collect();
    let records = chosen.iter().filter_map(|(_, record)| *record);
    let backups = read_backups(opened, records);

    let mut changes = Changes::default();
    let (mut edits, mut pending) = (Vec::new(), Vec::new());
    for (entry, record) in chosen {
        let found = wrapping(entry);
        let (wrapper, inner, problem) = match &found {
            Wrapping::Ours {
                program,
                wrapper,
                inner,
            } => {
                let problem = match record {
                    Some(record) => backups[&record.sha256_before].as_ref().err().cloned(),
                    None => Some(notes::missing_record(opened, wrapper)),
                };
                (
                    Some(&**wrapper),
                    *inner,
                    problem.filter(|_| *program != PORTABLE),
                )
            }
            Wrapping::Garbled { inner } if !inner.is_empty() => (
                None,
                *inner,
                Some(Note::new(Code::UnreadableWrap, UNREADABLE_WRAP)),
            ),
            Wrapping::Garbled { .. } => {
                let note = Note::new(
                    Code::UnreadableWrap,
                    format!("{UNREADABLE_WRAP}; restore it by hand"),
                );
                changes
                    .outcomes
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
                let mut notes = vec![Note::new(Code::NotWrapped, message)];
                if !references(entry).is_empty() {
                    let message = "it has references to secrets, which only the proxy resolves";
                    let command = opened.view(entry).command("secrets restore", &[]);
                    notes.push(Note::new(Code::SecretMissing, message).run(command));
                }
                if record.is_some() || !names.is_empty() || notes.len() > 1 {
                    changes.outcomes.push(Outcome::new(entry, action, notes));
                }
                changes.dropped_records.extend(record);
                continue;
            }
        };
        let forced = |note: Note| note.run(opened.view(entry).command("uninstall", &["--force"]));
        let secrets = StoredValues::of(opened.view(entry));
        let obstacle = (secrets.problem.clone().or(problem.clone())).filter(|_| !force);
        if let Some(note) = not_editable(entry).or(obstacle.map(forced)) {
            changes
                .outcomes
                .push(Outcome::new(entry, Action::Refused, vec![note]));
            continue;
        }

        let original = record.and_then(|record| {
            backups[&record.sha256_before]
                .as_ref()
                .ok()?
                .get(&record.entry)
        });
        let mut untouched = record.and_then(|record| record.entry_sha256.as_ref())
            == Some(&opened.document.digest(entry.node));
        let mut notes = secrets.notes(opened.view(entry));
        if original.is_none() {
            notes.extend(no_original(opened, &found, problem));
            if wrapper.is_some_and(|wrapper| wrapper.url.is_some()) {
                let message = "it has its client's usual transport now; if the server uses SSE, set that again";
                notes.push(Note::new(Code::CheckTransport, message));
            }
        }
        let with = |texts: &Texts| {
            let inner: Vec<String> = inner.iter().map(|word| texts.fill_text(word)).collect();
            texts.fill(&unwrapped(entry, wrapper, &inner, original))
        };
        let mut wanted = match original {
            Some(was) if untouched => was.text.value.clone(),
            _ => with(&secrets.original),
        };
        if original.is_some_and(|was| was.text.value != wanted) {
            notes.push(Note::new(
                Code::ChangesKept,
                "the changes made to it since the wrap are kept",
            ));
        }
        if !secrets.are_as_moved() || has_reference(&wanted.to_string()) {
            match &mut rotated {
                Some(rotated) => drop(rotated.insert(entry.key.clone(), with(&secrets.current))),
                None => (wanted, untouched) = (with(&secrets.current), false),
            }
        }
        edits.push(Edit {
            node: entry.node,
            wanted,
            command_key: &entry.client.entry.command,
            undo: original.map_or(Undo::Blind, |was| Undo::From {
                original: &was.text,
                untouched,
            }),
        });
        pending.push((changes.outcomes.len(), record));
        changes
            .outcomes
            .push(Outcome::new(entry, Action::Unwrapped, notes));
    }

    let (after, results) = rewrite(opened.document, &edits);
    for ((at, record), result) in pending.into_iter().zip(results) {
        match result {
            Ok(_) => changes.dropped_records.extend(record),
            Err(error) => {
                changes.outcomes[at].action = Action::Refused;
                changes.outcomes[at].notes = vec![Note::new(Code::Layout, error)];
            }
        }
    }
    for record in opened
        .orphans
        .iter()
        .filter(|record| is_chosen(names, record.name()))
    {
        if opened.is_missing && names.is_empty() && config.reach != Reach::Named {
            changes.outcomes.push(Outcome {
                action: Action::Skipped,
                notes: vec![notes::entry_gone(opened, record)],
                ..Outcome::cleared(record)
            });
            continue;
        }
        changes.outcomes.push(Outcome::cleared(record));
        changes.dropped_records.push(record);
    }
    Changes { after, ..changes }
}

/// The note for an entry that was unwrapped without its original, and where one may still be.
fn no_original(opened: &Opened, found: &Wrapping, problem: Option<Note>) -> Option<Note> {
    if matches!(found, Wrapping::Ours { program, .. } if *program == PORTABLE) {
        return None;
    }
    // The part of the problem's message after a semicolon is advice that no longer applies.
    let cause = problem
        .as_ref()
        .and_then(|problem| problem.message.split(';').next());
    let cause = cause.unwrap_or("no backup has it as it was before the wrap");
    let mut message = format!("only the wrapper's own words were removed, because {cause}");
    if problem
        .as_ref()
        .is_some_and(|problem| matches!(problem.code, Code::RecordDamaged | Code::RecordMissing))
    {
        for backup in opened.record_file.backups().unwrap_or_default() {
            message += &format!(
                "; an earlier copy of the file is kept as {}",
                opened.inspector.state.path(&backup).display()
            );
        }
    }
    Some(Note::new(
        if problem.is_some() {
            Code::Forced
        } else {
            Code::NoOriginal
        },
        message,
    ))
}

/// `entry` without our edit, given the server's own command and the entry as it was before the wrap.
fn unwrapped(
    entry: &Entry,
    wrapper: Option<&ProxyArgs>,
    inner: &[String],
    original: Option<&OriginalEntry>,
) -> Value {
    let shape = &entry.client.entry;
    let mut wanted = entry.value.clone();
    if let Some(wrapper) = wrapper.filter(|wrapper| wrapper.url.is_some()) {
        let model = original.filter(|was| matches!(was.target, Target::Remote(_)));
        shape.make_remote(&mut wanted, wrapper, model.map(|was| &was.text.value));
        return wanted;
    }
    let mut words = inner.to_vec();
    if let Some(was) = original.filter(|was| !was.predecessor.is_empty()) {
        words.splice(..0, was.predecessor.iter().cloned());
        if let Some(marker) = was.text.value.get(PYTHON_MARKER) {
            wanted[PYTHON_MARKER] = marker.clone();
        }
    }
    let model = original.filter(|was| matches!(was.target, Target::Command(_)));
    shape.set_command(&mut wanted, &words, model.map(|was| &was.text.value));
    wanted
}
