//! Brings a state root that an earlier release wrote up to date. Only a command that writes state
//! does this, and it refreshes the runtime first.

use serde::{Deserialize, Serialize};

use super::approve::Entries;
use super::select::{SelectError, Selector};
use crate::approval::Store;
use crate::host::Host;
use crate::install::{InstallError, refresh_runtime};
use crate::scan::RuleError;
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
}

/// Runs the migrations that have not run yet. With `again`, it runs them all: an older runtime
/// that was still running may have stored more since.
pub fn migrate(host: &Host, state: &StateRoot, again: bool) -> Result<(), MigrateError> {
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
