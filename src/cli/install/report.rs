//! Says what an install or an uninstall did.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anstyle::Style;
use serde::Serialize;

use crate::cli::layout::{Remark, heading, masked, pad, print_remark, width_of};
use crate::cli::output::{self, BAD, CAUTION, COMMAND, GOOD, HEADING, QUIET};
use crate::cli::{Context, Failure, Outcome};
use crate::client::Catalog;
use crate::install::{Action, Code, InstallError};
use crate::ops::install::{FileError, FileReport, Report};
use crate::text::{count, visible};

pub struct Page<'r> {
    verb: &'static str,
    dry_run: bool,
    catalog: &'r Catalog,
    context: &'r Context,
    files: Vec<File>,
    errors: Vec<(PathBuf, Failure)>,
    found_nothing: bool,
}

struct File {
    path: PathBuf,
    changes: Vec<Change>,
    remarks: Vec<Remark>,
    diff: Option<String>,
}

/// What became of one entry.
#[derive(Serialize)]
struct Change {
    name: String,
    client: String,
    config: String,
    project: Option<String>,
    action: Action,
    notes: Vec<Remark>,
    #[serde(skip)]
    gated: bool,
    #[serde(skip)]
    is_hooks: bool,
    #[serde(skip)]
    state_root: Option<PathBuf>,
}

impl Change {
    fn all(file: &FileReport, context: &Context) -> Vec<Change> {
        let changes = file.outcomes.iter().map(|outcome| Change {
            name: masked(&outcome.name),
            client: outcome.client.clone(),
            config: file.path.display().to_string(),
            project: outcome.project.clone(),
            action: outcome.action,
            notes: Remark::all(&outcome.notes, context),
            gated: outcome.gated,
            is_hooks: outcome.is_of_hooks(),
            state_root: outcome.state_root.clone(),
        });
        changes.collect()
    }

    /// Whether it was skipped only because it is remote. The summary explains that once.
    fn is_left_remote(&self) -> bool {
        self.action == Action::Skipped && self.notes.iter().all(|note| note.code == Code::Remote)
    }

    fn edits(&self) -> bool {
        self.action <= Action::Unwrapped
    }
}

impl<'r> Page<'r> {
    pub fn of(
        report: Report,
        verb: &'static str,
        dry_run: bool,
        catalog: &'r Catalog,
        context: &'r Context,
    ) -> Page<'r> {
        report.warnings.iter().for_each(output::caution);
        let files = report.files.into_iter().map(|file| File {
            changes: Change::all(&file, context),
            remarks: Remark::all(&file.notes, context),
            path: file.path,
            diff: file.diff,
        });
        let errors = report
            .errors
            .into_iter()
            .map(|(path, error)| (path, explain(error)));
        Page {
            verb,
            dry_run,
            catalog,
            context,
            files: files.collect(),
            errors: errors.collect(),
            found_nothing: report.found_no_config,
        }
    }

    pub fn fail(&mut self, path: PathBuf, failure: Failure) {
        self.errors.push((path, failure));
    }

    pub fn print(self, json: bool) -> Outcome {
        if json {
            self.print_json()?;
        } else {
            self.print_changes();
            self.print_next_steps();
        }
        Ok(self.report_failures())
    }

    pub fn print_changes(&self) {
        self.files.iter().for_each(|file| self.print_file(file));
        self.print_counts();
        if self.changes().any(Change::is_left_remote) {
            say!("--remote wraps remote servers too, and moves their sign-in to Sunglasses.");
        }
    }

    pub fn has_edits(&self) -> bool {
        self.changes().any(Change::edits)
    }

    /// Gives the exit code.
    pub fn report_failures(&self) -> u8 {
        let refused: Vec<&Change> = self
            .changes()
            .filter(|change| change.action == Action::Refused)
            .collect();
        for Change {
            name,
            config,
            notes,
            ..
        } in &refused
        {
            for note in notes {
                let failure = Failure::new(format!("{name} in {config}: {}", note.message));
                match &note.command {
                    Some(command) => failure
                        .hint(format!("To go ahead, run: {command}"))
                        .report(self.verb),
                    None => failure.report(self.verb),
                }
            }
        }
        self.errors
            .iter()
            .for_each(|(_, failure)| failure.report(self.verb));
        if refused.is_empty() && self.errors.is_empty() {
            0
        } else {
            2
        }
    }

    fn wraps(&self) -> bool {
        ["install", "setup"].contains(&self.verb)
    }

    fn changes(&self) -> impl Iterator<Item = &Change> {
        self.files.iter().flat_map(|file| &file.changes)
    }

    /// The clients whose entries have changed.
    fn restarts(&self) -> impl Iterator<Item = &crate::client::Client> {
        let changed = |id: &str| {
            self.changes()
                .any(|change| change.edits() && change.client == id)
        };
        self.catalog
            .clients
            .iter()
            .filter(move |client| changed(&client.id))
    }

    fn print_json(&self) -> Result<(), serde_json::Error> {
        use serde_json::json;
        let files = self.files.iter().map(|file| {
            json!({"config": file.path.display().to_string(), "notes": file.remarks, "diff": file.diff})
        });
        let errors = self.errors.iter().map(|(path, failure)| {
            json!({"config": path.display().to_string(), "error": masked(failure.cause())})
        });
        output::json(&json!({
            "dry_run": self.dry_run,
            "results": self.changes().collect::<Vec<_>>(),
            "files": files.collect::<Vec<_>>(),
            "errors": errors.collect::<Vec<_>>(),
            "restart": self.restarts().map(|client| &client.id).collect::<Vec<_>>(),
        }))
    }

    fn print_file(&self, file: &File) {
        heading(
            &file.changes[0].client,
            &file.path,
            self.catalog,
            self.context,
        );
        let width = width_of(file.changes.iter().map(|change| change.name.as_str()));
        for change in &file.changes {
            let (word, style) = self.wording(change.action, change.is_hooks);
            let word = if change.is_left_remote() {
                "skipped: remote"
            } else {
                word
            };
            let project = change.project.as_ref().map(|path| {
                format!(
                    "  {QUIET}for {}{QUIET:#}",
                    self.context.show_path(path.as_ref())
                )
            });
            say!(
                "  {}  {style}{word}{style:#}{}",
                pad(&change.name, width),
                project.unwrap_or_default()
            );
            // A refusal is explained with the other errors.
            if change.action != Action::Refused && !change.is_left_remote() {
                change.notes.iter().for_each(|note| print_remark(note, 6));
            }
        }
        file.remarks
            .iter()
            .for_each(|remark| print_remark(remark, 2));
        if let Some(diff) = &file.diff {
            say!();
            for line in diff.lines() {
                let style = match line.as_bytes() {
                    [b'-', b'-', b'-', b' ', ..] | [b'+', b'+', b'+', b' ', ..] => HEADING,
                    [b'@', ..] => COMMAND,
                    [b'+', ..] => GOOD,
                    [b'-', ..] => BAD,
                    _ => Style::new(),
                };
                let parts: Vec<_> = line.split('\t').map(visible).collect();
                say!("{style}{}{style:#}", parts.join("\t"));
            }
        }
        say!();
    }

    fn wording(&self, action: Action, is_hooks: bool) -> (&'static str, Style) {
        let (done, planned, style) = match action {
            Action::Wrapped => ("wrapped", "to be wrapped", GOOD),
            Action::TakenOver => ("taken over", "to be taken over", GOOD),
            Action::Updated => ("updated", "to be updated", GOOD),
            Action::Hooked => ("added", "to be added", GOOD),
            Action::Unhooked => ("removed", "to be removed", GOOD),
            Action::Unwrapped => ("unwrapped", "to be unwrapped", GOOD),
            Action::Cleared => ("cleared", "to be cleared", GOOD),
            Action::Unchanged if is_hooks => ("in place", "in place", QUIET),
            Action::Unchanged if self.wraps() => ("already wrapped", "already wrapped", QUIET),
            Action::Unchanged => ("unchanged", "unchanged", QUIET),
            Action::Skipped => ("skipped", "skipped", CAUTION),
            Action::Refused => ("refused", "refused", BAD),
        };
        (if self.dry_run { planned } else { done }, style)
    }

    pub fn print_counts(&self) {
        let mut counts = BTreeMap::new();
        self.changes()
            .for_each(|change| *counts.entry((change.is_hooks, change.action)).or_insert(0) += 1);
        let mut parts: Vec<String> = counts
            .iter()
            .map(|(&(is_hooks, action), n)| match is_hooks {
                true => format!(
                    "hooks {} for {}",
                    self.wording(action, true).0,
                    count(*n, "client")
                ),
                false => format!("{n} {}", self.wording(action, false).0),
            })
            .collect();
        if parts.is_empty() {
            if self.found_nothing {
                say!(
                    "No client's config was found. To see where it looked, run: {}",
                    self.context.suggest(&["clients"])
                );
            } else if self.errors.is_empty() {
                say!(
                    "Nothing to do: no {}servers were found.",
                    if self.wraps() { "" } else { "wrapped " }
                );
            }
            return;
        }
        parts.extend(
            (!self.errors.is_empty())
                .then(|| format!("{} failed", count(self.errors.len(), "file"))),
        );
        say!("{}.", parts.join(", "));
    }

    fn print_next_steps(&self) {
        if self.files.is_empty() {
            return;
        }
        if self.dry_run {
            return say!("This was a dry run, so nothing was written.");
        }

        let mut steps = Vec::new();
        let command =
            |words: &[&str]| format!("{COMMAND}{}{COMMAND:#}", self.context.suggest(words));
        let gated = self
            .changes()
            .filter(|change| change.edits() && change.gated);
        let roots: BTreeSet<_> = gated.map(|change| &change.state_root).collect();
        if !roots.is_empty() {
            say!("Wrapping is not approval: a server's tools stay hidden until you approve them.");
            for root in roots {
                let approve = match root {
                    Some(root) => command(&["approve", "--state-root", &root.to_string_lossy()]),
                    None => command(&["approve"]),
                };
                steps.push(format!("Review the tools: {approve}"));
            }
        } else if self.wraps()
            && self
                .changes()
                .any(|change| change.edits() && !change.is_hooks)
        {
            say!("Wrapping is not approval, and these entries have the approval gate off.");
        }
        steps.append(&mut self.restart_steps());
        if !steps.is_empty() {
            steps.extend(
                (self.verb == "install")
                    .then(|| format!("Check the result: {}", command(&["doctor"]))),
            );
            say!("\n{HEADING}Next{HEADING:#}");
            steps
                .iter()
                .zip(1..)
                .for_each(|(step, n)| say!("  {n}. {step}"));
        }
    }

    pub fn restart_steps(&self) -> Vec<String> {
        let mut steps = Vec::new();
        for client in self.restarts() {
            let how = client
                .restart
                .as_ref()
                .map(|how| format!("\n     {}", visible(how)));
            let name = if client.id == "other" {
                "the client that reads the file"
            } else {
                &client.name
            };
            steps.push(format!(
                "Restart {}.{}",
                visible(name),
                how.unwrap_or_default()
            ));
        }
        steps
    }
}

fn explain(error: FileError) -> Failure {
    let hint = match &error {
        FileError::Config(InstallError::Read(error)) if error.is_missing() => {
            "Check the path. No config is ever created."
        }
        FileError::Config(InstallError::Read(_)) => {
            "The file was left untouched. Correct it, and try again."
        }
        FileError::Records(_) => {
            "Its config may still be wrapped. Run this in that project, with --force."
        }
        _ => return error.into(),
    };
    Failure::new(error).hint(hint)
}
