//! The route of a message from the client.

use std::borrow::Cow;

use super::memory::Purpose;
use super::walk::Walked;
use super::{Books, Output, Outputs, Session, Stage};
use crate::proxy::refusal::{Reason, Refusal};
use crate::wire::Side;
use crate::wire::{Field, Id, Kind, Message, ParseError};

impl<B: Books> Session<B> {
    /// `walked` is the outcome of the look at the server's tools that this line has waited for.
    pub(super) fn client_line<'a>(
        &mut self,
        line: Cow<'a, [u8]>,
        walked: Option<&Walked>,
        out: &mut Outputs<'a>,
    ) {
        // Before approval, only what will pass is scanned.
        let Some(message) = self.read(Side::Client, line, self.gate.is_open(), out) else {
            return;
        };
        match &message.kind {
            Kind::Response(id) => return self.client_response(&id.clone(), message, out),
            Kind::Request(_) => self.era = message.era(),
            Kind::Notification => {}
        }
        if self.stage == Stage::ServerEnded {
            return self.refuse(Side::Client, &message, &self.closed_refusal(), out);
        }
        // Nothing overtakes a request that waits, or a cancellation could arrive before it.
        if self.gate.is_walking()
            && message.method != "ping"
            && !self.cancels_open_request(&message)
        {
            return self.park(Side::Client, message, out);
        }
        let purpose = match self.purpose(&message) {
            Ok(purpose) => purpose,
            Err(refusal) => return self.refuse(Side::Client, &message, &refusal, out),
        };
        let Some(message) = self.pass_gate(message, &purpose, walked, out) else {
            return;
        };
        let message = match message.scan {
            Some(_) => Some(message),
            None => self.read(Side::Client, message.into_line(), true, out),
        };
        let Some(message) = message else { return };

        if let Purpose::Call { tool, .. } = purpose {
            return self.call(message, tool, out);
        }
        if let Err(refusal) = self.screen(Side::Client, &message, None) {
            return self.refuse(Side::Client, &message, &refusal, out);
        }
        if message.method != "server/discover" {
            self.stage = self.stage.max(Stage::Open);
        }
        self.gate.learn_view(&message);
        self.forward(Side::Client, message, purpose, out);
    }

    fn cancels_open_request(&self, message: &Message<'_>) -> bool {
        message
            .cancelled_id()
            .is_some_and(|id| self.open[Side::Client as usize].get(&id).is_some())
    }

    /// What a request is for, unless it leaves room for the server to read it another way.
    fn purpose(&self, message: &Message<'_>) -> Result<Purpose, Refusal> {
        let malformed = |why: &str| {
            Refusal::new(
                Reason::MalformedClient,
                format!("the tool call was not passed on because {why}."),
            )
        };
        if let Some(refusal) = self.reuses_id(Side::Client, message) {
            return Err(refusal);
        }
        Ok(match message.method.as_str() {
            "initialize" | "server/discover" => Purpose::Opening,
            "ping" => Purpose::Ping,
            "subscriptions/listen" => Purpose::Listen,
            "tools/list" => Purpose::ListTools {
                is_first_page: message.json(Field::Cursor).is_none(),
            },
            "tools/call" if message.kind == Kind::Notification => {
                return Err(malformed("it has no id"));
            }
            "tools/call" if message.is_ambiguous_in(&[Field::Name, Field::Arguments]) => {
                return Err(malformed(&ParseError::LetterCase.to_string()));
            }
            "tools/call" => {
                let tool = message
                    .get::<String>(Field::Name)
                    .filter(|name| name.len() <= 4096);
                Purpose::Call {
                    tool: tool.ok_or_else(|| malformed("its name is not a short string"))?,
                    call: None,
                }
            }
            _ => Purpose::Other,
        })
    }

    fn client_response<'a>(&mut self, id: &Id, message: Message<'a>, out: &mut Outputs<'a>) {
        let Some(open) = self.open[Side::Server as usize].remove(id) else {
            return self
                .books
                .note("dropped a response from the client that answers no open request");
        };
        let checked = match self.gate.is_open() {
            true => self.screen(Side::Client, &message, Some(&open)),
            false => Err(self.approval_required()),
        };
        match checked {
            Ok(()) => out.push(Output {
                to: Side::Server,
                line: message.into_line(),
            }),
            Err(refusal) => self.fail(Side::Server, &open, &refusal, out),
        }
    }
}
