//! Finds the servers to review and their entries, and builds their reviews.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::approval::{Item, Review, Server, Status, Store};
use crate::host::Host;
use crate::launch::Offers;
use crate::proxy_args::Launch;
use crate::scan::Scanner;
use crate::state::{StateError, StateRoot};

/// A server to review.
pub struct Candidate {
    pub server: Server,
    /// The entry that starts it, if we know of one.
    pub launch: Option<Launch>,
    /// The variables that load code in its other entries. One approval serves them all.
    other_variables: Vec<Item>,
}

/// The wrapped entries that a command was pointed at.
pub struct Entries<'a> {
    pub launches: Vec<Launch>,
    /// Whether they are all entries, so that a server with no entry is of interest too.
    pub is_everything: bool,
    pub host: &'a Host,
    pub state: &'a StateRoot,
}

#[derive(Debug, thiserror::Error)]
pub enum FindError {
    #[error("the entry {name:?} keeps its state in {}", root.display())]
    OtherStateRoot { name: String, root: PathBuf },
    #[error("no wrapped entry or captured server is called {name:?}")]
    Unknown {
        name: String,
        wrapped: BTreeSet<String>,
    },
    #[error(transparent)]
    State(#[from] StateError),
}

impl Entries<'_> {
    /// The servers that an entry's name, a proxy's label or a server id stands for.
    pub fn named(&self, name: &str) -> Result<Vec<Candidate>, FindError> {
        let (ours, elsewhere): (Vec<_>, Vec<_>) = (self.launches.iter())
            .filter(|launch| launch.name == name || launch.wrapper.name.as_deref() == Some(name))
            .partition(|launch| self.state_of(launch) == *self.state);
        let mut found = self.candidates(ours)?;
        if found.is_empty() {
            let is_meant = |server: &Server| {
                server.id.eq_ignore_ascii_case(name)
                    || (self.is_everything && server.name.as_deref() == Some(name))
            };
            let servers = Store::new(self.state).servers()?.into_iter();
            found.extend(servers.filter(is_meant).map(Candidate::without_entry));
        }
        let name = name.to_owned();
        match elsewhere.first() {
            _ if !found.is_empty() => Ok(found),
            Some(launch) => Err(FindError::OtherStateRoot {
                name,
                root: self.state_of(launch).root().to_owned(),
            }),
            None => Err(FindError::Unknown {
                name,
                wrapped: self
                    .launches
                    .iter()
                    .map(|launch| launch.name.clone())
                    .collect(),
            }),
        }
    }

    /// Every server that is held for want of a review.
    pub fn waiting(&self) -> Result<Vec<Candidate>, StateError> {
        let (store, mut launches) = (Store::new(self.state), Vec::new());
        for launch in &self.launches {
            if launch.wrapper.options.gated() && self.state_of(launch) == *self.state {
                match store.status(launch)?.status {
                    Status::Approved => {}
                    Status::None if launch.disabled => {}
                    _ => launches.push(launch),
                }
            }
        }
        let mut found = self.candidates(launches)?;
        // A proxy that was started by hand, or from another project, has left captures too.
        for server in store.servers()?.into_iter().filter(|_| self.is_everything) {
            let is_new = found.iter().all(|known| known.server.id != server.id);
            if is_new && store.current_review(server.clone())?.waits() {
                found.push(Candidate::without_entry(server));
            }
        }
        Ok(found)
    }

    /// Every server that has an entry.
    pub fn all(&self) -> Result<Vec<Candidate>, StateError> {
        let ours = self
            .launches
            .iter()
            .filter(|launch| self.state_of(launch) == *self.state);
        self.candidates(ours.collect())
    }

    /// The entry that a server has run under, preferring one that is enabled and the user's own.
    pub fn entry_of(&self, server_id: &str) -> Option<&Launch> {
        let starts_it = |launch: &&Launch| {
            let servers = Store::new(self.state)
                .servers_of(launch)
                .unwrap_or_default();
            self.state_of(launch) == *self.state && servers.iter().any(|it| it.id == server_id)
        };
        let entries = self.launches.iter().filter(starts_it);
        entries.min_by_key(|launch| (launch.disabled, launch.from_project))
    }

    /// The clients that have an entry for each server, by server id.
    pub fn users(&self) -> BTreeMap<String, BTreeSet<String>> {
        let (store, mut users) = (Store::new(self.state), BTreeMap::<_, BTreeSet<_>>::new());
        for launch in &self.launches {
            let remark = match (launch.disabled, launch.from_project) {
                (true, _) => " (disabled)",
                (false, true) => " (a project's config)",
                (false, false) => "",
            };
            for server in store.servers_of(launch).unwrap_or_default() {
                let user = format!("{}{remark}", launch.client);
                users.entry(server.id).or_default().insert(user);
            }
        }
        users
    }

    /// The credential rules, with the secrets of every entry, which a server may quote.
    pub fn scanner(&self) -> Result<Scanner, crate::scan::RuleError> {
        let variables = self
            .host
            .variables()
            .chain(self.launches.iter().flat_map(Launch::variables));
        let scanner = crate::scan::load(self.state)?.with_environment(variables);
        Ok((self.launches.iter()).fold(scanner, |scanner, launch| {
            scanner.with_command(&launch.wrapper.server_words())
        }))
    }

    /// One candidate for each server, with the entry that is safest and surest to start.
    fn candidates(&self, mut launches: Vec<&Launch>) -> Result<Vec<Candidate>, StateError> {
        launches.sort_by_key(|launch| {
            (
                launch.disabled,
                !launch.unexpanded.is_empty(),
                launch.from_project,
            )
        });
        let mut found: Vec<Candidate> = Vec::new();
        for launch in launches {
            let written = Server::of(launch);
            let mut servers = Store::new(self.state).servers_of(launch)?;
            if servers.is_empty() {
                servers.push(written.clone());
            }
            for server in servers {
                // From here, the entry would not start the server that its client started.
                let starts_it = server.id == written.id || !launch.unexpanded.is_empty();
                let launch = starts_it.then(|| launch.clone());
                match found.iter_mut().find(|known| known.server.id == server.id) {
                    Some(known) => known.other_variables.extend(server.variables()),
                    None => found.push(Candidate {
                        launch,
                        ..Candidate::without_entry(server)
                    }),
                }
            }
        }
        Ok(found)
    }

    fn state_of(&self, launch: &Launch) -> StateRoot {
        let chosen = launch.wrapper.state_root.clone();
        chosen.map_or_else(|| StateRoot::under_home(&self.host.home), StateRoot::new)
    }
}

impl Candidate {
    pub fn without_entry(server: Server) -> Candidate {
        Candidate {
            server,
            launch: None,
            other_variables: Vec::new(),
        }
    }

    /// Why its entry cannot be started, if it cannot.
    pub fn skip_reason(&self) -> Option<String> {
        let launch = self.launch.as_ref()?;
        if launch.disabled {
            return Some("its entry is disabled, and a disabled entry is never started".to_owned());
        }
        let variables = launch.unexpanded.join(", ");
        (!variables.is_empty()).then(|| {
            format!(
                "only its client can expand {variables}; start the client once, then approve it"
            )
        })
    }

    /// Stores `offers`, and reviews them with what clients have seen. `None` if there is nothing to show.
    pub fn review(
        self,
        offers: Offers,
        store: &Store,
        scanner: &Scanner,
    ) -> Result<Option<Review>, StateError> {
        let mut fresh = self.other_variables;
        for (profile, offer) in offers {
            store.keep(&self.server, &profile, &offer)?;
            fresh.extend(offer.items().cloned());
        }
        let captures = store.current_captures(&self.server.id)?;
        if captures.is_empty() && store.pins(&self.server.id)?.is_none() {
            return Ok(None);
        }
        store
            .review(self.server, captures, fresh, Some(scanner))
            .map(Some)
    }
}
