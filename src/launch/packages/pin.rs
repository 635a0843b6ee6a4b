//! Which lock a server runs, as it is stored in `packages/SERVER_ID/pin.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::lock::PackageLock;
use crate::digest::sha256_hex;
use crate::state::{StateError, StateRoot, Stored};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub lock: PackageLock,
    pub pinned_at_ms: u64,
    /// The digests of the settings that a project's entry gave to the installer, by variable. The
    /// pin holds only for entries with the same values, because a server id ignores variables and
    /// the project must not choose the code of anyone else's entry.
    pub(super) variables: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub current: Pin,
    /// What `upgrade --rollback` returns to.
    pub previous: Option<Pin>,
    pub(super) switched_at_ms: u64,
    /// The runner's own install, where the server ran before it was pinned.
    pub(super) origin: Option<Place>,
    /// Where it ran before the last switch. A server that was running then still writes there.
    pub(super) former: Option<Place>,
}

impl Stored for Record {
    const FORMAT: u32 = 1;
}

/// A pin whose tree is built, and that the server does not run yet.
#[derive(Clone, Debug)]
pub struct Trial {
    pub pin: Pin,
    /// The runner's own install of the server, and when that was finished.
    pub(super) origin: Option<(Place, SystemTime)>,
}

impl From<Pin> for Trial {
    fn from(pin: Pin) -> Trial {
        Trial { pin, origin: None }
    }
}

/// An install of a server: one of our trees, or one in a runner's cache.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub root: PathBuf,
    /// The path from the root to `node_modules` or `site-packages`, with `/` between its parts.
    pub modules: String,
}

impl Place {
    /// The install in `cache` that was finished last, and when. The three patterns lead from the
    /// cache to an install's root, from there to its modules, and on to a file that is written last.
    pub fn latest(
        cache: &Path,
        root: &str,
        modules: &str,
        file: &str,
    ) -> Option<(Place, SystemTime)> {
        let cache = glob::Pattern::escape(&cache.to_string_lossy());
        let found = glob::glob(&format!("{cache}/{root}/{modules}/{file}")).ok()?;
        let places = found.flatten().filter_map(|path| {
            let [up, depth] = [file, modules].map(|part| part.split('/').count());
            let (folder, root) = (path.ancestors().nth(up)?, path.ancestors().nth(up + depth)?);
            let modules = folder.strip_prefix(root).ok()?.to_str()?.replace('\\', "/");
            let root = root.to_owned();
            Some((
                Place { root, modules },
                path.metadata().ok()?.modified().ok()?,
            ))
        });
        places.max_by_key(|(_, finished)| *finished)
    }
}

impl Pin {
    /// Whether it holds for an entry that has the variables `env`.
    pub fn applies(&self, env: &BTreeMap<String, String>) -> bool {
        (self.variables.iter())
            .all(|(name, digest)| env.get(name).is_some_and(|it| sha256_hex(it) == *digest))
    }

    /// Whether a project's entry may set the variable `name` for the installer of this pin.
    pub fn takes(&self, name: &str) -> bool {
        self.variables.contains_key(name) || is_credential_name(name)
    }

    /// Whether `next` would take its place, with its data. A pin that was made with other settings
    /// is another entry's, and so are the files in its tree.
    pub fn precedes(&self, next: &Pin) -> bool {
        self.variables == next.variables
    }

    /// The name of its tree. Two pins that have the same one run the same code.
    pub fn tree_name(&self) -> String {
        let inputs = serde_json::json!([self.lock, self.variables]);
        sha256_hex(inputs.to_string())[..16].to_owned()
    }
}

/// Whether a variable's name says that it holds a credential, or a part of one.
pub fn is_credential_name(name: &str) -> bool {
    const WORDS: &str = "AUTH AUTHTOKEN CREDENTIALS KEY APIKEY PASSWORD SECRET TOKEN USERNAME";
    let name = name.to_ascii_uppercase();
    let is_word = |part| WORDS.split(' ').any(|word| word == part);
    !name.ends_with(":REGISTRY") && name.split('_').any(is_word)
}

/// The name, in the state root, of something in a server's folder of packages.
pub fn stored(server_id: &str, name: &str) -> String {
    format!("packages/{server_id}/{name}")
}

pub fn record_of(state: &StateRoot, server_id: &str) -> Result<Option<Record>, StateError> {
    state.read(&stored(server_id, "pin.json"))
}

pub fn pin_of(state: &StateRoot, server_id: &str) -> Result<Option<Pin>, StateError> {
    Ok(record_of(state, server_id)?.map(|record| record.current))
}
