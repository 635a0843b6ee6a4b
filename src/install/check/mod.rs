//! Compares each entry of a config with its record, its backup and the runtime.

mod client;
mod confinement;
mod integrity;
mod pin;
mod policies;
mod project;
mod row;
mod secrets;
mod start;
mod survey;

pub use policies::PolicyFindings;
pub use project::{ProjectEntry, project_entries};
pub use row::{Protection, Row};
pub use survey::{Survey, survey};
