//! A server's process, and everything that it starts in turn.

#[cfg(unix)]
mod descendants;
mod pipes;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod tree;

pub use pipes::Pipes;
pub use tree::Tree;
