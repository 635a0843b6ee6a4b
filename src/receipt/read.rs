//! Reads the rows of all files in order of time, holding one line of each file at once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::error::ReceiptError;
use super::event::Members;
use super::files::{Lines, Listing};
use super::join::Joiner;
use super::row::Row;
use crate::state::StateRoot;

/// When this many files are open, all are closed, and opened again as they are needed.
const MAX_OPEN_FILES: usize = 64;

/// Which rows are wanted. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Filter {
    /// A name, a slug, or the first eight digits or more of an id.
    pub server: Option<String>,
    pub tool: Option<String>,
    /// The start of a client's name, in any letter case.
    pub client: Option<String>,
    /// A project's folder or one above it, or else the last part of its path.
    pub project: Option<PathBuf>,
    pub denied: bool,
    pub since: Option<Timestamp>,
}

impl Filter {
    pub(super) fn admits(&self, row: &Row) -> bool {
        let is_server = |name: &str| {
            row.server == name
                || row.slug == name
                || (name.len() >= 8 && row.server_id.starts_with(name))
        };
        let is_client = |name: &str| {
            (row.client.get(..name.len())).is_some_and(|start| start.eq_ignore_ascii_case(name))
        };
        let project = Path::new(&row.project);
        let is_project = |path: &Path| project.starts_with(path) || project.ends_with(path);
        self.server.as_deref().is_none_or(is_server)
            && self.client.as_deref().is_none_or(is_client)
            && self.project.as_deref().is_none_or(is_project)
            && self.tool.as_deref().is_none_or(|tool| row.tool == tool)
            && (!self.denied || row.is_denied())
            && self.since.is_none_or(|since| row.time >= since)
    }
}

/// Reads receipts without checking them. Each pass starts where the last one ended.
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

    /// Gives `visit` each new row that the filter admits, with its JSON, for as long as it returns
    /// true. A call comes with the outcome and the duration from its `result` row.
    pub fn read(&mut self, mut visit: impl FnMut(&Row, &str) -> bool) -> Result<(), ReceiptError> {
        self.read_through(false, |row| visit(&row, &row.json()))
    }

    /// Like [`Reader::read`], but a call and all the rows about its result come as one.
    pub fn read_joined(&mut self, visit: impl FnMut(Row) -> bool) -> Result<(), ReceiptError> {
        self.read_through(true, visit)
    }

    fn read_through(
        &mut self,
        joins_refusals: bool,
        mut visit: impl FnMut(Row) -> bool,
    ) -> Result<(), ReceiptError> {
        let filter = self.filter.clone();
        // Whether a call counts as denied is known only once its result is joined to it.
        let before_joining = Filter {
            denied: false,
            ..filter.clone()
        };
        let mut visit = |row: Row| !filter.admits(&row) || visit(row);
        let (mut joiner, mut goes_on) = (Joiner::new(joins_refusals), true);
        self.read_all(|mut row, text| {
            if !joins_refusals {
                row.text = text.to_owned();
            }
            goes_on = !before_joining.admits(&row) || joiner.push(row).is_none_or(&mut visit);
            goes_on
        })?;
        _ = goes_on && joiner.finish().all(visit);
        Ok(())
    }

    fn read_all(&mut self, mut visit: impl FnMut(Row, &str) -> bool) -> Result<(), ReceiptError> {
        let listing = Listing::of(&self.state)?;
        self.foreign.extend(listing.foreign);
        for log in &listing.logs {
            if self.files.contains_key(&log.name) {
                continue;
            }
            if log.is_newer() {
                self.foreign.insert(log.name.clone());
            } else if let Some(mut lines) = log.lines()? {
                lines.close();
                self.files.insert(log.name.clone(), lines);
            }
        }

        let mut files: Vec<_> = self.files.values_mut().collect();
        let mut earliest = BinaryHeap::new();
        for (number, lines) in files.iter_mut().enumerate() {
            earliest.extend(next_time(lines)?.map(|time| Reverse((time, number))));
            lines.close();
        }
        let mut open = BTreeSet::new();
        while let Some(Reverse((_, number))) = earliest.pop() {
            let text = str::from_utf8(files[number].line()).unwrap_or_default();
            match Row::parse(text) {
                None => self.unreadable += 1,
                Some(row) if row.is_signature() => {}
                Some(row) => {
                    if !visit(row, text) {
                        break;
                    }
                }
            }
            if open.insert(number) && open.len() > MAX_OPEN_FILES {
                std::mem::replace(&mut open, [number].into())
                    .into_iter()
                    .for_each(|number| files[number].close());
            }
            earliest.extend(next_time(files[number])?.map(|time| Reverse((time, number))));
        }
        let is_listed = |name: &String| {
            listing
                .logs
                .binary_search_by_key(&name, |log| &log.name)
                .is_ok()
        };
        self.files.retain(|name, _| is_listed(name));
        Ok(())
    }
}

/// Moves to the next line, and gives the bytes that place it in time.
fn next_time(lines: &mut Lines) -> Result<Option<[u8; Members::TIME_PREFIX]>, ReceiptError> {
    let prefix = |lines: &Lines| lines.line().first_chunk().copied().unwrap_or([0; _]);
    Ok(lines.advance()?.then(|| prefix(lines)))
}
