//! The store's file: how it is created, read and changed.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::contents::Contents;
use super::error::SecretError;
use super::key::{Key, KeyPlace, KeyRecord};
use super::keychain::session_bus;
use crate::state::{StateError, StateRoot, Stored, random};

const FILE: &str = "secrets.json";
/// The part that holds the secrets of entries. Each other part is a document, such as a sign-in.
const SECRETS: &str = "secrets";

/// Each part is encrypted by itself, so a server that has none never needs the key.
#[derive(Serialize, Deserialize)]
struct File {
    key: KeyRecord,
    parts: BTreeMap<String, String>,
}

impl Stored for File {
    const FORMAT: u32 = 1;
}

/// The store, as it was when it was read.
pub struct Store<'s> {
    state: &'s StateRoot,
    file: File,
}

impl<'s> Store<'s> {
    /// Reads the store, if there is one. The key is fetched only when a part is read.
    pub fn find(state: &'s StateRoot) -> Result<Option<Store<'s>>, SecretError> {
        match state.read(FILE) {
            Err(StateError::Damaged { path, .. }) => Err(SecretError::Damaged(path)),
            file => Ok(file?.map(|file| Store { state, file })),
        }
    }

    pub fn open(state: &'s StateRoot) -> Result<Store<'s>, SecretError> {
        Store::find(state)?.ok_or_else(|| SecretError::NoStore(state.path(FILE)))
    }

    /// Creates the store if there is none, with its key in `place` or else in the keychain. The key
    /// of an existing store moves to `place`.
    pub fn set_up(state: &StateRoot, place: Option<KeyPlace>) -> Result<(), SecretError> {
        let _lock = state.lock("secrets")?;
        let failed = |error| StateError::io("create", &state.path(FILE))(error);
        let (key, old, parts) = match Store::find(state)? {
            Some(store) => (store.key()?, Some(store.file.key), store.file.parts),
            None => (Key(random().map_err(failed)?), None, BTreeMap::new()),
        };
        let old_place = old.as_ref().map(|old| old.place);
        let record = KeyRecord {
            place: place.or(old_place).unwrap_or(KeyPlace::Keychain),
            id: (old.as_ref().map_or_else(random, |old| Ok(old.id))).map_err(failed)?,
            bus: session_bus().or_else(|| old.as_ref()?.bus.clone()),
        };
        if old.as_ref() == Some(&record) {
            return Ok(());
        }
        let is_moved = old_place != Some(record.place);
        if is_moved {
            record.deposit(state, &key)?;
        }
        state.write(FILE, &File { key: record, parts })?;
        old.filter(|_| is_moved)
            .map_or(Ok(()), |old| old.withdraw(state))
    }

    /// Changes the secrets under the store's lock.
    pub fn update<T>(
        state: &StateRoot,
        change: impl FnOnce(&mut Contents) -> T,
    ) -> Result<T, SecretError> {
        let _lock = state.lock("secrets")?;
        let store = Store::open(state)?;
        let mut contents = store.contents()?;
        let result = change(&mut contents);
        store.save(SECRETS, Some(&contents))?;
        Ok(result)
    }

    pub fn contents(&self) -> Result<Contents, SecretError> {
        Ok(self.part(SECRETS)?.unwrap_or_default())
    }

    /// Checks that the key can be had, and that every part decrypts.
    pub fn check(&self) -> Result<(), SecretError> {
        self.key()?;
        (self.part_names()).try_for_each(|name| self.part::<IgnoredAny>(name).map(drop))
    }

    pub fn key_place(&self) -> KeyPlace {
        self.file.key.place
    }

    /// Where the key is, in words.
    pub fn describe_key(&self) -> String {
        self.file.key.describe(self.state)
    }

    pub(super) fn key(&self) -> Result<Key, SecretError> {
        self.file.key.fetch(self.state)
    }

    pub(super) fn part_names(&self) -> impl Iterator<Item = &String> {
        self.file.parts.keys()
    }

    pub(super) fn part<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, SecretError> {
        let Some(text) = self.file.parts.get(name) else {
            return Ok(None);
        };
        let key = self.key()?;
        let plain = (BASE64_STANDARD.decode(text).ok()).and_then(|bytes| key.decrypt(name, &bytes));
        let part = plain.and_then(|plain| serde_json::from_slice(&plain).ok());
        part.map(Some).ok_or_else(|| self.damaged())
    }

    /// Replaces or removes one part, and reads the result back from the disk. The caller has held
    /// the lock since it read the store.
    pub(super) fn save<T: Serialize>(
        mut self,
        name: &str,
        part: Option<&T>,
    ) -> Result<(), SecretError> {
        let path = self.state.path(FILE);
        let failed = |error| StateError::io("write", &path)(error);
        let value = part.map(serde_json::to_value).transpose();
        let value = value.map_err(|error| failed(error.into()))?;
        match &value {
            Some(value) => {
                let bytes = self.key()?.encrypt(name, value.to_string().as_bytes());
                let text = BASE64_STANDARD.encode(bytes.map_err(failed)?);
                self.file.parts.insert(name.to_owned(), text)
            }
            None => self.file.parts.remove(name),
        };
        self.state.write(FILE, &self.file)?;
        match Store::open(self.state)?.part(name)? == value {
            true => Ok(()),
            false => Err(self.damaged()),
        }
    }

    fn damaged(&self) -> SecretError {
        SecretError::Damaged(self.state.path(FILE))
    }
}
