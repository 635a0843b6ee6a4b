//! A server's confinement as a lock has it.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::approval::Server;
use crate::host::Host;
use crate::launch::confine::{ConfineError, Confinement, follow};
use crate::ops::confine::{Change, plan};
use crate::proxy_args::Launch;
use crate::state::StateRoot;

/// A server's confinement with no path of one machine, for a project's lock file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SharedConfinement {
    pub network: bool,
    /// Each is `./x` below the project, or `~/x`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<String>,
}

/// The server's confinement for the lock file of `project`, if it is confined. Grants outside the
/// project and the home directory belong to one machine, and are left out.
pub fn shared(
    server_id: &str,
    project: &Path,
    host: &Host,
    state: &StateRoot,
) -> Result<Option<SharedConfinement>, ConfineError> {
    let roots = [(".", project), ("~", &host.home)];
    let portable = |path: &PathBuf| {
        let (root, below) = roots.iter().find_map(|(mark, root)| {
            let below = path
                .strip_prefix(root)
                .or(path.strip_prefix(follow(root).real));
            Some((mark, below.ok()?))
        })?;
        Some(format!("{root}/{}", below.to_str()?))
    };
    let list = |paths: &BTreeSet<PathBuf>| {
        Vec::from_iter(BTreeSet::from_iter(paths.iter().filter_map(portable)))
    };
    Ok(
        Confinement::in_force(server_id, state)?.map(|it| SharedConfinement {
            network: it.network,
            read: list(&it.read),
            write: list(&it.write),
        }),
    )
}

impl SharedConfinement {
    /// One sentence that names every grant, with outside text in it.
    pub fn describe(&self) -> String {
        let listed = |verb, paths: &[String]| match paths {
            [] => String::new(),
            _ => format!("; it can also {verb} {}", paths.join(", ")),
        };
        format!(
            "Confined to the system, its code, a private home and what its entry and profile name, {} the network{}{}.",
            if self.network { "with" } else { "without" },
            listed("read", &self.read),
            listed("write", &self.write),
        )
    }
}

/// Confines a server as a lock file says, once a person has agreed to its
/// [`describe`](SharedConfinement::describe). The person's own grants and limits stay.
pub fn adopt(
    shared: &SharedConfinement,
    server: &Server,
    launch: Option<&Launch>,
    project: &Path,
    host: &Host,
    state: &StateRoot,
) -> Result<(), ConfineError> {
    let local = |text: &String| {
        let (root, below) = match text.split_at_checked(2) {
            Some(("./", below)) => (Some(project), below),
            Some(("~/", below)) => (Some(host.home.as_path()), below),
            _ => (None, ""),
        };
        let parts = Path::new(below).components();
        let root = root.filter(|_| parts.clone().all(|it| matches!(it, Component::Normal(_))));
        let path = root.map(|root| PathBuf::from_iter(root.components().chain(parts)));
        // A link in a repository could lead anywhere, whatever the person was shown.
        let is_in_project = |path: &Path| follow(path).real.starts_with(follow(project).real);
        let leaves = |path: &PathBuf| path.starts_with(project) && !is_in_project(path);
        path.filter(|path| !leaves(path))
            .ok_or_else(|| ConfineError::BadGrant {
                path: text.into(),
                reason: "does not stay inside the project or the home directory",
            })
    };
    // What this machine does not have cannot be granted, and the server's error will name it.
    let existing = |paths: &[String]| {
        let paths = paths.iter().map(local).collect::<Result<Vec<_>, _>>();
        paths.map(|paths| Vec::from_iter(paths.into_iter().filter(|path| path.exists())))
    };
    let change = Change {
        read: existing(&shared.read)?,
        write: existing(&shared.write)?,
        network: (!shared.network).then_some(false),
        ..Change::default()
    };
    plan(&change, server, launch, host, state)?.save(&server.id, host, state)
}
