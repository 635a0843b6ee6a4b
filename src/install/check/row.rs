//! The result of checking one entry.

use std::path::PathBuf;

use serde::Serialize;

use crate::approval::Status;
use crate::install::note::{Code, Note};
use crate::proxy_args::{Launch, ProxyOptions};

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
    /// The names of the tools that are held because they are new or have changed.
    pub held: Vec<String>,
    pub server_id: Option<String>,
    /// The version of its package, or the digest of its image, if that is pinned.
    pub pinned: Option<String>,
    pub confined: bool,
    /// The state root that holds its approval, if commands have to name that.
    pub state_root: Option<PathBuf>,
    /// The options of a wrapped entry.
    pub options: Option<ProxyOptions>,
    /// How it starts, if it has a policy.
    pub policy_user: Option<Box<Launch>>,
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
    /// Whether a call to it passes through every layer, and nothing is known that would stop it.
    pub fn is_protected(&self) -> bool {
        self.enabled && self.options.is_some() && self.problems.is_empty() && !self.falls_short()
    }

    pub fn has_problem(&self, code: Code) -> bool {
        self.problems.iter().any(|note| note.code == code)
    }

    /// Whether some or all of its tools wait for a person's approval.
    pub fn awaits_approval(&self) -> bool {
        self.options.as_ref().is_some_and(ProxyOptions::gated) && self.approval != Status::Approved
    }

    /// What waits for approval, as a sentence.
    pub fn waiting(&self) -> String {
        const MOST_NAMES: usize = 10;
        let (named, others) = self.held.split_at(self.held.len().min(MOST_NAMES));
        match (named.join(", "), others.len()) {
            _ if named.is_empty() => "its tools wait for approval".to_owned(),
            (names, 0) => format!("held until you review the change: {names}"),
            (names, more) => format!("held until you review the change: {names} and {more} more"),
        }
    }

    /// Whether it is enabled, and direct, unapproved or running with a layer off.
    pub fn falls_short(&self) -> bool {
        let starts_nothing = self
            .reason
            .as_ref()
            .is_some_and(|note| note.code == Code::SettingsOnly);
        self.enabled
            && !starts_nothing
            && (self.options.is_none() || self.awaits_approval() || self.reason.is_some())
    }
}
