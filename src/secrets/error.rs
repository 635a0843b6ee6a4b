//! Why a secret could not be stored or looked up. No message holds a value or a whole reference.

use std::path::PathBuf;

use crate::state::StateError;

#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    #[error(transparent)]
    State(#[from] StateError),
    #[error(
        "cannot get the key of the secret store from the keychain, which is locked or missing ({0}); unlock it and try again"
    )]
    Keychain(String),
    #[error(
        "cannot put the key of the secret store into the keychain, which is locked or missing ({0}); unlock it, or pass `--store file` to `sunglasses secrets move` to keep the key in a private file"
    )]
    NoKeychain(String),
    #[error(
        "the key of the secret store is missing from {0}; put it back, or run `sunglasses uninstall --all --force` and enter the values again"
    )]
    KeyMissing(String),
    #[error("{} is damaged, or belongs to another key; restore it from a copy", .0.display())]
    Damaged(PathBuf),
    #[error("there is no secret store at {}; restore it from a copy, or enter the values in the entry again", .0.display())]
    NoStore(PathBuf),
    #[error(
        "the store has no secret for this entry's reference to {0}; enter the value in the entry again"
    )]
    Unknown(String),
    #[error(
        "the secret {0} was moved from another server; if you changed this entry's command or URL, run `sunglasses secrets move` with the entry's name, in a terminal"
    )]
    OtherServer(String),
    #[error("the command of the secret {name} {problem}; run it yourself to see why")]
    Command { name: String, problem: String },
    #[error(
        "the secret {0} stands in a shell script, and its value has characters that a shell would interpret; pass it in a variable instead"
    )]
    UnfitForScript(String),
}

impl SecretError {
    /// Whether the key could not be had, so that nothing in the store can be read.
    pub fn is_about_key(&self) -> bool {
        matches!(self, SecretError::Keychain(_) | SecretError::KeyMissing(_))
    }
}
