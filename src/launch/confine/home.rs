//! A confined server's private home, and the variables that lead it there.
//!
//! What it is granted below the user's home appears at the same place in the private one, as a link.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::paths::follow;
use super::reach::Reach;
use super::rules::{Access, Origin};
use crate::host::Host;
use crate::launch::spec::LaunchSpec;

/// The variables that move parts of a home, with the usual place of each.
const MOVED_FOLDERS: [(&str, &str); 4] = [
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];
/// The caches that a setting could move back out of the private home.
const CACHES: [(&str, &str); 3] = [
    ("npm_config_cache", ".npm"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("UV_CACHE_DIR", ".cache/uv"),
];

pub struct PrivateHome {
    /// Its path, which has no link in it.
    pub path: PathBuf,
    /// The place of each link in it, and the link's target.
    links: Vec<(PathBuf, PathBuf)>,
    /// The place of each copy in it, its original, and its text.
    copies: Vec<(PathBuf, PathBuf, String)>,
}

impl PrivateHome {
    pub fn new(path: PathBuf, reach: &Reach, host: &Host) -> PrivateHome {
        let place = |original: &Path| {
            let moved = MOVED_FOLDERS
                .iter()
                .filter_map(|(name, usual)| Some((Path::new(host.var(name)?), path.join(usual))));
            let mut roots = moved.chain([(host.home.as_path(), path.clone())]);
            let place = roots.find_map(|(from, to)| {
                let below = original.strip_prefix(from).ok()?;
                Some(PathBuf::from_iter(to.iter().chain(below)))
            });
            place.filter(|place| *place != path && place.iter().all(|part| part != ".."))
        };
        let linked = reach.grants.iter().filter(|grant| {
            !matches!(grant.origin, Origin::Code | Origin::Private)
                && grant.access != Access::Connect
        });
        let mut links =
            Vec::from_iter(linked.filter_map(|it| Some((place(&it.path)?, it.path.clone()))));
        links.sort();
        let copies = (reach.settings.iter())
            .filter_map(|it| Some((place(&it.path)?, it.path.clone(), it.text.clone())))
            .filter(|(place, ..)| links.iter().all(|(link, _)| !place.starts_with(link)))
            .collect();
        PrivateHome {
            path,
            links,
            copies,
        }
    }

    /// Points `spec` at this home and at the private folder `temporary`.
    pub fn apply(&self, spec: &mut LaunchSpec, temporary: &Path, host: &Host) {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        for value in spec.env.values_mut() {
            let copy = self
                .copies
                .iter()
                .find(|(_, original, _)| original == Path::new(value));
            if let Some((place, ..)) = copy {
                *value = text(place);
            }
        }
        let replaced = MOVED_FOLDERS.iter().chain(&CACHES).map(|(name, _)| *name);
        let replaced = Vec::from_iter(replaced.chain(["TMP", "TEMP"]));
        (spec.env).retain(|name, _| !replaced.iter().any(|it| it.eq_ignore_ascii_case(name)));
        let own = [
            ("HOME", self.path.clone()),
            ("TMPDIR", temporary.to_owned()),
        ];
        let caches = CACHES.map(|(name, place)| (name, self.path.join(place)));
        (spec.env).extend(
            own.iter()
                .chain(&caches)
                .map(|(name, path)| (name.to_string(), text(path))),
        );
        // A server that expands `~` by itself would now get the private home.
        for word in &mut spec.args {
            if let Ok(below) = Path::new(word).strip_prefix("~") {
                *word = PathBuf::from_iter(host.home.iter().chain(below)).into();
            }
        }
    }

    /// Makes the links and the copies. The server controls this folder, so whatever it has put in
    /// the way only costs it that file.
    pub fn furnish(&self) {
        for (place, target) in &self.links {
            if follow(place).real != follow(target).real {
                _ = self.make_room(place).and_then(|_| link(place, target));
            }
        }
        for (place, _, text) in &self.copies {
            let is_current = place.symlink_metadata().is_ok_and(|it| it.is_file())
                && crate::client::read_text(place).is_ok_and(|present| present == *text);
            if !is_current {
                _ = self.make_room(place).and_then(|folder| {
                    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
                    staged.write_all(text.as_bytes())?;
                    Ok(staged.into_temp_path().persist(place)?)
                });
            }
        }
    }

    /// Makes the folder of `place`, unless a link leads it out of this home.
    fn make_room<'p>(&self, place: &'p Path) -> io::Result<&'p Path> {
        let folder = place
            .parent()
            .filter(|it| follow(it).real.starts_with(&self.path));
        let folder = folder.ok_or(io::ErrorKind::PermissionDenied)?;
        std::fs::create_dir_all(folder).map(|()| folder)
    }
}

/// What the server made at `place` before it was granted the real thing is moved aside.
fn link(place: &Path, target: &Path) -> io::Result<()> {
    _ = std::fs::rename(place, place.with_added_extension("private"));
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, place);
    #[cfg(windows)]
    return std::os::windows::fs::symlink_dir(target, place);
}
