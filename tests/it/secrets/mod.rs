//! The store of secrets, with its key in a file. No test here reaches a keychain;
//! `tests/interop/keychain.test.mjs` starts one.

mod binding;
mod failures;
mod moving;
mod rotating;

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::*;

const CLAUDE: &str = "~/.claude.json";
const CODEX: &str = "~/.codex/config.toml";
const GOOSE: &str = "~/.config/goose/config.yaml";

/// A made-up GitHub token.
fn token(part: &str) -> String {
    format!(
        "{}_{}",
        "ghp",
        &format!("{part}k3Jd8Qw1Zx7V").repeat(3)[..36]
    )
}

/// A secret that no rule knows by its shape.
fn password() -> String {
    ["plum", "tree", "lantern"].join("-")
}

/// Writes a server that records its variables and arguments, and ends. Returns its path.
fn recorder(sandbox: &Sandbox) -> String {
    script(
        sandbox,
        "~/bin/recorder",
        r#"{ env; printf '%s\n' "$@"; } > "$HOME/../received""#,
    )
}

fn script(sandbox: &Sandbox, path: &str, body: &str) -> String {
    let path = sandbox.write(path, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path.display().to_string()
}

fn write_servers(sandbox: &Sandbox, config: &str, servers: Value) -> String {
    let text = format!("{:#}\n", json!({"mcpServers": servers}));
    sandbox.write(config, &text);
    text
}

fn entry(sandbox: &Sandbox, config: &str, name: &str) -> Value {
    serde_json::from_str::<Value>(&sandbox.read(config)).unwrap()["mcpServers"][name].take()
}

/// A home whose server `notes` has had a token moved out of a variable, and a password out of an
/// argument. Returns the config's first text too.
fn moved() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let notes = json!({
        "command": recorder(&sandbox),
        "args": ["--password", password()],
        "env": {"GITHUB_TOKEN": token("A"), "REGION": "eu"},
    });
    let original = write_servers(&sandbox, CLAUDE, json!({"notes": notes}));
    wrap_and_move(&sandbox);
    (sandbox, original)
}

fn wrap_and_move(sandbox: &Sandbox) -> Run {
    sandbox.run(&["install", "--all", "--remote"]).exits(0);
    move_all(sandbox).exits(0)
}

fn move_all(sandbox: &Sandbox) -> Run {
    sandbox.run(&["secrets", "move", "--all", "--store", "file"])
}

fn rotate(sandbox: &Sandbox, name: &str, value: &str) -> Run {
    sandbox.run_with_input(&["secrets", "set", name], format!("{value}\n"))
}

/// Starts `entry` as a client would. Returns what the recorder got, or else the proxy's error.
fn start(sandbox: &Sandbox, entry: &Value) -> Result<String, String> {
    let received = sandbox.path("../received");
    _ = std::fs::remove_file(&received);
    let mut command = sandbox.program(entry["command"].as_str().unwrap());
    command.args(
        entry["args"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(Value::as_str),
    );
    let variables = entry["env"].as_object().into_iter().flatten();
    command.envs(variables.map(|(name, value)| (name, value.as_str().unwrap())));
    let mut child = spawn_piped(&mut command);
    let _open = child.stdin.take();
    let run = Run::from(child.wait_with_output().unwrap());
    std::fs::read_to_string(received).map_err(|_| run.exits(1).stderr)
}

fn start_notes(sandbox: &Sandbox) -> Result<String, String> {
    start(sandbox, &entry(sandbox, CLAUDE, "notes"))
}

/// The files of the home and the project that hold `secret`.
fn files_with(sandbox: &Sandbox, secret: &str) -> Vec<String> {
    let files = [&sandbox.home, &sandbox.project].map(walkdir::WalkDir::new);
    let has_it = |path: &std::path::PathBuf| {
        let bytes = std::fs::read(path).unwrap_or_default();
        memchr::memmem::find(&bytes, secret.as_bytes()).is_some()
    };
    let paths = files
        .into_iter()
        .flatten()
        .map(|file| file.unwrap().into_path());
    paths
        .filter(has_it)
        .map(|path| path.display().to_string())
        .collect()
}

fn rows(sandbox: &Sandbox) -> Vec<Value> {
    let listed = sandbox.run(&["list", "--json"]).json();
    listed["inventory"].as_array().unwrap().clone()
}

fn secret_names(sandbox: &Sandbox) -> Vec<String> {
    let listed = sandbox.run(&["secrets", "list", "--json"]).exits(0).json();
    let secrets = listed["secrets"].as_array().unwrap().iter();
    secrets
        .map(|secret| secret["name"].as_str().unwrap().to_owned())
        .collect()
}

fn git(sandbox: &Sandbox, script: &str) {
    let script =
        format!("git init -q; git config user.name A; git config user.email a@b; {script}");
    Run::from(
        sandbox
            .program("sh")
            .args(["-ec", &script])
            .output()
            .unwrap(),
    )
    .exits(0);
}

/// Three configs as people save them, with `shared` in each and `key` in two URLs.
fn three_configs(sandbox: &Sandbox, shared: &str, key: &str) -> [(&'static str, String); 3] {
    let (server, password) = (recorder(sandbox), password());
    let claude = format!(
        "\u{feff}{{\r\n\t// Mine.\r\n\t\"mcpServers\": {{\r\n\t\t\"notes\": {{ \"command\": \"{server}\", \"args\": [8080, \"--password={password}\"], \"env\": {{ \"GITHUB_TOKEN\": \"{shared}\" }} }},\r\n\t\t\"hosted\": {{ \"type\": \"http\", \"url\": \"https://mcp.invalid/mcp?api_key={key}\", \"headers\": {{ \"Authorization\": \"Bearer {shared}\" }} }}\r\n\t}}\r\n}}\r\n"
    );
    let codex = format!(
        "[mcp_servers.code]\ncommand = \"{server}\" # Mine.\nargs = ['--token', '{shared}']\n\n[mcp_servers.code.env]\nGITHUB_TOKEN = '{shared}'  # Work.\n"
    );
    let goose = format!(
        "extensions:\n  plain:\n    type: stdio\n    cmd: {server}\n    args: [a]\n    envs:\n      GH_TOKEN: \"{shared}\" # Work.\n      DATABASE_URL: postgres://app:{key}@db.invalid/app\n  far:\n    type: streamable_http\n    uri: https://mcp.invalid/b?api_key={key}\n    headers:\n      Authorization: Bearer {shared}\n"
    );
    [(CLAUDE, claude), (CODEX, codex), (GOOSE, goose)]
}

fn url_key(part: &str) -> String {
    format!("Zq81LmXv{part}09Rt2KpWn8Bd")
}
