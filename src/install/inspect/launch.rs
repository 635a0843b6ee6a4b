//! Works out how its client would start an entry: the arguments, variables and directory.

use std::path::{Path, PathBuf};

use super::inspector::{EntryView, Inspector};
use super::opened::open;
use super::recognise::{Wrapping, wrapping};
use crate::client::{Config, Expander, Scope};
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

/// How the entry would start if its arguments in the config were `wrapper`.
pub fn launch(view: EntryView, mut wrapper: ProxyArgs) -> Launch {
    let EntryView { config, entry, .. } = view;
    let mut expander = expander(view);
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
    let env = entry
        .server
        .env
        .iter()
        .map(|(name, value)| (name.clone(), expander.expand(value)));
    Launch {
        name: entry.name().to_owned(),
        config: config.path.clone(),
        from_project: config.scope == Scope::Project,
        // An entry that is marked as disabled counts as such, even if its client ignores the mark.
        disabled: view.is_off()
            || entry.value["disabled"] == true
            || entry.value["enabled"] == false,
        wrapper,
        env: env.collect(),
        cwd: directory(view),
        unexpanded: expander.unexpanded,
    }
}

/// Expands variables as the entry's client does.
pub fn expander(view: EntryView) -> Expander {
    let EntryView { config, entry, .. } = view;
    Expander {
        forms: &entry.client.variables,
        host: view.inspector.host,
        workspace: config.project.as_deref(),
        unexpanded: Vec::new(),
    }
}

/// The working directory that the client would give the server. A client that is started in a
/// terminal passes on its own directory, which is assumed to be the current one.
pub fn directory(view: EntryView) -> PathBuf {
    let EntryView { config, entry, .. } = view;
    let project = entry
        .project
        .as_deref()
        .map(Path::new)
        .or(config.project.as_deref());
    let base = project
        .filter(|project| !view.inspector.host.cwd.starts_with(project))
        .unwrap_or(&view.inspector.host.cwd);
    match entry
        .server
        .cwd
        .as_ref()
        .filter(|_| !entry.client.ignores_cwd)
    {
        Some(cwd) => {
            let path = base.join(expander(view).expand(cwd));
            dunce::canonicalize(&path).unwrap_or(path)
        }
        None => base.to_owned(),
    }
}

/// Whether the server's program exists. `None` means that only the client can tell.
pub fn finds_program(view: EntryView, program: &str) -> Option<bool> {
    let EntryView { config, entry, .. } = view;
    let mut expander = expander(view);
    let program = expander.expand(program);
    let own = entry
        .server
        .env
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    let own = own.map(|(_, path)| expander.expand(path));
    let directory = directory(view);
    let folders = || [&directory].into_iter().chain(&config.project);
    let is_in = |path: Option<&str>| {
        folders().any(|folder| which::which_in(&program, path, folder).is_ok())
    };
    let is_found =
        is_in(view.inspector.host.var("PATH")) || (own.is_some() && is_in(own.as_deref()));
    (is_found || expander.unexpanded.is_empty()).then_some(is_found)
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
