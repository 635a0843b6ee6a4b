//! Every entry of the chosen configs, as `list` and `doctor` find it.

use std::path::PathBuf;

use super::hooks::standings;
use super::select::Selector;
use crate::client::{Catalog, Client, Config};
use crate::install::hooks::Standing;
use crate::install::{Code, Inspector, PolicyFindings, Row, Survey, survey};
use crate::proxy_args::Launch;

#[derive(Default)]
pub struct Inventory<'c> {
    pub surveys: Vec<(&'c Config<'c>, Survey)>,
    pub unreadable: Vec<Unreadable<'c>>,
    /// How the built-in tools of each client stand.
    pub hooks: Vec<(&'c Client, Standing)>,
}

/// A config or a client's description that cannot be read.
pub struct Unreadable<'c> {
    pub path: PathBuf,
    pub client: Option<&'c str>,
    pub error: String,
}

impl<'c> Inventory<'c> {
    /// If it `advises`, each entry also gets advice.
    pub fn take(
        configs: &'c [Config<'c>],
        catalog: &Catalog,
        inspector: &Inspector,
        advises: bool,
    ) -> Inventory<'c> {
        let broken = catalog.errors.iter().map(|error| Unreadable {
            path: error.path.clone(),
            client: None,
            error: error.to_string(),
        });
        let mut inventory = Inventory {
            unreadable: broken.collect(),
            ..Inventory::default()
        };
        for config in configs {
            match survey(inspector, config, advises) {
                Ok(survey) => inventory.surveys.push((config, survey)),
                Err(error) => inventory.unreadable.push(Unreadable {
                    path: config.path.clone(),
                    client: config.client().map(|client| client.id.as_str()),
                    error: error.to_string(),
                }),
            }
        }
        inventory.check_policies(inspector);
        inventory
    }

    pub fn with_hooks(
        self,
        configs: &[Config],
        catalog: &'c Catalog,
        inspector: &Inspector,
        selector: &Selector,
    ) -> Inventory<'c> {
        Inventory {
            hooks: standings(inspector, catalog, selector, configs),
            ..self
        }
    }

    fn check_policies(&mut self, inspector: &Inspector) {
        let users = self.rows().filter_map(|row| row.policy_user.as_deref());
        let findings = policy_findings(inspector, users.collect());
        for row in self
            .surveys
            .iter_mut()
            .flat_map(|(_, survey)| &mut survey.rows)
        {
            for finding in row.policy_user.iter().flat_map(|user| findings.of(user)) {
                match finding.fails && row.enabled {
                    true => row.problems.push(finding.note.clone()),
                    false => row.advice.push(finding.note.clone()),
                }
            }
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.surveys.iter().flat_map(|(_, survey)| &survey.rows)
    }

    /// Whether any entry has a problem of this kind.
    pub fn has_problem(&self, code: Code) -> bool {
        self.rows().any(|row| row.has_problem(code))
    }

    /// How many recorded wraps have lost their entries.
    pub fn gone(&self) -> usize {
        self.surveys
            .iter()
            .map(|(_, survey)| survey.gone.len())
            .sum()
    }
}

/// Checks the policies of `users`. Entries of configs that were not chosen may share them, so those
/// are read too.
pub fn policy_findings(inspector: &Inspector, users: Vec<&Launch>) -> PolicyFindings {
    let all =
        (!users.is_empty()).then(|| Selector::default().launches(inspector.host, inspector.state));
    let others = all.iter().flatten().flat_map(|found| &found.launches);
    // A disabled server is never captured, and would keep every rule from being checked.
    let others = others.filter(|launch| !launch.disabled);
    let users = users.iter().copied().filter(|launch| !launch.disabled);
    PolicyFindings::new(inspector, users.chain(others))
}
