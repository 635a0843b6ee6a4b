//! Gathers all that is wrong with a project's entries, its policies and its lock.

use std::collections::BTreeSet;
use std::io::ErrorKind::NotFound;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::probe::compare_offers;
use crate::install::{Code, Note};
use crate::ops::lock::{Entry, LOCK_NAME, Lock, LockError, Problem, Project};
use crate::ops::sarif;
use crate::policy::{Policy, locate};
use crate::scan::Scanner;

#[derive(Default, Serialize)]
pub struct Report {
    pub ok: bool,
    /// The configs that have entries, by their paths from the project's root.
    pub configs: BTreeSet<String>,
    pub entries: usize,
    /// How many servers were started.
    pub probed: usize,
    pub problems: Vec<Problem>,
    /// What could not be read.
    pub errors: Vec<String>,
}

/// With a `probe` time limit, it also starts each server whose entry matches the lock.
pub fn check(project: &Project, probe: Option<Duration>, scanner: &Scanner) -> Report {
    let mut report = Report {
        configs: (project.entries.iter().map(|it| it.locked.config.clone())).collect(),
        entries: project.entries.len(),
        errors: project.errors.iter().map(ToString::to_string).collect(),
        ..Report::default()
    };
    match Lock::read(&project.root) {
        Ok(lock) => report.compare(project, &lock.unwrap_or(Lock::new(Vec::new())), probe),
        Err(error) => {
            match error {
                LockError::Edited(_) => report.add_for_lock(Code::LockEdited, error.to_string()),
                _ => report.errors.push(error.to_string()),
            }
            let unguarded = |entry: &Entry| Some(entry.problem(entry.found.unguarded.clone()?));
            (report.problems).extend(project.entries.iter().filter_map(unguarded));
        }
    }
    for entry in &project.entries {
        report.check_credentials(entry);
        report.check_policy(entry, project);
    }
    (report.problems).sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    for problem in &mut report.problems {
        let words = problem.command.iter_mut().flatten();
        for text in words.chain([&mut problem.message]) {
            *text = scanner.mask(text).into_owned();
        }
    }
    for error in &mut report.errors {
        *error = scanner.mask(error).into_owned();
    }
    report.ok = report.problems.is_empty() && report.errors.is_empty();
    report
}

impl Report {
    fn compare(&mut self, project: &Project, lock: &Lock, probe: Option<Duration>) {
        let matches = project.matches(lock, &mut self.problems);
        let present = BTreeSet::from_iter(project.entries.iter().map(Entry::place));
        // The entries of a config that cannot be read are not known to be gone.
        let locked = lock.entries().into_keys();
        for (config, name) in locked.filter(|it| project.errors.is_empty() && !present.contains(it))
        {
            let message = format!("it has {name} of {config}, which the project no longer has");
            self.add_for_lock(Code::EntryGone, message);
        }
        if let Some(timeout) = probe {
            match compare_offers(project, matches, timeout, &mut self.problems) {
                Ok(probed) => self.probed = probed,
                Err(error) => {
                    (self.errors).push(format!("cannot make a temporary folder: {error}"))
                }
            }
        }
    }

    fn add_for_lock(&mut self, code: Code, message: String) {
        self.problems.push(Problem {
            code,
            file: LOCK_NAME.to_owned(),
            line: 1,
            entry: None,
            message,
            command: (code == Code::EntryGone).then(|| vec!["lock".to_owned()]),
        });
    }

    fn check_credentials(&mut self, entry: &Entry) {
        if !entry.found.credentials.is_empty() {
            let places = entry.found.credentials.join(", ");
            let message = format!(
                "a credential is in plain text in {places}; use a variable, and rotate the credential if it was committed"
            );
            (self.problems).push(entry.problem(Note::new(Code::PlaintextCredential, message)));
        }
    }

    fn check_policy(&mut self, entry: &Entry, project: &Project) {
        let launch = &entry.found.launch;
        if let Some(path) = &launch.wrapper.options.policy
            && let file = locate(path, &launch.cwd, &project.host, project.state)
            && let Err(error) = Policy::load(&file)
        {
            match std::fs::File::open(&file) {
                Err(cause) if cause.kind() != NotFound => self.errors.push(error.to_string()),
                _ => (self.problems).push(entry.problem(Note::new(Code::PolicyInvalid, error))),
            }
        }
    }

    /// The report as a SARIF log. Code scanning wants paths from the repository's root, which the
    /// project's `root` may be below.
    pub fn to_sarif(&self, root: &Path) -> Value {
        let repository = root.ancestors().find(|folder| folder.join(".git").exists());
        let described = Vec::from_iter(self.problems.iter().map(|problem| {
            let id = serde_json::json!(problem.code);
            (id, root.join(&problem.file), problem)
        }));
        let findings = described.iter().map(|(id, file, problem)| {
            let (title, help) = rule(problem.code);
            sarif::Finding {
                rule_id: id.as_str().unwrap_or_default(),
                title,
                help,
                message: match &problem.entry {
                    Some(name) => format!("{name}: {}", problem.message),
                    None => problem.message.clone(),
                },
                file,
                start: (problem.line, 1),
                end: (problem.line + 1, 1),
            }
        });
        sarif::log(findings, &self.errors, repository.unwrap_or(root))
    }
}

/// What a kind of problem means, and what to do about it.
fn rule(code: Code) -> (&'static str, &'static str) {
    match code {
        Code::PlaintextCredential => (
            "An MCP server's entry holds a credential",
            "Refer to a variable instead, and rotate the credential.",
        ),
        Code::PolicyInvalid => (
            "An MCP server's policy is missing or invalid",
            "Correct it; `sunglasses policy check` tests it.",
        ),
        Code::NotLocked | Code::LockMismatch | Code::LockEdited | Code::EntryGone => (
            "The lock does not match the project's MCP servers",
            "Review the change with `sunglasses approve`, then run `sunglasses lock`.",
        ),
        Code::OfferChanged => (
            "An MCP server offers something other than what was approved",
            "Review it with `sunglasses approve NAME`, then run `sunglasses lock`.",
        ),
        Code::ProbeFailed => (
            "An MCP server could not be started",
            "Give the job the programs and variables that the server needs.",
        ),
        _ => (
            "An MCP server does not start through each person's own Sunglasses",
            "Wrap it with `sunglasses install NAME --portable`.",
        ),
    }
}
