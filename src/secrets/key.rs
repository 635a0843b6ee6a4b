//! The store's key: where it is kept, and encryption with it (XChaCha20-Poly1305).

use std::collections::BTreeMap;
use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use serde::{Deserialize, Serialize};

use super::error::SecretError;
use super::keychain;
use crate::state::{StateRoot, random};
use crate::sync::lock;

const NONCE_LENGTH: usize = 24;
/// How long a failure of the keychain is remembered, so that one command waits for it only once.
const RETRY_AFTER: Duration = Duration::from_secs(3);

/// What the keychain has answered for each item, and when. A process asks for a key only once.
type Answers = BTreeMap<String, (Result<Option<String>, String>, Instant)>;
static ANSWERS: Mutex<Answers> = Mutex::new(BTreeMap::new());

/// Where the key is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum KeyPlace {
    /// The system's keychain
    Keychain,
    /// A file in the state root that only you can read
    File,
}

/// Leads to the key, and is no secret itself.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyRecord {
    pub place: KeyPlace,
    #[serde(with = "hex")]
    pub id: [u8; 8],
    /// On Linux, the session bus over which the keychain was last reached.
    pub bus: Option<String>,
}

pub struct Key(pub [u8; 32]);

impl KeyRecord {
    pub fn fetch(&self, state: &StateRoot) -> Result<Key, SecretError> {
        let key = match self.place {
            KeyPlace::File => state.existing_key(&self.name())?,
            KeyPlace::Keychain => (self.ask_keychain().map_err(SecretError::Keychain)?)
                .and_then(|text| hex::FromHex::from_hex(text).ok()),
        };
        key.map(Key)
            .ok_or_else(|| SecretError::KeyMissing(self.describe(state)))
    }

    /// Puts `key` in its place, and reads it back.
    pub fn deposit(&self, state: &StateRoot, key: &Key) -> Result<(), SecretError> {
        match self.place {
            KeyPlace::File => state.set_key(&self.name(), key.0)?,
            KeyPlace::Keychain => keychain::write(&self.name(), &hex::encode(key.0))
                .map_err(SecretError::NoKeychain)?,
        }
        lock(&ANSWERS).remove(&self.name());
        match self.fetch(state)?.0 == key.0 {
            true => Ok(()),
            false => Err(SecretError::KeyMissing(self.describe(state))),
        }
    }

    /// Removes the key from its place, once it has another.
    pub fn withdraw(&self, state: &StateRoot) -> Result<(), SecretError> {
        match self.place {
            KeyPlace::File => Ok(state.remove_key(&self.name())?),
            KeyPlace::Keychain => keychain::remove(&self.name()).map_err(SecretError::Keychain),
        }
    }

    /// The key's place, in words.
    pub fn describe(&self, state: &StateRoot) -> String {
        match self.place {
            KeyPlace::Keychain => "the system's keychain".to_owned(),
            KeyPlace::File => format!("the file {}", state.key_path(&self.name()).display()),
        }
    }

    fn name(&self) -> String {
        format!("secrets-{}", hex::encode(self.id))
    }

    fn ask_keychain(&self) -> Result<Option<String>, String> {
        let mut answers = lock(&ANSWERS);
        answers
            .retain(|_, (answer, at)| matches!(answer, Ok(Some(_))) || at.elapsed() < RETRY_AFTER);
        let (answer, _) = answers
            .entry(self.name())
            .or_insert_with_key(|name| (keychain::read(name, self.bus.as_deref()), Instant::now()));
        answer.clone()
    }
}

impl Key {
    /// A random nonce, then the encrypted `plain`. It decrypts only for the same `purpose`.
    pub fn encrypt(&self, purpose: &str, plain: &[u8]) -> io::Result<Vec<u8>> {
        let nonce = random::<NONCE_LENGTH>()?;
        let payload = Payload {
            msg: plain,
            aad: purpose.as_bytes(),
        };
        let encrypted = XChaCha20Poly1305::new(&self.0.into()).encrypt(&nonce.into(), payload);
        Ok([&nonce[..], &encrypted.or(Err(io::ErrorKind::FileTooLarge))?].concat())
    }

    /// `None` means that the bytes were changed, or were encrypted with another key.
    pub fn decrypt(&self, purpose: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_LENGTH>()?;
        let aad = purpose.as_bytes();
        let cipher = XChaCha20Poly1305::new(&self.0.into());
        cipher.decrypt(&(*nonce).into(), Payload { msg, aad }).ok()
    }
}
