//! A private install, and the manifest by which damage to it is noticed.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::error::PinError;
use super::pin::{Place, stored};
use crate::digest::sha256_of_file;
use crate::state::{StateError, StateRoot, Stored};

const CODE_EXTENSIONS: &str = "bat cjs cmd cts dll dylib exe js jsx map mjs mts node ps1 pth py pyc pyd pyi sh so ts tsx wasm";
/// Opens the fingerprint of a symbolic link.
const LINK: &str = "link to ";

pub struct Tree<'a> {
    pub state: &'a StateRoot,
    pub server_id: &'a str,
    pub name: String,
    pub root: PathBuf,
}

/// What an installer made. Paths start at the tree's root and have `/` between their parts.
#[derive(Serialize, Deserialize)]
pub struct Layout {
    pub program: String,
    /// The path of `node_modules` or `site-packages`.
    pub modules: String,
    /// The folders in there that belong to the server's own package.
    pub own: Vec<String>,
    /// The folder that has Node, in case a client's `PATH` lacks it.
    pub node_folder: Option<PathBuf>,
    /// The major version of that Node, if an add-on in the tree works with no other.
    pub node_version: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub layout: Layout,
    /// The fingerprint of every file as it was installed.
    pub files: BTreeMap<String, String>,
    /// When the manifest was written. A file whose last change was earlier need not be read.
    #[serde(skip)]
    sealed: Option<SystemTime>,
}

impl Stored for Manifest {
    const FORMAT: u32 = 1;
}

impl<'a> Tree<'a> {
    pub fn new(state: &'a StateRoot, server_id: &'a str, name: String) -> Tree<'a> {
        Tree {
            root: state.path(&stored(server_id, &name)),
            state,
            server_id,
            name,
        }
    }

    /// The manifest is beside the tree, where a confined server cannot reach it.
    pub fn manifest_name(&self) -> String {
        stored(self.server_id, &format!("{}.json", self.name))
    }

    /// While this file exists the tree is being built, and no server has run from it.
    pub fn unfinished_mark(&self) -> PathBuf {
        self.root.with_extension("unfinished")
    }

    pub fn place(&self, manifest: &Manifest) -> Place {
        Place {
            root: self.root.clone(),
            modules: manifest.layout.modules.clone(),
        }
    }

    /// Records every file as it is now.
    pub fn seal(&self, layout: Layout) -> Result<Manifest, PinError> {
        let mut files = BTreeMap::new();
        for (name, metadata) in files_below(&self.root, "")? {
            match fingerprint(&self.root.join(&name), &metadata) {
                Ok(found) => _ = files.insert(name, found),
                // A link that leads nowhere is of no use to the server either.
                Err(_) if metadata.is_symlink() => {}
                Err(error) => return Err(error.into()),
            }
        }
        if !files.contains_key(&layout.program) {
            let program = layout.program.rsplit('/').next().unwrap_or_default();
            return Err(PinError::Unsupported(format!(
                "its package has no program called {program}"
            )));
        }
        let manifest = Manifest {
            layout,
            files,
            sealed: None,
        };
        (self.state).write_over_damage(&self.manifest_name(), &manifest)?;
        Ok(manifest)
    }

    pub fn manifest(&self) -> Result<Manifest, PinError> {
        let name = self.manifest_name();
        let mut manifest: Manifest = match self.state.read(&name) {
            Ok(Some(manifest)) => manifest,
            Ok(None) | Err(StateError::Damaged { .. }) => {
                return Err(PinError::Damaged("its list of files is lost".to_owned()));
            }
            Err(error) => return Err(error.into()),
        };
        manifest.sealed = fs_err::metadata(self.state.path(&name))?.modified().ok();
        Ok(manifest)
    }

    /// The manifest, if every installed file is still as it was, or has become the server's data.
    pub fn verified(&self) -> Result<Manifest, PinError> {
        if self.unfinished_mark().exists() {
            return Err(PinError::Damaged("its install was cut short".to_owned()));
        }
        let manifest = self.manifest()?;
        for name in manifest.files.keys() {
            let fault = match std::fs::symlink_metadata(self.root.join(name)) {
                Err(_) => "is missing",
                Ok(metadata) if manifest.is_as_installed(&self.root, name, &metadata) => continue,
                Ok(metadata) if manifest.is_data(name, &metadata) => continue,
                Ok(_) => "has changed",
            };
            return Err(PinError::Damaged(format!("{name} {fault}")));
        }
        let layout = &manifest.layout;
        if layout.node_version.is_some()
            && layout.node_folder.as_deref().and_then(node_version) != layout.node_version
        {
            let fault = "the version of Node that it was built for is gone";
            return Err(PinError::Damaged(fault.to_owned()));
        }
        Ok(manifest)
    }

    /// Keeps the tree from being discarded for as long as this process lives.
    pub fn hold(&self) {
        if let Ok(file) = File::open(self.state.path(&self.manifest_name()))
            && file.try_lock_shared().is_ok()
        {
            std::mem::forget(file);
        }
    }

    pub fn is_held(&self) -> bool {
        File::open(self.state.path(&self.manifest_name()))
            .is_ok_and(|file| file.try_lock().is_err())
    }
}

impl Manifest {
    /// Whether the file `name` of the tree at `root` was installed, and has not changed since.
    pub fn is_as_installed(&self, root: &Path, name: &str, metadata: &Metadata) -> bool {
        self.files.get(name).is_some_and(|installed| {
            let is_untouched = !installed.starts_with(LINK) && changed_at(metadata) < self.sealed;
            is_untouched || fingerprint(&root.join(name), metadata).is_ok_and(|it| it == *installed)
        })
    }

    /// Whether a file that is not as installed is the server's data: it is not code, and it is
    /// either new or in the server's own package.
    pub fn is_data(&self, name: &str, metadata: &Metadata) -> bool {
        !is_code(name, metadata) && (!self.files.contains_key(name) || self.is_own(name))
    }

    pub fn is_own(&self, name: &str) -> bool {
        let Layout { modules, own, .. } = &self.layout;
        own.iter().any(|folder| {
            let inside = name.strip_prefix(&format!("{modules}/{folder}/"));
            inside.is_some_and(|inside| !inside.starts_with("node_modules/"))
        })
    }
}

pub fn is_code(name: &str, metadata: &Metadata) -> bool {
    #[cfg(unix)]
    let is_executable = std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0;
    #[cfg(not(unix))]
    let is_executable = false;
    let path = Path::new(name);
    let is_program = path.extension().map_or(is_executable, |extension| {
        (CODE_EXTENSIONS.split(' ')).any(|known| extension.eq_ignore_ascii_case(known))
    });
    is_program || !metadata.is_file() || path.ends_with("package.json")
}

/// The files and links in the folder `below` of `root`, by their path from `root`.
pub fn files_below(root: &Path, below: &str) -> Result<Vec<(String, Metadata)>, PinError> {
    let (start, mut files) = (root.join(below), Vec::new());
    if !start.is_dir() {
        return Ok(files);
    }
    for entry in walkdir::WalkDir::new(start) {
        let path = entry?.into_path();
        // A running server can remove a file between the listing and the look at it.
        let metadata = match fs_err::symlink_metadata(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
            found => found?,
        };
        let parts = path.strip_prefix(root).into_iter().flatten();
        if !metadata.is_dir() {
            let name = Vec::from_iter(parts.map(|part| part.to_string_lossy())).join("/");
            files.push((name, metadata));
        }
    }
    Ok(files)
}

/// The major version of the Node in `folder`, such as `v24`.
pub fn node_version(folder: &Path) -> Option<String> {
    let mut node = Command::new(folder.join("node"));
    let output = node.arg("--version").env_remove("NODE_OPTIONS").output();
    let version = String::from_utf8(output.ok()?.stdout).ok()?;
    Some(version.split_once('.')?.0.to_owned())
}

/// A link counts by the name of the file that it ends at. For a virtual environment's link to its
/// interpreter, that name changes with the minor version of Python.
fn fingerprint(path: &Path, metadata: &Metadata) -> std::io::Result<String> {
    if metadata.is_file() {
        return sha256_of_file(path);
    }
    let target = fs_err::canonicalize(path)?;
    Ok(format!(
        "{LINK}{}",
        target.file_name().unwrap_or_default().display()
    ))
}

/// On Unix this is the time of the inode's last change, which no program can set back.
fn changed_at(metadata: &Metadata) -> Option<SystemTime> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let since = std::time::Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32);
        SystemTime::UNIX_EPOCH.checked_add(since)
    }
    #[cfg(not(unix))]
    metadata.modified().ok()
}
