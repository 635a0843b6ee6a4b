//! One conversation between a client and a server, as a state machine: a line goes in, and the
//! lines to send come out.
//!
//! The session only routes. It matches responses to requests, hands each message to the checks in
//! `guard`, and turns their verdict into lines. Threads, pipes, files and time stay outside.

mod caller;
mod classify;
mod conversation;
mod fetch;
#[cfg(test)]
mod file_properties;
#[cfg(any(test, fuzzing))]
pub mod harness;
mod held;
mod intake;
mod notifier;
mod output;
mod pending;
mod printed;
#[cfg(test)]
mod properties;
mod refusals;
mod router;
mod waiting;

pub use conversation::Session;
pub use intake::{Part, split};
pub use output::{Output, Outputs};
