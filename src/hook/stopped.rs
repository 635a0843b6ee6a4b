//! The conversations that hold a credential which the model has not been sent.
//!
//! Stopping a turn leaves the tool's output in the conversation, and the next prompt would send it.

use serde::{Deserialize, Serialize};

use crate::digest::sha256_hex;
use crate::state::{StateError, StateRoot, Stored};

/// The file `stopped/DIGEST.json`.
#[derive(Default, Serialize, Deserialize)]
pub struct Stopped {
    pub reason: String,
    /// The conversation goes on once a person has allowed all of these.
    pub fingerprints: Vec<String>,
}

impl Stored for Stopped {
    const FORMAT: u32 = 1;
}

impl Stopped {
    pub fn read(state: &StateRoot, conversation: &str) -> Result<Option<Stopped>, StateError> {
        state.read(&file(conversation))
    }

    pub fn save(&self, state: &StateRoot, conversation: &str) -> Result<(), StateError> {
        state.write_over_damage(&file(conversation), self)
    }
}

fn file(conversation: &str) -> String {
    format!("stopped/{}.json", &sha256_hex(conversation)[..32])
}
