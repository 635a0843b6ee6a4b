//! The `confine` command, the hints that name it, and starts that are refused.

use std::collections::BTreeMap;

use serde_json::json;

use super::home::{Home, Session};
use crate::support::*;

#[test]
fn widening_needs_a_person_and_narrowing_does_not() {
    let home = Home::installed(&[]);
    home.sandbox.write("~/docs/a", "original");
    let refused = |flags: &[&str]| {
        let run = home.run(&[&["confine", "s"], flags].concat());
        run.exits(1).complains("needs a person at a terminal");
    };
    // Before it is confined, these would widen what a first approval gives it.
    refused(&["--read", "~/docs"]);
    refused(&["--off"]);
    home.run(&["confine", "s", "--no-network"]).exits(0);
    for flags in [
        &["--read", "~/docs"][..],
        &["--write", "~/docs"],
        &["--network"],
        &["--off"],
    ] {
        refused(flags);
    }
    home.terminal(&["confine", "s", "--read", "~/docs"])
        .answer("n")
        .finish()
        .exits(1);
    let can_read = || {
        let mut session = home.start();
        let read = session.attempt("read", &home.path("~/docs/a"));
        session.finish();
        read.is_ok()
    };
    assert!(!can_read());
    home.agree(&["confine", "s", "--read", "~/docs"])
        .prints("use no network");
    assert!(can_read());
    home.run(&["confine", "s", "--revoke", "~/docs"]).exits(0);
    assert!(!can_read());

    for (flag, path, cause) in [
        ("--read", "~/absent", "does not exist"),
        ("--revoke", "~/docs", "was not granted"),
        ("--write", "~/.sunglasses/proxy/confinement", "never opened"),
    ] {
        home.run(&["confine", "s", flag, path])
            .exits(1)
            .complains(cause);
    }
    home.run(&["confine", "other"])
        .exits(1)
        .complains("These are wrapped: s");
}

#[test]
fn a_failure_on_a_path_names_the_command_that_grants_it() {
    let home = Home::installed(&[]);
    home.sandbox.write("~/my docs/a", "original");
    home.sandbox.write("~/.tool/config", "original");
    home.run(&["confine", "s"]).exits(0);
    for (action, target, flag) in [
        ("read", home.path("~/my docs/a"), "--read"),
        ("write", home.path("~/my docs/new"), "--write"),
        ("read", "$HOME/.tool/config".to_owned(), "--read"),
    ] {
        let mut session = home.start();
        let target = target.replace("$HOME", &session.can("variable", "HOME"));
        let error = session.attempt(action, &target).unwrap_err();
        assert!(error.contains(flag), "{error}");
        session
            .finish()
            .complains("[sunglasses] Sunglasses confines this server");
        let mut shell = home.program("/bin/sh");
        shell.args(["-c", error.split_once("in a terminal: ").unwrap().1]);
        Terminal::start(shell, 0, 0).answer("y").finish().exits(0);
        let mut session = home.start();
        session.can(action, &target);
        session.finish();
    }
    let mut session = home.start();
    for target in ["~/.sunglasses/proxy/locks/install.lock", "~/absent"] {
        let error = session.attempt("read", &home.path(target)).unwrap_err();
        assert!(!error.contains("confine"), "{error}");
    }
    session.finish();
}

/// Runs `act` on a thread whose children get `errno` from these system calls.
fn with_failing_calls(calls: &[i64], errno: i32, act: impl FnOnce() + Send) {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let calls = BTreeMap::from_iter(calls.iter().map(|call| (*call, Vec::new())));
    let (failing, arch) = (SeccompAction::Errno(errno as u32), std::env::consts::ARCH);
    let filter = SeccompFilter::new(
        calls,
        SeccompAction::Allow,
        failing,
        arch.try_into().unwrap(),
    );
    let program = BpfProgram::try_from(filter.unwrap()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            seccompiler::apply_filter(&program).unwrap();
            act()
        });
    });
}

#[test]
fn a_server_that_cannot_be_confined_does_not_start() {
    let home = Home::installed(&[]);
    let start = || Run::from(home.entry().output().unwrap());
    let without_landlock = |act: &(dyn Fn() + Sync)| {
        with_failing_calls(&[libc::SYS_landlock_create_ruleset], libc::ENOSYS, act)
    };
    without_landlock(&|| {
        home.run(&["confine", "s"])
            .exits(1)
            .complains("lacks Landlock");
        start().exits(0);
    });
    home.run(&["confine", "s"]).exits(0);
    without_landlock(&|| {
        start()
            .exits(1)
            .complains("the server was not started")
            .complains("--off");
        assert_eq!(home.row()["confined"], false);
        home.run(&["doctor"]).prints("it does not start");
    });
    // This system says that it has applied the rules, and has not.
    with_failing_calls(&[libc::SYS_landlock_restrict_self], 0, || {
        start().exits(1).complains("a read that must fail did not");
    });

    let record = format!(
        "~/.sunglasses/proxy/confinement/{}.json",
        home.row()["server_id"].as_str().unwrap()
    );
    home.sandbox.write(&record, "{");
    start().exits(1).complains("is damaged");
    assert_eq!(home.row()["confined"], false);
    home.agree(&["confine", "s"]);
    start().exits(0);
}

#[test]
fn what_runs_elsewhere_is_never_called_confined() {
    let sandbox = Sandbox::new();
    let servers = json!({
        "image": {"command": "env", "args": ["A=1", "docker", "run", "-i", "mcp/filesystem"]},
        "piped": {"command": "sh", "args": ["-c", "cd /; podman run -i x | cat"]},
        "remote": {"type": "http", "url": "https://mcp.example/mcp"},
    });
    sandbox.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    sandbox.run(&["install", "--all", "--remote"]).exits(0);
    for (name, cause) in [
        ("image", "docker starts it"),
        ("piped", "podman starts it"),
        ("remote", "a remote server"),
    ] {
        sandbox.run(&["confine", name]).exits(1).complains(cause);
    }
    let list = sandbox.run(&["list", "--json"]).json();
    assert!(
        list["inventory"]
            .as_array()
            .unwrap()
            .iter()
            .all(|row| row["confined"] == false)
    );
}

#[test]
fn an_older_runtime_is_replaced_and_is_not_taken_to_confine() {
    let home = Home::new("hostile");
    let servers = json!({"mcpServers": {"s": {"command": home.server}}});
    home.sandbox.write("~/.claude.json", servers.to_string());
    home.run(&["install", "--all"]).exits(0);
    let manifest = "~/.sunglasses/proxy/bin/manifest.json";
    let age = || {
        home.sandbox.write(
            manifest,
            home.sandbox
                .read(manifest)
                .replace(env!("CARGO_PKG_VERSION"), "0.1.0"),
        )
    };
    age();
    home.run(&["confine", "s"]).exits(0);
    assert_eq!(home.row()["confined"], true);
    age();
    assert_eq!(home.row()["confined"], false);
}

#[test]
fn a_program_that_embeds_the_proxy_confines_its_server_too() {
    let home = Home::installed(&[]);
    home.sandbox.write("~/diary", "original");
    home.run(&["confine", "s"]).exits(0);
    let mut gateway = home.program(Proxy::mock().with_file_name("gateway"));
    let policy = home.sandbox.write("policy.json", r#"{"tools": {}}"#);
    gateway.args([&policy, &home.server]).arg("--hostile");
    let mut session = Session::start(gateway);
    session.cannot("read", &home.path("~/diary"));
    session.can("write", "$HOME/diary");
    session.finish().exits(0);
}
