//! Copies of users' files, kept by digest. Once there is a store, a copy that holds a secret is
//! encrypted.

use aho_corasick::AhoCorasick;
use sha2::{Digest, Sha256};

use super::error::SecretError;
use super::store::Store;
use crate::digest::sha256_hex;
use crate::scan::Scanner;
use crate::state::{StateError, StateRoot};

/// Starts an encrypted backup, which no config can, since none holds a NUL. The SHA-256 of the rest
/// follows, so that damage can be found without the key.
const ENCRYPTED: &[u8] = b"\0sunglasses encrypted backup 1\n";
const PURPOSE: &str = "backup";

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("is missing")]
    Missing,
    #[error("is damaged: it does not match its recorded SHA-256")]
    Damaged,
    #[error("cannot be read: {0}")]
    Unreadable(#[from] SecretError),
}

/// The name in the state root of `owner`'s backup whose text has the digest `sha256`.
pub fn file_name(owner: &str, sha256: &str) -> String {
    let digits = sha256.chars().filter(char::is_ascii_hexdigit).take(16);
    format!("backups/{owner}-{}.bak", digits.collect::<String>())
}

pub fn store(state: &StateRoot, owner: &str, text: &str) -> Result<(), SecretError> {
    let name = file_name(owner, &sha256_hex(text));
    match Store::find(state)? {
        Some(store) if Detector::new(state, &store).finds_secret(text.as_bytes()) => {
            write_encrypted(state, &store, &name, text.as_bytes())
        }
        _ => Ok(state.write_bytes(&name, text.as_bytes())?),
    }
}

pub fn load(state: &StateRoot, owner: &str, sha256: &str) -> Result<String, BackupError> {
    let mut bytes = read(state, owner, sha256)?;
    if let Some(encrypted) = encrypted_part(&bytes) {
        let plain = Store::open(state)?.key()?.decrypt(PURPOSE, encrypted);
        bytes = plain.ok_or(BackupError::Damaged)?;
    }
    let text = String::from_utf8(bytes).ok();
    (text.filter(|text| sha256_hex(text) == sha256)).ok_or(BackupError::Damaged)
}

/// Checks that a backup is whole. This needs no key, so a locked keychain never looks like damage.
pub fn check(state: &StateRoot, owner: &str, sha256: &str) -> Result<(), BackupError> {
    let bytes = read(state, owner, sha256)?;
    let is_whole = encrypted_part(&bytes).is_some() || sha256_hex(&bytes) == sha256;
    is_whole.then_some(()).ok_or(BackupError::Damaged)
}

/// Encrypts the plain backups that hold a secret, and all those of `owner`. The caller holds the
/// install lock.
pub fn encrypt_existing(state: &StateRoot, owner: Option<&str>) -> Result<(), SecretError> {
    let store = Store::open(state)?;
    let detector = owner.is_none().then(|| Detector::new(state, &store));
    for name in state.list("backups")? {
        if owner.is_some_and(|owner| !name.starts_with(owner)) {
            continue;
        }
        let name = format!("backups/{name}");
        if let Some(bytes) = state.read_bytes(&name)?
            && !bytes.starts_with(ENCRYPTED)
            && (detector.as_ref()).is_none_or(|detector| detector.finds_secret(&bytes))
        {
            write_encrypted(state, &store, &name, &bytes)?;
        }
    }
    Ok(())
}

/// Finds credentials by the rules, and the stored values whatever they look like.
struct Detector {
    scanner: Scanner,
    values: Option<AhoCorasick>,
}

impl Detector {
    fn new(state: &StateRoot, store: &Store) -> Detector {
        let contents = store.contents().unwrap_or_default();
        let spellings = contents.known_values().flat_map(|value| {
            let quoted = serde_json::Value::from(value).to_string();
            [value.to_owned(), quoted[1..quoted.len() - 1].to_owned()]
        });
        Detector {
            scanner: crate::scan::load(state).unwrap_or_default(),
            values: AhoCorasick::new(spellings).ok(),
        }
    }

    fn finds_secret(&self, bytes: &[u8]) -> bool {
        (self.values.as_ref()).is_none_or(|values| values.is_match(bytes))
            || !self.scanner.scan_file(bytes).is_empty()
    }
}

fn read(state: &StateRoot, owner: &str, sha256: &str) -> Result<Vec<u8>, BackupError> {
    let bytes = state.read_bytes(&file_name(owner, sha256));
    bytes
        .map_err(SecretError::from)?
        .ok_or(BackupError::Missing)
}

/// What there is to decrypt, if `bytes` are a whole encrypted backup.
fn encrypted_part(bytes: &[u8]) -> Option<&[u8]> {
    let (digest, rest) = bytes.strip_prefix(ENCRYPTED)?.split_first_chunk::<32>()?;
    (Sha256::digest(rest)[..] == digest[..]).then_some(rest)
}

fn write_encrypted(
    state: &StateRoot,
    store: &Store,
    name: &str,
    plain: &[u8],
) -> Result<(), SecretError> {
    let encrypted = store.key()?.encrypt(PURPOSE, plain);
    let encrypted = encrypted.map_err(StateError::io("write", &state.path(name)))?;
    let bytes = [ENCRYPTED, &Sha256::digest(&encrypted), &encrypted].concat();
    Ok(state.write_bytes(name, &bytes)?)
}
