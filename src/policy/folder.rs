//! Whether a path stays under a folder, however a server resolves it.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::host::Os;

const MAX_PATH_SIZE: usize = 4096;
/// Linux gives up after as many.
const MAX_LINKS: u32 = 40;

/// A folder as a policy names it: absolute, under `~`, or relative to the policy's own folder.
#[derive(Clone, Debug)]
pub struct Folder(String);

/// What a [`Folder`] is relative to.
pub struct Base {
    pub os: Os,
    pub home: PathBuf,
    pub policy_folder: PathBuf,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    /// Only the server could say where the path leads.
    Unclear,
    Outside,
    Excluded,
}

impl FromStr for Folder {
    type Err = String;

    fn from_str(text: &str) -> Result<Folder, String> {
        let mut parts = text.split(['/', '\\']);
        let first = parts.next().unwrap_or_default();
        if text.is_empty() || text.contains(char::is_control) {
            Err(format!(
                r"{text:?} is not a folder; write each backslash twice, as \\"
            ))
        } else if text.contains(['*', '?']) {
            Err(format!(
                "{text:?} has a wildcard; name the folder alone, which covers all below it"
            ))
        } else if first.starts_with(['$', '%'])
            || text.contains("${")
            || (first.starts_with('~') && first != "~")
        {
            Err(format!(
                "{text:?} is not expanded; write the path out, or start it with ~/"
            ))
        } else {
            Ok(Folder(text.to_owned()))
        }
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Folder {
    /// The folder as it is written, and where its links lead now.
    fn spellings(&self, base: &Base) -> impl Iterator<Item = PathBuf> + use<> {
        let path = match Path::new(&self.0).strip_prefix("~") {
            Ok(rest) => base.home.join(rest),
            Err(_) => base.policy_folder.join(&self.0),
        };
        let written = tidy(&path);
        real_path(&written).into_iter().chain([written])
    }
}

/// Checks that `path` is in one of `under` and in none of `not_under`.
pub fn admit(
    path: &str,
    under: &[Folder],
    not_under: &[Folder],
    base: &Base,
) -> Result<(), Refusal> {
    if path.len() > MAX_PATH_SIZE {
        return Err(Refusal::Unclear);
    }
    let spell = |folders: &[Folder]| -> Vec<_> {
        folders
            .iter()
            .flat_map(|folder| folder.spellings(base))
            .collect()
    };
    let (under, not_under) = (spell(under), spell(not_under));
    let place = |path: &Path| {
        // A Mac's volumes may or may not ignore case, so there each doubt goes against the call.
        if not_under
            .iter()
            .any(|folder| contains(folder, path, base.os != Os::Linux))
        {
            Err(Refusal::Excluded)
        } else if under
            .iter()
            .any(|folder| contains(folder, path, base.os == Os::Windows))
        {
            Ok(())
        } else {
            Err(Refusal::Outside)
        }
    };
    for reading in readings(path) {
        let path = Path::new(&reading);
        if !path.is_absolute()
            || reading.contains('\0')
            || (base.os == Os::Windows && has_alias(path))
        {
            return Err(Refusal::Unclear);
        }
        // The text is judged before the disk is touched. Merely looking at a network path makes
        // Windows connect to it, and `/proc/self` leads elsewhere for the server than for us.
        let tidied = tidy(path);
        place(&tidied)?;
        // Node drops `a/..` from the text, while the system first follows `a` if it is a link.
        for path in std::iter::once(&*tidied).chain((tidied != path).then_some(path)) {
            place(&real_path(path).ok_or(Refusal::Unclear)?)?;
        }
    }
    match path.contains(char::REPLACEMENT_CHARACTER) {
        // This may stand for a lone surrogate, which each language turns into other bytes.
        true => Err(Refusal::Unclear),
        false => Ok(()),
    }
}

/// The path itself, and what it becomes in a server that decodes it, trims it or takes a backslash
/// for a slash.
fn readings(path: &str) -> Vec<String> {
    let rewrites: [fn(&str) -> String; 3] = [
        |path| percent_decode_str(path).decode_utf8_lossy().into(),
        |path| path.trim().to_owned(),
        |path| path.replace('\\', "/"),
    ];
    let mut readings = vec![path.to_owned()];
    for rewrite in rewrites {
        let changed = |path: &String| Some(rewrite(path)).filter(|new| new != path);
        readings.extend(readings.iter().filter_map(changed).collect::<Vec<_>>());
    }
    readings
}

/// Windows drops a name's last dots and spaces, and reads a colon as the start of a stream's name.
fn has_alias(path: &Path) -> bool {
    path.components().any(|part| {
        let name = part.as_os_str().to_string_lossy();
        matches!(part, Component::Normal(_)) && (name.ends_with(['.', ' ']) || name.contains(':'))
    })
}

fn contains(folder: &Path, path: &Path, ignore_case: bool) -> bool {
    let lower = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    path.starts_with(folder) || (ignore_case && lower(path).starts_with(lower(folder)))
}

/// `path` without `.` and `..`, going by its text alone.
fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(tidied.pop()),
            _ => tidied.push(part),
        }
    }
    tidied
}

/// Where an absolute `path` leads, even if its end does not exist yet, as for a file about to be
/// written. A loop of links gives `None`.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    resolve(path, &mut 0)
}

/// `links` counts the dangling links that were followed.
fn resolve(path: &Path, links: &mut u32) -> Option<PathBuf> {
    if let Ok(real) = dunce::canonicalize(path) {
        return Some(real);
    }
    let mut walked = PathBuf::new();
    for part in path.components() {
        let Component::Normal(name) = part else {
            walked = tidy(&walked.join(part));
            continue;
        };
        let next = walked.join(name);
        walked = match next.symlink_metadata().map(|entry| entry.is_symlink()) {
            Ok(true) if *links == MAX_LINKS => return None,
            Ok(true) => {
                *links += 1;
                resolve(&walked.join(next.read_link().ok()?), links)?
            }
            // This gives the name as the disk spells it, which case and short names may not.
            Ok(false) => dunce::canonicalize(&next).unwrap_or(next),
            Err(_) => next,
        };
    }
    Some(walked)
}
