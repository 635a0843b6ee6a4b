//! A store whose key cannot be had, or which is damaged.

use super::*;

const STORE: &str = "~/.sunglasses/proxy/secrets.json";

/// Makes the store look for its key in the keychain, whose bus does not exist in a sandbox.
/// Returns the store as it was.
fn lose_keychain(sandbox: &Sandbox) -> String {
    let store = sandbox.read(STORE);
    sandbox.write(STORE, store.replace("\"file\"", "\"keychain\""));
    store
}

// Elsewhere the keychain is not chosen by a variable, so a test cannot keep away from it.
#[cfg(target_os = "linux")]
#[test]
fn without_a_keychain_a_move_changes_nothing_and_names_the_other_store() {
    let sandbox = Sandbox::new();
    write_servers(
        &sandbox,
        CLAUDE,
        json!({"a": {"command": "a", "env": {"TOKEN": token("A")}}}),
    );
    sandbox.run(&["install", "--all"]).exits(0);
    let wrapped = sandbox.read(CLAUDE);
    sandbox.run(&["doctor"]).prints("sunglasses secrets move a");
    (sandbox.run(&["secrets", "move", "--all"]).exits(2)).complains("--store file");
    assert_eq!(sandbox.read(CLAUDE), wrapped);
    assert!(!sandbox.path(STORE).exists());
    move_all(&sandbox).exits(0);
    sandbox
        .run(&["doctor"])
        .prints("the secret store's key is in the file");
}

#[cfg(target_os = "linux")]
#[test]
fn without_its_key_no_server_starts_and_only_a_forced_uninstall_writes() {
    let (sandbox, original) = moved();
    let plain = json!({"plain": {"command": recorder(&sandbox)}});
    write_servers(&sandbox, ".mcp.json", plain);
    let store = lose_keychain(&sandbox);
    sandbox.run(&["install", "plain"]).exits(0);
    assert!(start(&sandbox, &entry(&sandbox, ".mcp.json", "plain")).is_ok());
    assert!(
        start_notes(&sandbox)
            .unwrap_err()
            .contains("locked or missing")
    );
    sandbox
        .run(&["doctor"])
        .exits(1)
        .prints("locked or missing");
    rotate(&sandbox, "GITHUB_TOKEN", "new").exits(2);

    let read_all = || [CLAUDE, ".mcp.json"].map(|path| sandbox.read(path));
    let before = read_all();
    sandbox
        .run(&["uninstall", "--all"])
        .exits(2)
        .complains("Nothing was written");
    assert_eq!(read_all(), before);
    (sandbox.run(&["uninstall", "--all", "--force"]).exits(0))
        .prints("GITHUB_TOKEN, NOTES_PASSWORD");
    assert_eq!(
        entry(&sandbox, CLAUDE, "notes")["command"],
        recorder(&sandbox)
    );

    sandbox.write(STORE, store);
    sandbox.terminal(&["secrets", "restore"]).finish().exits(0);
    assert_eq!(sandbox.read(CLAUDE), original);
}

#[cfg(target_os = "linux")]
#[test]
fn changing_an_option_without_the_key_keeps_the_original() {
    let (sandbox, original) = moved();
    let store = lose_keychain(&sandbox);
    sandbox.run(&["install", "--all", "--verbose"]).exits(0);
    sandbox.write(STORE, store);
    let run = sandbox.run(&["uninstall", "--all"]).exits(0);
    assert!(!run.stdout.contains("only the wrapper's"), "{run:?}");
    assert_eq!(sandbox.read(CLAUDE), original);
}

#[test]
fn a_damaged_newer_or_missing_store_is_reported_and_never_overwritten() {
    let (sandbox, _) = moved();
    let store: Value = serde_json::from_str(&sandbox.read(STORE)).unwrap();
    let with = |pointer: &str, value: Value| {
        let mut changed = store.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        changed.to_string()
    };
    let reversed: String = store["parts"]["secrets"]
        .as_str()
        .unwrap()
        .chars()
        .rev()
        .collect();
    write_servers(
        &sandbox,
        ".mcp.json",
        json!({"b": {"command": "b", "env": {"TOKEN": token("B")}}}),
    );
    sandbox.run(&["install", "b"]).exits(0);
    for (text, problem) in [
        ("{".to_owned(), "is damaged"),
        (
            with("/parts/secrets", reversed.trim_start_matches('=').into()),
            "is damaged",
        ),
        (with("/format", 2.into()), "newer"),
        (with("/key/id", "00".repeat(8).into()), "is missing"),
    ] {
        sandbox.write(STORE, &text);
        assert!(start_notes(&sandbox).unwrap_err().contains(problem));
        move_all(&sandbox).exits(2).complains(problem);
        sandbox.run(&["uninstall", "notes"]).exits(2);
        assert_eq!(sandbox.read(STORE), text);
        assert!(sandbox.read(".mcp.json").contains(&token("B")));
    }
    std::fs::remove_file(sandbox.path(STORE)).unwrap();
    assert!(
        start_notes(&sandbox)
            .unwrap_err()
            .contains("there is no secret store")
    );
}

#[test]
fn runs_at_the_same_time_lose_no_secret() {
    let sandbox = Sandbox::new();
    let names = ["A", "B", "C", "D"];
    let server = |name: &str| json!({"command": recorder(&sandbox), "args": [name], "env": {"TOKEN": token(name)}});
    write_servers(
        &sandbox,
        CLAUDE,
        names.into_iter().map(|name| (name, server(name))).collect(),
    );
    sandbox.run(&["install", "--all"]).exits(0);
    let runs = names
        .map(|name| spawn_piped(&mut sandbox.command(&["secrets", "move", name, "--store=file"])));
    for run in runs {
        Run::from(run.wait_with_output().unwrap()).exits(0);
    }
    for name in names {
        assert!(
            start(&sandbox, &entry(&sandbox, CLAUDE, name))
                .unwrap()
                .contains(&token(name))
        );
    }
}
