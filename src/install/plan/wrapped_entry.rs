//! Works out what one entry becomes when it is wrapped.

use std::path::PathBuf;

use serde_json::Value;

use super::outcome::Action;
use super::previous_options::lost_file;
use super::request::Request;
use crate::client::Entry;
use crate::config::{PROXY_VARIABLES, Target};
use crate::install::inspect::launch::{launch, written_args};
use crate::install::inspect::recognise::{PORTABLE, PYTHON_MARKER, Wrapping, wrapping};
use crate::install::inspect::skip_reason::{list_conflict, recorded_elsewhere, skip_reason};
use crate::install::inspect::{EntryView, Record, credentials, notes};
use crate::install::note::{Code, Note};
use crate::install::runtime::Runtime;
use crate::policy::{Policy, relative_to_project};
use crate::proxy_args::ProxyArgs;
use crate::state::StateRoot;

/// The variable that holds a URL which must not be an argument.
const URL_VARIABLE: &str = "SUNGLASSES_URL";

/// An entry as it will be once it is wrapped.
pub struct WrappedEntry<'o> {
    pub record: Option<&'o Record>,
    /// The entry's new value.
    pub wanted: Value,
    pub program: String,
    pub wrapper: ProxyArgs,
    pub action: Action,
    pub notes: Vec<Note>,
    /// Whether another state root keeps its record.
    pub uses_other_state_root: bool,
    /// Whether it gets a path that exists on this machine alone, where it had none.
    pub becomes_personal: bool,
    /// The warning for a portable entry whose options get such a path.
    pub unportable: Option<Note>,
}

impl<'o> WrappedEntry<'o> {
    /// What the entry becomes, or why it cannot be wrapped. `previous` has the options of an
    /// earlier wrap that was removed from it.
    pub fn new(
        view: EntryView,
        record: Option<&'o Record>,
        previous: Option<ProxyArgs>,
        request: &Request,
    ) -> Result<WrappedEntry<'o>, Note> {
        let EntryView {
            inspector, entry, ..
        } = view;
        let (target, shape) = (&entry.server.target, &entry.client.entry);
        let found = wrapping(entry);
        if let Some(note) = skip_reason(view, &found) {
            return Err(note);
        }
        if matches!(target, Target::Remote(_)) && !request.remote {
            return Err(notes::remote(view));
        }
        let mut wrapper = written_args(target, &found);
        let mut notes = Vec::new();
        let (action, was) = match &found {
            Wrapping::Ours { program, .. } => (Action::Updated, Some(*program)),
            Wrapping::Predecessor { name, options, .. } => {
                wrapper.options = options.clone().unwrap_or_default();
                notes.push(Note::new(
                    Code::TakenOver,
                    format!("{name} wrapped it before"),
                ));
                (Action::TakenOver, None)
            }
            _ => (Action::Wrapped, None),
        };
        let had_wrap = previous.is_some();
        if let Some(ProxyArgs { options, http, .. }) = previous {
            if options != wrapper.options || http != wrapper.http {
                let message =
                    "its earlier wrap had been undone, and it has that wrap's options again";
                notes.push(Note::new(Code::OptionsRestored, message));
            }
            (wrapper.options, wrapper.http) = (options, http);
        }
        let paths_before = absolute_paths(&wrapper);
        request.apply(&mut wrapper);
        if had_wrap && let Some(note) = lost_file(&wrapper) {
            return Err(note);
        }
        if request.options.enforce && wrapper.options.policy.is_none() {
            notes.push(Note::new(
                Code::NoPolicy,
                "it has no policy to enforce; give it one with --policy",
            ));
        }
        if action == Action::TakenOver {
            notes.extend(inherited_policy(view, &wrapper)?);
        }
        notes.extend(notes::layers_off(view, &wrapper.options));
        if wrapper
            .url
            .as_ref()
            .is_some_and(|url| may_hold_secret(view, url))
        {
            wrapper
                .url_variable
                .get_or_insert_with(|| URL_VARIABLE.to_owned());
        }

        let is_default = inspector.state.is_default(&inspector.host.home);
        let is_elsewhere = inspector.other_root(&wrapper).is_some();
        let uses_other_state_root = is_elsewhere && is_default && !request.names_state_root;
        if let (Some(program), None, false) = (was, record, uses_other_state_root)
            && let Some(note) = recorded_elsewhere(view, program)
        {
            return Err(note);
        }
        if uses_other_state_root && let Some(note) = older_runtime(&wrapper) {
            return Err(note);
        }
        let sets_home = entry.server.env.iter().any(|(name, _)| {
            ["HOME", "USERPROFILE"]
                .iter()
                .any(|home| name.eq_ignore_ascii_case(home))
        });
        if !uses_other_state_root && (sets_home || !is_default) {
            wrapper.state_root = Some(inspector.state.root().to_owned());
        } else if !uses_other_state_root && is_elsewhere {
            wrapper.state_root = None;
        }
        let leaves_store = request.portable || (is_elsewhere && !uses_other_state_root);
        if leaves_store && !credentials::references(entry).is_empty() {
            let message =
                "it has secrets in a store that it would no longer reach; put them back first";
            return Err(
                Note::new(Code::SecretMissing, message).run(view.command("secrets restore", &[]))
            );
        }
        if was.is_none() {
            wrapper.name = Some(label(entry));
        }
        let program = match was {
            _ if request.portable => PORTABLE.to_owned(),
            Some(PORTABLE) if !request.unsets_portable() => PORTABLE.to_owned(),
            Some(program) if uses_other_state_root && program != PORTABLE => program.to_owned(),
            _ => (inspector.runtime().path.into_os_string().into_string()).map_err(|_| {
                Note::new(
                    Code::RuntimePath,
                    "the state root's path is not Unicode; choose another with --state-root",
                )
            })?,
        };
        if let (PORTABLE, Some(project)) = (program.as_str(), &view.config.project)
            && view.in_client().directory().starts_with(project)
            && let Some(path) = &mut wrapper.options.policy
            && let Some(relative) = relative_to_project(path, project)
        {
            *path = relative;
        }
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
            if let Some(note) = list_conflict(view, &wrapper, &words) {
                return Err(note);
            }
            shape.set_command(&mut wanted, &words, None);
            if program == PORTABLE {
                notes.extend(notes::not_on_path(view));
            }
            if entry.client.uses_shell && program.contains(char::is_whitespace) {
                let message = format!(
                    "{} may split the runtime's path at its space; if the server does not start, use --portable",
                    entry.client.name
                );
                notes.push(Note::new(Code::RuntimePath, message));
            }
        }
        if let Target::Remote(remote) = target {
            shape.make_local(&mut wanted, remote);
            let note = Note::new(
                Code::SignIn,
                "its sign-in, if it has one, now goes through Sunglasses",
            );
            notes.push(note.run(view.command("login", &[])));
        }
        if let (Some(name), Some(url)) = (&wrapper.url_variable, &wrapper.url) {
            shape.set_variable(&mut wanted, name, url);
        }
        let for_network = wrapper.url.iter().flat_map(|_| PROXY_VARIABLES);
        for variable in for_network.chain(wrapper.http.client_secret_env.as_deref()) {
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
                Note::new(Code::PersonalPath, message)
            });
        Ok(WrappedEntry {
            becomes_personal,
            unportable,
            record,
            wanted,
            program,
            wrapper,
            action,
            notes,
            uses_other_state_root,
        })
    }
}

/// Checks the policy of an entry that is taken over. protect-mcp accepts some mistakes that would
/// stop our proxy from starting.
fn inherited_policy(view: EntryView, wrapper: &ProxyArgs) -> Result<Option<Note>, Note> {
    let launch = launch(view, wrapper.clone());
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
        Err(error) if path.exists() => Err(Note::new(Code::PolicyInvalid, error)),
        Err(_) => Ok(Some(Note::new(
            Code::PolicyMissing,
            format!("its policy was not found at {}", path.display()),
        ))),
    }
}

/// Whether `url` has a credential, or a variable that the client may replace by one. Other users of
/// the machine can read a process's arguments, and not its variables.
fn may_hold_secret(view: EntryView, url: &str) -> bool {
    url.contains(['$', '{']) || credentials::is_secret_url(url, view.inspector.scanner())
}

/// Why the runtime of the entry's own state root, which this run does not refresh, could not start
/// it with these arguments.
fn older_runtime(wrapper: &ProxyArgs) -> Option<Note> {
    let root = wrapper
        .state_root
        .as_ref()
        .filter(|_| wrapper.needs_recent_runtime())?;
    let version = Runtime::new(&StateRoot::new(root)).older_version()?;
    let message = format!(
        "it would need a newer runtime than version {version}; pass --state-root {} to refresh that",
        root.display()
    );
    Some(Note::new(Code::RuntimeOlder, message))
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

/// The entry's name, with a dash for each character that is unsafe in a command line.
fn label(entry: &Entry) -> String {
    let is_unsafe = |c: char| {
        c.is_control() || (entry.client.uses_shell && !c.is_alphanumeric() && !"-_./@".contains(c))
    };
    entry.name().replace(is_unsafe, "-")
}
