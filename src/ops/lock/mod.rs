//! `sunglasses.lock`: a project's approvals as a file that a team reviews in git.

mod adopt;
mod build;
pub mod confinement;
mod file;
mod places;
mod project;

pub use adopt::{AdoptError, adoptions};
pub use build::build;
pub use file::{LOCK_NAME, Lock, LockError, LockedServer, save};
pub use places::Places;
pub use project::{Entry, Problem, Project};
