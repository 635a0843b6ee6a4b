//! Looks for what would stop a wrapped entry from starting.

use std::path::Path;

use super::row::{Protection, Row};
use crate::install::inspect::launch::finds_program;
use crate::install::inspect::{EntryView, Record, notes};
use crate::install::note::{Code, Note};
use crate::policy::{Policy, administrator_policy, locate};
use crate::proxy_args::{Launch, ProxyArgs};

/// Adds to `row` each file that the entry needs and lacks. Where the client may see other files than
/// we do, that is advice and not a problem.
pub fn check_start(view: EntryView, record: Option<&Record>, launch: &Launch, row: &mut Row) {
    let EntryView {
        config,
        entry,
        inspector,
        ..
    } = view;
    let ProxyArgs {
        options,
        http,
        command,
        ..
    } = &launch.wrapper;
    let has_variable = |path: &Path| {
        launch
            .unexpanded
            .iter()
            .any(|open| path.to_string_lossy().contains(open))
    };
    let mut report = |is_sure: bool, note: Note| match is_sure && row.enabled {
        true => row.problems.push(note),
        false => row.advice.push(note),
    };
    if let Some(program) = command
        .first()
        .map(Path::new)
        .filter(|program| !has_variable(program))
        && finds_program(view, &program.to_string_lossy()) == Some(false)
    {
        // Outside a project, what a relative path leads to depends on where the client starts.
        let is_placed =
            program.iter().count() == 1 || config.project.is_some() || entry.project.is_some();
        let is_sure = program.is_absolute()
            || (is_placed && record.is_some_and(|record| record.program_found));
        let shown = view
            .inspector
            .scanner()
            .mask(&program.to_string_lossy())
            .into_owned();
        let message =
            format!("its command {shown} was not found; install it, or correct the entry");
        report(is_sure, Note::new(Code::CommandMissing, message));
    }
    match administrator_policy() {
        Ok(None) => {}
        // A runtime from before administrators' policies would ignore the file.
        Ok(Some(_)) if row.state == Protection::Portable => {}
        Ok(Some(_)) => {
            let note = notes::older_runtime(inspector);
            note.into_iter().for_each(|note| report(true, note));
        }
        Err(error) => {
            let message = format!("every call is denied until the administrator acts: {error}");
            report(true, Note::new(Code::PolicyInvalid, message));
        }
    }
    if let Some(path) = options.policy.as_deref().filter(|path| !has_variable(path))
        && let file = locate(path, &launch.cwd, inspector.host, inspector.state)
        && let Err(error) = Policy::load(&file)
    {
        let is_sure = path.is_absolute() || config.project.is_some() || file.exists();
        report(
            is_sure,
            Note::new(
                Code::PolicyInvalid,
                format!("its policy stops it from starting: {error}"),
            ),
        );
    }
    if let Some(path) = http
        .ca_file
        .as_deref()
        .filter(|path| path.is_absolute() && !path.is_file())
    {
        report(
            true,
            Note::new(
                Code::CaFileMissing,
                format!("its CA file {} is missing", path.display()),
            ),
        );
    }
    if row.state == Protection::Portable {
        row.advice.extend(notes::not_on_path(view));
    }
}
