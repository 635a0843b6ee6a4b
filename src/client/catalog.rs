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
    #[cfg(test)]
    pub fn built_in() -> Catalog {
        Catalog::built_in_of(&|_| true)
    }

    /// The built-in clients and the user's own, which replace those with the same id.
    pub fn load(state: &StateRoot) -> Catalog {
        Catalog::load_some(state, &|_| true)
    }

    /// The same for one client, where reading all would take too long.
    pub fn load_only(state: &StateRoot, id: &str) -> Catalog {
        Catalog::load_some(state, &|known| known.eq_ignore_ascii_case(id))
    }

    /// The text of a file in `clients/plugins/`.
    pub fn plugin(name: &str) -> Option<&'static str> {
        BUILT_IN
            .get_file(format!("plugins/{name}"))?
            .contents_utf8()
    }

    fn built_in_of(is_wanted: &dyn Fn(&str) -> bool) -> Catalog {
        let clients = BUILT_IN.files().filter_map(|file| {
            let id = file
                .path()
                .to_str()?
                .strip_suffix(".toml")
                .filter(|id| is_wanted(id))?;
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

    fn load_some(state: &StateRoot, is_wanted: &dyn Fn(&str) -> bool) -> Catalog {
        let mut catalog = Catalog::built_in_of(is_wanted);
        let mut reject = |path, reason| catalog.errors.push(ClientError { path, reason });
        let names = state.list("clients").unwrap_or_else(|error| {
            reject(state.path("clients"), error.to_string());
            Vec::new()
        });
        let ids = names.iter().filter_map(|name| name.strip_suffix(".toml"));
        for id in ids.filter(|id| is_wanted(id)) {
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
        let clients = self.clients.iter().filter(|client| client.hangs_up);
        let mut names = clients.flat_map(|client| &client.known_as);
        names.any(|name| name == client_info_name)
    }

    fn sort(&mut self) {
        self.clients
            .sort_by_key(|client| (client.rank, client.id.clone()));
    }
}
