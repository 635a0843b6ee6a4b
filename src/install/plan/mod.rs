//! Works out what an install, an uninstall or a repair would change. Nothing here writes.

mod build_edits;
mod diff;
mod literals;
mod move_secrets;
mod originals;
mod outcome;
mod planner;
mod previous_options;
mod repair;
mod request;
mod restore_secrets;
mod rewrite;
mod stored_values;
mod unwrap;
mod wrap;
mod wrapped_entry;
pub(in crate::install) mod writable;

pub use diff::masked_diff;
pub use outcome::{Action, Outcome};
pub use planner::{Job, Plan, Planner, RecordFileState};
pub use request::Request;
