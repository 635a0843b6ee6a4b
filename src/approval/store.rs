//! Approvals under the state root.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::identity::{Server, is_server_id};
use super::item::{Item, ItemKind};
use super::pin_files::{ApprovalFile, PinsFile};
use super::pins::Pins;
use super::review::{Consent, Review};
use crate::state::{FileStamp, StateError, StateRoot, Stored};

#[derive(Clone, Debug)]
pub struct Store {
    pub(super) state: StateRoot,
}

/// A server that has run, and the captures that were made of it, oldest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct History {
    pub server: Server,
    pub sightings: Vec<Sighting>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Sighting {
    /// The kind of client that is offered this capture now; none once it is offered another.
    #[serde(rename = "view")]
    pub client_profile: Option<String>,
    pub snapshot_sha256: String,
}

impl Stored for History {
    const FORMAT: u32 = 1;
}

/// Notices, for the price of one `stat`, that a file was made, changed or removed.
#[derive(Debug)]
pub struct Watched {
    pub path: PathBuf,
    seen: Option<FileStamp>,
}

impl Store {
    pub fn new(state: &StateRoot) -> Store {
        Store {
            state: state.clone(),
        }
    }

    pub fn server(&self, server_id: &str) -> Result<Option<Server>, StateError> {
        match self.history(server_id)? {
            Some(history) => Ok(Some(history.server)),
            None => Ok(self.pins(server_id)?.map(|pins| pins.server)),
        }
    }

    /// Every server that has been captured. One unreadable file does not hide the others.
    pub fn servers(&self) -> Result<Vec<Server>, StateError> {
        let ids = self.ids_in("servers")?;
        Ok(ids
            .iter()
            .filter_map(|id| self.server(id).ok().flatten())
            .collect())
    }

    pub fn pins(&self, server_id: &str) -> Result<Option<Pins>, StateError> {
        let name = file("approvals", server_id);
        let Some(approval) = self.state.read::<ApprovalFile>(&name)? else {
            return Ok(None);
        };
        if approval.server.id != server_id {
            let (path, reason) = (
                self.state.path(&name),
                "it approves another server".to_owned(),
            );
            return Err(StateError::Damaged { path, reason });
        }
        let rest = match self.state.read(&file("pins", server_id)) {
            // What it held waits for a review, which writes it anew.
            Err(StateError::Damaged { .. }) => Some(PinsFile::default()),
            rest => rest?,
        };
        Ok(Some(match rest {
            Some(rest) => Pins::from_files(approval, rest),
            None => {
                let last_run = self.history(server_id).ok().flatten();
                Pins::from_approval_alone(approval, last_run.as_ref().map(|run| &run.server))
            }
        }))
    }

    /// Every approval that can be read, and why each of the others cannot.
    pub fn all_pins(&self) -> Result<(Vec<Pins>, Vec<StateError>), StateError> {
        let (mut found, mut unreadable) = (Vec::new(), Vec::new());
        for id in self.ids_in("approvals")? {
            match self.pins(&id) {
                Ok(pins) => found.extend(pins),
                Err(error) => unreadable.push(error),
            }
        }
        Ok((found, unreadable))
    }

    /// Watches the file of a server, or of a key, in `folder`.
    pub fn watch(&self, folder: &str, id: &str) -> Watched {
        Watched {
            path: self.state.path(&file(folder, id)),
            seen: None,
        }
    }

    /// Adds what a person agreed to in `review` to the server's approval.
    pub fn approve(
        &self,
        review: &Review,
        consent: &Consent<'_>,
        now_ms: u64,
    ) -> Result<(), StateError> {
        let server = &review.server;
        let _lock = self.state.lock(&server.id)?;
        let mut pins = (self.pins(&server.id)?).unwrap_or_else(|| Pins::new(server.clone()));
        pins.server = server.clone();
        review.apply(consent, &mut pins, now_ms);
        self.write_pins(pins)
    }

    /// Pins the first `items` that are seen of a kind that the approval does not cover yet.
    pub fn record_first_sight(
        &self,
        server_id: &str,
        kind: ItemKind,
        items: &[Item],
        now_ms: u64,
    ) -> Result<(), StateError> {
        let _lock = self.state.lock(server_id)?;
        self.update_rest(server_id, |pins| {
            pins.record_first_sight(kind, items, now_ms)
        })
    }

    /// Takes back the approval of `tools`, or of the whole server if none is named. Says whether
    /// there was anything to take back.
    pub fn revoke(&self, server_id: &str, tools: &[String]) -> Result<bool, StateError> {
        let _lock = self.state.lock(server_id)?;
        let Some(mut pins) = self.pins(server_id)? else {
            return Ok(false);
        };
        if tools.is_empty() {
            self.state.remove(&file("approvals", server_id))?;
            return self.state.remove(&file("pins", server_id)).map(|()| true);
        }
        let withdrawn = tools.iter().filter(|tool| pins.withdraw(tool)).count();
        if withdrawn > 0 {
            self.write_pins(pins)?;
        }
        Ok(withdrawn > 0)
    }

    /// The file that proxies watch comes last, so that they never read half of a change.
    pub(super) fn write_pins(&self, pins: Pins) -> Result<(), StateError> {
        let (approval, rest) = pins.into_files();
        self.state
            .write_over_damage(&file("pins", &approval.server.id), &rest)?;
        self.state
            .write(&file("approvals", &approval.server.id), &approval)
    }

    /// Rewrites the part of an approval that is in `pins/`. The caller holds the server's lock.
    pub(super) fn update_rest(
        &self,
        server_id: &str,
        change: impl FnOnce(&mut Pins),
    ) -> Result<(), StateError> {
        let Some(mut pins) = self.pins(server_id)? else {
            return Ok(());
        };
        change(&mut pins);
        self.state
            .write_over_damage(&file("pins", server_id), &pins.into_files().1)
    }

    pub(super) fn ids_in(&self, folder: &str) -> Result<Vec<String>, StateError> {
        let files = self.state.list(folder)?;
        let stems = files.iter().filter_map(|file| file.strip_suffix(".json"));
        Ok(stems
            .filter(|id| is_server_id(id))
            .map(str::to_owned)
            .collect())
    }

    pub(super) fn history(&self, server_id: &str) -> Result<Option<History>, StateError> {
        self.state.read(&file("servers", server_id))
    }
}

impl Watched {
    /// Whether the file differs from the last look. At first it is taken to be missing.
    pub fn has_changed(&mut self) -> bool {
        let stamp = FileStamp::of(&self.path);
        std::mem::replace(&mut self.seen, stamp) != stamp
    }
}

/// The name of a server's file in `folder`.
pub(super) fn file(folder: &str, server_id: &str) -> String {
    format!("{folder}/{server_id}.json")
}
