//! Finds secrets that have no known format and are not a plain `name = value`: those in calls,
//! command lines, tables, cookies and records. None of this takes part in a server's id.

pub(super) mod command;
pub(super) mod cookie;
pub(super) mod judge;
pub(super) mod line;
pub(super) mod manifest;
pub(super) mod named;
pub(super) mod pair;
pub(super) mod position;
mod record;
pub(super) mod role;
mod syntax;
pub(super) mod table;
mod written;
