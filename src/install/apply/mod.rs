//! Writes plans to the disk.

mod applier;
mod commit;
pub(in crate::install) mod file;

pub use applier::{Applier, refresh_runtime};
#[cfg(test)]
pub use commit::{Hook, Step};
