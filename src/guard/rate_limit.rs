//! Counts calls against the rate limits of the user's policy and of the administrator's.
//!
//! A server can answer a call by asking for more input, and the client then repeats the call. That
//! continuation counts as the same call, but only once, and only with the same tool, arguments and
//! state.

use super::check::{Check, Context, Verdict, or_wait};
use super::refusal::{Reason, Refusal};
use super::tokens::{Tokens, call_digest, continuation_digest};

use crate::policy::{Admission, Denial};
use crate::wire::{Era, Field, Message};

/// The places of the two policies among a call's limits and admissions.
const USER: usize = 0;
const ADMINISTRATOR: usize = 1;

#[derive(Default)]
pub struct RateLimit {
    continuations: Tokens,
}

impl Check for RateLimit {
    fn check(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        if let Some(call) = &context.request.call_digest
            && context.is_response
            && message.requires_input()
        {
            let continuation = continuation_digest(call, message, Field::IssuedState);
            self.continuations.insert(continuation);
        }
        let Some((engine, tool)) = context.policy.zip(context.called_tool()) else {
            return Verdict::Pass;
        };
        let mut limits = engine.rate_limits(tool);
        // A policy that is only logged counts the calls that it would count if it were enforced.
        if (context.unenforced.iter()).any(|noted| matches!(noted.reason, Reason::Policy(_))) {
            limits[USER] = None;
        }
        if limits.iter().all(Option::is_none) {
            return Verdict::Pass;
        }
        let tool = tool.to_owned();
        let call = (message.era() == Era::Modern).then(|| call_digest(&tool, message));
        let continued = (call.as_ref())
            .map(|call| continuation_digest(call, message, Field::EchoedState))
            .filter(|digest| self.continuations.contains(digest));
        // The administrator's limit has a window of its own, even if the user's has the same period.
        let windows = [&tool, &format!("\0administrator\0{tool}")];

        // A call that the administrator's limit will refuse must not use up the user's.
        if let [Some(_), Some(limit)] = &limits
            && continued.is_none()
            && context.request.admissions == [None; 2]
            && or_wait!(context.stores.admit(windows[ADMINISTRATOR], limit, true))
                .is_ok_and(|admission| admission.remaining() == 0)
        {
            limits[USER] = None;
        }
        let mut denial = None;
        for (owner, limit) in limits.iter().enumerate() {
            let Some(limit) = limit else { continue };
            if denial.is_some() && context.enforces_policy() {
                break;
            }
            if context.request.admissions[owner].is_none() {
                match or_wait!((context.stores).admit(windows[owner], limit, continued.is_some())) {
                    Ok(admission) => context.request.admissions[owner] = Some(admission),
                    Err(error) if owner == ADMINISTRATOR || context.settings.options.enforce => {
                        let explanation = format!(
                            "the call was not sent because its rate limit cannot be kept: {error}."
                        );
                        return Verdict::Refuse(Refusal::new(Reason::StateIoError, explanation));
                    }
                    Err(error) => context
                        .notes
                        .push(format!("a call was not counted: {error}")),
                }
            }
            if let Some(Admission::Exceeded { retry_after_ms }) = context.request.admissions[owner]
            {
                let exceeded = Denial::rate_limit(&tool, limit, retry_after_ms);
                denial = Some(match owner {
                    ADMINISTRATOR => exceeded.by_administrator(),
                    _ => exceeded,
                });
            }
        }
        if let Some(digest) = continued {
            self.continuations.take(&digest);
        }
        context.request.call_digest = call;
        denial.map_or(Verdict::Pass, |denial| context.deny(denial))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::guard::check::Need;
    use crate::guard::testing::{Bench, call_request};

    fn bench() -> Bench<RateLimit> {
        Bench::new(RateLimit::default()).policy(json!({"send": {"rate_limit": "1/hour"}}))
    }

    #[test]
    fn a_call_that_waits_is_counted_once() {
        let mut bench = bench();
        bench.stores.is_busy = true;
        assert!(bench.call("send", json!({})).waits_for(Need::Store));
        assert!(bench.call("read", json!({})).passes());
        bench.stores.is_busy = false;
        let first = bench.call("send", json!({}));
        assert!(first.passes());
        assert!(bench.request(first.request, json!({})).passes());
        let second = bench.call("send", json!({}));
        assert_eq!(second.reason(), "rate_limit_exceeded");
    }

    #[test]
    fn a_continuation_is_free_once_and_only_as_it_was_issued() {
        let mut bench = bench();
        let round = |bench: &mut Bench<RateLimit>, state: &str| {
            let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
            bench.request(
                call_request("send"),
                json!({"requestState": state, "_meta": meta}),
            )
        };
        let first = round(&mut bench, "");
        let interim = json!({"resultType": "input_required", "requestState": "s"});
        assert!(bench.result(first.request, interim).passes());
        assert!(!round(&mut bench, "forged").passes());
        assert!(round(&mut bench, "s").passes());
        assert!(!round(&mut bench, "s").passes());
    }
}
