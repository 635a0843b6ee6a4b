//! Wraps every server that is new and adds every hook that is missing, with masking where that is safe.

use super::hooks::HookRun;
use super::install::{FileError, FileReport, Report};
use super::select::{SelectError, Selector};
use crate::client::{Catalog, Client, Config};
use crate::install::hooks::Standing;
use crate::install::{
    Action, Applier, Inspector, InstallError, Job, Outcome, Planner, Request, survey,
};

pub struct Setup<'a> {
    pub inspector: &'a Inspector<'a>,
    pub catalog: &'a Catalog,
    pub selector: &'a Selector,
    /// Whether URL entries are wrapped too.
    pub remote: bool,
    pub names_state_root: bool,
}

impl Setup<'_> {
    pub fn execute(&self, dry_run: bool) -> Result<Report, SelectError> {
        let Setup {
            inspector,
            catalog,
            selector,
            ..
        } = *self;
        let request = Request {
            remote: self.remote,
            names_state_root: self.names_state_root,
            ..Request::default()
        };
        let (configs, mut hooks) = (
            selector.configs(inspector.host, catalog)?,
            Report::default(),
        );
        HookRun {
            inspector,
            catalog,
            selector,
            request: Some(&request),
            dry_run,
        }
        .execute(&mut hooks)?;
        let outcomes = Vec::from_iter(hooks.files.iter().flat_map(|file| &file.outcomes));
        let is_newly_hooked = |client: &Client| {
            outcomes
                .iter()
                .any(|outcome| outcome.client == client.id && outcome.action == Action::Hooked)
        };

        let (mut report, mut applier) = (Report::default(), Applier::new(inspector));
        for config in &configs {
            // The proxy itself looks, each time, whether those hooks are trusted and still there.
            let can_mask = |client: &&Client| match &client.hooks {
                Some(hooks) => {
                    hooks.restores()
                        && (is_newly_hooked(client)
                            || Standing::in_client(inspector, client).file.is_some())
                }
                None => client.has_no_file_tools,
            };
            let (masker, mut request) = (config.client().filter(can_mask), request.clone());
            request.options.mask_for = masker.map(|client| client.id.clone());
            let applier = (!dry_run).then_some(&mut applier);
            match self.wrap(
                config,
                &request,
                masker.is_some_and(is_newly_hooked),
                applier,
            ) {
                Ok(outcomes) if outcomes.is_empty() => {}
                Ok(outcomes) => report.files.push(FileReport {
                    path: config.path.clone(),
                    outcomes,
                    notes: Vec::new(),
                    diff: None,
                }),
                Err(error) => report
                    .errors
                    .push((config.path.clone(), FileError::Config(error))),
            }
        }
        report.found_no_config = configs.is_empty() && hooks.files.is_empty();
        report.files.extend(
            hooks
                .files
                .into_iter()
                .map(|file| FileReport { diff: None, ..file }),
        );
        report.errors.extend(hooks.errors);
        Ok(report)
    }

    /// Entries that are wrapped already keep their options, except that they can gain masking when
    /// their client first gets its hooks.
    fn wrap(
        &self,
        config: &Config,
        request: &Request,
        gains_masking: bool,
        applier: Option<&mut Applier>,
    ) -> Result<Vec<Outcome>, InstallError> {
        let planner = Planner::new(self.inspector);
        let rows = survey(self.inspector, config, false)?.rows;
        let keeps_options = |name: &String| {
            let mut options = rows
                .iter()
                .filter(|row| row.name == *name)
                .filter_map(|row| row.options.as_ref());
            options.any(|options| !gains_masking || options.mask || options.no_scan)
        };
        let outcomes = planner
            .plan(
                config,
                &Job::Wrap {
                    names: &[],
                    request,
                },
            )?
            .outcomes;
        let (edits, mut others): (Vec<_>, Vec<_>) =
            outcomes
                .into_iter()
                .partition(|outcome| match outcome.action {
                    Action::Updated => !keeps_options(&outcome.name),
                    action => action < Action::Updated,
                });
        others
            .iter_mut()
            .filter(|outcome| outcome.action == Action::Updated)
            .for_each(|outcome| outcome.action = Action::Unchanged);
        let names = Vec::from_iter(edits.iter().map(|outcome| outcome.name.clone()));
        let job = Job::Wrap {
            names: &names,
            request,
        };
        let mut outcomes = match applier.filter(|_| !names.is_empty()) {
            Some(applier) => applier.apply(planner.plan(config, &job)?, &job)?.outcomes,
            None => edits,
        };
        outcomes.append(&mut others);
        Ok(outcomes)
    }
}
