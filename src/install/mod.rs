//! Wraps and unwraps the entries of configs, in four parts that import in one direction.
//!
//! - `inspect` reads a config and its records, and recognises what wraps an entry.
//! - `plan` works out a change as a value, and writes nothing.
//! - `apply` writes a plan, so that a crash leaves the old config or the new one.
//! - `check` compares each entry with its record, its backup and the runtime.

mod apply;
mod check;
mod error;
pub mod hooks;
mod inspect;
mod note;
mod plan;
mod runtime;
#[cfg(test)]
mod tests;

pub use apply::{Applier, refresh_runtime};
pub use check::{PolicyFindings, ProjectEntry, Protection, Row, Survey, project_entries, survey};
pub use error::InstallError;
pub use inspect::notes::older_runtime;
pub use inspect::{
    Inspector, foreign_files, launches, record_path, recorded_configs, references_in,
};
pub use note::{Code, Note};
pub use plan::{Action, Job, Outcome, Plan, Planner, Request, masked_diff};
pub use runtime::{Health, Runtime};
