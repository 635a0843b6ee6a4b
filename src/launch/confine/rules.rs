//! Turns what a server is granted into rules for the kernel.
//!
//! Landlock cannot deny anything inside a folder that it allows. A granted folder that holds a
//! protected path is therefore split: it can be listed, and its other entries are allowed one by one.

use std::path::{Path, PathBuf};

use super::paths::{Followed, PATHS, children, follow, places};
use super::record::RECORDS;
use crate::client::{Catalog, Scope};
use crate::host::Host;
use crate::state::StateRoot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Connecting to sockets, and nothing else.
    Connect,
    /// Listing folders.
    List,
    /// Listing, reading and executing.
    Read,
    /// Everything but connecting to sockets.
    Write,
    Full,
}

/// Why a server gets a path, which decides how much the grant can open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Every server gets it. It never includes the home directory.
    System,
    /// It holds the server's code or its interpreter.
    Code,
    /// The server's entry or its profile names it.
    Named,
    /// A person granted it. It opens a protected path at or above it.
    Person,
    /// We keep it for this server.
    Private,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    /// An absolute path, which may have links in it.
    pub path: PathBuf,
    pub access: Access,
    pub origin: Origin,
}

/// What is allowed at and below a path that has no link in it.
#[derive(Clone, Debug)]
pub struct Rule {
    pub path: PathBuf,
    pub access: Access,
}

/// The paths that a grant of a folder above them leaves out. Their links have been followed.
pub struct Protected {
    closed: Vec<PathBuf>,
    read_only: Vec<PathBuf>,
    pub home: PathBuf,
    pub state: PathBuf,
}

/// The rules, and each grant that is in force with the access that it really gives.
pub struct Resolved {
    pub rules: Vec<Rule>,
    pub grants: Vec<Grant>,
}

impl Access {
    pub fn writes(self) -> bool {
        matches!(self, Access::Write | Access::Full)
    }
}

impl Protected {
    pub fn new(host: &Host, state: &StateRoot) -> Protected {
        let mut closed = places(&PATHS.closed, host);
        // A dotfile manager links single files, such as `~/.aws/credentials`, to its own folder.
        let linked = closed.iter().flat_map(|folder| children(folder));
        let linked = linked.filter(|path| path.is_symlink());
        let linked = Vec::from_iter(linked.map(|path| follow(&path).real));
        closed.extend(
            linked
                .into_iter()
                .filter(|real| real.starts_with(&host.home)),
        );
        closed.extend(client_configs(host, state));
        let default_root = StateRoot::under_home(&host.home);
        closed.extend([state.root(), default_root.root()].map(Path::to_owned));
        closed.push(state.path(RECORDS));
        let read_only = [&PATHS.read_only, &PATHS.toolchains].map(|list| places(list, host));
        let with_links = |paths: Vec<PathBuf>| {
            let followed = paths.iter().map(|path| follow(path));
            Vec::from_iter(followed.flat_map(|it| it.links.into_iter().chain([it.real])))
        };
        Protected {
            closed: with_links(closed),
            read_only: with_links(read_only.concat()),
            home: follow(&host.home).real,
            state: follow(state.root()).real,
        }
    }

    pub fn is_closed(&self, real: &Path) -> bool {
        self.closed.iter().any(|it| real.starts_with(it))
    }

    /// Whether no grant can open `real`.
    pub fn is_sealed(&self, real: &Path) -> bool {
        real.starts_with(self.state.join(RECORDS))
    }

    /// Whether a grant to write in `real` is split, so that nothing new can be made directly in it.
    pub fn splits(&self, real: &Path) -> bool {
        (self.closed.iter().chain(&self.read_only)).any(|it| is_below(it, real))
    }

    pub fn resolve(&self, grants: &[Grant]) -> Resolved {
        let followed = grants.iter().map(|grant| (grant, follow(&grant.path)));
        let followed = Vec::from_iter(followed.filter(|(_, it)| it.real.exists()));
        let writable = followed.iter().filter(|(grant, _)| grant.access.writes());
        let writable = Vec::from_iter(writable.map(|(_, it)| it.real.as_path()));
        let (mut rules, mut grants) = (Vec::new(), Vec::new());
        for (grant, Followed { real, links }) in &followed {
            // The server itself could have made such a link, to widen its next start. A virtual
            // environment has to be followed to its interpreter, and code is only ever read.
            let is_planted = |link: &PathBuf| {
                !self.splits(link.parent().unwrap_or(link))
                    && writable.iter().any(|folder| link.starts_with(folder))
            };
            let is_diverted = links.iter().any(is_planted) && grant.origin != Origin::Code;
            if let Some(access) = self.access(grant, real).filter(|_| !is_diverted) {
                let outside = (grant.origin == Origin::System).then_some(&self.home);
                self.split(real, access, outside, &mut rules);
                grants.push(Grant {
                    access,
                    ..(*grant).clone()
                });
            }
        }
        Resolved { rules, grants }
    }

    /// What `grant` gives at `real`, which is where it leads.
    fn access(&self, grant: &Grant, real: &Path) -> Option<Access> {
        let is_read_only = || self.read_only.iter().any(|it| real.starts_with(it));
        Some(match grant.origin {
            _ if self.is_sealed(real) => return None,
            Origin::Named | Origin::Code | Origin::System if self.is_closed(real) => return None,
            Origin::System if real == self.home => return None,
            Origin::Code if grant.access != Access::List && self.home.starts_with(real) => {
                return None;
            }
            Origin::Named if grant.access.writes() && is_read_only() => Access::Read,
            Origin::Named | Origin::Person if is_socket(real) => Access::Full,
            _ => grant.access,
        })
    }

    /// Adds the rules that give `access` to `path`, less what is protected below it and `outside`.
    fn split(&self, path: &Path, access: Access, outside: Option<&PathBuf>, rules: &mut Vec<Rule>) {
        let read_only = self.read_only.iter().filter(|_| access.writes());
        let mut holes = self.closed.iter().chain(outside).chain(read_only);
        let is_split = access != Access::List && holes.any(|hole| is_below(hole, path));
        // Listing reaches all the way down, so a system folder above the home does not get it.
        if !(is_split && (outside.is_some() || access == Access::Connect)) {
            rules.push(Rule {
                path: path.to_owned(),
                access: if is_split { Access::List } else { access },
            });
        }
        for child in is_split.then(|| children(path)).into_iter().flatten() {
            if !(child.is_symlink() || self.closed.contains(&child) || outside == Some(&child)) {
                let is_read_only = access.writes() && self.read_only.contains(&child);
                let access = if is_read_only { Access::Read } else { access };
                self.split(&child, access, outside, rules);
            }
        }
    }
}

fn is_below(path: &Path, folder: &Path) -> bool {
    path != folder && path.starts_with(folder)
}

pub fn is_socket(path: &Path) -> bool {
    #[cfg(unix)]
    let is_socket = |kind| std::os::unix::fs::FileTypeExt::is_socket(&kind);
    #[cfg(not(unix))]
    let is_socket = |_| false;
    path.metadata().is_ok_and(|it| is_socket(it.file_type()))
}

/// The configs that apply wherever the user is, including those that do not exist yet. An
/// administrator's are part of the system, and a plugin's folder may hold the server's code.
fn client_configs(host: &Host, state: &StateRoot) -> Vec<PathBuf> {
    let (catalog, mut configs) = (Catalog::load(state), Vec::new());
    let kinds = catalog.clients.iter().flat_map(|client| &client.files);
    let templates = kinds.filter(|files| files.scope == Scope::User);
    for template in templates.flat_map(|files| &files.paths) {
        let place = template.place(host, &host.home);
        if let Some(place) = place.filter(|_| !template.text.starts_with('/')) {
            configs.extend(place.paths());
        }
    }
    configs.retain(|path| !path.is_dir());
    configs
}
