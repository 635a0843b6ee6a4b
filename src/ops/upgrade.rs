//! Works out what newer code would change, and returns to the code before it.

use std::collections::BTreeSet;

use super::approve::{Candidate, Entries, rebuild, switch};
use crate::approval::{Item, ItemKind, Review, Server, Store};
use crate::launch::Offers;
use crate::launch::packages::{self, PackageLock, Pin, PinError, Report, Trial};
use crate::scan::Scanner;
use crate::state::{StateError, StateRoot};

pub struct Upgrade {
    /// What the new code offers, beside what is approved. None of it has been stored.
    pub review: Review,
    pub before: Option<PackageLock>,
    /// The tools that the server has now, and that the new code lacks.
    pub removed: Vec<Item>,
}

impl Upgrade {
    /// `offers` is empty if the new code could not be started from here.
    pub fn new(
        server: &Server,
        trial: &Trial,
        offers: &Offers,
        state: &StateRoot,
        scanner: &Scanner,
    ) -> Result<Upgrade, StateError> {
        let store = Store::new(state);
        let captures = store.current_captures(&server.id)?;
        let present = store.review(server.clone(), captures, Vec::new(), Some(scanner))?;
        let before = packages::pin_of(state, &server.id)?.filter(|it| it.precedes(&trial.pin));
        let before = before.map(|pin| pin.lock);
        if offers.is_empty() {
            return Ok(Upgrade {
                review: present,
                before,
                removed: Vec::new(),
            });
        }
        let fresh = offers.iter().flat_map(|(_, offer)| offer.items());
        let fresh = fresh
            .map(|item| item.redacted(scanner).unwrap_or_else(|| item.clone()))
            .collect();
        let snapshots =
            BTreeSet::from_iter(offers.iter().filter_map(|(_, offer)| offer.snapshot()));
        let variables = server.variables().collect();
        let review = Review::new(
            server.clone(),
            snapshots,
            fresh,
            variables,
            present.pins.clone(),
        );
        let tools = review.tool_names();
        let removed = present
            .of_kind(ItemKind::Tool)
            .filter(|it| !tools.contains(&*it.name));
        let removed = removed.cloned().collect();
        Ok(Upgrade {
            review,
            before,
            removed,
        })
    }
}

/// The approved servers among `entries` that are pinned, and whose entry is enabled.
pub fn pinned(entries: &Entries<'_>) -> Result<Vec<Candidate>, StateError> {
    let (store, mut found) = (Store::new(entries.state), Vec::new());
    for candidate in entries.all()? {
        let (id, launch) = (&candidate.server.id, candidate.launch.as_ref());
        let holds = |pin: Pin| {
            launch.is_none_or(|it| !it.disabled && pin.applies(&it.environment(entries.host)))
        };
        if packages::pin_of(entries.state, id)?.is_some_and(holds) && store.pins(id)?.is_some() {
            found.push(candidate);
        }
    }
    Ok(found)
}

/// Makes `previous` the server's pin again, and returns how many files of data were carried back.
pub fn roll_back(
    server: &Server,
    previous: Pin,
    entries: &Entries<'_>,
    report: Report<'_>,
) -> Result<usize, PinError> {
    let (host, state) = (entries.host, entries.state);
    if let Some(launch) = entries.entry_of(&server.id) {
        rebuild(&server.id, launch, &previous, (host, state), report)?;
    }
    switch(server, &previous.into(), host, state)
}
