//! What `hook` answers.

use serde_json::{Value, json};

use crate::support::*;

fn dotenv() -> String {
    format!("PORT=3000\r\nAWS_KEY={}\r\nDEBUG=1\r\n", aws_key())
}

/// The answer to `event`, or null for silence.
#[track_caller]
fn hook(sandbox: &Sandbox, args: &[&str], event: Value) -> Value {
    let run = sandbox
        .run_with_input(&[&["hook", "--client"], args].concat(), event.to_string())
        .exits(0);
    assert_eq!(run.stderr, "");
    if run.stdout.is_empty() {
        Value::Null
    } else {
        run.json()
    }
}

fn event(name: &str, tool: &str, input: Value) -> Value {
    json!({"hook_event_name": name, "session_id": "s", "permission_mode": "default", "tool_name": tool, "tool_input": input})
}

fn output(name: &str, tool: &str, response: Value) -> Value {
    let mut event = event(name, tool, json!({}));
    event["tool_response"] = response;
    event
}

#[track_caller]
fn before(sandbox: &Sandbox, tool: &str, input: Value) -> Value {
    hook(sandbox, &["claude-code"], event("PreToolUse", tool, input))["hookSpecificOutput"].clone()
}

#[track_caller]
fn assert_denied(answer: &Value, cause: &str) {
    assert_eq!(answer["permissionDecision"], "deny", "{answer}");
    assert!(
        answer["permissionDecisionReason"]
            .as_str()
            .unwrap()
            .contains(cause),
        "{answer}"
    );
}

/// Writes `.env`, and gives its text as the model gets it.
fn masked_dotenv(sandbox: &Sandbox) -> String {
    sandbox.write(".env", dotenv());
    let answer = hook(
        sandbox,
        &["claude-code"],
        output("PostToolUse", "Bash", json!({"stdout": dotenv()})),
    );
    answer["hookSpecificOutput"]["updatedToolOutput"]["stdout"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn output_is_masked_in_each_clients_form_and_clean_output_gets_no_answer() {
    let sandbox = Sandbox::new();
    let masked = masked_dotenv(&sandbox);
    assert!(
        masked.starts_with("PORT=3000\r\nAWS_KEY=SUNGLASSES_MASKED_"),
        "{masked}"
    );
    for (client, name, wrap, pointer) in [
        (
            "codex",
            "PostToolUse",
            (|text| text) as fn(Value) -> Value,
            "/reason",
        ),
        (
            "gemini",
            "AfterTool",
            |text| json!({"llmContent": text, "returnDisplay": text}),
            "/reason",
        ),
        (
            "opencode",
            "after",
            |text| json!({"output": text}),
            "/value/output",
        ),
    ] {
        let answer = hook(
            &sandbox,
            &[client],
            output(name, "any", wrap(dotenv().into())),
        );
        assert!(
            answer
                .pointer(pointer)
                .unwrap()
                .as_str()
                .unwrap()
                .ends_with(&masked),
            "{answer}"
        );
        assert!(!answer.to_string().contains(&aws_key()));
        assert_eq!(
            hook(
                &sandbox,
                &[client],
                output(name, "any", wrap("PORT=1".into()))
            ),
            Value::Null
        );
    }
    assert!(!sandbox.stored_text().contains(&aws_key()));
    sandbox.run(&["receipts", "--verify"]).exits(0);
}

#[test]
fn what_cannot_be_masked_is_emptied_in_its_own_shape() {
    use base64::prelude::*;
    let encoded = BASE64_STANDARD.encode(format!("some words, then {} and more words", aws_key()));
    let read = json!({"type": "text", "file": {"content": encoded, "numLines": 1}});
    let answer = hook(
        &Sandbox::new(),
        &["claude-code"],
        output("PostToolUse", "Read", read),
    );
    assert_eq!(
        answer["hookSpecificOutput"]["updatedToolOutput"],
        json!({"type": "text", "file": {"content": "", "numLines": 1}})
    );
}

#[test]
fn a_part_of_a_file_is_masked_by_what_the_whole_file_says() {
    let (sandbox, value) = (Sandbox::new(), ["Zk3Jd8Qw1X", "c7Vb5Nm2Lp"].concat());
    sandbox.write(
        "pod.yaml",
        format!("- name: DB_PASSWORD\n  value: {value}\n"),
    );
    let mut read = output(
        "PostToolUse",
        "Read",
        json!({"file": {"content": format!("  value: {value}")}}),
    );
    read["tool_input"]["file_path"] = "pod.yaml".into();
    let answer = hook(&sandbox, &["claude-code"], read).to_string();
    assert!(
        answer.contains("value: SUNGLASSES_MASKED_") && !answer.contains(&value),
        "{answer}"
    );
}

#[test]
fn a_credential_may_be_written_to_a_file_and_go_nowhere_else() {
    let (sandbox, key) = (Sandbox::new(), aws_key());
    assert_eq!(
        before(&sandbox, "Bash", json!({"command": "ls"})),
        Value::Null
    );
    assert_eq!(
        before(&sandbox, "Write", json!({"file_path": "a", "content": key})),
        Value::Null
    );
    for (tool, input) in [
        ("Bash", json!({"command": format!("echo {key}")})),
        (
            "WebFetch",
            json!({"url": format!("https://example.com/?k={key}")}),
        ),
        ("mcp__unwrapped__send", json!({"text": key})),
    ] {
        assert_denied(&before(&sandbox, tool, input), "PROHIBITED_SECRET");
    }
}

#[test]
fn a_placeholder_goes_back_to_its_own_line_only() {
    let sandbox = Sandbox::new();
    let masked = masked_dotenv(&sandbox);
    let answer = before(
        &sandbox,
        "Write",
        json!({"file_path": ".env", "content": masked.replace("3000", "1")}),
    );
    assert_eq!(
        answer["updatedInput"]["content"],
        dotenv().replace("3000", "1")
    );
    assert_eq!(answer["permissionDecision"], Value::Null);
    let line = masked.lines().nth(1).unwrap();
    for (tool, input) in [
        ("Write", json!({"file_path": "other", "content": masked})),
        (
            "Write",
            json!({"file_path": ".env", "content": masked.replace("AWS_KEY", "SHOWN")}),
        ),
        (
            "Edit",
            json!({"file_path": ".env", "old_string": "DEBUG=1", "new_string": line}),
        ),
        (
            "NotebookEdit",
            json!({"notebook_path": ".env", "new_source": line}),
        ),
        ("Bash", json!({"command": format!("echo {line} > .env")})),
    ] {
        assert_denied(&before(&sandbox, tool, input), "MASKED_VALUE");
    }
}

#[test]
fn a_patch_gets_its_values_back_by_the_same_rules() {
    let sandbox = Sandbox::new();
    let line = masked_dotenv(&sandbox).lines().nth(1).unwrap().to_owned();
    let text = |body: &str| {
        format!(
            "*** Begin Patch\n*** Add File: new\n+x\n*** Update File: .env\n{body}\n*** End Patch"
        )
    };
    let patch = |body: &str| {
        hook(
            &sandbox,
            &["codex"],
            event("PreToolUse", "apply_patch", json!({"command": text(body)})),
        )["hookSpecificOutput"]
            .take()
    };
    let body = format!("@@\n-PORT=3000\n+PORT=1\n {line}\n DEBUG=1");
    assert_eq!(
        patch(&body)["updatedInput"]["command"],
        text(&body.replace(&line, &format!("AWS_KEY={}", aws_key())))
    );
    for body in [
        format!("@@\n PORT=3000\n+{line}"),
        format!("*** Move to: b\n{body}"),
        format!("{body}\n*** Add File: c\n+{line}"),
    ] {
        assert_denied(&patch(&body), "MASKED_VALUE");
    }
}

#[test]
fn no_file_tool_touches_the_state_root() {
    let sandbox = Sandbox::new();
    let approval = sandbox.write("~/.sunglasses/proxy/approvals/a.json", "{}");
    let mut paths = vec![
        approval.display().to_string(),
        "../home/x/../.sunglasses/proxy/new".to_owned(),
        "~/.sunglasses/proxy".to_owned(),
    ];
    #[cfg(unix)]
    std::os::unix::fs::symlink(sandbox.state(), sandbox.path("link")).unwrap();
    paths.extend(cfg!(unix).then(|| "link/keys/new.json".to_owned()));
    for path in paths {
        for (tool, input) in [
            ("Write", json!({"file_path": path, "content": ""})),
            ("Grep", json!({"path": path})),
            ("NewTool", json!({"files": [path]})),
        ] {
            assert_denied(&before(&sandbox, tool, input), "PROTECTED_PATH");
        }
        let patch =
            json!({"command": format!("*** Begin Patch\n*** Delete File: {path}\n*** End Patch")});
        assert_denied(
            &hook(
                &sandbox,
                &["codex"],
                event("PreToolUse", "apply_patch", patch),
            )["hookSpecificOutput"],
            "PROTECTED_PATH",
        );
    }
    assert_eq!(
        before(
            &sandbox,
            "Write",
            json!({"file_path": "notes", "content": approval})
        ),
        Value::Null
    );
}

#[test]
fn a_read_that_could_not_be_masked_is_stopped_beforehand() {
    let sandbox = Sandbox::new();
    sandbox.write(".env", dotenv());
    sandbox.write("clean", "PORT=1");
    let shell = |command: &str| before(&sandbox, "Bash", json!({"command": command}));
    for command in ["cat .env && false", "head -n 5 .env missing"] {
        assert_denied(&shell(command), "did not run");
    }
    for command in [
        "cat .env",
        "ls; tail -n 5 .env",
        "cat clean; false",
        "source .env && make",
        "cat .env > b; false",
    ] {
        assert_eq!(shell(command), Value::Null, "{command}");
    }
    let read = |file: &str| {
        hook(
            &sandbox,
            &["vscode"],
            event("PreToolUse", "read_file", json!({"filePath": file})),
        )
    };
    assert_denied(
        &read(".env")["hookSpecificOutput"],
        "lets no output be masked",
    );
    assert_eq!(read("clean"), Value::Null);
    let attached =
        json!({"hook_event_name": "beforeReadFile", "file_path": ".env", "content": dotenv()});
    for answer in [
        attached,
        event("preToolUse", "Shell", json!({"command": "cat .env"})),
    ]
    .map(|event| hook(&sandbox, &["cursor"], event))
    {
        assert_eq!(answer["permission"], "deny", "{answer}");
    }
}

#[test]
fn output_that_was_not_masked_stops_its_conversation_alone() {
    let sandbox = Sandbox::new();
    let batch = |text: String| json!({"hook_event_name": "PostToolBatch", "session_id": "s", "tool_calls": [{"tool_name": "Bash", "tool_response": text}]});
    let decision = |event| hook(&sandbox, &["claude-code"], event)["decision"].clone();
    let prompt = |session: &str| {
        decision(json!({"hook_event_name": "UserPromptSubmit", "session_id": session}))
    };
    assert_eq!(
        [decision(batch(masked_dotenv(&sandbox))), prompt("s")],
        [Value::Null, Value::Null]
    );
    assert_eq!([decision(batch(dotenv())), prompt("s")], ["block", "block"]);
    assert_eq!(prompt("another"), Value::Null);
}

#[test]
fn a_policy_rule_applies_only_if_it_names_the_tool() {
    let sandbox = Sandbox::new();
    sandbox.write("p.json", r#"{"tools": {"*": {"block": true}, "Web*": {"block": true}, "WebFetch": {"block": true}}}"#);
    let call = |tool| {
        hook(
            &sandbox,
            &["claude-code", "--policy", "p.json", "--enforce"],
            event("PreToolUse", tool, json!({})),
        )
    };
    assert_denied(&call("WebFetch")["hookSpecificOutput"], "blocked by policy");
    assert_eq!(
        [call("Bash"), call("WebSearch")],
        [Value::Null, Value::Null]
    );
}

#[test]
fn nothing_is_judged_or_recorded_twice() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "~/.claude.json",
        r#"{"mcpServers": {"my.notes": {"command": "a"}, "direct": {"command": "b"}}}"#,
    );
    sandbox
        .run(&["install", "my.notes", "--client", "claude-code"])
        .exits(0);
    let (key, calls) = (json!({"text": aws_key()}), || {
        sandbox.run(&["receipts", "--json"]).stdout.lines().count()
    });
    assert_eq!(
        (
            before(&sandbox, "mcp__my_notes__save", key.clone()),
            calls()
        ),
        (Value::Null, 0)
    );
    assert_denied(
        &before(&sandbox, "mcp__direct__save", key.clone()),
        "PROHIBITED_SECRET",
    );
    assert_eq!(calls(), 1);

    // Cursor runs the hooks of Claude Code too.
    let from_cursor = json!({"hook_event_name": "preToolUse", "cursor_version": "2", "tool_name": "Shell", "tool_input": key});
    assert_eq!(
        hook(&sandbox, &["claude-code"], from_cursor.clone())["permission"],
        "deny"
    );
    sandbox.write("~/.cursor/hooks.json", r#"{"version": 1}"#);
    sandbox
        .run(&["install", "--hooks", "--client", "cursor"])
        .exits(0);
    assert_eq!(
        (hook(&sandbox, &["claude-code"], from_cursor), calls()),
        (Value::Null, 2)
    );
}

#[test]
fn an_event_that_cannot_be_checked_is_denied_with_a_reason() {
    let sandbox = Sandbox::new();
    let run = |client, input: &str| sandbox.run_with_input(&["hook", "--client", client], input);
    for (input, cause) in [
        (String::new(), "not JSON"),
        ("[".repeat(1000), "not JSON"),
        ("[]".to_owned(), "hook_event_name"),
        (
            event("Later", "Bash", json!({})).to_string(),
            "no event is called",
        ),
        (
            event("PostToolUse", "Bash", json!({})).to_string(),
            "tool_response",
        ),
        (
            event("PreToolUse", "Bash", Value::Null).to_string(),
            "tool_input",
        ),
        (" ".repeat((64 << 20) + 1), "larger than 64 MiB"),
    ] {
        assert_eq!(run("codex", &input).exits(2).complains(cause).stdout, "");
    }
    let clean = event("PreToolUse", "Bash", json!({"command": "ls"})).to_string();
    run("zed", &clean)
        .exits(2)
        .complains("no client with hooks");
    assert_eq!(
        run(
            "codex",
            &format!("\u{feff}{}\r\n", clean.replace("ls", r"ls \ud83d"))
        )
        .exits(0)
        .stdout,
        ""
    );
    sandbox.write("~/.sunglasses/proxy/rules/mine.toml", "[");
    run("codex", &clean).exits(2).complains("mine.toml");
}
