//! Turns a proxy's decisions into receipts and into lines on stderr.

use std::sync::Arc;
use std::task::{Poll, ready};

use super::jobs::Lane;
use super::stores::FileStores;
use crate::approval::Item;
use crate::guard::{Decision, ItemEvent, Receipts, RequestKind};
use crate::host::now_ms;
use crate::policy::Admission;
use crate::receipt::{self, Event, Kind};
use crate::sync::lock;
use crate::text::{shortened, visible};

/// The most characters of a tool's or method's name that a log keeps, and of a note.
const NAME_LENGTH: usize = 256;
const NOTE_LENGTH: usize = 2000;

impl Receipts for FileStores {
    fn record(&mut self, decision: &Decision<'_>) -> Poll<Result<(), String>> {
        let Decision {
            request,
            is_call,
            refusals,
            is_enforced,
            is_masked,
        } = *decision;
        let time_ms = now_ms();
        let opened = ready!(self.open_receipts(time_ms));
        self.last_receipt_ms = Some(time_ms);

        let method =
            (!is_call && !request.method.is_empty()).then(|| self.loggable(&request.method));
        let tool = request.tool.as_deref().map(|tool| self.loggable(tool));
        let rule_ids: Vec<String> = refusals
            .iter()
            .flat_map(|refusal| refusal.rule_ids())
            .cloned()
            .collect();
        let other_reasons: Vec<_> = refusals
            .iter()
            .skip(1)
            .map(|refusal| refusal.reason.code())
            .collect();
        let event = Event {
            kind: match request.kind {
                _ if is_call => Kind::Call,
                _ if is_masked => Kind::Masked,
                RequestKind::Call => Kind::Withheld,
                _ => Kind::Refusal,
            },
            method: method.as_deref(),
            tool: tool.as_deref(),
            allowed: refusals.is_empty() || is_masked,
            enforced: is_enforced,
            reason: match refusals.first() {
                Some(refusal) => refusal.reason.code(),
                None if is_enforced || request.admission.is_some() => "policy_allow",
                None => "observe_mode",
            },
            rule_ids: &rule_ids,
            request_id: &request.receipt_id,
            rate_limit_remaining: (request.admission.filter(|_| is_call)).map(Admission::remaining),
            require: request.require.filter(|_| is_call),
            snapshot: refusals.first().and_then(|refusal| refusal.snapshot()),
            other_reasons: &other_reasons,
            ..self.event(time_ms)
        };
        let written = opened.and_then(|()| self.append(&event));
        // A call without a receipt is refused, and gets its line then.
        if is_call && (written.is_ok() || is_enforced && !event.allowed) {
            self.stderr.append(|lines| {
                for &reason in [event.reason].iter().chain(&other_reasons) {
                    receipt::write_decision_line(&Event { reason, ..event }, lines);
                }
            });
        }
        Poll::Ready(written.inspect_err(|error| self.note(error)))
    }

    fn record_item(&mut self, event: ItemEvent, item: &Item, snapshot: Option<&str>) -> Poll<()> {
        let time_ms = now_ms();
        let opened = ready!(self.open_receipts(time_ms));
        let name = self.loggable(if item.name.is_empty() {
            item.kind.noun()
        } else {
            &item.name
        });
        let (kind, allowed, reason) = match event {
            ItemEvent::Held => (Kind::Hold, false, "descriptor_changed"),
            ItemEvent::FirstSight => (Kind::FirstSight, true, "recorded_at_first_sight"),
        };
        let event = Event {
            kind,
            method: Some(item.kind.method()),
            tool: Some(&name),
            allowed,
            enforced: true,
            reason,
            snapshot,
            ..self.event(time_ms)
        };
        let written = opened.and_then(|()| self.append(&event));
        self.or_note(written);
        Poll::Ready(())
    }

    fn note(&mut self, text: &str) {
        // Masking comes first: a credential that is cut short would no longer be recognised.
        let masked = self.scanner.mask(text);
        let line = format!(
            "[sunglasses] {}\n",
            visible(&shortened(&masked, NOTE_LENGTH))
        );
        self.stderr
            .append(|lines| lines.extend_from_slice(line.as_bytes()));
    }
}

impl FileStores {
    fn loggable(&self, name: &str) -> String {
        shortened(&self.scanner.mask(name), NAME_LENGTH).into_owned()
    }

    /// What all receipts of this proxy have in common.
    fn event(&self, time_ms: u64) -> Event<'_> {
        Event {
            time_ms,
            server_id: &self.server.id,
            server: self.server.name.as_deref(),
            slug: self.slug.as_deref(),
            policy_digest: &self.policy_digest,
            ..Event::default()
        }
    }

    fn append(&self, event: &Event<'_>) -> Result<(), String> {
        lock(&self.receipts)
            .append(event)
            .map_err(|error| error.to_string())
    }

    /// Has a job open a file for receipts, unless one is open and has room.
    fn open_receipts(&mut self, now_ms: u64) -> Poll<Result<(), String>> {
        if !self.jobs.is_busy(Lane::Receipts) && lock(&self.receipts).is_ready(now_ms) {
            return Poll::Ready(Ok(()));
        }
        let receipts = Arc::clone(&self.receipts);
        let prepare = move || lock(&receipts).prepare(now_ms);
        self.jobs.run(Lane::Receipts, prepare).map(Err)
    }
}
