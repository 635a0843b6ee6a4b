//! The options of a wrap, and entries that a predecessor wraps.

use serde_json::json;

use super::{TWO, args, column, edit, entry, project, runtime, with_entry};

const POLICY: &str = r#"{"tools": {"delete": {"block": true}}}"#;

#[test]
fn a_second_install_keeps_the_options_that_it_does_not_mention() {
    let sandbox = project(TWO);
    let policy = sandbox.write("p.json", POLICY).display().to_string();
    for (flags, words) in [
        ("--policy p.json --slug one", "--policy P --slug one"),
        ("--enforce --slug two", "--policy P --slug two --enforce"),
        ("--observe", "--policy P --slug two --observe"),
        (
            "--unset policy,observe --no-approval",
            "--slug two --no-approval",
        ),
    ] {
        sandbox
            .run(
                &["install", "a"]
                    .into_iter()
                    .chain(flags.split(' '))
                    .collect::<Vec<_>>(),
            )
            .exits(0);
        assert_eq!(
            args(&sandbox).replace(&policy, "P"),
            format!("proxy --name a {words} -- mock x")
        );
    }
    for (flags, command) in [
        (&["--portable"][..], json!("sunglasses")),
        (&[], json!("sunglasses")),
        (&["--unset", "portable"], json!(runtime(&sandbox))),
    ] {
        sandbox.run(&[&["install", "a"], flags].concat()).exits(0);
        assert_eq!(entry(&sandbox)["command"], command);
    }
    sandbox.run(&["uninstall", "a"]).exits(0);
    assert_eq!(sandbox.read(".mcp.json"), TWO);
}

#[test]
fn a_policy_that_would_stop_the_server_from_starting_is_refused() {
    let sandbox = project(TWO);
    sandbox
        .run(&["install", "a", "--policy", "p.json"])
        .exits(2)
        .complains("p.json");
    sandbox.write("p.json", POLICY.replace("block", "blocked"));
    sandbox
        .run(&["install", "a", "--policy", "p.json"])
        .exits(2)
        .complains("blocked");
    assert_eq!(sandbox.read(".mcp.json"), TWO);
}

#[test]
fn the_state_root_goes_into_an_entry_that_could_not_find_it() {
    let sandbox = with_entry(json!({"command": "mock", "env": {"HOME": "/elsewhere"}}));
    sandbox.run(&["install", "a"]).exits(0);
    assert_eq!(
        args(&sandbox),
        format!(
            "proxy --name a --state-root {} -- mock",
            sandbox.state().display()
        )
    );

    let sandbox = project(TWO);
    let root = sandbox.path("my state").display().to_string();
    sandbox
        .run(&["install", "a", "--state-root", "my state"])
        .exits(0);
    sandbox.run(&["install", "a", "--verbose"]).exits(0);
    assert_eq!(
        args(&sandbox),
        format!("proxy --name a --state-root {root} --verbose -- mock x")
    );
    assert_eq!(
        column(&sandbox, &["--state-root", &root], "state"),
        ["WRAPPED", "DIRECT"]
    );
    sandbox
        .run(&["uninstall", "a"])
        .exits(2)
        .complains("another state root");
    sandbox
        .run(&["uninstall", "a", "--state-root", &root])
        .exits(0);
    assert_eq!(sandbox.read(".mcp.json"), TWO);
}

#[test]
fn a_predecessor_s_entry_is_taken_over_with_its_behaviour_and_put_back_as_found() {
    for (line, words, advice) in [
        (
            "npx -y protect-mcp@0.1.0 --slug s --",
            "--slug s --observe ",
            "--unset observe",
        ),
        (
            "protect-mcp --policy p.json --enforce -v --",
            "--policy p.json --no-approval --enforce --verbose ",
            "--unset no-approval",
        ),
        (
            "node /lib/node_modules/protect-mcp/dist/cli.js --",
            "--observe ",
            "protect-mcp wrapped it",
        ),
        (
            "/bin/python3 -m sunglasses.proxy --",
            "",
            "Python Sunglasses",
        ),
        (
            "sunglasses proxy --worker process -- npx protect-mcp --",
            "--observe ",
            "Python Sunglasses",
        ),
    ] {
        let line: Vec<&str> = line.split(' ').chain(["node", "s.js"]).collect();
        let mut found = json!({"command": line[0], "args": line[1..], "env": {"K": "old"}});
        if line[0].contains("python") {
            found["x-sunglasses"] = json!({"sha256": "00", "command": line[0]});
        }
        let sandbox = with_entry(found);
        let original = sandbox.read(".mcp.json");
        sandbox.write("p.json", POLICY);
        for is_edited in [false, true] {
            sandbox
                .run(&["install", "a"])
                .exits(0)
                .prints("taken over")
                .prints(advice);
            assert_eq!(
                args(&sandbox),
                format!("proxy --name a {words}-- node s.js")
            );
            assert_eq!(entry(&sandbox).as_object().unwrap().len(), 3);
            if is_edited {
                edit(&sandbox, ".mcp.json", "s.js", "t.js");
            }
            sandbox.run(&["uninstall", "a"]).exits(0);
            match is_edited {
                false => assert_eq!(sandbox.read(".mcp.json"), original),
                true => assert_eq!(
                    entry(&sandbox),
                    entry(&project(&original.replace("s.js", "t.js")))
                ),
            }
        }
    }
}

#[test]
fn a_takeover_that_would_change_behaviour_is_declined() {
    let sandbox =
        with_entry(json!({"command": "protect-mcp", "args": ["--cedar", "x", "--", "m"]}));
    sandbox.run(&["install", "a"]).exits(2).complains("--cedar");
    let sandbox =
        with_entry(json!({"command": "protect-mcp", "args": ["--policy", "p.json", "--", "m"]}));
    sandbox.write(
        "p.json",
        r#"{"tools": {"t": {"rate_limit": "5/fortnight"}}}"#,
    );
    sandbox.run(&["install", "a"]).exits(2).complains("p.json");
}

#[test]
fn a_guard_behind_another_launcher_is_not_wrapped_twice() {
    for (line, code) in [
        ("uv|run|sunglasses|proxy|--|m", 2),
        ("uv|run|--|python|-m|sunglasses.proxy|--|m", 2),
        (
            "uvx|--from|sunglasses-mcp|sunglasses|proxy|--url|https://h.example",
            2,
        ),
        ("cmd|/c|sunglasses.exe|proxy|--|m", 2),
        ("env|A=1|npx|protect-mcp@1|--|m", 2),
        (
            "node|--env-file=.env|node_modules/protect-mcp/cli.js|--|m",
            2,
        ),
        ("npx|dotenv-cli|--|protect-mcp|--|m", 2),
        ("npx|-y|-p|m|-p|protect-mcp|protect-mcp|--|m", 2),
        ("pnpm|--dir|sub|exec|protect-mcp|--|m", 2),
        ("sh|-c|npx protect-mcp -- m", 2),
        ("files|/src/protect-mcp|/src/sunglasses", 0),
    ] {
        let words: Vec<&str> = line.split('|').collect();
        let sandbox = with_entry(json!({"command": words[0], "args": words[1..]}));
        let run = sandbox.run(&["install", "a"]).exits(code);
        assert_eq!(run.stderr.contains("through another program"), code == 2);
    }
}

#[test]
fn the_marker_tells_python_s_program_from_ours() {
    let found =
        json!({"command": "/v/bin/sunglasses", "args": ["proxy", "--", "m"], "x-sunglasses": {}});
    let sandbox = with_entry(found.clone());
    sandbox.run(&["install", "a"]).exits(0).prints("taken over");
    assert_eq!(args(&sandbox), "proxy --name a -- m");
    sandbox.run(&["uninstall", "a"]).exits(0);
    assert_eq!(entry(&sandbox), found);
}

#[test]
fn a_path_is_written_without_its_detours() {
    let sandbox = project(TWO);
    let policy = sandbox.write("~/p.json", POLICY);
    sandbox
        .run(&["install", "a", "--policy", "../home/p.json"])
        .exits(0);
    assert_eq!(entry(&sandbox)["args"][4], json!(policy));
}

#[test]
fn options_that_will_not_do_what_they_seem_to_are_warned_of() {
    let sandbox = project(TWO);
    sandbox.write("p.json", POLICY);
    sandbox
        .run(&["install", "a", "--enforce"])
        .exits(0)
        .prints("no policy to enforce");
    let mut command = sandbox.command(&["install", "b", "--portable", "--policy", "p.json"]);
    let shown = String::from_utf8(command.env("PATH", "").output().unwrap().stdout).unwrap();
    assert!(
        shown.contains("not enforced") && shown.contains("not on PATH"),
        "{shown}"
    );
}

#[test]
fn an_entry_is_judged_by_its_own_state_root() {
    let sandbox = project(TWO);
    sandbox
        .run(&["install", "a", "--portable", "--state-root", "s"])
        .exits(0);
    sandbox
        .run(&["doctor", "--strict"])
        .exits(3)
        .prints("approve a --state-root");
    sandbox
        .run(&["install", "a", "--verbose"])
        .exits(0)
        .prints("approve --state-root");
}

#[test]
fn installing_over_an_undone_wrap_keeps_its_options_for_the_same_server_only() {
    let sandbox = project(TWO);
    sandbox
        .run(&["install", "a", "--slug", "z", "--no-approval"])
        .exits(0);
    let wrapped = args(&sandbox);
    sandbox.write(".mcp.json", TWO);
    sandbox
        .run(&["install", "--all"])
        .exits(0)
        .prints("options again");
    assert_eq!(args(&sandbox), wrapped);

    sandbox.write(".mcp.json", TWO.replace("mock", "else"));
    sandbox.run(&["install", "a"]).exits(0);
    assert_eq!(args(&sandbox), "proxy --name a -- else x");
}

#[test]
fn a_wrap_does_not_move_away_from_its_record() {
    for [first, second] in [["~/.sunglasses/proxy", "s"], ["s", "~/.sunglasses/proxy"]] {
        let sandbox = project(TWO);
        let run = |verb, root| sandbox.run(&[verb, "b", "--state-root", root]);
        run("install", first).exits(0);
        let wrapped = sandbox.read(".mcp.json");
        run("install", second)
            .exits(2)
            .complains("first uninstall it");
        assert_eq!(sandbox.read(".mcp.json"), wrapped);
        run("uninstall", first).exits(0);
        assert_eq!(sandbox.read(".mcp.json"), TWO);
        run("install", second).exits(0);
    }
}

#[test]
fn an_undone_wrap_does_not_bring_back_a_policy_that_has_gone() {
    let sandbox = project(TWO);
    let policy = sandbox.write("p.json", POLICY);
    sandbox
        .run(&["install", "a", "--policy", "p.json"])
        .exits(0);
    sandbox.write(".mcp.json", TWO);
    std::fs::remove_file(policy).unwrap();
    sandbox
        .run(&["install", "a"])
        .exits(2)
        .complains("--unset policy");
    sandbox.run(&["doctor", "--fix"]).exits(1);
    assert_eq!(sandbox.read(".mcp.json"), TWO);
    sandbox
        .run(&["install", "a", "--unset", "policy,enforce"])
        .exits(0);
    assert_eq!(args(&sandbox), "proxy --name a -- mock x");
}
