//! Stores what servers offer, so that a person can review it later.

use std::collections::BTreeSet;

use super::identity::Server;
use super::item::{Item, ItemKind};
use super::offer::{Capture, Offer, OffersFile, snapshot};
use super::review::Review;
use super::store::{History, Sighting, Store, file};
use crate::scan::Scanner;
use crate::state::StateError;

/// How many captures of one server are kept.
const KEPT_CAPTURES: usize = 16;

impl Store {
    /// Whether [`Store::keep`] would change nothing. This takes no lock.
    pub fn is_kept(&self, server: &Server, profile: &str, offer: &Offer) -> bool {
        let (Ok(Some(history)), Ok(mut others)) =
            (self.history(&server.id), self.offers(&server.id))
        else {
            return false;
        };
        let is_captured = |capture: Capture| {
            history.sightings.contains(&sighting(profile, &capture))
                && self.has_capture(&server.id, &capture).unwrap_or(false)
        };
        history.server == *server
            && !others.update(profile, offer)
            && offer.capture().is_none_or(is_captured)
    }

    /// Keeps `offer` as what clients with this `profile` get now.
    pub fn keep(&self, server: &Server, profile: &str, offer: &Offer) -> Result<(), StateError> {
        let id = &server.id;
        let _lock = self.state.lock(id)?;
        // An approval without this file takes its variables from the last run, which is about to be replaced.
        if !self.state.path(&file("pins", id)).exists() && self.pins(id).is_ok() {
            self.update_rest(id, |_| ())?;
        }
        let mut others = self.or_start_afresh(&file("offers", id), self.offers(id))?;
        if others.update(profile, offer) {
            self.state.write(&file("offers", id), &others)?;
        }
        let mut sightings = self
            .or_start_afresh(&file("servers", id), self.history(id))?
            .map_or_else(Vec::new, |history| history.sightings);
        let mut forgotten = None;
        if let Some(capture) = offer.capture() {
            let name = capture_file(id, &capture.snapshot_sha256);
            if !self.or_start_afresh(&name, self.has_capture(id, &capture))? {
                self.state.write(&name, &capture)?;
            }
            forgotten = add_sighting(&mut sightings, sighting(profile, &capture));
        }
        let server = server.clone();
        self.state
            .write(&file("servers", id), &History { server, sightings })?;
        forgotten.map_or(Ok(()), |snapshot| {
            self.state.remove(&capture_file(id, &snapshot))
        })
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

    /// The tools and instructions that each kind of client was last offered.
    pub fn current_captures(&self, server_id: &str) -> Result<Vec<Capture>, StateError> {
        let sightings = self
            .history(server_id)?
            .into_iter()
            .flat_map(|history| history.sightings);
        let current = sightings.filter(|seen| seen.client_profile.is_some());
        let snapshots: BTreeSet<_> = current.map(|seen| seen.snapshot_sha256).collect();
        (snapshots.iter())
            .filter_map(|snapshot| self.capture(server_id, snapshot).transpose())
            .collect()
    }

    /// A review of `captures`, of what else clients were last offered, and of the `fresh` items
    /// that the server has offered just now. What is to be shown is redacted by `scanner`.
    pub fn review(
        &self,
        server: Server,
        captures: Vec<Capture>,
        mut fresh: Vec<Item>,
        scanner: Option<&Scanner>,
    ) -> Result<Review, StateError> {
        let snapshots = captures
            .iter()
            .map(|capture| capture.snapshot_sha256.clone())
            .collect();
        let mut stored: Vec<Item> = captures.into_iter().flat_map(Capture::into_items).collect();
        stored.extend(self.offers(&server.id)?.items());
        stored.extend(server.variables());
        let mut pins = self.pins(&server.id)?;
        if let Some(scanner) = scanner {
            pins.iter_mut().for_each(|pins| _ = pins.redact(scanner));
            for item in stored
                .iter_mut()
                .chain(&mut fresh)
                .filter(|item| item.kind != ItemKind::Variable)
            {
                item.redacted(scanner)
                    .into_iter()
                    .for_each(|redacted| *item = redacted);
            }
        }
        Ok(Review::new(server, snapshots, fresh, stored, pins))
    }

    /// A review of what clients were last offered.
    pub fn current_review(&self, server: Server) -> Result<Review, StateError> {
        let captures = self.current_captures(&server.id)?;
        self.review(server, captures, Vec::new(), None)
    }

    /// A client need not ask for the instructions, so a capture without them replaces none.
    fn has_capture(&self, server_id: &str, capture: &Capture) -> Result<bool, StateError> {
        let stored = self.capture(server_id, &capture.snapshot_sha256)?;
        Ok(stored.is_some_and(|stored| {
            capture.instructions.is_none() || stored.instructions == capture.instructions
        }))
    }

    fn offers(&self, server_id: &str) -> Result<OffersFile, StateError> {
        Ok(self
            .state
            .read(&file("offers", server_id))?
            .unwrap_or_default())
    }

    /// Removes the file `name` if reading it found it damaged. The server will offer the same again.
    pub(super) fn or_start_afresh<T: Default>(
        &self,
        name: &str,
        read: Result<T, StateError>,
    ) -> Result<T, StateError> {
        match read {
            Err(StateError::Damaged { .. }) => self.state.remove(name).map(|()| T::default()),
            other => other,
        }
    }
}

fn sighting(profile: &str, capture: &Capture) -> Sighting {
    Sighting {
        client_profile: Some(profile.to_owned()),
        snapshot_sha256: capture.snapshot_sha256.clone(),
    }
}

/// Returns the snapshot of a capture that had to make room.
fn add_sighting(sightings: &mut Vec<Sighting>, new: Sighting) -> Option<String> {
    for old in sightings.iter_mut() {
        old.client_profile
            .take_if(|profile| Some(&*profile) == new.client_profile.as_ref());
    }
    sightings
        .retain(|old| old.client_profile.is_some() || old.snapshot_sha256 != new.snapshot_sha256);
    sightings.push(new);
    if sightings.len() <= KEPT_CAPTURES {
        return None;
    }
    let oldest = sightings
        .iter()
        .position(|old| old.client_profile.is_none());
    let snapshot = sightings.remove(oldest.unwrap_or(0)).snapshot_sha256;
    (sightings
        .iter()
        .all(|kept| kept.snapshot_sha256 != snapshot))
    .then_some(snapshot)
}

pub(super) fn capture_file(server_id: &str, snapshot_sha256: &str) -> String {
    format!("captures/{server_id}.{snapshot_sha256}.json")
}
