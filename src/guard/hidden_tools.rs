//! Leaves the tools that an enforced policy hides out of the client's list.

use super::check::{Check, Context, Verdict, or_refuse};
use super::page::{STATUS_TOOL, parse_page};
use super::request::RequestKind;
use crate::approval::ItemKind;
use crate::wire::{Field, Message};

#[derive(Default)]
pub struct HiddenTools;

impl Check for HiddenTools {
    fn check(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        let is_page = matches!(
            context.request.kind,
            RequestKind::List {
                kind: ItemKind::Tool,
                ..
            }
        ) && message.has(Field::Result);
        let Some(engine) = context.policy.filter(|_| is_page) else {
            return Verdict::Pass;
        };
        let users = engine.user_policy().filter(|_| context.enforces_policy());
        let enforced = Vec::from_iter(users.into_iter().chain(engine.administrator_policy()));
        if !enforced.iter().any(|policy| policy.hides_any()) {
            return Verdict::Pass;
        }
        let page = or_refuse!(parse_page(ItemKind::Tool, message));
        let kept = page.iter().filter(|(tool, _)| {
            tool.name == STATUS_TOOL || !enforced.iter().any(|policy| policy.hides(&tool.name))
        });
        let kept: Vec<&str> = kept.map(|(_, text)| *text).collect();
        match kept.len() < page.len() {
            true => Verdict::Edit(message.replace_list(Field::Tools, &kept)),
            false => Verdict::Pass,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::guard::testing::{Bench, list_request};

    #[test]
    fn only_an_enforced_policy_hides_a_tool() {
        let mut bench = Bench::new(HiddenTools).policy(json!({"b": {"block": true, "hide": true}}));
        let page = json!({"tools": [{"name": "a"}, {"name": "b"}], "ttlMs": 9});
        assert!(bench.result(list_request(), page.clone()).passes());
        bench.settings.options.enforce = true;
        assert_eq!(
            bench.result(list_request(), page).edited()["result"],
            json!({"tools": [{"name": "a"}], "ttlMs": 0})
        );
        assert!(
            bench
                .result(list_request(), json!({"tools": [{"name": "a"}]}))
                .passes()
        );
    }
}
