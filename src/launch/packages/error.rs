//! Why a server cannot be pinned, or its pinned code cannot start.

use std::io;

use crate::state::StateError;

/// The texts in these can quote an installer. Mask them before showing them.
#[derive(Debug, thiserror::Error)]
pub enum PinError {
    /// The entry is not of a kind that can be pinned, for this reason.
    #[error("{0}")]
    Unsupported(String),
    #[error("{0} is needed to pin it, and was not found on the PATH")]
    NoInstaller(String),
    #[error("{program} failed: {said}")]
    Installer { program: String, said: String },
    #[error("its lock cannot be used: {0}")]
    Lock(String),
    #[error("its pinned code is damaged: {0}")]
    Damaged(String),
    #[error(transparent)]
    State(#[from] StateError),
    #[error("{0}; check the folder's permissions and free space")]
    Io(#[from] io::Error),
}

impl From<walkdir::Error> for PinError {
    fn from(error: walkdir::Error) -> PinError {
        PinError::Io(error.into())
    }
}

pub fn unsupported<T>(reason: impl Into<String>) -> Result<T, PinError> {
    Err(PinError::Unsupported(reason.into()))
}
