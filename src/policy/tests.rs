//! Which rule a tool gets, and which rules can match nothing.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Direction, Policy, Problem, ServerTools};

fn policy(tools: Value) -> Policy {
    json!({"tools": tools}).to_string().parse().unwrap()
}

fn blocks(policy: &Policy, tool: &str) -> bool {
    policy.rule_for(tool).is_some_and(|rule| rule.block)
}

#[test]
fn a_pattern_a_near_spelling_or_a_clients_name_blocks_and_only_a_pattern_frees() {
    let patterns = ["delete_*", "*_repo", "*ete*", "d*_*o", "delete_repo*"];
    let near = [
        "delete-repo",
        "DeleteRepo",
        "DELETE_REPO",
        "delete.repo",
        " delete_repo",
        "delete\u{200b}_repo",
        "Delete-*",
        "*Repo",
        "mcp__m__delete_repo",
        "mcp__git-hub__delete_*",
        "mcp__git-hub__*",
        "mcp__git_hub",
        "mcp_other_delete_repo",
        "mcp:m:delete_repo",
        "git-hub_delete_repo",
        "git_hub__delete_repo",
        "@git-hub/delete_repo",
        "git-hub/*",
        "mcp_git-hub_*",
    ];
    for name in patterns.into_iter().chain(near) {
        let blocking = policy(json!({name: {"block": true, "hide": true}, "*": {}}))
            .for_server(Some("git-hub"));
        assert!(
            blocks(&blocking, "delete_repo") && blocking.hides("delete_repo"),
            "{name}"
        );
        let freeing = policy(json!({name: {}, "*": {"block": true}})).for_server(Some("git-hub"));
        assert_eq!(
            blocks(&freeing, "delete_repo"),
            near.contains(&name),
            "{name}"
        );
    }
    assert!(blocks(
        &policy(json!({"delete_*": {"block": true}})),
        "deleteRepo"
    ));
    assert!(blocks(
        &policy(json!({"mcp__m__*": {"block": true}})),
        "delete_repo"
    ));
}

#[test]
fn other_tools_are_left_alone() {
    for (name, tool) in [
        ("set_*", "settings"),
        ("*_delete", "undelete"),
        ("delete_repo", "delete_repos"),
        ("delete_repo", "repo"),
        ("admin.delete", "delete"),
        ("mcp_admin_*", "read"),
        ("mcp__other__*", "read"),
        ("ab*ba", "aba"),
        ("a?", "ab"),
    ] {
        let policy = policy(json!({name: {"block": true}})).for_server(Some("files"));
        assert!(!blocks(&policy, tool), "{name} {tool}");
    }
}

#[test]
fn the_exact_name_comes_first_then_the_longest_pattern_then_the_star() {
    let policy = policy(json!({
        "*": {"block": true}, "git_*": {}, "git_push*": {"block": true}, "git_push_dry": {},
        "Git-Push-Dry": {"block": true}, "*_drop": {"block": true}, "git_d*": {},
    }));
    for (tool, is_blocked) in [
        ("other", true),
        ("git_log", false),
        ("git_push", true),
        ("git_push_dry", false),
        // Two patterns of one length both apply.
        ("git_drop", true),
    ] {
        assert_eq!(blocks(&policy, tool), is_blocked, "{tool}");
    }
}

#[test]
fn a_near_spelling_adds_to_the_rule_that_applies() {
    for (near, limit) in [
        ("5/hour", "5/hour"),
        ("1/minute", "1/minute"),
        ("2/minute", "100/hour"),
        ("500/hour", "100/hour"),
    ] {
        let policy = policy(json!({
            "*": {"rate_limit": "100/hour", "arguments": {"a": {"absent": true}}},
            "send-mail": {"rate_limit": near, "arguments": {"b": {"absent": true}}},
        }));
        let rule = policy.rule_for("send_mail").unwrap();
        assert_eq!(rule.rate_limit.as_ref().unwrap().to_string(), limit);
        let ids: Vec<_> = rule.arguments.iter().map(|argument| &argument.id).collect();
        assert_eq!(ids, ["tools.*.arguments.a", "tools.send-mail.arguments.b"]);
    }
}

#[test]
fn an_exemption_needs_the_exact_name() {
    for name in ["read-secret", "read_*", "mcp__m__read_secret"] {
        let policy = policy(json!({name: {"exempt": {"results": "GLS-SD-003"}}}));
        assert!(!policy.exempts("read_secret", "GLS-SD-003", Direction::Results));
        assert_eq!(policy.warnings().len(), usize::from(name.contains('*')));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_rule_that_does_not_match_as_written_never_frees(
        rules in prop::collection::btree_map("[ab_*]{1,3}", any::<bool>(), 0..5),
        added in r"(mcp__m__|mcp_m_)?[ab_*]{0,2}[A-][ab_*]{0,2}",
        tool in "[ab_]{1,3}",
    ) {
        let mut tools: Value = rules.into_iter().map(|(name, block)| (name, json!({"block": block}))).collect();
        let was_blocked = blocks(&policy(tools.clone()), &tool);
        tools[&added] = json!({});
        prop_assert_eq!(blocks(&policy(tools), &tool), was_blocked);
    }
}

fn problems(tools: Value) -> Vec<Problem> {
    let push = json!({"name": "push", "inputSchema": {
        "type": "object",
        "properties": {
            "force": {"type": "boolean"},
            "repo_path": {"type": "string"},
            "files": {"type": "array", "items": {"$ref": "#/$defs/file"}},
            "options": {"anyOf": [{"type": "null"}, {"properties": {"tags": {}}}]},
            "extra": {"type": "object"},
        },
        "$defs": {"file": {"properties": {"path": {}}, "allOf": [{"$ref": "#/$defs/file"}]}},
    }});
    let run = json!({"name": "run_job", "inputSchema": {"properties": {"force": {}}, "additionalProperties": true}});
    let servers = [push, run].map(|tool| ServerTools {
        name: Some("git"),
        descriptors: Some(vec![tool]),
    });
    policy(tools).problems(&servers)
}

#[test]
fn a_rule_that_can_match_nothing_fails() {
    assert_eq!(
        problems(json!({"push": {}, "run_*": {}, "p*": {}, "*": {"block": true}})),
        []
    );
    let block = json!({"block": true});
    for (name, rule, fails, text) in [
        ("psuh", &block, true, r#"did you mean "push"?"#),
        ("drop_*", &block, true, "check its spelling"),
        ("default", &block, true, r#"did you mean "*"?"#),
        ("run-job", &json!({}), true, r#"did you mean "run_job"?"#),
        ("git_push", &block, false, "near spelling"),
        ("push", &json!({"hide": true}), false, "can still be called"),
    ] {
        let found = problems(json!({name: rule}));
        assert!(
            found.len() == 1 && found[0].fails() == fails && found[0].to_string().contains(text),
            "{found:?}"
        );
    }
}

#[test]
fn an_argument_rule_is_compared_with_the_schema() {
    for (tool, argument, can_match) in [
        ("push", "force", true),
        ("push", "repoPath", true),
        ("push", "/files/path", true),
        ("push", "/options/tags", true),
        ("push", "/extra/any/thing", true),
        ("run_job", "anything", true),
        ("*", "repo_path", true),
        ("push", "froce", false),
        ("push", "options.tags", false),
        ("push", "/files/name", false),
        ("push", "/options/force", false),
        ("push", "/force/really", false),
        ("run_job", "froce", false),
    ] {
        let found = problems(json!({tool: {"arguments": {argument: {"absent": true}}}}));
        match &found[..] {
            [] => assert!(can_match, "{argument}"),
            [Problem::UnmatchedArgument { .. }] => assert!(!can_match, "{argument}"),
            other => panic!("{other:?}"),
        }
    }
    // A required argument counts as given only under the rule's own spelling.
    let found = problems(json!({"push": {"arguments": {"repoPath": {"under": "/a"}}}}));
    assert!(
        found[0]
            .to_string()
            .ends_with(r#"did you mean "repo_path"?"#)
    );
}

#[test]
fn nothing_is_called_unmatched_while_a_server_is_not_captured() {
    let servers = [Some(Vec::new()), None].map(|descriptors| ServerTools {
        name: None,
        descriptors,
    });
    let policy = policy(json!({"push": {"block": true}}));
    assert_eq!(policy.problems(&servers), []);
    assert_eq!(policy.problems(&servers[..1]).len(), 1);
}
