//! Looks up the values of an entry's references, and plans edits that change only values.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::outcome::{Action, Changes, Outcome};
use super::rewrite::rewrite;
use crate::client::Entry;
use crate::config::{Edit, Undo};
use crate::digest::sha256_hex;
use crate::install::inspect::credentials::references;
use crate::install::inspect::git::Exposure;
use crate::install::inspect::launch::{launch, written_args};
use crate::install::inspect::recognise::wrapping;
use crate::install::inspect::{EntryView, Opened, Record, notes};
use crate::install::note::{Code, Note};
use crate::secrets::{Grant, SecretError, reference};

/// A text for each of some references.
#[derive(Default, PartialEq)]
pub struct Texts(BTreeMap<String, String>);

/// What the references of one entry stand for.
#[derive(Default)]
pub struct StoredValues {
    /// The values as they were moved.
    pub original: Texts,
    pub current: Texts,
    /// The names of the secrets that could not be looked up, and the first reason.
    pub missing: BTreeSet<String>,
    pub problem: Option<Note>,
}

/// An entry with other values in the same places.
pub struct ValueEdit<'o> {
    pub entry: &'o Entry<'o>,
    /// Its record, if that is to follow the edit, because the backup still has the entry's values.
    pub record: Option<&'o Record>,
    pub wanted: Value,
    pub notes: Vec<Note>,
}

/// Whether a secret may be written into this entry, whose server has the identifying `words`. It
/// must be in the config that the secret came from, or be a private copy of the same server.
pub fn may_hold(view: EntryView, grant: &Grant, words: &[String]) -> bool {
    grant.config == view.config.real
        || (grant.binding.has_words(words)
            && view.inspector.secrets.exposure(&view.config.real) != Exposure::Tracked)
}

impl StoredValues {
    pub fn of(view: EntryView) -> StoredValues {
        let (inspector, entry) = (view.inspector, view.entry);
        let (references, mut values) = (references(entry), StoredValues::default());
        if references.is_empty() {
            return values;
        }
        let launch = launch(view, written_args(&entry.server.target, &wrapping(entry)));
        let (contents, words) = (
            view.secrets(&launch.wrapper),
            launch.wrapper.identifying_words(),
        );
        let look_up = |reference: &str| {
            let contents = (*contents).as_ref().map_err(notes::of_store)?;
            let found = contents.grant(reference).and_then(|grant| {
                if !may_hold(view, grant, &words) {
                    return Err(SecretError::OtherServer(grant.secret.clone()));
                }
                let current = inspector.secrets.value(grant, contents, inspector.host)?;
                Ok((grant.original.clone(), current))
            });
            found.map_err(|error| notes::of_store(&error))
        };
        for reference in references {
            let (original, current) = look_up(&reference).unwrap_or_else(|note| {
                values.problem.get_or_insert(note);
                values
                    .missing
                    .insert(reference::name(&reference).to_owned());
                (reference.clone(), reference.clone())
            });
            values.original.0.insert(reference.clone(), original);
            values.current.0.insert(reference, current);
        }
        values
    }

    pub fn is_empty(&self) -> bool {
        self.current.0.is_empty()
    }

    /// Whether each value could be looked up, and is still the one that was moved.
    pub fn are_as_moved(&self) -> bool {
        self.problem.is_none() && self.original == self.current
    }

    /// What to say once the values are back in the entry.
    pub fn notes(&self, view: EntryView) -> Vec<Note> {
        let mut notes = Vec::new();
        if !self.missing.is_empty() {
            let names = Vec::from_iter(self.missing.iter().map(String::as_str)).join(", ");
            let message = format!(
                "it has references in place of {names}; enter those values again, or put them back once the store can give them"
            );
            notes.push(
                Note::new(Code::SecretMissing, message).run(view.command("secrets restore", &[])),
            );
        } else if !self.is_empty()
            && view.inspector.secrets.exposure(&view.config.real) == Exposure::Tracked
        {
            let message =
                "it has its credentials back, and git tracks this file; do not commit them";
            notes.push(Note::new(Code::SecretInGit, message));
        }
        notes
    }
}

impl Texts {
    pub fn fill_text(&self, text: &str) -> String {
        reference::replace(text, |found| {
            self.0.get(found).map_or(found, String::as_str).to_owned()
        })
    }

    /// `value` with its references replaced.
    pub fn fill(&self, value: &Value) -> Value {
        crate::text::map_strings(value, &|text| self.fill_text(text))
    }
}

/// Makes `edits`, with one outcome for each, in order. An entry that was as we wrote it stays so
/// for its record, so that an uninstall still takes its text from the backup.
pub fn edit_values<'o>(opened: &'o Opened, edits: Vec<ValueEdit<'o>>) -> Changes<'o> {
    let splices = edits.iter().map(|edit| Edit {
        node: edit.entry.node,
        wanted: edit.wanted.clone(),
        command_key: &edit.entry.client.entry.command,
        undo: Undo::Values,
    });
    let (after, digests) = rewrite(opened.document, &splices.collect::<Vec<_>>());
    let mut changes = Changes {
        after: after.filter(|after| after != opened.text),
        ..Changes::default()
    };
    let sha256_after = changes.after.as_ref().map(sha256_hex);
    for (edit, digest) in edits.into_iter().zip(digests) {
        let (action, notes) = match &digest {
            Ok(_) => (Action::Updated, edit.notes),
            Err(error) => (Action::Refused, vec![Note::new(Code::Layout, error)]),
        };
        changes
            .outcomes
            .push(Outcome::new(edit.entry, action, notes));
        if let (Some(record), Ok(digest), Some(sha256_after)) = (edit.record, digest, &sha256_after)
            && record.entry_sha256 == Some(opened.document.digest(edit.entry.node))
        {
            changes.dropped_records.push(record);
            changes.added_records.push(Record {
                sha256_after: sha256_after.clone(),
                entry_sha256: Some(digest),
                ..record.clone()
            });
        }
    }
    changes
}
