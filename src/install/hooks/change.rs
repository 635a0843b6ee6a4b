//! Plans the adding or the removing of our hooks in one file, and writes that plan.

use std::io;
use std::path::{Path, PathBuf};

use super::command::{HookArgs, HookCommand};
use super::record::HookRecord;
use super::text::{HookFile, TextError};
use super::trust::{trust_file, without_trust};
use crate::client::{Client, Hooks, ReadError, read_text};
use crate::digest::sha256_hex;
use crate::install::apply::file;
use crate::install::error::InstallError;
use crate::install::inspect::Inspector;
use crate::install::inspect::recognise::PORTABLE;
use crate::install::plan::writable::check_writable;
use crate::install::plan::{Action, Request};
use crate::policy::real_path;
use crate::secrets::SecretError;
use crate::state::{StateRoot, sync_dir};

#[derive(Debug, thiserror::Error)]
pub enum HookError {
    #[error(transparent)]
    Install(#[from] InstallError),
    #[error("cannot change {}: {source}", path.display())]
    Text { path: PathBuf, source: TextError },
    #[error(transparent)]
    Backup(#[from] SecretError),
}

/// What becomes of our hooks in one file.
pub struct Change {
    pub action: Action,
    /// The lines that go and those that come, for a person. They hold nothing of the user's.
    pub summary: String,
    client: String,
    rewrite: Rewrite,
    /// The text without our hooks.
    original: Option<String>,
    /// Takes the client's trust in the hooks out of another file.
    untrust: Option<Rewrite>,
    record: Option<HookRecord>,
}

/// A file's text as it is and as it is to be. `None` stands for no file.
struct Rewrite {
    real: PathBuf,
    before: Option<String>,
    after: Option<String>,
}

impl Change {
    /// Plans to give `path` the hooks that `request` describes or, without one, to take them out.
    pub fn plan(
        inspector: &Inspector,
        (client, hooks): (&Client, &Hooks),
        path: &Path,
        request: Option<&Request>,
    ) -> Result<Change, HookError> {
        Change::planned(inspector, client, HookFile { hooks, path }, request).map_err(|source| {
            match source {
                TextError::Read(error) => InstallError::Read(error).into(),
                source => HookError::Text {
                    path: path.to_owned(),
                    source,
                },
            }
        })
    }

    fn planned(
        inspector: &Inspector,
        client: &Client,
        file: HookFile,
        request: Option<&Request>,
    ) -> Result<Change, TextError> {
        let mut rewrite = Rewrite::read(file.path, file.hooks.is_own_file || request.is_none())?;
        let record = HookRecord::read(inspector.state, &rewrite.real);
        let found = rewrite
            .before
            .as_deref()
            .map(|text| file.find(text))
            .transpose()?
            .unwrap_or_default();
        let old = found.first().map(|found| &found.command);
        let new = request.map(|request| command(inspector, client, old, request));
        let is_there = new
            .as_ref()
            .zip(rewrite.before.as_deref())
            .map(|(new, text)| file.has(text, new));
        let action = match (old, &new) {
            _ if is_there.transpose()? == Some(true) => Action::Unchanged,
            (Some(_), Some(_)) => Action::Updated,
            (None, Some(_)) => Action::Hooked,
            (Some(_), None) => Action::Unhooked,
            (None, None) if record.is_some() => Action::Cleared,
            (None, None) => Action::Unchanged,
        };
        let (mut original, mut untrust) = (rewrite.before.clone(), None);
        if let (Action::Updated | Action::Unhooked, Some(text)) = (action, &rewrite.before) {
            let mut text = text.clone();
            if let Some(path) = trust_file(file, inspector.host) {
                let mut other = Rewrite::read(&path, true).ok();
                // Trust that is left behind is in a hook that is gone, and does no harm.
                match other.take_if(|other| other.real != rewrite.real) {
                    None => text = without_trust(&path, &text, file, &found).unwrap_or(text),
                    Some(other) => {
                        let after = other
                            .before
                            .as_ref()
                            .and_then(|text| without_trust(&path, text, file, &found).ok());
                        untrust = after.is_some().then_some(Rewrite { after, ..other });
                    }
                }
            }
            let backup = record
                .as_ref()
                .and_then(|record| record.backup(inspector.state));
            let is_untouched = record
                .as_ref()
                .is_some_and(|record| record.sha256_after == sha256_hex(&text));
            original = match backup {
                Some(backup) if is_untouched => Some(backup),
                backup => file.remove(&text, backup.as_deref())?,
            };
        }
        rewrite.after = match (&new, action) {
            (Some(new), Action::Hooked | Action::Updated) => {
                Some(file.add(original.as_deref(), new)?)
            }
            _ => original.clone(),
        };
        let events = Vec::from_iter(file.hooks.events.keys().map(String::as_str)).join(", ");
        let lines = [("-", old), ("+", new.as_ref())]
            .into_iter()
            .filter(|_| action != Action::Unchanged);
        let lines = lines.filter_map(|(sign, command)| {
            Some(format!("{sign}{events}: {}\n", command?.words().join(" ")))
        });
        Ok(Change {
            action,
            summary: lines.collect(),
            client: client.id.clone(),
            rewrite,
            original,
            untrust,
            record,
        })
    }

    /// Whether it writes a hook, which needs the runtime.
    pub fn adds(&self) -> bool {
        matches!(self.action, Action::Hooked | Action::Updated)
    }

    /// Refuses a file that is not meant to be changed.
    pub fn check(&self) -> Result<(), InstallError> {
        match &self.rewrite {
            Rewrite {
                real,
                before: before @ Some(_),
                after,
            } if before != after => check_writable(real, !self.adds()),
            _ => Ok(()),
        }
    }

    /// Returns `false` if the file has changed since the plan, and is then as it was. Hooks are
    /// removed even if our own state cannot be written.
    pub fn write(&self, state: &StateRoot) -> Result<bool, HookError> {
        let Rewrite { real, after, .. } = &self.rewrite;
        let sha256_before = self.original.as_ref().map(sha256_hex);
        if let Some(after) = after.as_ref().filter(|_| self.adds()) {
            let missing = real
                .ancestors()
                .skip(1)
                .take_while(|folder| !folder.exists());
            let earlier = self
                .record
                .iter()
                .flat_map(|record| record.created_folders.clone());
            let record = HookRecord {
                config: real.clone(),
                client: self.client.clone(),
                sha256_before: sha256_before.clone(),
                sha256_after: sha256_hex(after),
                created_folders: missing.map(Path::to_owned).chain(earlier).collect(),
            };
            record.save(state, self.original.as_deref())?;
        }
        let landed = self.rewrite.write().map_err(|source| InstallError::Write {
            path: real.clone(),
            source,
        });
        if !matches!(landed, Ok(true)) {
            if let Some(new) = HookRecord::read(state, real).filter(|_| self.record.is_none()) {
                _ = new.remove(state);
            }
            return Ok(landed?);
        }
        _ = self.untrust.as_ref().map(Rewrite::write);
        match &self.record {
            Some(old) if matches!(self.action, Action::Unhooked | Action::Cleared) => {
                _ = old.created_folders.iter().try_for_each(std::fs::remove_dir);
                _ = old.remove(state);
            }
            Some(old) if self.adds() && old.sha256_before != sha256_before => {
                _ = old.remove_backup(state)
            }
            _ => {}
        }
        Ok(true)
    }
}

/// The command that `request` makes of the `old` one. Options that it does not name stay.
fn command(
    inspector: &Inspector,
    client: &Client,
    old: Option<&HookCommand>,
    request: &Request,
) -> HookCommand {
    let mut server = old.map(|old| old.args.as_server()).unwrap_or_default();
    request.apply(&mut server);
    let was_portable = old.is_some_and(|old| old.program == PORTABLE) && !request.unsets_portable();
    let state = inspector.state;
    HookCommand {
        program: match request.portable || was_portable {
            true => PORTABLE.to_owned(),
            false => inspector.runtime().path.display().to_string(),
        },
        state_root: (!state.is_default(&inspector.host.home)).then(|| state.root().to_owned()),
        args: HookArgs::of(&client.id, server.options),
    }
}

impl Rewrite {
    fn read(path: &Path, may_be_missing: bool) -> Result<Rewrite, ReadError> {
        let before = match read_text(path) {
            Err(error) if error.is_missing() && may_be_missing => None,
            read => Some(read?),
        };
        Ok(Rewrite {
            real: real_path(path).unwrap_or_else(|| path.to_owned()),
            after: before.clone(),
            before,
        })
    }

    /// Returns whether the file was still as it was read.
    fn write(&self) -> io::Result<bool> {
        let (real, folder) = (&self.real, self.real.parent().unwrap_or(&self.real));
        let Ok(_claim) = file::claim(real) else {
            return Ok(false);
        };
        let landed = match (&self.before, &self.after) {
            (before, after) if before == after => return Ok(true),
            (Some(before), Some(after)) => {
                let staged = file::stage(real, after)?;
                let landed = file::land(&staged, real, before);
                _ = std::fs::remove_file(staged);
                landed?
            }
            (None, Some(after)) => {
                std::fs::create_dir_all(folder)?;
                let staged = tempfile::NamedTempFile::new_in(folder)?;
                io::Write::write_all(&mut staged.as_file(), after.as_bytes())?;
                staged.as_file().sync_all()?;
                staged.persist_noclobber(real).map(|_| true)?
            }
            (_, None) => std::fs::remove_file(real).map(|()| true)?,
        };
        // Some file systems cannot sync a folder, and the change has been made either way.
        _ = sync_dir(folder);
        Ok(landed)
    }
}
