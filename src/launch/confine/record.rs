//! What is stored of a server's confinement.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::state::{StateError, StateRoot, Stored};

/// The folder of the records. No grant opens it, so a read of it proves a confinement.
pub const RECORDS: &str = "confinement";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confinement {
    pub mode: Mode,
    pub network: bool,
    /// What a person has granted.
    pub read: BTreeSet<PathBuf>,
    pub write: BTreeSet<PathBuf>,
    /// The paths in the entry's own variables when it was confined. They are stored because
    /// variables are no part of a server's id, so another entry could name other paths.
    pub named: BTreeSet<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// A first approval confined it.
    ByDefault,
    OnRequest,
    /// A person turned it off, so no later approval turns it on.
    Off,
}

impl Stored for Confinement {
    const FORMAT: u32 = 1;
}

impl Confinement {
    pub fn new(mode: Mode) -> Confinement {
        Confinement {
            mode,
            network: true,
            read: BTreeSet::new(),
            write: BTreeSet::new(),
            named: BTreeSet::new(),
        }
    }

    pub fn file(server_id: &str) -> String {
        format!("{RECORDS}/{server_id}.json")
    }

    pub fn stored(server_id: &str, state: &StateRoot) -> Result<Option<Confinement>, StateError> {
        state.read(&Confinement::file(server_id))
    }

    /// The server's confinement, if it is to be confined.
    pub fn in_force(server_id: &str, state: &StateRoot) -> Result<Option<Confinement>, StateError> {
        Ok(Confinement::stored(server_id, state)?.filter(|it| !it.is_off()))
    }

    pub fn is_off(&self) -> bool {
        self.mode == Mode::Off
    }
}
