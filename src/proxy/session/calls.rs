//! The last stages of a tool call: credentials, policy and the receipt. They run in that order, so
//! that a call that is withheld anyway does not use up a rate limit.

use super::memory::{Open, Purpose};
use super::{Books, Decision, Outputs, Session, Stage, send};
use crate::approval::canonical_json;
use crate::digest::sha256_hex;
use crate::policy::{Call, Verdict};
use crate::proxy::refusal::{Reason, Refusal, error_line};
use crate::wire::Side;
use crate::wire::{Era, Field, Message};

impl<B: Books> Session<B> {
    pub(super) fn refresh_policy(&mut self, out: &mut Outputs<'_>) {
        // An edit can hide a tool or bring one back.
        if self.books.reload_policy() && self.settings.options.enforce && self.gate.is_open() {
            self.announce("tools", out);
        }
    }

    /// Takes a call that the gate has let through.
    pub(super) fn call<'a>(&mut self, message: Message<'a>, tool: String, out: &mut Outputs<'a>) {
        self.refresh_policy(out);
        let enforce = self.settings.options.enforce;
        let has_policy = self.books.policy().is_some();
        let call =
            (has_policy && message.era() == Era::Modern).then(|| call_digest(&tool, &message));
        let decision = Decision {
            is_call: true,
            method: Some("tools/call"),
            tool: Some(&tool),
            enforced: enforce,
            ..Decision::default()
        };

        let recorded = if let Some(refusal) =
            self.find_credentials(Side::Client, &message, None, Some(&tool))
        {
            if !self.settings.options.observe {
                return self.refuse(Side::Client, &message, &refusal, out);
            }
            self.books.record(&Decision {
                reason: refusal.reason.code(),
                rule_ids: refusal.rule_ids(),
                ..decision
            })
        } else {
            let is_retry = call.as_ref().is_some_and(|call| {
                self.rounds
                    .take(&round_digest(call, &message, Field::EchoedState))
            });
            let arguments = has_policy.then(|| message.json(Field::Arguments)).flatten();
            let verdict = match self.books.judge(&Call {
                tool: &tool,
                arguments,
                is_retry,
                enforce,
            }) {
                Ok(verdict) => verdict,
                Err(error) if !enforce => {
                    self.books.note(&format!("a call was not counted: {error}"));
                    Verdict {
                        reason: "observe_mode",
                        ..Verdict::default()
                    }
                }
                Err(error) => {
                    let refusal = Refusal::new(
                        Reason::StateIoError,
                        format!(
                            "the call was not sent because its rate limit cannot be kept: {error}."
                        ),
                    );
                    return self.refuse(Side::Client, &message, &refusal, out);
                }
            };
            let decision = Decision {
                allowed: verdict.denial.is_none(),
                reason: verdict.reason,
                verdict: Some(&verdict),
                ..decision
            };
            let recorded = self.books.record(&decision);
            if let Some(denial) = verdict.denial.as_ref().filter(|_| enforce) {
                return send(
                    out,
                    Side::Client,
                    error_line(
                        message.spelled_id(),
                        -32600,
                        &denial.message,
                        denial.data.as_ref(),
                    ),
                );
            }
            recorded
        };
        if let Err(error) = recorded {
            let refusal = Refusal::new(
                Reason::ReceiptIoError,
                format!("the call was not sent because its receipt cannot be written: {error}."),
            );
            return send(
                out,
                Side::Client,
                refusal.to_line(message.spelled_id(), message.era()),
            );
        }
        self.stage = self.stage.max(Stage::Open);
        self.forward(Side::Client, message, Purpose::Call { tool, call }, out);
    }

    /// When the server asks for more input, the client repeats the call, and that counts as the
    /// same one: once, and only with the same tool, arguments and state.
    pub(super) fn expect_round(&mut self, open: &Open, reply: &Message<'_>) {
        if let Purpose::Call {
            call: Some(call), ..
        } = &open.purpose
            && reply.requires_input()
        {
            self.rounds
                .insert(round_digest(call, reply, Field::IssuedState));
        }
    }
}

fn call_digest(tool: &str, request: &Message<'_>) -> String {
    let canonical = request
        .tree(Field::Arguments)
        .map(|arguments| canonical_json(&arguments));
    let arguments = canonical
        .as_deref()
        .or(request.json(Field::Arguments))
        .unwrap_or_default();
    sha256_hex(tool) + &sha256_hex(arguments)
}

fn round_digest(call: &str, message: &Message<'_>, state: Field) -> String {
    sha256_hex(format!(
        "{call}{}",
        message.get::<String>(state).unwrap_or_default()
    ))
}
