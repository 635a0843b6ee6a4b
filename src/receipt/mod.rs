//! The audit log: a row for each call, refusal and approval, chained by hashes and signed.
//!
//! Each writer holds a file of its own, so appending takes no lock. The next writer carries on in a
//! file that is free, which keeps the files few. A signed index says how far each file reached when
//! it was last closed, so that nothing can be cut from its end.

mod chain;
mod error;
mod event;
mod files;
mod index;
mod log;
mod read;
mod summary;
#[cfg(test)]
mod tests;
mod verify;

pub(crate) use event::{Event, Kind, new_request_id, write_decision_line};
pub(crate) use log::Log;
pub(crate) use read::{Filter, Reader, Row};
pub(crate) use summary::{Counts, Summary};
pub(crate) use verify::{PublicKey, Report, verify};
