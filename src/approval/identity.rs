//! Which server a command line or an address is, and so which approval applies to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::item::Item;
use super::project::depends_on_directory;
use super::variables::loads_code;
use crate::digest::sha256_hex;
use crate::proxy_args::{Launch, ProxyArgs};
use crate::scan::{Scanner, mask_for_id};
use crate::text::{command_line, visible};

/// Opens the hashed text. A change to what the id covers needs a new number and a migration.
const FORMULA: &str = "sunglasses server id 1";

/// A server as it is stored and shown. It holds no credential.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Server {
    pub id: String,
    /// The label that it last ran under.
    pub name: Option<String>,
    pub target: Target,
    /// The working directory, only where it decides which code runs.
    pub directory: Option<PathBuf>,
    /// The variables that load code. Each needs approval, but none is part of the id.
    pub code_variables: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    Command(Vec<String>),
    Url(String),
}

impl Server {
    /// Identifies what `wrapper` starts in `cwd`, with the variables `env`.
    pub fn identify<'a>(
        wrapper: &ProxyArgs,
        cwd: &Path,
        env: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Server {
        let words = wrapper.identifying_words();
        let directory = (wrapper.url.is_none() && depends_on_directory(&words, cwd))
            .then(|| dunce::canonicalize(cwd).unwrap_or_else(|_| cwd.to_owned()))
            .map(|directory| PathBuf::from(&*directory.to_string_lossy()));
        let words = mask_for_id(&words);

        let kind = if wrapper.url.is_some() {
            "url"
        } else {
            "command"
        };
        let place = directory
            .as_deref()
            .unwrap_or(Path::new(""))
            .to_string_lossy();
        // No argument or path can hold a NUL, so the joined text has only one reading.
        let id = sha256_hex([FORMULA, kind, &place, &words.join("\0")].join("\0"))[..32].to_owned();

        let code_variables = env.into_iter().filter(|(name, value)| {
            wrapper.url.is_none() && !value.is_empty() && loads_code(name, &words)
        });
        let code_variables = code_variables
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        let target = match wrapper.url {
            Some(_) => Target::Url(words.concat()),
            None => Target::Command(words),
        };
        let mut server = Server {
            id,
            name: wrapper.name.clone(),
            target,
            directory,
            code_variables,
        };
        server.mask(&Scanner::new());
        server
    }

    /// Identifies what an entry starts.
    pub fn of(launch: &Launch) -> Server {
        // A value that only the client can expand is known once the client has started the server.
        let is_known = |(_, value): &(&str, &str)| {
            !launch
                .unexpanded
                .iter()
                .any(|reference| value.contains(reference))
        };
        Server::identify(
            &launch.wrapper,
            &launch.cwd,
            launch.variables().filter(is_known),
        )
    }

    /// Hides whatever `scanner` takes for a secret, and says whether there was any. The id stays.
    pub fn mask(&mut self, scanner: &Scanner) -> bool {
        let before = self.clone();
        let words = scanner.mask_command(self.target.words());
        match &mut self.target {
            Target::Command(command) => *command = words,
            Target::Url(url) => *url = words.concat(),
        }
        for text in self.code_variables.values_mut().chain(&mut self.name) {
            *text = scanner.mask(text).into_owned();
        }
        *self != before
    }

    pub fn id_and_name(&self) -> (&str, Option<&str>) {
        (&self.id, self.name.as_deref())
    }

    pub fn variables(&self) -> impl Iterator<Item = Item> {
        (self.code_variables.iter()).map(|(name, value)| Item::variable(name, value))
    }

    /// The name, or else the id, ready to print.
    pub fn label(&self) -> String {
        visible(self.name.as_deref().unwrap_or(&self.id)).into_owned()
    }
}

impl Target {
    pub fn words(&self) -> &[String] {
        match self {
            Target::Command(words) => words,
            Target::Url(url) => std::slice::from_ref(url),
        }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&command_line(self.words()))
    }
}

pub fn is_server_id(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identify(line: &str, cwd: &str) -> Server {
        let wrapper = ProxyArgs::parse(&line.split(' ').collect::<Vec<_>>()).unwrap();
        Server::identify(
            &wrapper,
            Path::new(cwd),
            [("NODE_OPTIONS", "-r x"), ("LANG", "C")],
        )
    }

    #[test]
    fn the_formula_is_fixed() {
        let hashed = "sunglasses server id 1\0command\0\0docker\0run\0image";
        assert_eq!(
            identify("proxy -- docker run image", "/a").id,
            sha256_hex(hashed)[..32]
        );
    }

    #[test]
    fn the_id_follows_the_command_and_not_the_label_or_options() {
        let id = |line| identify(line, "/a").id;
        assert_eq!(
            id("proxy --name a -- server x"),
            id("proxy --name b --enforce -- server x")
        );
        assert_ne!(id("proxy -- server x"), id("proxy -- server y"));
        assert_ne!(id("proxy -- server x y"), id("proxy -- server xy"));
        assert_ne!(
            id("proxy -- https://h/mcp"),
            id("proxy --url https://h/mcp")
        );
    }

    #[test]
    fn a_rotated_token_keeps_the_id_and_is_not_kept() {
        let [old, new] = ["a1B2c3", "Z9y8X7"]
            .map(|part| identify(&format!("proxy -- server ghp_{}", part.repeat(6)), "/a"));
        assert_eq!(old.id, new.id);
        assert!(!format!("{old:?}").contains("a1B2c3"));
    }

    #[test]
    fn the_directory_counts_only_where_it_chooses_the_code() {
        assert_eq!(
            identify("proxy -- uvx server .", "/a").id,
            identify("proxy -- uvx server .", "/b").id
        );
        assert_ne!(
            identify("proxy -- node server.js", "/a").id,
            identify("proxy -- node server.js", "/b").id
        );
    }

    #[test]
    fn only_variables_that_load_code_are_kept() {
        assert_eq!(
            Vec::from_iter(identify("proxy -- server", "/a").code_variables.into_keys()),
            ["NODE_OPTIONS"]
        );
    }
}
