//! `receipts/index.json`: the signed list of log files, and how far each reached when it was last
//! closed. Without it, a file could be removed or cut short and leave no trace.

use std::collections::BTreeMap;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

use super::chain::Hash;
use super::files::{FOLDER, INDEX_NAME, KEY_PURPOSE};
use crate::state::{StateError, StateRoot, Stored};

/// The lock that guards the index, rotation, and the choice of a file to write.
pub const LOCK: &str = "receipts";

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// A file has no seal until it is first closed, nor while it is being rotated away.
    pub files: BTreeMap<String, Option<Seal>>,
    #[serde(with = "hex")]
    signature: Vec<u8>,
}

/// A file's size after a signed end, and the hash of that row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    pub size: u64,
    #[serde(with = "hex")]
    pub hash: Hash,
}

impl Stored for Index {
    const FORMAT: u32 = 1;
}

impl Index {
    /// The index, if there is one, it is whole, and `key` signed it.
    pub fn read(state: &StateRoot, key: &VerifyingKey) -> Result<Option<Index>, StateError> {
        let index: Option<Index> = match state.read(&path()) {
            Err(StateError::Damaged { .. } | StateError::Unknown { .. }) => None,
            index => index?,
        };
        Ok(index.filter(|index| {
            Signature::from_slice(&index.signature)
                .is_ok_and(|signature| key.verify_strict(&index.message(), &signature).is_ok())
        }))
    }

    /// Signs and stores the index, also in place of a damaged one.
    pub fn write(&mut self, state: &StateRoot, key: &SigningKey) -> Result<(), StateError> {
        self.signature = key.sign(&self.message()).to_bytes().to_vec();
        match state.write(&path(), self) {
            Err(StateError::Damaged { .. } | StateError::Unknown { .. }) => {
                state.remove(&path())?;
                state.write(&path(), self)
            }
            written => written,
        }
    }

    fn message(&self) -> Vec<u8> {
        let lines = self.files.iter().map(|(name, seal)| match seal {
            Some(Seal { size, hash }) => format!("{name} {size} {}\n", hex::encode(hash)),
            None => format!("{name}\n"),
        });
        format!("sunglasses index 1\n{}", lines.collect::<String>()).into_bytes()
    }
}

fn path() -> String {
    format!("{FOLDER}/{INDEX_NAME}")
}

/// The public half of the signing key, unless no receipt has been written yet.
pub fn stored_key(state: &StateRoot) -> Result<Option<VerifyingKey>, StateError> {
    let exists = state.path(&format!("keys/{KEY_PURPOSE}.json")).exists();
    let key = exists.then(|| state.key(KEY_PURPOSE)).transpose()?;
    Ok(key.map(|key| SigningKey::from_bytes(&key).verifying_key()))
}
