//! What `list` and `doctor` say of a wrapped entry and its stored secrets.

use super::row::{Protection, Row};
use crate::install::inspect::git::Exposure;
use crate::install::inspect::{EntryView, notes};
use crate::install::note::{Code, Note};
use crate::proxy_args::Launch;
use crate::secrets::{SecretError, Source, references_of};
use crate::state::StateRoot;

pub fn check_secrets(
    view: EntryView,
    state: &StateRoot,
    launch: &Launch,
    advises: bool,
    row: &mut Row,
) {
    let stored = &view.inspector.secrets;
    let exposure = || stored.exposure(&view.config.real);
    let is_plain = |note: &&mut Note| note.code == Code::PlaintextCredential;
    if let Some(note) = row.advice.iter_mut().find(is_plain) {
        if row.state != Protection::Portable && exposure() != Exposure::Tracked {
            note.command = Some(view.command("secrets move", &[]));
        }
        row.advice
            .extend((exposure() != Exposure::None).then(notes::seen_by_git));
    }
    let references = references_of(&launch.wrapper, launch.variables());
    if references.is_empty() {
        return;
    }
    if exposure() == Exposure::Tracked {
        let message = "git tracks this file, and whoever has its references can ask for the secrets from a config of their own; take the file out of git, or put variables in their place";
        row.problems.push(Note::new(Code::SecretInGit, message));
    }
    if state == view.inspector.state && !row.has_problem(Code::RuntimeOlder) {
        row.problems.extend(notes::older_runtime(view.inspector));
    }
    let contents = stored.contents(state);
    let contents = match &*contents {
        Ok(contents) => contents,
        Err(error) => return row.problems.push(notes::of_store(error)),
    };
    let (words, mut has_old_value) = (launch.wrapper.identifying_words(), false);
    for reference in &references {
        match contents.grant(reference) {
            Err(error) => row.problems.push(notes::of_store(&error)),
            Ok(grant) if !grant.binding.allows(&words, &launch.cwd) => {
                let note = notes::of_store(&SecretError::OtherServer(grant.secret.clone()));
                row.problems
                    .push(note.run(view.command("secrets move", &[])));
            }
            Ok(grant) => {
                let moved = Source::Value(grant.original.clone());
                has_old_value |= contents.secrets.get(&grant.secret) == Some(&moved);
            }
        }
    }
    let is_seen = advises && has_old_value && exposure() == Exposure::InHistory;
    if is_seen && !row.advice.contains(&notes::seen_by_git()) {
        row.advice.push(notes::seen_by_git());
    }
}
