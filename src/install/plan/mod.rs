//! Works out what an install, an uninstall or a repair would change. Nothing here writes.

mod build_edits;
mod diff;
mod originals;
mod outcome;
mod planner;
mod previous_options;
mod repair;
mod request;
mod rewrite;
mod unwrap;
mod wrap;
mod wrapped_entry;
mod writable;

pub use diff::masked_diff;
pub use outcome::{Action, Outcome};
pub use planner::{Job, Plan, Planner, RecordFileState};
pub use request::Request;
