//! The state root: its documents, their format numbers, locks and keys.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::files::{self, private_file};
use crate::text::cause;

/// A JSON document that is kept under the state root. Its file also holds `"format": FORMAT`.
pub trait Stored: Serialize + DeserializeOwned {
    const FORMAT: u32;

    /// Turns a document of the older format `from` into one of format `from + 1`. Reading does this
    /// in memory, and the file changes only when it is next written. From then on an older runtime
    /// refuses the file, so what that must still read belongs in a file whose format stays.
    fn migrate(_document: Value, _from: u32) -> Option<Value> {
        None
    }
}

/// Why stored state could not be used.
#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error("cannot {action} {}: {}; check the folder's permissions and free space", path.display(), cause(source))]
    Io {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error("{} has format {found}, from a newer Sunglasses; upgrade to use it", path.display())]
    Newer { path: PathBuf, found: u64 },
    #[error("{} is in a format that this program does not know; move it away, or use --state-root", path.display())]
    Unknown { path: PathBuf },
    #[error("{} is damaged ({reason}); move it away and try again", path.display())]
    Damaged { path: PathBuf, reason: String },
}

impl StateError {
    /// For `map_err`: names the failed `action`, a verb, and its file.
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StateError {
        move |source| StateError::Io {
            action,
            path: path.to_owned(),
            source,
        }
    }
}

/// An exclusive lock among our own processes, held until it is dropped.
#[derive(Debug)]
pub struct Lock(#[expect(dead_code, reason = "closing the file is what releases the lock")] File);

/// The folder that holds all state. Nothing is created until something is written.
///
/// The `name` that each method takes is a path relative to the root, such as `approvals/x.json`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateRoot(PathBuf);

impl StateRoot {
    pub fn new(path: impl Into<PathBuf>) -> StateRoot {
        StateRoot(path.into())
    }

    /// The default root. It follows from the home directory alone, because clients strip every
    /// other variable before they launch a server.
    pub fn under_home(home: &Path) -> StateRoot {
        StateRoot(home.join(".sunglasses").join("proxy"))
    }

    pub fn is_default(&self, home: &Path) -> bool {
        *self == StateRoot::under_home(home)
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn path(&self, name: &str) -> PathBuf {
        name.split('/')
            .fold(self.0.clone(), |path, part| path.join(part))
    }

    /// Creates a folder, and those above it, for the owner alone.
    pub fn create_dir(&self, name: &str) -> Result<PathBuf, StateError> {
        let path = self.path(name);
        files::create_private_dir(&path).map_err(StateError::io("create", &path))?;
        Ok(path)
    }

    /// The names of the files in a folder, sorted. A missing folder has none.
    pub fn list(&self, name: &str) -> Result<Vec<String>, StateError> {
        let path = self.path(name);
        let entries =
            absent_as_none(std::fs::read_dir(&path)).map_err(StateError::io("read", &path))?;
        let mut names = Vec::new();
        for entry in entries.into_iter().flatten() {
            let name = entry.map_err(StateError::io("read", &path))?.file_name();
            // A name with a leading dot is a write that is under way, or was cut short.
            names.extend(
                name.into_string()
                    .ok()
                    .filter(|name| !name.starts_with('.')),
            );
        }
        names.sort();
        Ok(names)
    }

    pub fn read_bytes(&self, name: &str) -> Result<Option<Vec<u8>>, StateError> {
        let path = self.path(name);
        absent_as_none(std::fs::read(&path)).map_err(StateError::io("read", &path))
    }

    /// Reads a document of `T`'s format, or of an older one.
    pub fn read<T: Stored>(&self, name: &str) -> Result<Option<T>, StateError> {
        let Some(mut bytes) = self.read_bytes(name)? else {
            return Ok(None);
        };
        let damaged = |error| self.damaged(name, &error);
        for from in self.check_format(name, &bytes, T::FORMAT)?..T::FORMAT {
            let newer = T::migrate(serde_json::from_slice(&bytes).map_err(damaged)?, from);
            let newer = newer.ok_or_else(|| StateError::Unknown {
                path: self.path(name),
            })?;
            bytes = newer.to_string().into_bytes();
        }
        serde_json::from_slice(&bytes).map(Some).map_err(damaged)
    }

    /// Replaces a document atomically and durably, unless the file there has a newer or unknown format.
    pub fn write<T: Stored>(&self, name: &str, document: &T) -> Result<(), StateError> {
        if let Some(present) = self.read_bytes(name)? {
            self.check_format(name, &present, T::FORMAT)?;
        }
        self.write_unchecked(name, document)
    }

    /// The same for a document that can be made again, so that a damaged file is replaced too.
    pub fn write_over_damage<T: Stored>(&self, name: &str, document: &T) -> Result<(), StateError> {
        match self.write(name, document) {
            Err(StateError::Damaged { .. }) => self.write_unchecked(name, document),
            written => written,
        }
    }

    fn write_unchecked<T: Stored>(&self, name: &str, document: &T) -> Result<(), StateError> {
        #[derive(Serialize)]
        struct Numbered<'a, T> {
            format: u32,
            #[serde(flatten)]
            document: &'a T,
        }
        let mut bytes = serde_json::to_vec_pretty(&Numbered {
            format: T::FORMAT,
            document,
        })
        .map_err(|error| StateError::io("write", &self.path(name))(error.into()))?;
        bytes.push(b'\n');
        self.write_bytes(name, &bytes)
    }

    /// Replaces a file atomically and durably.
    pub fn write_bytes(&self, name: &str, bytes: &[u8]) -> Result<(), StateError> {
        let path = self.path(name);
        files::replace(&path, bytes).map_err(StateError::io("write", &path))
    }

    /// Removes a file, if it is there.
    pub fn remove(&self, name: &str) -> Result<(), StateError> {
        let path = self.path(name);
        absent_as_none(std::fs::remove_file(&path))
            .map(drop)
            .map_err(StateError::io("remove", &path))
    }

    /// Waits for the lock called `name`. Locks are files of their own, because a lock on a
    /// document would stay with the old file when the document is replaced.
    pub fn lock(&self, name: &str) -> Result<Lock, StateError> {
        let path = self.create_dir("locks")?.join(format!("{name}.lock"));
        let file = private_file().write(true).create(true).open(&path);
        file.and_then(|file| file.lock().map(|()| Lock(file)))
            .map_err(StateError::io("lock", &path))
    }

    /// The 32 secret bytes kept for `purpose`, made on first use.
    pub fn key(&self, purpose: &str) -> Result<[u8; 32], StateError> {
        if let Some(secret) = self.existing_key(purpose)? {
            return Ok(secret);
        }
        let _lock = self.lock("keys")?;
        if let Some(secret) = self.existing_key(purpose)? {
            return Ok(secret);
        }
        let secret = random().map_err(StateError::io("create", &self.key_path(purpose)))?;
        self.set_key(purpose, secret)?;
        Ok(secret)
    }

    pub fn set_key(&self, purpose: &str, secret: [u8; 32]) -> Result<(), StateError> {
        self.write(&key_file(purpose), &Key { secret })
    }

    pub fn remove_key(&self, purpose: &str) -> Result<(), StateError> {
        self.remove(&key_file(purpose))
    }

    pub fn key_path(&self, purpose: &str) -> PathBuf {
        self.path(&key_file(purpose))
    }

    pub fn existing_key(&self, purpose: &str) -> Result<Option<[u8; 32]>, StateError> {
        Ok(self.read(&key_file(purpose))?.map(|Key { secret }| secret))
    }

    /// The format of a file, if that is no newer than `expected`.
    fn check_format(&self, name: &str, bytes: &[u8], expected: u32) -> Result<u32, StateError> {
        #[derive(Deserialize)]
        struct Header {
            format: Option<Value>,
        }
        let header: Header =
            serde_json::from_slice(bytes).map_err(|error| self.damaged(name, &error))?;
        let path = self.path(name);
        match header.format.and_then(|format| format.as_u64()) {
            Some(found) if found > u64::from(expected) => Err(StateError::Newer { path, found }),
            Some(found @ 1..) => Ok(found as u32),
            _ => Err(StateError::Unknown { path }),
        }
    }

    /// The parser's own message is left out, because it can quote a stored secret.
    fn damaged(&self, name: &str, error: &serde_json::Error) -> StateError {
        let reason = format!("at line {}, column {}", error.line(), error.column());
        StateError::Damaged {
            path: self.path(name),
            reason,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Key {
    #[serde(with = "hex")]
    secret: [u8; 32],
}

impl Stored for Key {
    const FORMAT: u32 = 1;
}

/// Bytes from the system's secure generator.
pub fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

fn key_file(purpose: &str) -> String {
    format!("keys/{purpose}.json")
}

fn absent_as_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_another_format_is_neither_trusted_nor_overwritten() {
        let dir = tempfile::tempdir().unwrap();
        let state = StateRoot::new(dir.path());
        for foreign in [
            r#"{"format":2,"secret":"00"}"#,
            r#"{"approved_by":"human"}"#,
            "{",
        ] {
            state
                .write_bytes("keys/k.json", foreign.as_bytes())
                .unwrap();
            assert!(state.key("k").is_err());
            assert!(
                state
                    .write("keys/k.json", &Key { secret: [1; 32] })
                    .is_err()
            );
            assert_eq!(
                state.read_bytes("keys/k.json").unwrap().unwrap(),
                foreign.as_bytes()
            );
        }
    }

    #[test]
    fn an_older_file_is_migrated_step_by_step_and_changes_only_when_written() {
        #[derive(Serialize, Deserialize)]
        struct Steps {
            steps: Vec<u32>,
        }
        impl Stored for Steps {
            const FORMAT: u32 = 3;

            fn migrate(mut document: Value, from: u32) -> Option<Value> {
                document["steps"].as_array_mut()?.push(from.into());
                Some(document)
            }
        }
        let dir = tempfile::tempdir().unwrap();
        let (state, old) = (StateRoot::new(dir.path()), br#"{"format":1,"steps":[]}"#);
        state.write_bytes("a.json", old).unwrap();
        let read: Steps = state.read("a.json").unwrap().unwrap();
        assert_eq!(read.steps, [1, 2]);
        assert_eq!(state.read_bytes("a.json").unwrap().unwrap(), old);
        state.write("a.json", &read).unwrap();
        assert_eq!(
            state.read::<Steps>("a.json").unwrap().unwrap().steps,
            [1, 2]
        );
    }

    #[test]
    fn a_key_is_made_once_for_each_purpose() {
        let dir = tempfile::tempdir().unwrap();
        let state = StateRoot::new(dir.path().join("root"));
        assert_eq!(state.key("a").unwrap(), state.key("a").unwrap());
        assert_ne!(state.key("a").unwrap(), state.key("b").unwrap());
    }

    #[cfg(unix)]
    #[test]
    fn state_is_for_its_owner_alone() {
        use std::os::unix::fs::PermissionsExt;
        let dir = tempfile::tempdir().unwrap();
        let state = StateRoot::under_home(dir.path());
        state.key("a").unwrap();
        let mode = |name| {
            std::fs::metadata(state.path(name))
                .unwrap()
                .permissions()
                .mode()
                & 0o777
        };
        assert_eq!(
            [
                mode(".."),
                mode("keys"),
                mode("keys/a.json"),
                mode("locks/keys.lock")
            ],
            [0o700, 0o700, 0o600, 0o600]
        );
    }
}
