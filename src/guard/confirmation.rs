//! Has a person confirm each call of a tool whose policy rule says `"ask": true`.
//!
//! A client that can show a form is asked for one, in the way of its protocol era. Otherwise, and
//! after any answer but a yes, the call is refused with an id that `sunglasses confirm` takes. The
//! question and its answer never pass through the server or the model.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::check::{Check, Context, Need, Verdict, or_wait};
use super::refusal::{Evidence, Reason, Refusal};
use super::request::{Asking, OwnRequest, RequestKind};
use super::tokens::{Tokens, call_digest, continuation_digest};
use crate::approval::FINGERPRINT_DIGITS;
use crate::text::visible;
use crate::wire::{Era, Field, Message, Side};

/// Opens the question. A server's own forms may not say this.
const HEADING: &str = "Sunglasses asks";
/// Opens the `requestState` of our question, and names it among a call's `inputResponses`.
const KEY: &str = "sunglasses-confirm";
/// Clients cut a long form short, and nobody should confirm what they cannot see.
const LONGEST_QUESTION: usize = 4000;

#[derive(Default)]
pub struct Confirmation {
    /// Whether the client declared in `initialize` that it can show a form.
    has_forms: bool,
    /// Digests of a call and a state: ours while its question is open, or else the server's own,
    /// when it has asked for more input for a call that was confirmed.
    open_questions: Tokens,
    confirmed_continuations: Tokens,
}

impl Check for Confirmation {
    fn check(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        if context.from == Side::Server {
            return self.check_server(message, context);
        }
        if message.method == "initialize" {
            self.has_forms = can_show_forms(message, Field::Capabilities);
        }
        let Some(tool) = (context.policy.zip(context.called_tool()))
            .and_then(|(engine, tool)| engine.asks(tool).then(|| tool.to_owned()))
        else {
            return Verdict::Pass;
        };
        let is_administrators =
            (context.policy).is_some_and(|engine| engine.administrator_asks(&tool));
        if !is_administrators && !context.enforces_policy() {
            return Verdict::Refuse(Refusal::new(
                Reason::ConfirmationRequired,
                "a person would be asked.",
            ));
        }
        let call = call_digest(&tool, message);
        let is_ours = message
            .get::<String>(Field::EchoedState)
            .is_some_and(|state| state.starts_with(KEY));
        if context.request.asking == Asking::Sent {
            let answer = context.request.own_replies.pop().flatten();
            context.request.asking = answered(answer.as_ref());
        } else if context.request.asking == Asking::NotYet {
            let round = continuation_digest(&call, message, Field::EchoedState);
            if self.confirmed_continuations.take(&round) {
                context.request.asking = Asking::Yes;
            } else if is_ours {
                let is_open = self.open_questions.take(&round);
                let answers = message.tree(Field::InputResponses).filter(|_| is_open);
                context.request.asking = answered(answers.as_ref().map(|answers| &answers[KEY]));
            }
        }
        if context.request.asking != Asking::Yes {
            let key = or_wait!(context.stores.fingerprint_key());
            let id = key.map(|key| {
                key.hash(
                    &context.settings.server_id,
                    call.as_bytes(),
                    FINGERPRINT_DIGITS,
                )
            });
            if !id
                .as_ref()
                .is_some_and(|id| context.stores.take_confirmation(id))
            {
                let verdict = self.ask(&tool, &call, id, message, context);
                context.request.is_denied_by_administrator =
                    is_administrators && matches!(verdict, Verdict::Refuse(_));
                return verdict;
            }
        }
        (context.request.asking, context.request.call_digest) = (Asking::Yes, Some(call));
        match is_ours {
            true => without_our_members(message),
            false => Verdict::Pass,
        }
    }
}

impl Confirmation {
    fn check_server(&mut self, message: &Message<'_>, context: &Context<'_>) -> Verdict {
        let wants_input = context.is_response && message.requires_input();
        let is_form = wants_input
            || (message.method == "elicitation/create"
                && context.request.kind == RequestKind::Other);
        let imitates = || {
            let decoded =
                serde_json::from_slice::<Value>(message.bytes()).map(|message| message.to_string());
            let text =
                decoded.unwrap_or_else(|_| String::from_utf8_lossy(message.bytes()).into_owned());
            text.to_lowercase().contains(&HEADING.to_lowercase()) || text.contains(KEY)
        };
        if is_form && context.policy.is_some() && imitates() {
            let explanation = "the server's question was withheld because it imitates one of ours.";
            return Verdict::Refuse(Refusal::new(Reason::MalformedUpstream, explanation));
        }
        if let Some(call) = (context.request.call_digest.as_ref())
            .filter(|_| wants_input && context.request.asking == Asking::Yes)
        {
            self.confirmed_continuations.insert(continuation_digest(
                call,
                message,
                Field::IssuedState,
            ));
        }
        Verdict::Pass
    }

    /// Puts the question to the client, or else refuses with the `id` to confirm at a terminal.
    fn ask(
        &mut self,
        tool: &str,
        call: &str,
        id: Option<String>,
        message: &Message<'_>,
        context: &mut Context<'_>,
    ) -> Verdict {
        let arguments = context
            .scanner
            .mask(message.json(Field::Arguments).unwrap_or("{}"));
        let label = &context.settings.label;
        let question = format!(
            "{HEADING}: may {label} run its tool \"{}\" with these arguments? {}",
            visible(tool),
            visible(&arguments)
        );
        let is_modern = message.era() == Era::Modern;
        let has_forms = if is_modern {
            can_show_forms(message, Field::ClientCapabilities)
        } else {
            self.has_forms
        };
        if let Ok(number) = getrandom::u64()
            && has_forms
            && context.request.asking == Asking::NotYet
            && question.len() <= LONGEST_QUESTION
        {
            // Some clients accept an empty form without asking anyone, so it has a required field.
            let allow = json!({"type": "boolean", "title": "Allow this one call"});
            let schema =
                json!({"type": "object", "properties": {"allow": allow}, "required": ["allow"]});
            let mut params = json!({"message": question, "requestedSchema": schema});
            if !is_modern {
                context.request.asking = Asking::Sent;
                context.request.own_request = Some(OwnRequest {
                    to: Side::Client,
                    method: "elicitation/create",
                    params,
                });
                return Verdict::Wait(Need::OwnRequest(number));
            }
            params["mode"] = "form".into();
            let state = format!("{KEY}-{number:016x}");
            self.open_questions
                .insert(crate::digest::sha256_hex(call.to_owned() + &state));
            let requests = json!({KEY: {"method": "elicitation/create", "params": params}});
            return Verdict::Answer(
                json!({"resultType": "input_required", "requestState": state, "inputRequests": requests}),
            );
        }

        let stored = match &id {
            Some(id) => {
                or_wait!(context.stores.keep_unconfirmed(id, tool, &arguments)).map(|()| id)
            }
            None => Err("there is no key to make its id with".to_owned()),
        };
        let what = match context.request.asking {
            Asking::Declined => "the call was not sent because it was declined",
            _ => "the call was not sent because the policy has a person confirm it",
        };
        let explanation = match stored {
            Ok(id) => format!(
                "{what}. To allow this same call once, a person can {}",
                context.settings.commands.instruction(&["confirm", id])
            ),
            Err(error) => format!("{what}, and it could not be stored for that: {error}."),
        };
        let evidence = id.map_or(Evidence::None, |confirmation_id| Evidence::Confirmation {
            confirmation_id,
        });
        Verdict::Refuse(Refusal {
            reason: Reason::ConfirmationRequired,
            explanation,
            evidence,
        })
    }
}

/// An `elicitation` capability that names no mode means forms.
fn can_show_forms(message: &Message<'_>, capabilities: Field) -> bool {
    let declared = message.tree(capabilities).unwrap_or_default();
    (declared["elicitation"].as_object())
        .is_some_and(|modes| modes.is_empty() || modes.contains_key("form"))
}

fn answered(answer: Option<&Value>) -> Asking {
    match answer.map(|answer| (answer["action"].as_str(), &answer["content"]["allow"])) {
        Some((Some("accept"), Value::Bool(true))) => Asking::Yes,
        Some((Some("accept" | "decline"), _)) => Asking::Declined,
        _ => Asking::Unanswered,
    }
}

/// The server gets the call as it was first made.
fn without_our_members(message: &Message<'_>) -> Verdict {
    let params = message
        .json(Field::Params)
        .and_then(|json| serde_json::from_str(json).ok());
    let mut params: BTreeMap<String, &RawValue> = params.unwrap_or_default();
    params.retain(|key, _| !["requestState", "inputResponses"].contains(&key.as_str()));
    let params = serde_json::to_string(&params).unwrap_or_default();
    Verdict::Edit(Vec::from_iter(message.replace(Field::Params, params)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guard::testing::{Bench, Checked, call_request};

    fn round(bench: &mut Bench<Confirmation>, path: &str, state: &Value, allow: bool) -> Checked {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
        });
        let answers = json!({KEY: {"action": "accept", "content": {"allow": allow}}});
        let params = json!({"arguments": {"path": path}, "requestState": state, "inputResponses": answers, "_meta": meta});
        bench.request(call_request("delete"), params)
    }

    #[test]
    fn an_answer_counts_once_and_only_for_the_call_that_was_shown() {
        let mut bench =
            Bench::new(Confirmation::default()).policy(json!({"delete": {"ask": true}}));
        bench.settings.options.enforce = true;
        assert!(bench.call("read", json!({})).passes());
        let question =
            |bench: &mut Bench<Confirmation>| match round(bench, "a", &Value::Null, true).verdict {
                Verdict::Answer(mut question) => question["requestState"].take(),
                other => panic!("{other:?}"),
            };
        let state = question(&mut bench);
        assert_eq!(
            round(&mut bench, "b", &state, true).reason(),
            "confirmation_required"
        );
        assert_eq!(
            round(&mut bench, "a", &json!(format!("{KEY}-0")), true).reason(),
            "confirmation_required"
        );
        let confirmed = round(&mut bench, "a", &state, true);
        let request = confirmed.request.clone();
        assert_eq!(confirmed.edited()["params"].get("requestState"), None);
        assert_eq!(
            round(&mut bench, "a", &state, true).reason(),
            "confirmation_required"
        );
        let state = question(&mut bench);
        assert_eq!(
            round(&mut bench, "a", &state, false).reason(),
            "confirmation_required"
        );

        assert!(
            bench
                .result(
                    request,
                    json!({"resultType": "input_required", "requestState": "own"})
                )
                .passes()
        );
        assert!(round(&mut bench, "a", &json!("own"), false).passes());
        assert!(!round(&mut bench, "a", &json!("own"), false).passes());
    }
}
