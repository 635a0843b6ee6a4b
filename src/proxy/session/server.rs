//! The route of a message from the server.

use std::borrow::Cow;

use super::gate::LISTS;
use super::memory::Purpose;
use super::refuse::did_run;
use super::walk::{Failure, Walked};
use super::{Books, Output, Outputs, Session, Stage, send};
use crate::proxy::refusal::{Reason, Refusal, response_line};
use crate::wire::Side;
use crate::wire::{Field, Id, Kind, Message};

/// How many subscriptions are told of an approval.
const MAX_SUBSCRIPTIONS: usize = 64;

impl<B: Books> Session<B> {
    /// Takes an error that the transport made itself, such as "sign in first". Unlike the server's
    /// own words, it reaches the client before approval too.
    pub fn receive_transport_error(&mut self, line: &[u8], out: &mut Outputs<'_>) {
        let Some(message) = self.read(Side::Server, line.to_vec().into(), false, out) else {
            return;
        };
        let (Kind::Response(id), Some(error)) = (&message.kind, message.json(Field::Error)) else {
            return;
        };
        let error = self.scanner.mask(error).into_owned();
        match self.open[Side::Client as usize].remove(id) {
            Some(open) if open.purpose == Purpose::Walk => {
                self.end_walk(Err(Failure::Relay(error)), out)
            }
            Some(open) => send(
                out,
                Side::Client,
                response_line(&open.spelled_id, "error", &error),
            ),
            None => {}
        }
    }

    pub(super) fn server_line<'a>(
        &mut self,
        line: Cow<'a, [u8]>,
        walked: Option<&Walked>,
        out: &mut Outputs<'a>,
    ) {
        let Some(message) = self.read(Side::Server, line, true, out) else {
            return;
        };
        if message.is_log_line() && !self.settings.is_remote {
            return self.pass_to_stderr(&message.into_line());
        }
        if let Kind::Response(id) = &message.kind {
            return self.server_response(&id.clone(), message, walked, out);
        }
        if message.method == "notifications/tools/list_changed" {
            self.gate.doubt_catalog();
        }
        let subscription = self.subscription_acknowledged(&message);
        if !self.gate.is_open() && subscription.is_none() {
            return self.turn_away(&message, out);
        }
        let checked = self
            .reuses_id(Side::Server, &message)
            .map_or_else(|| self.screen(Side::Server, &message, None), Err);
        if let Err(refusal) = checked {
            return self.refuse(Side::Server, &message, &refusal, out);
        }
        if let Some(id) = subscription.filter(|_| self.subscriptions.len() < MAX_SUBSCRIPTIONS) {
            let honoured = message.tree(Field::Notifications).unwrap_or_default();
            let lists = LISTS
                .into_iter()
                .filter(|list| honoured[format!("{list}ListChanged")] == true);
            self.subscriptions.push((id, lists.collect()));
        }
        self.forward(Side::Server, message, Purpose::Other, out);
    }

    /// The open subscription that `message` is the first acknowledgement of.
    fn subscription_acknowledged(&self, message: &Message<'_>) -> Option<Id> {
        if message.method != "notifications/subscriptions/acknowledged"
            || message.kind != Kind::Notification
        {
            return None;
        }
        let id = Id::parse(message.json(Field::SubscriptionId)?.as_bytes())?;
        let is_new = self.subscriptions.iter().all(|(known, _)| *known != id);
        (is_new && self.open[Side::Client as usize].get(&id)?.purpose == Purpose::Listen)
            .then_some(id)
    }

    /// Keeps what an unapproved server starts from the client, without leaving the server waiting.
    fn turn_away(&mut self, message: &Message<'_>, out: &mut Outputs<'_>) {
        match (&message.kind, message.method.as_str()) {
            (Kind::Notification, _) => {}
            (_, "ping") => send(
                out,
                Side::Server,
                response_line(message.spelled_id(), "result", "{}"),
            ),
            (_, method) => {
                self.gate.missed_roots |= method == "roots/list";
                // The usual wording would tell the server the command and where state is kept.
                let refusal = Refusal::new(
                    Reason::ApprovalRequired,
                    "a person has not approved this server yet.",
                );
                self.log_refusal(&refusal, Some(method), None, false);
                send(
                    out,
                    Side::Server,
                    refusal.to_line(message.spelled_id(), self.era),
                );
            }
        }
    }

    fn server_response<'a>(
        &mut self,
        id: &Id,
        message: Message<'a>,
        walked: Option<&Walked>,
        out: &mut Outputs<'a>,
    ) {
        let Some(open) = self.open[Side::Client as usize].remove(id) else {
            return self
                .books
                .note("dropped a response from the server that answers no open request");
        };
        let answer = match open.purpose {
            Purpose::Walk => return self.walk_page(&message, &open, out),
            _ if !self.gate.is_open() && !open.purpose.passes_unapproved() => {
                let refusal = self.approval_required();
                let explanation = format!(
                    "{}, but its reply was withheld: {}",
                    did_run(&open),
                    refusal.explanation
                );
                Err(Refusal {
                    explanation,
                    ..refusal
                })
            }
            Purpose::Opening => self.check_opening(&message),
            Purpose::ListTools { is_first_page } => {
                match self.check_page(&message, is_first_page, walked) {
                    Some(answer) => answer.inspect_err(|_| self.gate.doubt_catalog()),
                    None => {
                        let meta = self.gate.era_meta.clone();
                        self.open[Side::Client as usize].insert(id.clone(), open);
                        return self.park_for_walk(Side::Server, message, meta, out);
                    }
                }
            }
            Purpose::Listen => {
                self.subscriptions
                    .retain(|(subscription, _)| subscription != id);
                Ok(None)
            }
            _ => Ok(None),
        };
        match answer.and_then(|edited| {
            self.screen(Side::Server, &message, Some(&open))
                .map(|()| edited)
        }) {
            Err(refusal) => self.fail(Side::Client, &open, &refusal, out),
            Ok(edited) => {
                if open.method == "initialize" && message.json(Field::Result).is_some() {
                    self.stage = self.stage.max(Stage::Initialized);
                }
                self.expect_round(&open, &message);
                out.push(Output {
                    to: Side::Client,
                    line: edited.map_or_else(|| message.into_line(), Cow::Owned),
                });
            }
        }
    }
}
