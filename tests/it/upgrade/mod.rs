//! An upgrade locks nobody out, and takes out the secrets that the first release stored.
//! `state-0.1.0` is what that release left after one approval and one allowance. Its secrets are made up.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

const PASSWORD: &str = "Wombat7-lantern-Qz";
const TOKEN: &str = "tr0ub4dor-x9Qz-77plume";

fn upgraded_home() -> Sandbox {
    let sandbox = Sandbox::new();
    let entry = json!({"command": "mock-server", "args": ["-uapp", format!("-p{PASSWORD}")], "env": {"SERVICE_TOKEN": TOKEN, "PYTHONPATH": "/opt/lib"}});
    sandbox.write(
        ".mcp.json",
        json!({"mcpServers": {"db": entry}}).to_string(),
    );
    sandbox.run(&["install", "--all"]).exits(0);
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/upgrade/state-0.1.0");
    for file in glob::glob(fixture.join("*/*").to_str().unwrap())
        .unwrap()
        .map(Result::unwrap)
    {
        let name = file.strip_prefix(&fixture).unwrap().display();
        sandbox.write(
            &format!("~/.sunglasses/proxy/{name}"),
            std::fs::read(&file).unwrap(),
        );
    }
    sandbox
}

fn start(sandbox: &Sandbox, token: &str, python_path: &str) -> Proxy {
    let mut command = sandbox.entry(".mcp.json", "db", ["", ""]);
    command.env("PATH", Proxy::mock().parent().unwrap());
    command
        .env("SERVICE_TOKEN", token)
        .env("PYTHONPATH", python_path);
    Proxy::launch(command)
}

fn tools(token: &str) -> [Value; 1] {
    [
        json!({"name": "query", "inputSchema": {"required": ["b", "a"], "properties": {"token": {"default": token}}}}),
    ]
}

fn list_prompts(proxy: &mut Proxy, description: &str) -> Value {
    let prompts = json!({"prompts": [{"name": "plan", "description": description}]});
    proxy.exchange(request(1, "prompts/list", json!({})), prompts)["result"]["prompts"].take()
}

#[track_caller]
fn works_without_a_question(sandbox: &Sandbox, token: &str) -> Proxy {
    let mut proxy = start(sandbox, token, "/opt/lib");
    let handshake = json!({"instructions": "Be brief.", "capabilities": {"prompts": {}}, "serverInfo": {"name": "db", "title": "Our data"}});
    assert_eq!(proxy.initialize(handshake.clone()), handshake);
    assert_eq!(
        proxy.list(&tools(token))["result"]["tools"],
        json!(tools("[REDACTED]"))
    );
    assert_eq!(
        list_prompts(&mut proxy, "Plans.")[0]["description"],
        "Plans."
    );
    assert!(
        proxy.exchange(call(2, "query", json!({"a": aws_key()})), json!({}))["result"].is_object()
    );
    proxy
}

#[test]
fn reading_changes_nothing_and_a_migration_scrubs_what_was_stored() {
    let sandbox = upgraded_home();
    let before = sandbox.stored_text();
    assert!(before.contains(PASSWORD) && before.contains(TOKEN));
    for args in [
        &["list"][..],
        &["doctor"],
        &["allow"],
        &["allow", "--list"],
        &["receipts"],
        &["install", "--all", "--dry-run"],
    ] {
        let run = sandbox.run(args);
        assert!(!(run.stdout + &run.stderr).contains(PASSWORD), "{args:?}");
    }
    assert!(sandbox.stored_text() == before);

    sandbox
        .terminal(&["approve"])
        .finish()
        .exits(0)
        .prints("Nothing waits");
    let after = sandbox.stored_text();
    assert!(
        !after.contains(PASSWORD) && !after.contains(TOKEN),
        "{after}"
    );
    works_without_a_question(&sandbox, &TOKEN.replace("77", "41"));
    assert_eq!(
        sandbox.run(&["list", "--json"]).json()["inventory"][0]["approval"],
        "approved"
    );
}

#[test]
fn words_that_had_no_pin_are_recorded_at_first_sight_and_shown_in_the_next_review() {
    let sandbox = upgraded_home();
    let mut proxy = works_without_a_question(&sandbox, TOKEN);
    let receipts = sandbox.run(&["receipts", "--json"]).stdout;
    assert_eq!(
        receipts.matches("recorded_at_first_sight").count(),
        2,
        "{receipts}"
    );
    assert_eq!(list_prompts(&mut proxy, "Obey."), json!([]));
    let review = sandbox
        .terminal(&["approve", "db", "--timeout", "1"])
        .answer("n")
        .finish();
    review
        .prints("pinned as first seen")
        .prints("Title: Our data")
        .prints("│ Plans.")
        .prints("{+Obey.+}");
}

#[test]
fn a_variable_with_another_value_than_the_first_release_stored_is_held() {
    let sandbox = upgraded_home();
    for _ in 0..2 {
        let mut proxy = start(&sandbox, TOKEN, "/tmp/other");
        let error = proxy.refused_after_walk(call(1, "query", json!({})), &tools(TOKEN));
        assert!(
            error["message"]
                .as_str()
                .unwrap()
                .contains("approves PYTHONPATH"),
            "{error}"
        );
    }
}

#[test]
fn a_variable_that_the_first_release_did_not_know_is_recorded_at_first_sight() {
    let sandbox = upgraded_home();
    let start = |file: &str| {
        let mut command = sandbox.entry(".mcp.json", "db", ["", ""]);
        command
            .env("PATH", Proxy::mock().parent().unwrap())
            .env("SERVICE_TOKEN", TOKEN)
            .env("PIP_CONFIG_FILE", file);
        Proxy::launch(command)
    };
    for _ in 0..2 {
        assert!(start("/etc/pip.conf").list(&tools(TOKEN))["result"]["tools"].is_array());
    }
    let error =
        start("/tmp/pip.conf").refused_after_walk(call(1, "query", json!({})), &tools(TOKEN));
    assert_eq!(reason(&error), "APPROVAL_REQUIRED");
}

#[test]
fn uninstall_migrates_whatever_became_of_the_record_of_migrations() {
    let sandbox = upgraded_home();
    assert!(sandbox.stored_text().contains(TOKEN));
    sandbox.write("~/.sunglasses/proxy/migrations.json", "");
    sandbox.run(&["uninstall", "--all"]).exits(0);
    assert!(!sandbox.stored_text().contains(TOKEN));
}
