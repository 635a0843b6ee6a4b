//! Totals over many receipts.

use std::collections::BTreeMap;

use serde::Serialize;

use super::read::Row;

/// Further names are counted together, so that no log can make the totals grow without end.
const MAX_NAMES: usize = 10_000;
const OTHERS: &str = "(others)";

#[derive(Debug, Default, Serialize)]
pub(crate) struct Summary {
    #[serde(flatten)]
    pub total: Counts,
    /// The denials for each reason.
    pub reasons: BTreeMap<String, usize>,
    /// The counts for each tool of each server. A message about no tool counts under its method.
    pub servers: BTreeMap<String, BTreeMap<String, Counts>>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Counts {
    pub receipts: usize,
    pub calls: usize,
    /// Calls and other messages that were stopped.
    pub denied: usize,
    /// Those that were logged as denied, and passed.
    pub would_deny: usize,
}

impl Summary {
    pub fn add(&mut self, row: &Row<'_>) {
        self.total.add(row);
        if row.is_denied() {
            *entry(&mut self.reasons, &row.reason_code) += 1;
        }
        if row.is_traffic() {
            entry(entry(&mut self.servers, row.server()), row.subject()).add(row);
        }
    }
}

impl Counts {
    pub fn add(&mut self, row: &Row<'_>) {
        self.receipts += 1;
        self.calls += usize::from(row.is_call());
        self.denied += usize::from(row.is_stopped());
        self.would_deny += usize::from(row.is_denied() && !row.is_stopped());
    }
}

fn entry<'a, T: Default>(map: &'a mut BTreeMap<String, T>, name: &str) -> &'a mut T {
    let has_room = map.len() < MAX_NAMES || map.contains_key(name);
    map.entry(if has_room { name } else { OTHERS }.to_owned())
        .or_default()
}
