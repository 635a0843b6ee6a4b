//! What `secrets` does with the store. Moving and restoring are jobs of the installer.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::select::{SelectError, Selector};
use crate::client::Catalog;
use crate::host::Host;
use crate::install::{Code, Inspector, Job, Note, Planner, references_in};
use crate::secrets::{Contents, KeyPlace, SecretError, Source, Store};
use crate::state::StateRoot;

/// A secret as it may be shown.
pub struct Listed {
    pub name: String,
    pub is_command: bool,
    pub users: Vec<User>,
}

/// An entry that has a reference to a secret.
#[derive(PartialEq)]
pub struct User {
    pub entry: String,
    pub client: String,
    pub config: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error(transparent)]
    Store(#[from] SecretError),
    #[error(transparent)]
    Select(#[from] SelectError),
    #[error("no secret is called {0}")]
    Unknown(String),
    #[error("the secret {name} is used by {entry} in {}", config.display())]
    InUse {
        name: String,
        entry: String,
        config: PathBuf,
    },
}

/// How many credentials `secrets move --all` would take out of the chosen configs.
pub fn movable(host: &Host, state: &StateRoot, selector: &Selector) -> usize {
    let (inspector, catalog) = (Inspector::new(host, state), Catalog::load(state));
    let job = Job::MoveSecrets {
        names: &[],
        key_place: None,
        rebinds: false,
    };
    let configs = selector.with_recorded(host, state, &catalog);
    let plans =
        (configs.iter().flatten()).flat_map(|config| Planner::new(&inspector).plan(config, &job));
    plans.map(|plan| plan.grants.len()).sum()
}

/// Every secret, with the entries that use it.
pub fn list(host: &Host, state: &StateRoot) -> Result<Vec<Listed>, ChangeError> {
    let Some(store) = Store::find(state)? else {
        return Ok(Vec::new());
    };
    let contents = store.contents()?;
    let (inspector, catalog) = (Inspector::new(host, state), Catalog::load(state));
    let mut users: BTreeMap<&String, Vec<User>> = BTreeMap::new();
    for config in Selector::default().with_recorded(host, state, &catalog)? {
        for (entry, client, reference) in references_in(&inspector, &config).unwrap_or_default() {
            let config = config.path.clone();
            let user = User {
                entry,
                client,
                config,
            };
            if let Ok(grant) = contents.grant(&reference) {
                users.entry(&grant.secret).or_default().push(user);
            }
        }
    }
    let listed = contents.secrets.iter().map(|(name, source)| {
        let mut users = users.remove(name).unwrap_or_default();
        users.dedup();
        Listed {
            name: name.clone(),
            is_command: matches!(source, Source::Command(_)),
            users,
        }
    });
    Ok(listed.collect())
}

/// The secret called `name`, in any letter case.
pub fn find(host: &Host, state: &StateRoot, name: &str) -> Result<Listed, ChangeError> {
    let mut secrets = list(host, state)?.into_iter();
    (secrets.find(|secret| secret.name.eq_ignore_ascii_case(name)))
        .ok_or_else(|| ChangeError::Unknown(name.to_owned()))
}

/// Gives a secret a new source, which now gives `value`, if that fits wherever the secret is used.
pub fn set(state: &StateRoot, name: &str, source: Source, value: &str) -> Result<(), SecretError> {
    Store::update(state, |contents: &mut Contents| {
        let mut grants = contents
            .grants
            .values()
            .filter(|grant| grant.secret == name);
        grants.try_for_each(|grant| grant.spell(value).map(drop))?;
        contents.secrets.insert(name.to_owned(), source);
        Ok(())
    })?
}

/// Deletes a secret that no entry uses.
pub fn remove(state: &StateRoot, secret: Listed) -> Result<(), ChangeError> {
    let Listed { name, users, .. } = secret;
    if let Some(User { entry, config, .. }) = users.into_iter().next() {
        return Err(ChangeError::InUse {
            name,
            entry,
            config,
        });
    }
    Ok(Store::update(state, |contents| {
        contents.secrets.remove(&name);
        contents.grants.retain(|_, grant| grant.secret != name);
    })?)
}

/// What `doctor` says of the store, if there is one: where its key is, or why it cannot be read.
pub fn store_status(state: &StateRoot) -> Option<Result<Note, Note>> {
    let describe = |store: Store| {
        store.check()?;
        let place = store.describe_key();
        Ok(match store.key_place() {
            KeyPlace::Keychain => format!("the secret store's key is in {place}"),
            KeyPlace::File => format!(
                "the secret store's key is in {place}, so a copy of the state root gives away the secrets"
            ),
        })
    };
    let status: Result<String, SecretError> = Store::find(state).transpose()?.and_then(describe);
    Some(match status {
        Ok(message) => Ok(Note::new(Code::SecretStore, message)),
        Err(error) => Err(Note::new(Code::SecretStore, error)),
    })
}
