//! The files that a server writes inside its own package. They follow it from one install to the
//! next. Nothing here deletes one: a file that must give way moves to the folder `kept`.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::error::PinError;
use super::lock::PackageLock;
use super::pin::{Place, stored};
use super::tree::{Manifest, Tree, files_below, is_code};
use super::wanted::is_name;
use crate::digest::sha256_of_file;
use crate::host::now_ms;

/// A server that keeps a file in its package, unless a variable names another place. Such a file
/// lives in the folder `data` instead, so the tree can stay read-only and all versions share it.
struct Relocatable {
    package: &'static str,
    /// The folder in the tree where it keeps the file.
    folder: &'static str,
    variable: &'static str,
    /// The file's name, and then its name in earlier versions.
    names: [&'static str; 2],
}

const RELOCATABLE: [Relocatable; 1] = [Relocatable {
    package: "@modelcontextprotocol/server-memory",
    folder: "node_modules/@modelcontextprotocol/server-memory/dist/",
    variable: "MEMORY_FILE_PATH",
    names: ["memory.jsonl", "memory.json"],
}];

/// The data of the server that runs from one tree.
pub struct Data<'a> {
    pub tree: &'a Tree<'a>,
    pub manifest: &'a Manifest,
}

impl Data<'_> {
    /// The names of the data files in the tree, or in another copy of it at `root`.
    pub fn files_in(&self, root: &Path) -> Result<Vec<String>, PinError> {
        let files = files_below(root, "")?
            .into_iter()
            .filter(|(name, metadata)| {
                self.manifest.is_data(name, metadata)
                    && !self.manifest.is_as_installed(root, name, metadata)
            });
        Ok(files.map(|(name, _)| name).collect())
    }

    /// The names of the data files in a runner's install, which was finished at `installed`.
    pub fn files_of_runner(
        &self,
        place: &Place,
        installed: SystemTime,
    ) -> Result<Vec<String>, PinError> {
        self.own_files(place, |name, metadata| {
            !self.manifest.files.contains_key(name) || is_after(metadata, installed)
        })
    }

    /// Makes the files `names` of `from` the tree's data, in place of any that it has.
    pub fn take_over(&self, from: &Place, names: &[String]) -> Result<(), PinError> {
        // A database must not meet the journal of another, so all of the tree's own data gives way.
        let mut stale = self.files_in(&self.tree.root)?;
        for name in names {
            let (source, here) = (from.root.join(name), self.name_here(from, name));
            let target = self.tree.root.join(&here);
            let was_data = stale.contains(&here);
            stale.retain(|other| *other != here);
            if was_data {
                self.replace(&source, &target)?;
            } else {
                copy(&source, &target, None)?;
            }
            if let Some(shared) = self.relocated(&here).filter(|it| is_newer(&source, it)) {
                self.replace(&source, &shared)?;
            }
        }
        (stale.iter())
            .filter(|name| !self.manifest.files.contains_key(*name))
            .try_for_each(|name| keep(self.tree, &self.tree.root.join(name)))
    }

    /// Takes what a server that was still running has written to `former` since the switch, unless
    /// the file has changed here too. The copy is dated to the switch, so this can happen again.
    pub fn catch_up(&self, former: &Place, switched_at_ms: u64) -> Result<(), PinError> {
        let switched = SystemTime::UNIX_EPOCH + Duration::from_millis(switched_at_ms);
        for name in self.own_files(former, |_, metadata| is_after(metadata, switched))? {
            let (source, here) = (former.root.join(&name), self.name_here(former, &name));
            let installed = self.manifest.files.get(&here);
            // If the runner has reinstalled the package, its new files are no data of the server's.
            if installed.is_some() && was_reinstalled(former, self.manifest, switched) {
                continue;
            }
            for target in [Some(self.tree.root.join(&here)), self.relocated(&here)]
                .iter()
                .flatten()
            {
                let is_in_use = target.metadata().is_ok_and(|it| is_after(&it, switched));
                if !is_in_use && !is_same(&source, target) {
                    copy(&source, target, Some(switched))?;
                }
            }
        }
        Ok(())
    }

    /// Every data file, by its name in the tree, with the place of its newest copy.
    pub fn newest(&self) -> Result<BTreeMap<String, PathBuf>, PinError> {
        let in_tree = self.files_in(&self.tree.root)?.into_iter();
        let mut files =
            BTreeMap::from_iter(in_tree.map(|it| (it.clone(), self.tree.root.join(it))));
        let is_installed = |known: &&Relocatable| self.tree.root.join(known.folder).is_dir();
        for known in RELOCATABLE.iter().filter(is_installed) {
            for (name, _) in files_below(&self.shared_folder(), "")? {
                let (path, name) = (
                    self.shared_folder().join(&name),
                    known.folder.to_owned() + &name,
                );
                if files.get(&name).is_none_or(|other| is_newer(&path, other)) {
                    files.insert(name, path);
                }
            }
        }
        Ok(files)
    }

    /// Copies `source` over the data file `target`, which is kept if it differs.
    pub fn replace(&self, source: &Path, target: &Path) -> Result<(), PinError> {
        if target.exists() && !is_same(source, target) {
            copy(target, &kept_path(self.tree, target)?, None)?;
        }
        copy(source, target, None)
    }

    /// Points a relocatable server at the folder `data`, unless `env` names a place outside its package.
    pub fn relocate(
        &self,
        lock: &PackageLock,
        env: &mut BTreeMap<String, String>,
    ) -> Result<(), PinError> {
        for known in RELOCATABLE
            .iter()
            .filter(|known| known.package == lock.name)
        {
            let chosen = env.get(known.variable).filter(|value| !value.is_empty());
            let existing =
                (known.names.into_iter()).find(|it| self.shared_folder().join(it).exists());
            let name = chosen.map_or(existing.unwrap_or(known.names[0]), |value| {
                value.trim_start_matches("./")
            });
            if is_name(name) {
                let folder = (self.tree.state).create_dir(&stored(self.tree.server_id, "data"))?;
                let path = folder.join(name).to_string_lossy().into_owned();
                env.insert(known.variable.to_owned(), path);
            }
        }
        Ok(())
    }

    pub fn shared_folder(&self) -> PathBuf {
        self.tree.state.path(&stored(self.tree.server_id, "data"))
    }

    fn relocated(&self, name: &str) -> Option<PathBuf> {
        let inside = RELOCATABLE
            .iter()
            .find_map(|it| name.strip_prefix(it.folder));
        inside.map(|inside| self.shared_folder().join(inside))
    }

    fn name_here(&self, from: &Place, name: &str) -> String {
        translated(name, &from.modules, &self.manifest.layout.modules)
    }

    /// The files in the server's own package at `place` that are not code, and that `is_wanted`
    /// accepts by their name in this tree.
    fn own_files(
        &self,
        place: &Place,
        is_wanted: impl Fn(&str, &Metadata) -> bool,
    ) -> Result<Vec<String>, PinError> {
        let mut names = Vec::new();
        for folder in &self.manifest.layout.own {
            for (name, metadata) in
                files_below(&place.root, &format!("{}/{folder}", place.modules))?
            {
                let here = self.name_here(place, &name);
                if self.manifest.is_own(&here)
                    && !is_code(&name, &metadata)
                    && is_wanted(&here, &metadata)
                {
                    names.push(name);
                }
            }
        }
        Ok(names)
    }
}

/// What `name` is called in an install whose modules are in `to` instead of `from`. The two differ
/// where the versions of Python do.
pub fn translated(name: &str, from: &str, to: &str) -> String {
    let [from, to] = [from, to].map(|it| &it[..it.rfind('/').map_or(0, |at| at + 1)]);
    (name.strip_prefix(from)).map_or_else(|| name.to_owned(), |rest| format!("{to}{rest}"))
}

/// Moves a file or a folder to `kept`.
pub fn keep(tree: &Tree<'_>, path: &Path) -> Result<(), PinError> {
    Ok(fs_err::rename(path, kept_path(tree, path)?)?)
}

/// A free place for `path` under `kept`, in a folder that is named after the time.
fn kept_path(tree: &Tree<'_>, path: &Path) -> Result<PathBuf, PinError> {
    let time = jiff::Timestamp::from_millisecond(now_ms() as i64).unwrap_or_default();
    let (time, folder) = (time.strftime("%Y%m%d-%H%M%S"), tree.root.with_file_name(""));
    let name = path.file_name().map(Path::new);
    let name = path.strip_prefix(&folder).ok().or(name).unwrap_or(path);
    let mut places = (1..).map(|n| folder.join(format!("kept/{time}-{n}")).join(name));
    let place = places
        .find(|it| it.symlink_metadata().is_err())
        .unwrap_or_default();
    place.parent().map_or(Ok(()), fs_err::create_dir_all)?;
    Ok(place)
}

fn was_reinstalled(place: &Place, manifest: &Manifest, since: SystemTime) -> bool {
    manifest.layout.own.iter().any(|folder| {
        let package = place.root.join(&place.modules).join(folder);
        (package.join("package.json").metadata()).is_ok_and(|it| is_after(&it, since))
    })
}

fn is_after(metadata: &Metadata, time: SystemTime) -> bool {
    metadata.modified().is_ok_and(|modified| modified > time)
}

/// Whether `path` was written later than `other`, or `other` is missing.
pub fn is_newer(path: &Path, other: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    modified(path) > modified(other)
}

pub fn is_same(path: &Path, other: &Path) -> bool {
    let digests = sha256_of_file(path).and_then(|one| Ok((one, sha256_of_file(other)?)));
    digests.is_ok_and(|(one, other)| one == other)
}

/// Replaces `target` atomically and durably. The copy has the time `dated`, or else that of `source`.
fn copy(source: &Path, target: &Path, dated: Option<SystemTime>) -> Result<(), PinError> {
    let folder = target.with_file_name("");
    fs_err::create_dir_all(&folder)?;
    let (mut original, mut staged) = (
        fs_err::File::open(source)?,
        tempfile::NamedTempFile::new_in(&folder)?,
    );
    let metadata = original.metadata()?;
    std::io::copy(&mut original, &mut staged)?;
    let file = staged.as_file();
    file.set_modified(dated.map_or_else(|| metadata.modified(), Ok)?)?;
    file.set_permissions(metadata.permissions())?;
    file.sync_all()?;
    staged.persist(target).map_err(std::io::Error::from)?;
    Ok(crate::state::sync_dir(&folder)?)
}
