//! Writes the receipt of a call that is about to pass, and of a message that is masked or whose
//! refusal is only logged.
//! The session records the refusals that are enforced, when it sends them.

use super::check::{Check, Context, Verdict, or_wait};
use super::refusal::{Reason, Refusal};
use super::stores::Decision;
use crate::wire::Message;

#[derive(Default)]
pub struct Receipt;

impl Check for Receipt {
    fn check(&mut self, _: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        if let Some(masked) = &context.masked {
            // The call has run, so its result is delivered even if this receipt cannot be written.
            or_wait!(context.stores.record(&Decision {
                request: context.request,
                is_call: false,
                refusals: std::slice::from_ref(masked),
                is_enforced: true,
                is_masked: true,
            }))
            .ok();
            context.notes.push(masked.message());
        }
        let is_call = context.called_tool().is_some();
        if !is_call && context.unenforced.is_empty() {
            return Verdict::Pass;
        }
        let is_administered =
            (context.policy).is_some_and(|it| it.administrator_policy().is_some());
        let is_enforced =
            context.enforces_policy() || (is_administered && context.unenforced.is_empty());
        let recorded = or_wait!(context.stores.record(&Decision {
            request: context.request,
            is_call,
            refusals: &context.unenforced,
            is_enforced,
            is_masked: false,
        }));
        match recorded {
            Err(error) if is_call => Verdict::Refuse(Refusal::new(
                Reason::ReceiptIoError,
                format!("the call was not sent because its receipt cannot be written: {error}."),
            )),
            _ if is_call => Verdict::Pass,
            _ => {
                context
                    .notes
                    .extend(context.unenforced.iter().map(|refusal| {
                        let rules = refusal.rule_ids().join(", ");
                        format!("a message that would have been withheld was let through: {rules}")
                    }));
                Verdict::Pass
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::guard::check::Need;
    use crate::guard::testing::{Bench, call_request};

    #[test]
    fn no_call_passes_without_its_receipt() {
        let mut bench = Bench::new(Receipt);
        bench.stores.is_busy = true;
        assert!(bench.call("a", json!({})).waits_for(Need::Store));
        assert!(bench.result(call_request("a"), json!({})).passes());
        (bench.stores.is_busy, bench.stores.is_broken) = (false, true);
        assert_eq!(bench.call("a", json!({})).reason(), "receipt_io_error");
        bench.stores.is_broken = false;
        assert!(bench.call("a", json!({})).passes());
        assert_eq!(bench.stores.receipts, ["a: passed"]);
    }
}
