//! Adds or removes the hooks of the chosen clients, and tells how each client stands.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::install::{FileError, FileReport, Report};
use super::select::{SelectError, Selector, client_called};
use crate::client::{Catalog, Client, Config, Hooks, Scope};
use crate::host::absolute;
use crate::install::hooks::{Change, HookError, Standing, is_installed, places, recorded_hooks};
use crate::install::{Action, Applier, Code, Inspector, InstallError, Note, Outcome, Request};
use crate::policy::real_path;
use crate::text::command_line;

/// How often a plan is made again because its file changed before it was written.
const ATTEMPTS: u64 = 20;

/// One run of `install --hooks` or, with no `request`, of `uninstall --hooks`.
pub struct HookRun<'a> {
    pub inspector: &'a Inspector<'a>,
    pub catalog: &'a Catalog,
    pub selector: &'a Selector,
    pub request: Option<&'a Request>,
    pub dry_run: bool,
}

impl HookRun<'_> {
    pub fn execute(&self, report: &mut Report) -> Result<(), SelectError> {
        let mut applier = Applier::new(self.inspector);
        for (client, path) in self.files()? {
            let changed = match &client.hooks {
                None => Ok((
                    Action::Skipped,
                    vec![Note::new(
                        Code::NoHook,
                        "Sunglasses has no hooks for this client",
                    )],
                    None,
                )),
                Some(hooks) if self.request.is_some() && !hooks.is_own_file && !path.exists() => {
                    Ok((Action::Skipped, vec![self.missing_file(hooks, &path)], None))
                }
                Some(hooks) => self
                    .change((client, hooks), &path, &mut applier)
                    .map(|change| {
                        let diff = format!("--- {0}\n+++ {0}\n{1}", path.display(), change.summary);
                        (
                            change.action,
                            self.notes(client, hooks, &change),
                            (self.dry_run && !change.summary.is_empty()).then_some(diff),
                        )
                    }),
            };
            match changed {
                Ok((Action::Unchanged, ..)) if self.request.is_none() => {}
                Ok((action, notes, diff)) => report.files.push(FileReport {
                    outcomes: vec![Outcome::of_hooks(&client.id, action, notes)],
                    notes: Vec::new(),
                    path,
                    diff,
                }),
                // A file that cannot be read is in the way of an uninstall only if it has hooks of ours.
                Err(_)
                    if self.request.is_none()
                        && !std::fs::read(&path).is_ok_and(|bytes| {
                            memchr::memmem::find(&bytes, b"hook --client").is_some()
                        }) => {}
                Err(HookError::Install(error)) => {
                    report.errors.push((path, FileError::Config(error)))
                }
                Err(error) => report
                    .errors
                    .push((path, FileError::Client(error.to_string()))),
            }
        }
        Ok(())
    }

    fn change(
        &self,
        client: (&Client, &Hooks),
        path: &Path,
        applier: &mut Applier,
    ) -> Result<Change, HookError> {
        for attempt in 0..ATTEMPTS {
            let change = Change::plan(self.inspector, client, path, self.request)?;
            change.check()?;
            match self.request {
                _ if self.dry_run => return Ok(change),
                Some(request) if !request.portable => {
                    _ = applier.refresh_runtime(request.downgrade)?
                }
                _ => {}
            }
            if change.write(self.inspector.state)? {
                return Ok(change);
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(0..=attempt * 20)));
        }
        Err(InstallError::Busy(path.to_owned()).into())
    }

    /// Each chosen client with a file of its: the one to add hooks to, or all that can have ours.
    fn files(&self) -> Result<Vec<(&Client, PathBuf)>, SelectError> {
        let (Inspector { host, state, .. }, selector) = (self.inspector, self.selector);
        let (named, mut files) = (named_clients(selector, self.catalog)?, Vec::new());
        let with_hooks = self
            .catalog
            .clients
            .iter()
            .filter_map(|client| Some((client, client.hooks.as_ref()?)));
        let of_scopes = |hooks, scopes: &[Scope]| {
            Vec::from_iter(scopes.iter().flat_map(|scope| places(hooks, *scope, host)))
        };
        if !selector.configs.is_empty() {
            for path in &selector.configs {
                let path = absolute(path, &host.home).map_err(|source| SelectError::Path {
                    path: path.clone(),
                    source,
                })?;
                let has_it = |(_, hooks): &(&Client, _)| {
                    of_scopes(*hooks, &[Scope::User, Scope::Project]).contains(&path)
                };
                let client = named
                    .first()
                    .copied()
                    .or(with_hooks.clone().find(has_it).map(|(client, _)| client));
                files.extend(
                    client
                        .filter(|client| client.hooks.is_some() || self.request.is_some())
                        .map(|client| (client, path)),
                );
            }
            return Ok(files);
        }
        let configs = self.catalog.discover(host);
        for (client, hooks) in with_hooks {
            let is_named = named.iter().any(|named| named.id == client.id);
            if self.request.is_none() && (is_named || named.is_empty()) {
                let mut paths = of_scopes(
                    hooks,
                    &selector
                        .scope
                        .map_or(vec![Scope::User, Scope::Project], |scope| vec![scope]),
                );
                let recorded = recorded_hooks(state)
                    .into_iter()
                    .filter(|(id, _)| *id == client.id && selector.scope.is_none());
                paths.extend(recorded.map(|(_, path)| path));
                let mut seen = HashSet::new();
                paths.retain(|path| seen.insert(real_path(path)));
                files.extend(paths.into_iter().map(|path| (client, path)));
            } else if is_named || (named.is_empty() && is_installed(client, &configs, host)) {
                let paths = of_scopes(hooks, &[selector.scope.unwrap_or(Scope::User)]);
                let in_use = Standing::in_client(self.inspector, client)
                    .file
                    .filter(|file| paths.contains(file));
                let existing = paths
                    .iter()
                    .find(|path| path.exists())
                    .or(paths.first())
                    .cloned();
                files.extend(in_use.or(existing).map(|path| (client, path)));
            }
        }
        let lacking = named
            .into_iter()
            .filter(|client| client.hooks.is_none() && self.request.is_some());
        files.extend(lacking.map(|client| (client, host.home.clone())));
        Ok(files)
    }

    fn missing_file(&self, hooks: &Hooks, path: &Path) -> Note {
        let [folder, file] = [path.parent().unwrap_or(path), path]
            .map(|path| command_line([path.to_string_lossy()]));
        let empty = hooks.empty.as_deref().unwrap_or("{}");
        let line = match cfg!(windows) {
            true => format!("New-Item -Force -Path {file} -Value '{empty}'"),
            false => format!("mkdir -p {folder} && echo '{empty}' >> {file}"),
        };
        Note::new(
            Code::HookFileMissing,
            format!(
                "this file does not exist, and no config is ever created. Make it, and try again: {line}"
            ),
        )
    }

    /// What a person should know of hooks that have been added.
    fn notes(&self, client: &Client, hooks: &Hooks, change: &Change) -> Vec<Note> {
        let standing = (self.request.is_some() && !self.dry_run)
            .then(|| Standing::in_client(self.inspector, client));
        let gaps = hooks
            .gaps()
            .into_iter()
            .filter(|_| change.adds())
            .map(|gap| Note::new(Code::HookGap, gap));
        standing
            .and_then(|standing| standing.reason)
            .into_iter()
            .chain(gaps)
            .collect()
    }
}

/// The chosen clients that the user has and that have built-in tools, each with how those stand.
pub fn standings<'c>(
    inspector: &Inspector,
    catalog: &'c Catalog,
    selector: &Selector,
    configs: &[Config],
) -> Vec<(&'c Client, Standing)> {
    let named = named_clients(selector, catalog).unwrap_or_default();
    let is_chosen = |client: &&Client| {
        selector.configs.is_empty()
            && (named.is_empty() || named.iter().any(|named| named.id == client.id))
    };
    let clients = catalog
        .clients
        .iter()
        .filter(is_chosen)
        .filter(|client| !client.has_no_file_tools);
    let standings = clients.map(|client| (client, Standing::of(inspector, client)));
    let in_scope = |client: &Client, file: &PathBuf| match (selector.scope, &client.hooks) {
        (Some(scope), Some(hooks)) => places(hooks, scope, inspector.host).contains(file),
        _ => true,
    };
    let is_shown = |(client, standing): &(&Client, Standing)| match &standing.file {
        Some(file) => in_scope(client, file),
        None => {
            selector.scope != Some(Scope::Project) && is_installed(client, configs, inspector.host)
        }
    };
    standings.filter(is_shown).collect()
}

/// None means all.
fn named_clients<'c>(
    selector: &Selector,
    catalog: &'c Catalog,
) -> Result<Vec<&'c Client>, SelectError> {
    match selector
        .clients
        .iter()
        .any(|id| id.eq_ignore_ascii_case("all"))
    {
        true => Ok(Vec::new()),
        false => selector
            .clients
            .iter()
            .map(|id| client_called(id, catalog))
            .collect(),
    }
}
