//! `secrets set`: new values, and commands that print them.

use super::*;

#[test]
fn one_rotation_serves_every_client_and_uninstall_changes_only_the_values() {
    let sandbox = Sandbox::new();
    for (path, text) in three_configs(&sandbox, &token("A"), &url_key("A")) {
        sandbox.write(path, text);
    }
    wrap_and_move(&sandbox);
    rotate(&sandbox, "GITHUB_TOKEN", &token("B"))
        .exits(0)
        .prints("~/.codex/config.toml");
    rotate(&sandbox, "HOSTED_API_KEY", &url_key("B")).exits(0);
    let database = format!("postgres://app:{}@db.invalid/app", url_key("B"));
    rotate(&sandbox, "DATABASE_URL", &database).exits(0);
    assert_eq!(files_with(&sandbox, &token("B")), [""; 0]);

    sandbox.run(&["uninstall", "--all"]).exits(0);
    for (path, text) in three_configs(&sandbox, &token("B"), &url_key("B")) {
        assert_eq!(sandbox.read(path), text);
    }
}

#[test]
fn an_approval_outlasts_the_move_and_a_rotation_and_the_new_value_is_withheld() {
    let sandbox = Sandbox::new();
    // The formula of a server's id does not mask this value, and would not mask its successor.
    let notes =
        json!({"command": Proxy::mock(), "args": ["-u", "me", format!("-p{}", url_key("A"))]});
    write_servers(&sandbox, CLAUDE, json!({"notes": notes}));
    sandbox.run(&["install", "--all"]).exits(0);
    let tools = [tool("echo", "")];
    let launch = || {
        let mut proxy = Proxy::launch(sandbox.entry(CLAUDE, "notes", ["", ""]));
        proxy.initialize(json!({}));
        proxy
    };
    let error = launch().refused_after_walk(request(1, "tools/list", json!({})), &tools);
    sandbox.follow(&error).answer("y").finish().exits(0);

    move_all(&sandbox).exits(0);
    rotate(&sandbox, "NOTES_SECRET", &url_key("B")).exits(0);
    assert_eq!(rows(&sandbox)[0]["approval"], "approved");
    let mut proxy = launch();
    assert_eq!(proxy.list(&tools)["result"]["tools"], json!(tools));
    let reply = proxy.exchange(call(2, "echo", json!({})), text_result(&url_key("B")));
    assert_eq!(reason(&reply["error"]), "PROHIBITED_CONTENT");
}

#[test]
fn a_rotated_value_that_was_restored_is_not_undone_by_an_uninstall() {
    let (sandbox, original) = moved();
    rotate(&sandbox, "GITHUB_TOKEN", &token("B")).exits(0);
    sandbox
        .terminal(&["secrets", "restore", "notes"])
        .finish()
        .exits(0);
    move_all(&sandbox).exits(0);
    sandbox.run(&["uninstall", "--all"]).exits(0);
    assert_eq!(
        sandbox.read(CLAUDE),
        original.replace(&token("A"), &token("B"))
    );
}

#[test]
fn a_value_is_typed_unseen_or_piped_as_any_system_writes_it() {
    let (sandbox, _) = moved();
    let has = |value: &str| {
        start_notes(&sandbox)
            .unwrap()
            .contains(&format!("GITHUB_TOKEN={value}\n"))
    };
    let mut terminal = sandbox.terminal(&["secrets", "set", "GITHUB_TOKEN"]);
    terminal
        .expect("New value of GITHUB_TOKEN: ")
        .type_hidden(&token("B"));
    assert!(!terminal.finish().exits(0).stdout.contains(&token("B")));
    assert!(has(&token("B")));

    rotate(
        &sandbox,
        "GITHUB_TOKEN",
        &format!("\u{feff}{}\r", token("C")),
    )
    .exits(0);
    for bad in ["", " ", "a\0b", &"x".repeat(70_000)] {
        rotate(&sandbox, "GITHUB_TOKEN", bad)
            .exits(2)
            .complains("is unchanged");
    }
    rotate(&sandbox, "NO_SUCH", "value")
        .exits(2)
        .complains("secrets list");
    assert!(has(&token("C")));
}

#[test]
fn a_new_value_stays_text_in_a_url_and_in_a_script() {
    let sandbox = Sandbox::new();
    let server = recorder(&sandbox);
    let url = format!("postgres://app:{}@db.invalid/app", url_key("A"));
    let servers = json!({
        "notes": {"command": server, "args": [url]},
        "shell": {"command": "sh", "args": ["-c", format!("{server} --token={}", token("A"))]},
    });
    write_servers(&sandbox, CLAUDE, servers);
    wrap_and_move(&sandbox);
    rotate(&sandbox, "NOTES_PASSWORD", "p@ss/w#rd 1%").exits(0);
    let received = start_notes(&sandbox).unwrap();
    assert!(received.contains("postgres://app:p%40ss%2Fw%23rd%201%25@db.invalid/app\n"));

    rotate(&sandbox, "SHELL_TOKEN", "a; b")
        .exits(2)
        .complains("a shell would interpret");
    let received = start(&sandbox, &entry(&sandbox, CLAUDE, "shell")).unwrap();
    assert!(received.contains(&format!("--token={}\n", token("A"))));
}

#[test]
fn a_command_is_set_by_a_person_and_its_failure_keeps_the_server_from_starting() {
    let (sandbox, original) = moved();
    let vault = script(&sandbox, "~/bin/vault", ". ./behaviour");
    let behave = |body: &str| sandbox.write("~/behaviour", body);
    behave(&format!("echo {}", token("B")));
    let set = [
        "secrets",
        "set",
        "GITHUB_TOKEN",
        "--timeout",
        "3",
        "--",
        &vault,
    ];
    sandbox.run(&set).exits(2).complains("terminal");
    sandbox.terminal(&set).finish().exits(0);
    sandbox
        .run(&["secrets", "list"])
        .prints("GITHUB_TOKEN  from a command");
    assert!(start_notes(&sandbox).unwrap().contains(&token("B")));

    for (body, problem) in [
        ("echo partial; echo hidden-detail >&2; exit 3", "ended with"),
        ("true", "is empty"),
        ("yes", "the command of the secret GITHUB_TOKEN"),
        ("sleep 600", "did not finish within 3 s"),
    ] {
        behave(body);
        let error = start_notes(&sandbox).unwrap_err();
        assert!(
            error.contains(problem) && !error.contains("hidden-detail"),
            "{error}"
        );
    }
    behave("exit 1");
    sandbox.run(&["uninstall", "--all"]).exits(2);
    behave(&format!("echo {}", token("C")));
    sandbox.run(&["uninstall", "--all"]).exits(0);
    assert_eq!(
        sandbox.read(CLAUDE),
        original.replace(&token("A"), &token("C"))
    );
}
