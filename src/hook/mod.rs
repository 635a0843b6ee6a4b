//! Guards a client's built-in tools: an event in, an answer in that client's form out.
//!
//! A call and its output are written as the messages that a server would exchange, and go through
//! the proxy's own checks.

mod answer;
mod event;
mod judge;
mod patch;
mod shell;
mod stopped;
mod writes;

pub use answer::answer;
pub use event::read_event;
