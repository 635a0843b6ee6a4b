//! What a session remembers between messages, each part within a fixed bound.

use std::collections::{BTreeMap, VecDeque};

use crate::wire::{Era, Id};

/// How many requests of one side can be open at once.
pub const MAX_OPEN: usize = 16_384;
const MAX_TOKENS: usize = 4096;

/// A request that was passed on and has not been answered.
#[derive(Clone, Debug)]
pub struct Open {
    pub spelled_id: Box<[u8]>,
    pub era: Era,
    pub method: String,
    pub purpose: Purpose,
}

/// What the answer to a request needs, beyond the scan that every message gets.
#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    /// `initialize` or `server/discover`, whose answer can hold instructions.
    Opening,
    Ping,
    /// `subscriptions/listen`, which stays open for as long as the client listens.
    Listen,
    ListTools {
        is_first_page: bool,
    },
    /// A page of tools that the proxy asked for itself.
    Walk,
    /// `call` is the digest of the tool and arguments, where a later round could repeat them.
    Call {
        tool: String,
        call: Option<String>,
    },
    Other,
}

#[derive(Default)]
pub struct OpenRequests {
    /// Not a hash table, which goes on growing as entries come and go.
    by_id: BTreeMap<Id, (u64, Open)>,
    opened: u64,
}

/// Digests of things that the server issued and the client may send back. The oldest are forgotten.
#[derive(Default)]
pub struct Tokens(VecDeque<String>);

impl Purpose {
    pub fn passes_unapproved(&self) -> bool {
        matches!(self, Purpose::Opening | Purpose::Ping | Purpose::Listen)
    }
}

impl Open {
    pub fn tool(&self) -> Option<&str> {
        match &self.purpose {
            Purpose::Call { tool, .. } => Some(tool),
            _ => None,
        }
    }
}

impl OpenRequests {
    /// Returns the requests that had to make room: when full, the oldest quarter. A server that
    /// never answers some calls must not grow the proxy, nor lock new calls out.
    pub fn insert(&mut self, id: Id, open: Open) -> Vec<Open> {
        let mut evicted = Vec::new();
        if self.by_id.len() == MAX_OPEN {
            let rank = |(age, open): &(u64, Open)| {
                (
                    matches!(open.purpose, Purpose::Listen | Purpose::Walk),
                    *age,
                )
            };
            let mut ranks: Vec<_> = self.by_id.values().map(rank).collect();
            let threshold = *ranks.select_nth_unstable(MAX_OPEN / 4).1;
            evicted.extend(
                self.by_id
                    .extract_if(.., |_, entry| rank(entry) < threshold)
                    .map(|(_, (_, open))| open),
            );
        }
        self.opened += 1;
        self.by_id.insert(id, (self.opened, open));
        evicted
    }

    pub fn get(&self, id: &Id) -> Option<&Open> {
        self.by_id.get(id).map(|(_, open)| open)
    }

    pub fn remove(&mut self, id: &Id) -> Option<Open> {
        self.by_id.remove(id).map(|(_, open)| open)
    }

    /// Closes them all, oldest first.
    pub fn take_all(&mut self) -> Vec<Open> {
        let mut all: Vec<_> = std::mem::take(&mut self.by_id).into_values().collect();
        all.sort_by_key(|(age, _)| *age);
        all.into_iter().map(|(_, open)| open).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Open> {
        self.by_id.values().map(|(_, open)| open)
    }
}

impl Tokens {
    pub fn insert(&mut self, digest: String) {
        if self.0.len() == MAX_TOKENS {
            self.0.pop_front();
        }
        self.0.push_back(digest);
    }

    pub fn contains(&self, digest: &String) -> bool {
        self.0.contains(digest)
    }

    /// Uses a token up, and says whether it was there.
    pub fn take(&mut self, digest: &str) -> bool {
        self.0
            .iter()
            .rposition(|token| token == digest)
            .and_then(|at| self.0.remove(at))
            .is_some()
    }
}
