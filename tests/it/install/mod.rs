//! `install`, `uninstall`, `list`, `doctor` and `clients`.

mod clients;
mod doctor;
mod editing;
mod files;
mod large;
mod manual;
mod options;
mod protected;
mod records;
mod secrets;
mod selecting;
mod undo;
#[cfg(unix)]
mod way_out;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::Sandbox;

const TWO: &str = "{\n  \"mcpServers\": {\n    \"a\": {\"command\": \"mock\", \"args\": [\"x\"]},\n    \"b\": {\"command\": \"other\"}\n  }\n}\n";

/// A sandbox whose `.mcp.json` holds `text`.
fn project(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".mcp.json", text);
    sandbox
}

/// A sandbox whose `.mcp.json` has one entry, `a`.
fn with_entry(entry: Value) -> Sandbox {
    project(&format!("{:#}\n", json!({"mcpServers": {"a": entry}})))
}

/// The entry `a` of `.mcp.json`.
fn entry(sandbox: &Sandbox) -> Value {
    serde_json::from_str::<Value>(&sandbox.read(".mcp.json")).unwrap()["mcpServers"]["a"].take()
}

/// The arguments of the entry `a`, joined by spaces.
fn args(sandbox: &Sandbox) -> String {
    let words: Vec<String> = serde_json::from_value(entry(sandbox)["args"].take()).unwrap();
    words.join(" ")
}

fn edit(sandbox: &Sandbox, path: &str, from: &str, to: &str) {
    let text = sandbox.read(path);
    assert!(text.contains(from), "no {from:?} in:\n{text}");
    sandbox.write(path, text.replace(from, to));
}

/// One field of each row that `list` gives for `selectors`.
fn column(sandbox: &Sandbox, selectors: &[&str], field: &str) -> Vec<Value> {
    let report = sandbox
        .run(&[&["list", "--json"], selectors].concat())
        .exits(0)
        .json();
    report["inventory"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row[field].clone())
        .collect()
}

fn states(sandbox: &Sandbox) -> Vec<Value> {
    column(sandbox, &[], "state")
}

/// The files in a folder of the state root.
fn stored(sandbox: &Sandbox, folder: &str) -> Vec<PathBuf> {
    let found = std::fs::read_dir(sandbox.state().join(folder))
        .into_iter()
        .flatten();
    found.map(|found| found.unwrap().path()).collect()
}

fn runtime(sandbox: &Sandbox) -> PathBuf {
    sandbox
        .state()
        .join("bin")
        .join(format!("sunglasses{}", std::env::consts::EXE_SUFFIX))
}

/// A path in which `<app>` stands for this system's folder of application settings.
fn on_this_system(path: &str) -> String {
    let app = match std::env::consts::OS {
        "windows" => "~/AppData/Roaming",
        "macos" => "~/Library/Application Support",
        _ => "~/.config",
    };
    path.replace("<app>", app)
}
