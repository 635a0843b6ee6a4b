//! Why a server cannot be confined.

use std::path::PathBuf;

use crate::state::StateError;

#[derive(Debug, thiserror::Error)]
pub enum ConfineError {
    /// The system, the launcher or the server's own habits rule it out.
    #[error("{0}")]
    Unavailable(String),
    #[error("its confinement could not be set up: {0}")]
    Setup(String),
    #[error("a read that must fail did not, so this system does not enforce its confinement")]
    Unproven,
    #[error("{} {reason}", path.display())]
    BadGrant { path: PathBuf, reason: &'static str },
    #[error(transparent)]
    State(#[from] StateError),
}

impl ConfineError {
    /// For `map_err`.
    pub fn setup(error: impl ToString) -> ConfineError {
        ConfineError::Setup(error.to_string())
    }
}
