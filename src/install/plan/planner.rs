//! A change as a value: the new text of one config, its new records, and what becomes of each entry.

use std::collections::{HashMap, HashSet};

use super::move_secrets::Grants;
use super::outcome::Outcome;
use super::request::Request;
use super::writable::{check_writable, has_hard_links};
use super::{move_secrets, repair, restore_secrets, unwrap, wrap};
use crate::client::Config;
use crate::install::error::InstallError;
use crate::install::inspect::matching::Adopted;
use crate::install::inspect::{Inspector, Opened, Record, open};
use crate::install::note::{Code, Note};
use crate::secrets::KeyPlace;
use crate::state::StateError;

/// Makes plans.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    inspector: &'a Inspector<'a>,
}

/// What to do, and to which entries. An empty list of names means every entry.
pub enum Job<'j> {
    Wrap {
        names: &'j [String],
        request: &'j Request,
    },
    Unwrap {
        names: &'j [String],
        force: bool,
    },
    /// Puts back the wraps that a client has undone, and clears the records of entries that are gone.
    Repair,
    MoveSecrets {
        names: &'j [String],
        /// Where the store's key is to be, if the user has said.
        key_place: Option<KeyPlace>,
        /// Whether a person wants the entries' secrets bound to the commands that they have now.
        rebinds: bool,
    },
    RestoreSecrets {
        names: &'j [String],
    },
}

/// Everything that one job changes in one config.
pub struct Plan<'c> {
    pub config: &'c Config<'c>,
    pub before: String,
    /// The new text, if it differs.
    pub after: Option<String>,
    pub outcomes: Vec<Outcome>,
    /// The name of each entry and each record, chosen or not.
    pub names: Vec<String>,
    /// What is worth knowing about the file as a whole.
    pub notes: Vec<Note>,
    pub record_state: RecordFileState,
    pub records_before: Vec<Record>,
    pub records: Vec<Record>,
    /// The digest of `before`, if a new record needs a backup of it.
    pub backup: Option<String>,
    /// What must be in the secret store before the config changes.
    pub grants: Grants,
    pub needs_runtime: bool,
    /// Whether it only unwraps. Such a plan is applied even if our own state cannot be written.
    pub is_uninstall: bool,
    pub adopted: Vec<Adopted>,
    /// The backups of the adopted records, by digest.
    pub adopted_backups: HashMap<String, String>,
    /// Whether a wrap has lost its record. Any backup may then be the only copy of its original.
    pub keeps_backups: bool,
}

/// Whether a config's record file can be used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RecordFileState {
    Sound,
    /// It has our format and cannot be read, so a forced uninstall removes it.
    Damaged,
    /// It is in another format, and is never touched.
    Foreign,
}

impl Job<'_> {
    /// The names of the chosen entries; none if all are chosen.
    pub fn names(&self) -> &[String] {
        match self {
            Job::Wrap { names, .. }
            | Job::Unwrap { names, .. }
            | Job::MoveSecrets { names, .. }
            | Job::RestoreSecrets { names } => names,
            Job::Repair => &[],
        }
    }

    pub fn downgrades(&self) -> bool {
        matches!(self, Job::Wrap { request, .. } if request.downgrade)
    }
}

impl Plan<'_> {
    pub fn changes_anything(&self) -> bool {
        self.after.is_some()
            || self.records != self.records_before
            || self.backup.is_some()
            || !self.grants.is_empty()
    }
}

impl<'a> Planner<'a> {
    pub fn new(inspector: &'a Inspector<'a>) -> Planner<'a> {
        Planner { inspector }
    }

    /// Works out what `job` would do to `config`.
    pub fn plan<'c>(self, config: &'c Config<'c>, job: &Job) -> Result<Plan<'c>, InstallError> {
        let (mut plan, before) = open(self.inspector, config, |opened| build(config, opened, job))?;
        if plan.after.is_some() {
            check_writable(&config.real, plan.is_uninstall)?;
            if has_hard_links(&config.real) {
                let message = "the file has another hard link, which keeps the wrapped entries; link it again, or uninstall there with --config and --force";
                plan.notes.push(Note::new(Code::HardLink, message));
            }
        }
        Ok(Plan { before, ..plan })
    }
}

/// The plan without the config's old text, which `opened` still borrows.
fn build<'c>(config: &'c Config<'c>, opened: &Opened, job: &Job) -> Plan<'c> {
    let mut grants = Vec::new();
    let changes = match job {
        Job::Wrap { names, request } => wrap::plan(opened, names, request),
        Job::Unwrap { names, force } => unwrap::plan(opened, names, *force),
        Job::Repair => repair::plan(opened),
        Job::MoveSecrets { names, rebinds, .. } => {
            move_secrets::plan(opened, names, *rebinds, &mut grants)
        }
        Job::RestoreSecrets { names } => restore_secrets::plan(opened, names),
    };
    // Only these jobs can do anything with a name that has a record and no entry.
    let clears_records = matches!(job, Job::Unwrap { .. } | Job::Repair);
    let orphans = opened.orphans.iter().filter(|_| clears_records);
    let names = (opened.entries.iter().map(|(entry, _)| entry.name()))
        .chain(orphans.map(|record| record.name()));
    let dropped: HashSet<&Record> = changes.dropped_records.into_iter().collect();
    let adopted = opened.adopted.iter().map(|adopted| &adopted.record);
    let kept = (opened.records.iter().chain(adopted)).filter(|record| !dropped.contains(record));
    Plan {
        config,
        before: String::new(),
        after: changes.after,
        outcomes: changes.outcomes,
        names: names.map(str::to_owned).collect(),
        notes: changes.notes,
        record_state: match opened.record_error {
            None => RecordFileState::Sound,
            Some(StateError::Damaged { .. }) => RecordFileState::Damaged,
            Some(_) => RecordFileState::Foreign,
        },
        records_before: opened.records.to_vec(),
        records: kept.cloned().chain(changes.added_records).collect(),
        backup: changes.backup,
        grants,
        is_uninstall: matches!(job, Job::Unwrap { .. }),
        needs_runtime: changes.needs_runtime,
        adopted: opened.adopted.to_vec(),
        adopted_backups: opened.record_file.adopted_backups.clone(),
        keeps_backups: opened.has_lost_record(),
    }
}
