//! Calls that wait for a person's confirmation at a terminal, and the confirmations that were given.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::identity::Server;
use super::store::{Store, file};
use crate::state::{StateError, Stored};

/// How long a confirmation can be used, and how long a refused call can be confirmed.
pub const CONFIRMATION_LIFE: Duration = Duration::from_secs(600);
const REQUEST_LIFE: Duration = Duration::from_secs(3600);
const MAX_REQUESTS: usize = 100;

/// A call that was refused for want of a confirmation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnconfirmedCall {
    pub server: Server,
    pub tool: String,
    /// JSON text, with credentials redacted.
    pub arguments: String,
    pub refused_at_ms: u64,
}

/// It has a file of its own, so that of two proxies only one can remove it.
#[derive(Serialize, Deserialize)]
struct Confirmation {
    given_at_ms: u64,
}

impl Stored for UnconfirmedCall {
    const FORMAT: u32 = 1;
}

impl Stored for Confirmation {
    const FORMAT: u32 = 1;
}

impl Store {
    pub fn unconfirmed_call(&self, id: &str, now_ms: u64) -> Option<UnconfirmedCall> {
        let call: UnconfirmedCall = self.state.read(&file("unconfirmed", id)).ok()??;
        is_within(REQUEST_LIFE, call.refused_at_ms, now_ms).then_some(call)
    }

    /// Keeps `call` for `confirm` to show, and removes the calls that are too old or too many.
    pub fn keep_unconfirmed(&self, id: &str, call: &UnconfirmedCall) -> Result<(), StateError> {
        let _lock = self.state.lock("unconfirmed")?;
        let files = self.state.list("unconfirmed")?;
        let ids = files.iter().filter_map(|name| name.strip_suffix(".json"));
        let time_of = |id| {
            self.unconfirmed_call(id, call.refused_at_ms)
                .map(|old| old.refused_at_ms)
        };
        let mut known: Vec<_> = ids.map(|id| (time_of(id), id)).collect();
        known.sort_by(|a, b| b.cmp(a));
        for (newer, (time, id)) in known.into_iter().enumerate() {
            if time.is_none() || newer + 1 >= MAX_REQUESTS {
                self.state.remove(&file("unconfirmed", id))?;
            }
        }
        self.state.write(&file("unconfirmed", id), call)
    }

    pub fn confirm(&self, id: &str, given_at_ms: u64) -> Result<(), StateError> {
        self.state
            .write(&file("confirmations", id), &Confirmation { given_at_ms })?;
        self.state.remove(&file("unconfirmed", id))
    }

    /// Uses up the confirmation `id`, and says whether there was one that was still good.
    pub fn take_confirmation(&self, id: &str, now_ms: u64) -> bool {
        let name = file("confirmations", id);
        let Ok(Some(Confirmation { given_at_ms })) = self.state.read(&name) else {
            return false;
        };
        std::fs::remove_file(self.state.path(&name)).is_ok()
            && is_within(CONFIRMATION_LIFE, given_at_ms, now_ms)
    }
}

fn is_within(life: Duration, start_ms: u64, now_ms: u64) -> bool {
    Duration::from_millis(now_ms.abs_diff(start_ms)) < life
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::StateRoot;

    #[test]
    fn a_confirmation_is_good_once_and_for_ten_minutes() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(&StateRoot::new(folder.path()));
        store.confirm("a", 0).and(store.confirm("b", 0)).unwrap();
        assert!(store.take_confirmation("a", 599_999) && !store.take_confirmation("a", 599_999));
        assert!(!store.take_confirmation("b", 600_000));
    }
}
