//! Reads a config and its records, and tells what each entry is. Nothing here edits a config.

pub mod advice;
pub mod client_notes;
pub mod credentials;
pub mod git;
mod inspector;
pub mod launch;
pub mod matching;
pub mod notes;
mod opened;
pub mod recognise;
mod records;
pub mod skip_reason;
mod state_problem;
mod stored;

pub use inspector::{EntryView, Inspector, same_place};
pub use launch::{launches, references_in};
pub use opened::{Opened, open};
pub use records::{Record, RecordFile, foreign_files, record_path, recorded_configs};
