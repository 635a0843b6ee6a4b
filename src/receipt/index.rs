//! `receipts/index.json`: the signed list of log files, and how far each reached when it was last
//! closed. Without it, a file could be removed or cut short and leave no trace.

use std::collections::BTreeMap;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

use super::chain::Hash;
use super::files::{FOLDER, INDEX_NAME};
use crate::state::{StateError, StateRoot, Stored};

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
    /// The index, if there is one and `key` signed it.
    pub fn read(state: &StateRoot, key: &VerifyingKey) -> Result<Option<Index>, StateError> {
        let index: Option<Index> = state.read(&format!("{FOLDER}/{INDEX_NAME}"))?;
        Ok(index.filter(|index| {
            Signature::from_slice(&index.signature)
                .is_ok_and(|signature| key.verify_strict(&index.message(), &signature).is_ok())
        }))
    }

    pub fn write(&mut self, state: &StateRoot, key: &SigningKey) -> Result<(), StateError> {
        self.signature = key.sign(&self.message()).to_bytes().to_vec();
        state.write(&format!("{FOLDER}/{INDEX_NAME}"), self)
    }

    fn message(&self) -> Vec<u8> {
        let lines = self.files.iter().map(|(name, seal)| match seal {
            Some(Seal { size, hash }) => format!("{name} {size} {}\n", hex::encode(hash)),
            None => format!("{name}\n"),
        });
        format!("sunglasses index 1\n{}", lines.collect::<String>()).into_bytes()
    }
}
