//! `approve` starts a server with the directory and the variables that its client would give it.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::super::{column, on_this_system};
use super::servers;
use crate::support::{Peer, Sandbox, Terminal, request, spawn_piped};

/// Saves its environment and its first argument, and offers one tool.
const SERVER: &str = r#"
{ env; echo "ARGUMENT=$1"; echo "DIRECTORY=$(pwd -P)"; } > "$HOME/seen"
while read -r line; do
  id=$(printf %s "$line" | sed -En 's/.*"id":("[^"]*"|[0-9]+).*/\1/p')
  case $line in *tools/list*) result='{"tools":[{"name":"t"}]}';; *) result='{}';; esac
  [ -z "$id" ] || echo '{"id":'$id',"result":'$result'}'
done"#;

const IN_THE_SHELL: [(&str, &str); 4] = [
    ("SHELL_ONLY", "shell"),
    ("SERVICE_TOKEN", "shell"),
    ("BOTH", "shell"),
    ("EMPTY", ""),
];

/// An entry that runs the server with `argument`, and has these other `keys`.
fn entry(sandbox: &Sandbox, argument: &str, mut keys: Value) -> Value {
    keys["command"] = "sh".into();
    keys["args"] = json!([sandbox.write("~/server.sh", SERVER), argument]);
    keys
}

/// Wraps and approves `a`, and asserts what it was started with. `None` is a variable not set.
#[track_caller]
fn assert_started_with(sandbox: &Sandbox, expected: &[(&str, Option<&str>)]) {
    sandbox.run(&["install", "--all"]).exits(0);
    let mut approve = sandbox.command(&["approve", "a"]);
    approve.envs(IN_THE_SHELL);
    Terminal::start(approve, 100, 50)
        .answer("y")
        .finish()
        .exits(0);
    let seen = sandbox.read("~/seen");
    let seen: HashMap<_, _> = seen.lines().filter_map(|it| it.split_once('=')).collect();
    for (name, value) in expected {
        assert_eq!(seen.get(name).copied(), *value, "{name}");
    }
}

#[test]
fn claude_desktop_starts_a_server_in_the_root_folder_with_few_variables() {
    let sandbox = Sandbox::new();
    let path = on_this_system("<app>/Claude/claude_desktop_config.json");
    // Like `python -m`, `sh -c` makes the directory a part of the server's id.
    sandbox.write("~/server.sh", SERVER);
    let entry = json!({"command": "sh", "args": ["-c", ". ~/server.sh"], "cwd": sandbox.home});
    sandbox.write(&path, servers(json!({"a": entry})));
    assert_started_with(&sandbox, &[("DIRECTORY", Some("/")), ("SHELL_ONLY", None)]);

    let mut child = spawn_piped(sandbox.entry(&path, "a", ["$NONE", ""]).current_dir("/"));
    let mut client = Peer::of(&mut child);
    client.send(request(0, "initialize", json!({"capabilities": {}})));
    client.receive();
    client.send(request(1, "tools/list", json!({})));
    assert_eq!(client.receive()["result"]["tools"][0]["name"], "t");
    client.close();
    child.wait().unwrap();
    assert_eq!(column(&sandbox, &[], "approval"), ["approved"]);
}

#[test]
fn claude_code_adds_the_variables_of_its_settings_and_of_a_trusted_project() {
    for is_trusted in [true, false] {
        let sandbox = Sandbox::new();
        let entry = entry(
            &sandbox,
            "${MODE:-dev},${BOTH},${EMPTY:-x},${LATE:-x}",
            json!({}),
        );
        let projects =
            json!({sandbox.project.to_str().unwrap(): {"hasTrustDialogAccepted": is_trusted}});
        sandbox.write(
            "~/.claude.json",
            json!({"mcpServers": {"a": entry}, "projects": projects}).to_string(),
        );
        sandbox.write(
            "~/.claude/settings.json",
            r#"{"env": {"MODE": "prod", "BOTH": "user"}}"#,
        );
        sandbox.write(".claude/settings.json", r#"{"env": {"LATE": "project"}}"#);
        assert_started_with(
            &sandbox,
            &[
                ("ARGUMENT", Some("prod,user,,x")),
                ("MODE", Some("prod")),
                ("LATE", is_trusted.then_some("project")),
                ("SERVICE_TOKEN", Some("shell")),
            ],
        );
    }
}

#[test]
fn codex_passes_on_what_the_merged_entry_asks_for() {
    for is_trusted in [true, false] {
        let sandbox = Sandbox::new();
        let level = if is_trusted { "trusted" } else { "untrusted" };
        let (project, script) = (
            sandbox.project.display(),
            sandbox.write("~/server.sh", SERVER),
        );
        sandbox.write("~/.codex/config.toml", format!(
            "[projects.'{project}']\ntrust_level = '{level}'\n[mcp_servers.a]\ncommand = 'sh'\nargs = [{script:?}]\nenv_vars = ['BOTH']\nenv = {{ A = 'user', B = 'user' }}\n"
        ));
        sandbox.write(".codex/config.toml", "[mcp_servers.a.env]\nB = 'project'");
        assert_started_with(
            &sandbox,
            &[
                ("SHELL_ONLY", None),
                ("BOTH", Some("shell")),
                ("A", Some("user")),
                ("B", Some(if is_trusted { "project" } else { "user" })),
            ],
        );
    }
}

#[test]
fn gemini_reads_an_env_file_and_withholds_secrets() {
    let sandbox = Sandbox::new();
    let entry = entry(
        &sandbox,
        "$FROM_FILE",
        json!({"env": {"PYTHONPATH": "/x", "OWN_KEY": "$SERVICE_TOKEN"}}),
    );
    let settings =
        json!({"mcpServers": {"a": entry}, "security": {"folderTrust": {"enabled": false}}});
    sandbox.write("~/.gemini/settings.json", settings.to_string());
    sandbox.write(".env", "FROM_FILE=project\nBOTH=project\n");
    sandbox.write("~/.env", "FROM_HOME=home\n");
    assert_started_with(
        &sandbox,
        &[
            ("ARGUMENT", Some("project")),
            ("BOTH", Some("shell")),
            ("FROM_HOME", None),
            ("SERVICE_TOKEN", None),
            ("OWN_KEY", Some("shell")),
            ("PYTHONPATH", None),
        ],
    );
}

#[test]
fn vs_code_reads_the_entry_s_env_file_and_appends_to_the_path() {
    let sandbox = Sandbox::new();
    let env = json!({"PATH": "/extra", "B": "entry", "SHELL_ONLY": null});
    let entry = entry(
        &sandbox,
        "x",
        json!({"envFile": "${workspaceFolder}/vars", "env": env}),
    );
    sandbox.write(
        ".vscode/mcp.json",
        json!({"servers": {"a": entry}}).to_string(),
    );
    sandbox.write("vars", "BOTH=file\nB=file\n");
    let path = format!("{}:/extra", std::env::var("PATH").unwrap());
    assert_started_with(
        &sandbox,
        &[
            ("PATH", Some(&path)),
            ("BOTH", Some("file")),
            ("B", Some("entry")),
            ("SHELL_ONLY", None),
        ],
    );
}

#[test]
fn cline_expands_its_variables_and_passes_on_few() {
    let sandbox = Sandbox::new();
    let entry = entry(
        &sandbox,
        "${env:BOTH}",
        json!({"env": {"A": "${env: SERVICE_TOKEN}"}}),
    );
    sandbox.write(
        "~/.cline/data/settings/cline_mcp_settings.json",
        servers(json!({"a": entry})),
    );
    assert_started_with(
        &sandbox,
        &[
            ("ARGUMENT", Some("shell")),
            ("A", Some("shell")),
            ("BOTH", None),
        ],
    );
}

#[test]
fn a_url_entry_is_not_cut_off_from_the_network_proxy() {
    const CLINE: &str = "~/.cline/data/settings/cline_mcp_settings.json";
    let sandbox = Sandbox::new();
    sandbox.write(
        "~/.codex/config.toml",
        "[mcp_servers.a]\nurl = 'https://a.test/'\n",
    );
    let direct = servers(json!({"b": {"type": "streamableHttp", "url": "https://a.test/"}}));
    sandbox.write(CLINE, &direct);
    let mut install = sandbox.command(&["install", "--all", "--remote"]);
    let output = install.env("HTTPS_PROXY", "http://127.0.0.1:9").output();
    crate::support::Run::from(output.unwrap())
        .exits(0)
        .prints("HTTPS_PROXY");
    assert_eq!(sandbox.read(CLINE), direct);
    let codex: Value = toml_edit::de::from_str(&sandbox.read("~/.codex/config.toml")).unwrap();
    let passed = codex["mcp_servers"]["a"]["env_vars"].as_array().unwrap();
    assert!(passed.contains(&json!("HTTPS_PROXY")) && passed.contains(&json!("no_proxy")));
}
