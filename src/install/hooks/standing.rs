//! Whether a client's built-in tools are guarded, and if not, why.

use std::path::{Path, PathBuf};

use super::command::HookCommand;
use super::places::places;
use super::record::HookRecord;
use super::text::{HookFile, TextError};
use super::trust::is_trusted;
use crate::approval::{Server, Store};
use crate::client::{Client, Hooks, Scope, read_text, why_hooks_are_off};
use crate::host::now_ms;
use crate::install::inspect::recognise::PORTABLE;
use crate::install::inspect::{Inspector, notes, same_place};
use crate::install::note::{Code, Note};
use crate::policy::{Policy, real_path};
use crate::state::StateRoot;

/// How one client's built-in tools stand, in the working directory.
pub struct Standing {
    /// The file that has our hooks, or had them.
    pub file: Option<PathBuf>,
    /// Why the tools are not guarded.
    pub reason: Option<Note>,
    /// Whether that is damage, and not a choice or a step that is still to be taken.
    pub is_problem: bool,
    command: Option<HookCommand>,
}

impl Standing {
    /// Goes by the client's own files alone, which is quick.
    pub fn in_client(inspector: &Inspector, client: &Client) -> Standing {
        let lacking = |note| Standing {
            file: None,
            reason: Some(note),
            is_problem: false,
            command: None,
        };
        let Some(hooks) = &client.hooks else {
            return lacking(Note::new(
                Code::NoHook,
                "Sunglasses has no hooks for this client",
            ));
        };
        let scopes = [Scope::User, Scope::Project].into_iter();
        let files = scopes.flat_map(|scope| {
            places(hooks, scope, inspector.host)
                .into_iter()
                .map(move |path| (path, scope))
        });
        let found = files
            .filter_map(|(path, scope)| Standing::of_file(inspector, (client, hooks), path, scope));
        let best = found.min_by_key(|standing| standing.reason.is_some());
        best.unwrap_or_else(|| {
            lacking(
                Note::new(Code::Unprotected, "it has no hooks of ours")
                    .run(install(client, Scope::User)),
            )
        })
    }

    /// Also checks what the hook needs of our own state.
    pub fn of(inspector: &Inspector, client: &Client) -> Standing {
        let standing = Standing::in_client(inspector, client);
        let Some(command) = standing.command.as_ref().filter(|_| !standing.is_problem) else {
            return standing;
        };
        let state = command.state_root.clone().map_or_else(
            || StateRoot::under_home(&inspector.host.home),
            StateRoot::new,
        );
        let runtime = same_place(command.program.as_ref(), &inspector.runtime().path).then(|| {
            inspector
                .runtime_problem(true)
                .or_else(|| notes::older_runtime(inspector))
        });
        let policy = command
            .args
            .policy
            .as_ref()
            .filter(|path| path.is_absolute())
            .and_then(|path| Policy::load(path).err());
        let problem = (runtime.flatten())
            .or_else(|| policy.map(|error| Note::new(Code::PolicyInvalid, error)))
            .or_else(|| inspector.state_problem(state.root()));
        let server = Server::identify(&command.args.as_server(), &inspector.host.cwd, []);
        let is_paused = Store::new(&state)
            .pause(&server.id)
            .is_some_and(|pause| pause.holds_at(now_ms()));
        let paused = is_paused
            .then(|| Note::new(Code::Paused, "its hooks are paused").run(["resume", &client.id]));
        Standing {
            is_problem: problem.is_some(),
            reason: problem.or(standing.reason).or(paused),
            ..standing
        }
    }

    pub fn is_guarded(&self) -> bool {
        self.reason.is_none()
    }

    /// `None` if the file has no hook of ours, and never had one.
    fn of_file(
        inspector: &Inspector,
        (client, hooks): (&Client, &Hooks),
        path: PathBuf,
        scope: Scope,
    ) -> Option<Standing> {
        let (host, file) = (inspector.host, HookFile { hooks, path: &path });
        let read = || {
            let text = match read_text(&path) {
                Err(error) if error.is_missing() => return Ok((Vec::new(), false)),
                text => text?,
            };
            // Most such files have other things in them, and need not be parsed.
            let found = if text.contains("sunglasses") {
                file.find(&text)?
            } else {
                Vec::new()
            };
            let is_whole = found
                .first()
                .map_or(Ok(false), |first| file.has(&text, &first.command))?;
            Ok::<_, TextError>((found, is_whole))
        };
        let is_recorded = || {
            real_path(&path)
                .and_then(|real| HookRecord::read(inspector.state, &real))
                .is_some()
        };
        let broken = |message: &str| {
            Some(Note::new(Code::HookVanished, message).run(install(client, scope)))
        };
        let (command, problem, reason) = match read() {
            Err(error) => (
                is_recorded().then_some(None)?,
                Some(Note::new(Code::HookVanished, error)),
                None,
            ),
            Ok((found, _)) if found.is_empty() => {
                let message =
                    "its hooks are gone; if you meant that, `uninstall --hooks` clears the record";
                (is_recorded().then_some(None)?, broken(message), None)
            }
            Ok((mut found, is_whole)) => {
                let command = &found[0].command;
                let problem = match () {
                    _ if !is_whole || command.args.client != client.id => {
                        broken("its hooks have been changed, or are those of another version")
                    }
                    _ if !can_start(&command.program, inspector) => {
                        broken("the program that its hooks run is missing")
                    }
                    _ => None,
                };
                let untrusted = || {
                    let message = format!(
                        "{} skips its hooks until you trust them: start it, and use /hooks",
                        client.name
                    );
                    (!is_trusted(file, &found, host))
                        .then(|| Note::new(Code::HookUntrusted, message))
                };
                let observes = || {
                    let enforce = [install(client, scope), vec!["--unset", "observe"]].concat();
                    command.args.observe.then(|| {
                        Note::new(Code::LayerOff, "its hooks only log, and stop nothing")
                            .run(enforce)
                    })
                };
                let off =
                    why_hooks_are_off(client, &path, host).map(|why| Note::new(Code::HookOff, why));
                let reason = off.or_else(untrusted).or_else(observes);
                (Some(found.swap_remove(0).command), problem, reason)
            }
        };
        Some(Standing {
            is_problem: problem.is_some(),
            reason: problem.or(reason),
            command,
            file: Some(path),
        })
    }
}

fn can_start(program: &str, inspector: &Inspector) -> bool {
    match program {
        PORTABLE => {
            which::which_in(program, inspector.host.var("PATH"), &inspector.host.cwd).is_ok()
        }
        _ => Path::new(program).is_file(),
    }
}

fn install(client: &Client, scope: Scope) -> Vec<&str> {
    let mut words = vec!["install", "--hooks", "--client", &client.id];
    words.extend(
        ["--scope", "project"]
            .iter()
            .filter(|_| scope == Scope::Project),
    );
    words
}
