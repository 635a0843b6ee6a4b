//! Confines a server to an allow-list of paths.
//!
//! `subject` says whether a server can be confined, `reach` gathers what it is granted, `rules`
//! turns that into rules, and `sandbox` starts it under them, through this system's `kernel`.

mod code;
mod error;
mod hint;
mod home;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "seatbelt.rs")]
mod kernel;
mod paths;
mod reach;
mod record;
mod rules;
mod sandbox;
#[cfg(all(test, target_os = "linux"))]
#[expect(dead_code, reason = "only the text of its profile is tested here")]
mod seatbelt;
mod settings;
mod subject;

pub use error::ConfineError;
pub use hint::Hints;
pub use paths::follow;
pub use reach::{Reach, paths_in_variables};
pub use record::{Confinement, Mode};
pub use rules::Protected;
pub use sandbox::{Sandbox, run_build};
pub use subject::Subject;
