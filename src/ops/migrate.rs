//! Brings a state root that an earlier release wrote up to date. Only a command that writes state
//! does this, and it refreshes the runtime first.

use serde::{Deserialize, Serialize};

use super::approve::Entries;
use super::select::{SelectError, Selector};
use crate::approval::Store;
use crate::host::Host;
use crate::install::{InstallError, refresh_runtime};
use crate::remote::{move_sign_ins, plain_sign_ins};
use crate::scan::RuleError;
use crate::secrets::{self, KeyPlace, SecretError, backups};
use crate::state::{StateError, StateRoot, Stored};

const MARKER: &str = "migrations.json";

/// The migrations that have run.
#[derive(Default, Serialize, Deserialize)]
struct Migrations {
    credentials_scrubbed: bool,
}

impl Stored for Migrations {
    const FORMAT: u32 = 1;
}

#[derive(Debug, thiserror::Error)]
pub enum MigrateError {
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Runtime(#[from] InstallError),
    #[error(transparent)]
    Select(#[from] SelectError),
    #[error(transparent)]
    Rules(#[from] RuleError),
    #[error(transparent)]
    Secrets(#[from] SecretError),
}

/// Runs the migrations that have not run yet. With `again`, it runs them all: an older runtime
/// that was still running may have stored more since.
pub fn migrate(host: &Host, state: &StateRoot, again: bool) -> Result<(), MigrateError> {
    scrub_credentials(host, state, again)?;
    match again {
        true => move_into_store(host, state),
        false => Ok(()),
    }
}

/// Creates the secret store if the configs or the sign-ins have anything for it, and puts its key
/// in `place`.
pub fn set_up_store(
    state: &StateRoot,
    place: Option<KeyPlace>,
    has_secrets: bool,
) -> Result<(), MigrateError> {
    let is_needed = has_secrets || !plain_sign_ins(state).is_empty();
    if is_needed || secrets::Store::find(state)?.is_some() {
        secrets::Store::set_up(state, place)?;
    }
    Ok(())
}

/// If there is a secret store, moves the sign-ins into it and encrypts the backups that hold a
/// secret. Each file is replaced atomically, so a run that is cut short can be repeated.
pub fn move_into_store(host: &Host, state: &StateRoot) -> Result<(), MigrateError> {
    if secrets::Store::find(state)?.is_none() {
        return Ok(());
    }
    refresh_runtime(host, state)?;
    move_sign_ins(state)?;
    let _lock = state.lock("install")?;
    Ok(backups::encrypt_existing(state, None)?)
}

/// Takes out the credentials that the first release stored in its records of servers.
fn scrub_credentials(host: &Host, state: &StateRoot, again: bool) -> Result<(), MigrateError> {
    let done: Migrations = match state.read(MARKER) {
        Err(StateError::Damaged { .. }) => Migrations::default(),
        read => read?.unwrap_or_default(),
    };
    let has_files = |folder: &str| state.path(folder).exists();
    if done.credentials_scrubbed && !again
        || !["servers", "allowances", "oauth"]
            .into_iter()
            .any(has_files)
    {
        return Ok(());
    }
    refresh_runtime(host, state)?;
    // Many secrets have no shape, and are known only from the entries that hold them.
    let launches = Selector::default().launches(host, state)?.launches;
    let scanner = Entries {
        launches,
        is_everything: true,
        host,
        state,
    }
    .scanner()?;
    Store::new(state).scrub(&scanner)?;
    crate::remote::scrub_sign_ins(state, &scanner)?;
    Ok(state.write_over_damage(
        MARKER,
        &Migrations {
            credentials_scrubbed: true,
        },
    )?)
}
