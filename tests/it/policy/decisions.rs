//! What a running proxy decides, and what it says about it.

use serde_json::{Value, json};

use super::*;
use crate::support::aws_key;

const FIELDS: &[&str] = &[
    "tool",
    "decision",
    "reason_code",
    "mode",
    "rate_limit_remaining",
    "require",
];

fn usual_rules() -> Value {
    json!({"send": {"require": "gateway", "rate_limit": "1/hour"}, "read": {}, "delete": {"block": true, "rate_limit": "9/hour"}, "*": {"rate_limit": "100/hour"}})
}

#[test]
fn enforcing_stops_what_the_policy_denies() {
    let (sandbox, mut proxy) = enforcing(usual_rules());
    for tool in ["send", "read", "remove", "other"] {
        assert_passes(&mut proxy, tool, json!({}));
    }
    let blocked = proxy.refused(call(2, "delete", json!({})));
    assert_eq!(
        blocked,
        json!({"code": -32600, "message": "Tool \"delete\" is blocked by policy"})
    );
    let limited = proxy.refused(call(3, "send", json!({})));
    assert_eq!(limited["code"], -32600);
    assert_eq!(
        limited["message"],
        "Tool \"send\" rate limit exceeded (1/hour)"
    );
    assert!((3_000_000..=3_600_000).contains(&limited["data"]["retry_after_ms"].as_u64().unwrap()));

    let lines = decisions(&proxy.finish());
    assert_eq!(
        outline(&lines, FIELDS),
        [
            "send allow policy_allow enforce 0 gateway",
            "read allow policy_allow enforce - -",
            "remove allow policy_allow enforce 99 -",
            "other allow policy_allow enforce 99 -",
            "delete deny policy_block enforce - -",
            "send deny rate_limit_exceeded enforce 0 gateway",
        ]
    );
    let checked = sandbox
        .run(&["policy", "check", "policy.json", "--json"])
        .json();
    assert!(
        lines
            .iter()
            .all(|line| line["policy_digest"] == checked["policy_digest"])
    );
}

#[test]
fn a_pattern_or_a_near_spelling_blocks_and_no_near_spelling_frees() {
    let sandbox = Sandbox::new();
    let mut proxy = None;
    for name in [
        "delete_*",
        "delete-repo",
        "mcp__m__delete_repo",
        "hub_delete_repo",
    ] {
        write_policy(&sandbox, json!({name: {"block": true}}));
        // All but the first are edits, which must keep the server's name.
        let start = || Proxy::start(&sandbox, &[ENFORCE, &["--name", "hub"]].concat());
        let proxy = proxy.get_or_insert_with(start);
        let refused = proxy.refused(call(2, "delete_repo", json!({})));
        assert_eq!(
            refused["message"],
            "Tool \"delete_repo\" is blocked by policy"
        );
        assert_passes(proxy, "read_repo", json!({}));
    }
    let (_sandbox, mut proxy) =
        enforcing(json!({"get_*": {}, "read-file": {}, "*": {"block": true}}));
    assert_passes(&mut proxy, "get_file", json!({}));
    proxy.refused(call(2, "read_file", json!({})));
}

#[test]
fn without_enforce_denials_are_logged_and_the_calls_pass() {
    let sandbox = Sandbox::new();
    write_policy(&sandbox, usual_rules());
    let mut proxy = Proxy::start(&sandbox, &["--no-approval", "--policy", "policy.json"]);
    for tool in ["send", "send", "read", "delete"] {
        assert_passes(&mut proxy, tool, json!({}));
    }
    assert_eq!(
        outline(&decisions(&proxy.finish().complains("--enforce")), FIELDS),
        [
            "send allow policy_allow observe 0 gateway",
            "send deny rate_limit_exceeded observe 0 gateway",
            "read allow observe_mode observe - -",
            "delete deny policy_block observe - -",
        ]
    );
}

#[test]
fn a_limit_holds_across_clients_and_restarts() {
    let (sandbox, mut first) = enforcing(json!({"send": {"rate_limit": "2/hour"}}));
    let mut second = Proxy::start(&sandbox, ENFORCE);
    assert_passes(&mut first, "send", json!({}));
    assert_passes(&mut second, "send", json!({}));
    first.refused(call(2, "send", json!({})));
    drop((first, second));
    Proxy::start(&sandbox, ENFORCE).refused(call(2, "send", json!({})));

    let mut other_server = Proxy::command(&sandbox, ENFORCE);
    other_server.arg("--other");
    assert_passes(&mut Proxy::launch(other_server), "send", json!({}));
}

#[test]
fn a_call_that_is_refused_anyway_uses_up_no_limit() {
    let (_sandbox, mut proxy) = enforcing(
        json!({"send": {"rate_limit": "1/hour", "arguments": {"to": {"not_matches": "^all$"}}}}),
    );
    proxy.refused(call(1, "send", json!({"to": aws_key()})));
    let denied = proxy.refused(call(1, "send", json!({"to": "all"})));
    assert_eq!(
        denied["data"],
        json!({"reason_code": "argument_denied", "rule": "tools.send.arguments.to.not_matches", "argument": "to"})
    );
    assert!(
        denied["message"]
            .as_str()
            .unwrap()
            .contains("tools.send.arguments.to.not_matches")
    );
    assert_passes(&mut proxy, "send", json!({"to": "me"}));
}

#[test]
fn the_rounds_of_one_call_count_once() {
    let (_sandbox, mut proxy) = enforcing(json!({"send": {"rate_limit": "1/hour"}}));
    let round = |to: &str, state: Option<&str>| {
        let mut request = call(1, "send", json!({"to": to}));
        request["params"]["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
        if let Some(state) = state {
            request["params"]["requestState"] = state.into();
        }
        request
    };
    proxy.exchange(
        round("me", None),
        json!({"resultType": "input_required", "requestState": "issued"}),
    );
    proxy.refused(round("me", Some("made up")));
    proxy.refused(round("all", Some("issued")));
    proxy.exchange(
        round("me", Some("issued")),
        json!({"resultType": "complete", "content": []}),
    );
    proxy.refused(round("me", Some("issued")));
}

#[test]
fn an_edit_is_taken_up_and_a_broken_one_is_not() {
    let (sandbox, mut proxy) = enforcing(json!({"a": {"block": true}}));
    // Edits of the same size, with no pause between them, are the hardest to notice.
    for (blocked, free) in [("b", "a"), ("a", "b"), ("b", "a")] {
        write_policy(&sandbox, json!({blocked: {"block": true}}));
        proxy.refused(call(1, blocked, json!({})));
        assert_passes(&mut proxy, free, json!({}));
    }
    write_policy(&sandbox, json!({"b": {"blok": false}}));
    proxy.refused(call(1, "b", json!({})));
    proxy.refused(call(1, "b", json!({})));
    std::fs::remove_file(sandbox.path("policy.json")).unwrap();
    proxy.refused(call(1, "b", json!({})));
    write_policy(&sandbox, json!({}));
    assert_passes(&mut proxy, "b", json!({}));
    let run = proxy.finish().complains("cannot read the policy");
    assert_eq!(run.stderr.matches("blok").count(), 1, "{}", run.stderr);
}

#[test]
fn a_blocked_tool_stays_listed_unless_it_is_hidden() {
    let (_sandbox, mut proxy) =
        enforcing(json!({"a": {}, "b": {"block": true}, "*": {"block": true, "hide": true}}));
    let tools =
        ["a", "b", "c"].map(|name| json!({"name": name, "inputSchema": {"type": "object"}}));
    let reply = proxy.exchange(
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
        json!({"tools": tools}),
    );
    assert_eq!(reply["result"]["tools"], json!(tools[..2]));
    proxy.refused(call(2, "c", json!({})));
}

#[test]
fn an_exemption_lifts_one_rule_for_one_tool_in_one_direction() {
    let (_sandbox, mut proxy) =
        enforcing(json!({"vault": {"exempt": {"results": ["GLS-SD-003"]}}}));
    let github_token = ["ghp", "_", &"aB3dE5gH7".repeat(4)].concat();
    let mut delivers = |tool, text: &str| {
        proxy.exchange(call(1, tool, json!({})), text_result(text))["result"] == text_result(text)
    };
    assert!(delivers("vault", &aws_key()));
    assert!(!delivers("vault", &github_token));
    assert!(!delivers("vault", &format!("{} {github_token}", aws_key())));
    assert!(!delivers("other", &aws_key()));
    let refused = proxy.refused(call(1, "vault", json!({"key": aws_key()})));
    assert_eq!(refused["data"]["reason_code"], "PROHIBITED_SECRET");
}
