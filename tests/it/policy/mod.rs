//! Tool policy, from the file to what the server receives.

mod asking;
mod command;
mod decisions;
mod examples;
mod wire;

use serde_json::{Value, json};

use crate::support::{Proxy, Run, Sandbox, call, text_result};

const ENFORCE: &[&str] = &["--no-approval", "--policy", "policy.json", "--enforce"];

fn write_policy(sandbox: &Sandbox, tools: Value) {
    sandbox.write("policy.json", json!({"tools": tools}).to_string());
}

fn enforcing(tools: Value) -> (Sandbox, Proxy) {
    let sandbox = Sandbox::new();
    write_policy(&sandbox, tools);
    let proxy = Proxy::start(&sandbox, ENFORCE);
    (sandbox, proxy)
}

/// Proves that a call reaches the server, and its result the client.
#[track_caller]
pub fn assert_passes(proxy: &mut Proxy, tool: &str, arguments: Value) {
    let reply = proxy.exchange(call(1, tool, arguments), text_result("done"));
    assert_eq!(reply["result"], text_result("done"));
}

/// The `[PROTECT_MCP]` lines of a proxy that has ended.
pub fn decisions(run: &Run) -> Vec<Value> {
    let lines = run
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("[PROTECT_MCP] "));
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Some fields of each row, as one line of words with `-` for a field that is absent.
pub fn outline(rows: &[Value], fields: &[&str]) -> Vec<String> {
    let word = |value: &Value| match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let line = |row: &Value| {
        fields
            .iter()
            .map(|field| word(&row[field]))
            .collect::<Vec<_>>()
            .join(" ")
    };
    rows.iter().map(line).collect()
}
