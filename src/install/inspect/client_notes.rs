//! The notes on what a client's other files, lists and habits mean for a wrap.

use super::inspector::EntryView;
use super::launch::launch;
use super::recognise::PORTABLE;
use crate::client::{Client, Objection, matches_any, referenced_names};
use crate::config::{PROXY_VARIABLES, Remote, Target};
use crate::install::note::{Code, Note};
use crate::proxy_args::ProxyArgs;
use crate::text::command_line;

/// The note for an entry whose command or URL the client puts together from several files.
pub fn merged(view: EntryView) -> Option<Note> {
    let message = format!(
        "{} merges its command or URL with the entry in {}, and a wrap does not survive that; rename one of them, or give each its own command and arguments",
        view.entry.client.name,
        view.in_client().merge_conflict()?.display()
    );
    Some(Note::new(Code::Merged, message))
}

/// The note for an entry in a cached copy of a plugin that the client does not run.
pub fn unused_copy(view: EntryView) -> Option<Note> {
    let message = format!(
        "this is a copy that {} does not use; it runs the plugin from {}",
        view.entry.client.name,
        view.config.copy_of()?.display()
    );
    Some(Note::new(Code::UnusedCopy, message))
}

/// The note for a URL or headers, given as `values`, that refer to a variable which the client
/// would not send to a remote server.
pub fn blanked_variable<'v>(
    client: &Client,
    values: impl Iterator<Item = &'v String>,
) -> Option<Note> {
    let mut names = values.flat_map(|value| referenced_names(value));
    let name = names.find(|name| matches_any(&client.environment.blank_in_remote, name))?;
    let message = format!(
        "{} keeps {name} from remote servers, and a wrap sends it; if the server should get it, use a variable of another name",
        client.name
    );
    Some(Note::new(Code::RemoteVariables, message))
}

/// What a client's list has against the entry when its command line is `words`.
pub fn list_note(view: EntryView, objection: &Objection, words: &[String]) -> Note {
    match objection {
        Objection::Allow(file) | Objection::Unlisted(file) => Note::new(
            Code::AllowList,
            format!(
                "the allow-list in {} does not match it once it is wrapped; have this command allowed: {}",
                file.display(),
                command_line(view.inspector.scanner().mask_command(words)),
            ),
        ),
        Objection::Bypass(file) => Note::new(
            Code::Denied,
            format!(
                "the allow- or deny-list in {} blocks it, and a wrap gets past that",
                file.display()
            ),
        ),
        Objection::Deny(file) => Note::new(
            Code::Denied,
            format!("the deny-list in {} blocks it", file.display()),
        ),
    }
}

/// The note for a server that a plugin starts as well, unguarded, once the entry is wrapped.
pub fn duplicate(view: EntryView, wrapper: &ProxyArgs) -> Option<Note> {
    let (name, file) = view.in_client().duplicate(&direct_target(wrapper))?;
    let message = format!(
        "a plugin has the same server in {}, and {} starts that copy unguarded once this one is wrapped; disable {name} or its plugin",
        file.display(),
        view.entry.client.name,
    );
    Some(Note::new(Code::Duplicate, message))
}

/// The note for an entry that launches `program` in a file that is copied to other machines.
pub fn synced(view: EntryView, program: &str) -> Option<Note> {
    (program != PORTABLE && view.config.is_synced()).then(|| {
        let message = format!(
            "{} syncs this file, and a path on this machine would break it on the others",
            view.entry.client.name
        );
        Note::new(Code::Synced, message).run(view.command("install", &["--portable"]))
    })
}

/// What it would cost to wrap the entry in `program`. `--all` skips such an entry, and a command
/// that names it warns.
pub fn caution(view: EntryView, wrapper: &ProxyArgs, program: &str) -> Option<Note> {
    duplicate(view, wrapper)
        .or_else(|| client_check(view, wrapper))
        .or_else(|| network_proxy(view, wrapper))
        .or_else(|| synced(view, program))
}

/// What the entry that has `wrapper` would start or reach without it.
pub fn direct_target(wrapper: &ProxyArgs) -> Target {
    let words = wrapper.command.iter();
    match &wrapper.url {
        Some(url) => Target::Remote(Remote {
            url: url.clone(),
            ..Remote::default()
        }),
        None if wrapper.command.is_empty() => Target::Nothing,
        None => Target::Command(words.map(|word| word.to_string_lossy().into()).collect()),
    }
}

fn client_check(view: EntryView, wrapper: &ProxyArgs) -> Option<Note> {
    let (client, program) = (view.entry.client, wrapper.command.first()?);
    matches_any(&client.checked_commands, &program.to_string_lossy()).then(|| {
        let message = format!(
            "{} checks its package for known malware only while it is not wrapped; `install` wraps it if you name it",
            client.name
        );
        Note::new(Code::ClientCheck, message)
    })
}

/// A client reaches a URL through the network proxy itself, but may not tell a command of it.
fn network_proxy(view: EntryView, wrapper: &ProxyArgs) -> Option<Note> {
    let (client, host) = (view.entry.client, view.inspector.host);
    // Where the entry can ask for variables, the wrap does so.
    wrapper
        .url
        .as_ref()
        .filter(|_| client.entry.passed_variables.is_none())?;
    let environment = launch(view, wrapper.clone()).environment(host);
    let is_lost = |name: &&str| {
        host.var(name).is_some() && !environment.keys().any(|it| it.eq_ignore_ascii_case(name))
    };
    let name = PROXY_VARIABLES.into_iter().find(is_lost)?;
    let message = format!(
        "{} does not pass {name} to a command, so a wrap would not use your network proxy; set it in the entry's `{}`",
        client.name, client.entry.env
    );
    Some(Note::new(Code::NetworkProxy, message))
}
