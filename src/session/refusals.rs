//! Sends refusals, each after its receipt has been written.

use std::collections::VecDeque;

use super::output::{Outputs, send};
use crate::guard::{Decision, Reason, Receipts, Refusal, Request};
use crate::wire::{Era, Side};

/// Past this many, the oldest refusal is sent without its receipt.
const MAX_WAITING: usize = 1 << 15;

/// A refusal, what it is about, and who is to hear of it.
pub struct Report {
    pub refusal: Refusal,
    pub request: Request,
    /// Whether a tool call itself is refused, and not its result or another message.
    pub is_call: bool,
    /// A notification has nobody to answer.
    pub asker: Option<Asker>,
}

/// The side that waits for an answer, with its request's id as it was written.
pub struct Asker {
    pub side: Side,
    pub spelled_id: Box<[u8]>,
    pub era: Era,
}

/// The refusals whose receipts have to wait for a lock or for the disk.
#[derive(Default)]
pub struct Refusals(VecDeque<Report>);

impl Refusals {
    pub fn push(&mut self, report: Report) {
        self.0.push_back(report);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A refusal stands even if its receipt cannot be written, which the store reports itself.
    pub fn flush(&mut self, receipts: &mut impl Receipts, out: &mut Outputs<'_>) {
        while let Some(report) = self.0.pop_front() {
            let recorded = receipts.record(&Decision {
                request: &report.request,
                is_call: report.is_call,
                refusals: std::slice::from_ref(&report.refusal),
                is_enforced: true,
                is_masked: false,
            });
            if recorded.is_pending() && self.0.len() < MAX_WAITING {
                return self.0.push_front(report);
            }
            if !matches!(report.refusal.reason, Reason::Policy(_)) {
                receipts.note(&report.refusal.message());
            }
            if let Some(asker) = report.asker {
                send(
                    out,
                    asker.side,
                    report.refusal.to_line(&asker.spelled_id, asker.era),
                );
            }
        }
    }
}
