//! Changes which tree a server runs, and discards the trees that nothing needs any more.

use std::path::{Path, PathBuf};

use super::data::{Data, is_newer, is_same, keep, translated};
use super::error::PinError;
use super::lock::Contents;
use super::pin::{Pin, Record, Trial, record_of, stored};
use super::tree::{Manifest, Tree, files_below};
use crate::host::now_ms;
use crate::state::{Lock, StateRoot};

/// Makes `trial` the server's pin, with the data that the server has now. Returns how many files
/// of data were carried over.
pub fn switch(state: &StateRoot, server_id: &str, trial: &Trial) -> Result<usize, PinError> {
    let _lock = lock(state, server_id)?;
    let earlier = record_of(state, server_id)?.filter(|it| it.current.precedes(&trial.pin));
    let tree = Tree::new(state, server_id, trial.pin.tree_name());
    let mut record = Record {
        current: trial.pin.clone(),
        previous: earlier.as_ref().map(|earlier| earlier.current.clone()),
        switched_at_ms: now_ms(),
        origin: earlier.as_ref().and_then(|earlier| earlier.origin.clone()),
        former: None,
    };
    if record
        .previous
        .as_ref()
        .is_some_and(|it| it.tree_name() == tree.name)
    {
        return Ok(0);
    }
    let mut names = Vec::new();
    if trial.pin.lock.contents != Contents::Image {
        let manifest = tree.verified()?;
        let data = Data {
            tree: &tree,
            manifest: &manifest,
        };
        if let Some(earlier) = &earlier {
            let old = Tree::new(state, server_id, earlier.current.tree_name());
            // Without its manifest, the old tree is searched as a runner's install is.
            let old_manifest = old.manifest().ok();
            let place = old.place(old_manifest.as_ref().unwrap_or(&manifest));
            names = match &old_manifest {
                Some(manifest) => {
                    let old = Data {
                        tree: &old,
                        manifest,
                    };
                    (earlier.former.iter())
                        .try_for_each(|it| old.catch_up(it, earlier.switched_at_ms))?;
                    old.files_in(&place.root)?
                }
                None => data.files_of_runner(&place, std::time::SystemTime::now())?,
            };
            record.former = Some(place);
        } else if let Some((place, installed)) = &trial.origin {
            names = data.files_of_runner(place, *installed)?;
            (record.origin, record.former) = (Some(place.clone()), Some(place.clone()));
        }
        (record.former.iter()).try_for_each(|former| data.take_over(former, &names))?;
    }
    state.write(&stored(server_id, "pin.json"), &record)?;
    _ = discard(state, server_id);
    Ok(names.len())
}

/// Lets the server start through its runner again. See [`hand_back`] for the result.
pub fn unpin(state: &StateRoot, server_id: &str) -> Result<Option<PathBuf>, PinError> {
    let left = hand_back(state, server_id)?;
    let _lock = lock(state, server_id)?;
    state.remove(&stored(server_id, "pin.json"))?;
    _ = discard(state, server_id);
    Ok(left)
}

/// Copies a pinned server's data back to its runner's install. If it has data and there is no such
/// install, returns the folder where the data stays.
pub fn hand_back(state: &StateRoot, server_id: &str) -> Result<Option<PathBuf>, PinError> {
    let _lock = lock(state, server_id)?;
    let Some(mut record) = record_of(state, server_id)? else {
        return Ok(None);
    };
    let tree = Tree::new(state, server_id, record.current.tree_name());
    let folder = tree.root.parent().map(Path::to_owned);
    let Ok(manifest) = tree.manifest() else {
        return Ok(folder.filter(|_| tree.root.exists()));
    };
    let data = Data {
        tree: &tree,
        manifest: &manifest,
    };
    let files = data.newest()?;
    let Some(origin) = (record.origin.clone()).filter(|it| it.root.join(&it.modules).is_dir())
    else {
        return Ok(folder.filter(|_| !files.is_empty()));
    };
    for (name, source) in files {
        let target =
            (origin.root).join(translated(&name, &manifest.layout.modules, &origin.modules));
        if is_newer(&source, &target) {
            data.replace(&source, &target)?;
        }
    }
    // If the server is wrapped again, it catches up with what it has written there meanwhile.
    (record.former, record.switched_at_ms) = (Some(origin), now_ms() + 1);
    state.write(&stored(server_id, "pin.json"), &record)?;
    Ok(None)
}

/// Discards the server's trees that are neither pinned, kept for a rollback, nor running.
pub fn discard_unused(state: &StateRoot, server_id: &str) -> Result<(), PinError> {
    let _lock = lock(state, server_id)?;
    discard(state, server_id)
}

fn discard(state: &StateRoot, server_id: &str) -> Result<(), PinError> {
    let pins = record_of(state, server_id)?.map(|it| [Some(it.current), it.previous]);
    let needed = Vec::from_iter(pins.iter().flatten().flatten().map(Pin::tree_name));
    let current = needed
        .first()
        .map(|name| state.path(&stored(server_id, name)));
    for name in state.list(&format!("packages/{server_id}"))? {
        let is_tree = name.len() == 16 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let tree = Tree::new(state, server_id, name);
        if !is_tree || needed.contains(&tree.name) || tree.is_held() {
            continue;
        }
        match tree.manifest() {
            _ if tree.unfinished_mark().exists() => {
                fs_err::remove_dir_all(&tree.root)?;
                fs_err::remove_file(tree.unfinished_mark())?;
            }
            Ok(manifest) => remove_install(&tree, &tree.root, &manifest, current.as_deref())?,
            Err(_) => keep(&tree, &tree.root)?,
        }
        state.remove(&tree.manifest_name())?;
    }
    Ok(())
}

/// Removes the copy of `tree` at `root`. Whatever was not installed there is kept, unless the tree
/// at `successor` has the same.
pub fn remove_install(
    tree: &Tree<'_>,
    root: &Path,
    manifest: &Manifest,
    successor: Option<&Path>,
) -> Result<(), PinError> {
    for (name, metadata) in files_below(root, "")? {
        let path = root.join(&name);
        if metadata.is_file()
            && !name.ends_with(".pyc")
            && !manifest.is_as_installed(root, &name, &metadata)
            && !successor.is_some_and(|successor| is_same(&path, &successor.join(&name)))
        {
            // A name that is not Unicode fails here, and the tree then stays.
            keep(tree, &path)?;
        }
    }
    Ok(fs_err::remove_dir_all(root)?)
}

/// The lock that is held while a server's trees or its pin change. A launch never waits for it.
pub fn lock(state: &StateRoot, server_id: &str) -> Result<Lock, PinError> {
    Ok(state.lock(&format!("packages-{server_id}"))?)
}
