//! A wrapped entry as its client would start it.

use std::path::PathBuf;

use super::args::ProxyArgs;

/// A wrapped entry as its client would start it.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The entry's name in its config.
    pub name: String,
    pub config: PathBuf,
    /// Whether the config belongs to a project, so that someone else may have written it.
    pub from_project: bool,
    pub disabled: bool,
    /// The arguments, with the client's variables expanded wherever we can know their values.
    pub wrapper: ProxyArgs,
    /// The entry's own variables, expanded likewise.
    pub env: Vec<(String, String)>,
    pub cwd: PathBuf,
    /// The variable references, as written, that only the client can expand.
    pub unexpanded: Vec<String>,
}

impl Launch {
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }
}
