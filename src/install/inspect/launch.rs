//! Works out how its client would start an entry: the arguments, variables and directory.

use super::credentials::references;
use super::inspector::{EntryView, Inspector};
use super::opened::open;
use super::recognise::{Wrapping, wrapping};
use crate::client::{Config, Scope, referenced_names};
use crate::config::Target;
use crate::install::error::InstallError;
use crate::proxy_args::{Launch, ProxyArgs};

/// The wrapped entries of `config`.
pub fn launches(inspector: &Inspector, config: &Config) -> Result<Vec<Launch>, InstallError> {
    let (launches, _) = open(inspector, config, |opened| {
        let wrapped = opened
            .entries
            .iter()
            .filter_map(|(entry, _)| match wrapping(entry) {
                Wrapping::Ours { wrapper, .. } => Some(launch(opened.view(entry), *wrapper)),
                _ => None,
            });
        wrapped.collect()
    })?;
    Ok(launches)
}

/// Each reference to a secret in `config`, after the name of its entry and the id of its client.
pub fn references_in(
    inspector: &Inspector,
    config: &Config,
) -> Result<Vec<(String, String, String)>, InstallError> {
    let (found, _) = open(inspector, config, |opened| {
        let in_entries = opened.entries.iter().flat_map(|(entry, _)| {
            let user = |reference| (entry.name().to_owned(), entry.client.id.clone(), reference);
            references(entry).into_iter().map(user)
        });
        in_entries.collect()
    })?;
    Ok(found)
}

/// How the entry would start if its arguments in the config were `wrapper`.
pub fn launch(view: EntryView, mut wrapper: ProxyArgs) -> Launch {
    let EntryView { config, entry, .. } = view;
    let in_client = view.in_client();
    let mut expander = in_client.expander();
    let command = wrapper.command.iter().map(|word| word.to_string_lossy());
    let words = (wrapper.url.iter().map(Into::into)).chain(command);
    let has_variable =
        |word: &str| !entry.client.variables.is_empty() && referenced_names(word).next().is_some();
    let variable_words = (words.enumerate())
        .filter_map(|(at, word)| has_variable(&word).then_some(at))
        .collect();
    let (options, http) = (&mut wrapper.options, &mut wrapper.http);
    for word in &mut wrapper.command {
        *word = expander.expand(&word.to_string_lossy()).into();
    }
    for path in [
        &mut options.policy,
        &mut http.ca_file,
        &mut wrapper.state_root,
    ]
    .into_iter()
    .flatten()
    {
        *path = expander.expand(&path.to_string_lossy()).into();
    }
    for word in [&mut wrapper.url, &mut http.client_id]
        .into_iter()
        .flatten()
    {
        *word = expander.expand(word);
    }
    wrapper.original_words = view.original_words(&wrapper, &wrapper.server_words());
    let environment = in_client.environment(&mut expander);
    let (merged, _) = in_client.merged();
    Launch {
        name: entry.name().to_owned(),
        client: entry.client.name.clone(),
        config: config.path.clone(),
        from_project: config.scope == Scope::Project,
        // An entry that is marked as disabled counts as such, even if its client ignores the mark.
        disabled: view.is_off() || merged["disabled"] == true || merged["enabled"] == false,
        wrapper,
        env: environment.from_entry,
        client_env: environment.from_client,
        cwd: in_client.directory(),
        variable_words,
        unexpanded: expander.unexpanded,
    }
}

/// Whether the server's program exists. `None` means that only the client can tell.
pub fn finds_program(view: EntryView, program: &str) -> Option<bool> {
    let in_client = view.in_client();
    let mut expander = in_client.expander();
    let program = expander.expand(program);
    let directory = in_client.directory();
    let folders = || [&directory].into_iter().chain(&view.config.project);
    let is_in = |path: Option<&str>| {
        folders().any(|folder| which::which_in(&program, path, folder).is_ok())
    };
    if is_in(view.inspector.host.var("PATH")) {
        return Some(true);
    }
    let launch = launch(view, ProxyArgs::default());
    let mut environment = launch.environment(view.inspector.host).into_iter();
    let path = environment.find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    let path = path.map(|(_, path)| path).unwrap_or_default();
    let is_open =
        !expander.unexpanded.is_empty() || launch.unexpanded.iter().any(|open| path.contains(open));
    let is_found = is_in(Some(&path));
    (is_found || !is_open).then_some(is_found)
}

/// The proxy's arguments as the entry has them. For an entry that we have not wrapped, they are the
/// arguments that would guard its server with no options.
pub fn written_args(target: &Target, wrapping: &Wrapping) -> ProxyArgs {
    let mut wrapper = ProxyArgs::default();
    match (target, wrapping) {
        (_, Wrapping::Ours { wrapper, .. }) => return (**wrapper).clone(),
        (_, Wrapping::Predecessor { inner, .. } | Wrapping::Garbled { inner }) => {
            wrapper.command = inner.iter().map(Into::into).collect();
        }
        (Target::Command(words), _) => wrapper.command = words.iter().map(Into::into).collect(),
        (Target::Remote(remote), _) => remote.describe(&mut wrapper),
        _ => {}
    }
    wrapper
}
