//! The lock's format. Whoever can open a pull request can edit the file, so all of it is checked
//! when it is read, and it approves nothing by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::confinement::SharedConfinement;
use super::places::Places;
use crate::approval::{Item, ItemKind};
use crate::client::{ReadError, read_text_up_to};
use crate::launch::packages::PackageLock;
use crate::text::map_strings;

pub const LOCK_NAME: &str = "sunglasses.lock";
const FORMAT: u64 = 1;
const MAX_SIZE: u64 = 64 << 20;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    format: u64,
    /// In the order of their first entries.
    pub servers: Vec<LockedServer>,
}

/// One server, however many of the project's configs have an entry for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedServer {
    pub entries: Vec<LockedEntry>,
    /// The command or the URL, as the configs have it.
    pub command: Vec<String>,
    /// Sorted by kind and name.
    pub approved: Vec<LockedItem>,
    /// The tools that the reviewer saw and did not approve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LockedItem>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confinement: Option<SharedConfinement>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<PackageLock>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedEntry {
    /// The path from the project's root, with forward slashes.
    pub config: String,
    pub name: String,
    /// The proxy's options.
    pub options: Vec<String>,
    /// The digest of each variable that chooses code. A value could be a path or a registry.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedItem {
    pub kind: ItemKind,
    descriptor: Value,
    /// Whether its dates and times change by themselves, and are not compared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignores_times: bool,
    sha256: String,
}

#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(
        "{LOCK_NAME} has a merge conflict at line {0}; resolve it, or write the file again with `sunglasses lock`"
    )]
    Conflict(usize),
    #[error("{LOCK_NAME} has format {0}, from a newer Sunglasses; upgrade to use it")]
    Newer(u64),
    #[error("{LOCK_NAME} is not a lock: {0}; write it again with `sunglasses lock`")]
    Malformed(String),
    /// It can be read, but `lock` did not write it like this.
    #[error("{LOCK_NAME} was edited: {0}; restore it, or write it again with `sunglasses lock`")]
    Edited(String),
    #[error("cannot write {LOCK_NAME}: {}", crate::text::cause(.0))]
    Write(io::Error),
}

impl Lock {
    pub fn new(servers: Vec<LockedServer>) -> Lock {
        Lock {
            format: FORMAT,
            servers,
        }
    }

    /// The lock of the project at `root`, if it has one.
    pub fn read(root: &Path) -> Result<Option<Lock>, LockError> {
        match read_text_up_to(&root.join(LOCK_NAME), MAX_SIZE) {
            Err(error) if error.is_missing() => Ok(None),
            text => Lock::parse(text?.trim_start_matches('\u{feff}')).map(Some),
        }
    }

    fn parse(text: &str) -> Result<Lock, LockError> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
        }
        let markers = ["<<<<<<<", "=======", ">>>>>>>", "|||||||"];
        let is_marker = |line: &str| markers.iter().any(|marker| line.starts_with(marker));
        if let Some(index) = text.lines().position(is_marker) {
            return Err(LockError::Conflict(index + 1));
        }
        let malformed = |error: serde_json::Error| LockError::Malformed(error.to_string());
        match serde_json::from_str(text).map_err(malformed)? {
            Header { format: FORMAT } => {}
            Header { format: 0 } => return Err(LockError::Malformed("its format is 0".into())),
            Header { format } => return Err(LockError::Newer(format)),
        }
        let lock: Lock = serde_json::from_str(text).map_err(malformed)?;
        let mut seen = BTreeSet::new();
        for server in &lock.servers {
            server.check().map_err(LockError::Edited)?;
            let mut places = server.entries.iter().map(|it| (&it.config, &it.name));
            if let Some((config, name)) = places.find(|place| !seen.insert(*place)) {
                return Err(LockError::Edited(format!(
                    "it has {name} of {config} twice"
                )));
            }
        }
        Ok(lock)
    }

    /// Each entry with its server, by config and name.
    pub fn entries(&self) -> BTreeMap<(&str, &str), (&LockedEntry, &LockedServer)> {
        let pairs = self.servers.iter().flat_map(|server| {
            (server.entries.iter()).map(move |it| ((&*it.config, &*it.name), (it, server)))
        });
        pairs.collect()
    }
}

/// Replaces the lock at `root` atomically. If that is a link, the link is replaced and not followed.
pub fn save(root: &Path, text: &str) -> Result<(), LockError> {
    let write = || {
        let create = |path: &Path| std::fs::File::create_new(path);
        let mut staged = tempfile::Builder::new().make_in(root, create)?;
        staged.write_all(text.as_bytes())?;
        staged.as_file().sync_all()?;
        staged.persist(root.join(LOCK_NAME))?;
        Ok(())
    };
    write().map_err(LockError::Write)
}

impl LockedServer {
    fn check(&self) -> Result<(), String> {
        let name = &self.entries.first().ok_or("a server has no entry")?.name;
        for locked in self.approved.iter().chain(&self.left_out) {
            let item = Item::parse(locked.kind, &locked.descriptor.to_string()).ok();
            let item = item.filter(|item| match item.kind {
                // Each person approves the variables that their own machine has.
                ItemKind::Variable => false,
                ItemKind::Instructions => locked.descriptor.is_string(),
                _ => true,
            });
            let item = item.ok_or(format!("a {} of {name} is malformed", locked.kind.noun()))?;
            if item.sha256 != locked.sha256 {
                let label = item.label();
                return Err(format!(
                    "the digest of {label} of {name} does not match its text"
                ));
            }
        }
        Ok(())
    }
}

impl LockedItem {
    pub fn new(item: &Item, ignores_times: bool, places: &Places) -> LockedItem {
        let descriptor = map_strings(&item.descriptor(), &|text| places.to_markers(text));
        LockedItem {
            kind: item.kind,
            sha256: Item::new(item.kind, &descriptor).sha256,
            descriptor,
            ignores_times,
        }
    }

    /// The item as a server on this machine would offer it.
    pub fn item(&self, places: &Places) -> Item {
        let descriptor = map_strings(&self.descriptor, &|text| places.to_paths(text));
        Item::new(self.kind, &descriptor)
    }
}
