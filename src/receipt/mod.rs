//! The audit log: a row for each call, refusal and approval, chained by hashes and signed.
//!
//! Each writer has a file to itself, so appending takes no lock. A later writer for the same server
//! continues a file that is free, which keeps the files few. A signed index says how far each file
//! reached when it was last closed, so that nothing can be cut from its end unnoticed.

mod chain;
mod cursor;
mod error;
mod event;
mod files;
mod fold;
mod health;
mod index;
mod join;
mod log;
mod origin;
mod read;
mod rotate;
mod row;
mod summary;
#[cfg(test)]
mod tests;
mod verify;

pub(crate) use read::{Filter, Reader};
pub(crate) use row::{Outcome, Row};
pub(crate) use summary::{Counts, Summary};
pub(crate) use verify::{PublicKey, Report, verify};
pub(crate) use {
    cursor::Cursor,
    error::ReceiptError,
    event::{Ending, Event, Kind, RequestId, new_request_id, write_decision_line},
    health::{check, has_broken_index, mend},
    log::Log,
    origin::{parent_conversation, project_of},
};
