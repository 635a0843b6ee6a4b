//! How long one hook takes from start to end, beside a program that does nothing.
//!
//! `cargo bench --bench hook`. Each figure is the median of runs that take turns, in a scratch home.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

const ROUNDS: usize = 301;
const PROGRAM: &str = env!("CARGO_BIN_EXE_sunglasses");

fn main() -> io::Result<()> {
    if std::env::args().any(|word| word == "--empty") {
        return Ok(());
    }
    let home = tempfile::tempdir()?;
    std::fs::write(
        home.path().join(".claude.json"),
        r#"{"mcpServers": {"notes": {"command": "notes"}}}"#,
    )?;
    run(PROGRAM.as_ref(), &["install", "--all"], "", home.path())?;

    let event = |name: &str, tool: &str, output: Value| {
        let members = json!({"hook_event_name": name, "session_id": "s", "tool_name": tool, "tool_input": {"command": "git status"}, "tool_response": output});
        members.to_string()
    };
    let secret = ["AWS_KEY=AKIA", "Q7ZL3MX5", "R2TW6NVB"].concat();
    let cases = [
        ("an empty program", String::new()),
        ("before a command", event("PreToolUse", "Bash", Value::Null)),
        (
            "after it, clean",
            event(
                "PostToolUse",
                "Bash",
                json!({"stdout": "nothing to commit"}),
            ),
        ),
        (
            "after it, masked",
            event("PostToolUse", "Bash", json!({"stdout": secret})),
        ),
        (
            "a wrapped server's tool",
            event("PreToolUse", "mcp__notes__save", Value::Null),
        ),
    ];
    let (empty, mut times) = (
        std::env::current_exe()?,
        cases.each_ref().map(|_| Vec::new()),
    );
    for _ in 0..ROUNDS {
        for ((_, event), times) in cases.iter().zip(&mut times) {
            times.push(match event.is_empty() {
                true => run(&empty, &["--empty"], event, home.path())?,
                false => run(
                    PROGRAM.as_ref(),
                    &["hook", "--client", "claude-code"],
                    event,
                    home.path(),
                )?,
            });
        }
    }
    let medians =
        times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    for ((label, _), median) in cases.iter().zip(medians) {
        println!("{label:<26} {median:>6.2} ms {:>5.1}x", median / medians[0]);
    }
    Ok(())
}

/// The time in milliseconds.
fn run(program: &Path, args: &[&str], input: &str, home: &Path) -> io::Result<f64> {
    let started = Instant::now();
    let mut command = Command::new(program);
    command
        .args(args)
        .env_clear()
        .current_dir(home)
        .envs(["HOME", "USERPROFILE"].map(|name| (name, home)));
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()?;
    child
        .stdin
        .take()
        .map_or(Ok(()), |mut stdin| stdin.write_all(input.as_bytes()))?;
    match child.wait()?.success() {
        true => Ok(started.elapsed().as_secs_f64() * 1000.0),
        false => Err(io::Error::other(format!("{args:?} failed"))),
    }
}
