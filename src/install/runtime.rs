//! The private copy of this program that wrapped entries launch, and its manifest.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::InstallError;
use crate::digest::{sha256_hex, sha256_of_file};
use crate::state::{StateError, StateRoot, Stored, sync_dir};

const MANIFEST: &str = "bin/manifest.json";
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize, PartialEq)]
struct Manifest {
    path: PathBuf,
    version: String,
    sha256: String,
    /// The digest of the copy that is being replaced. If a refresh is interrupted, the manifest
    /// then matches whichever copy is in place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    replaces: Option<String>,
}

impl Stored for Manifest {
    const FORMAT: u32 = 1;
}

pub struct Runtime<'s> {
    state: &'s StateRoot,
    pub path: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// There is neither a copy nor a manifest.
    Absent,
    Sound {
        version: String,
    },
    Unsound(String),
}

impl<'s> Runtime<'s> {
    pub fn new(state: &'s StateRoot) -> Runtime<'s> {
        let path = state.path(&format!("bin/sunglasses{}", std::env::consts::EXE_SUFFIX));
        Runtime { state, path }
    }

    /// Compares the copy with the digest in its manifest.
    pub fn health(&self) -> Health {
        let shown = self.path.display();
        let manifest = match self.state.read::<Manifest>(MANIFEST) {
            Ok(Some(manifest)) => manifest,
            Ok(None) if !self.path.exists() => return Health::Absent,
            Ok(None) => return Health::Unsound(format!("the runtime {shown} has no manifest")),
            Err(error) => return Health::Unsound(error.to_string()),
        };
        Health::Unsound(match sha256_of_file(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                format!("the runtime {shown} is missing")
            }
            Err(error) => format!("cannot read the runtime {shown}: {error}"),
            Ok(digest)
                if digest != manifest.sha256 && Some(&digest) != manifest.replaces.as_ref() =>
            {
                format!("the runtime {shown} does not match its recorded SHA-256")
            }
            Ok(_) if which::which(&self.path).is_err() => {
                format!("the runtime {shown} is not executable")
            }
            Ok(_) => {
                return Health::Sound {
                    version: manifest.version,
                };
            }
        })
    }

    /// The copy's version, if that is older than this program's.
    pub fn older_version(&self) -> Option<String> {
        let manifest = self.state.read::<Manifest>(MANIFEST).ok()??;
        Some(manifest.version).filter(|version| order(version) < order(VERSION))
    }

    /// Makes the copy the same as `exe`, unless it is newer. Returns whether anything changed.
    pub fn refresh(&self, exe: &Path, downgrade: bool) -> Result<bool, InstallError> {
        let present = match self.state.read::<Manifest>(MANIFEST) {
            Err(StateError::Damaged { .. }) => self.state.remove(MANIFEST).map(|()| None)?,
            read => read?,
        };
        if let Some(newer) = present
            .as_ref()
            .filter(|present| !downgrade && order(&present.version) > order(VERSION))
        {
            return match self.health() {
                Health::Sound { .. } => Ok(false),
                _ => Err(InstallError::NewerRuntime {
                    path: self.state.path("bin"),
                    version: newer.version.clone(),
                }),
            };
        }

        let mut manifest = Manifest {
            path: self.path.clone(),
            version: VERSION.to_owned(),
            sha256: sha256_of_file(exe).map_err(StateError::io("read", exe))?,
            replaces: None,
        };
        let is_current = sha256_of_file(&self.path).is_ok_and(|copy| copy == manifest.sha256)
            && which::which(&self.path).is_ok();
        if is_current && present.as_ref() == Some(&manifest) {
            return Ok(false);
        }
        if !is_current {
            let bytes = std::fs::read(exe).map_err(StateError::io("read", exe))?;
            // A package manager may have replaced the file since it was hashed.
            manifest.sha256 = sha256_hex(&bytes);
            let staged = self.stage(&bytes)?;
            if let Some(present) = present {
                manifest.replaces = present.replaces.or(Some(present.sha256));
                self.state.write(MANIFEST, &manifest)?;
                manifest.replaces = None;
            }
            self.put_in_place(staged)
                .map_err(StateError::io("write", &self.path))?;
        }
        self.state.write(MANIFEST, &manifest)?;
        Ok(true)
    }

    /// The copy is never written in place, because servers may be running from it.
    fn stage(&self, bytes: &[u8]) -> Result<tempfile::TempPath, StateError> {
        let folder = self.state.create_dir("bin")?;
        let write = || {
            let mut staged = tempfile::NamedTempFile::new_in(&folder)?;
            staged.write_all(bytes)?;
            #[cfg(unix)]
            staged
                .as_file()
                .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
            staged.as_file().sync_all()?;
            Ok(staged.into_temp_path())
        };
        write().map_err(StateError::io("write", &self.path))
    }

    fn put_in_place(&self, staged: tempfile::TempPath) -> io::Result<()> {
        if let Err(refused) = staged.persist(&self.path) {
            if !cfg!(windows) {
                return Err(refused.error);
            }
            // Windows lets a running program be renamed but not replaced. A later run removes
            // the old copy, once no server runs from it.
            let aside = refused.path.with_extension("old");
            std::fs::rename(&self.path, &aside)?;
            if let Err(failed) = refused.path.persist(&self.path) {
                return std::fs::rename(&aside, &self.path).and(Err(failed.error));
            }
        }
        sync_dir(&self.state.path("bin"))
    }
}

/// A key that sorts versions as Semantic Versioning does.
fn order(version: &str) -> impl Ord + use<> {
    let version = version.split('+').next().unwrap_or_default();
    let (release, early) = version.split_once('-').unwrap_or((version, ""));
    let parts = |text: &str| -> Vec<Result<u64, String>> {
        text.split('.')
            .map(|part| part.parse().map_err(|_| part.to_owned()))
            .collect()
    };
    (parts(release), early.is_empty(), parts(early))
}

#[cfg(test)]
mod tests {
    use super::order;

    #[test]
    fn pre_releases_are_in_order_and_build_labels_do_not_count() {
        let versions = ["0.9.0", "0.10.0", "1.0.0-rc.2", "1.0.0-rc.10", "1.0.0"];
        assert!(versions.is_sorted_by(|a, b| order(a) < order(b)));
        assert!(order("1.0.0+a-b") == order("1.0.0"));
    }
}
