//! Servers in plugins, extensions, agents and files of unusual shapes.

use serde_json::{Value, json};

use super::super::on_this_system;
use super::{move_etc_home, rows, servers};
use crate::support::Sandbox;

const CLAUDE_PLUGIN: &str = "~/.claude/plugins/cache/market/p/1.0";
const CODEX_PLUGIN: &str = "~/.codex/plugins/cache/market/p/1.0";

fn one() -> Value {
    json!({"a": {"command": "m"}})
}

#[test]
fn a_server_that_is_safe_to_wrap_is_wrapped_wherever_it_is() {
    let opencode = json!({"a": {"type": "local", "command": ["m"]}});
    let manifest = json!({"name": "s", "author": {"url": "https://a.test"}, "mcpServers": one()});
    for (path, content) in [
        ("opencode.json", json!({"mcp": {"servers": opencode}})),
        ("~/.config/opencode/config.json", json!({"mcp": opencode})),
        ("~/.opencode/opencode.jsonc", json!({"mcp": opencode})),
        ("~/opencode.json", json!({"mcp": opencode})),
        (
            "~/.claude/skills/s/.claude-plugin/plugin.json",
            manifest.clone(),
        ),
        (".claude/skills/s/.claude-plugin/plugin.json", manifest),
        (
            "~/.kiro/settings/mcp.json",
            json!({"powers": {"mcpServers": one()}}),
        ),
        (".kiro/agents/review.json", json!({"mcpServers": one()})),
        (".devin/mcp_config.json", json!({"mcpServers": one()})),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(path, content.to_string());
        assert_eq!(rows(&sandbox), ["a DIRECT"], "{path}");
        sandbox.run(&["install", "--all", "--portable"]).exits(0);
        assert_eq!(rows(&sandbox), ["a PORTABLE"], "{path}");
        sandbox.run(&["uninstall", "--all"]).exits(0);
        assert_eq!(sandbox.read(path), content.to_string());
    }
}

#[test]
fn any_other_is_listed_as_unprotected() {
    let in_claude = |name| format!("{CLAUDE_PLUGIN}/{name}");
    let claude_manifest = in_claude(".claude-plugin/plugin.json");
    let declared = json!({"plugins": {"p@m": [{"entryDeclarations": {"mcpServers": one()}}]}});
    let managed = json!({"managedMcpServers": {"a": {"type": "http", "url": "https://a.test/"}}});
    let extension = json!({"server": {"type": "node", "mcp_config": {"command": "node"}}});
    let agent = "---\r\ndescription: Use it: always\r\nmcpServers:\r\n  - other\r\n  - a:\r\n      command: m\r\nmodel: x\r\n---\r\nText";
    let cases: [&[(String, String)]; 13] = [
        &[(claude_manifest.clone(), servers(one()))],
        &[(
            claude_manifest.clone(),
            servers(json!([one(), "./packed.mcpb"])),
        )],
        &[
            (claude_manifest, servers(json!("./conf/x.json"))),
            (in_claude("conf/x.json"), one().to_string()),
        ],
        &[(
            "~/.claude/plugins/installed_plugins.json".into(),
            declared.to_string(),
        )],
        &[(
            "~/etc/claude-code/managed-settings.json".into(),
            managed.to_string(),
        )],
        &[(".claude/agents/team/review.md".into(), agent.into())],
        &[(format!("{CODEX_PLUGIN}/.mcp.json"), servers(one()))],
        &[(
            format!("{CODEX_PLUGIN}/.codex-plugin/plugin.json"),
            servers(one()),
        )],
        &[(
            "~/.gemini/extensions/e/gemini-extension.json".into(),
            servers(one()),
        )],
        &[(
            "~/.gemini/agents/x.md".into(),
            "---\nmcp_servers:\n  a: {command: m}\n---\n".into(),
        )],
        &[("~/.cursor/plugins/local/p/mcp.json".into(), servers(one()))],
        &[(
            "~/.copilot/installed-plugins/m/p/.mcp.json".into(),
            servers(one()),
        )],
        &[(
            on_this_system("<app>/Claude/Claude Extensions/a/manifest.json"),
            extension.to_string(),
        )],
    ];
    for files in cases {
        let sandbox = Sandbox::new();
        move_etc_home(&sandbox, "claude-code");
        for (path, text) in files {
            sandbox.write(path, text);
        }
        sandbox.run(&["install", "--all", "--remote"]).exits(0);
        assert_eq!(rows(&sandbox), ["a DIRECT not-yours"], "{files:?}");
        assert!(files.iter().all(|(path, text)| sandbox.read(path) == *text));
    }
}

#[test]
fn a_strict_doctor_counts_a_plugin_s_server_until_it_is_off() {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("{CODEX_PLUGIN}/.mcp.json"), servers(one()));
    sandbox.run(&["doctor", "--strict"]).exits(3);
    sandbox.write(
        "~/.codex/config.toml",
        "[plugins.'p@market']\nenabled = false",
    );
    sandbox.run(&["doctor", "--strict"]).exits(0);

    sandbox.write("~/.codex/config.toml", "[mcp_servers.a]\ncommand = 'own'");
    assert_eq!(rows(&sandbox), ["a DIRECT", "a DIRECT not-yours off"]);
}

#[test]
fn each_client_has_its_own_way_to_switch_a_plugin_off() {
    let claude = format!("{CLAUDE_PLUGIN}/.mcp.json");
    let desktop = |path| on_this_system(&format!("<app>/Claude/{path}"));
    for (plugin, switch, text) in [
        (
            claude.clone(),
            "~/.claude/settings.json".to_owned(),
            r#"{"enabledPlugins": {"p@market": false}}"#,
        ),
        (claude, format!("{CLAUDE_PLUGIN}/.orphaned_at"), "1"),
        (
            desktop("Claude Extensions/a/manifest.json"),
            desktop("Claude Extensions Settings/a.json"),
            r#"{"isEnabled": false}"#,
        ),
    ] {
        let sandbox = Sandbox::new();
        let content = json!({"mcpServers": one(), "server": {"mcp_config": one()["a"]}});
        sandbox.write(&plugin, content.to_string());
        assert_eq!(rows(&sandbox), ["a DIRECT not-yours"]);
        sandbox.write(&switch, text);
        assert_eq!(rows(&sandbox), ["a DIRECT not-yours off"]);
    }
}

#[test]
fn files_that_hold_no_server_are_passed_over() {
    let sandbox = Sandbox::new();
    sandbox.write("~/.claude/skills/plain/.mcp.json", servers(one()));
    sandbox.write(
        "~/.claude/agents/a.md",
        "---\ndescription: a: [b\n---\nmcpServers:\n- a: {command: m}",
    );
    sandbox.write("~/.claude/agents/b.md", "---\nmcpServers: [github]\n---\n");
    let manifest = json!({"name": "p", "repository": {"url": "https://a.test"}});
    sandbox.write(
        &format!("{CLAUDE_PLUGIN}/.claude-plugin/plugin.json"),
        manifest.to_string(),
    );
    let outside = json!([sandbox.write("x.json", servers(one())), "../../../x.json"]);
    sandbox.write(
        ".claude/skills/s/.claude-plugin/plugin.json",
        servers(outside),
    );
    assert_eq!(rows(&sandbox), [""; 0]);
}

#[test]
fn an_agent_s_file_is_never_edited() {
    const AGENT: &str = "---\nmcpServers:\n  - a:\n      command: m\n  - b:\n      command: sunglasses\n      args: [proxy, --, m]\n---\nText\n";
    let sandbox = Sandbox::new();
    sandbox.write(".claude/agents/x.md", AGENT);
    for command in [["install", "a"], ["uninstall", "b"]] {
        let run = sandbox.run(&[&command[..], &["--config", ".claude/agents/x.md"]].concat());
        run.exits(2).complains("front matter");
    }
    assert_eq!(sandbox.read(".claude/agents/x.md"), AGENT);
}

#[test]
fn the_cached_copy_of_a_local_plugin_is_refused() {
    let sandbox = Sandbox::new();
    let cached = format!("{CLAUDE_PLUGIN}/.mcp.json");
    let wrap = |path: &str| sandbox.run(&["install", "a", "--portable", "--config", path]);
    let market = |kind: &str| {
        let known = json!({"market": {"source": {"source": kind}, "installLocation": sandbox.path("~/market")}});
        sandbox.write(
            "~/.claude/plugins/known_marketplaces.json",
            known.to_string(),
        );
    };
    let catalog = json!({"plugins": [{"name": "p", "source": "./local-p"}]});
    sandbox.write(
        "~/market/.claude-plugin/marketplace.json",
        catalog.to_string(),
    );
    sandbox.write("~/market/local-p/.mcp.json", servers(one()));
    sandbox.write(&cached, servers(one()));

    market("github");
    wrap(&cached).exits(0);
    assert_eq!(rows(&sandbox), ["a PORTABLE"]);

    market("directory");
    assert_eq!(
        rows(&sandbox),
        ["a DIRECT not-yours", "a PORTABLE unused-copy off"]
    );
    sandbox.run(&["uninstall", "--all"]).exits(0);
    wrap(&cached).exits(2).complains("local-p");
    wrap("~/market/local-p/.mcp.json").exits(0);
}

#[test]
fn a_linked_extension_is_found_in_its_own_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("~/code/gemini-extension.json", servers(one()));
    for (kind, count) in [("link", 1), ("local", 0)] {
        let link = json!({"type": kind, "source": sandbox.path("~/code")});
        sandbox.write(
            "~/.gemini/extensions/e/.gemini-extension-install.json",
            link.to_string(),
        );
        assert_eq!(rows(&sandbox).len(), count);
    }
}

#[test]
fn a_named_file_s_servers_are_listed_or_its_shape_is_called_unknown() {
    const BARE: &str =
        r#"{"notes": {"command": "x"}, "author": {"name": "n", "url": "https://a.test"}}"#;
    let sandbox = Sandbox::new();
    let list = |path: &str, text: &str| {
        sandbox.write(path, text);
        sandbox.run(&["list", "--config", path])
    };
    list("bare.json", BARE)
        .exits(0)
        .prints("notes")
        .prints("1 server");
    sandbox
        .run(&["install", "notes", "--config", "bare.json"])
        .exits(0);
    sandbox.run(&["uninstall", "--all"]).exits(0);
    assert_eq!(sandbox.read("bare.json"), BARE);

    for (path, text, key) in [
        (
            "deep.json",
            r#"{"ai": {"tools": [{"name": "notes", "command": "x"}]}}"#,
            "`ai.tools.notes`",
        ),
        ("bare.yaml", "notes:\n  command: x\n", "`notes`"),
        (".cursor/mcp.json", BARE, "`notes`"),
    ] {
        list(path, text)
            .exits(2)
            .complains("unknown shape")
            .complains(key);
    }
    let package = r#"{"repository": {"type": "git", "url": "https://a.test"}}"#;
    list("package.json", package)
        .exits(0)
        .prints("has no servers");
}
