//! How far an exporter has got in each file, so that it can resume there.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::error::ReceiptError;
use super::files::Listing;
use super::join::Joiner;
use super::read::Filter;
use super::row::Row;
use crate::state::{StateRoot, Stored};

/// About how many lines are read at once.
const BATCH_LINES: usize = 512;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    /// For each log file, where its first unread line starts.
    offsets: BTreeMap<String, u64>,
}

impl Stored for Cursor {
    const FORMAT: u32 = 1;
}

/// Rows that follow a cursor.
pub(crate) struct Batch {
    /// As in [`super::read::Reader::read`], a call has the outcome from its `result` row.
    pub rows: Vec<Row>,
    /// How many lines were not rows.
    pub unreadable: usize,
    /// The cursor after them. If it is the same as before, there was nothing more to read.
    pub cursor: Cursor,
}

impl Cursor {
    /// Reads on, one file after the other, and keeps the rows that `filter` admits.
    pub fn next_batch(&self, state: &StateRoot, filter: &Filter) -> Result<Batch, ReceiptError> {
        let mut batch = Batch {
            rows: Vec::new(),
            unreadable: 0,
            cursor: Cursor::default(),
        };
        let (mut joiner, mut lines_read) = (Joiner::new(false), 0);
        for log in Listing::of(state)?.logs {
            let mut offset = self.offsets.get(&log.name).copied().unwrap_or(0);
            let has_more = log.path.metadata().is_ok_and(|file| file.len() > offset);
            if has_more
                && lines_read < BATCH_LINES
                && !log.is_newer()
                && let Some(mut lines) = log.lines()?
            {
                lines.close();
                lines.offset = offset;
                // A batch goes on past a call, whose result is most likely in the next line.
                let mut limit = BATCH_LINES;
                while lines_read < limit && lines.advance()? {
                    lines_read += 1;
                    let text = str::from_utf8(lines.line()).unwrap_or_default();
                    let Some(mut row) = Row::parse(text) else {
                        batch.unreadable += 1;
                        continue;
                    };
                    limit = BATCH_LINES * if row.is_call() { 2 } else { 1 };
                    if !row.is_signature() {
                        row.text = text.to_owned();
                        batch.rows.extend(joiner.push(row));
                    }
                }
                offset = lines.offset;
            }
            batch.cursor.offsets.insert(log.name, offset);
        }
        batch.rows.extend(joiner.finish());
        batch.rows.retain(|row| filter.admits(row));
        Ok(batch)
    }
}
