//! Plans `secrets restore`: each reference gives way to its secret's present value.

use super::outcome::{Action, Changes, Outcome, is_chosen};
use super::stored_values::{StoredValues, ValueEdit, edit_values};
use crate::install::inspect::Opened;
use crate::install::inspect::skip_reason::not_editable;
use crate::install::note::{Code, Note};

pub fn plan<'o>(opened: &'o Opened, names: &[String]) -> Changes<'o> {
    let (mut edits, mut others) = (Vec::new(), Vec::new());
    let chosen = (opened.entries.iter()).filter(|(entry, _)| is_chosen(names, entry.name()));
    for (entry, record) in chosen {
        let values = StoredValues::of(opened.view(entry));
        if values.is_empty() {
            others.push(Outcome::new(entry, Action::Unchanged, Vec::new()));
        } else if let Some(note) = not_editable(entry).or(values.problem.clone()) {
            others.push(Outcome::new(entry, Action::Refused, vec![note]));
        } else {
            let done = Note::new(Code::SecretStore, "its credentials are in the config again");
            edits.push(ValueEdit {
                entry,
                record: record.filter(|_| values.are_as_moved()),
                wanted: values.current.fill(&entry.value),
                notes: [vec![done], values.notes(opened.view(entry))].concat(),
            });
        }
    }
    let mut changes = edit_values(opened, edits);
    changes.outcomes.extend(others);
    changes
}
