//! Joins a call and the later rows about its result into one.

use std::collections::VecDeque;

use super::event::Kind;
use super::row::{Outcome, Row};

/// How many rows may lie between a call and its result. One that comes later is shown alone.
const MAX_DISTANCE: usize = 10_000;

/// The latest rows, kept back in case a result follows.
pub struct Joiner {
    rows: VecDeque<Row>,
    /// Whether the row of a withheld or masked result is joined too, and not only the `result` row.
    joins_refusals: bool,
}

impl Joiner {
    pub fn new(joins_refusals: bool) -> Joiner {
        Joiner {
            rows: VecDeque::new(),
            joins_refusals,
        }
    }

    /// Takes the next row, and gives the oldest one if it need not be kept any longer.
    pub fn push(&mut self, mut row: Row) -> Option<Row> {
        let mut latest = self.rows.iter_mut().rev();
        if row.kind == Kind::Result
            && let Some(call) = latest.find(|call| ends(&row, call))
        {
            (call.ending, call.duration_ms) = (row.ending, row.duration_ms);
            call.error_code = row.error_code;
            return None;
        }
        if self.joins_refusals
            && row.is_result()
            && let Some(call) = latest.find(|call| answers(&row, call))
        {
            call.rule_ids.append(&mut row.rule_ids);
            call.answer = Some(Box::new(row));
            return None;
        }
        self.rows.push_back(row);
        (self.rows.len() > MAX_DISTANCE).then(|| self.rows.pop_front())?
    }

    pub fn finish(self) -> impl Iterator<Item = Row> {
        self.rows.into_iter()
    }
}

fn ends(result: &Row, call: &Row) -> bool {
    call.request_id == result.request_id
        && call.is_call()
        && call.server_id == result.server_id
        && call.ending.is_none()
}

/// A row without the field `result` has a request id of its own, and is taken to answer the latest
/// call of its tool that reached the server.
fn answers(result: &Row, call: &Row) -> bool {
    let is_same = match result.result {
        Some(_) => call.request_id == result.request_id,
        None => call.tool == result.tool,
    };
    is_same
        && call.is_call()
        && call.server_id == result.server_id
        && call.answer.is_none()
        && call.outcome() != Outcome::Denied
}
