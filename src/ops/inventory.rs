//! Every entry of the chosen configs, as `list` and `doctor` find it.

use std::path::PathBuf;

use crate::client::{Catalog, Config};
use crate::install::{Code, Inspector, Row, Survey, survey};

pub struct Inventory<'c> {
    pub surveys: Vec<(&'c Config<'c>, Survey)>,
    pub unreadable: Vec<Unreadable<'c>>,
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
            surveys: Vec::new(),
            unreadable: broken.collect(),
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
        inventory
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
