//! Chooses the configs that a command works on.

use std::io;
use std::path::PathBuf;

use crate::client::{Catalog, Client, Config, Reach, Scope};
use crate::host::{Host, absolute};
use crate::install::{Inspector, InstallError, launches, recorded_configs};
use crate::proxy_args::Launch;
use crate::state::StateRoot;

/// Which configs to work on. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    /// Paths as the user gave them.
    pub configs: Vec<PathBuf>,
    /// Ids of clients, or `all`.
    pub clients: Vec<String>,
    pub scope: Option<Scope>,
}

/// The wrapped entries of the chosen configs.
pub struct Launches {
    pub launches: Vec<Launch>,
    /// Why each config that was passed over could not be read.
    pub warnings: Vec<InstallError>,
}

/// Why no configs could be chosen.
#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    #[error("there is no client called {id}")]
    UnknownClient { id: String, known: Vec<String> },
    #[error("cannot follow {}: {}", path.display(), source.kind())]
    Path { path: PathBuf, source: io::Error },
    /// A config that the user named cannot be read.
    #[error(transparent)]
    Config(InstallError),
}

impl Selector {
    /// Every wrapped entry of the chosen configs.
    pub fn launches(&self, host: &Host, state: &StateRoot) -> Result<Launches, SelectError> {
        let catalog = Catalog::load(state);
        let inspector = Inspector::new(host, state);
        let (mut found, mut warnings) = (Vec::new(), Vec::new());
        for config in self.with_recorded(host, state, &catalog)? {
            match launches(&inspector, &config) {
                Ok(launches) => found.extend(launches),
                Err(error) if config.reach == Reach::Named => {
                    return Err(SelectError::Config(error));
                }
                Err(error) => warnings.push(error),
            }
        }
        Ok(Launches {
            launches: found,
            warnings,
        })
    }

    /// Whether nothing was chosen.
    pub fn is_empty(&self) -> bool {
        self.configs.is_empty() && self.clients.is_empty() && self.scope.is_none()
    }

    /// Whether it leaves no config out.
    pub fn is_everything(&self) -> bool {
        self.configs.is_empty() && self.scope.is_none() && self.has_all_clients()
    }

    /// The chosen configs.
    pub fn configs<'c>(
        &self,
        host: &Host,
        catalog: &'c Catalog,
    ) -> Result<Vec<Config<'c>>, SelectError> {
        let ids = self
            .clients
            .iter()
            .filter(|id| !id.eq_ignore_ascii_case("all"));
        let clients = ids
            .map(|id| client_called(id, catalog))
            .collect::<Result<Vec<_>, _>>()?;
        let mut found = catalog.discover(host);
        if !self.configs.is_empty() {
            let mut named: Vec<Config> = Vec::new();
            for path in &self.configs {
                let path = absolute(path, &host.home).map_err(|source| SelectError::Path {
                    path: path.clone(),
                    source,
                })?;
                let mut config = catalog.identify(path, Reach::Named, &found);
                for client in clients.iter().rev() {
                    config.read_by(client);
                }
                if named.iter().all(|earlier| earlier.real != config.real) {
                    named.push(config);
                }
            }
            return Ok(named);
        }
        if !self.has_all_clients() {
            found.retain_mut(|config| {
                config.keep_readers(|reader| clients.iter().any(|client| client.id == reader.id))
            });
        }
        found.retain(|config| self.scope.is_none_or(|scope| scope == config.scope));
        Ok(found)
    }

    /// The chosen configs. If all are chosen, that includes those which only a record leads to,
    /// such as the configs of other projects.
    pub fn with_recorded<'c>(
        &self,
        host: &Host,
        state: &StateRoot,
        catalog: &'c Catalog,
    ) -> Result<Vec<Config<'c>>, SelectError> {
        let mut found = self.configs(host, catalog)?;
        if self.is_everything() {
            for path in recorded_configs(state).0 {
                if found.iter().all(|config| config.real != path) {
                    found.push(catalog.identify(path, Reach::Recorded, &[]));
                }
            }
        }
        Ok(found)
    }

    fn has_all_clients(&self) -> bool {
        self.clients.is_empty() || self.clients.iter().any(|id| id.eq_ignore_ascii_case("all"))
    }
}

/// The client that has `id`, in any letter case.
pub fn client_called<'c>(id: &str, catalog: &'c Catalog) -> Result<&'c Client, SelectError> {
    let found = catalog
        .clients
        .iter()
        .find(|client| client.id.eq_ignore_ascii_case(id));
    found.ok_or_else(|| SelectError::UnknownClient {
        id: id.to_owned(),
        known: catalog
            .clients
            .iter()
            .map(|client| client.id.clone())
            .collect(),
    })
}
