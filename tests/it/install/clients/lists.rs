//! A wrap never changes what a client's allow-list or deny-list decides.

use serde_json::json;

use super::super::{TWO, column, project};
use super::{move_etc_home, rows, servers};
use crate::support::Sandbox;

const DROP_IN: &str = "~/etc/claude-code/managed-settings.d/10-mcp.json";
const WRAP: &[&str] = &["install", "a", "--portable", "--remote"];

#[test]
fn an_allow_list_or_deny_list_that_would_stop_matching_is_respected() {
    let command = json!([{"serverCommand": ["mock", "x"]}]);
    for (settings, complaint) in [
        (json!({"allowedMcpServers": command}), Some("allow-list")),
        (
            json!({"allowedMcpServers": [{"serverName": "a"}, command[0]]}),
            Some("have this command allowed"),
        ),
        (json!({"deniedMcpServers": command}), Some("deny-list")),
        (json!({"allowedMcpServers": [{"serverName": "a"}]}), None),
        (
            json!({"deniedMcpServers": [{"serverCommand": ["else"]}]}),
            None,
        ),
    ] {
        let sandbox = project(TWO);
        sandbox.write("~/.claude/settings.json", settings.to_string());
        let run = sandbox.run(&["install", "a", "--portable"]);
        assert_eq!(
            sandbox.read(".mcp.json") == TWO,
            complaint.is_some(),
            "{settings}"
        );
        match complaint {
            Some(complaint) => run.exits(2).complains(complaint).complains("settings.json"),
            None => run.exits(0),
        };
    }

    let sandbox = project(TWO);
    let wrapped =
        json!({"serverCommand": ["sunglasses", "proxy", "--name", "a", "--", "mock", "x"]});
    sandbox.write(
        ".claude/settings.json",
        json!({"allowedMcpServers": [command[0], wrapped]}).to_string(),
    );
    sandbox.run(&["install", "a", "--portable"]).exits(0);
}

#[test]
fn codexs_requirements_are_respected() {
    const CONFIG: &str = "[mcp_servers.a]\ncommand = 'mock'\n";
    for (requirements, declines) in [
        ("[mcp_servers.a.identity]\ncommand = 'mock'", true),
        (
            "[mcp_servers.a]\nidentity = { command = { executable = 'mock', args = [] } }",
            true,
        ),
        ("[mcp_servers.b.identity]\ncommand = 'mock'", false),
        ("allowed_approval_policies = ['never']", false),
    ] {
        let sandbox = Sandbox::new();
        move_etc_home(&sandbox, "codex");
        sandbox.write("~/.codex/config.toml", CONFIG);
        sandbox.write("~/etc/codex/requirements.toml", requirements);
        let run = sandbox.run(&["install", "a", "--client", "codex", "--portable"]);
        assert_eq!(
            sandbox.read("~/.codex/config.toml") == CONFIG,
            declines,
            "{requirements}"
        );
        match declines {
            true => run.exits(2).complains("requirements.toml"),
            false => run.exits(0),
        };
    }
}

#[test]
fn each_client_has_its_own_way_to_switch_a_server_off() {
    let sandbox = project(
        r#"{"mcpServers": {"ignored": {"command": "m", "disabled": true}, "listed": {"command": "m"}}}"#,
    );
    sandbox.write(
        ".claude/settings.local.json",
        r#"{"disabledMcpjsonServers": ["listed"]}"#,
    );
    let user = json!({"mcpServers": {"here": {"command": "m"}}, "projects": {sandbox.project.to_str().unwrap(): {"disabledMcpServers": ["here"]}}});
    sandbox.write("~/.claude.json", user.to_string());
    sandbox.write(
        ".codex/config.toml",
        "[mcp_servers.c]\ncommand = 'm'\nenabled = false",
    );
    sandbox.write("~/.gemini/settings.json", TWO);
    sandbox.write(
        "~/.gemini/mcp-server-enablement.json",
        r#"{"b": {"enabled": false}}"#,
    );
    assert_eq!(
        column(&sandbox, &[], "name"),
        ["here", "ignored", "listed", "c", "a", "b"]
    );
    assert_eq!(
        column(&sandbox, &[], "enabled"),
        [false, true, false, false, true, false]
    );
}

#[test]
fn a_list_is_matched_as_claude_code_matches_it() {
    let local = json!({"command": "m", "args": ["${HOME}/x"]});
    let remote = json!({"type": "http", "url": "https://MCP.example.com:443/v1?team=1"});
    for (entry, rules) in [
        (&local, json!([{"serverCommand": ["m", "${HOME}/x"]}])),
        (
            &local,
            json!([{"serverCommand": ["${PROGRAM:-m}", "${HOME}/x"]}]),
        ),
        (&remote, json!([{"serverUrl": "https://mcp.example.com"}])),
        (&remote, json!([{"serverUrl": "*://*.example.com/v1*"}])),
    ] {
        for (list, complaint) in [
            ("allowedMcpServers", "allow-list"),
            ("deniedMcpServers", "blocks it"),
        ] {
            let sandbox = project(&servers(json!({"a": entry})));
            move_etc_home(&sandbox, "claude-code");
            sandbox.write(DROP_IN, json!({list: rules}).to_string());
            let run = sandbox.run(WRAP).exits(2);
            run.complains(complaint).complains("10-mcp.json");
        }
    }
}

#[test]
fn a_blocked_url_does_not_come_to_be_allowed_by_its_name() {
    let sandbox = project(&servers(
        json!({"a": {"type": "http", "url": "https://a.test/"}}),
    ));
    let allow = |rules| json!({"allowedMcpServers": rules}).to_string();
    let rules = json!([{"serverName": "a"}, {"serverUrl": "https://b.test"}]);
    sandbox.write("~/.claude/settings.json", allow(rules));
    sandbox.run(WRAP).exits(2).complains("blocks it");
    sandbox.write(
        "~/.claude/settings.json",
        allow(json!([{"serverName": "a"}])),
    );
    sandbox.run(WRAP).exits(0);
}

#[test]
fn a_user_cannot_add_to_an_exclusive_allow_list() {
    for (is_exclusive, code) in [(true, 2), (false, 0)] {
        let sandbox = project(TWO);
        move_etc_home(&sandbox, "claude-code");
        let managed = json!({"allowManagedMcpServersOnly": is_exclusive, "allowedMcpServers": [{"serverCommand": ["mock", "x"]}]});
        let own = json!({"allowedMcpServers": [{"serverCommand": ["sunglasses", "proxy", "--name", "a", "--", "mock", "x"]}]});
        sandbox.write(DROP_IN, managed.to_string());
        sandbox.write("~/.claude/settings.json", own.to_string());
        sandbox.run(WRAP).exits(code);
    }
}

#[test]
fn copilots_managed_lists_apply_to_both_of_its_clients() {
    for (client, path, key) in [
        ("vscode", ".vscode/mcp.json", "servers"),
        ("copilot-cli", "~/.copilot/mcp-config.json", "mcpServers"),
    ] {
        let command = json!({"serverCommand": ["m"]});
        for (lists, code) in [
            (json!({"deniedMcpServers": [command]}), 2),
            (json!({"allowedMcpServers": [command]}), 2),
            (
                json!({"allowedMcpServers": [command, {"serverName": "a"}]}),
                0,
            ),
        ] {
            let sandbox = Sandbox::new();
            move_etc_home(&sandbox, client);
            sandbox.write(path, json!({key: {"a": {"command": "m"}}}).to_string());
            sandbox.write(
                "~/etc/github-copilot/managed-settings.json",
                lists.to_string(),
            );
            sandbox
                .run(&[WRAP, &["--client", client]].concat())
                .exits(code);
        }
    }
}

#[test]
fn codex_s_requirements_can_allow_the_wrapped_command() {
    let sandbox = Sandbox::new();
    move_etc_home(&sandbox, "codex");
    sandbox.write("~/.codex/config.toml", "[mcp_servers.a]\ncommand = 'm'");
    let require = |last: &str| {
        let any = "{ match = 'regex', expression = '.+' }, ".repeat(4);
        let identity = format!(
            "[mcp_servers.a.identity.command]\nexecutable = 'sunglasses'\nargs = [{any}{{ match = 'prefix', value = '{last}' }}]"
        );
        sandbox.write("~/etc/codex/requirements.toml", identity);
    };
    require("m");
    sandbox
        .run(&[WRAP, &["--client", "codex"]].concat())
        .exits(0);
    assert_eq!(rows(&sandbox), ["a PORTABLE"]);
    require("other");
    assert_eq!(rows(&sandbox), ["a PORTABLE allow-list"]);
}

#[test]
fn a_list_in_another_of_the_user_s_projects_counts() {
    let sandbox = Sandbox::new();
    let other = sandbox.path("~/other").display().to_string();
    let user = json!({"mcpServers": {"a": {"command": "m"}}, "projects": {other: {"hasTrustDialogAccepted": true}}});
    sandbox.write("~/.claude.json", user.to_string());
    let denied = json!({"deniedMcpServers": [{"serverCommand": ["m"]}]});
    sandbox.write("~/other/.claude/settings.json", denied.to_string());
    let run = sandbox.run(&["install", "a", "--client", "claude-code"]);
    run.exits(2).complains("blocks it");
}

#[test]
fn a_list_that_comes_after_the_wrap_is_a_problem() {
    for (list, row) in [
        ("allowedMcpServers", "a PORTABLE allow-list"),
        ("deniedMcpServers", "a PORTABLE denied"),
    ] {
        let sandbox = project(&servers(json!({"a": {"command": "m"}})));
        sandbox.run(WRAP).exits(0);
        let settings = json!({list: [{"serverCommand": ["m"]}]});
        sandbox.write("~/.claude/settings.json", settings.to_string());
        assert_eq!(rows(&sandbox), [row]);
        sandbox.run(&["doctor"]).exits(1).prints("settings.json");
        sandbox.run(&["uninstall", "a"]).exits(0);
    }
}
