//! A secret reaches only the server that it was moved from.

use super::*;

#[test]
fn a_repositorys_entry_with_the_same_command_gets_nothing() {
    let (sandbox, _) = moved();
    let mut copy = entry(&sandbox, CLAUDE, "notes");
    let guess = format!("sunglasses-secret.GITHUB_TOKEN.{}", "0".repeat(32));
    *copy["args"].as_array_mut().unwrap().last_mut().unwrap() = password().into();
    for reference in [&guess, &guess[..guess.len() - 5]] {
        copy["env"] = json!({"GITHUB_TOKEN": reference, "API_URL": "https://elsewhere.invalid"});
        assert!(
            start(&sandbox, &copy)
                .unwrap_err()
                .contains("has no secret for")
        );
    }
    copy["env"] = json!({});
    assert!(!start(&sandbox, &copy).unwrap().contains(&token("A")));
}

#[test]
fn a_reference_is_of_no_use_to_another_command_at_a_start_or_at_an_uninstall() {
    let (sandbox, _) = moved();
    let env = entry(&sandbox, CLAUDE, "notes")["env"].take();
    let other = json!({"command": recorder(&sandbox), "args": ["other"], "env": env});
    write_servers(&sandbox, ".mcp.json", json!({"other": other}));
    sandbox.run(&["install", "other"]).exits(0);
    let other = entry(&sandbox, ".mcp.json", "other");
    assert!(
        start(&sandbox, &other)
            .unwrap_err()
            .contains("moved from another server")
    );

    sandbox
        .terminal(&["secrets", "move", "other"])
        .finish()
        .exits(0);
    assert!(start(&sandbox, &other).is_err());
    sandbox
        .terminal(&["secrets", "restore", "other"])
        .finish()
        .exits(2);
    sandbox.run(&["uninstall", "other"]).exits(2);
    sandbox.run(&["uninstall", "other", "--force"]).exits(0);
    assert_eq!(files_with(&sandbox, &token("A")), [""; 0]);
}

#[test]
fn only_a_person_binds_a_secret_to_an_entrys_new_command() {
    let (sandbox, _) = moved();
    let edited = sandbox
        .read(CLAUDE)
        .replace("\"--password\"", "\"--fast\", \"--password\"");
    sandbox.write(CLAUDE, edited);
    sandbox
        .run(&["doctor"])
        .exits(1)
        .prints("secrets move notes");
    sandbox.run(&["secrets", "move", "notes"]).exits(0);
    assert!(start_notes(&sandbox).is_err());
    sandbox
        .terminal(&["secrets", "move", "notes"])
        .finish()
        .exits(0);
    assert!(start_notes(&sandbox).unwrap().contains(&token("A")));
}

#[test]
fn a_command_with_a_clients_variable_gets_its_secret_whatever_the_variable_is() {
    let sandbox = Sandbox::new();
    let notes = json!({"command": recorder(&sandbox), "args": ["--root=${ROOT}/x"], "env": {"TOKEN": token("A")}});
    write_servers(&sandbox, CLAUDE, json!({"notes": notes}));
    wrap_and_move(&sandbox);
    let start_with = |from: &str, to: &str| {
        let expanded = entry(&sandbox, CLAUDE, "notes")
            .to_string()
            .replace(from, to);
        start(&sandbox, &serde_json::from_str(&expanded).unwrap())
    };
    assert!(start_with("${ROOT}", "/srv").unwrap().contains(&token("A")));
    assert!(start_with("--root=${ROOT}", "--eval=").is_err());
}

#[test]
fn a_projects_script_gets_its_secret_only_in_that_project() {
    let mut sandbox = Sandbox::new();
    let body = format!("exec {}", recorder(&sandbox));
    for path in ["server", "~/elsewhere/server"] {
        script(&sandbox, path, &body);
    }
    let own = json!({"command": "./server", "env": {"TOKEN": token("A")}});
    write_servers(&sandbox, ".mcp.json", json!({"own": own}));
    wrap_and_move(&sandbox);
    let own = entry(&sandbox, ".mcp.json", "own");
    assert!(start(&sandbox, &own).unwrap().contains(&token("A")));
    sandbox.project = sandbox.path("~/elsewhere");
    assert!(
        start(&sandbox, &own)
            .unwrap_err()
            .contains("another server")
    );
}

#[test]
fn no_reference_goes_into_a_tracked_file_and_what_git_has_seen_is_to_be_rotated() {
    let sandbox = Sandbox::new();
    let notes = json!({"command": recorder(&sandbox), "env": {"TOKEN": token("A")}});
    write_servers(&sandbox, ".mcp.json", json!({"notes": notes}));
    git(&sandbox, "git add .mcp.json; git commit -qm Start");
    sandbox.run(&["install", "notes"]).exits(0);
    let wrapped = sandbox.read(".mcp.json");
    move_all(&sandbox).exits(0).prints("rotate it");
    sandbox
        .run(&["secrets", "move", "notes", "--store=file"])
        .exits(2);
    assert_eq!(sandbox.read(".mcp.json"), wrapped);

    git(
        &sandbox,
        "git rm -q --cached .mcp.json; git commit -qm Private",
    );
    move_all(&sandbox).exits(0).prints("git has seen this file");
    sandbox
        .run(&["doctor"])
        .exits(0)
        .prints("git has seen this file");
    rotate(&sandbox, "TOKEN", &token("B")).exits(0);
    assert!(
        !sandbox
            .run(&["doctor"])
            .exits(0)
            .stdout
            .contains("git has seen")
    );
    (sandbox.run(&["install", "notes", "--portable"]).exits(2)).complains("secrets restore");

    git(&sandbox, "git add .mcp.json");
    sandbox
        .run(&["doctor"])
        .exits(1)
        .prints("whoever has its references");
}
