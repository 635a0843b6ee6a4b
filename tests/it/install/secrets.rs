//! What the commands about configs must not print.

use serde_json::json;

use super::{args, edit, entry, project, stored, with_entry};
use crate::support::{Sandbox, aws_key};

#[test]
fn a_diff_shows_no_comment_anchor_or_likely_credential() {
    for (path, text) in [
        (
            "x.json",
            r#"{"mcpServers": {"a": { // "--token", "LEAK"
              "env": {"D": {"value": "LEAK"}}}, /* LEAK
              LEAK */ "b": {"command": "m", "args": ["https://kept.example/#kept",
              "--key", "LEAK", "-e", "NOTION=LEAK", "https://h.example/s/LEAK20NjY3ZDk4YWIt/mcp"]}}}"#,
        ),
        (
            "x.toml",
            "[mcp_servers.a] # LEAK\ncommand = 'm' # old password: LEAK\nargs = ['https://kept.example/#kept', # LEAK\n]",
        ),
        (
            "x.yaml",
            "x: &t LEAK\nmcp_servers:\n  a:\n    command: m # LEAK\n    args: [https://kept.example/#kept]\n    env:\n      # FOO: LEAK\n      A: b\n  b: {command: m, env: {T: *t}}\n",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(path, text);
        let run = sandbox.run(&["install", "--all", "--dry-run", "--config", path]);
        let run = run
            .exits(0)
            .prints("--name")
            .prints("https://kept.example/#kept");
        assert!(!run.stdout.contains("LEAK"), "{}", run.stdout);
    }
}

#[test]
fn a_credential_in_a_name_or_a_note_is_masked() {
    let key = aws_key();
    let entries =
        json!({"a": {"command": "protect-mcp", "args": [key, "--", "m"]}, &key: {"command": "m"}});
    let sandbox = project(&json!({"mcpServers": entries}).to_string());
    for command in [
        &["install", "--all"][..],
        &["list"],
        &["doctor", "--strict"],
    ] {
        for format in [&[][..], &["--json"]] {
            let run = sandbox
                .run(&[command, format].concat())
                .prints("[REDACTED]");
            assert!(
                !(run.stdout + &run.stderr).contains(&key),
                "{command:?} {format:?}"
            );
        }
    }
}

#[test]
fn a_usage_error_does_not_repeat_a_credential() {
    let key = crate::support::aws_key();
    for command in ["allow", "list"] {
        let run = Sandbox::new()
            .run(&[command, &key])
            .exits(2)
            .complains("--help");
        assert!(!run.stderr.contains(&key), "{}", run.stderr);
    }
}

#[test]
fn a_diff_shows_the_changed_entries_and_nothing_else_of_the_file() {
    let history = vec![json!({"display": "PRIVATE prompt"}); 200];
    let config = json!({
        "history": history,
        "mcpServers": {"a": {"command": "first"}, "b": {"command": "PRIVATE"}},
        "projects": {"/p": {"last": "PRIVATE", "mcpServers": {"a": {"command": "second"}}, "z": history}},
    });
    for (path, text) in [
        ("~/.claude.json", config.to_string()),
        ("~/.claude.json", format!("{config:#}")),
        ("~/.codex/config.toml", "x = 'PRIVATE'\nmcp_servers = { a = { command = 'first', args = ['second'] }, b = { command = 'PRIVATE' } }".into()),
        ("~/.hermes/config.yaml", "x: PRIVATE\rmcp_servers:\r  a:\r    command: first\r    args: [second]\ry: PRIVATE\r".into()),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(path, text);
        for verb in ["install", "uninstall"] {
            let command = [verb, "a", "--client", "all"];
            let run = sandbox.run(&[&command[..], &["--dry-run"]].concat());
            let shown = run.exits(0).prints("--name").prints("first").prints("second").stdout;
            assert!(!shown.contains("PRIVATE") && shown.len() < 3000, "{shown}");
            sandbox.run(&command).exits(0);
        }
    }
}

#[test]
fn a_diff_has_the_line_numbers_of_the_file() {
    let filler = "\"x\": 1,\n".repeat(50);
    let text = format!("{{\n{filler}\"mcpServers\": {{\n\"a\": {{\"command\": \"m\"}}\n}}\n}}\n");
    project(&text)
        .run(&["install", "a", "--dry-run"])
        .exits(0)
        .prints("@@ -50,6 +50,6 @@\n …\n …\n \"mcpServers\": {\n-\"a\": {\"command\": \"m\"}\n");
}

#[test]
fn rules_that_do_not_load_stop_every_command_that_shows_a_config() {
    let secret = "acme-0123456789";
    let sandbox =
        project(&json!({"mcpServers": {secret: {"command": "m", "args": [secret]}}}).to_string());
    let rule = "format = 1\n[[rule]]\nid = 'ACME-1'\nvendor = 'Acme'\nname = 'key'\nanchors = ['acme-']\npattern = 'acme-[0-9]{10}'\n";
    sandbox.write("~/.sunglasses/proxy/rules/good.toml", rule);
    let hides = |command: &[&str], code| {
        let run = sandbox.run(command).exits(code);
        let shown = run.stdout + &run.stderr;
        assert!(!shown.contains(secret), "{shown}");
        shown
    };
    for command in [
        &["install", "--all", "--dry-run"][..],
        &["install", "--all"],
        &["list"],
        &["doctor", "--json"],
    ] {
        assert!(hides(command, 0).contains("[REDACTED]"));
    }

    sandbox.write("~/.sunglasses/proxy/rules/broken.toml", "[[");
    for (command, code) in [
        (&["install", "--all", "--dry-run"][..], 2),
        (&["uninstall", "--all", "--dry-run"], 2),
        (&["install", "--all"], 2),
        (&["list"], 2),
        (&["doctor", "--strict"], 1),
    ] {
        assert!(hides(command, code).contains("broken.toml"), "{command:?}");
    }
    sandbox
        .run(&["uninstall", "--all"])
        .exits(0)
        .prints("1 unwrapped")
        .complains("broken.toml");
}

#[test]
fn a_secret_in_arguments_or_a_url_gets_advice_and_is_kept_only_in_the_backup() {
    let secret = ["Zq8Lm3Xv", "7Rt2Kp9W", "d4Hs6Yb1"].concat();
    let command = |args: &[&str]| json!({"command": "mysql", "args": args});
    for server in [
        command(&["-uapp", &format!("-p{secret}")]),
        command(&["-u", &format!("me:{secret}")]),
        command(&["-e", &format!("NOTION={secret}")]),
        command(&["--header", &format!("Cookie: sid={secret}")]),
        json!({"type": "http", "url": format!("https://h.example/s/{secret}/mcp")}),
        json!({"type": "http", "url": "https://h.example/mcp", "headers": {"Cookie": format!("sid={secret}")}}),
    ] {
        let (sandbox, mut shown) = (with_entry(server.clone()), String::new());
        for command in [
            &["install", "a", "--remote", "--dry-run"][..],
            &["install", "a", "--remote", "--portable", "--json"],
            &["list", "--json"],
            &["doctor", "--strict"],
            &["uninstall", "a", "--dry-run"],
        ] {
            let run = sandbox.run(command);
            shown += &(run.stdout + &run.stderr);
        }
        shown += &std::fs::read_to_string(&stored(&sandbox, "installs")[0]).unwrap();
        assert!(
            shown.contains("a credential is in plain text"),
            "{server}: {shown}"
        );
        assert!(!shown.contains(&secret), "{shown}");
    }
}

#[test]
fn a_url_with_a_key_or_a_variable_is_no_argument_and_keeps_its_server_id() {
    for url in [
        format!("https://h.example/mcp?api_key={}", aws_key()),
        "https://h.example/mcp?k=${KEY:-x}".to_owned(),
    ] {
        let sandbox = with_entry(json!({"type": "http", "url": url}));
        let (original, id) = (
            sandbox.read(".mcp.json"),
            super::column(&sandbox, &[], "server_id"),
        );
        sandbox
            .run(&["install", "a", "--remote", "--portable"])
            .exits(0);
        assert_eq!(args(&sandbox), "proxy --name a --url env:SUNGLASSES_URL");
        assert_eq!(entry(&sandbox)["env"], json!({"SUNGLASSES_URL": url}));
        assert!(id[0].is_string() && id == super::column(&sandbox, &[], "server_id"));
        sandbox
            .run(&["install", "a"])
            .exits(0)
            .prints("already wrapped");

        edit(&sandbox, ".mcp.json", "h.example", "moved.example");
        sandbox.run(&["uninstall", "a"]).exits(0);
        assert_eq!(
            sandbox.read(".mcp.json"),
            original.replace("h.example", "moved.example")
        );
    }
}

#[test]
fn installing_again_takes_a_key_out_of_the_arguments() {
    let url = format!("https://h.example/mcp?api_key={}", aws_key());
    let sandbox = with_entry(json!({"command": "sunglasses", "args": ["proxy", "--url", url]}));
    sandbox
        .run(&["doctor"])
        .exits(0)
        .prints("list of processes");
    sandbox.run(&["install", "a"]).exits(0).prints("updated");
    assert_eq!(args(&sandbox), "proxy --url env:SUNGLASSES_URL");
}

#[test]
fn the_proxy_takes_its_url_from_the_variable() {
    let sandbox = Sandbox::new();
    let proxy = ["proxy", "--url", "env:ADDRESS"];
    sandbox
        .run(&proxy)
        .exits(2)
        .complains("ADDRESS, which is not set");
    // This address is refused before anything is sent, and only the variable has it.
    let output = sandbox
        .command(&proxy)
        .env("ADDRESS", "http://h.example/mcp")
        .output();
    crate::support::Run::from(output.unwrap())
        .exits(2)
        .complains("--allow-http");
}
