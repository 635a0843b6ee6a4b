//! An entry as its client would start it.

use std::path::{Path, PathBuf};

use super::recognise::{Wrapping, wrapping};
use super::{InstallError, Installer};
use crate::client::{Config, Entry, Expander, Scope};
use crate::config::Target;
use crate::proxy_args::{Launch, ProxyArgs};

impl Installer<'_> {
    /// The wrapped entries of `config`.
    pub fn launches(&self, config: &Config) -> Result<Vec<Launch>, InstallError> {
        let (launches, _) = self.open(config, |opened, _, _| {
            let wrapped = opened
                .entries
                .iter()
                .filter_map(|(entry, _)| match wrapping(entry) {
                    Wrapping::Ours { wrapper, .. } => Some(self.launch(config, entry, *wrapper)),
                    _ => None,
                });
            wrapped.collect()
        })?;
        Ok(launches)
    }

    /// `entry` started through `wrapper`, whose words are as they stand in the config.
    pub(super) fn launch(&self, config: &Config, entry: &Entry, mut wrapper: ProxyArgs) -> Launch {
        let mut expander = self.expander(config, entry);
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
            // What its owner meant to switch off counts as off, even where the client ignores that.
            disabled: self.is_off(config, entry)
                || entry.value["disabled"] == true
                || entry.value["enabled"] == false,
            wrapper,
            env: env.collect(),
            cwd: self.directory(config, entry),
            unexpanded: expander.unexpanded,
        }
    }

    pub(super) fn expander<'e>(&'e self, config: &'e Config, entry: &'e Entry) -> Expander<'e> {
        Expander {
            forms: &entry.client.variables,
            host: self.host,
            workspace: config.project.as_deref(),
            unexpanded: Vec::new(),
        }
    }

    /// The working directory that the client would give the server. A client that is started in a
    /// terminal passes on its own, for which ours stands in.
    pub(super) fn directory(&self, config: &Config, entry: &Entry) -> PathBuf {
        let project = entry
            .project
            .as_deref()
            .map(Path::new)
            .or(config.project.as_deref());
        let base = project
            .filter(|project| !self.host.cwd.starts_with(project))
            .unwrap_or(&self.host.cwd);
        match entry
            .server
            .cwd
            .as_ref()
            .filter(|_| !entry.client.ignores_cwd)
        {
            Some(cwd) => {
                let path = base.join(self.expander(config, entry).expand(cwd));
                dunce::canonicalize(&path).unwrap_or(path)
            }
            None => base.to_owned(),
        }
    }

    /// Whether the server's program exists. `None` means that only the client can tell.
    pub(super) fn finds_program(
        &self,
        config: &Config,
        entry: &Entry,
        program: &str,
    ) -> Option<bool> {
        let mut expander = self.expander(config, entry);
        let program = expander.expand(program);
        let own = entry
            .server
            .env
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        let own = own.map(|(_, path)| expander.expand(path));
        let directory = self.directory(config, entry);
        let folders = || [&directory].into_iter().chain(&config.project);
        let is_in = |path: Option<&str>| {
            folders().any(|folder| which::which_in(&program, path, folder).is_ok())
        };
        let is_found = is_in(self.host.var("PATH")) || (own.is_some() && is_in(own.as_deref()));
        (is_found || expander.unexpanded.is_empty()).then_some(is_found)
    }
}

/// The entry's wrapper, or for an entry that is not ours, one with no options that would guard it.
pub(super) fn bare_wrapper(target: &Target, wrapping: &Wrapping) -> ProxyArgs {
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
