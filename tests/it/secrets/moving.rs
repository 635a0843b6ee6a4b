//! What `secrets move` takes and leaves, and the ways back.

use super::*;

#[test]
fn json_toml_and_yaml_lose_their_secrets_keep_their_ids_and_come_back_exactly() {
    let sandbox = Sandbox::new();
    let configs = three_configs(&sandbox, &token("A"), &url_key("A"));
    configs
        .iter()
        .for_each(|(path, text)| drop(sandbox.write(path, text)));
    sandbox.run(&["install", "--all", "--remote"]).exits(0);
    let read_all = || configs.each_ref().map(|(path, _)| sandbox.read(path));
    let ids = || {
        Vec::from_iter(
            rows(&sandbox)
                .iter()
                .map(|row| row["server_id"].to_string()),
        )
    };
    let (wrapped, ids_before) = (read_all(), ids());

    let dry = sandbox
        .run(&["secrets", "move", "--all", "--dry-run"])
        .exits(0);
    assert_eq!(read_all(), wrapped);
    assert!(!sandbox.state().join("secrets.json").exists());
    let done = move_all(&sandbox).exits(0).prints("5 updated");
    let listed = sandbox
        .run(&["secrets", "list"])
        .exits(0)
        .prints("~/.codex/config.toml");
    let doctor = sandbox.run(&["doctor"]).exits(0);
    assert!(!doctor.stdout.contains("plain text"), "{doctor:?}");
    let shown = format!("{dry:?}{done:?}{listed:?}{doctor:?}");
    for secret in [token("A"), url_key("A"), password()] {
        assert_eq!(files_with(&sandbox, &secret), [""; 0]);
        assert!(!shown.contains(&secret), "{shown}");
    }
    assert!(!shown.contains("sunglasses-secret."), "{shown}");
    assert_eq!(ids(), ids_before);
    assert_eq!(
        secret_names(&sandbox),
        [
            "DATABASE_URL",
            "GITHUB_TOKEN",
            "HOSTED_API_KEY",
            "NOTES_PASSWORD"
        ]
    );

    let with_references = read_all();
    move_all(&sandbox).exits(0).prints("5 unchanged");
    assert_eq!(read_all(), with_references);
    sandbox
        .run(&["secrets", "restore"])
        .exits(2)
        .complains("terminal");
    sandbox.terminal(&["secrets", "restore"]).finish().exits(0);
    assert_eq!(read_all(), wrapped);

    move_all(&sandbox).exits(0);
    sandbox.run(&["install", "--all", "--verbose"]).exits(0);
    sandbox.run(&["uninstall", "--all"]).exits(0);
    assert_eq!(read_all(), configs.map(|(_, text)| text));
}

#[test]
fn a_server_gets_its_own_secrets_and_no_reference() {
    let sandbox = Sandbox::new();
    let server = |name: &str, token| json!({"command": recorder(&sandbox), "args": [name], "env": {"API_TOKEN": token}});
    let servers = json!({"a": server("a", token("A")), "b": server("b", token("B"))});
    write_servers(&sandbox, CLAUDE, servers);
    wrap_and_move(&sandbox);
    assert_eq!(secret_names(&sandbox), ["API_TOKEN", "B_API_TOKEN"]);
    for (name, own, other) in [("a", "A", "B"), ("b", "B", "A")] {
        let received = start(&sandbox, &entry(&sandbox, CLAUDE, name)).unwrap();
        assert!(received.contains(&format!("API_TOKEN={}\n", token(own))));
        assert!(!received.contains(&token(other)) && !received.contains("sunglasses-secret"));
    }
}

#[test]
fn only_credentials_move_and_a_clients_variables_stay() {
    let sandbox = Sandbox::new();
    let kept = json!({
        "API_TOKEN": "${API_TOKEN}", "AUTH_HEADER": "Bearer ${API_TOKEN}", "EMPTY_TOKEN": "",
        "MAX_TOKENS": "4096", "USE_TOKEN": "true", "SLACK_TEAM_ID": "T01234567", "PORT": 8080,
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/gcp/key.json", "TOKEN_FILE": "/run/token",
        "API_URL": "https://api.invalid/v1", "AUTH_MODE": "oauth",
    });
    let secret = json!({
        "DB_PASSWORD": "hunter2", "PIN_PASSWORD": 73519246, "ODD_SECRET": "a\"b\\c é\nd e",
        "MIXED_URL": format!("postgres://app:{}@${{DB_HOST}}/app", url_key("A")),
        "NPM_CONFIG_REGISTRY": format!("https://me:{}@registry.invalid/", url_key("B")),
    });
    let server = |env| json!({"command": recorder(&sandbox), "env": env});
    let servers = json!({"kept": server(&kept), "secret": server(&secret)});
    let original = write_servers(&sandbox, CLAUDE, servers);
    wrap_and_move(&sandbox);
    assert_eq!(entry(&sandbox, CLAUDE, "kept")["env"], kept);

    let moved = entry(&sandbox, CLAUDE, "secret");
    let value = |name: &str| moved["env"][name].as_str().unwrap();
    for name in ["DB_PASSWORD", "PIN_PASSWORD", "ODD_SECRET"] {
        assert!(value(name).starts_with("sunglasses-secret."), "{name}");
    }
    assert!(value("MIXED_URL").ends_with("@${DB_HOST}/app"));
    assert!(value("NPM_CONFIG_REGISTRY").ends_with("@registry.invalid/"));
    let received = start(&sandbox, &moved).unwrap();
    for (name, value) in secret.as_object().unwrap() {
        let value = value.as_str().map_or(value.to_string(), str::to_owned);
        assert!(received.contains(&format!("{name}={value}\n")), "{name}");
    }
    assert_eq!(files_with(&sandbox, "hunter2"), [""; 0]);
    sandbox.run(&["uninstall", "--all"]).exits(0);
    assert_eq!(sandbox.read(CLAUDE), original);
}

#[test]
fn an_entry_that_is_not_wrapped_keeps_its_credential_and_a_copy_in_a_comment_is_named() {
    let sandbox = Sandbox::new();
    let text = format!(
        "# Was {0}\n[mcp_servers.a]\ncommand = 'a'\nenv = {{ TOKEN = '{0}' }}\n[mcp_servers.b]\ncommand = 'b'\nenv = {{ TOKEN = '{1}' }}\n",
        token("A"),
        token("B")
    );
    sandbox.write(CODEX, text);
    sandbox.run(&["install", "a", "--client", "codex"]).exits(0);
    (sandbox
        .run(&["secrets", "move", "b", "--client", "codex", "--store=file"])
        .exits(2))
    .complains("it is not wrapped");
    assert!(!sandbox.state().join("secrets.json").exists());
    (sandbox
        .run(&["secrets", "move", "a", "--store=file"])
        .exits(0))
    .prints("the value of TOKEN in one more place");
    assert!(sandbox.read(CODEX).contains(&token("B")));
}

#[test]
fn later_backups_are_encrypted_only_if_they_hold_a_secret() {
    let (sandbox, _) = moved();
    let with_secret = json!({"a": {"command": "a", "env": {"X": password()}}});
    let configs = [
        (
            "~/.cursor/mcp.json",
            write_servers(&sandbox, "~/.cursor/mcp.json", with_secret),
        ),
        (
            ".mcp.json",
            write_servers(&sandbox, ".mcp.json", json!({"b": {"command": "harmless"}})),
        ),
    ];
    sandbox.run(&["install", "--all"]).exits(0);
    let in_backups = |text: &str| {
        files_with(&sandbox, text)
            .iter()
            .any(|file| file.ends_with(".bak"))
    };
    assert!(!in_backups(&password()) && in_backups("harmless"));
    sandbox.run(&["uninstall", "--all"]).exits(0);
    for (path, text) in configs {
        assert_eq!(sandbox.read(path), text);
    }
}

#[test]
fn an_entry_that_was_edited_since_the_move_keeps_the_edit_and_gets_its_values() {
    let (sandbox, original) = moved();
    sandbox.write(CLAUDE, sandbox.read(CLAUDE).replace("\"eu\"", "\"us\""));
    sandbox.run(&["uninstall", "--all"]).exits(0);
    assert_eq!(sandbox.read(CLAUDE), original.replace("\"eu\"", "\"us\""));
}

#[test]
fn only_a_secret_that_no_entry_uses_can_be_removed() {
    let (sandbox, _) = moved();
    let remove = || {
        sandbox
            .terminal(&["secrets", "remove", "github_token"])
            .finish()
    };
    remove().exits(2).prints("is used by notes");
    sandbox.run(&["uninstall", "--all"]).exits(0);
    sandbox.run(&["secrets", "list"]).prints("no entry uses it");
    remove().exits(0);
    assert_eq!(secret_names(&sandbox), ["NOTES_PASSWORD"]);
}
