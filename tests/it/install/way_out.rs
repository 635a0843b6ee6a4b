//! `uninstall` gives a config back whatever has happened to the state or to the file.

use std::fs;

use super::{TWO, project, states, stored};
use crate::support::Run;

#[test]
fn a_state_that_cannot_be_locked_does_not_stop_it() {
    let sandbox = project(TWO);
    sandbox.run(&["install", "--all", "--portable"]).exits(0);
    fs::remove_dir_all(sandbox.state().join("locks")).unwrap();
    sandbox.write("~/.sunglasses/proxy/locks", "not a folder");
    sandbox.run(&["install", "a", "--verbose"]).exits(2);
    sandbox.run(&["uninstall", "--all"]).exits(0);
    assert_eq!(sandbox.read(".mcp.json"), TWO);
}

#[test]
fn a_state_without_room_for_the_records_does_not_stop_it() {
    let sandbox = project(TWO);
    sandbox.run(&["install", "--all", "--portable"]).exits(0);
    // The config fits into the one block that a file may have, and its records do not.
    let uninstall = |name: &str| {
        let script = "trap '' XFSZ; ulimit -f 1; exec \"$0\" uninstall \"$1\"";
        let mut shell = sandbox.program("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_sunglasses"), name]);
        Run::from(shell.output().unwrap()).exits(0)
    };
    uninstall("a").prints("the records of its wraps remain");
    assert_eq!(states(&sandbox), ["DIRECT", "PORTABLE"]);
    uninstall("--all");
    assert_eq!(sandbox.read(".mcp.json"), TWO);
    assert!(stored(&sandbox, "installs").is_empty() && stored(&sandbox, "backups").is_empty());
}

#[test]
fn a_disk_without_room_for_the_config_does_not_stop_it() {
    let large = TWO.replacen('{', &format!("{{\"pad\": \"{}\",", "x".repeat(5000)), 1);
    let sandbox = project(&large);
    let mode = || sandbox.path(".mcp.json").metadata().unwrap().permissions();
    let before = mode();
    sandbox.run(&["install", "--all", "--portable"]).exits(0);
    let script = "trap '' XFSZ; ulimit -f 1; exec \"$0\" uninstall --all";
    let mut shell = sandbox.program("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_sunglasses")]);
    Run::from(shell.output().unwrap()).exits(0);
    assert_eq!((sandbox.read(".mcp.json"), mode()), (large, before));
    assert!(stored(&sandbox, "backups").is_empty());
}

#[test]
fn a_hard_link_that_was_made_since_does_not_stop_it() {
    let sandbox = project(TWO);
    sandbox.run(&["install", "--all", "--portable"]).exits(0);
    fs::hard_link(sandbox.path(".mcp.json"), sandbox.path("twin")).unwrap();
    sandbox
        .run(&["uninstall", "--all"])
        .exits(0)
        .prints("another hard link");
    assert_eq!(sandbox.read(".mcp.json"), TWO);
}

#[test]
fn a_file_that_the_wrap_took_past_the_size_limit_is_given_back() {
    let room = (64 << 20) - TWO.len();
    let largest = format!("{TWO}{}", " ".repeat(room));
    let sandbox = project(&largest);
    sandbox.run(&["install", "a", "--portable"]).exits(0);
    assert!(sandbox.path(".mcp.json").metadata().unwrap().len() > 64 << 20);
    sandbox.run(&["uninstall", "a"]).exits(0);
    assert!(sandbox.read(".mcp.json") == largest);
}
