//! Sends refusals, each after its receipt has been written, and records how calls end.

use std::collections::VecDeque;
use std::path::Path;
use std::time::Duration;

use super::output::{Outputs, send};
use super::pending::PendingRequest;
use crate::guard::{Decision, Reason, Receipts, Refusal, Request, RequestKind};
use crate::receipt::Ending;
use crate::wire::{Era, ParseError, PartialEnvelope, Side};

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

/// The refusals and ended calls whose receipts have to wait for a lock or for the disk.
#[derive(Default)]
pub struct Refusals {
    reports: VecDeque<Report>,
    ended: VecDeque<(Request, Ending, Duration)>,
}

impl Report {
    /// Refuses a request, or a notification if there is no `asker`.
    pub fn of_request(request: Request, asker: Option<Asker>, refusal: Refusal) -> Report {
        let is_call = request.kind == RequestKind::Call;
        Report {
            refusal,
            request,
            is_call,
            asker,
        }
    }

    /// Gives `refusal` to the `side` that made a request, in place of the response.
    pub fn of_response(side: Side, pending: PendingRequest, refusal: Refusal) -> Report {
        let PendingRequest {
            spelled_id,
            era,
            request,
        } = pending;
        Report {
            refusal,
            request,
            is_call: false,
            asker: Some(Asker {
                side,
                spelled_id,
                era,
            }),
        }
    }

    /// Refuses a line that could not be read and that answers no request.
    pub fn of_unreadable(
        side: Side,
        error: ParseError,
        partial: &PartialEnvelope,
        era: Era,
    ) -> Report {
        let method = partial.method().unwrap_or_default();
        Report {
            refusal: Refusal::unreadable(error, side),
            request: Request::new(method, RequestKind::Other),
            is_call: side == Side::Client && method == "tools/call",
            asker: partial.id_to_answer(side).map(|id| Asker {
                side,
                spelled_id: id.into(),
                era,
            }),
        }
    }
}

impl Refusals {
    pub fn push(&mut self, report: Report) {
        self.reports.push_back(report);
    }

    /// Notes how `request` ended, if it is a tool call that was passed on.
    pub fn end_call(&mut self, request: Request, ending: Ending) {
        if let Some(sent_at) = request.sent_at.filter(|_| self.ended.len() < MAX_WAITING) {
            self.ended.push_back((request, ending, sent_at.elapsed()));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.reports.is_empty() && self.ended.is_empty()
    }

    /// A refusal stands even if its receipt cannot be written, which the store reports itself.
    pub fn flush(
        &mut self,
        receipts: &mut impl Receipts,
        policy_file: Option<&Path>,
        out: &mut Outputs<'_>,
    ) {
        while let Some(report) = self.reports.pop_front() {
            let recorded = receipts.record(&Decision {
                request: &report.request,
                is_call: report.is_call,
                refusals: std::slice::from_ref(&report.refusal),
                is_enforced: true,
                is_masked: false,
            });
            if recorded.is_pending() && self.reports.len() < MAX_WAITING {
                return self.reports.push_front(report);
            }
            match (report.refusal.reason, policy_file) {
                (Reason::Policy(_), _) if report.request.is_denied_by_administrator => {
                    receipts.note(&report.refusal.explanation)
                }
                (Reason::Policy(_), None) => {}
                // The denial itself keeps protect-mcp's words, and does not tell the model where to edit.
                (Reason::Policy(_), Some(file)) => receipts.note(&format!(
                    "{}; the policy is {}",
                    report.refusal.explanation,
                    file.display()
                )),
                _ => receipts.note(&report.refusal.message()),
            }
            if let Some(asker) = report.asker {
                send(
                    out,
                    asker.side,
                    report.refusal.to_line(&asker.spelled_id, asker.era),
                );
            }
            let ending = match report.refusal.reason {
                Reason::UpstreamClosed | Reason::OverBudget("requests") => Ending::Unanswered,
                _ => Ending::Withheld,
            };
            self.end_call(report.request, ending);
        }
        while let Some((call, ending, took)) = self.ended.front()
            && receipts.record_ending(call, *ending, *took).is_ready()
        {
            self.ended.pop_front();
        }
    }
}
