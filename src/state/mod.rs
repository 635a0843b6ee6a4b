//! The folder that holds all state, and how files are kept in it.

mod files;
mod root;

pub use files::{FileStamp, private_file, sync_dir};
pub use root::{Lock, StateError, StateRoot, Stored, random};
