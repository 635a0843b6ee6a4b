//! Finds a project's root and entries, and compares an entry with the lock.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::file::{LOCK_NAME, Lock, LockedEntry, LockedServer};
use super::places::Places;
use crate::approval::loads_code;
use crate::client::{Catalog, Scope};
use crate::digest::sha256_hex;
use crate::host::Host;
use crate::install::{Code, Inspector, InstallError, Note, ProjectEntry, project_entries};
use crate::policy::{folders_upwards, relative_to_project};
use crate::proxy_args::{Launch, ProxyArgs};
use crate::scan::{self, RuleError, Scanner};
use crate::state::StateRoot;
use crate::text::command_line;

pub struct Project<'a> {
    pub root: PathBuf,
    /// This machine, with the root as its working directory.
    pub host: Host,
    pub state: &'a StateRoot,
    /// Sorted by config and name.
    pub entries: Vec<Entry>,
    /// Why each config that is left out could not be read.
    pub errors: Vec<InstallError>,
    pub places: Places,
}

/// An entry of a config, beside the form that it has in a lock.
pub struct Entry {
    pub found: ProjectEntry,
    /// These two have their credentials masked, and still have this machine's paths.
    pub locked: LockedEntry,
    pub command: Vec<String>,
}

/// Something that is wrong with an entry or with the lock.
#[derive(Serialize)]
pub struct Problem {
    pub code: Code,
    /// The path from the project's root.
    pub file: String,
    pub line: usize,
    pub entry: Option<String>,
    pub message: String,
    /// The arguments of the command that deals with it.
    pub command: Option<Vec<String>>,
}

impl<'a> Project<'a> {
    /// The nearest folder, from the working directory upwards, that has a lock or an entry.
    pub fn find(host: &Host, state: &'a StateRoot) -> Project<'a> {
        let catalog = Catalog::load(state);
        let at = |root: &Path| Project::at(root, &catalog, host, state);
        let found = folders_upwards(&host.cwd, host).map(at).find(|project| {
            let has_lock = project.root.join(LOCK_NAME).exists();
            has_lock || !project.entries.is_empty() || !project.errors.is_empty()
        });
        found.unwrap_or_else(|| at(&host.cwd))
    }

    fn at(root: &Path, catalog: &Catalog, host: &Host, state: &'a StateRoot) -> Project<'a> {
        let host = Host {
            cwd: root.to_owned(),
            ..host.clone()
        };
        let (mut entries, mut errors) = (Vec::new(), Vec::new());
        let inspector = Inspector::new(&host, state);
        for config in catalog.discover(&host) {
            if config.scope == Scope::Project
                && config.project.as_deref() == Some(root)
                && let Some(path) = relative_to_project(&config.path, root)
            {
                let entry = |found| Entry::new(found, &path, inspector.scanner());
                match project_entries(&inspector, &config) {
                    Ok(found) => entries.extend(found.into_iter().map(entry)),
                    Err(error) => errors.push(error),
                }
            }
        }
        drop(inspector);
        entries.sort_by(|a, b| a.place().cmp(&b.place()));
        for at in 1..entries.len() {
            if entries[at - 1].place() == entries[at].place() {
                let note = Note::new(Code::Duplicate, "its config has two entries of this name");
                entries[at].found.unguarded.get_or_insert(note);
            }
        }
        Project {
            root: root.to_owned(),
            places: Places::new(root, &host, state),
            host,
            state,
            entries,
            errors,
        }
    }

    /// The credential rules, with the secrets in the environment, which a server may quote.
    pub fn scanner(&self) -> Result<Scanner, RuleError> {
        let launches = self.entries.iter().map(|entry| &entry.found.launch);
        let variables = (self.host.variables()).chain(launches.flat_map(Launch::variables));
        Ok(scan::load(self.state)?.with_environment(variables))
    }

    /// Whether `entry` names a folder that a colleague has elsewhere.
    pub fn is_personal(&self, entry: &Entry) -> bool {
        let LockedEntry { options, cwd, .. } = &entry.locked;
        let mut words = entry.command.iter().chain(options).chain(cwd);
        !entry.found.is_portable || words.any(|word| self.places.to_markers(word) != *word)
    }

    /// The entries that are wrapped and as `lock` has them, each with its server there. Each other
    /// entry adds to `problems`, unless it is switched off and only missing from the lock.
    pub fn matches<'l>(
        &self,
        lock: &'l Lock,
        problems: &mut Vec<Problem>,
    ) -> Vec<(&Entry, &'l LockedServer)> {
        let (locked, mut matches) = (lock.entries(), Vec::new());
        for entry in &self.entries {
            let problem = match (&entry.found.unguarded, locked.get(&entry.place())) {
                (Some(note), _) => note.clone(),
                (_, None) if entry.found.is_off => continue,
                (_, None) => {
                    Note::new(Code::NotLocked, format!("it is not in {LOCK_NAME}")).run(["lock"])
                }
                (_, Some((locked, server))) => match self.difference(entry, locked, server) {
                    Some(difference) => Note::new(Code::LockMismatch, difference).run(["lock"]),
                    None => {
                        matches.push((entry, *server));
                        continue;
                    }
                },
            };
            problems.push(entry.problem(problem));
        }
        matches
    }

    fn difference(
        &self,
        entry: &Entry,
        locked: &LockedEntry,
        server: &LockedServer,
    ) -> Option<String> {
        let own = &entry.locked;
        let (own_cwd, locked_cwd) = (own.cwd.as_slice(), locked.cwd.as_slice());
        for (what, own, locked) in [
            ("command is", &entry.command[..], &server.command[..]),
            ("options are", &own.options, &locked.options),
            ("directory is", own_cwd, locked_cwd),
        ] {
            let local = locked.iter().map(|word| self.places.to_paths(word));
            if !local.eq(own.iter().cloned()) {
                let (own, locked) = (command_line(own), command_line(locked));
                return Some(format!("its {what} `{own}`, and the lock has `{locked}`"));
            }
        }
        let names = BTreeSet::from_iter(own.variables.keys().chain(locked.variables.keys()));
        let differs = |name: &&String| own.variables.get(*name) != locked.variables.get(*name);
        if let Some(name) = names.into_iter().find(differs) {
            return Some(format!("its variable {name} is not as the lock has it"));
        }
        let launch = &entry.found.launch;
        let package = (server.package.as_ref())?;
        let error = package.check(&launch.wrapper.command).err()?;
        Some(format!("its locked package cannot be used: {error}"))
    }
}

impl Entry {
    fn new(found: ProjectEntry, config: &Path, scanner: &Scanner) -> Entry {
        let words = found.written.server_words();
        let options = ProxyArgs {
            state_root: None,
            url: None,
            url_variable: None,
            ..found.written.clone()
        };
        // They stand between `proxy` and `--`.
        let options = options.to_args();
        let variables = (found.env.iter())
            .filter(|(name, _)| loads_code(name, &words) || name.eq_ignore_ascii_case("PATH"))
            .map(|(name, value)| (name.clone(), sha256_hex(&*scanner.mask(value))));
        Entry {
            locked: LockedEntry {
                config: config.to_string_lossy().into_owned(),
                name: scanner.mask(&found.launch.name).into_owned(),
                options: scanner.mask_command(&options[1..options.len() - 1]),
                variables: variables.collect(),
                cwd: found.cwd.clone(),
            },
            command: scanner.mask_command(&words),
            found,
        }
    }

    pub fn place(&self) -> (&str, &str) {
        (&self.locked.config, &self.locked.name)
    }

    pub fn problem(&self, note: Note) -> Problem {
        Problem {
            code: note.code,
            file: self.locked.config.clone(),
            line: self.found.line,
            entry: Some(self.locked.name.clone()),
            message: note.message,
            command: note.command,
        }
    }
}
