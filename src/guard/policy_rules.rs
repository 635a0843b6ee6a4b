//! Refuses a call that a policy blocks, or whose arguments break one of its rules.

use super::check::{Check, Context, Verdict};
use crate::wire::{Field, Message};

#[derive(Default)]
pub struct PolicyRules;

impl Check for PolicyRules {
    fn check(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        let Some((engine, tool)) = context.policy.zip(context.called_tool()) else {
            return Verdict::Pass;
        };
        let denial = engine.denial(tool, message.json(Field::Arguments));
        context.request.require = engine.require(tool);
        denial.map_or(Verdict::Pass, |denial| context.deny(denial))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::guard::testing::Bench;

    #[test]
    fn blocks_and_argument_rules_refuse_and_other_calls_pass() {
        let mut bench = Bench::new(PolicyRules).policy(json!({
            "delete": {"block": true},
            "push": {"arguments": {"force": {"absent": true}}},
        }));
        assert_eq!(bench.call("delete", json!({})).reason(), "policy_block");
        let forced = bench.call("push", json!({"force": true}));
        assert_eq!(forced.reason(), "argument_denied");
        assert!(bench.call("push", json!({})).passes());
        assert!(bench.call("read", json!({"force": true})).passes());
    }
}
