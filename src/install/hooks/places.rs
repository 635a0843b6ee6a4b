//! The files in which a client looks for hooks.

use std::path::PathBuf;

use crate::client::{Client, Config, Hooks, Scope};
use crate::host::Host;

/// The files of `scope`, whether or not they exist, in the order in which they are chosen.
pub fn places(hooks: &Hooks, scope: Scope, host: &Host) -> Vec<PathBuf> {
    let paths = match scope {
        Scope::User => &hooks.user,
        Scope::Project => &hooks.project,
    };
    let places = paths.iter().filter_map(|path| path.place(host, &host.cwd));
    places.map(|place| place.pattern()).collect()
}

/// Whether the user has this client. A project's config says nothing of that.
pub fn is_installed(client: &Client, configs: &[Config], host: &Host) -> bool {
    let is_its = |config: &Config| {
        config.scope == Scope::User && config.client().is_some_and(|reader| reader.id == client.id)
    };
    let has_folder = |hooks: &Hooks| {
        let place = |path: &PathBuf| match hooks.is_own_file {
            true => path.exists(),
            false => path.parent().is_some_and(|folder| folder.is_dir()),
        };
        places(hooks, Scope::User, host).iter().any(place)
    };
    configs.iter().any(is_its) || client.hooks.as_ref().is_some_and(has_folder)
}
