//! A policy that is named relative to its project, so that every clone can use the same entry.

use std::path::{Path, PathBuf};

use crate::client::{Catalog, Scope};
use crate::host::Host;
use crate::state::StateRoot;

/// The file that `--policy` stands for in a proxy that is started in `cwd`. A relative path starts
/// at the nearest folder, from `cwd` upwards, that has both the file and a client's project config.
/// A file of the same name in a subfolder therefore does not replace the project's. If there is no
/// such folder, the path starts at `cwd`.
pub fn locate(path: &Path, cwd: &Path, host: &Host, state: &StateRoot) -> PathBuf {
    let holders: Vec<&Path> = (folders_upwards(cwd, host))
        .filter(|folder| path.is_relative() && folder.join(path).exists())
        .collect();
    if holders.iter().all(|folder| *folder == cwd) {
        return cwd.join(path);
    }
    let catalog = Catalog::load(state);
    let has_config = |folder: &&Path| {
        let files = catalog.clients.iter().flat_map(|client| &client.files);
        files
            .filter(|files| files.scope == Scope::Project)
            .flat_map(|files| files.places(host, folder))
            .any(|(place, project)| project == *folder && !place.existing().is_empty())
    };
    (holders.into_iter().find(has_config).unwrap_or(cwd)).join(path)
}

/// `path` as it is written in a config of `project`, if the file is inside that folder. It has
/// forward slashes, which every system reads.
pub fn relative_to_project(path: &Path, project: &Path) -> Option<PathBuf> {
    let real = |path: &Path| dunce::canonicalize(path).ok();
    let below = match path.strip_prefix(project) {
        Ok(below) => below.to_owned(),
        Err(_) if path.is_relative() => return None,
        Err(_) => real(path)?.strip_prefix(real(project)?).ok()?.to_owned(),
    };
    let parts: Option<Vec<&str>> = below.iter().map(|part| part.to_str()).collect();
    Some(parts?.join("/").into())
}

/// `start` and the folders above it that can be a project's root: those below the home directory,
/// up to the root of a git repository.
pub fn folders_upwards<'p>(start: &'p Path, host: &Host) -> impl Iterator<Item = &'p Path> {
    std::iter::successors(Some(start), |folder| {
        let parent = folder.parent().filter(|_| !folder.join(".git").exists());
        parent.filter(|parent| !host.home.starts_with(parent))
    })
}
