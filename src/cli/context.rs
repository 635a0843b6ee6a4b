//! What every command starts from.

use std::path::{Path, PathBuf};

use super::error::Failure;
use super::output::caution;

use crate::commands::Commands;
use crate::host::Host;
pub use crate::host::now_ms;
use crate::install::Runtime;
use crate::ops::migrate::migrate;
use crate::receipt::{Event, Kind, Log};
use crate::state::StateRoot;
use crate::text::visible;

pub struct Context {
    pub host: Host,
    pub state: StateRoot,
    /// Whether `--state-root` was given.
    pub names_state_root: bool,
}

impl Context {
    pub fn new(state_root: Option<PathBuf>) -> Result<Context, Failure> {
        let host = Host::current()?;
        let names_state_root = state_root.is_some();
        let state = match state_root {
            Some(path) => StateRoot::new(crate::host::absolute(&path, &host.home)?),
            None => StateRoot::under_home(&host.home),
        };
        Ok(Context {
            host,
            state,
            names_state_root,
        })
    }

    /// A path from the command line, or a failure that names it.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf, Failure> {
        crate::host::absolute(path, &self.host.home).map_err(|error| {
            Failure::new(format!(
                "cannot follow {}: {}",
                path.display(),
                error.kind()
            ))
            .hint("Check the path.")
        })
    }

    /// Says so if wrapped entries launch an older version than this one.
    pub fn note_older_runtime(&self) {
        if let Some(version) = Runtime::new(&self.state).older_version() {
            let (ours, fix) = (
                env!("CARGO_PKG_VERSION"),
                self.suggest(&["doctor", "--fix"]),
            );
            caution(format!(
                "wrapped servers run version {version}, which is older than {ours}; update it with: {fix}"
            ));
        }
    }

    /// Brings the state up to date, for a command that is about to write to it.
    pub fn migrate(&self) -> Result<(), Failure> {
        Ok(migrate(&self.host, &self.state, false)?)
    }

    /// The same for a command whose own work does not depend on it. See [`migrate`] for `again`.
    pub fn try_to_migrate(&self, again: bool) {
        if let Err(error) = migrate(&self.host, &self.state, again) {
            caution(format!(
                "what an earlier release stored was not brought up to date: {error}"
            ));
        }
    }

    /// One of our commands, as the user should type it to reach the same state.
    pub fn suggest(&self, words: &[&str]) -> String {
        Commands {
            program: "sunglasses".to_owned(),
            ..self.commands()
        }
        .format(words)
    }

    /// Spells commands for a refusal, whose reader may not have `sunglasses` on their PATH.
    pub fn commands(&self) -> Commands {
        Commands {
            program: self.host.exe.display().to_string(),
            state_root: (!self.state.is_default(&self.host.home))
                .then(|| self.state.root().display().to_string()),
            entry_args: Vec::new(),
        }
    }

    /// Writes the receipt of something that a person decided: a row for each of `snapshots`, or one
    /// if there are none. The decision stands even if its receipt cannot be written.
    pub fn record(
        &self,
        kind: Kind,
        (server_id, server): (&str, Option<&str>),
        reason: &str,
        tool: Option<&str>,
        snapshots: &[String],
    ) {
        let event = Event {
            time_ms: now_ms(),
            kind,
            server_id,
            server,
            tool,
            allowed: kind != Kind::Revocation,
            enforced: true,
            reason,
            ..Event::default()
        };
        let mut log = Log::new(&self.state);
        let written = (0..snapshots.len().max(1)).try_for_each(|at| {
            log.append(&Event {
                snapshot: snapshots.get(at).map(String::as_str),
                ..event
            })
        });
        log.close(now_ms());
        if let Err(error) = written {
            warn!("No receipt was written: {}", visible(&error.to_string()));
        }
    }

    /// A path for a person to read, with the home directory as `~`.
    pub fn show_path(&self, path: &Path) -> String {
        let short = path
            .strip_prefix(&self.host.home)
            .map(|rest| Path::new("~").join(rest));
        visible(&short.as_deref().unwrap_or(path).to_string_lossy()).into_owned()
    }
}
