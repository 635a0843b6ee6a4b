//! Plans the wrapping of entries.

use std::cell::LazyCell;
use std::path::PathBuf;

use serde_json::Value;

use super::launch::bare_wrapper;
use super::ledger::Record;
use super::plan::{Action, Opened, Plan, is_chosen};
use super::recognise::{PORTABLE, PYTHON_MARKER, Wrapping, wrapping};
use super::undone::{Undone, lost_file};
use super::{Installer, Note, Request, Unset, advice, git};
use crate::client::{Config, Entry, Reach};
use crate::config::Target;
use crate::policy::Policy;
use crate::proxy_args::ProxyArgs;

/// An entry as it is to be.
pub(super) struct Wrap<'o> {
    pub entry: &'o Entry<'o>,
    pub record: Option<&'o Record>,
    pub wanted: Value,
    pub program: String,
    pub wrapper: ProxyArgs,
    pub action: Action,
    pub notes: Vec<Note>,
    /// Whether another state root keeps its record.
    pub is_guest: bool,
    /// Whether it gets a path that exists on this machine alone, where it had none.
    becomes_personal: bool,
    /// The warning for a portable entry whose options get such a path.
    unportable: Option<Note>,
}

impl Installer<'_> {
    pub(super) fn plan_wrap(
        &self,
        opened: &Opened,
        text: &str,
        names: &[String],
        request: &Request,
        plan: &mut Plan,
    ) {
        let config = opened.config;
        let is_tracked = LazyCell::new(|| git::tracks(&config.real));
        let chosen = opened
            .entries
            .iter()
            .filter(|(entry, _)| is_chosen(names, entry.name()));
        let mut undone = Undone::new(opened);
        let wraps = chosen.map(|(entry, record)| {
            let before = undone.wrapper(entry, *record);
            let wrap = self
                .wrap(config, entry, *record, before, request)
                .and_then(|mut wrap| {
                    let tracked = (wrap.becomes_personal && *is_tracked)
                        .then(|| self.tracked_note(config, entry));
                    if let Some(note) = tracked.or(wrap.unportable.take()) {
                        if names.is_empty() && config.reach != Reach::Named && *is_tracked {
                            return Err(note);
                        }
                        wrap.notes.push(note);
                    }
                    Ok(wrap)
                });
            (entry, wrap)
        });
        let left = if names.is_empty() {
            Action::Skipped
        } else {
            Action::Refused
        };
        self.settle(opened, text, wraps.collect(), left, plan);
        if !names.is_empty() {
            // To be wrapped, a name must have an entry and not only a record.
            plan.names.truncate(opened.entries.len());
        }
    }

    /// What `entry` becomes, or why it cannot be wrapped. `undone` is a wrap that it has lost.
    pub(super) fn wrap<'o>(
        &self,
        config: &Config,
        entry: &'o Entry<'o>,
        record: Option<&'o Record>,
        undone: Option<ProxyArgs>,
        request: &Request,
    ) -> Result<Wrap<'o>, Note> {
        let (target, shape) = (&entry.server.target, &entry.client.entry);
        let found = wrapping(entry);
        if let Some(note) = self.obstacle(config, entry, &found) {
            return Err(note);
        }
        if matches!(target, Target::Remote(_)) && !request.remote {
            return Err(self.remote_note(config, entry));
        }
        let mut wrapper = bare_wrapper(target, &found);
        let mut notes = Vec::new();
        let (action, was) = match &found {
            Wrapping::Ours { program, .. } => (Action::Updated, Some(*program)),
            Wrapping::Predecessor { name, options, .. } => {
                wrapper.options = options.clone().unwrap_or_default();
                notes.push(Note::new("taken-over", format!("{name} wrapped it before")));
                (Action::TakenOver, None)
            }
            _ => (Action::Wrapped, None),
        };
        let was_undone = undone.is_some();
        if let Some(ProxyArgs { options, http, .. }) = undone {
            if options != wrapper.options || http != wrapper.http {
                let message =
                    "its earlier wrap had been undone, and it has that wrap's options again";
                notes.push(Note::new("options-restored", message));
            }
            (wrapper.options, wrapper.http) = (options, http);
        }
        let paths_before = absolute_paths(&wrapper);
        request.apply(&mut wrapper);
        if was_undone && let Some(note) = lost_file(&wrapper) {
            return Err(note);
        }
        if request.options.enforce && wrapper.options.policy.is_none() {
            notes.push(Note::new(
                "no-policy",
                "it has no policy to enforce; give it one with --policy",
            ));
        }
        if action == Action::TakenOver {
            notes.extend(self.inherited_policy(config, entry, &wrapper)?);
            notes.extend(self.layers_off(config, entry, &wrapper.options));
        }

        let is_default = self.state.is_default(&self.host.home);
        let is_elsewhere = self.other_root(&wrapper).is_some();
        let is_guest = is_elsewhere && is_default && !request.names_state_root;
        if let (Some(program), None, false) = (was, record, is_guest)
            && let Some(note) = self.recorded_elsewhere(config, program)
        {
            return Err(note);
        }
        let sets_home = entry.server.env.iter().any(|(name, _)| {
            ["HOME", "USERPROFILE"]
                .iter()
                .any(|home| name.eq_ignore_ascii_case(home))
        });
        if !is_guest && (sets_home || !is_default) {
            wrapper.state_root = Some(self.state.root().to_owned());
        } else if !is_guest && is_elsewhere {
            wrapper.state_root = None;
        }
        if was.is_none() {
            wrapper.name = Some(label(entry));
        }
        let program = match was {
            _ if request.portable => PORTABLE.to_owned(),
            Some(PORTABLE) if !request.unset.contains(&Unset::Portable) => PORTABLE.to_owned(),
            Some(program) if is_guest && program != PORTABLE => program.to_owned(),
            _ => (self.runtime().path.into_os_string().into_string()).map_err(|_| {
                Note::new(
                    "runtime-path",
                    "the state root's path is not Unicode; choose another with --state-root",
                )
            })?,
        };
        let inner = wrapper
            .command
            .iter()
            .map(|word| word.to_string_lossy().into_owned());
        let words: Vec<String> = [program.clone()]
            .into_iter()
            .chain(wrapper.to_args())
            .chain(inner)
            .collect();

        let mut wanted = entry.value.clone();
        if !matches!(target, Target::Command(present) if *present == words) {
            if let Some(note) = self.objection(config, entry, &wrapper, &words) {
                return Err(note);
            }
            shape.set_command(&mut wanted, &words, None);
            if program == PORTABLE {
                notes.extend(self.not_on_path(config, entry));
            }
            if entry.client.uses_shell && program.contains(char::is_whitespace) {
                let message = format!(
                    "{} may split the runtime's path at its space; if the server does not start, use --portable",
                    entry.client.name
                );
                notes.push(Note::new("runtime-path", message));
            }
        }
        if let Target::Remote(remote) = target {
            shape.make_local(&mut wanted, remote);
            if advice::is_secret_url(&remote.url, self.scanner()) {
                let message = "its URL holds a credential, which other users of this machine can now see in the list of processes";
                notes.push(Note::new("credential-in-url", message));
            }
            let note = Note::new(
                "sign-in",
                "its sign-in, if it has one, now goes through Sunglasses",
            );
            notes.push(note.run(self.command("login", entry.name(), config, &[])));
        }
        if let Some(variable) = &wrapper.http.client_secret_env {
            shape.pass_variable(&mut wanted, variable);
        }
        if let (Action::TakenOver, Some(keys)) = (action, wanted.as_object_mut()) {
            keys.remove(PYTHON_MARKER);
        }
        let becomes_personal = program != PORTABLE && was.is_none_or(|was| was == PORTABLE);
        let unportable = absolute_paths(&wrapper)
            .into_iter()
            .find(|path| program == PORTABLE && (was != Some(PORTABLE) || !paths_before.contains(path)))
            .map(|path| {
                let message = format!("it will not start on a machine that lacks {}; to share it, write a relative path or a variable there", path.display());
                Note::new("personal-path", message)
            });
        Ok(Wrap {
            becomes_personal,
            unportable,
            entry,
            record,
            wanted,
            program,
            wrapper,
            action,
            notes,
            is_guest,
        })
    }

    pub(super) fn tracked_note(&self, config: &Config, entry: &Entry) -> Note {
        Note::new(
            "tracked",
            "git tracks this file, and a path on this machine would break it for others",
        )
        .run(self.command("install", entry.name(), config, &["--portable"]))
    }

    pub(super) fn remote_note(&self, config: &Config, entry: &Entry) -> Note {
        Note::new(
            "remote",
            "it is remote, and wrapping it moves its sign-in from the client to Sunglasses",
        )
        .run(self.command("install", entry.name(), config, &["--remote"]))
    }

    /// protect-mcp overlooks mistakes in a policy that would stop our proxy from starting.
    fn inherited_policy(
        &self,
        config: &Config,
        entry: &Entry,
        wrapper: &ProxyArgs,
    ) -> Result<Option<Note>, Note> {
        let launch = self.launch(config, entry, wrapper.clone());
        let Some(path) = launch
            .wrapper
            .options
            .policy
            .map(|path| launch.cwd.join(path))
        else {
            return Ok(None);
        };
        match Policy::load(&path) {
            Ok(_) => Ok(None),
            Err(error) if path.exists() => Err(Note::new("policy-invalid", error)),
            Err(_) => Ok(Some(Note::new(
                "policy-missing",
                format!("its policy was not found at {}", path.display()),
            ))),
        }
    }
}

fn absolute_paths(wrapper: &ProxyArgs) -> Vec<PathBuf> {
    let paths = [
        &wrapper.options.policy,
        &wrapper.http.ca_file,
        &wrapper.state_root,
    ];
    paths
        .into_iter()
        .flatten()
        .filter(|path| path.is_absolute())
        .cloned()
        .collect()
}

/// The entry's name, less what a shell or the system would trip over.
fn label(entry: &Entry) -> String {
    let is_unsafe = |c: char| {
        c.is_control() || (entry.client.uses_shell && !c.is_alphanumeric() && !"-_./@".contains(c))
    };
    entry.name().replace(is_unsafe, "-")
}
