//! What the program knows of the machine. It is read once, at start-up, and passed down, so that
//! nothing else can reach a real home directory by accident.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

/// The systems whose paths and launch rules differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Os {
    Linux,
    Mac,
    Windows,
}

impl Os {
    /// The system that this binary was built for. Other Unixes follow Linux's conventions.
    pub const CURRENT: Os = if cfg!(windows) {
        Os::Windows
    } else if cfg!(target_os = "macos") {
        Os::Mac
    } else {
        Os::Linux
    };
}

/// The user's directories and environment.
#[derive(Clone, Debug)]
pub struct Host {
    pub os: Os,
    pub home: PathBuf,
    pub cwd: PathBuf,
    /// The running binary.
    pub exe: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl Host {
    /// Reads the facts of the running process.
    pub fn current() -> io::Result<Host> {
        let mut host = Host {
            os: Os::CURRENT,
            home: PathBuf::new(),
            cwd: std::env::current_dir()?,
            exe: std::env::current_exe()?,
            env: std::env::vars_os()
                .map(|(name, value)| {
                    (
                        name.to_string_lossy().into(),
                        value.to_string_lossy().into(),
                    )
                })
                .collect(),
        };
        // On Windows `dirs` ignores the variable that the clients themselves go by.
        let profile = host.var("USERPROFILE").filter(|_| host.os == Os::Windows);
        host.home = profile
            .map(PathBuf::from)
            .or_else(dirs::home_dir)
            .ok_or_else(|| io::Error::other("there is no home directory; set HOME"))?;
        Ok(host)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// `path` with the home directory written as `~`.
    pub fn with_tilde(&self, path: &Path) -> PathBuf {
        let below = path.strip_prefix(&self.home);
        below.map_or_else(|_| path.to_owned(), |rest| Path::new("~").join(rest))
    }

    /// The value of a variable that is set and not empty. Windows ignores the case of names.
    pub fn var(&self, name: &str) -> Option<&str> {
        let value = match self.os {
            Os::Windows => self
                .env
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| value),
            _ => self.env.get(name),
        };
        value.map(String::as_str).filter(|value| !value.is_empty())
    }
}

/// Milliseconds since 1970.
pub fn now_ms() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_millis() as u64)
}

/// A path from the command line, in a form that stays true when the working directory has gone.
/// No shell expands the `~` in `--flag=~/x`, and not every shell on Windows expands it at all.
pub fn absolute(path: &Path, home: &Path) -> io::Result<PathBuf> {
    let path = path
        .strip_prefix("~")
        .map_or_else(|_| std::path::absolute(path), |rest| Ok(home.join(rest)))?;
    // Only the system can say where `..` leads, because what comes before it may be a link.
    let Some(climbed) = path.ancestors().find(|ancestor| ancestor.ends_with("..")) else {
        return Ok(path);
    };
    Ok(dunce::canonicalize(climbed)?
        .components()
        .chain(path.components().skip(climbed.components().count()))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_absolute_path_has_no_tilde_and_no_way_back() {
        let dir = tempfile::tempdir().unwrap();
        let home = dunce::canonicalize(dir.path()).unwrap();
        std::fs::create_dir(home.join("a")).unwrap();
        assert_eq!(
            absolute(Path::new("~/a/../b/c"), &home).unwrap(),
            home.join("b/c")
        );
    }
}
