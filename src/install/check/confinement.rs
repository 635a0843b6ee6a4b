//! What `list` and `doctor` say of a wrapped entry and its confinement.

use super::row::{Protection, Row};
use crate::digest::sha256_of_file;
use crate::host::Host;
use crate::install::inspect::EntryView;
use crate::install::inspect::recognise::PORTABLE;
use crate::install::note::{Code, Note};
use crate::install::runtime::Runtime;
use crate::launch::LaunchSpec;
use crate::launch::confine::{Confinement, Subject};
use crate::proxy_args::Launch;
use crate::state::StateRoot;

pub fn check_confinement(
    view: EntryView,
    state: &StateRoot,
    launch: &Launch,
    advises: bool,
    row: &mut Row,
) {
    let Some(id) = row.server_id.clone().filter(|_| !row.is_remote) else {
        return;
    };
    let stored = Confinement::stored(&id, state);
    let is_decided = !matches!(stored, Ok(None));
    if stored
        .as_ref()
        .is_ok_and(|it| it.as_ref().is_some_and(Confinement::is_off))
        || !is_decided && !advises
    {
        return;
    }
    let host = Host {
        cwd: launch.cwd.clone(),
        env: launch.environment(view.inspector.host),
        ..view.inspector.host.clone()
    };
    let entry = LaunchSpec::new(&launch.wrapper.command, &host);
    let subject = Subject::new(&id, entry, row.pinned.is_some(), &host, state);
    if !is_decided {
        let message = "it runs with all of your rights, and is known to work confined";
        let note = Note::new(Code::NotConfined, message).run(view.command("confine", &[]));
        if subject.profile.is_some() && subject.check().is_ok() {
            row.advice.push(note);
        }
    } else if let Err(error) = stored.map_err(Into::into).and_then(|_| subject.check()) {
        let message = format!("it does not start, because it cannot be confined: {error}");
        let note = Note::new(Code::ConfinementUnavailable, message);
        row.problems
            .push(note.run(view.command("confine", &["--off"])));
    } else if let Some(note) = runtime_problem(row, &host, state) {
        row.problems.push(note);
    } else {
        row.confined = true;
    }
}

/// The note for an entry that launches a version of this program that may ignore its confinement.
fn runtime_problem(row: &Row, host: &Host, state: &StateRoot) -> Option<Note> {
    if row.state != Protection::Portable {
        let version = Runtime::new(state).older_version()?;
        let message = format!("it is not confined, because it runs under version {version}");
        return Some(Note::new(Code::ConfinementUnavailable, message).run(["doctor", "--fix"]));
    }
    let found = which::which_in(PORTABLE, host.var("PATH"), &host.cwd).ok()?;
    let is_this = dunce::canonicalize(&found).is_ok_and(|real| real == host.exe)
        || sha256_of_file(&found).ok() == sha256_of_file(&host.exe).ok();
    let message = format!(
        "it may not be confined, because it launches {}, which is not this program; ask that one",
        found.display()
    );
    (!is_this).then(|| Note::new(Code::ConfinementUnavailable, message))
}
