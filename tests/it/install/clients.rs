//! Each client's files and shapes, as `fixtures/CLIENT/CASE/{path,before,after}` show them.

#[cfg(unix)]
mod launch;
mod lists;
mod merged;
mod places;

use std::path::Path;

use serde_json::{Value, json};

use super::{TWO, column, on_this_system, project};
use crate::support::Sandbox;

/// Gives the sandbox a copy of a built-in client whose files under `/etc` are in `~/etc` instead.
fn move_etc_home(sandbox: &Sandbox, id: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("clients/{id}.toml"));
    let text = std::fs::read_to_string(file).unwrap();
    let text = text
        .replace("linux:/etc", "/etc")
        .replace("\"/etc", "\"~/etc");
    sandbox.write(&format!("~/.sunglasses/proxy/clients/{id}.toml"), text);
}

/// A config whose `mcpServers` are these.
fn servers(servers: Value) -> String {
    json!({"mcpServers": servers}).to_string()
}

/// Each row of `list` as its name, its state, `off` if it is, and the codes of its notes.
fn rows(sandbox: &Sandbox) -> Vec<String> {
    let report = sandbox.run(&["list", "--json"]).exits(0).json();
    let describe = |row: &Value| {
        let problems = row["problems"].as_array().into_iter().flatten();
        let codes = problems.chain([&row["reason"]]).map(|note| &note["code"]);
        let words = [&row["name"], &row["state"]].into_iter().chain(codes);
        let off = (row["enabled"] == false).then_some("off");
        Vec::from_iter(words.filter_map(Value::as_str).chain(off)).join(" ")
    };
    let rows = report["inventory"].as_array().unwrap();
    rows.iter().map(describe).collect()
}

/// The wraps are portable, so that no fixture depends on where the test runs.
#[test]
fn every_client_has_fixtures_that_wrap_and_unwrap_byte_for_byte() {
    let clients = Sandbox::new().run(&["clients", "--json"]).exits(0).json();
    let clients = clients["clients"].as_array().unwrap();
    assert!(clients.len() >= 30);
    for client in clients {
        let id = client["id"].as_str().unwrap();
        assert_ne!(client["note"], "", "{id}");
        let cases = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("fixtures")
            .join(id);
        for case in std::fs::read_dir(cases).expect(id) {
            check_fixture(id, &case.unwrap().path());
        }
    }
}

fn check_fixture(client: &str, case: &Path) {
    let read = |name| std::fs::read_to_string(case.join(name)).unwrap();
    let (sandbox, path) = (Sandbox::new(), on_this_system(read("path").trim()));
    sandbox.write(&path, read("before"));
    let selector = if client == "other" {
        ["--config", &path]
    } else {
        ["--client", client]
    };
    let clients = column(&sandbox, &selector, "client");
    assert!(
        !clients.is_empty() && clients.iter().all(|id| id == client),
        "{case:?}: {clients:?}"
    );

    sandbox
        .run(
            &[
                &["install", "--all", "--portable", "--remote"],
                &selector[..],
            ]
            .concat(),
        )
        .exits(0);
    if std::env::var_os("UPDATE_FIXTURES").is_some() {
        std::fs::write(case.join("after"), sandbox.read(&path)).unwrap();
    }
    assert_eq!(sandbox.read(&path), read("after"), "{case:?}");
    assert!(
        column(&sandbox, &selector, "state").contains(&json!("PORTABLE")),
        "{case:?}"
    );
    sandbox.run(&["uninstall", "--all"]).exits(0);
    assert_eq!(sandbox.read(&path), read("before"), "{case:?}");
}

#[test]
fn a_file_that_several_clients_read_is_listed_once() {
    let sandbox = project(TWO);
    assert_eq!(column(&sandbox, &[], "client"), ["claude-code"; 2]);
    assert_eq!(
        column(&sandbox, &[], "other_clients")[0],
        json!(["copilot-cli", "vscode"])
    );
    assert_eq!(
        column(&sandbox, &["--client", "vscode"], "client"),
        ["vscode"; 2]
    );
}

#[test]
fn a_client_s_own_path_variable_is_followed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "~/.codex/config.toml",
        "[mcp_servers.default]\ncommand = 'm'",
    );
    sandbox.write(
        "~/else [1]/work.config.toml",
        "[mcp_servers.moved]\ncommand = 'm'",
    );
    let mut list = sandbox.command(&["list", "--json"]);
    let list = crate::support::Run::from(
        list.env("CODEX_HOME", sandbox.path("~/else [1]"))
            .output()
            .unwrap(),
    );
    assert_eq!(list.json()["inventory"].as_array().unwrap().len(), 1);
    list.prints("\"moved\"");
}

#[test]
fn a_project_s_file_is_found_from_a_folder_inside_it() {
    let mut sandbox = project(TWO);
    sandbox.project = sandbox.write("src/deep/x", "").parent().unwrap().to_owned();
    assert_eq!(column(&sandbox, &[], "name"), ["a", "b"]);
}

#[test]
fn a_user_can_describe_a_client_without_rebuilding() {
    let sandbox = Sandbox::new();
    let description = "name = 'Mine'\nservers = [['ai', 'tools']]\n[entry]\ncommand = 'run'\n[[files]]\nscope = 'user'\npaths = ['~/.mine/*.yml']";
    sandbox.write("~/.sunglasses/proxy/clients/mine.toml", description);
    sandbox.write("~/.mine/a.yml", "ai:\n  tools:\n    t:\n      run: m\n");
    sandbox
        .run(&["clients", "mine"])
        .exits(0)
        .prints("found")
        .prints("a.yml");
    sandbox
        .run(&["install", "t", "--client", "mine", "--portable"])
        .exits(0)
        .prints("Restart Mine");
    assert!(
        sandbox
            .read("~/.mine/a.yml")
            .contains("run: sunglasses\n      args: [proxy, --name, t, \"--\", m]")
    );

    sandbox.write(
        "~/.sunglasses/proxy/clients/bad.toml",
        "name = 'Bad'\nfils = []",
    );
    sandbox
        .run(&["list"])
        .exits(2)
        .complains("bad.toml")
        .complains("line 2")
        .prints("PORTABLE");
}

#[test]
fn a_named_file_is_told_from_its_content() {
    let sandbox = Sandbox::new();
    for (path, text, client) in [
        (
            "x.json",
            r#"{"servers": {"a": {"command": "m"}}}"#,
            "vscode",
        ),
        (
            "mcp.json",
            r#"{"mcp": {"a": {"command": ["m"]}}}"#,
            "opencode",
        ),
        ("one", "[mcp_servers.a]\ncommand = 'm'", "codex"),
        ("two", "extensions:\n  a:\n    cmd: m", "goose"),
        (
            "claude_desktop_config.json",
            r#"{"mcpServers": {"a": {"command": "m"}}}"#,
            "claude-desktop",
        ),
    ] {
        sandbox.write(path, text);
        assert_eq!(column(&sandbox, &["--config", path], "client"), [client]);
    }
}
