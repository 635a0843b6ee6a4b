//! What a planner returns.

use std::path::PathBuf;

use serde::Serialize;

use crate::client::Entry;
use crate::install::inspect::Record;
use crate::install::note::{Code, Note};
use crate::proxy_args::Launch;

/// Stands for a client's hooks among the names of its entries.
const HOOKS: &str = "(hooks)";

/// The part of a plan that depends on the job.
#[derive(Default)]
pub struct Changes<'o> {
    /// The config's new text, if it differs.
    pub after: Option<String>,
    pub outcomes: Vec<Outcome>,
    /// Notes on the file as a whole.
    pub notes: Vec<Note>,
    pub dropped_records: Vec<&'o Record>,
    pub added_records: Vec<Record>,
    /// The digest of the config's present text, if a new record needs a backup of it.
    pub backup: Option<String>,
    pub needs_runtime: bool,
}

/// What becomes of one entry.
pub struct Outcome {
    pub name: String,
    /// The id of its client.
    pub client: String,
    pub project: Option<String>,
    pub action: Action,
    /// Why it was skipped or refused, or what else the user should know.
    pub notes: Vec<Note>,
    /// Whether its tools will wait for approval.
    pub gated: bool,
    /// The state root that holds its approval, if commands have to name that.
    pub state_root: Option<PathBuf>,
    /// How it starts, if it has a policy.
    pub policy_user: Option<Box<Launch>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Wrapped,
    TakenOver,
    Updated,
    Hooked,
    Unhooked,
    Unwrapped,
    /// Only its record was removed, because the entry was no longer wrapped.
    Cleared,
    Unchanged,
    Skipped,
    Refused,
}

impl Outcome {
    pub fn new(entry: &Entry, action: Action, notes: Vec<Note>) -> Outcome {
        Outcome {
            project: entry.project.clone(),
            ..Outcome::named(entry.name(), &entry.client.id, action, notes)
        }
    }

    /// What becomes of the hooks of the client `id`.
    pub fn of_hooks(id: &str, action: Action, notes: Vec<Note>) -> Outcome {
        Outcome::named(HOOKS, id, action, notes)
    }

    fn named(name: &str, client: &str, action: Action, notes: Vec<Note>) -> Outcome {
        Outcome {
            name: name.to_owned(),
            client: client.to_owned(),
            project: None,
            action,
            notes,
            gated: false,
            state_root: None,
            policy_user: None,
        }
    }

    pub fn is_of_hooks(&self) -> bool {
        self.name == HOOKS
    }

    pub fn cleared(record: &Record) -> Outcome {
        let note = Note::new(
            Code::EntryGone,
            "the entry is gone, so only its record was left",
        );
        Outcome::named(record.name(), &record.client, Action::Cleared, vec![note])
    }
}

/// Whether the entry called `name` is among those that a job is for.
pub fn is_chosen(names: &[String], name: &str) -> bool {
    names.is_empty() || names.iter().any(|chosen| chosen == name)
}
