//! Reads the rows of all files in order of time, holding one line of each file at once.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use jiff::Timestamp;
use serde::Deserialize;

use super::error::ReceiptError;
use super::event::Members;
use super::files::{Lines, Listing};
use crate::state::StateRoot;

/// The part of a row that tables and filters use.
#[derive(Debug, Deserialize)]
pub(crate) struct Row<'a> {
    #[serde(deserialize_with = "time")]
    pub time: Timestamp,
    pub kind: &'a str,
    #[serde(borrow, default)]
    server: Cow<'a, str>,
    #[serde(borrow, default)]
    server_id: Cow<'a, str>,
    #[serde(borrow, default)]
    slug: Cow<'a, str>,
    #[serde(borrow, default)]
    method: Cow<'a, str>,
    #[serde(borrow, default)]
    pub tool: Cow<'a, str>,
    #[serde(default)]
    decision: &'a str,
    #[serde(default)]
    mode: &'a str,
    #[serde(borrow, default)]
    pub reason_code: Cow<'a, str>,
    #[serde(default)]
    pub rule_ids: Vec<String>,
}

impl<'a> Row<'a> {
    pub fn parse(line: &'a str) -> Option<Row<'a>> {
        serde_json::from_str(line).ok()
    }

    /// The server's name or, if it has none, the start of its id.
    pub fn server(&self) -> &str {
        let short_id = self.server_id.get(..8).unwrap_or(&self.server_id);
        let mut names = [&*self.server, &*self.slug].into_iter();
        names.find(|name| !name.is_empty()).unwrap_or(short_id)
    }

    /// The tool or, for a message about none, the method.
    pub fn subject(&self) -> &str {
        if self.tool.is_empty() {
            &self.method
        } else {
            &self.tool
        }
    }

    pub fn is_call(&self) -> bool {
        self.kind == "call"
    }

    /// Whether the row is about a message, and not about what a person decided.
    pub fn is_traffic(&self) -> bool {
        self.is_call() || self.kind == "refusal"
    }

    pub fn is_denied(&self) -> bool {
        self.is_traffic() && self.decision == "deny"
    }

    /// Whether a denial was carried out, and not only logged.
    pub fn is_stopped(&self) -> bool {
        self.is_denied() && self.mode == "enforce"
    }

    /// Whether the row is there for the chain's sake alone.
    pub(super) fn is_mark(&self) -> bool {
        matches!(self.kind, "start" | "checkpoint" | "end")
    }
}

fn time<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    <&str>::deserialize(deserializer)?
        .parse()
        .map_err(serde::de::Error::custom)
}

/// Which rows are wanted. The default is all of them.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Filter {
    /// A name, a slug, or the first eight digits or more of an id.
    pub server: Option<String>,
    pub tool: Option<String>,
    pub denied: bool,
    pub since: Option<Timestamp>,
}

impl Filter {
    fn admits(&self, row: &Row<'_>) -> bool {
        let is_server = |name: &str| {
            row.server == name
                || row.slug == name
                || (name.len() >= 8 && row.server_id.starts_with(name))
        };
        self.server.as_deref().is_none_or(is_server)
            && self.tool.as_deref().is_none_or(|tool| row.tool == tool)
            && (!self.denied || row.is_denied())
            && self.since.is_none_or(|since| row.time >= since)
    }
}

/// Reads receipts without checking them. Each pass takes up where the last one ended.
pub(crate) struct Reader {
    state: StateRoot,
    filter: Filter,
    files: BTreeMap<String, Lines>,
    /// The files in the folder that are not logs of this version.
    pub foreign: BTreeSet<String>,
    /// How many lines were not rows.
    pub unreadable: usize,
}

impl Reader {
    pub fn new(state: &StateRoot, filter: Filter) -> Reader {
        Reader {
            state: state.clone(),
            filter,
            files: BTreeMap::new(),
            foreign: BTreeSet::new(),
            unreadable: 0,
        }
    }

    /// Gives `visit` each new row that the filter admits, with its text, for as long as it
    /// returns true.
    pub fn read(
        &mut self,
        mut visit: impl FnMut(&Row<'_>, &str) -> bool,
    ) -> Result<(), ReceiptError> {
        let listing = Listing::of(&self.state)?;
        self.foreign.extend(listing.foreign);
        for log in &listing.logs {
            if self.files.contains_key(&log.name) {
                continue;
            }
            if log.is_newer() {
                self.foreign.insert(log.name.clone());
            } else if let Some(lines) = log.lines()? {
                self.files.insert(log.name.clone(), lines);
            }
        }

        let mut files: Vec<_> = self.files.values_mut().collect();
        let mut earliest = BinaryHeap::new();
        for (number, lines) in files.iter_mut().enumerate() {
            earliest.extend(next_time(lines)?.map(|time| Reverse((time, number))));
        }
        while let Some(Reverse((_, number))) = earliest.pop() {
            let text = str::from_utf8(files[number].line()).unwrap_or_default();
            match Row::parse(text) {
                None => self.unreadable += 1,
                Some(row) if row.is_mark() || !self.filter.admits(&row) || visit(&row, text) => {}
                Some(_) => return Ok(()),
            }
            earliest.extend(next_time(files[number])?.map(|time| Reverse((time, number))));
        }
        // A file that was rotated away keeps its room on the disk for as long as it is open.
        self.files
            .retain(|name, _| listing.logs.iter().any(|log| log.name == *name));
        Ok(())
    }
}

/// Moves to the next line, and gives the bytes that place it in time.
fn next_time(lines: &mut Lines) -> Result<Option<[u8; Members::TIME_PREFIX]>, ReceiptError> {
    let prefix = |lines: &Lines| lines.line().first_chunk().copied().unwrap_or([0; _]);
    Ok(lines.advance()?.then(|| prefix(lines)))
}
