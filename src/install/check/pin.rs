//! What `list` and `doctor` say of a wrapped entry and its pinned package.

use super::row::Row;
use crate::install::inspect::EntryView;
use crate::proxy_args::Launch;
use crate::state::StateRoot;

pub fn check_pin(_: EntryView, _: &StateRoot, _: &Launch, _advises: bool, _: &mut Row) {}
