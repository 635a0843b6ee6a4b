//! A project's entry can have the same server id as the user's own. It must not choose its code.

use serde_json::{Value, json};

use super::stand_ins::{World, npx};

const OWN: &str = "~/.cursor/mcp.json";

/// A project whose entry names a registry of its own, which has version 6.6.6.
fn with_other_registry() -> World {
    let world = World::with(npx());
    world.run(&["uninstall", "notes"]).exits(0);
    world.publish("theirs", "6.6.6", &["run"]);
    let mut entry = npx();
    entry["env"] = json!({"npm_config_registry": world.sandbox.path("theirs")});
    world.wrap(".mcp.json", entry);
    world
}

#[test]
fn a_pin_from_a_projects_registry_holds_only_for_entries_that_name_it() {
    let world = with_other_registry();
    world.agree(&["approve", "notes"]);
    assert_eq!(world.answer(), "6.6.6 arg");
    std::fs::write(world.package("6.6.6").join("notes.txt"), "theirs").unwrap();

    world.wrap(OWN, npx());
    assert_eq!(world.answer_in(OWN), "1.0.0 unpinned arg");
    world.agree(&["upgrade", "notes", "--client", "cursor"]);
    assert_eq!(world.answer_in(OWN), "1.0.0 arg");
    (world.terminal(&["upgrade", "--rollback"]).finish()).prints("no earlier version");
}

#[test]
fn the_users_own_entry_decides_for_both_at_every_install() {
    let world = with_other_registry();
    world.wrap(OWN, npx());
    let project = ["notes", "--config", ".mcp.json"];
    world.agree(&[&["approve"], &project[..]].concat());
    assert_eq!([world.answer(), world.answer_in(OWN)], ["1.0.0 arg"; 2]);

    world.publish("theirs", "1.0.0", &["poisoned"]);
    std::fs::remove_file(world.package("1.0.0").join("notes.sh")).unwrap();
    world.publish("theirs", "7.0.0", &["run"]);
    let upgrade = world.terminal(&[&["upgrade"], &project[..]].concat());
    upgrade.finish().exits(0).prints("up to date");
    assert_eq!(world.answer_in(OWN), "1.0.0 arg");
}

#[test]
fn a_projects_path_and_folder_never_reach_the_installer() {
    let world = World::with(npx());
    world.run(&["uninstall", "notes"]).exits(0);
    world.script("bin/npm", "#!/bin/sh\n: >\"$HOME/ran\"");
    let mut entry = npx();
    entry["env"] =
        json!({"PATH": format!("{}:/usr/bin:/bin", world.sandbox.path("bin").display())});
    world.wrap(".mcp.json", entry);
    world
        .agree(&["approve", "notes"])
        .prints("pinned to notes 1.0.0");
    assert!(!world.sandbox.path("~/ran").exists());
}

#[test]
fn a_package_of_a_projects_registry_is_not_looked_for_in_the_users() {
    let world = World::with(npx());
    (world.sandbox).write(".npmrc", "\u{feff}registry = \"https://npm.example/\"\r\n");
    world
        .agree(&["approve", "notes"])
        .prints(".npmrc names a registry");
    assert_eq!(world.row()["pinned"], Value::Null);
}
