//! The values that a person has let through, for one server or for all.

use serde::{Deserialize, Serialize};

use super::identity::Server;
use super::store::{Store, file};
use crate::state::{StateError, Stored};

/// Stands in the place of a server's id for what is allowed on every server.
pub const EVERY_SERVER: &str = "every-server";
/// How many values that are no longer allowed can be allowed again by their fingerprint.
const KEPT_REMOVED: usize = 100;

/// One value, known by its fingerprint alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowance {
    pub fingerprint: String,
    pub rule_id: String,
    /// Where it stood in the message.
    pub path: String,
    pub tool: Option<String>,
    pub seen_at_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allowances {
    /// `None` in the file for every server.
    pub server: Option<Server>,
    pub allowed: Vec<Allowance>,
    /// Values that are not allowed, but can be named to `allow`. The oldest comes first.
    pub raised: Vec<Allowance>,
}

impl Stored for Allowances {
    const FORMAT: u32 = 1;
}

impl Store {
    pub fn allowances(&self, scope: &str) -> Result<Option<Allowances>, StateError> {
        self.state.read(&file("allowances", scope))
    }

    pub fn all_allowances(&self) -> Result<Vec<Allowances>, StateError> {
        let mut scopes = self.ids_in("allowances")?;
        scopes.push(EVERY_SERVER.to_owned());
        scopes
            .iter()
            .filter_map(|scope| self.allowances(scope).transpose())
            .collect()
    }

    /// Lets `values` through, or stops doing so, for `server` or else for every server.
    pub fn set_allowed(
        &self,
        server: Option<&Server>,
        values: &[Allowance],
        is_allowed: bool,
    ) -> Result<(), StateError> {
        let scope = server.map_or(EVERY_SERVER, |server| &server.id);
        let _lock = self.state.lock(scope)?;
        let stored = self
            .allowances(scope)?
            .map(|stored| (stored.allowed, stored.raised));
        let (mut allowed, mut raised) = stored.unwrap_or_default();
        for list in [&mut allowed, &mut raised] {
            list.retain(|old| values.iter().all(|new| new.fingerprint != old.fingerprint));
        }
        if is_allowed {
            &mut allowed
        } else {
            &mut raised
        }
        .extend_from_slice(values);
        raised.drain(..raised.len().saturating_sub(KEPT_REMOVED));
        let allowances = Allowances {
            server: server.cloned(),
            allowed,
            raised,
        };
        self.state.write(&file("allowances", scope), &allowances)
    }
}
