//! Compares each entry of a config with its record, its backup and the runtime.

mod client;
mod integrity;
mod policies;
mod row;
mod start;
mod survey;

pub use policies::PolicyFindings;
pub use row::{Protection, Row};
pub use survey::{Survey, survey};
