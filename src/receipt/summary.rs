//! Totals over many receipts.

use std::collections::BTreeMap;

use serde::Serialize;

use super::row::{Outcome, Row};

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
    /// Stored rows.
    pub receipts: usize,
    pub calls: usize,
    /// Calls and other messages that were stopped.
    pub denied: usize,
    /// Those that were logged as denied, and passed.
    pub would_deny: usize,
    /// Calls that ran, and whose result was withheld.
    pub withheld: usize,
    /// Results and other messages that were delivered masked.
    pub masked: usize,
}

impl Summary {
    pub fn add(&mut self, row: &Row) {
        self.total.add(row);
        if row.is_denied() {
            for reason in row.reasons() {
                *entry(&mut self.reasons, reason) += events(row);
            }
        }
        if row.is_traffic() {
            entry(entry(&mut self.servers, row.server()), row.subject()).add(row);
        }
    }
}

impl Counts {
    pub fn add(&mut self, row: &Row) {
        self.receipts += usize::from(row.is_receipt()) + usize::from(row.answer.is_some());
        self.calls += usize::from(row.is_call());
        let total = match row.outcome() {
            Outcome::Denied => &mut self.denied,
            Outcome::WouldDeny => &mut self.would_deny,
            Outcome::Withheld => &mut self.withheld,
            Outcome::Masked => &mut self.masked,
            _ => return,
        };
        *total += events(row);
    }
}

fn events(row: &Row) -> usize {
    row.count.unwrap_or(1) as usize
}

fn entry<'a, T: Default>(map: &'a mut BTreeMap<String, T>, name: &str) -> &'a mut T {
    let has_room = map.len() < MAX_NAMES || map.contains_key(name);
    map.entry(if has_room { name } else { OTHERS }.to_owned())
        .or_default()
}
