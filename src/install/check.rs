//! Holds each entry of a config against its record, its backup and the runtime.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::launch::bare_wrapper;
use super::ledger::Record;
use super::obstacle::UNREADABLE_WRAP;
use super::plan::Opened;
use super::recognise::{PORTABLE, Wrapping, wrapping};
use super::{Health, InstallError, Installer, Note, advice, git, same_place};
use crate::approval::{Status, Store};
use crate::client::{Config, Entry};
use crate::config::Target;
use crate::policy::Policy;
use crate::proxy_args::{Launch, ProxyArgs, ProxyOptions};
use crate::state::StateRoot;

/// What was found in one config.
pub struct Survey {
    pub rows: Vec<Row>,
    /// The recorded wraps whose entries are gone, by name.
    pub gone: Vec<(String, Note)>,
    pub advice: Vec<Note>,
}

/// What was found for one entry.
pub struct Row {
    pub name: String,
    /// The id of the client that it is listed under.
    pub client: String,
    /// The ids of the other clients that start it.
    pub also: Vec<String>,
    pub project: Option<String>,
    pub is_remote: bool,
    pub enabled: bool,
    pub state: Protection,
    pub approval: Status,
    pub server_id: Option<String>,
    /// The state root that holds its approval, if commands have to name that.
    pub state_root: Option<PathBuf>,
    /// The options of a wrapped entry.
    pub options: Option<ProxyOptions>,
    /// Why a plain `install --all` would not protect it, or which of its layers are off.
    pub reason: Option<Note>,
    pub problems: Vec<Note>,
    pub advice: Vec<Note>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Protection {
    Direct,
    Wrapped,
    Portable,
    Unverified,
}

impl Row {
    /// Whether it has a gate that a person has yet to open, in whole or in part.
    pub fn awaits_approval(&self) -> bool {
        self.options.as_ref().is_some_and(ProxyOptions::gated) && self.approval != Status::Approved
    }

    /// Whether it is enabled, and direct, unapproved or running with a layer off.
    pub fn falls_short(&self) -> bool {
        let starts_nothing = self
            .reason
            .as_ref()
            .is_some_and(|note| note.code == "settings-only");
        self.enabled
            && !starts_nothing
            && (self.options.is_none() || self.awaits_approval() || self.reason.is_some())
    }
}

impl Installer<'_> {
    /// Checks every entry of `config`. Advice takes longer, so it is given only if asked for.
    pub fn survey(&self, config: &Config, advises: bool) -> Result<Survey, InstallError> {
        let is_tracked = LazyCell::new(|| git::tracks(&config.real));
        let (survey, _) = self.open(config, |opened, _, _| {
            let rows = opened.entries.iter().map(|(entry, record)| {
                let mut row = self.row(opened, entry, *record, advises);
                if row.state == Protection::Direct && row.reason.is_none() && *is_tracked {
                    row.reason = Some(self.tracked_note(config, entry));
                }
                row
            });
            let gone = (opened.orphans.iter())
                .map(|record| (record.name().to_owned(), self.gone_note(opened, record)));
            Survey {
                rows: rows.collect(),
                gone: gone.collect(),
                advice: Vec::from_iter(advises.then(|| advice::on_file(opened)).flatten()),
            }
        })?;
        Ok(survey)
    }

    fn row(&self, opened: &Opened, entry: &Entry, record: Option<&Record>, advises: bool) -> Row {
        let (config, target) = (opened.config, &entry.server.target);
        let found = wrapping(entry);
        let written = bare_wrapper(target, &found);
        let launch = self.launch(config, entry, written.clone());
        let root = self
            .other_root(&launch.wrapper)
            .map(|root| launch.cwd.join(root));
        let mut row = Row {
            state_root: root
                .clone()
                .filter(|_| self.state.is_default(&self.host.home)),
            name: entry.name().to_owned(),
            client: entry.client.id.clone(),
            also: entry.also.iter().map(|client| client.id.clone()).collect(),
            project: entry.project.clone(),
            is_remote: written.url.is_some(),
            enabled: !self.is_off(config, entry),
            state: Protection::Direct,
            approval: Status::None,
            server_id: None,
            options: None,
            reason: None,
            problems: Vec::new(),
            advice: match advises {
                true => advice::on_entry(entry, &written, self.scanner()),
                false => Vec::new(),
            },
        };
        let install = || {
            self.command(
                "install",
                entry.name(),
                config,
                if row.is_remote { &["--remote"] } else { &[] },
            )
        };
        match found {
            Wrapping::Ours { program, .. } => {
                row.problems = self.doubts(opened, entry, record, program, &written);
                row.state = match program {
                    PORTABLE => Protection::Portable,
                    _ if row.problems.is_empty() => Protection::Wrapped,
                    _ => Protection::Unverified,
                };
                row.reason = self.layers_off(config, entry, &written.options);
                self.check_start(config, entry, record, &launch, &mut row);
                if let (PORTABLE, Some(root)) = (program, &root) {
                    let message = format!("its approvals are those in {}", root.display());
                    row.advice.push(Note::new("other-state-root", message));
                }
                row.options = Some(written.options.clone());
            }
            Wrapping::Garbled { .. } => {
                row.state = Protection::Unverified;
                let command = self.command("uninstall", entry.name(), config, &["--force"]);
                row.problems
                    .push(Note::new("unreadable-wrap", UNREADABLE_WRAP).run(command));
            }
            _ => {
                if record.is_some() {
                    let message = "it was wrapped and no longer is; if you meant that, `uninstall` clears the record";
                    row.problems
                        .push(Note::new("wrap-vanished", message).run(install()));
                }
                row.reason =
                    self.obstacle(config, entry, &found)
                        .or_else(|| match (&found, target) {
                            (Wrapping::Predecessor { name, .. }, _) => Some(
                                Note::new(
                                    "predecessor",
                                    format!("{name} wraps it; installing takes it over"),
                                )
                                .run(install()),
                            ),
                            (_, Target::Remote(_)) => Some(self.remote_note(config, entry)),
                            _ => None,
                        });
            }
        }
        if written.url.is_some() || !written.command.is_empty() {
            let state = root.map(StateRoot::new);
            match Store::new(state.as_ref().unwrap_or(self.state)).status(&launch) {
                Ok(standing) => {
                    (row.approval, row.server_id) = (standing.status, standing.server_id)
                }
                Err(error) if row.options.is_some() => {
                    row.problems.push(Note::new("approval-unreadable", error))
                }
                Err(_) => {}
            }
        }
        row
    }

    /// The digests that do not hold for an entry which launches `program`.
    fn doubts(
        &self,
        opened: &Opened,
        entry: &Entry,
        record: Option<&Record>,
        program: &str,
        wrapper: &ProxyArgs,
    ) -> Vec<Note> {
        if program == PORTABLE {
            return Vec::new();
        }
        let again = self.command("install", entry.name(), opened.config, &[]);
        let mut doubts = Vec::new();
        match record {
            Some(record) => doubts.extend(
                opened
                    .ledger
                    .backup_problem(record)
                    .map(|note| note.run(again.clone())),
            ),
            None if self.other_root(wrapper).is_some() => {
                return vec![self.missing_record(opened, wrapper)];
            }
            None if opened.ledger_error.is_some() => {
                doubts.push(self.missing_record(opened, wrapper))
            }
            None => doubts.push(self.missing_record(opened, wrapper).run(again.clone())),
        }
        let is_ours = same_place(program.as_ref(), &self.runtime().path);
        if !is_ours || record.is_some_and(|record| record.runtime != program) {
            let message = format!("it launches {program}, which is not the recorded runtime");
            doubts.push(Note::new("runtime-differs", message).run(again));
        } else if let Some(note) = self.runtime_problem(true) {
            doubts.push(note);
        }
        doubts
    }

    /// What is wrong with the runtime. Its absence counts only if it `is_needed`.
    pub fn runtime_problem(&self, is_needed: bool) -> Option<Note> {
        let message = match self.health() {
            Health::Unsound(reason) => reason.clone(),
            Health::Absent if is_needed => {
                format!("the runtime {} is missing", self.runtime().path.display())
            }
            _ => return None,
        };
        Some(Note::new("runtime-damaged", message).run(vec!["doctor".into(), "--fix".into()]))
    }

    /// Looks for what would stop a wrapped entry from starting. Where the client may see other
    /// files than we do, that is advice and not a problem.
    fn check_start(
        &self,
        config: &Config,
        entry: &Entry,
        record: Option<&Record>,
        launch: &Launch,
        row: &mut Row,
    ) {
        let ProxyArgs {
            options,
            http,
            command,
            ..
        } = &launch.wrapper;
        let is_open = |path: &Path| {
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
            .filter(|program| !is_open(program))
            && self.finds_program(config, entry, &program.to_string_lossy()) == Some(false)
        {
            // Outside a project, what a relative path leads to depends on where the client starts.
            let is_placed =
                program.iter().count() == 1 || config.project.is_some() || entry.project.is_some();
            let is_sure = program.is_absolute()
                || (is_placed && record.is_some_and(|record| record.program_found));
            let shown = self.scanner().mask(&program.to_string_lossy()).into_owned();
            let message =
                format!("its command {shown} was not found; install it, or correct the entry");
            report(is_sure, Note::new("command-missing", message));
        }
        if let Some(path) = options.policy.as_deref().filter(|path| !is_open(path))
            && let Err(error) = Policy::load(launch.cwd.join(path))
        {
            let is_sure =
                path.is_absolute() || config.project.is_some() || launch.cwd.join(path).exists();
            report(
                is_sure,
                Note::new(
                    "policy-invalid",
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
                    "ca-file-missing",
                    format!("its CA file {} is missing", path.display()),
                ),
            );
        }
        if row.state == Protection::Portable {
            row.advice.extend(self.not_on_path(config, entry));
        }
    }

    /// The warning for a portable entry whose client would not find us.
    pub(super) fn not_on_path(&self, config: &Config, entry: &Entry) -> Option<Note> {
        let message = "`sunglasses` is not on PATH here, and the client needs it there";
        (self.finds_program(config, entry, PORTABLE) == Some(false))
            .then(|| Note::new("not-on-path", message))
    }

    /// Which layers `options` leave off, and how to turn them on.
    pub(super) fn layers_off(
        &self,
        config: &Config,
        entry: &Entry,
        options: &ProxyOptions,
    ) -> Option<Note> {
        let only_logs = options.policy.is_some() && !options.enforce;
        let mut flags = Vec::new();
        if options.observe {
            flags.extend(["--unset", "observe"]);
        }
        if options.no_approval {
            flags.extend(["--unset", "no-approval"]);
        }
        flags.extend(only_logs.then_some("--enforce"));
        let message = match options {
            ProxyOptions { observe: true, .. } => {
                "it only observes: nothing waits for approval or is stopped"
            }
            ProxyOptions {
                no_approval: true, ..
            } => "its approval gate is off",
            _ if only_logs => "its policy is logged and not enforced",
            _ => return None,
        };
        Some(Note::new("layer-off", message).run(self.command(
            "install",
            entry.name(),
            config,
            &flags,
        )))
    }
}
