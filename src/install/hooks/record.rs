//! The record of the hooks that were added to one file, and the backup of that file.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::digest::sha256_hex;
use crate::secrets::backups;
use crate::state::{StateError, StateRoot, Stored};

/// The file `hooks/ID.json`.
#[derive(Serialize, Deserialize)]
pub struct HookRecord {
    /// With every link followed.
    pub config: PathBuf,
    pub client: String,
    /// The digest of the file without our hooks, and so of the backup. A file that we made has none.
    pub sha256_before: Option<String>,
    pub sha256_after: String,
    /// The folders that were made for it, from the innermost.
    pub created_folders: Vec<PathBuf>,
}

impl Stored for HookRecord {
    const FORMAT: u32 = 1;
}

impl HookRecord {
    /// A record that cannot be read counts as none: hooks are recognised and removed without one.
    pub fn read(state: &StateRoot, config: &Path) -> Option<HookRecord> {
        state.read(&file(config)).ok().flatten()
    }

    /// Saves it, after the backup of the text `before`.
    pub fn save(
        &self,
        state: &StateRoot,
        before: Option<&str>,
    ) -> Result<(), crate::secrets::SecretError> {
        if let Some(text) = before {
            backups::store(state, &owner(&self.config), text)?;
        }
        Ok(state.write_over_damage(&file(&self.config), self)?)
    }

    pub fn backup(&self, state: &StateRoot) -> Option<String> {
        backups::load(state, &owner(&self.config), self.sha256_before.as_ref()?).ok()
    }

    pub fn remove_backup(&self, state: &StateRoot) -> Result<(), StateError> {
        let mut digests = self.sha256_before.iter();
        digests
            .try_for_each(|sha256| state.remove(&backups::file_name(&owner(&self.config), sha256)))
    }

    pub fn remove(&self, state: &StateRoot) -> Result<(), StateError> {
        state.remove(&file(&self.config))?;
        self.remove_backup(state)
    }
}

/// Each file that has been given hooks, with the id of its client.
pub fn recorded_hooks(state: &StateRoot) -> Vec<(String, PathBuf)> {
    let names = state.list("hooks").unwrap_or_default().into_iter();
    let records =
        names.filter_map(|name| state.read::<HookRecord>(&format!("hooks/{name}")).ok()?);
    records
        .map(|record| (record.client, record.config))
        .collect()
}

fn id(config: &Path) -> String {
    sha256_hex(config.as_os_str().as_encoded_bytes())[..32].to_owned()
}

fn file(config: &Path) -> String {
    format!("hooks/{}.json", id(config))
}

fn owner(config: &Path) -> String {
    format!("hooks-{}", id(config))
}
