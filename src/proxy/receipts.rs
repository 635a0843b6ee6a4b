//! Turns a proxy's decisions into receipts and into lines on stderr.

use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use super::jobs::Lane;
use super::stores::{FileStores, loggable};
use crate::approval::Item;
use crate::guard::{Decision, ItemEvent, Receipts, Request, RequestKind};
use crate::host::now_ms;
use crate::receipt::{self, Ending, Event, Kind};
use crate::sync::lock;
use crate::text::{shortened, visible};

/// The most characters of a note.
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
                None if is_enforced || request.calls_remaining().is_some() => "policy_allow",
                None => "observe_mode",
            },
            rule_ids: &rule_ids,
            rate_limit_remaining: request.calls_remaining().filter(|_| is_call),
            require: request.require.filter(|_| is_call),
            snapshot: refusals.first().and_then(|refusal| refusal.snapshot()),
            other_reasons: &other_reasons,
            outcome: (is_call && is_enforced && !refusals.is_empty()).then_some(Ending::Denied),
            ..self.event_of(request, time_ms)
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

    fn set_client(&mut self, name: &str) {
        self.client = Some(self.loggable(name));
    }

    fn record_ending(&mut self, call: &Request, ending: Ending, took: Duration) -> Poll<()> {
        let time_ms = now_ms();
        let opened = ready!(self.open_receipts(time_ms));
        let tool = call.tool.as_deref().map(|tool| self.loggable(tool));
        let event = Event {
            kind: Kind::Result,
            tool: tool.as_deref(),
            outcome: Some(ending),
            duration_ms: Some(took.as_millis() as u64),
            ..self.event_of(call, time_ms)
        };
        let written = opened.and_then(|()| self.append(&event));
        self.or_note(written);
        Poll::Ready(())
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
        loggable(&self.scanner, name)
    }

    /// What all receipts of this proxy have in common.
    fn event(&self, time_ms: u64) -> Event<'_> {
        Event {
            time_ms,
            server_id: &self.server.id,
            server: self.server.name.as_deref(),
            slug: self.slug.as_deref(),
            policy_digest: (self.policy_digest.as_ref())
                .or(self.administrator_digest.as_ref())
                .map_or("", String::as_str),
            client: self.client.as_deref(),
            project: Some(&self.project),
            conversation: Some(&self.conversation),
            ..Event::default()
        }
    }

    /// What all receipts about `request` have in common.
    fn event_of<'a>(&'a self, request: &'a Request, time_ms: u64) -> Event<'a> {
        let common = self.event(time_ms);
        Event {
            request_id: &request.receipt_id,
            policy_digest: match request.is_denied_by_administrator {
                true => self.administrator_digest.as_deref().unwrap_or_default(),
                false => common.policy_digest,
            },
            conversation: request.conversation.as_deref().or(common.conversation),
            ..common
        }
    }

    fn append(&self, event: &Event<'_>) -> Result<(), String> {
        let appended = match self.is_hook {
            true => receipt::Log::append_once(&self.state, event),
            false => lock(&self.receipts).append(event),
        };
        appended.map_err(|error| error.to_string())
    }

    /// Has a job open a file for receipts, unless one is open and has room.
    fn open_receipts(&mut self, now_ms: u64) -> Poll<Result<(), String>> {
        let is_open =
            || !self.jobs.is_busy(Lane::Receipts) && lock(&self.receipts).is_ready(now_ms);
        if self.is_hook || is_open() {
            return Poll::Ready(Ok(()));
        }
        let receipts = Arc::clone(&self.receipts);
        let prepare = move || lock(&receipts).prepare(now_ms);
        self.jobs.run(Lane::Receipts, prepare).map(Err)
    }
}
