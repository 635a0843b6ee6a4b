//! What was recently withheld or masked, described so that a person can decide to let it through.

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::identity::Server;
use super::store::{Store, file};
use crate::digest::sha256_hex;
use crate::state::{StateError, Stored};

pub const FINGERPRINT_DIGITS: usize = 24;
/// How many values of one message are described. The same number holds for all of a server's
/// earlier messages together.
pub const MAX_DESCRIBED: usize = 1000;
const KEY_PURPOSE: &str = "fingerprints";
const KEPT_MESSAGES: usize = 100;

/// The latest messages of one server that held a credential, oldest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecentlyWithheld {
    pub server: Server,
    pub messages: Vec<WithheldMessage>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WithheldMessage {
    /// Stands for all its values. For a single value it is that value's fingerprint.
    pub fingerprint: String,
    pub tool: Option<String>,
    /// The file that the call named.
    pub file: Option<String>,
    pub seen_at_ms: u64,
    pub values: Vec<WithheldValue>,
}

/// One value, described without any part of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WithheldValue {
    /// Stands for the value on this server.
    pub fingerprint: String,
    /// Stands for the value on every server.
    pub shared_fingerprint: String,
    pub rule_id: String,
    /// The kind of credential, in words.
    pub kind: String,
    /// The variable or key beside it.
    pub name: Option<String>,
    /// Where it stood in the message, and on which line of that string.
    pub path: String,
    pub line: Option<usize>,
}

impl Stored for RecentlyWithheld {
    const FORMAT: u32 = 1;
}

/// Makes keyed hashes of values, so that whoever reads one cannot test guesses at a weak password.
#[derive(Clone)]
pub struct FingerprintKey(Hmac<Sha256>);

impl FingerprintKey {
    pub fn new(key: &[u8; 32]) -> FingerprintKey {
        FingerprintKey(Hmac::new_from_slice(key).expect("HMAC takes a key of any length"))
    }

    /// `scope` is a server's id, or a word that can be none.
    pub fn hash(&self, scope: &str, value: &[u8], digits: usize) -> String {
        let mac = self.0.clone().chain_update(scope).chain_update(value);
        hex::encode(&mac.finalize().into_bytes()[..digits / 2])
    }
}

impl WithheldMessage {
    pub fn new(
        values: Vec<WithheldValue>,
        tool: Option<String>,
        file: Option<String>,
    ) -> WithheldMessage {
        let mut all: Vec<&str> = values
            .iter()
            .map(|value| value.fingerprint.as_str())
            .collect();
        all.sort_unstable();
        let fingerprint = match all[..] {
            [only] => only.to_owned(),
            _ => sha256_hex(all.concat())[..FINGERPRINT_DIGITS].to_owned(),
        };
        WithheldMessage {
            fingerprint,
            tool,
            file,
            seen_at_ms: 0,
            values,
        }
    }
}

impl WithheldValue {
    pub fn has_fingerprint(&self, fingerprint: &str) -> bool {
        self.fingerprint == fingerprint || self.shared_fingerprint == fingerprint
    }

    /// Such as `Stripe secret key in STRIPE_KEY, line 3`.
    pub fn description(&self) -> String {
        let name = self.name.iter().map(|name| format!(" in {name}"));
        let line = self.line.iter().map(|line| format!(", line {line}"));
        [self.kind.clone()]
            .into_iter()
            .chain(name)
            .chain(line)
            .collect()
    }
}

impl RecentlyWithheld {
    /// Whether the same values were seen in the same file before.
    pub fn knows(&self, message: &WithheldMessage) -> bool {
        self.messages
            .iter()
            .any(|known| known.fingerprint == message.fingerprint && known.file == message.file)
    }
}

impl Store {
    /// Makes the key on first use, which takes a lock.
    pub fn fingerprint_key(&self) -> Result<FingerprintKey, StateError> {
        Ok(FingerprintKey::new(&self.state.key(KEY_PURPOSE)?))
    }

    pub fn existing_fingerprint_key(&self) -> Result<Option<FingerprintKey>, StateError> {
        Ok(self
            .state
            .existing_key(KEY_PURPOSE)?
            .as_ref()
            .map(FingerprintKey::new))
    }

    pub fn withheld(&self, server_id: &str) -> Result<Option<RecentlyWithheld>, StateError> {
        self.state.read(&file("withheld", server_id))
    }

    /// One unreadable file does not hide the others.
    pub fn all_withheld(&self) -> Result<Vec<RecentlyWithheld>, StateError> {
        let ids = self.ids_in("withheld")?;
        Ok(ids
            .iter()
            .filter_map(|id| self.withheld(id).ok().flatten())
            .collect())
    }

    pub fn remember_withheld(
        &self,
        server: &Server,
        message: WithheldMessage,
    ) -> Result<(), StateError> {
        let (name, _lock) = (file("withheld", &server.id), self.state.lock(&server.id)?);
        let known = self.or_start_afresh(&name, self.withheld(&server.id))?;
        let mut messages = known.map_or_else(Vec::new, |known| known.messages);
        let mut values = 0;
        let earlier = messages
            .iter()
            .rev()
            .take(KEPT_MESSAGES - 1)
            .take_while(|message| {
                values += message.values.len();
                values <= MAX_DESCRIBED
            });
        let kept = earlier.count();
        messages.drain(..messages.len() - kept);
        messages.push(message);
        self.state.write(
            &name,
            &RecentlyWithheld {
                server: server.clone(),
                messages,
            },
        )
    }
}
