//! The clients, which are data: where each keeps its servers, and how it starts them.

mod configs;
mod entry;
mod lists;
mod paths;
mod read;
mod variables;

use std::path::PathBuf;

use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

use crate::config::Shape;
use crate::state::StateRoot;
pub use configs::{Config, Reach};
pub use entry::Entry;
pub use lists::{Lists, Objection};
pub use read::{ReadError, read_text, read_text_up_to};
pub use variables::{Expander, is_reference};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/clients");

const FORMAT: u32 = 1;

/// One file of `clients/`. `docs/clients.md` describes each key.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Client {
    /// The file's name, less `.toml`.
    #[serde(skip)]
    pub id: String,
    #[serde(default = "current_format")]
    format: u32,
    pub name: String,
    #[serde(default)]
    pub evidence: Evidence,
    #[serde(default)]
    pub note: String,
    /// Where a file has several readers, it goes under the one whose rank is lowest.
    #[serde(default = "last_rank")]
    rank: u32,
    #[serde(default = "usual_servers")]
    servers: Vec<Vec<String>>,
    #[serde(default)]
    pub variables: Vec<variables::Form>,
    /// Whether a command may go through a shell, which splits it at spaces.
    #[serde(default)]
    pub uses_shell: bool,
    /// Whether it rejects comments, trailing commas and a byte-order mark.
    #[serde(default)]
    pub plain_json: bool,
    #[serde(default)]
    pub ignores_cwd: bool,
    /// What a restart takes, where closing it is not enough.
    pub restart: Option<String>,
    #[serde(default)]
    pub entry: Shape,
    pub files: Vec<Files>,
    #[serde(default)]
    lists: Vec<lists::Source>,
}

/// Config files of one kind.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Files {
    pub scope: Scope,
    pub paths: Vec<paths::Template>,
    servers: Option<Vec<Vec<String>>>,
    /// Whether the client also looks in the folders above the working directory.
    #[serde(default)]
    upward: bool,
    /// Whether the files are really another client's, whatever the ranks say.
    #[serde(default)]
    secondary: bool,
    /// Why they are left alone unless `--config` names them.
    pub leave: Option<String>,
}

/// Whose a config is.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Files that apply wherever you are
    User,
    /// Files of the project in the working directory
    Project,
}

/// How well a client's facts are established.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// The client was run.
    Run,
    /// Its own docs or source say so.
    Docs,
    /// Only other tools say so.
    Peers,
    #[default]
    Unstated,
}

/// A client file of the user's that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{} is not a valid client file: {reason}; correct or remove it", path.display())]
pub struct ClientError {
    pub path: PathBuf,
    reason: String,
}

/// Every known client, in the order of their ranks.
pub struct Catalog {
    pub clients: Vec<Client>,
    pub errors: Vec<ClientError>,
}

impl Catalog {
    pub fn built_in() -> Catalog {
        let clients = BUILT_IN.files().filter_map(|file| {
            let id = file.path().to_str()?.strip_suffix(".toml")?;
            let client = Client::parse(id, file.contents_utf8()?);
            Some(client.expect("a test loads every built-in client"))
        });
        let mut catalog = Catalog {
            clients: clients.collect(),
            errors: Vec::new(),
        };
        catalog.sort();
        catalog
    }

    /// The built-in clients and the user's own, which replace those with the same id.
    pub fn load(state: &StateRoot) -> Catalog {
        let mut catalog = Catalog::built_in();
        let mut reject = |path, reason| catalog.errors.push(ClientError { path, reason });
        let names = state.list("clients").unwrap_or_else(|error| {
            reject(state.path("clients"), error.to_string());
            Vec::new()
        });
        for id in names.iter().filter_map(|name| name.strip_suffix(".toml")) {
            let path = state.path(&format!("clients/{id}.toml"));
            let text = read_text(&path).map_err(|error| error.to_string());
            match text.and_then(|text| Client::parse(id, &text)) {
                Ok(client) => {
                    catalog.clients.retain(|known| known.id != id);
                    catalog.clients.push(client);
                }
                Err(reason) => reject(path, reason),
            }
        }
        catalog.sort();
        catalog
    }

    fn sort(&mut self) {
        self.clients
            .sort_by_key(|client| (client.rank, client.id.clone()));
    }
}

impl Client {
    fn parse(id: &str, text: &str) -> Result<Client, String> {
        let client: Client = toml_edit::de::from_str(text).map_err(|error| {
            let before = text.get(..error.span().unwrap_or_default().start);
            let line = before.unwrap_or_default().matches('\n').count() + 1;
            format!("{} at line {line}", error.message())
        })?;
        if client.format != FORMAT {
            return Err(format!(
                "it has format {}, and this version reads format {FORMAT}",
                client.format
            ));
        }
        Ok(Client {
            id: id.to_owned(),
            ..client
        })
    }

    /// The paths of keys that lead to the maps or lists of servers in `files`.
    pub fn servers<'c>(&'c self, files: &'c Files) -> &'c [Vec<String>] {
        files.servers.as_ref().unwrap_or(&self.servers)
    }
}

fn current_format() -> u32 {
    FORMAT
}

fn last_rank() -> u32 {
    100
}

fn usual_servers() -> Vec<Vec<String>> {
    vec![vec!["mcpServers".to_owned()]]
}
