//! The requests that were passed on and have not been answered.

use std::collections::BTreeMap;

use crate::guard::{Request, RequestKind};
use crate::wire::{Era, Id};

/// How many requests of one side can be pending at once.
pub const MAX_PENDING: usize = 16_384;

#[derive(Clone, Debug)]
pub struct PendingRequest {
    /// The id as the sender wrote it.
    pub spelled_id: Box<[u8]>,
    pub era: Era,
    pub request: Request,
}

#[derive(Default)]
pub struct PendingRequests {
    /// Each with its sequence number. A hash table would go on growing as entries come and go.
    by_id: BTreeMap<Id, (u64, Box<PendingRequest>)>,
    inserted: u64,
}

impl PendingRequests {
    /// Returns the requests that had to make room: when it is full, the oldest quarter. A server
    /// that never answers some calls must neither grow the proxy nor lock new calls out.
    pub fn insert(&mut self, id: Id, pending: PendingRequest) -> Vec<PendingRequest> {
        let mut evicted = Vec::new();
        if self.by_id.len() == MAX_PENDING {
            let rank = |(age, pending): &(u64, Box<PendingRequest>)| {
                let kind = pending.request.kind;
                (kind == RequestKind::Listen || kind.is_own(), *age)
            };
            let mut ranks: Vec<_> = self.by_id.values().map(rank).collect();
            let threshold = *ranks.select_nth_unstable(MAX_PENDING / 4).1;
            let oldest = self
                .by_id
                .extract_if(.., |_, entry| rank(entry) < threshold);
            evicted.extend(oldest.map(|(_, (_, pending))| *pending));
        }
        self.inserted += 1;
        self.by_id.insert(id, (self.inserted, Box::new(pending)));
        evicted
    }

    pub fn get(&self, id: &Id) -> Option<&PendingRequest> {
        self.by_id.get(id).map(|(_, pending)| &**pending)
    }

    pub fn remove(&mut self, id: &Id) -> Option<PendingRequest> {
        self.by_id.remove(id).map(|(_, pending)| *pending)
    }

    /// Removes them all, and returns the oldest first.
    pub fn take_all(&mut self) -> Vec<PendingRequest> {
        let mut all: Vec<_> = std::mem::take(&mut self.by_id).into_values().collect();
        all.sort_by_key(|(age, _)| *age);
        all.into_iter().map(|(_, pending)| *pending).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &PendingRequest> {
        self.by_id.values().map(|(_, pending)| &**pending)
    }
}
