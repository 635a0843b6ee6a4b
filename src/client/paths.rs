//! The paths in a client's file, and where they lead on this machine.

use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::host::{Host, Os};

/// A path such as `~/.cursor/mcp.json` or `windows:${APPDATA}/x/*.json`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Template {
    pub os: Option<Os>,
    /// As written, less the system.
    pub text: String,
}

/// Where a template leads: a folder, and a path below it that may have wildcards.
pub struct Place {
    base: PathBuf,
    below: String,
}

impl TryFrom<String> for Template {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Template, Self::Error> {
        let systems = [
            ("linux:", Os::Linux),
            ("macos:", Os::Mac),
            ("windows:", Os::Windows),
        ];
        let marked = systems
            .iter()
            .find_map(|(mark, os)| Some((Some(*os), text.strip_prefix(mark)?)));
        let (os, text) = marked.unwrap_or((None, &text));
        let text = text.replace('\\', "/");
        let is_rooted = ["~/", "./", "<app>/", "<plugin>/", "/"]
            .iter()
            .any(|root| text.starts_with(root))
            || (text.starts_with("${") && text.contains('}'))
            || text.get(1..3) == Some(":/");
        match is_rooted {
            true => Ok(Template { os, text }),
            false => Err("a path must be absolute, or start with ~/, ./, <app>/ or ${VARIABLE}"),
        }
    }
}

impl Template {
    /// Whether it is relative to a project's folder.
    pub(super) fn is_in_project(&self) -> bool {
        self.text.starts_with("./")
    }

    /// Where it leads, unless it does not apply on `host`. `./` and `<plugin>/` stand for `project`.
    pub fn place(&self, host: &Host, project: &Path) -> Option<Place> {
        if self.os.is_some_and(|os| os != host.os) {
            return None;
        }
        resolve(&self.text, host, project)
    }

    /// How many of the last parts of `path` it matches, and whether those are all that it has.
    pub(super) fn resemblance(&self, path: &Path) -> (usize, bool) {
        let below = split_root(&self.text).1;
        let parts = || below.rsplit('/').filter(|part| !part.is_empty());
        let matches = |(part, name): &(&str, &std::ffi::OsStr)| {
            glob::Pattern::new(part).is_ok_and(|part| part.matches(&name.to_string_lossy()))
        };
        let count = parts().zip(path.iter().rev()).take_while(matches).count();
        match parts().next() {
            Some(_) if count == parts().count() => (count, true),
            // An extension alone says nothing about the client.
            Some(name) if count == 1 && name.starts_with('*') => (0, false),
            // Nor does a wildcard, which any folder matches.
            _ => (
                parts().take(count).filter(|part| *part != "*").count(),
                false,
            ),
        }
    }
}

impl Place {
    /// The path, with any wildcards as they are written.
    pub fn pattern(&self) -> PathBuf {
        self.below(self.base.clone())
    }

    /// The folders that exist there.
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        let found = self.matches().flatten();
        found.filter(|path| path.is_dir()).collect()
    }

    /// The files that exist there. A broken link counts, so that it gets reported, and so does a
    /// folder of the user's that cannot be entered, as `FOLDER/.`.
    pub fn existing(&self) -> Vec<PathBuf> {
        let is_system = self.base.parent().is_none();
        let closed_folder = |path: &Path, error: &io::Error| {
            (!is_system && error.kind() == io::ErrorKind::PermissionDenied).then_some(())?;
            Some(path.ancestors().find(|folder| folder.exists())?.join("."))
        };
        if !self.below.contains('*') {
            let path = self.pattern();
            return Vec::from_iter(match path.symlink_metadata() {
                Ok(_) => Some(path),
                Err(error) => closed_folder(&path, &error),
            });
        }
        let counted = self.matches().filter_map(|found| match found {
            Ok(found) => (!found.is_dir()).then_some(found),
            Err(failed) => closed_folder(failed.path(), failed.error()),
        });
        counted.collect()
    }

    /// The one path, whether or not it exists, or else the files and folders that match its `*`.
    pub fn paths(&self) -> Vec<PathBuf> {
        match self.below.contains('*') {
            true => self.matches().flatten().collect(),
            false => vec![self.pattern()],
        }
    }

    fn matches(&self) -> impl Iterator<Item = glob::GlobResult> + use<> {
        let pattern = self.below(glob::Pattern::escape(&self.base.to_string_lossy()).into());
        glob::glob(&pattern.to_string_lossy()).into_iter().flatten()
    }

    fn below(&self, mut base: PathBuf) -> PathBuf {
        base.extend(self.below.split('/').filter(|part| !part.is_empty()));
        base
    }
}

/// `start` and the folders above it that may belong to its project. The home directory and the
/// folders above that never do.
pub(super) fn project_folders<'p>(start: &'p Path, host: &Host) -> Vec<&'p Path> {
    let above = start.ancestors().skip(1);
    let above = above.take_while(|folder| !host.home.starts_with(folder));
    [start].into_iter().chain(above).collect()
}

fn split_root(text: &str) -> (&str, &str) {
    let end = match text.starts_with("${") {
        true => text.find('}').map(|at| at + 1),
        false => text.find('/'),
    };
    text.split_at(end.unwrap_or(text.len()))
}

fn resolve(text: &str, host: &Host, project: &Path) -> Option<Place> {
    let (root, below) = split_root(text);
    let base = match root {
        "~" => host.home.clone(),
        "." | "<plugin>" => project.to_owned(),
        "<app>" => {
            let folder = match host.os {
                Os::Linux => "${XDG_CONFIG_HOME:-~/.config}",
                Os::Mac => "~/Library/Application Support",
                Os::Windows => "${APPDATA:-~/AppData/Roaming}",
            };
            resolve(folder, host, project)?.pattern()
        }
        _ => match root
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'))
        {
            Some(reference) => {
                let (name, default) = reference.split_once(":-").unwrap_or((reference, ""));
                match host.var(name) {
                    Some(value) => host.cwd.join(value),
                    None if default.is_empty() => return None,
                    None => resolve(default, host, project)?.pattern(),
                }
            }
            None => Some(PathBuf::from(format!("{root}/"))).filter(|root| root.is_absolute())?,
        },
    };
    Some(Place {
        base,
        below: below.to_owned(),
    })
}
