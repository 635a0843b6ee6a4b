//! False alarms: the findings that a server has raised, and those that a person has let through.

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::identity::Server;
use super::store::Store;
use crate::state::{StateError, Stored};

/// How many findings of one server stay available to `allow`.
const KEPT_ALARMS: usize = 100;

/// One withheld value, known by its fingerprint alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WithheldValue {
    pub fingerprint: String,
    pub rule_id: String,
    /// Where it stood in the message.
    pub path: String,
    pub tool: Option<String>,
    pub seen_at_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allowances {
    pub server: Server,
    pub allowed: Vec<WithheldValue>,
    /// Oldest first.
    pub raised: Vec<WithheldValue>,
}

impl Stored for Allowances {
    const FORMAT: u32 = 1;
}

impl WithheldValue {
    pub const FINGERPRINT_DIGITS: usize = 24;

    /// A keyed hash, so that whoever reads it cannot test guesses at a weak password. It covers
    /// the server too, so that it names one value on one server.
    pub fn fingerprint(key: &[u8; 32], server_id: &str, secret: &[u8]) -> String {
        let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
        hex::encode(
            &mac.chain_update(server_id)
                .chain_update(secret)
                .finalize()
                .into_bytes()[..WithheldValue::FINGERPRINT_DIGITS / 2],
        )
    }
}

impl Allowances {
    pub fn allows(&self, fingerprint: &str) -> bool {
        self.allowed
            .iter()
            .any(|alarm| alarm.fingerprint == fingerprint)
    }

    pub fn find(&self, fingerprint: &str) -> Option<&WithheldValue> {
        self.allowed
            .iter()
            .chain(&self.raised)
            .find(|alarm| alarm.fingerprint == fingerprint)
    }
}

impl Store {
    pub fn fingerprint_key(&self) -> Result<[u8; 32], StateError> {
        self.state.key("fingerprints")
    }

    /// The same key, if it has been made already. This takes no lock.
    pub fn existing_fingerprint_key(&self) -> Result<Option<[u8; 32]>, StateError> {
        self.state.existing_key("fingerprints")
    }

    pub fn allowances(&self, server_id: &str) -> Result<Option<Allowances>, StateError> {
        self.state.read(&file(server_id))
    }

    pub fn all_allowances(&self) -> Result<Vec<Allowances>, StateError> {
        self.ids_in("allowances")?
            .iter()
            .filter_map(|id| self.allowances(id).transpose())
            .collect()
    }

    /// Remembers withheld values, so that `allow` can say what a fingerprint stands for.
    pub fn raise(&self, server: &Server, alarms: &[WithheldValue]) -> Result<(), StateError> {
        self.update_allowances(server, |allowances| {
            for alarm in alarms {
                if allowances.find(&alarm.fingerprint).is_none() {
                    allowances.raised.push(alarm.clone());
                }
            }
            allowances
                .raised
                .drain(..allowances.raised.len().saturating_sub(KEPT_ALARMS));
        })
    }

    /// Lets `alarm`'s value through, or stops doing so.
    pub fn set_allowed(
        &self,
        server: &Server,
        alarm: &WithheldValue,
        allowed: bool,
    ) -> Result<(), StateError> {
        self.update_allowances(server, |allowances| {
            allowances
                .allowed
                .retain(|other| other.fingerprint != alarm.fingerprint);
            allowances
                .raised
                .retain(|other| other.fingerprint != alarm.fingerprint);
            if allowed {
                &mut allowances.allowed
            } else {
                &mut allowances.raised
            }
            .push(alarm.clone());
        })
    }

    fn update_allowances(
        &self,
        server: &Server,
        change: impl FnOnce(&mut Allowances),
    ) -> Result<(), StateError> {
        let _lock = self.state.lock(&server.id)?;
        let empty = || Allowances {
            server: server.clone(),
            allowed: Vec::new(),
            raised: Vec::new(),
        };
        let before = self.allowances(&server.id)?.unwrap_or_else(empty);
        let mut after = before.clone();
        change(&mut after);
        if (&after.allowed, &after.raised) == (&before.allowed, &before.raised) {
            return Ok(());
        }
        self.state.write(&file(&server.id), &after)
    }
}

fn file(server_id: &str) -> String {
    format!("allowances/{server_id}.json")
}
