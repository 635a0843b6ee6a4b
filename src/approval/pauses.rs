//! Times during which a server's credential rules and policy are only logged.

use serde::{Deserialize, Serialize};

use super::store::{Store, file};
use crate::state::{StateError, Stored};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pause {
    pub since_ms: u64,
    pub until_ms: u64,
}

impl Stored for Pause {
    const FORMAT: u32 = 1;
}

impl Pause {
    /// A clock that is set back before its start does not make a pause longer.
    pub fn holds_at(self, now_ms: u64) -> bool {
        (self.since_ms..self.until_ms).contains(&now_ms)
    }
}

impl Store {
    /// The server's pause, which may have run out. One that cannot be read pauses nothing.
    pub fn pause(&self, server_id: &str) -> Option<Pause> {
        self.state.read(&file("pauses", server_id)).ok().flatten()
    }

    pub fn set_pause(&self, server_id: &str, pause: Option<Pause>) -> Result<(), StateError> {
        let name = file("pauses", server_id);
        match pause {
            Some(pause) => self.state.write(&name, &pause),
            None => self.state.remove(&name),
        }
    }
}
