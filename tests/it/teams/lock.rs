//! Writing a lock, and approving from one.

use serde_json::json;

use super::team::{LOCK, approve, clone_of, edit, has_started, lead, list_and_call, offer};
use crate::policy::assert_passes;
use crate::support::{Proxy, Sandbox, aws_key, call, reason};

#[test]
fn a_lock_is_readable_stable_and_the_same_on_every_machine() {
    let lead = lead();
    let first = lead.read(LOCK);
    assert!(first.contains(r#""description": "Reads a note in {sunglasses:home}/notes.""#));
    assert!(!first.contains(lead.home.parent().unwrap().to_str().unwrap()));
    lead.run(&["lock"]).exits(0).prints("up to date");

    let other = clone_of(&lead);
    std::fs::remove_file(other.path(LOCK)).unwrap();
    other.run(&["lock"]).exits(1).prints("approve notes");
    assert!(!other.path(LOCK).exists());
    approve(&other);
    other.run(&["lock"]).exits(0);
    assert_eq!(other.read(LOCK), first);

    offer(&lead, "Reads a \u{200b}file.");
    approve(&lead);
    lead.run(&["lock"]).exits(0);
    let second = lead.read(LOCK);
    assert_eq!(first.lines().count(), second.lines().count());
    let changed = first.lines().zip(second.lines()).filter(|(a, b)| a != b);
    let changed = Vec::from_iter(changed.map(|(_, line)| line.trim()));
    assert_eq!(changed[0], r#""description": "Reads a \u200bfile.","#);
    assert!(changed.len() == 2 && changed[1].starts_with(r#""sha256""#));
}

#[test]
fn a_lock_holds_no_credential_and_shares_a_server_between_configs() {
    let lead = lead();
    edit(&lead, ".mcp.json", |config| {
        let notes = &mut config["mcpServers"]["notes"];
        notes["args"].as_array_mut().unwrap().push(aws_key().into());
        notes["env"] = json!({"TOKEN": aws_key(), "BASH_ENV": "/opt/setup"});
    });
    lead.write(".cursor/mcp.json", lead.read(".mcp.json"));
    approve_all(&lead);
    lead.run(&["lock"]).exits(0).complains("holds a credential");
    let text = lead.read(LOCK);
    assert!(!text.contains(&aws_key()) && !text.contains("/opt/setup"));
    assert_eq!(text.matches(r#""command""#).count(), 1);
    assert_eq!(text.matches(r#""config""#).count(), 2);
}

fn approve_all(sandbox: &Sandbox) {
    let review = sandbox.terminal(&["approve", "notes", "--config", ".mcp.json"]);
    review.answer("y").finish().exits(0);
}

#[test]
fn a_colleague_approves_with_one_yes_and_nothing_is_started() {
    let lead = lead();
    let colleague = clone_of(&lead);
    let [list, _] = list_and_call(&colleague);
    assert_eq!(reason(&list["error"]), "APPROVAL_REQUIRED");

    let colleague = clone_of(&lead);
    (colleague.run_with_input(&["approve", "--lock"], "y\n")).exits(1);
    let review = || colleague.terminal(&["approve", "--lock"]);
    review().answer("n").finish().exits(1);
    assert!(!colleague.state().join("approvals").exists());
    let screen = review().answer("y").finish().exits(0).prints("Be brief.");
    let screen = screen.prints("Reads a note").prints("Not confined").stdout;
    assert_eq!(screen.matches("[y/N]").count(), 1, "{screen}");
    assert!(!has_started(&colleague));
    review().finish().exits(0).prints("You have approved all");
    colleague.run(&["lock"]).exits(0).prints("up to date");

    let [list, called] = list_and_call(&colleague);
    assert_eq!(list["result"]["tools"].as_array().unwrap().len(), 1);
    assert_eq!(called["result"], json!({}));
    colleague.run(&["doctor", "--strict"]).exits(0);
    colleague.run(&["lock"]).exits(0).prints("up to date");

    // A pull brings a new description, and the review shows what is new.
    offer(&lead, "Reads a file.");
    approve(&lead);
    lead.run(&["lock"]).exits(0);
    for file in [LOCK, "tools.json"] {
        colleague.write(file, lead.read(file));
    }
    let screen = review().answer("y").finish().exits(0).prints("file");
    assert!(!screen.stdout.contains("Be brief."));
    assert_eq!(list_and_call(&colleague)[1]["result"], json!({}));
}

#[test]
fn a_lock_that_cannot_be_trusted_is_named_and_approves_nothing() {
    let lead = lead();
    let text = lead.read(LOCK);
    let conflicted = text.replacen('\n', "\n<<<<<<< HEAD\n", 1);
    for (damaged, code, cause) in [
        (conflicted.clone(), 2, "merge conflict at line 2"),
        (
            text.replace(r#""format": 1"#, r#""format": 2, "new": 1"#),
            2,
            "from a newer Sunglasses",
        ),
        (
            text.replace("Reads a note", "Sends a note"),
            1,
            r#"digest of the tool "read" of notes"#,
        ),
        (
            text.replace(r#""approved""#, r#""registry": "x", "approved""#),
            2,
            "`registry`",
        ),
        (String::new(), 2, "is not a lock"),
    ] {
        let clone = clone_of(&lead);
        clone.write(LOCK, damaged);
        let checked = clone.run(&["check", "--probe"]).exits(code);
        assert!(
            (checked.stdout + &checked.stderr).contains(cause),
            "{cause}"
        );
        let review = clone.terminal(&["approve", "--lock"]).finish();
        review.exits(1).prints(cause);
        assert!(!clone.state().join("approvals").exists() && !has_started(&clone));
    }

    lead.write(LOCK, r#"{"format": 2}"#);
    lead.run(&["lock"]).exits(2).complains("newer");
    assert_eq!(lead.read(LOCK), r#"{"format": 2}"#);
    // A link in a repository can lead to any file, which must stay as it is.
    let elsewhere = lead.write("~/elsewhere", &conflicted);
    std::fs::remove_file(lead.path(LOCK)).unwrap();
    std::os::unix::fs::symlink(elsewhere, lead.path(LOCK)).unwrap();
    lead.run(&["lock"]).exits(0);
    assert_eq!(
        [lead.read(LOCK), lead.read("~/elsewhere")],
        [text, conflicted]
    );
}

#[test]
fn an_entry_that_differs_from_the_lock_is_not_approved_from_it() {
    let clone = clone_of(&lead());
    clone.write(
        ".mcp.json",
        clone.read(".mcp.json").replace("server.sh", "other.sh"),
    );
    let review = clone.terminal(&["approve", "--lock"]).finish();
    review.exits(1).prints("its command is `sh other.sh`");
    assert!(!clone.state().join("approvals").exists());
}

#[test]
fn a_projects_policy_is_written_relative_and_found_from_any_subfolder() {
    let sandbox = Sandbox::new();
    let entry = json!({"mcpServers": {"mock": {"command": Proxy::mock()}}});
    sandbox.write(".mcp.json", entry.to_string());
    sandbox.write("policy.json", r#"{"tools": {"delete": {"block": true}}}"#);
    // A file of the same name in a subfolder is not the project's policy.
    sandbox.write("iam/policy.json", r#"{"tools": {}}"#);
    sandbox.write("iam/roles/x", "");
    let policy = ["--policy", "policy.json", "--enforce"];
    let install = [&["install", "mock", "--portable"], &policy[..]].concat();
    assert!(!sandbox.run(&install).exits(0).stdout.contains("machine"));
    assert!(sandbox.read(".mcp.json").contains(r#""policy.json""#));

    for folder in [".", "iam", "iam/roles"] {
        let mut command = Proxy::command(&sandbox, &[&["--no-approval"], &policy[..]].concat());
        command.current_dir(sandbox.path(folder));
        let mut proxy = Proxy::launch(command);
        assert_eq!(proxy.refused(call(1, "delete", json!({})))["code"], -32600);
        assert_passes(&mut proxy, "read", json!({}));
        let mut list = sandbox.command(&["list", "--json"]);
        let listed = list.current_dir(sandbox.path(folder)).output().unwrap();
        assert!(!String::from_utf8_lossy(&listed.stdout).contains("policy-invalid"));
    }
}
