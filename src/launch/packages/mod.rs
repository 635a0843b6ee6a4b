//! Private, locked installs of the packages that runners such as `npx` would fetch at every start.
//!
//! A command is read as a `Request`. The `Installer` resolves that to a `PackageLock` and builds a
//! tree from the lock. A `Pin` says which lock a server runs, and `apply` starts its tree.

mod data;
mod error;
mod image;
mod installer;
mod lock;
mod npm;
mod pin;
mod python;
mod request;
mod step;
mod switch;
mod tool;
mod tree;
mod wanted;

pub use error::PinError;
pub use installer::Installer;
pub use lock::PackageLock;
pub use pin::{Pin, Trial, pin_of, record_of};
pub use request::Request;
pub use step::{apply, verify};
pub use switch::{discard_unused, hand_back, switch, unpin};
pub use tool::Report;
