//! The errors that concern a whole config.

use std::io;
use std::path::PathBuf;

use crate::client::ReadError;
use crate::secrets::SecretError;
use crate::state::StateError;
use crate::text::cause;

/// Why a whole file was left as it is.
#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Secrets(#[from] SecretError),
    #[error("cannot write {}: {reason}", path.display())]
    Unwritable { path: PathBuf, reason: String },
    #[error("cannot write {}: {}; it is as it was", path.display(), cause(source))]
    Write { path: PathBuf, source: io::Error },
    #[error("{} keeps changing or is held open; close the program that uses it, and try again", .0.display())]
    Busy(PathBuf),
    #[error("the runtime in {} is version {version} and is damaged; repair it with that version, or pass --downgrade", path.display())]
    NewerRuntime { path: PathBuf, version: String },
}
