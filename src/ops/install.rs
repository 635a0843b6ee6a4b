//! Runs an install, an uninstall or a move of secrets over the chosen configs. One bad file stops no other.

use std::io;
use std::path::PathBuf;

use super::inventory::policy_findings;
use super::migrate::{MigrateError, move_into_store, set_up_store};
use super::select::{SelectError, Selector};
use crate::client::{Catalog, Config, Reach};
use crate::install::{
    Action, Applier, Code, Inspector, InstallError, Job, Note, Outcome, Plan, Planner, Protection,
    Row, masked_diff, record_path, recorded_configs, survey,
};
use crate::launch::packages::hand_back;
use crate::policy::{Policy, PolicyError};
use crate::state::StateError;
use crate::text::command_line;

/// One run of a command that edits configs.
pub struct Run<'a> {
    pub inspector: &'a Inspector<'a>,
    pub catalog: &'a Catalog,
    pub selector: Selector,
    pub job: &'a Job<'a>,
    pub dry_run: bool,
}

/// What a run did, or would do.
#[derive(Default)]
pub struct Report {
    pub files: Vec<FileReport>,
    pub errors: Vec<(PathBuf, FileError)>,
    /// Errors in files that the run did not depend on.
    pub warnings: Vec<FileError>,
    pub found_no_config: bool,
}

/// What became of the chosen entries of one config.
pub struct FileReport {
    pub path: PathBuf,
    pub outcomes: Vec<Outcome>,
    pub notes: Vec<Note>,
    /// The change, if this is a dry run.
    pub diff: Option<String>,
}

/// Why one file could not be dealt with.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Config(InstallError),
    /// A file in which the user describes a client.
    #[error("{0}")]
    Client(String),
    #[error(transparent)]
    Records(StateError),
    #[error(transparent)]
    Store(MigrateError),
    /// A file of the user's credential rules.
    #[error("{0}")]
    Rules(String),
}

/// Why a run stopped before it wrote anything.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Select(#[from] SelectError),
    #[error(transparent)]
    Policy(#[from] PolicyError),
    /// A file of the user's credential rules cannot be used.
    #[error("{0}")]
    Rules(String),
    #[error(transparent)]
    CaFile(io::Error),
    #[error(transparent)]
    Store(#[from] MigrateError),
    /// The store's key cannot be had, so an uninstall could not put every value back.
    #[error("{0}. Nothing was written; --force unwraps without the stored values, and names them")]
    NoKey(String),
    #[error("{cause}")]
    UnknownName {
        /// The first config in which the name was looked for.
        config: PathBuf,
        cause: String,
        /// Each client that has such an entry, with the arguments that would reach it.
        elsewhere: Vec<(String, Vec<String>)>,
    },
}

impl Run<'_> {
    pub fn execute(&self) -> Result<Report, RunError> {
        self.check_files()?;
        // The way out must work whatever state our own files are in, and it shows no diff.
        let rules_error = self.inspector.rules().err().map(ToString::to_string);
        if let Some(error) = rules_error
            .clone()
            .filter(|_| self.dry_run || !self.is_uninstall())
        {
            return Err(RunError::Rules(error));
        }
        let configs = self.configs()?;
        let planner = Planner::new(self.inspector);
        let plans: Vec<_> = configs
            .iter()
            .map(|config| planner.plan(config, self.job))
            .collect();
        if let Some(name) = self
            .job
            .names()
            .iter()
            .find(|name| is_unknown(name, &plans))
        {
            return Err(self.unknown_name(name, &configs, &plans));
        }
        self.prepare_store(&plans)?;
        let mut report = self.unusable_files(&configs);
        report.warnings.extend(rules_error.map(FileError::Rules));
        let mut applier = Applier::new(self.inspector);
        for (config, plan) in configs.iter().zip(plans) {
            let pinned = self.pinned_rows(config);
            let done = match self.dry_run {
                true => plan,
                false => plan.and_then(|plan| applier.apply(plan, self.job)),
            };
            let done = done.map(|plan| self.hand_back_data(plan, &pinned));
            let path = config.path.clone();
            match done {
                Ok(plan) if plan.outcomes.is_empty() => {}
                Ok(plan) => report.files.push(FileReport {
                    path,
                    diff: (self.dry_run)
                        .then(|| masked_diff(&plan, self.inspector.scanner()))
                        .flatten(),
                    outcomes: plan.outcomes,
                    notes: plan.notes,
                }),
                Err(error) => report.errors.push((path, FileError::Config(error))),
            }
        }
        drop(applier);
        if matches!(self.job, Job::MoveSecrets { .. }) && !self.dry_run {
            let Inspector { host, state, .. } = self.inspector;
            let failed = move_into_store(host, state).err();
            (report.errors)
                .extend(failed.map(|error| (state.root().into(), FileError::Store(error))));
        }
        self.check_policies(&mut report);
        Ok(report)
    }

    /// The pinned entries of a config, if this run may unwrap them.
    fn pinned_rows(&self, config: &Config) -> Vec<Row> {
        let has_pins = self.inspector.state.path("packages").exists();
        let found = (self.is_uninstall() && !self.dry_run && has_pins)
            .then(|| survey(self.inspector, config, false));
        let rows = found.into_iter().flatten().flat_map(|found| found.rows);
        rows.filter(|row| row.pinned.is_some()).collect()
    }

    /// An unwrapped server starts through its runner again, and must find its data there.
    fn hand_back_data<'p>(&self, mut plan: Plan<'p>, pinned: &[Row]) -> Plan<'p> {
        for outcome in (plan.outcomes.iter_mut()).filter(|it| it.action == Action::Unwrapped) {
            let is_it = |row: &&Row| row.name == outcome.name && row.project == outcome.project;
            let Some(id) = pinned
                .iter()
                .find(is_it)
                .and_then(|row| row.server_id.as_ref())
            else {
                continue;
            };
            let message = match hand_back(self.inspector.state, id) {
                Ok(None) => continue,
                Ok(Some(folder)) => format!(
                    "the data that it kept in its package stays in {}",
                    folder.display()
                ),
                Err(error) => {
                    format!("the data that it kept in its package was not copied back: {error}")
                }
            };
            outcome.notes.push(Note::new(Code::DataKept, message));
        }
        plan
    }

    /// Creates the secret store for a move, and stops an uninstall that cannot open it.
    fn prepare_store(&self, plans: &[Result<Plan, InstallError>]) -> Result<(), RunError> {
        let mut plans = plans.iter().flatten();
        match self.job {
            Job::MoveSecrets { key_place, .. } if !self.dry_run => {
                let has_secrets = plans.any(|plan| !plan.grants.is_empty());
                Ok(set_up_store(self.inspector.state, *key_place, has_secrets)?)
            }
            Job::Unwrap { .. } => {
                let outcomes = plans.flat_map(|plan| &plan.outcomes);
                let refused = outcomes.filter(|outcome| outcome.action == Action::Refused);
                let mut notes = refused.flat_map(|outcome| &outcome.notes);
                (notes.find(|note| note.code == Code::SecretStore))
                    .map_or(Ok(()), |note| Err(RunError::NoKey(note.message.clone())))
            }
            _ => Ok(()),
        }
    }

    /// Tells each entry that has a policy what is wrong with that policy's rules.
    fn check_policies(&self, report: &mut Report) {
        let outcomes = report.files.iter().flat_map(|file| &file.outcomes);
        let users = outcomes.filter_map(|outcome| outcome.policy_user.as_deref());
        let findings = policy_findings(self.inspector, users.collect());
        for outcome in report.files.iter_mut().flat_map(|file| &mut file.outcomes) {
            let found = outcome
                .policy_user
                .iter()
                .flat_map(|user| findings.of(user));
            outcome
                .notes
                .extend(found.map(|finding| finding.note.clone()));
        }
    }

    /// The name of the command.
    pub fn verb(&self) -> &'static str {
        match self.job {
            Job::Wrap { .. } | Job::Repair => "install",
            Job::Unwrap { .. } => "uninstall",
            Job::MoveSecrets { .. } => "secrets move",
            Job::RestoreSecrets { .. } => "secrets restore",
        }
    }

    /// Whether it works on entries that are wrapped already, wherever they are.
    fn is_for_wraps(&self) -> bool {
        !matches!(self.job, Job::Wrap { .. })
    }

    pub fn is_uninstall(&self) -> bool {
        matches!(self.job, Job::Unwrap { .. })
    }

    /// A policy or CA file that cannot be used would stop every wrapped server from starting.
    pub fn check_files(&self) -> Result<(), RunError> {
        if let Job::Wrap { request, .. } = self.job {
            (request.options.policy.as_ref().map(Policy::load)).transpose()?;
            (request.http.ca_file.as_ref().map(fs_err::read))
                .transpose()
                .map_err(RunError::CaFile)?;
        }
        Ok(())
    }

    fn configs(&self) -> Result<Vec<Config<'_>>, SelectError> {
        let Inspector { host, state, .. } = self.inspector;
        if self.selector.is_empty() && !self.job.names().is_empty() {
            let (path, found) = (host.cwd.join(".mcp.json"), self.catalog.discover(host));
            let here = self.catalog.identify(path, Reach::Named, &found);
            if !self.is_for_wraps() || self.has_named_wrap(&here) {
                return Ok(vec![here]);
            }
            let mut others = self.selector.with_recorded(host, state, self.catalog)?;
            others.retain(|config| {
                record_path(state, &config.real).exists() && self.has_named_wrap(config)
            });
            // Another project's wrap is meant only if there is none nearer.
            if others.iter().any(|config| config.reach != Reach::Recorded) {
                others.retain(|config| config.reach != Reach::Recorded);
            }
            Ok(if others.is_empty() {
                vec![here]
            } else {
                others
            })
        } else if self.is_for_wraps() {
            self.selector.with_recorded(host, state, self.catalog)
        } else {
            self.selector.configs(host, self.catalog)
        }
    }

    /// Whether `config` has, or lately had, a wrap with one of the job's names.
    fn has_named_wrap(&self, config: &Config) -> bool {
        let Ok(found) = survey(self.inspector, config, false) else {
            return config.real.exists();
        };
        let wrapped = found
            .rows
            .iter()
            .filter(|row| row.state != Protection::Direct || !row.problems.is_empty());
        let mut names = wrapped
            .map(|row| &row.name)
            .chain(found.gone.iter().map(|(name, _)| name));
        names.any(|name| self.job.names().contains(name))
    }

    /// A report of the client files and records that cannot be read. They may hide a config, so
    /// they are errors for a run that is meant to reach every entry.
    fn unusable_files(&self, configs: &[Config]) -> Report {
        let state = self.inspector.state;
        let mut report = Report {
            found_no_config: configs.is_empty(),
            ..Report::default()
        };
        let is_complete = self.job.names().is_empty() && self.selector.is_everything();
        let mut add = |is_error, path, error| match is_error {
            true => report.errors.push((path, error)),
            false => report.warnings.push(error),
        };
        for error in &self.catalog.errors {
            add(
                is_complete,
                error.path.clone(),
                FileError::Client(error.to_string()),
            );
        }
        if is_complete && self.is_uninstall() {
            for (path, error) in recorded_configs(state).1 {
                // If the config is among the chosen ones, its entries are refused one by one.
                let is_hidden = configs
                    .iter()
                    .all(|config| record_path(state, &config.real) != path);
                add(is_hidden, path, FileError::Records(error));
            }
        }
        report
    }

    fn unknown_name(
        &self,
        name: &str,
        configs: &[Config],
        plans: &[Result<Plan, InstallError>],
    ) -> RunError {
        let mut names: Vec<&String> = plans
            .iter()
            .flatten()
            .flat_map(|plan| &plan.names)
            .collect();
        names.sort();
        names.dedup();
        let place = match configs {
            [config] => config.path.display().to_string(),
            _ => "the chosen configs".to_owned(),
        };
        let cause = match plans {
            [Err(missing)] => missing.to_string(),
            [] => format!(
                "no config was found for this selection, so there is no entry called {name}"
            ),
            _ if names.is_empty() => {
                format!("there is no entry called {name} in {place}, nor any other")
            }
            _ => format!(
                "there is no entry called {name} in {place}; the names are: {}",
                command_line(names)
            ),
        };

        let Inspector { host, state, .. } = self.inspector;
        let everywhere = Selector::default().with_recorded(host, state, self.catalog);
        let has_it = |config: &Config| {
            let rows = survey(self.inspector, config, false).ok()?.rows;
            let row = rows.into_iter().find(|row| row.name == name)?;
            Some((
                row.client,
                self.inspector.command(self.verb(), name, config, &[]),
            ))
        };
        RunError::UnknownName {
            config: configs
                .first()
                .map_or(&host.cwd, |config| &config.path)
                .clone(),
            cause,
            elsewhere: everywhere.iter().flatten().filter_map(has_it).collect(),
        }
    }
}

/// Whether no config has an entry called `name`. A config that exists and cannot be read may.
fn is_unknown(name: &String, plans: &[Result<Plan, InstallError>]) -> bool {
    plans.iter().all(|plan| match plan {
        Ok(plan) => !plan.names.contains(name),
        Err(InstallError::Read(error)) => error.is_missing(),
        Err(_) => false,
    })
}
