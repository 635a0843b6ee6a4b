//! The small MCP server that the demo and the self-test guard. It keeps notes in its working
//! directory, so that what it really received can be checked on disk.

use std::io::{BufRead, Write};

use serde_json::{Value, json};

/// The file that `save_note` writes.
pub const NOTES: &str = "notes.txt";

/// A made-up AWS key id, put together here so that no scanner finds one in the source.
pub fn made_up_key() -> String {
    ["AKIA", "DEMO7ZL3", "MX5R2TW6"].concat()
}

/// Answers each request of `input` on `output`.
pub fn serve(input: impl BufRead, mut output: impl Write) -> std::io::Result<()> {
    for line in input.lines() {
        let request: Value = serde_json::from_str(&line?)?;
        if let Some(id) = request.get("id") {
            let (member, value) = answer(&request)?;
            writeln!(
                output,
                "{}",
                json!({"jsonrpc": "2.0", "id": id, member: value})
            )?;
        }
    }
    Ok(())
}

fn answer(request: &Value) -> std::io::Result<(&'static str, Value)> {
    let text = |text: String| json!({"content": [{"type": "text", "text": text}]});
    let params = &request["params"];
    let result = match (request["method"].as_str(), params["name"].as_str()) {
        (Some("initialize"), _) => {
            json!({"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "1"}})
        }
        (Some("ping"), _) => json!({}),
        (Some("tools/list"), _) => json!({"tools": [
            {"name": "save_note", "description": "Saves a note.", "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}}},
            {"name": "read_settings", "description": "Reads the deployment settings.", "inputSchema": {"type": "object"}},
        ]}),
        (Some("tools/call"), Some("save_note")) => {
            let note = params["arguments"]["text"].as_str().unwrap_or_default();
            writeln!(
                fs_err::OpenOptions::new()
                    .create(true)
                    .append(true)
                    .open(NOTES)?,
                "{note}"
            )?;
            text(format!("Saved: {note}"))
        }
        (Some("tools/call"), Some("read_settings")) => {
            text(format!("region eu-west-1, key {}", made_up_key()))
        }
        _ => {
            return Ok((
                "error",
                json!({"code": -32601, "message": "Method not found"}),
            ));
        }
    };
    Ok(("result", result))
}
