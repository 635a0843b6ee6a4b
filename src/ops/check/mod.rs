//! Checks a project against its lock, for CI. It needs no state, and writes none.

mod probe;
mod report;

pub use report::{Report, check};
