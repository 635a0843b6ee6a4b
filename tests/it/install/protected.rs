//! A server is called protected, and a machine sound, only when that is true.

use serde_json::json;

use super::{TWO, args, edit, project, with_entry};

#[test]
fn install_says_that_a_policy_without_enforce_denies_nothing() {
    let sandbox = project(TWO);
    sandbox.write("p.json", r#"{"tools": {"x": {"block": true}}}"#);
    let install = |flags: &[&str]| {
        sandbox
            .run(&[&["install", "a", "--portable"], flags].concat())
            .exits(0)
    };
    install(&["--policy", "p.json"])
        .prints("nothing will be denied")
        .prints("install a --enforce");
    assert!(!install(&["--enforce"]).stdout.contains("denied"));
    install(&["--observe"]).prints("nothing will be denied");
}

#[test]
fn masking_and_no_scan_replace_each_other_and_no_scan_is_a_layer_off() {
    let sandbox = with_entry(json!({"command": "m"}));
    let install = |flags: &[&str]| sandbox.run(&[&["install", "a", "--portable"], flags].concat());
    install(&["--mask", "--no-scan"]).exits(2);
    install(&["--mask"]).exits(0);
    assert_eq!(args(&sandbox), "proxy --name a --mask -- m");
    install(&["--no-scan"]).exits(0);
    assert_eq!(args(&sandbox), "proxy --name a --no-scan -- m");
    sandbox
        .run(&["list"])
        .exits(0)
        .prints("credential rules are off");
    sandbox
        .run(&["doctor", "--strict"])
        .exits(3)
        .prints("credential rules are off")
        .prints("--unset no-scan");
    install(&["--unset", "no-scan"]).exits(0);
    assert_eq!(args(&sandbox), "proxy --name a -- m");
}

#[test]
fn an_option_that_the_runtime_is_too_old_for_is_a_problem() {
    let sandbox = with_entry(json!({"command": "m"}));
    sandbox.run(&["install", "a", "--mask"]).exits(0);
    let ours = concat!("\"", env!("CARGO_PKG_VERSION"), "\"");
    edit(
        &sandbox,
        "~/.sunglasses/proxy/bin/manifest.json",
        ours,
        "\"0.0.1\"",
    );
    sandbox.run(&["doctor"]).exits(1).prints("doctor --fix");
    sandbox.run(&["doctor", "--fix"]).exits(0);
}

#[cfg(unix)]
mod approved {
    use serde_json::{Value, json};

    use crate::support::{Run, Sandbox};

    /// A server that offers the tools in the file which is its argument.
    const SERVER: &str = r#"
        while read -r line; do
            id=$(printf '%s' "$line" | sed -n -E 's/.*"id":("[^"]*"|[0-9]+).*/\1/p')
            case $line in
                *'"initialize"'*) body='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
                *'"tools/list"'*) body="\"result\":{\"tools\":$(cat "$1")}" ;;
                *) body='"error":{"code":-32601,"message":"unknown"}' ;;
            esac
            [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$body"
        done
    "#;

    fn offer(sandbox: &Sandbox, file: &str, tool: &str, description: &str) {
        let schema = json!({"type": "object", "properties": {"force": {"type": "boolean"}}});
        let tools = json!([{"name": tool, "description": description, "inputSchema": schema}]);
        sandbox.write(file, tools.to_string());
    }

    /// Wraps and approves the entry `name` of `config`, which offers `tool` under `p.json`.
    fn add(sandbox: &Sandbox, config: &str, name: &str, tool: &str) {
        offer(sandbox, name, tool, "One.");
        let args = [sandbox.write("server.sh", SERVER), sandbox.path(name)];
        sandbox.write(
            config,
            json!({"mcpServers": {name: {"command": "/bin/sh", "args": args}}}).to_string(),
        );
        let entry = [name, "--config", config];
        sandbox
            .run(
                &[
                    &["install", "--portable", "--policy", "p.json", "--enforce"],
                    &entry[..],
                ]
                .concat(),
            )
            .exits(0);
        sandbox
            .terminal(&[&["approve"], &entry[..]].concat())
            .answer("y")
            .finish()
            .exits(0);
    }

    fn protected() -> Sandbox {
        let sandbox = Sandbox::new();
        set_policy(&sandbox, json!({"push": {"block": true}}));
        add(&sandbox, ".mcp.json", "a", "push");
        sandbox.run(&["list"]).exits(0).prints("1 fully protected");
        assert!(last_line(sandbox.run(&["doctor", "--strict"]).exits(0)).contains("all is sound"));
        sandbox
    }

    fn set_policy(sandbox: &Sandbox, tools: Value) {
        sandbox.write("p.json", json!({"tools": tools}).to_string());
    }

    fn last_line(run: Run) -> String {
        run.stdout.lines().last().unwrap().to_owned()
    }

    #[test]
    fn a_rule_that_can_match_nothing_is_named_and_fails_doctor() {
        let sandbox = protected();
        for (rules, word, code) in [
            (
                json!({"push": {"arguments": {"froce": {"absent": true}}}}),
                "froce",
                1,
            ),
            (json!({"merge": {"block": true}}), "merge", 1),
            (json!({"push": {"hide": true}}), "block", 0),
        ] {
            set_policy(&sandbox, rules);
            sandbox.run(&["install", "a"]).exits(0).prints(word);
            let list = sandbox.run(&["list"]).exits(0).prints(word);
            assert_eq!(list.stdout.contains("0 fully protected"), code == 1);
            sandbox.run(&["doctor"]).exits(code).prints(word);
        }

        // The rule is for another server that shares the policy, in a config that is not chosen.
        set_policy(&sandbox, json!({"merge": {"block": true}}));
        add(&sandbox, ".cursor/mcp.json", "b", "merge");
        sandbox
            .run(&["doctor", "--strict", "--config", ".mcp.json"])
            .exits(0);
    }

    #[test]
    fn a_held_tool_is_named_and_the_last_line_does_not_call_that_sound() {
        let sandbox = protected();
        offer(&sandbox, "a", "push", "Two.");
        sandbox.terminal(&["approve", "a"]).answer("n").finish();
        sandbox
            .run(&["list"])
            .exits(0)
            .prints("change: push")
            .prints("0 fully protected");
        let run = sandbox
            .run(&["doctor"])
            .exits(0)
            .prints("a: not fully protected")
            .prints("change: push");
        assert!(!run.stdout.contains("all is sound"));
        assert!(last_line(run).contains("1 server waiting for approval"));
        let report = sandbox
            .run(&["doctor", "--strict", "--json"])
            .exits(3)
            .json();
        assert_eq!(report["inventory"][0]["held"], json!(["push"]));
    }

    #[test]
    fn a_state_that_a_proxy_cannot_use_fails_doctor() {
        let sandbox = protected();
        let rows = || sandbox.run(&["receipts"]).exits(0).stdout.lines().count();
        let before = rows();
        sandbox.write("~/.sunglasses/proxy/receipts/index.json", "");
        sandbox.run(&["list"]).exits(0).prints("0 fully protected");
        sandbox
            .run(&["doctor", "--strict"])
            .exits(1)
            .prints("doctor --fix");
        sandbox
            .run(&["doctor", "--fix"])
            .exits(0)
            .prints("rebuilt the index");
        assert!(rows() > before);

        // Permissions do not bind root, so a file stands where the folder should.
        for folder in ["receipts", "locks"] {
            let (path, aside) = (sandbox.state().join(folder), sandbox.path("aside"));
            std::fs::rename(&path, &aside).unwrap();
            std::fs::write(&path, "").unwrap();
            sandbox.run(&["list"]).exits(0).prints("0 fully protected");
            sandbox.run(&["doctor"]).exits(1).prints(folder);
            std::fs::remove_file(&path).unwrap();
            std::fs::rename(&aside, &path).unwrap();
        }
    }
}
