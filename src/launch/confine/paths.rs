//! The lists of `paths.toml`, and the following of links.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;

use crate::client::Template;
use crate::host::Host;

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paths {
    pub system: Vec<Template>,
    pub devices: Vec<Template>,
    pub user_sockets: Vec<Template>,
    pub host_sockets: Vec<Template>,
    pub toolchains: Vec<Template>,
    pub version_files: Vec<String>,
    pub browser: Vec<Template>,
    pub display_sockets: Vec<Template>,
    pub npm_settings: Vec<Template>,
    pub python_settings: Vec<Template>,
    pub read_only: Vec<Template>,
    pub closed: Vec<Template>,
}

pub static PATHS: LazyLock<Paths> = LazyLock::new(|| {
    toml_edit::de::from_str(include_str!("paths.toml")).expect("the file is tested")
});

/// Where `templates` lead on `host`, with the working directory as the project.
pub fn places(templates: &[Template], host: &Host) -> Vec<PathBuf> {
    let places = templates.iter().filter_map(|it| it.place(host, &host.cwd));
    places.flat_map(|place| place.paths()).collect()
}

/// Where a path leads, whether or not anything is there yet.
pub struct Followed {
    pub real: PathBuf,
    /// The place of each link on the way.
    pub links: Vec<PathBuf>,
}

pub fn follow(path: &Path) -> Followed {
    let (mut real, mut links) = (PathBuf::new(), Vec::new());
    let mut rest = Vec::from_iter(path.iter().rev().map(OsString::from));
    while let Some(part) = rest.pop() {
        if part == ".." {
            real.pop();
        } else if part != "." {
            real.push(part);
            if let (Ok(target), ..MAX_LINKS) = (std::fs::read_link(&real), links.len()) {
                links.push(real.clone());
                real.pop();
                rest.extend(target.iter().rev().map(OsString::from));
            }
        }
    }
    Followed { real, links }
}

/// Whether `path` is the home directory, or a folder above it.
pub fn holds_home(path: &Path, host: &Host) -> bool {
    follow(&host.home).real.starts_with(follow(path).real)
}

/// The entries of a folder. One that cannot be listed has none.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}
