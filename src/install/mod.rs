//! Wraps and unwraps entries: plans a change, applies it, records it and checks it.

mod advice;
mod check;
mod commit;
mod diff;
mod file;
mod git;
mod launch;
mod ledger;
mod obstacle;
mod options;
mod pairing;
mod plan;
mod recognise;
mod repair;
mod runtime;
mod settle;
#[cfg(test)]
mod tests;
mod undone;
mod unwrap;
mod wrap;

use std::cell::OnceCell;
use std::io;
use std::path::{Path, PathBuf};

use crate::client::{Config, Entry, Lists, ReadError};
use crate::host::Host;
use crate::scan::Scanner;
use crate::state::{Lock, StateError, StateRoot};
use crate::text::cause;
pub use check::{Protection, Row, Survey};
pub use diff::masked_diff;
pub use ledger::{foreign_files, ledger_path, recorded_configs};
pub use options::{Request, Unset};
pub use plan::{Action, Job, Plan};
pub use runtime::{Health, Runtime};

/// What one run of a command knows and holds.
pub struct Installer<'a> {
    host: &'a Host,
    state: &'a StateRoot,
    lists: Lists<'a>,
    /// Taken before the first write, and held from then on.
    lock: OnceCell<Lock>,
    /// Set once the runtime has been brought up to date.
    refreshed: OnceCell<()>,
    health: OnceCell<Health>,
    scanner: OnceCell<Scanner>,
}

/// Something to tell the user about an entry or a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// A name for its kind, which scripts can rely on.
    pub code: &'static str,
    pub message: String,
    /// The arguments of the `sunglasses` command that deals with it.
    pub command: Option<Vec<String>>,
}

/// Why a whole file was left as it is.
#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error("cannot write {}: {reason}", path.display())]
    Unwritable { path: PathBuf, reason: String },
    #[error("cannot write {}: {}; it is as it was", path.display(), cause(source))]
    Write { path: PathBuf, source: io::Error },
    #[error("{} keeps changing or is held open; close the program that uses it, and try again", .0.display())]
    Busy(PathBuf),
    #[error("the runtime in {} is version {version} and is damaged; repair it with that version, or pass --downgrade", path.display())]
    NewerRuntime { path: PathBuf, version: String },
}

impl Note {
    fn new(code: &'static str, message: impl ToString) -> Note {
        Note {
            code,
            message: message.to_string(),
            command: None,
        }
    }

    fn run(self, command: Vec<String>) -> Note {
        Note {
            command: Some(command),
            ..self
        }
    }
}

impl<'a> Installer<'a> {
    pub fn new(host: &'a Host, state: &'a StateRoot) -> Installer<'a> {
        Installer {
            host,
            state,
            lists: Lists::new(host),
            lock: OnceCell::new(),
            refreshed: OnceCell::new(),
            health: OnceCell::new(),
            scanner: OnceCell::new(),
        }
    }

    pub fn runtime(&self) -> Runtime<'a> {
        Runtime::new(self.state)
    }

    /// The runtime's health, which is worked out once because that reads the whole binary.
    pub fn health(&self) -> &Health {
        self.health.get_or_init(|| self.runtime().health())
    }

    /// The credential rules, with the user's own if they load. Most runs need none.
    pub fn scanner(&self) -> &Scanner {
        self.scanner
            .get_or_init(|| crate::scan::load(self.state).unwrap_or_else(|_| Scanner::new()))
    }

    /// The arguments that apply `verb` to the entry `name` of `config`, from the working directory.
    pub fn command(&self, verb: &str, name: &str, config: &Config, flags: &[&str]) -> Vec<String> {
        let path = config
            .path
            .strip_prefix(&self.host.cwd)
            .unwrap_or(&config.path);
        let selector = (path != Path::new(".mcp.json"))
            .then(|| ["--config".into(), path.display().to_string()]);
        let words = [verb, name]
            .into_iter()
            .chain(flags.iter().copied())
            .map(str::to_owned);
        words.chain(selector.into_iter().flatten()).collect()
    }

    /// The state root that a wrapped entry keeps its state in, if that is not the one in use.
    fn other_root<'w>(&self, wrapper: &'w crate::proxy_args::ProxyArgs) -> Option<&'w Path> {
        wrapper
            .state_root
            .as_deref()
            .filter(|root| !same_place(root, self.state.root()))
    }

    /// Whether the client would not start `entry`.
    fn is_off(&self, config: &Config, entry: &Entry) -> bool {
        entry.server.off || self.lists.is_off(config, entry)
    }
}

fn same_place(a: &Path, b: &Path) -> bool {
    a == b || dunce::canonicalize(a).is_ok_and(|a| dunce::canonicalize(b).is_ok_and(|b| a == b))
}
