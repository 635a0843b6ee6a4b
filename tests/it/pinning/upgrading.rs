//! `upgrade` and `upgrade --rollback`.

use super::stand_ins::{World, npx};

#[test]
fn an_upgrade_shows_what_changed_and_switches_only_on_a_yes() {
    let world = World::with(npx());
    world.publish("~/registry", "1.0.0", &["run", "old", "risky"]);
    world.agree(&["approve", "notes", "--except", "risky"]);
    world.agree(&["upgrade"]).prints("notes is up to date");

    world.publish("~/registry", "2.0.0", &["run", "new", "risky"]);
    world
        .run(&["upgrade"])
        .complains("needs a person at a terminal");
    (world
        .terminal(&["upgrade", "notes"])
        .answer("n")
        .finish()
        .exits(1))
    .prints("Now        notes 1.0.0")
    .prints("New code   notes 2.0.0")
    .prints("Removed    old")
    .prints("Tool new  new")
    .prints("Left out (1 tool): risky")
    .prints("Pin notes to 2.0.0, and approve 1 tool?");
    assert_eq!(world.answer(), "1.0.0 arg");
    assert_eq!(world.row()["approval"], "approved");

    world.agree(&["upgrade", "notes"]);
    assert_eq!(world.answer(), "2.0.0 arg");
    assert_eq!(world.row()["approval"], "approved");

    // A tool that was left out stays out, even when nothing else is new.
    world.publish("~/registry", "2.0.1", &["run", "new", "risky"]);
    world
        .agree(&["upgrade", "notes"])
        .prints("Pin notes to 2.0.1?");
}

#[test]
fn a_rollback_needs_no_registry() {
    let world = World::pinned();
    (world.terminal(&["upgrade", "--rollback"]).finish()).prints("no earlier version");
    world.publish("~/registry", "2.0.0", &["run"]);
    world.agree(&["upgrade", "notes"]);
    std::fs::remove_dir_all(world.sandbox.path("~/registry")).unwrap();
    world
        .terminal(&["upgrade", "notes"])
        .finish()
        .exits(1)
        .prints("stays as it is");
    assert_eq!(world.answer(), "2.0.0 arg");
    world.agree(&["upgrade", "notes", "--rollback"]);
    assert_eq!(world.answer(), "1.0.0 arg");
    assert_eq!(world.row()["pinned"], "1.0.0");
}

#[test]
fn an_upgrade_is_no_way_to_a_first_approval() {
    let world = World::with(npx());
    (world.terminal(&["upgrade", "notes"]).finish()).prints("sunglasses approve notes");
    assert!(world.find("*").is_empty());
}
