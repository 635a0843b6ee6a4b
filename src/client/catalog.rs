//! Loads the built-in clients and the user's own.

use std::path::PathBuf;

use include_dir::{Dir, include_dir};

use super::description::Client;
use super::read::read_text;
use crate::state::StateRoot;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/clients");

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

    /// Whether the client with this `clientInfo.name` disconnects when its tool list is refused.
    pub fn hangs_up(&self, client_info_name: &str) -> bool {
        let mut names = self.clients.iter().flat_map(|client| &client.hangs_up_as);
        names.any(|name| name == client_info_name)
    }

    fn sort(&mut self) {
        self.clients
            .sort_by_key(|client| (client.rank, client.id.clone()));
    }
}
