//! `policy check`, `policy suggest`, and a start with a bad policy.

use serde_json::json;

use super::*;

#[test]
fn a_bad_policy_stops_the_start_and_fails_the_check() {
    let sandbox = Sandbox::new();
    let assert_refused = |causes: &[&str]| {
        let started = Run::from(Proxy::command(&sandbox, ENFORCE).output().unwrap());
        for run in [started, sandbox.run(&["policy", "check", "policy.json"])] {
            let run = run.exits(2).complains("policy.json");
            assert!(
                run.stdout.is_empty() && causes.iter().all(|cause| run.stderr.contains(cause)),
                "{run:?}"
            );
        }
    };
    assert_refused(&["cannot read"]);
    for (field, value, fix) in [
        ("rate_limit", json!("5/hours"), "\"hour\""),
        ("rate_limit", json!(5), "5/hour"),
        ("blocked", json!(true), "\"block\""),
        ("block", json!("false"), "true or false"),
    ] {
        write_policy(&sandbox, json!({"send": {field: value}}));
        assert_refused(&["\"send\"", field, fix]);
    }
    sandbox.write("policy.json", b"\xff\xfe{\0}\0");
    assert_refused(&["save it as UTF-8"]);
    sandbox.write("policy.json", " ".repeat(5 << 20));
    assert_refused(&["4 MiB"]);
}

#[test]
fn check_prints_the_digest_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("policy.json", "\u{feff}{\"tools\": {} // none yet\r\n}");
    let run = sandbox
        .run(&["policy", "check", "policy.json"])
        .exits(0)
        .prints("ba8e230d1afc3aa1");
    assert_eq!(run.stderr, "");
    assert!(!sandbox.state().exists());
}

#[test]
fn check_warns_of_names_that_nothing_has() {
    let sandbox = Sandbox::new();
    write_policy(
        &sandbox,
        json!({"read": {}, "delete_rep": {"block": true}, "*": {}}),
    );
    let check = || sandbox.run(&["policy", "check", "policy.json"]).exits(0);
    check().complains("delete_rep").complains("approve");

    let mut proxy = Proxy::start(&sandbox, &[]);
    proxy
        .client
        .send(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}));
    let list = proxy.server.receive();
    proxy.server.reply(
        &list,
        json!({"tools": [{"name": "read"}, {"name": "delete_repo"}]}),
    );
    proxy.client.receive();
    assert_eq!(
        check().stderr,
        "warning: no captured server has the tool \"delete_rep\"; did you mean \"delete_repo\"?\n"
    );

    write_policy(
        &sandbox,
        json!({"read": {"hide": true, "exempt": {"results": ["GLS-SD-003", "GLS-SD-NOPE"]}}}),
    );
    let run = check()
        .complains("GLS-SD-NOPE")
        .complains("can still be called");
    assert_eq!(run.stderr.lines().count(), 2);
}

#[test]
fn check_compares_argument_rules_with_the_captured_schemas() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::start(&sandbox, &[]);
    proxy
        .client
        .send(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}));
    let list = proxy.server.receive();
    let schema = json!({"type": "object", "properties": {"force": {"type": "boolean"}}});
    proxy.server.reply(
        &list,
        json!({"tools": [{"name": "push", "inputSchema": schema}]}),
    );
    proxy.client.receive();
    let check = |argument: &str| {
        write_policy(
            &sandbox,
            json!({"pu*": {"arguments": {argument: {"absent": true}}}}),
        );
        sandbox.run(&["policy", "check", "policy.json"]).exits(0)
    };
    check("froce").complains(r#"argument "froce"; did you mean "force"?"#);
    assert_eq!(check("force").stderr, "");
}

#[test]
fn a_suggested_policy_allows_what_was_seen_and_blocks_the_rest() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["policy", "suggest"])
        .exits(2)
        .complains("no matching tool calls");
    write_policy(&sandbox, json!({"delete": {"block": true}}));
    let odd = "a\"\n// \u{202e}";
    for (server, tools) in [
        (
            "files",
            &["read", "read", "read", "read", "delete", "*", "s*", odd][..],
        ),
        ("mail", &["send"]),
    ] {
        let mut proxy = Proxy::start(
            &sandbox,
            &["--observe", "--policy", "policy.json", "--name", server],
        );
        tools
            .iter()
            .for_each(|tool| assert_passes(&mut proxy, tool, json!({})));
        proxy.finish();
    }

    let suggest = ["policy", "suggest", "--server", "files", "--json"];
    assert_eq!(
        sandbox.run(&suggest).exits(0).json()["tools"],
        json!({
            "read": {"rate_limit": "20/hour"}, odd: {"rate_limit": "10/hour"}, "delete": {"block": true}, "*": {"block": true},
        })
    );
    sandbox.write(
        "policy.json",
        sandbox.run(&suggest[..4]).prints("4 calls to files").stdout,
    );
    let mut proxy = Proxy::start(&sandbox, ENFORCE);
    assert_passes(&mut proxy, "read", json!({}));
    assert_passes(&mut proxy, odd, json!({}));
    proxy.refused(call(1, "send", json!({})));
}
