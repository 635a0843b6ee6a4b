//! Keeps `receipts/` under its size limit, at the cost of whoever fills it.

use std::collections::{BTreeMap, VecDeque};

use ed25519_dalek::SigningKey;

use super::files::{FORMAT, Listing, LogFile};
use super::index::Index;
use crate::state::{StateError, StateRoot};

/// A server that has one part in this many of the folder makes room from its own files.
const SHARES: u64 = 8;

/// The size limits, in bytes.
#[derive(Clone, Copy)]
pub struct Caps {
    pub file: u64,
    pub total: u64,
}

/// One server's files that are not in use, oldest first, each with its size.
#[derive(Default)]
struct History {
    size: u64,
    files: VecDeque<(u64, LogFile)>,
}

/// Removes files until one more fits for the server `server_id`, and gives those that are left.
/// It takes that server's oldest if it has its share, and else those of the server that has most.
pub fn rotate(
    state: &StateRoot,
    caps: Caps,
    server_id: Option<&str>,
    index: &mut Index,
    key: &SigningKey,
) -> Result<Vec<LogFile>, StateError> {
    let mut logs = Listing::of(state)?.logs;
    let described = logs.iter().filter_map(|log| {
        let file = log.path.metadata().ok()?;
        Some((file.modified().ok(), file.len(), log))
    });
    let mut by_age: Vec<_> = described.collect();
    let has_room = |total: u64| total + caps.file <= caps.total;
    if has_room(by_age.iter().map(|(_, size, _)| size).sum()) {
        return Ok(logs);
    }

    by_age.sort_by_key(|(modified, ..)| *modified);
    let mut histories: BTreeMap<Option<String>, History> = BTreeMap::new();
    for (_, size, log) in by_age {
        let header = log.header();
        if header.format <= FORMAT && !log.is_claimed() {
            let history = histories.entry(header.server_id).or_default();
            history.size += size;
            history.files.push_back((size, log.clone()));
        }
    }
    while !has_room(histories.values().map(|history| history.size).sum()) {
        let payer = histories.iter_mut().max_by_key(|(owner, history)| {
            let is_own = owner.as_deref() == server_id;
            (is_own && history.size >= caps.total / SHARES, history.size)
        });
        let Some((_, history)) = payer else { break };
        let Some((size, old)) = history.files.pop_front() else {
            break;
        };
        history.size -= size;
        // The seal goes first, so that a crash here does not look like tampering.
        if index
            .files
            .get_mut(&old.name)
            .and_then(Option::take)
            .is_some()
        {
            index.write(state, key)?;
        }
        // A file that cannot be removed must not stop calls, nor cause newer ones to be removed.
        if old.remove().is_ok() {
            logs.retain(|log| log.name != old.name);
        }
    }
    Ok(logs)
}
