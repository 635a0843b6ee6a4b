//! `setup`, at a terminal.

use serde_json::{Map, Value, json};

use super::standing;
use crate::support::*;

/// A config whose servers are the demo's.
fn config(names: &[&str]) -> String {
    let entry = |name: &&str| {
        (
            name.to_string(),
            json!({"command": env!("CARGO_BIN_EXE_sunglasses"), "args": ["demo", "--serve"]}),
        )
    };
    format!(
        "{:#}\n",
        json!({"mcpServers": Map::from_iter(names.iter().map(entry))})
    )
}

#[test]
fn setup_asks_once_does_everything_and_then_only_what_is_new() {
    let sandbox = Sandbox::new();
    let files = [
        ("~/.claude.json", config(&["notes"])),
        ("~/.claude/settings.json", "{}".to_owned()),
        ("~/.cursor/mcp.json", config(&["notes"])),
    ];
    for (path, text) in &files {
        sandbox.write(path, text);
    }
    let is_as_before = || files.iter().all(|(path, text)| sandbox.read(path) == *text);
    sandbox.run(&["setup"]).exits(2).complains("terminal");
    sandbox
        .terminal(&["setup"])
        .answer("n")
        .finish()
        .exits(1)
        .prints("to be wrapped")
        .prints("to be added");
    assert!(is_as_before() && !sandbox.state().exists());

    let run = sandbox
        .terminal(&["setup"])
        .answer("y")
        .answer("y")
        .finish()
        .exits(0);
    run.prints("save_note")
        .prints("hooks.json")
        .prints("all is sound")
        .prints("Restart Claude Code.")
        .prints("Restart Cursor.");
    assert_eq!(standing(&sandbox, "claude-code")["guarded"], true);
    assert_eq!(
        [0, 2].map(|at| sandbox.read(files[at].0).contains("--mask-for")),
        [true, false]
    );

    sandbox
        .run(&[
            "install",
            "notes",
            "--client",
            "claude-code",
            "--unset",
            "mask-for",
        ])
        .exits(0);
    assert!(
        !sandbox
            .terminal(&["setup"])
            .finish()
            .exits(0)
            .stdout
            .contains("Restart")
    );
    sandbox.run(&["uninstall", "--all"]).exits(0);
    assert!(is_as_before());
}

#[test]
fn a_new_server_is_picked_up_and_the_others_keep_their_options() {
    let sandbox = Sandbox::new();
    sandbox.write("~/.gemini/settings.json", config(&["first", "second"]));
    sandbox
        .run(&[
            "install",
            "first",
            "--hooks",
            "--client",
            "gemini",
            "--no-scan",
        ])
        .exits(0);
    let args = |name: &str| {
        serde_json::from_str::<Value>(&sandbox.read("~/.gemini/settings.json")).unwrap()["mcpServers"][name]["args"].to_string()
    };
    let first = args("first");
    sandbox
        .terminal(&["setup"])
        .answer("y")
        .answer("y")
        .finish()
        .exits(0)
        .prints("1 to be wrapped");
    assert!(args("first") == first && args("second").contains("--mask-for"));
}
