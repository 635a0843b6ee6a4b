//! What one run of a command has read from the secret store, and asked git.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::git::{self, Exposure};
use crate::host::Host;
use crate::secrets::{Contents, Grant, SecretError, Store, Values};
use crate::state::StateRoot;

pub type ReadStore = Rc<Result<Contents, SecretError>>;

/// The store is opened only for an entry that needs it, and then once.
#[derive(Default)]
pub struct StoredSecrets {
    stores: RefCell<HashMap<PathBuf, ReadStore>>,
    values: RefCell<Values>,
    /// The store as it will be after the moves that have been planned so far.
    planned: RefCell<Option<Contents>>,
    exposures: RefCell<HashMap<PathBuf, Exposure>>,
}

impl StoredSecrets {
    pub fn contents(&self, state: &StateRoot) -> ReadStore {
        let mut stores = self.stores.borrow_mut();
        let read = || Rc::new(Store::open(state).and_then(|store| store.contents()));
        Rc::clone(stores.entry(state.root().to_owned()).or_insert_with(read))
    }

    /// The present text for the place of `grant`'s reference.
    pub fn value(
        &self,
        grant: &Grant,
        contents: &Contents,
        host: &Host,
    ) -> Result<String, SecretError> {
        self.values.borrow_mut().of(grant, contents, host)
    }

    /// The name that `value` will have in the store, given the `names` that suit it.
    pub fn plan_name(&self, state: &StateRoot, names: &[String], value: &str) -> String {
        let stored = || {
            (*self.contents(state))
                .as_ref()
                .cloned()
                .unwrap_or_default()
        };
        (self.planned.borrow_mut().get_or_insert_with(stored)).add_value(names, value)
    }

    pub fn exposure(&self, config: &Path) -> Exposure {
        let mut known = self.exposures.borrow_mut();
        *(known.entry(config.to_owned())).or_insert_with(|| git::exposure(config))
    }
}
