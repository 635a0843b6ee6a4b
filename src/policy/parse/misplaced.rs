//! Keys beside `tools`. They are ignored, as in protect-mcp, unless their author meant them to
//! restrict something: a policy must not seem to protect while it does nothing.

use std::collections::BTreeMap;

use jsonc_parser::ast::Value;

use super::rule::RULE_FIELDS;
use crate::policy::hint::likely_meant;
use crate::policy::names::forms;
use crate::policy::rule::{EVERY_TOOL, Rule};

const NOTES: &[&str] = &[
    "$schema",
    "version",
    "name",
    "description",
    "comment",
    "note",
    "notes",
];
/// The words with which other policy formats deny a tool, and those with which they allow one.
const DENYING: &[&str] = &[
    "deny",
    "denied",
    "block",
    "blocked",
    "black",
    "disable",
    "disabled",
    "disallow",
    "disallowed",
    "exclude",
    "excluded",
    "forbid",
    "forbidden",
    "ban",
    "banned",
    "reject",
    "hidden",
];
const ALLOWING: &[&str] = &[
    "allow",
    "allowed",
    "white",
    "enabled",
    "include",
    "included",
    "permit",
    "permitted",
    "only",
];
const ASKING: &[&str] = &["ask", "confirm", "approval"];
/// Words that add nothing to a key's meaning, as in `deny_list` and `default_action`.
const FILLERS: &[&str] = &[
    "", "tool", "tools", "action", "policy", "decision", "effect", "rule", "mode", "by", "require",
];

const BLOCK_THE_REST: &str =
    r#"to block every tool that has no rule, put "*": {"block": true} in "tools""#;
const BLOCK_EACH: &str = r#"put "NAME": {"block": true} in "tools" for each tool to stop"#;
const ALLOW_EACH: &str =
    r#"put "NAME": {} in "tools" for each tool to allow, and "*": {"block": true} for the rest"#;
const LIMIT: &str =
    r#"put "*": {"rate_limit": "100/hour"} in "tools", or a limit in each tool's rule"#;
const ARGUMENTS: &str =
    r#"check a tool's arguments in its rule, as in "arguments": {"path": {"under": ["/data"]}}"#;

/// Whether a key is plainly a note, and so earns no warning whatever it holds.
pub fn is_note(key: &str) -> bool {
    // JSON has no comments, so people mark a note, or a key that is switched off, by a prefix.
    NOTES.contains(&key) || key.starts_with(['_', '#', '/'])
}

/// The right way to write what `key` and `value` try to say, if they restrict anything that
/// `rules` do not.
pub fn fix(key: &str, value: &Value<'_>, rules: &BTreeMap<String, Rule>) -> Option<&'static str> {
    let mut inner = value
        .as_object()
        .into_iter()
        .flat_map(|object| &object.properties);
    if likely_meant(key, ["tools"]).is_some() {
        Some(r#"did you mean "tools"?"#)
    } else if RULE_FIELDS.contains(&key) && (key != "block" || value.as_array().is_none()) {
        Some(r#"move it into a rule under "tools""#)
    } else if inner.any(|field| RULE_FIELDS.contains(&field.name.as_str())) {
        Some(match meaning(key).as_str() {
            "default" | "defaults" => r#"move it into "tools", under the name "*""#,
            _ => r#"move it into "tools""#,
        })
    } else {
        restriction(key, value, rules)
    }
}

/// Looks for the restrictions of other policy formats, at any depth.
fn restriction(
    key: &str,
    value: &Value<'_>,
    rules: &BTreeMap<String, Rule>,
) -> Option<&'static str> {
    let is_blocked = |tool: &str| rules.get(tool).is_some_and(|rule| rule.block);
    let has_rule = |tool: &str| rules.contains_key(tool);
    let text = value.as_string_lit().map(|text| meaning(&text.value));
    let says = |words: &[&str]| text.as_deref().is_some_and(|text| words.contains(&text));
    let flag = value.as_boolean_lit().map(|flag| flag.value);
    let (is_set, children): (_, Vec<_>) = match value {
        Value::Object(object) => {
            let members = object.properties.iter();
            let members = members.map(|member| (member.name.as_str(), &member.value));
            (!object.properties.is_empty(), members.collect())
        }
        Value::Array(array) => {
            let elements = array.elements.iter().map(|element| ("", element));
            (!array.elements.is_empty(), elements.collect())
        }
        // A sentence is a note, and not a tool's name.
        Value::StringLit(text) => (
            !text.value.is_empty() && !text.value.contains(' '),
            Vec::new(),
        ),
        _ => (
            flag != Some(false) && value.as_null_keyword().is_none(),
            Vec::new(),
        ),
    };
    let names_all = |test: &dyn Fn(&str) -> bool| {
        let is_named =
            |value: &Value<'_>| value.as_string_lit().is_some_and(|tool| test(&tool.value));
        value.as_array().map_or_else(
            || is_named(value),
            |list| list.elements.iter().all(is_named),
        )
    };

    let meaning = meaning(key);
    let (first, rest) = meaning.split_once('_').unwrap_or((&meaning, ""));
    let (denies, allows) = (DENYING.contains(&first), ALLOWING.contains(&first));
    let blocks_the_rest = (!is_blocked(EVERY_TOOL)).then_some(BLOCK_THE_REST);
    let is_about_the_rest = |word| {
        matches!(
            word,
            "default" | "all" | "unknown" | "unlisted" | "others" | "fallback"
        )
    };
    let own = match (first, rest) {
        _ if is_note(key) => return None,
        _ if is_about_the_rest(first) || is_about_the_rest(rest) => {
            let words = || meaning.split('_');
            let closes = match flag {
                Some(true) => words().any(|word| DENYING.contains(&word)),
                Some(false) => rest.is_empty() || words().any(|word| ALLOWING.contains(&word)),
                None => says(DENYING) || says(ASKING) || says(&["deny_all", "block_all"]),
            };
            blocks_the_rest.filter(|_| closes)
        }
        (_, "") if denies || ASKING.contains(&first) => {
            (is_set && !names_all(&is_blocked)).then_some(BLOCK_EACH)
        }
        (_, "") if allows && (value.as_array().is_some() || !children.is_empty()) => {
            let allows_all = is_set && names_all(&|tool| tool == EVERY_TOOL);
            let is_said_already = is_blocked(EVERY_TOOL) && names_all(&has_rule);
            (!allows_all && !is_said_already).then_some(ALLOW_EACH)
        }
        _ if (denies || allows) && !children.is_empty() => Some(ARGUMENTS),
        ("rate", "limit" | "limits") | ("ratelimit", "") => is_set.then_some(LIMIT),
        ("read", "only") | ("readonly", "") => blocks_the_rest.and(is_set.then_some(ALLOW_EACH)),
        ("min", "tier") => (is_set && !says(&["unknown"])).then_some(BLOCK_EACH),
        ("engine", "") => says(&["cedar", "external", "hybrid"]).then_some(BLOCK_EACH),
        // This is `"action": "deny"`, or a tool's name as the key.
        _ => (says(&["deny", "block"]) && !is_blocked(key)).then_some(BLOCK_EACH),
    };
    own.or_else(|| {
        children
            .iter()
            .find_map(|(key, value)| restriction(key, value, rules))
    })
}

/// A key's words in lower case, joined by `_`, without those that add nothing.
fn meaning(key: &str) -> String {
    let [_, form] = forms(key);
    let words = form.split('_').map(|word| word.trim_end_matches("list"));
    let words: Vec<_> = words.filter(|word| !FILLERS.contains(word)).collect();
    words.join("_")
}
