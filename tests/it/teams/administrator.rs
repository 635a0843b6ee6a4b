//! The administrator's policy. Each process has mounts of its own, in which a scratch folder is `/etc`.

use std::process::Command;

use serde_json::{Value, json};

use crate::policy::{assert_passes, outline};
use crate::support::{Proxy, Run, Sandbox, Terminal, call, reason, tool};

const POLICY: &str = "~/etc/sunglasses/policy.json";

/// `None` where the system lets no user have mounts of their own.
fn machine(tools: Value) -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    sandbox.write(POLICY, json!({"tools": tools}).to_string());
    let account = sandbox.path("~/account");
    let record = format!("root:x:0:0::{}:/bin/sh\n", account.display());
    sandbox.write("~/etc/passwd", record);
    let output = on(&sandbox, &["--version"]).output();
    let is_possible = output.is_ok_and(|output| output.status.success());
    if !is_possible {
        eprintln!("skipped: `unshare --map-root-user --mount` does not work here");
    }
    is_possible.then_some(sandbox)
}

fn on(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.program("unshare");
    let script = r#"mount --bind "$0" /etc && exec "$@""#;
    command.args(["--map-root-user", "--mount", "sh", "-c", script]);
    command.arg(sandbox.path("~/etc"));
    command.arg(env!("CARGO_BIN_EXE_sunglasses")).args(args);
    command
}

fn start(sandbox: &Sandbox, options: &[&str]) -> Proxy {
    let mut command = on(sandbox, &["proxy", "--no-approval"]);
    command.args(options).arg("--").arg(Proxy::mock());
    Proxy::launch(command)
}

#[track_caller]
fn denial(proxy: &mut Proxy, tool: &str, arguments: Value) -> String {
    let error = proxy.refused(call(1, tool, arguments));
    error["message"].as_str().unwrap().to_owned()
}

#[test]
fn no_option_policy_pause_or_variable_lifts_it() {
    let Some(sandbox) = machine(json!({
        "delete": {"block": true, "hide": true},
        "push": {"ask": true},
        "read": {"arguments": {"path": {"under": ["/"], "not_under": ["~/.ssh"]}}},
    })) else {
        return;
    };
    let lenient = json!({"tools": {"delete": {}, "push": {}, "read": {}, "own": {"block": true}}});
    sandbox.write("mine.json", lenient.to_string());
    let holds = |proxy: &mut Proxy| {
        let listed = proxy.list(&[tool("delete", ""), tool("read", "")]);
        assert_eq!(listed["result"]["tools"], json!([tool("read", "")]));
        assert_eq!(
            denial(proxy, "delete", json!({})),
            "Tool \"delete\" is blocked by policy (set by the administrator)"
        );
        let asked = proxy.refused(call(1, "push", json!({})));
        assert_eq!(reason(&asked), "CONFIRMATION_REQUIRED");
        // `HOME` is elsewhere, and `~` still means the account's own home.
        let key = json!({"path": sandbox.path("~/account/.ssh/key")});
        assert!(denial(proxy, "read", key).contains("administrator"));
        assert_passes(proxy, "read", json!({"path": sandbox.path("notes")}));
    };
    for options in [
        &[][..],
        &["--observe", "--policy", "mine.json"],
        &["--no-scan", "--state-root", "other", "--name", "delete"],
    ] {
        let mut proxy = start(&sandbox, options);
        holds(&mut proxy);
        assert_passes(&mut proxy, "own", json!({}));
    }

    let mut proxy = start(&sandbox, &["--policy", "mine.json", "--enforce"]);
    holds(&mut proxy);
    assert!(!denial(&mut proxy, "own", json!({})).contains("administrator"));
    proxy.finish();
    let receipts = sandbox.run(&["receipts", "--json", "--denied", "--limit", "2"]);
    let rows = receipts.stdout.lines().map(serde_json::from_str);
    let rows: Vec<Value> = rows.map(Result::unwrap).collect();
    assert_ne!(rows[0]["policy_digest"], rows[1]["policy_digest"]);
    assert_eq!(outline(&rows, &["mode"]), ["enforce", "enforce"]);

    let entry = json!({"mcpServers": {"mock": {"command": Proxy::mock()}}});
    sandbox.write(".mcp.json", entry.to_string());
    sandbox.run(&["install", "mock"]).exits(0);
    let mut pause = Terminal::start(on(&sandbox, &["pause", "mock"]), 100, 40);
    pause.expect("policy stays enforced");
    pause.answer("y").finish().exits(0);
    let mut proxy = start(&sandbox, &["--policy", "mine.json", "--enforce"]);
    holds(&mut proxy);
    assert_passes(&mut proxy, "own", json!({}));
}

#[test]
fn both_rate_limits_count_every_call_that_passes_and_no_other() {
    let limit = json!({"rate_limit": "2/hour"});
    let Some(sandbox) = machine(json!({"a": limit, "b": limit, "c": limit})) else {
        return;
    };
    let mine =
        json!({"a": {"rate_limit": "3/hour"}, "b": {"rate_limit": "1/hour"}, "c": {"block": true}});
    sandbox.write("mine.json", json!({"tools": mine}).to_string());
    let mut proxy = start(&sandbox, &["--policy", "mine.json", "--enforce"]);
    for tool in ["a", "a", "b"] {
        assert_passes(&mut proxy, tool, json!({}));
    }
    for _ in 0..3 {
        assert!(denial(&mut proxy, "a", json!({})).contains("(2/hour) (set by"));
        assert!(denial(&mut proxy, "b", json!({})).ends_with("(1/hour)"));
    }

    // The calls that the user's policy only logs as denied still count for the administrator's.
    let mut proxy = start(&sandbox, &["--policy", "mine.json"]);
    for tool in ["b", "c", "c"] {
        assert_passes(&mut proxy, tool, json!({}));
    }
    for tool in ["b", "c"] {
        assert!(denial(&mut proxy, tool, json!({})).contains("(2/hour) (set by"));
    }
}

#[test]
fn a_broken_file_denies_every_call_until_it_is_corrected() {
    let Some(sandbox) = machine(json!({"delete": {"blocked": true}})) else {
        return;
    };
    let entry = json!({"mcpServers": {"mock": {"command": Proxy::mock()}}});
    sandbox.write(".mcp.json", entry.to_string());
    sandbox.run(&["install", "mock"]).exits(0);
    let doctor = Run::from(on(&sandbox, &["doctor"]).output().unwrap());
    doctor.exits(1).prints("/etc/sunglasses/policy.json");

    let mut proxy = start(&sandbox, &["--observe"]);
    assert!(denial(&mut proxy, "read", json!({})).contains("did you mean \"block\"?"));
    proxy.initialize(json!({}));
    sandbox.write(POLICY, r#"{"tools": {"delete": {"block": true}}}"#);
    proxy.expect_list_changed();
    assert_passes(&mut proxy, "read", json!({}));
    assert!(denial(&mut proxy, "delete", json!({})).contains("administrator"));
}

#[test]
fn a_running_proxy_takes_up_a_new_file() {
    let Some(sandbox) = machine(json!({})) else {
        return;
    };
    std::fs::remove_file(sandbox.path(POLICY)).unwrap();
    let mut proxy = start(&sandbox, &[]);
    proxy.initialize(json!({}));
    assert_passes(&mut proxy, "delete", json!({}));
    sandbox.write(POLICY, r#"{"tools": {"delete": {"block": true}}}"#);
    proxy.expect_list_changed();
    assert!(denial(&mut proxy, "delete", json!({})).contains("administrator"));
}
