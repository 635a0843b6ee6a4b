//! The flags that choose configs, which several commands share.

use std::path::PathBuf;

use super::output::caution;
use super::{Context, Failure};
use crate::client::{Catalog, Client, Config, Reach, Scope};
use crate::install::{Installer, recorded_configs};
use crate::proxy_args::Launch;

const HEADING: &str = "Choosing configs";

#[derive(clap::Args, Default)]
pub struct Selection {
    /// This config file; its name and content tell its syntax and shape (repeatable)
    #[arg(long, value_name = "PATH", help_heading = HEADING)]
    config: Vec<PathBuf>,

    /// This client's files, or `all`; `sunglasses clients` lists the ids (repeatable)
    #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = HEADING)]
    client: Vec<String>,

    /// Only the user's files, or only the project's
    #[arg(long, ignore_case = true, conflicts_with = "config", hide_possible_values = true, value_name = "user|project", help_heading = HEADING)]
    scope: Option<Scope>,
}

impl Selection {
    /// Every wrapped entry of the selection. An unreadable config is warned of and passed over.
    pub fn launches(&self, context: &Context) -> Result<Vec<Launch>, Failure> {
        let catalog = Catalog::load(&context.state);
        let installer = Installer::new(&context.host, &context.state);
        let mut launches = Vec::new();
        for config in self.configs(context, &catalog, true)? {
            match installer.launches(&config) {
                Ok(found) => launches.extend(found),
                Err(error) if config.reach == Reach::Named => return Err(error.into()),
                Err(error) => caution(error),
            }
        }
        context.note_older_runtime();
        Ok(launches)
    }

    /// Whether none of its flags was given.
    pub fn is_empty(&self) -> bool {
        self.config.is_empty() && self.client.is_empty() && self.scope.is_none()
    }

    /// Whether it leaves no config out.
    pub fn is_everything(&self) -> bool {
        self.config.is_empty()
            && self.scope.is_none()
            && (self.client.is_empty() || self.has_all_clients())
    }

    /// The chosen configs. With `recorded`, a selection of everything also reaches the configs that
    /// only a record leads to.
    pub fn configs<'c>(
        &self,
        context: &Context,
        catalog: &'c Catalog,
        recorded: bool,
    ) -> Result<Vec<Config<'c>>, Failure> {
        let mut clients = Vec::new();
        for id in self
            .client
            .iter()
            .filter(|id| !id.eq_ignore_ascii_case("all"))
        {
            clients.push(client_called(id, context, catalog)?);
        }
        let mut found = catalog.discover(&context.host);
        if !self.config.is_empty() {
            let mut named: Vec<Config> = Vec::new();
            for path in &self.config {
                let mut config = catalog.identify(context.resolve(path)?, Reach::Named, &found);
                clients
                    .iter()
                    .rev()
                    .for_each(|client| config.read_by(client));
                if named.iter().all(|earlier| earlier.real != config.real) {
                    named.push(config);
                }
            }
            return Ok(named);
        }
        if !clients.is_empty() && !self.has_all_clients() {
            found.retain_mut(|config| {
                config.keep_readers(|reader| clients.iter().any(|client| client.id == reader.id))
            });
        }
        found.retain(|config| self.scope.is_none_or(|scope| scope == config.scope));
        if recorded && self.is_everything() {
            let paths = recorded_configs(&context.state).0.into_iter();
            let elsewhere = paths.filter(|path| found.iter().all(|config| config.real != *path));
            let elsewhere: Vec<_> = elsewhere
                .map(|path| catalog.identify(path, Reach::Recorded, &[]))
                .collect();
            found.extend(elsewhere);
        }
        Ok(found)
    }

    fn has_all_clients(&self) -> bool {
        self.client.iter().any(|id| id.eq_ignore_ascii_case("all"))
    }
}

pub fn client_called<'c>(
    id: &str,
    context: &Context,
    catalog: &'c Catalog,
) -> Result<&'c Client, Failure> {
    if let Some(client) = catalog
        .clients
        .iter()
        .find(|client| client.id.eq_ignore_ascii_case(id))
    {
        return Ok(client);
    }
    let ids = || catalog.clients.iter().map(|client| client.id.as_str());
    let close: Vec<&str> = ids()
        .filter(|known| strsim::jaro_winkler(known, id) > 0.85)
        .collect();
    let hint = match close.is_empty() {
        true => format!("The clients are: {}", ids().collect::<Vec<_>>().join(", ")),
        false => format!(
            "Did you mean {}? All are listed by: {}",
            close.join(" or "),
            context.suggest(&["clients"])
        ),
    };
    Err(Failure::usage(format!("there is no client called {id}")).hint(hint))
}
