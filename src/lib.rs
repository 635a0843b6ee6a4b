//! A guard in front of the MCP servers that AI clients launch.
//!
//! Most people want the `sunglasses` command. The library offers three of its parts:
//!
//! - [`Scanner`] finds and masks credentials in text.
//! - [`Policy`] loads a tool policy and gives its digest.
//! - [`Gateway`] runs the proxy in front of a command.
//!
//! ```
//! let text = format!("The token is ghp_{}.", "a1B2c3".repeat(6));
//! assert!(!sunglasses::Scanner::new().scan(&text).is_empty());
//!
//! let policy: sunglasses::Policy = r#"{"tools": {}}"#.parse()?;
//! assert_eq!(policy.digest(), "ba8e230d1afc3aa1");
//! # Ok::<(), sunglasses::PolicyError>(())
//! ```

mod approval;
mod cli;
mod client;
mod commands;
mod config;
mod digest;

mod guard;
mod hook;
mod host;
mod install;
mod launch;
mod ops;
mod policy;
mod proxy;
mod proxy_args;
mod receipt;
mod remote;
mod runner;
mod scan;
mod secrets;
mod session;
mod state;
mod sync;
mod text;
mod wire;

pub use policy::{Policy, PolicyError};
pub use proxy::{Gateway, GatewayError};
pub use scan::{Finding, Scanner};

/// The binary's entry point, and no part of the library's API.
#[doc(hidden)]
pub use cli::main as run_command_line;

#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::config::fuzz_splice;
    pub use crate::session::harness::check_lines;
    pub use crate::wire::Frames;
}
