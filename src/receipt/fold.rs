//! Counts refusals that repeat, so that a flood of them takes a few rows.
//!
//! Within a minute, the first refusals of a kind get a row each. After that a row with a `count` is
//! written each time their number doubles, and one for the remainder when the minute is over. Tool
//! calls and their results are never folded.

use std::collections::BTreeMap;

use super::event::{Event, Kind, Members};

const WINDOW_MS: u64 = 60_000;
/// How many equal refusals get a row each.
const SINGLE_ROWS: u64 = 8;
/// How many different refusals are told apart in full. Further ones are counted by their reason.
const MAX_KINDS: usize = 256;

#[derive(Default)]
pub struct Repeats {
    window_end_ms: u64,
    /// The key is a row's text after its time, without its request id.
    tallies: BTreeMap<Vec<u8>, Tally>,
}

#[derive(Default)]
struct Tally {
    written: u64,
    unwritten: u64,
}

/// What to write for an event.
pub enum Folded {
    /// Its own row.
    Single,
    /// This row, which counts it and earlier ones.
    Counted(Vec<u8>),
    Nothing,
}

impl Repeats {
    pub fn add(&mut self, event: &Event<'_>) -> Folded {
        let can_repeat = match event.kind {
            Kind::Refusal | Kind::Hold | Kind::FirstSight => true,
            Kind::Withheld | Kind::Masked => event.tool.is_none(),
            _ => false,
        };
        if !can_repeat {
            return Folded::Single;
        }
        if self.tallies.is_empty() {
            self.window_end_ms = event.time_ms.saturating_add(WINDOW_MS);
        }
        let mut key = key_of(event);
        if self.tallies.len() >= MAX_KINDS && !self.tallies.contains_key(&key) {
            key = key_of(&Event {
                method: None,
                tool: None,
                rule_ids: &[],
                snapshot: None,
                ..*event
            });
        }
        let tally = self.tallies.entry(key.clone()).or_default();
        tally.unwritten += 1;
        if tally.written >= SINGLE_ROWS && tally.unwritten < tally.written {
            return Folded::Nothing;
        }
        let count = std::mem::take(&mut tally.unwritten);
        tally.written += count;
        match count {
            1 => Folded::Single,
            _ => Folded::Counted(counted_row(&key, count, event.time_ms)),
        }
    }

    /// Whether there are counts whose minute is over, or that a clock set back has left behind.
    pub fn is_due(&self, now_ms: u64) -> bool {
        !self.tallies.is_empty()
            && (now_ms >= self.window_end_ms || self.window_end_ms - now_ms > 2 * WINDOW_MS)
    }

    /// Gives the rows for all that is not yet written, and starts afresh.
    pub fn take(&mut self, now_ms: u64) -> impl Iterator<Item = Vec<u8>> + use<> {
        let time_ms = now_ms.min(self.window_end_ms);
        let tallies = std::mem::take(&mut self.tallies).into_iter();
        tallies
            .filter(|(_, tally)| tally.unwritten > 0)
            .map(move |(key, tally)| counted_row(&key, tally.unwritten, time_ms))
    }
}

fn key_of(event: &Event<'_>) -> Vec<u8> {
    let mut row = Vec::with_capacity(320);
    Event {
        request_id: "",
        ..*event
    }
    .write_row(&mut row);
    row.drain(..Members::TIME_PREFIX);
    row
}

fn counted_row(key: &[u8], count: u64, time_ms: u64) -> Vec<u8> {
    let mut row = Vec::new();
    Members::write_time(&mut row, time_ms);
    row.extend_from_slice(key);
    Members(&mut row).number("count", count);
    row
}
