//! The flags that choose configs, which several commands share.

use std::path::PathBuf;

use super::output::caution;
use super::{Context, Failure};
use crate::client::{Catalog, Client, Scope};
use crate::ops::select::{self, SelectError, Selector};
use crate::proxy_args::Launch;

const HEADING: &str = "Choosing configs";

#[derive(clap::Args, Clone, Default)]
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
    pub fn selector(&self) -> Selector {
        Selector {
            configs: self.config.clone(),
            clients: self.client.clone(),
            scope: self.scope,
        }
    }

    /// Every wrapped entry of the selection. A config that cannot be read gives a warning.
    pub fn launches(&self, context: &Context) -> Result<Vec<Launch>, Failure> {
        let found = self.selector().launches(&context.host, &context.state);
        let found = found.map_err(|error| explain(error, context))?;
        found.warnings.iter().for_each(caution);
        context.note_older_runtime();
        Ok(found.launches)
    }

    /// Whether none of its flags was given.
    pub fn is_empty(&self) -> bool {
        self.selector().is_empty()
    }
}

pub fn client_called<'c>(
    id: &str,
    context: &Context,
    catalog: &'c Catalog,
) -> Result<&'c Client, Failure> {
    select::client_called(id, catalog).map_err(|error| explain(error, context))
}

/// Adds the next step to an error.
pub fn explain(error: SelectError, context: &Context) -> Failure {
    match &error {
        SelectError::UnknownClient { id, known } => {
            let close: Vec<&str> = (known.iter().map(String::as_str))
                .filter(|known| strsim::jaro_winkler(known, id) > 0.85)
                .collect();
            Failure::usage(&error).hint(match close.is_empty() {
                true => format!("The clients are: {}", known.join(", ")),
                false => format!(
                    "Did you mean {}? All are listed by: {}",
                    close.join(" or "),
                    context.suggest(&["clients"])
                ),
            })
        }
        SelectError::Path { .. } => Failure::new(error).hint("Check the path."),
        SelectError::Config(_) => error.into(),
    }
}
