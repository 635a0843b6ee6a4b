//! Which entries a command reaches, and how it goes on past a bad one.

use super::{TWO, column, project, states};
use crate::support::Sandbox;

#[test]
fn a_missing_config_is_named_and_not_created() {
    let sandbox = Sandbox::new();
    let message = format!(
        "SUNGLASSES install failed — cannot read {}: ",
        sandbox.path(".mcp.json").display()
    );
    sandbox.run(&["install", "a"]).exits(2).complains(&message);
    for command in [
        &["install", "--all"][..],
        &["uninstall", "a"],
        &["list"],
        &["doctor"],
    ] {
        sandbox
            .run(&[command, &["--config", "x.json"]].concat())
            .exits(2)
            .complains("x.json");
    }
    sandbox
        .run(&["install", "--all"])
        .exits(0)
        .prints("No client's config was found");
    assert_eq!(
        [&sandbox.home, &sandbox.project].map(|folder| folder.read_dir().unwrap().count()),
        [0, 0]
    );
}

#[test]
fn an_unknown_name_lists_the_names_and_the_client_that_has_it() {
    let sandbox = project(TWO);
    sandbox.write("~/.cursor/mcp.json", TWO.replace("\"a\"", "\"c\""));
    sandbox
        .run(&["install", "a", "x"])
        .exits(2)
        .complains("no entry called x")
        .complains("the names are: a b");
    sandbox
        .run(&["install", "c"])
        .exits(2)
        .complains("cursor has it");
    sandbox.run(&["install"]).exits(2).complains("--all");
    sandbox
        .run(&["list", "--client", "cusror"])
        .exits(2)
        .complains("Did you mean cursor");
    assert_eq!(sandbox.read(".mcp.json"), TWO);
}

#[test]
fn clients_and_scopes_choose_the_files() {
    let sandbox = Sandbox::new();
    let paths = [
        "~/.cursor/mcp.json",
        ".cursor/mcp.json",
        "~/.gemini/settings.json",
        ".roo/mcp.json",
    ];
    paths.iter().for_each(|path| drop(sandbox.write(path, TWO)));
    for (selectors, changed) in [
        ("--client cursor --scope user", [true, false, false, false]),
        ("--client cursor --client Gemini", [true, true, true, false]),
        ("--scope project", [false, true, false, true]),
        ("--client all", [true; 4]),
    ] {
        sandbox
            .run(
                &["install", "a", "--portable"]
                    .into_iter()
                    .chain(selectors.split(' '))
                    .collect::<Vec<_>>(),
            )
            .exits(0);
        assert_eq!(
            paths.map(|path| sandbox.read(path) != TWO),
            changed,
            "{selectors}"
        );
        sandbox.run(&["uninstall", "--all"]).exits(0);
    }
}

#[test]
fn one_broken_file_stops_no_other_and_is_never_taken_for_empty() {
    let sandbox = project("{");
    sandbox.write(
        "~/.cursor/mcp.json",
        TWO.replace("\"other\"", "\"other\", \"disabled\": true"),
    );
    sandbox.write("~/.gemini/settings.json", "");
    let report = sandbox
        .run(&["install", "--all", "--json"])
        .exits(2)
        .complains(".mcp.json")
        .json();
    assert_eq!(
        [
            &report["results"][0]["action"],
            &report["results"][1]["action"]
        ],
        ["wrapped"; 2]
    );
    assert_eq!(report["errors"].as_array().unwrap().len(), 1);
    assert_eq!(report["restart"][0], "cursor");
    let list = sandbox.run(&["list", "--json"]).exits(2).json();
    assert_eq!(
        (
            &list["unreadable"][0]["client"],
            &list["inventory"][1]["state"]
        ),
        (&"claude-code".into(), &"WRAPPED".into())
    );
}

#[test]
fn a_file_that_is_not_the_user_s_to_edit_is_listed_and_left() {
    let sandbox = Sandbox::new();
    let plugin = sandbox.write("~/.claude/plugins/cache/market/p/1.0/.mcp.json", TWO);
    sandbox
        .run(&["install", "--all"])
        .exits(0)
        .prints("plugin")
        .prints("2 skipped");
    assert_eq!(column(&sandbox, &[], "reason")[0]["code"], "not-yours");
    sandbox
        .run(&[
            "install",
            "--all",
            "--portable",
            "--config",
            plugin.to_str().unwrap(),
        ])
        .exits(0)
        .prints("2 wrapped");
}

#[test]
fn a_file_that_git_tracks_is_skipped_unless_it_or_its_entry_is_named() {
    let sandbox = project(TWO);
    sandbox.write(".cursor/mcp.json", TWO);
    let git = |args: &[&str]| {
        sandbox
            .program("git")
            .args(args)
            .output()
            .is_ok_and(|run| run.status.success())
    };
    assert!(git(&["init"]), "this test needs git on PATH");
    assert!(git(&["add", ".mcp.json"]));
    sandbox
        .run(&["list"])
        .exits(0)
        .prints("install --all --portable");
    sandbox
        .run(&["install", "--all"])
        .exits(0)
        .prints("git tracks");
    assert_eq!(states(&sandbox), ["DIRECT", "DIRECT", "WRAPPED", "WRAPPED"]);
    for (flags, state) in [
        (&["a"][..], "WRAPPED"),
        (&["--all", "--config", ".mcp.json"], "WRAPPED"),
        (&["--all", "--portable"], "PORTABLE"),
    ] {
        let run = sandbox.run(&[&["install"], flags].concat()).exits(0);
        assert_eq!(run.stdout.contains("git tracks"), state == "WRAPPED");
        assert_eq!(states(&sandbox)[0], state);
        sandbox.run(&["uninstall", "--all"]).exits(0);
    }

    // Neither an option nor a repair brings a personal path in.
    sandbox.write("~/p.json", r#"{"tools": {}}"#);
    sandbox
        .run(&[
            "install",
            "--all",
            "--portable",
            "--policy",
            "../home/p.json",
        ])
        .exits(0);
    assert_eq!(states(&sandbox)[0], "DIRECT");
    sandbox.run(&["install", "a"]).exits(0);
    assert!(git(&["checkout", ".mcp.json"]));
    sandbox.run(&["doctor", "--fix"]).exits(1);
    assert_eq!(states(&sandbox)[0], "DIRECT");
}

#[test]
fn the_list_is_grouped_and_aligned_and_ends_with_the_next_commands() {
    let sandbox = project(
        r#"{"mcpServers": {"日本": {"command": "m"}, "longer": {"command": "m"}, "web": {"url": "https://h.example"}}}"#,
    );
    sandbox.write(
        "~/.codex/config.toml",
        "[mcp_servers.off]\ncommand = 'a b'\nenabled = false",
    );
    sandbox.run(&["install", "longer", "--portable"]).exits(0);
    let page = sandbox.run(&["list"]).exits(0).stdout;
    let page = page
        .replace(sandbox.project.to_str().unwrap(), ".")
        .replace('\\', "/");
    assert_eq!(
        page,
        "\
Claude Code  ./.mcp.json
  日本    stdio   DIRECT      unprotected
  longer  stdio   PORTABLE    needs approval
  web     remote  DIRECT      unprotected

Codex  ~/.codex/config.toml
  off     stdio   DIRECT      disabled
      its command looks like a whole command line; put the program alone in it and the rest in the arguments

Built-in tools
  Codex  not guarded
      it has no hooks of ours
      sunglasses install --hooks --client codex

4 servers: 1 wrapped, 0 fully protected.

Next
  sunglasses install --all           1 to wrap
  sunglasses approve                 1 to review
  sunglasses install --all --remote  1 remote; moves sign-in to Sunglasses
"
    );
}

#[test]
fn a_map_of_servers_that_is_something_else_is_not_taken_for_an_empty_one() {
    let sandbox = Sandbox::new();
    for path in [".mcp.json", "x.json"] {
        for (servers, code) in [("[1]", 2), ("\"x\"", 2), ("null", 0), ("{}", 0)] {
            sandbox.write(path, format!(r#"{{"mcpServers": {servers}}}"#));
            let run = sandbox.run(&["list", "--config", path]).exits(code);
            assert_eq!(run.stdout.contains("has no servers"), code == 0);
        }
    }
}

#[test]
fn an_unknown_name_is_reported_in_json_too() {
    let report = project(TWO)
        .run(&["install", "x", "--json"])
        .exits(2)
        .json();
    assert!(
        report["errors"][0]["error"]
            .as_str()
            .unwrap()
            .contains("no entry called x")
    );
}

#[test]
fn uninstall_finds_a_wrap_in_another_client_when_the_project_has_none() {
    let sandbox = Sandbox::new();
    let text = r#"{"mcpServers": {"notes": {"command": "node"}}}"#;
    let files = [".mcp.json", "~/.cursor/mcp.json"];
    files.iter().for_each(|file| _ = sandbox.write(file, text));
    sandbox.run(&["install", "--all"]).exits(0);
    for restored in [[true, false], [true, true]] {
        sandbox.run(&["uninstall", "notes"]).exits(0);
        assert_eq!(files.map(|file| sandbox.read(file) == text), restored);
    }
}
