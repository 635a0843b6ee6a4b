//! Checks every wrap and the state, tests the runtime, and repairs what needs no decision.

use super::inventory::Inventory;
use super::select::Selector;
use super::self_test::SelfTest;
use crate::client::{Catalog, Config};
use crate::host::now_ms;
use crate::install::hooks::recorded_hooks;
use crate::install::{
    Action, Applier, Code, Health, Inspector, InstallError, Job, Note, Plan, Planner, Row,
    foreign_files, older_runtime, recorded_configs, survey,
};
use crate::receipt;
use crate::text::count;

/// What `doctor --fix` did.
#[derive(Default)]
pub struct Repairs {
    pub done: Vec<String>,
    /// Why each repair that failed did so.
    pub failed: Vec<String>,
}

/// What `doctor` found.
pub struct Diagnosis<'c> {
    pub inventory: Inventory<'c>,
    /// The problems that concern no single entry.
    pub problems: Vec<Note>,
    /// The advice that concerns no single entry.
    pub advice: Vec<Note>,
    pub self_test: SelfTest,
}

/// Refreshes the runtime, rebuilds the index of the receipts, restores wraps that a client has
/// removed, and clears dead records. It never approves a server, and never wraps one that was not wrapped before.
pub fn repair(inspector: &Inspector, configs: &[Config], downgrade: bool) -> Repairs {
    let (mut repairs, mut applier) = (Repairs::default(), Applier::new(inspector));
    let needs_runtime = |config| {
        survey(inspector, config, false).is_ok_and(|survey| {
            survey
                .rows
                .iter()
                .any(|row| row.has_problem(Code::RuntimeDamaged))
        })
    };
    if *inspector.health() != Health::Absent
        || configs.iter().any(needs_runtime)
        || !recorded_hooks(inspector.state).is_empty()
    {
        let version = env!("CARGO_PKG_VERSION");
        match applier.refresh_runtime(downgrade) {
            Ok(true) => repairs
                .done
                .push(format!("refreshed the runtime to version {version}")),
            Ok(false) => {}
            Err(error) => repairs.failed.push(error.to_string()),
        }
    }
    match receipt::mend(inspector.state, now_ms()) {
        Ok(true) => repairs
            .done
            .push("rebuilt the index of the receipts".to_owned()),
        Ok(false) => {}
        Err(error) => repairs.failed.push(error.to_string()),
    }
    // Wrapping needs the user's rules. The check that follows reports them if they do not load.
    for config in configs.iter().filter(|_| inspector.rules().is_ok()) {
        let plan = match Planner::new(inspector).plan(config, &Job::Repair) {
            // The check that follows reports a config that cannot be read.
            Err(InstallError::Read(_)) => continue,
            plan => plan.and_then(|plan| applier.apply(plan, &Job::Repair)),
        };
        match plan {
            Ok(plan) => repairs.done.extend(describe(&plan)),
            Err(error) => repairs.failed.push(error.to_string()),
        }
    }
    repairs
}

/// A sentence for each repair in `plan`.
fn describe(plan: &Plan) -> impl Iterator<Item = String> {
    plan.outcomes.iter().filter_map(|outcome| {
        let (name, config) = (&outcome.name, plan.config.path.display());
        match outcome.action {
            Action::Cleared => Some(format!("cleared the record of {name} in {config}")),
            Action::Wrapped | Action::TakenOver => {
                let notes = outcome
                    .notes
                    .iter()
                    .map(|note| format!(" ({})", note.message));
                let notes: String = notes.collect();
                Some(format!(
                    "wrapped {name} in {config} again{notes}; restart its client"
                ))
            }
            _ => None,
        }
    })
}

impl<'c> Diagnosis<'c> {
    /// Checks `configs`, which `selector` chose. The `repairs` that failed count as problems.
    pub fn new(
        inspector: &Inspector,
        catalog: &'c Catalog,
        selector: &Selector,
        configs: &'c [Config<'c>],
        repairs: &Repairs,
    ) -> Diagnosis<'c> {
        // Without the user's rules, what is said about an entry could show what they should hide.
        let rules_error = inspector.rules().err();
        let inventory = match rules_error {
            None => Inventory::take(configs, catalog, inspector, true)
                .with_hooks(configs, catalog, inspector, selector),
            Some(_) => Inventory::default(),
        };
        let failed = repairs
            .failed
            .iter()
            .map(|error| Note::new(Code::RepairFailed, error));
        let mut problems: Vec<Note> = failed.collect();
        // A failed repair has already said what is wrong with the runtime.
        if problems.is_empty() && !inventory.has_problem(Code::RuntimeDamaged) {
            problems.extend(inspector.runtime_problem(false));
        }
        problems.extend(rules_error.map(|error| {
            Note::new(
                Code::RulesInvalid,
                format!("no wrapped server can start, and no entry was checked: {error}"),
            )
        }));
        if inspector.state.root().exists() {
            let problem = inspector.state_problem(inspector.state.root());
            problems.extend(problem.filter(|note| !inventory.has_problem(note.code)));
        }
        if selector.is_everything() && !inventory.has_problem(Code::RecordDamaged) {
            let errors = recorded_configs(inspector.state).1.into_iter();
            problems.extend(errors.map(|(_, error)| Note::new(Code::RecordDamaged, error)));
        }
        let mut of_store = None;
        match super::secrets::store_status(inspector.state) {
            Some(Ok(note)) => of_store = Some(note),
            Some(Err(note)) if !inventory.has_problem(note.code) => problems.push(note),
            _ => {}
        }
        Diagnosis {
            self_test: test_runtime(inspector, inventory.has_problem(Code::RuntimeDamaged)),
            advice: older_runtime(inspector)
                .filter(|note| !inventory.has_problem(note.code))
                .into_iter()
                .chain(foreign(inspector))
                .chain(of_store)
                .collect(),
            inventory,
            problems,
        }
    }

    pub fn problem_count(&self) -> usize {
        let of_entries: usize = self.inventory.rows().map(|row| row.problems.len()).sum();
        of_entries
            + self.problems.len()
            + self
                .inventory
                .hooks
                .iter()
                .filter(|(_, standing)| standing.is_problem)
                .count()
            + self.inventory.gone()
            + usize::from(self.self_test.error.is_some())
    }

    /// How many enabled servers are not fully protected.
    pub fn shortfall_count(&self) -> usize {
        self.inventory
            .rows()
            .filter(|row| row.falls_short())
            .count()
    }

    /// How many clients have our hooks, undamaged, and are not guarded by them.
    pub fn idle_hook_count(&self) -> usize {
        let standings = self.inventory.hooks.iter().map(|(_, standing)| standing);
        standings
            .filter(|standing| {
                standing.file.is_some() && !standing.is_guarded() && !standing.is_problem
            })
            .count()
    }

    pub fn exit_code(&self, strict: bool) -> u8 {
        if self.problem_count() > 0 {
            1
        } else if !self.inventory.unreadable.is_empty() {
            2
        } else if strict && self.shortfall_count() + self.idle_hook_count() > 0 {
            3
        } else {
            0
        }
    }
}

/// Why an entry is not fully protected.
pub fn shortfall(row: &Row, config: &Config, inspector: &Inspector) -> Vec<Note> {
    let first = match row.awaits_approval() {
        true => Some((row.waiting(), "approve")),
        false => (row.reason.is_none()).then(|| {
            (
                "it is direct: its client starts it without the guard".to_owned(),
                "install",
            )
        }),
    };
    let root = row.state_root.as_ref().map(|root| root.to_string_lossy());
    let flags: Vec<&str> = root
        .iter()
        .flat_map(|root| ["--state-root", root])
        .collect();
    let first = first.map(|(message, verb)| {
        Note::new(Code::Unprotected, message)
            .run(inspector.command(verb, &row.name, config, &flags))
    });
    first.into_iter().chain(row.reason.clone()).collect()
}

/// Tests the runtime, unless its digest is wrong. If there is none and no entry `is_launched` from
/// it, this program is tested instead.
fn test_runtime(inspector: &Inspector, is_launched: bool) -> SelfTest {
    let (host, runtime) = (inspector.host, inspector.runtime().path);
    match inspector.health() {
        Health::Absent if !is_launched => SelfTest::run(host, &host.exe),
        Health::Sound { .. } => SelfTest::run(host, &runtime),
        _ => SelfTest::not_run(&runtime),
    }
}

/// The note on files in the state root that another program wrote.
fn foreign(inspector: &Inspector) -> Option<Note> {
    let (root, foreign) = (inspector.state.root(), foreign_files(inspector.state));
    if foreign.is_empty() {
        return None;
    }
    let names = foreign.iter().take(5).map(|path| {
        path.strip_prefix(root)
            .unwrap_or(path)
            .display()
            .to_string()
    });
    let message = format!(
        "{} in {} {} an unknown format, probably that of Python Sunglasses, and will be neither trusted nor changed: {}{}",
        count(foreign.len(), "file"),
        inspector.host.with_tilde(root).display(),
        if foreign.len() == 1 { "has" } else { "have" },
        names.collect::<Vec<_>>().join(", "),
        if foreign.len() > 5 { ", …" } else { "" },
    );
    Some(Note::new(Code::ForeignFiles, message))
}
