//! Adds our hooks to a client's settings, takes them out, and tells whether they are at work.

mod change;
mod command;
mod places;
mod record;
mod servers;
mod standing;
mod text;
mod trust;

pub use change::{Change, HookError};
pub use command::HookArgs;
pub use places::{is_installed, places};
pub use record::recorded_hooks;
pub use servers::{allows_masking, is_wrapped_call};
pub use standing::Standing;
