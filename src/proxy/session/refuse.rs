//! How a session says no: who is told, under which id, and what is logged.

use std::borrow::Cow;

use super::memory::{Open, Purpose};
use super::walk::Failure;
use super::{Books, Decision, Outputs, Session, send};
use crate::proxy::refusal::{Reason, Refusal};
use crate::wire::Side;
use crate::wire::{Field, Kind, Message, ParseError, PartialEnvelope, content};

impl<B: Books> Session<B> {
    /// Reads a line, or refuses it.
    pub(super) fn read<'a>(
        &mut self,
        from: Side,
        line: Cow<'a, [u8]>,
        scan: bool,
        out: &mut Outputs<'a>,
    ) -> Option<Message<'a>> {
        let read = self.reader.read(line, scan.then_some(&self.scanner));
        read.map_err(|(fault, line)| self.refuse_line(from, fault, &line, out))
            .ok()
    }

    pub(super) fn refuse_line(
        &mut self,
        from: Side,
        fault: ParseError,
        line: &[u8],
        out: &mut Outputs<'_>,
    ) {
        let mut partial = PartialEnvelope::of(line);
        if from == Side::Server && partial.method().is_none() {
            if self.settings.is_remote {
                partial.take_for_response();
            }
            if !partial.is_response() {
                return self.pass_to_stderr(line);
            }
        }
        self.refuse_unread(from, fault, &partial, out);
    }

    /// Takes what a server prints that is no message. Each line is masked alone, and the lines of a
    /// private key's body look like nothing, so those are left out.
    pub(super) fn pass_to_stderr(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(content(line));
        if !self.is_printing_key {
            self.books.note(&format!("the server printed: {text}"));
        }
        let opens_key = text.contains("-----BEGIN") && text.contains("PRIVATE KEY");
        self.is_printing_key = (self.is_printing_key || opens_key) && !text.contains("-----END");
    }

    /// Tells whoever would otherwise wait for the answer to a line that could not be read.
    pub(super) fn refuse_unread(
        &mut self,
        from: Side,
        fault: ParseError,
        partial: &PartialEnvelope,
        out: &mut Outputs<'_>,
    ) {
        let reason = Reason::of_fault(fault, from);
        let answered = partial
            .id()
            .filter(|_| partial.is_response())
            .and_then(|(_, id)| self.open[from.other() as usize].remove(&id));
        if let Some(open) = answered {
            let refusal = Refusal::new(
                reason,
                format!(
                    "{}, but its reply was withheld because {fault}.",
                    did_run(&open)
                ),
            );
            return self.fail(from.other(), &open, &refusal, out);
        }
        let refusal = Refusal::new(
            reason,
            format!("a message from the {from} was not passed on because {fault}."),
        );
        self.log_refusal(
            &refusal,
            partial.method(),
            None,
            from == Side::Client && partial.method() == Some("tools/call"),
        );
        let id = match (partial.id(), partial.method()) {
            (_, None) if partial.is_response() => None,
            (Some((spelled, _)), _) => Some(spelled),
            // It may have been a notification, which is never answered.
            (None, Some(method)) if method.starts_with("notifications/") => None,
            (None, _) => (from == Side::Client).then_some(&b"null"[..]),
        };
        if let Some(id) = id {
            send(out, from, refusal.to_line(id, self.era));
        }
    }

    /// Refuses a request or a notification: the first is answered, the second only logged.
    pub(super) fn refuse(
        &mut self,
        from: Side,
        message: &Message<'_>,
        refusal: &Refusal,
        out: &mut Outputs<'_>,
    ) {
        let is_call = from == Side::Client && message.method == "tools/call";
        let tool = message.get::<String>(Field::Name).filter(|_| is_call);
        self.log_refusal(refusal, Some(&message.method), tool.as_deref(), is_call);
        if let Kind::Request(_) = message.kind {
            send(
                out,
                from,
                refusal.to_line(message.spelled_id(), self.era_of(from, message)),
            );
        }
    }

    /// Gives `refusal` to the side that made the request `open`, in place of its answer.
    pub(super) fn fail(
        &mut self,
        asker: Side,
        open: &Open,
        refusal: &Refusal,
        out: &mut Outputs<'_>,
    ) {
        if open.purpose == Purpose::Walk {
            return self.end_walk(Err(Failure::Refuse(refusal.clone())), out);
        }
        self.log_refusal(refusal, Some(&open.method), open.tool(), false);
        send(out, asker, refusal.to_line(&open.spelled_id, open.era));
    }

    pub(super) fn log_refusal(
        &mut self,
        refusal: &Refusal,
        method: Option<&str>,
        tool: Option<&str>,
        is_call: bool,
    ) {
        self.log_denial(
            refusal,
            Decision {
                is_call,
                method,
                tool,
                enforced: true,
                ..Decision::default()
            },
        );
    }

    pub(super) fn log_denial(&mut self, refusal: &Refusal, decision: Decision<'_>) {
        let decision = Decision {
            reason: refusal.reason.code(),
            rule_ids: refusal.rule_ids(),
            snapshot: refusal.snapshot(),
            ..decision
        };
        // A refusal stands whether or not its receipt can be written, and the books report that themselves.
        _ = self.books.record(&decision);
        match decision.enforced {
            true => self.books.note(&refusal.message()),
            false => self.books.note(&format!(
                "a message that would have been withheld was let through: {}",
                refusal.rule_ids().join(", ")
            )),
        }
    }

    /// A second request with an open id would let one answer pass under the other's checks.
    pub(super) fn reuses_id(&self, from: Side, message: &Message<'_>) -> Option<Refusal> {
        let Kind::Request(id) = &message.kind else {
            return None;
        };
        self.open[from as usize].get(id)?;
        Some(Refusal::new(
            Reason::malformed(from),
            "the request was not passed on because its id belongs to one that is still open.",
        ))
    }

    pub(super) fn closed_refusal(&self) -> Refusal {
        let explanation = format!(
            "{} ended before it answered. Its own log may say why; restart it from the client.",
            self.settings.label
        );
        Refusal::new(Reason::UpstreamClosed, explanation)
    }
}

/// Opens the explanation of a withheld reply, so that nobody repeats a call that had its effect.
pub fn did_run(open: &Open) -> &'static str {
    if open.tool().is_some() {
        "the call did run"
    } else {
        "the request did run"
    }
}
