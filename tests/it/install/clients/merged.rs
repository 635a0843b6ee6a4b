//! Entries that a client puts together from several files, and wraps that have a cost elsewhere.

use serde_json::json;

use super::super::on_this_system;
use super::{rows, servers};
use crate::support::Sandbox;

const USER: &str = "~/.codex/config.toml";
const WRAP_USER: &[&str] = &["install", "a", "--config", USER, "--portable", "--remote"];
const LOCAL: &str = "command = 'm'\nargs = ['user']";
const REMOTE: &str = "url = 'https://a.test/mcp'";

fn codex(keys: &str) -> String {
    format!("[mcp_servers.a]\n{keys}\n")
}

#[test]
fn an_entry_whose_command_or_url_is_spread_over_files_is_not_wrapped() {
    for (user, other, wraps) in [
        (LOCAL, "args = ['project']", false),
        (LOCAL, "command = 'other'", false),
        ("command = 'm'", "command = 'other'", false),
        (REMOTE, "http_headers = { X-Team = 'a' }", false),
        (REMOTE, "url = 'https://b.test/mcp'", false),
        (LOCAL, "command = 'other'\nargs = []", true),
        (LOCAL, "env = { A = '1' }\ntool_timeout_sec = 5", true),
    ] {
        for path in [".codex/config.toml", "~/.codex/work.config.toml"] {
            let sandbox = Sandbox::new();
            sandbox.write(USER, codex(user));
            sandbox.write(path, codex(other));
            let run = sandbox.run(WRAP_USER);
            assert_eq!(sandbox.read(USER) != codex(user), wraps, "{other}");
            match wraps {
                true => run.exits(0),
                false => run.exits(2).complains("merges").complains("config.toml"),
            };
        }
    }
}

#[test]
fn a_project_s_entry_that_takes_the_user_s_arguments_is_not_wrapped() {
    let sandbox = Sandbox::new();
    sandbox.write(USER, codex(LOCAL));
    sandbox.write(".codex/config.toml", codex("command = 'other'"));
    let run = sandbox.run(&["install", "a", "--config", ".codex/config.toml"]);
    run.exits(2).complains("merges");
}

#[test]
fn an_override_counts_in_any_trusted_project_and_after_the_wrap() {
    let sandbox = Sandbox::new();
    let other = sandbox.path("~/other");
    let trust = format!(
        "[projects.'{}']\ntrust_level = 'trusted'\n",
        other.display()
    );
    sandbox.write(USER, trust + &codex(LOCAL));
    sandbox.run(WRAP_USER).exits(0);
    assert_eq!(rows(&sandbox), ["a PORTABLE"]);

    sandbox.write("~/other/.codex/config.toml", codex("args = ['project']"));
    assert_eq!(rows(&sandbox), ["a PORTABLE merged"]);
    sandbox.run(&["doctor"]).exits(1);
    sandbox.run(&["uninstall", "--all"]).exits(0);
    sandbox.run(WRAP_USER).exits(2).complains("merges");
}

#[test]
fn a_project_can_switch_on_a_server_that_the_user_has_off() {
    let sandbox = Sandbox::new();
    let user = json!({"mcp": {"a": {"type": "local", "command": ["m"], "enabled": false}}});
    sandbox.write("~/.config/opencode/opencode.json", user.to_string());
    assert_eq!(rows(&sandbox), ["a DIRECT off"]);
    sandbox.write("opencode.json", r#"{"mcp": {"a": {"enabled": true}}}"#);
    assert_eq!(rows(&sandbox)[0], "a DIRECT");
}

#[test]
fn entries_of_different_types_do_not_mix_in_opencode() {
    let sandbox = Sandbox::new();
    let user = json!({"mcp": {"a": {"type": "remote", "url": "https://a.test/"}}});
    let project = json!({"mcp": {"a": {"type": "local", "command": ["m"]}}});
    sandbox.write("~/.config/opencode/opencode.json", user.to_string());
    sandbox.write("opencode.json", project.to_string());
    sandbox
        .run(&["install", "--all", "--portable", "--remote"])
        .exits(0);
    assert_eq!(rows(&sandbox), ["a PORTABLE"; 2]);
}

#[test]
fn an_extension_s_url_would_win_over_a_wrapped_entry() {
    const SETTINGS: &str = "~/.gemini/settings.json";
    let remote = json!({"httpUrl": "https://a.test/mcp"});
    let local = json!({"command": "m", "args": []});
    let sandbox = Sandbox::new();
    let both = servers(json!({"local": local, "remote": remote}));
    sandbox.write(SETTINGS, &both);
    sandbox.write("~/.gemini/extensions/e/gemini-extension.json", &both);
    sandbox
        .run(&["install", "--all", "--portable", "--remote"])
        .exits(0);
    let expected = [
        "local PORTABLE",
        "remote DIRECT merged",
        "local DIRECT not-yours off",
        "remote DIRECT not-yours",
    ];
    assert_eq!(rows(&sandbox), expected);
}

#[test]
fn a_wrap_that_would_start_a_plugin_s_copy_is_skipped_or_reported() {
    let sandbox = Sandbox::new();
    let entry = json!({"command": "m", "args": ["x"]});
    sandbox.write(".mcp.json", servers(json!({"a": entry})));
    sandbox.write(
        "~/.claude/plugins/cache/market/p/1/.mcp.json",
        servers(json!({"copy": entry})),
    );
    sandbox.run(&["install", "--all", "--portable"]).exits(0);
    assert_eq!(
        rows(&sandbox),
        ["a DIRECT duplicate", "copy DIRECT not-yours"]
    );

    sandbox
        .run(&["install", "a", "--portable"])
        .exits(0)
        .prints("plugin:p:copy");
    assert_eq!(rows(&sandbox)[0], "a PORTABLE duplicate");

    let project = sandbox.project.to_str().unwrap();
    let user = json!({"projects": {project: {"disabledMcpServers": ["plugin:p:copy"]}}});
    sandbox.write("~/.claude.json", user.to_string());
    assert_eq!(rows(&sandbox), ["a PORTABLE", "copy DIRECT not-yours off"]);
}

#[test]
fn a_wrap_that_would_end_goose_s_malware_check_needs_the_entry_s_name() {
    let sandbox = Sandbox::new();
    let config = "extensions:\n  a:\n    cmd: /usr/bin/npx\n    args: [pkg]\n  b:\n    cmd: m\n";
    sandbox.write("~/.config/goose/config.yaml", config);
    sandbox
        .run(&["install", "--all", "--portable"])
        .exits(0)
        .prints("malware");
    assert_eq!(rows(&sandbox), ["a DIRECT client-check", "b PORTABLE"]);
    let run = sandbox.run(&["install", "a", "--client", "goose", "--portable"]);
    run.exits(0).prints("malware");
    assert!(rows(&sandbox)[0].starts_with("a PORTABLE"));
}

#[test]
fn a_synced_file_gets_no_path_of_this_machine() {
    const CONFIG: &str = r#"{"servers": {"a": {"command": "m"}}}"#;
    for path in ["mcp.json", "profiles/1f/mcp.json"] {
        let sandbox = Sandbox::new();
        let path = on_this_system(&format!("<app>/Code/User/{path}"));
        sandbox.write(&path, CONFIG);
        assert_eq!(rows(&sandbox), ["a DIRECT"]);
        sandbox.write(
            &on_this_system("<app>/Code/User/sync/mcp/lastSyncmcp.json"),
            "{}",
        );
        sandbox
            .run(&["install", "--all"])
            .exits(0)
            .prints("--portable");
        assert_eq!(rows(&sandbox), ["a DIRECT synced"]);
        sandbox.run(&["install", "--all", "--portable"]).exits(0);
        assert_eq!(rows(&sandbox), ["a PORTABLE"]);
    }
}

#[test]
fn a_header_that_the_client_blanks_is_never_sent_through_a_wrap() {
    for (url, header, code) in [
        ("https://a.test/", "Bearer ${ANTHROPIC_API_KEY}", 2),
        ("https://a.test/", "${NPM_TOKEN:-none}", 2),
        ("https://a.test/?key=${AWS_SESSION_TOKEN}", "plain", 2),
        ("https://a.test/", "Bearer ${GITHUB_TOKEN}", 0),
    ] {
        let sandbox = Sandbox::new();
        let entry = json!({"type": "http", "url": url, "headers": {"Authorization": header}});
        sandbox.write(".mcp.json", servers(json!({"a": entry})));
        sandbox
            .run(&["install", "a", "--remote", "--portable"])
            .exits(code);
    }
}

#[test]
fn an_earlier_wrap_that_sends_such_a_header_is_a_problem() {
    let sandbox = Sandbox::new();
    let args = [
        "proxy",
        "--header-env",
        "X-Key=KEY",
        "--url",
        "https://a.test/",
    ];
    let entry = json!({"command": "sunglasses", "args": args, "env": {"KEY": "${NPM_TOKEN}"}});
    sandbox.write(".mcp.json", servers(json!({"a": entry})));
    assert_eq!(rows(&sandbox), ["a PORTABLE remote-variables"]);
}
