//! What `list` and `doctor` say of a wrapped entry and its confinement.

use super::row::Row;
use crate::install::inspect::EntryView;
use crate::proxy_args::Launch;
use crate::state::StateRoot;

pub fn check_confinement(_: EntryView, _: &StateRoot, _: &Launch, _advises: bool, _: &mut Row) {}
