//! The files that a server keeps inside its package.

use std::fs::{read_to_string, write};

use serde_json::json;

use super::stand_ins::{World, npx};
use crate::support::*;

/// Where npx installs `notes`: its folder is named after the SHA-512 of that name.
fn in_cache(file: &str) -> String {
    use sha2::Digest;
    let digest = hex::encode(sha2::Sha512::digest("notes"));
    format!("~/.npm/_npx/{}/node_modules/notes/{file}", &digest[..16])
}

fn upgrade_to(world: &World, version: &str) {
    world.publish("~/registry", version, &["run"]);
    world.agree(&["upgrade", "notes"]);
}

#[test]
fn data_follows_the_server_from_its_runner_and_back() {
    let world = World::with(npx());
    for (file, text) in [
        ("settings.json", "0.9.0"),
        ("old.js", ""),
        ("package.json", "{}"),
        ("notes.txt", "a"),
    ] {
        world.sandbox.write(&in_cache(file), text);
    }
    world
        .agree(&["approve", "notes"])
        .prints("carried over (1 file)");
    assert_eq!(world.answer(), "1.0.0 arg a");

    write(world.package("1.0.0").join("notes.txt"), "b").unwrap();
    upgrade_to(&world, "2.0.0");
    assert_eq!(world.answer(), "2.0.0 arg b");
    assert_eq!(
        read_to_string(world.package("2.0.0").join("settings.json")).unwrap(),
        "2.0.0"
    );

    write(world.package("2.0.0").join("notes.txt"), "c").unwrap();
    world.agree(&["upgrade", "notes", "--rollback"]);
    assert_eq!(world.answer(), "1.0.0 arg c");

    world.agree(&["approve", "notes", "--no-pin"]);
    assert_eq!(world.sandbox.read(&in_cache("notes.txt")), "c");
}

#[test]
fn what_the_old_version_writes_until_its_client_restarts_is_not_left_behind() {
    let world = World::pinned();
    upgrade_to(&world, "2.0.0");
    for late in ["a", "b"] {
        write(world.package("1.0.0").join("notes.txt"), late).unwrap();
        assert_eq!(world.answer(), format!("2.0.0 arg {late}"));
    }
    // Once the new version has written, its file counts.
    write(world.package("2.0.0").join("notes.txt"), "new").unwrap();
    write(world.package("1.0.0").join("notes.txt"), "c").unwrap();
    assert_eq!(world.answer(), "2.0.0 arg new");
}

#[test]
fn a_rebuild_keeps_the_data_even_if_it_fails_at_first() {
    let world = World::pinned();
    let package = world.package("1.0.0");
    for (file, text) in [("notes.txt", "a"), ("settings.json", "mine")] {
        write(package.join(file), text).unwrap();
    }
    assert_eq!(world.answer(), "1.0.0 arg a");
    write(package.join("notes.sh"), "").unwrap();
    std::fs::remove_dir_all(world.sandbox.path("~/registry")).unwrap();
    world
        .terminal(&["approve", "notes"])
        .finish()
        .exits(1)
        .prints("was not rebuilt");

    world.publish("~/registry", "1.0.0", &["run"]);
    world.terminal(&["approve", "notes"]).finish().exits(0);
    assert_eq!(world.answer(), "1.0.0 arg a");
    assert_eq!(
        read_to_string(package.join("settings.json")).unwrap(),
        "mine"
    );
}

#[test]
fn an_unused_tree_goes_once_nothing_runs_from_it_and_its_data_stays() {
    let world = World::pinned();
    let first = world.package("1.0.0");
    write(first.join("saved-script.js"), "precious").unwrap();
    let mut running = spawn_piped(&mut world.entry(".mcp.json"));
    let mut client = Peer::of(&mut running);
    client.send(request(1, "ping", json!({})));
    client.receive();
    upgrade_to(&world, "2.0.0");
    upgrade_to(&world, "3.0.0");
    assert!(first.exists());

    client.close();
    running.wait().unwrap();
    upgrade_to(&world, "4.0.0");
    assert_eq!(world.find("*/node_modules/notes").len(), 2);
    let kept = world.find("kept/**/saved-script.js");
    assert_eq!(read_to_string(&kept[0]).unwrap(), "precious");
}

#[test]
fn data_goes_to_the_runner_on_an_uninstall_and_returns_with_the_next_wrap() {
    let world = World::with(npx());
    for (file, text) in [("package.json", "{}"), ("notes.txt", "a")] {
        world.sandbox.write(&in_cache(file), text);
    }
    world.agree(&["approve", "notes"]);
    write(world.package("1.0.0").join("notes.txt"), "b").unwrap();
    world.sandbox.run(&["uninstall", "--all"]).exits(0);
    assert_eq!(world.sandbox.read(&in_cache("notes.txt")), "b");

    world.sandbox.run(&["install", "notes"]).exits(0);
    world.sandbox.write(&in_cache("notes.txt"), "c");
    assert_eq!(world.answer(), "1.0.0 arg c");
}

#[test]
fn an_uninstall_says_where_data_stays_if_the_runner_has_no_install() {
    let world = World::pinned();
    write(world.package("1.0.0").join("notes.txt"), "a").unwrap();
    (world.sandbox.run(&["uninstall", "--all"]).exits(0)).prints("in its package stays in");
}
