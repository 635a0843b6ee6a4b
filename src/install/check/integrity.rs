//! Checks that a wrapped entry's record, backup and runtime match their digests.

use crate::client::Entry;
use crate::install::inspect::recognise::PORTABLE;
use crate::install::inspect::{Opened, Record, notes, same_place};
use crate::install::note::{Code, Note};
use crate::proxy_args::ProxyArgs;

/// What is wrong with the record, the backup or the runtime of an entry that launches `program`.
pub fn integrity_problems(
    opened: &Opened,
    entry: &Entry,
    record: Option<&Record>,
    program: &str,
    wrapper: &ProxyArgs,
) -> Vec<Note> {
    if program == PORTABLE {
        return Vec::new();
    }
    let again = opened.view(entry).command("install", &[]);
    let mut problems = Vec::new();
    match record {
        Some(record) => problems.extend(
            opened
                .record_file
                .backup_problem(record)
                .map(|note| note.run(again.clone())),
        ),
        None if opened.inspector.other_root(wrapper).is_some() => {
            return vec![notes::missing_record(opened, wrapper)];
        }
        None if opened.record_error.is_some() => {
            problems.push(notes::missing_record(opened, wrapper))
        }
        None => problems.push(notes::missing_record(opened, wrapper).run(again.clone())),
    }
    let is_ours = same_place(program.as_ref(), &opened.inspector.runtime().path);
    if !is_ours || record.is_some_and(|record| record.runtime != program) {
        let message = format!("it launches {program}, which is not the recorded runtime");
        problems.push(Note::new(Code::RuntimeDiffers, message).run(again));
    } else if let Some(note) = opened.inspector.runtime_problem(true) {
        problems.push(note);
    }
    problems
}
