//! `install --hooks`, its undoing, and what `list` and `doctor` make of hooks.

use serde_json::json;

use super::standing;
use crate::support::*;

const CLAUDE: &str = "~/.claude/settings.json";
const FILES: [(&str, &str); 6] = [
    (
        CLAUDE,
        "{\r\n\t\"hooks\": {\r\n\t\t\"PreToolUse\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]}],\r\n\t\t\"PreCompact\": []\r\n\t}\r\n}",
    ),
    (
        "~/.codex/config.toml",
        "\u{feff}# Mine.\n[mcp_servers.a]\ncommand = \"a\"\n\n[[hooks.PreToolUse]]\nhooks = [{ type = \"command\", command = \"mine\" }]\n# The end.\n",
    ),
    (
        "~/.gemini/settings.json",
        "{\n    // Mine.\n    \"mcpServers\": {\"a\": {\"command\": \"a\"}}\n}\n",
    ),
    ("~/.cursor/hooks.json", "{\"version\":1,\"hooks\":{}}"),
    ("~/.config/opencode/opencode.json", "{}"),
    ("~/.vscode-server/data/User/mcp.json", "{}"),
];

fn with_clients() -> Sandbox {
    let sandbox = Sandbox::new();
    for (path, text) in FILES {
        sandbox.write(path, text);
    }
    sandbox
}

#[track_caller]
fn assert_restored(sandbox: &Sandbox) {
    assert_eq!(
        FILES.map(|(path, _)| sandbox.read(path)),
        FILES.map(|(_, text)| text)
    );
    assert!(
        !sandbox.path("~/.config/opencode/plugins").exists()
            && !sandbox.path("~/.copilot").exists()
    );
}

#[test]
fn hooks_and_wraps_come_off_byte_for_byte_in_any_order() {
    for [first, second] in [["--hooks", "--all"], ["--all", "--hooks"]] {
        let sandbox = with_clients();
        sandbox
            .run(&["install", "--hooks", "--dry-run"])
            .exits(0)
            .prints("hook --client gemini");
        assert_restored(&sandbox);
        assert!(!sandbox.state().exists());

        sandbox.run(&["install", first]).exits(0);
        sandbox.run(&["install", second]).exits(0);
        for client in ["claude-code", "gemini", "opencode", "cursor", "vscode"] {
            assert_eq!(standing(&sandbox, client)["guarded"], true, "{client}");
        }
        assert!(sandbox.read(CLAUDE).contains("\"mine\""));
        assert_eq!(
            sandbox.run(&["install", "--hooks", "--json"]).json()["restart"],
            json!([])
        );
        sandbox
            .run(&["list"])
            .prints("have not been run")
            .prints("cannot be masked");

        sandbox.run(&["uninstall", first]).exits(0);
        assert_eq!(
            sandbox
                .read("~/.gemini/settings.json")
                .contains("\"proxy\""),
            first == "--hooks"
        );
        sandbox.run(&["uninstall", second]).exits(0);
        assert_restored(&sandbox);
        assert_eq!(
            ["hooks", "backups"].map(|name| sandbox.state().join(name).read_dir().unwrap().count()),
            [0, 0]
        );
    }
}

#[test]
fn later_changes_stay_and_no_record_is_needed() {
    let sandbox = with_clients();
    sandbox.run(&["install", "--hooks"]).exits(0);
    sandbox.write(CLAUDE, sandbox.read(CLAUDE).replace("mine", "yours"));
    sandbox
        .run(&["uninstall", "--hooks", "--client", "claude-code"])
        .exits(0);
    assert_eq!(sandbox.read(CLAUDE), FILES[0].1.replace("mine", "yours"));
    std::fs::remove_dir_all(sandbox.state()).unwrap();
    sandbox.run(&["uninstall", "--all"]).exits(0);
    assert_eq!(
        [1, 2].map(|at| sandbox.read(FILES[at].0)),
        [FILES[1].1, FILES[2].1]
    );
}

#[test]
fn a_missing_config_is_named_and_never_created() {
    let sandbox = Sandbox::new();
    sandbox.write("~/.claude.json", "{}");
    let run = sandbox.run(&["install", "--hooks", "--json"]).exits(0);
    let note = run.json()["results"][0]["notes"][0].take();
    assert_eq!(note["code"], "hook-file-missing");
    assert!(!sandbox.path("~/.claude").exists());
    #[cfg(unix)]
    {
        let line = note["message"]
            .as_str()
            .unwrap()
            .split_once("again: ")
            .unwrap()
            .1;
        assert!(
            sandbox
                .program("/bin/sh")
                .args(["-c", line])
                .status()
                .unwrap()
                .success()
        );
        sandbox.run(&["install", "--hooks"]).exits(0);
        assert_eq!(standing(&sandbox, "claude-code")["guarded"], true);
    }
}

#[test]
fn a_file_that_cannot_take_hooks_is_left_as_it_is() {
    for (path, client, text) in [
        (CLAUDE, "claude-code", "{\"hooks\": 1}"),
        (CLAUDE, "claude-code", "{"),
        (
            "~/.config/opencode/plugins/sunglasses.ts",
            "opencode",
            "// Mine.",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(path, text);
        sandbox
            .run(&["install", "--hooks", "--client", client])
            .exits(2);
        sandbox.run(&["uninstall", "--all"]).exits(0);
        assert_eq!(sandbox.read(path), text);
    }
}

#[test]
fn options_stay_until_they_are_unset() {
    let sandbox = with_clients();
    sandbox.write("p.json", r#"{"tools": {}}"#);
    let install = |flags: &[&str]| {
        sandbox
            .run(&[&["install", "--hooks", "--client", "claude-code"], flags].concat())
            .exits(0);
        sandbox.read(CLAUDE)
    };
    assert_eq!(
        install(&["--policy", "p.json", "--enforce"])
            .matches("p.json --enforce")
            .count(),
        5
    );
    assert!(install(&["--observe"]).contains("p.json --observe"));
    assert_eq!(
        standing(&sandbox, "claude-code")["reason"]["code"],
        "layer-off"
    );
    assert!(!install(&["--unset", "policy,observe"]).contains("p.json"));
    sandbox.run(&["uninstall", "--hooks"]).exits(0);
    assert_restored(&sandbox);
}

#[test]
fn a_hook_counts_only_while_its_client_would_run_it() {
    let sandbox = with_clients();
    let code = |client| standing(&sandbox, client)["reason"]["code"].clone();
    assert_eq!(code("claude-code"), "unprotected");
    sandbox
        .run(&["install", "--hooks"])
        .exits(0)
        .prints("/hooks");
    assert_eq!(code("codex"), "hook-untrusted");
    sandbox
        .run(&["doctor"])
        .exits(0)
        .prints("1 client with hooks that do not guard it");

    sandbox.write(
        ".claude/settings.local.json",
        r#"{"disableAllHooks": true}"#,
    );
    sandbox.write(
        ".gemini/settings.json",
        r#"{"hooksConfig": {"disabled": ["sunglasses"]}}"#,
    );
    assert_eq!(
        [code("claude-code"), code("gemini")],
        ["hook-off", "hook-off"]
    );

    sandbox.write("~/.cursor/hooks.json", FILES[3].1);
    sandbox.write(
        CLAUDE,
        sandbox.read(CLAUDE).replace("\"PostToolUse\"", "\"Stop\""),
    );
    assert_eq!(
        [code("cursor"), code("claude-code")],
        ["hook-vanished", "hook-vanished"]
    );
    sandbox.run(&["doctor"]).exits(1).prints("2 problems");
}

#[test]
fn mask_for_masks_only_for_its_client_and_only_while_the_hooks_are_there() {
    let sandbox = with_clients();
    sandbox.run(&["install", "--hooks"]).exits(0);
    let start = |client: &str, name: &str| {
        let mut proxy = Proxy::ungated(&sandbox, &["--mask-for", client]);
        proxy.exchange(
            request(0, "initialize", json!({"clientInfo": {"name": name}})),
            json!({}),
        );
        proxy
    };
    let masks = |proxy: &mut Proxy| {
        let reply = proxy.exchange(call(1, "read", json!({})), text_result(&aws_key()));
        assert!(!reply.to_string().contains(&aws_key()));
        reply["error"].is_null()
    };
    let mut proxy = start("claude-code", "claude-code");
    assert!(masks(&mut proxy));
    assert!(!masks(&mut start("claude-code", "Visual Studio Code")));
    assert!(!masks(&mut start("codex", "codex-mcp-client")));
    sandbox.run(&["uninstall", "--hooks"]).exits(0);
    assert!(!masks(&mut proxy));

    let mut desktop = start("claude-desktop", "claude-ai");
    assert!(masks(&mut desktop));
    for folder in [".config", "AppData/Roaming", "Library/Application Support"] {
        sandbox.write(
            &format!("~/{folder}/Claude/claude_desktop_config.json"),
            r#"{"mcpServers": {"direct": {"command": "a"}}}"#,
        );
    }
    assert!(!masks(&mut desktop));
}

#[test]
fn an_empty_file_is_named_as_empty() {
    let sandbox = Sandbox::new();
    sandbox.write("~/.claude/settings.json", "\n");
    let run = sandbox.run(&["install", "--hooks", "--client", "claude-code"]);
    run.exits(2).complains("it is empty");
}
