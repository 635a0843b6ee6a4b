//! Captures and approvals under the state root.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::listing::snapshot;
use super::{Pins, Review, Server, Tool, Verdict, is_server_id};
use crate::proxy_args::Launch;
use crate::state::{FileStamp, StateError, StateRoot, Stored};

/// How many captures of one server are kept.
const KEPT_CAPTURES: usize = 16;

/// What a server offered to one client at one time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capture {
    pub snapshot_sha256: String,
    pub instructions: Option<String>,
    pub tools: Vec<Tool>,
}

/// A server that has run, and the captures that were made of it, oldest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct History {
    server: Server,
    sightings: Vec<Sighting>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Sighting {
    /// The kind of client that is offered this capture now; none once it is offered another.
    #[serde(rename = "view")]
    client_profile: Option<String>,
    snapshot_sha256: String,
}

impl Stored for Capture {
    const FORMAT: u32 = 1;
}

impl Stored for History {
    const FORMAT: u32 = 1;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The server has never been captured.
    None,
    Approved,
    Changed,
    Pending,
}

/// Where a config's entry stands.
#[derive(Clone, Debug)]
pub struct Standing {
    /// Unknown until a client has started an entry whose command holds the client's variables.
    pub server_id: Option<String>,
    pub status: Status,
}

#[derive(Clone, Debug)]
pub struct Store {
    pub(super) state: StateRoot,
}

/// Notices, for the price of one `stat`, that a server's approval was given, changed or revoked.
#[derive(Debug)]
pub struct PinWatch {
    store: Store,
    server_id: String,
    path: PathBuf,
    seen: Option<FileStamp>,
}

impl Capture {
    /// `tools` must be sorted, as [`super::Listing::finish`] leaves them.
    pub fn new(tools: Vec<Tool>, instructions: Option<String>) -> Capture {
        Capture {
            snapshot_sha256: snapshot(&tools),
            instructions,
            tools,
        }
    }
}

impl Sighting {
    fn current(profile: &str, capture: &Capture) -> Sighting {
        Sighting {
            client_profile: Some(profile.to_owned()),
            snapshot_sha256: capture.snapshot_sha256.clone(),
        }
    }
}

impl Store {
    pub fn new(state: &StateRoot) -> Store {
        Store {
            state: state.clone(),
        }
    }

    /// Whether [`Store::keep`] would change nothing. This takes no lock.
    pub fn is_kept(&self, server: &Server, profile: &str, capture: &Capture) -> bool {
        let sighting = Sighting::current(profile, capture);
        let is_noted =
            |history: History| history.server == *server && history.sightings.contains(&sighting);
        self.history(&server.id)
            .ok()
            .flatten()
            .is_some_and(is_noted)
            && self.has_capture(&server.id, capture).unwrap_or(false)
    }

    /// A client need not ask for the instructions, so a capture without them replaces none.
    fn has_capture(&self, server_id: &str, capture: &Capture) -> Result<bool, StateError> {
        let stored = self.capture(server_id, &capture.snapshot_sha256)?;
        Ok(stored.is_some_and(|stored| {
            capture.instructions.is_none() || stored.instructions == capture.instructions
        }))
    }

    /// Keeps `capture` as what clients with this `profile` are offered now.
    pub fn keep(
        &self,
        server: &Server,
        profile: &str,
        capture: &Capture,
    ) -> Result<(), StateError> {
        let name = capture_file(&server.id, &capture.snapshot_sha256);
        let sighting = Sighting::current(profile, capture);
        let _lock = self.state.lock(&server.id)?;
        let is_stored = match self.has_capture(&server.id, capture) {
            Err(StateError::Damaged { .. }) => self.state.remove(&name).map(|()| false)?,
            other => other?,
        };
        if !is_stored {
            self.state.write(&name, capture)?;
        }
        let mut sightings = self
            .history(&server.id)?
            .map_or_else(Vec::new, |history| history.sightings);
        sightings
            .iter_mut()
            .filter(|old| old.client_profile == sighting.client_profile)
            .for_each(|old| old.client_profile = None);
        sightings.retain(|old| {
            old.client_profile.is_some() || old.snapshot_sha256 != sighting.snapshot_sha256
        });
        sightings.push(sighting);
        let forgotten = (sightings.len() > KEPT_CAPTURES)
            .then(|| {
                sightings
                    .remove(
                        sightings
                            .iter()
                            .position(|old| old.client_profile.is_none())
                            .unwrap_or(0),
                    )
                    .snapshot_sha256
            })
            .filter(|snapshot| {
                sightings
                    .iter()
                    .all(|kept| kept.snapshot_sha256 != *snapshot)
            });
        self.state.write(
            &history_file(&server.id),
            &History {
                server: server.clone(),
                sightings,
            },
        )?;
        forgotten.map_or(Ok(()), |snapshot| {
            self.state.remove(&capture_file(&server.id, &snapshot))
        })
    }

    /// The capture that `profile` is offered, or else the latest, with the profile that it is kept for.
    pub fn latest_capture(
        &self,
        server_id: &str,
        profile: &str,
    ) -> Result<Option<(String, Capture)>, StateError> {
        let sightings = self
            .history(server_id)?
            .into_iter()
            .flat_map(|history| history.sightings);
        let current =
            sightings.filter_map(|seen| Some((seen.client_profile?, seen.snapshot_sha256)));
        let Some((profile, snapshot)) = current.max_by_key(|(seen, _)| seen == profile) else {
            return Ok(None);
        };
        Ok(self
            .capture(server_id, &snapshot)?
            .map(|capture| (profile, capture)))
    }

    /// Reads a capture, and checks that its tools are the ones that `snapshot_sha256` stands for.
    pub fn capture(
        &self,
        server_id: &str,
        snapshot_sha256: &str,
    ) -> Result<Option<Capture>, StateError> {
        let name = capture_file(server_id, snapshot_sha256);
        match self.state.read::<Capture>(&name)? {
            Some(capture)
                if capture.snapshot_sha256 != snapshot_sha256
                    || snapshot(&capture.tools) != snapshot_sha256 =>
            {
                Err(StateError::Damaged {
                    path: self.state.path(&name),
                    reason: "its tools do not match its snapshot".to_owned(),
                })
            }
            capture => Ok(capture),
        }
    }

    /// What each kind of client was last offered.
    pub fn current_captures(&self, server_id: &str) -> Result<Vec<Capture>, StateError> {
        let sightings = self
            .history(server_id)?
            .into_iter()
            .flat_map(|history| history.sightings);
        let current: BTreeSet<_> = sightings
            .filter(|seen| seen.client_profile.is_some())
            .map(|seen| seen.snapshot_sha256)
            .collect();
        current
            .iter()
            .filter_map(|snapshot| self.capture(server_id, snapshot).transpose())
            .collect()
    }

    pub fn server(&self, server_id: &str) -> Result<Option<Server>, StateError> {
        match self.history(server_id)? {
            Some(history) => Ok(Some(history.server)),
            None => Ok(self.pins(server_id)?.map(|pins| pins.server)),
        }
    }

    /// Every server that has been captured. One unreadable file does not hide the others.
    pub fn servers(&self) -> Result<Vec<Server>, StateError> {
        Ok(self
            .ids_in("servers")?
            .iter()
            .filter_map(|id| self.server(id).ok().flatten())
            .collect())
    }

    pub fn pins(&self, server_id: &str) -> Result<Option<Pins>, StateError> {
        let name = pins_file(server_id);
        match self.state.read::<Pins>(&name)? {
            Some(pins) if pins.server.id != server_id => Err(StateError::Damaged {
                path: self.state.path(&name),
                reason: "it approves another server".to_owned(),
            }),
            pins => Ok(pins),
        }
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

    pub fn watch(&self, server_id: &str) -> PinWatch {
        let path = self.state.path(&pins_file(server_id));
        PinWatch {
            store: self.clone(),
            server_id: server_id.to_owned(),
            path,
            seen: None,
        }
    }

    pub fn review(&self, server: Server, captures: Vec<Capture>) -> Result<Review, StateError> {
        let pins = self.pins(&server.id)?;
        Ok(Review::new(server, captures, pins))
    }

    /// Adds a person's verdict to the server's approval.
    pub fn approve(
        &self,
        server: &Server,
        verdict: &Verdict<'_>,
        now_ms: u64,
    ) -> Result<(), StateError> {
        let _lock = self.state.lock(&server.id)?;
        let mut pins = self
            .pins(&server.id)?
            .unwrap_or_else(|| Pins::new(server.clone()));
        pins.server = server.clone();
        verdict.apply(&mut pins, now_ms);
        self.state.write(&pins_file(&server.id), &pins)
    }

    /// Takes back the approval of `tools`, or of the whole server if none is named. Says whether
    /// there was anything to take back.
    pub fn revoke(&self, server_id: &str, tools: &[String]) -> Result<bool, StateError> {
        let _lock = self.state.lock(server_id)?;
        let Some(mut pins) = self.pins(server_id)? else {
            return Ok(false);
        };
        if tools.is_empty() {
            return self.state.remove(&pins_file(server_id)).map(|()| true);
        }
        let withdrawn = tools.iter().filter(|tool| pins.withdraw(tool)).count();
        if withdrawn > 0 {
            self.state.write(&pins_file(server_id), &pins)?;
        }
        Ok(withdrawn > 0)
    }

    /// The servers that an entry starts. Where only the client can expand its command, these are
    /// the ones that have run under its name and agree with it in every other word.
    pub fn servers_of(&self, launch: &Launch) -> Result<Vec<Server>, StateError> {
        let written = Server::of(launch);
        let is_open = |word: &String| {
            launch
                .unexpanded
                .iter()
                .any(|reference| word.contains(reference))
        };
        let words = written.target.words();
        if !words.iter().any(is_open) {
            return Ok(vec![written]);
        }
        let agrees = |seen: &Server| {
            seen.name == written.name
                && (seen.directory.is_none() || seen.directory == written.directory)
                && seen.target.words().len() == words.len()
                && words.iter().zip(seen.target.words()).all(|(word, seen)| {
                    word == seen || is_open(word) || seen.contains("[REDACTED]")
                })
        };
        Ok(self.servers()?.into_iter().filter(agrees).collect())
    }

    pub fn status(&self, launch: &Launch) -> Result<Standing, StateError> {
        let mut standing = Standing {
            server_id: None,
            status: Status::None,
        };
        for server in self.servers_of(launch)? {
            let (id, captures) = (server.id.clone(), self.current_captures(&server.id)?);
            let review = self.review(server, captures)?;
            let status = match review.pins {
                None if review.snapshots.is_empty() => Status::None,
                None => Status::Pending,
                Some(_) if review.waits() => Status::Changed,
                Some(_) => Status::Approved,
            };
            if status >= standing.status {
                standing = Standing {
                    server_id: Some(id),
                    status,
                };
            }
        }
        Ok(standing)
    }

    pub(super) fn ids_in(&self, folder: &str) -> Result<Vec<String>, StateError> {
        let files = self.state.list(folder)?;
        Ok(files
            .iter()
            .filter_map(|file| file.strip_suffix(".json"))
            .filter(|id| is_server_id(id))
            .map(str::to_owned)
            .collect())
    }

    fn history(&self, server_id: &str) -> Result<Option<History>, StateError> {
        self.state.read(&history_file(server_id))
    }
}

impl PinWatch {
    /// The approval as it is now, if that may differ from the last answer. At first there is none.
    pub fn poll(&mut self) -> Option<Result<Option<Pins>, StateError>> {
        let stamp = FileStamp::of(&self.path);
        (stamp != self.seen).then(|| {
            self.seen = stamp;
            self.store.pins(&self.server_id)
        })
    }
}

fn capture_file(server_id: &str, snapshot_sha256: &str) -> String {
    format!("captures/{server_id}.{snapshot_sha256}.json")
}

fn history_file(server_id: &str) -> String {
    format!("servers/{server_id}.json")
}

fn pins_file(server_id: &str) -> String {
    format!("approvals/{server_id}.json")
}
