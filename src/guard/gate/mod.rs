//! The approval gate. Only the handshake passes before a person has approved the server, and
//! afterwards the model gets only the words that the person saw.

mod catalog;
mod check;
mod handshake;
mod lists;
mod requests;
mod review;
mod status_tool;
#[cfg(test)]
mod tests;

pub use check::Gate;
