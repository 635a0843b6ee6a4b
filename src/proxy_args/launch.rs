//! A wrapped entry as its client would start it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::args::ProxyArgs;
use crate::host::{Host, Os};

/// A wrapped entry as its client would start it.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The entry's name in its config.
    pub name: String,
    /// The name of its client, as people know it.
    pub client: String,
    pub config: PathBuf,
    /// Whether the config belongs to a project, so that someone else may have written it.
    pub from_project: bool,
    pub disabled: bool,
    /// The arguments, with the client's variables expanded wherever we can know their values.
    pub wrapper: ProxyArgs,
    /// The entry's own variables, expanded likewise.
    pub env: Vec<(String, String)>,
    /// How the variables that the client passes on differ from ours. `None` removes one.
    pub client_env: BTreeMap<String, Option<String>>,
    pub cwd: PathBuf,
    /// The variable references, as written, that only the client can expand.
    pub unexpanded: Vec<String>,
    /// The indexes of the server's words that are written with a variable. A URL is word 0.
    pub variable_words: Vec<usize>,
}

impl Launch {
    /// The whole environment that the client would give to the server.
    pub fn environment(&self, host: &Host) -> BTreeMap<String, String> {
        let mut environment = host.env.clone();
        let passed = (self.client_env.iter()).map(|(name, value)| (name, value.as_ref()));
        for (name, value) in passed.chain(self.env.iter().map(|(name, value)| (name, Some(value))))
        {
            environment.remove(name);
            if host.os == Os::Windows {
                environment.retain(|known, _| !known.eq_ignore_ascii_case(name));
            }
            environment.extend(value.map(|value| (name.clone(), value.clone())));
        }
        environment
    }

    /// The entry's own variables.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }
}
