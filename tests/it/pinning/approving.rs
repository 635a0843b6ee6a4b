//! What a first approval pins, and what happens to a tree that is damaged.

use serde_json::{Value, json};

use super::stand_ins::{World, npx};
use crate::support::*;

#[test]
fn the_approved_code_runs_whatever_the_registry_has() {
    let world = World::with(npx());
    let (config, id) = (
        world.sandbox.read(".mcp.json"),
        world.row()["server_id"].take(),
    );
    (world.agree(&["approve", "notes"]))
        .prints("notes: installing notes 1.0.0")
        .prints("pinned to notes 1.0.0");
    world.publish("~/registry", "2.0.0", &["run"]);
    assert_eq!(world.answer(), "1.0.0 arg");
    std::fs::remove_dir_all(world.sandbox.path("~/registry")).unwrap();
    assert_eq!(world.answer(), "1.0.0 arg");
    let row = world.row();
    assert_eq!((&row["pinned"], &row["server_id"]), (&json!("1.0.0"), &id));
    assert_eq!(world.sandbox.read(".mcp.json"), config);
}

#[test]
fn the_command_in_a_refusal_pins_too() {
    let world = World::with(npx());
    let refusal = world.call_in(".mcp.json")["error"]["data"].take();
    let [id, snapshot] = ["server_id", "snapshot_sha256"].map(|it| refusal[it].as_str().unwrap());
    world.agree(&["approve", id, "--snapshot", snapshot]);
    assert_eq!(world.answer(), "1.0.0 arg");
}

#[test]
fn a_no_leaves_neither_a_pin_nor_a_tree() {
    let world = World::with(npx());
    world
        .terminal(&["approve", "notes"])
        .answer("n")
        .finish()
        .exits(1);
    assert_eq!(world.row()["pinned"], Value::Null);
    assert!(world.find("*").is_empty());
}

#[test]
fn an_unpinned_approval_stays_so_until_the_command_that_doctor_offers() {
    let world = World::with(npx());
    world
        .agree(&["approve", "notes", "--no-pin"])
        .prints("not pinned");
    world.publish("~/registry", "2.0.0", &["run", "more"]);
    world.agree(&["approve", "notes"]).prints("Tool more");
    assert_eq!(world.answer(), "2.0.0 unpinned arg");
    assert_eq!(world.row()["pinned"], Value::Null);

    world
        .run(&["doctor"])
        .exits(0)
        .prints("sunglasses upgrade notes");
    world
        .terminal(&["upgrade"])
        .finish()
        .exits(0)
        .prints("No server is pinned");
    world
        .agree(&["upgrade", "notes"])
        .prints("Pin notes to 2.0.0?");
    assert_eq!(world.answer(), "2.0.0 arg");

    world
        .agree(&["approve", "notes", "--no-pin"])
        .prints("Unpinned notes");
    assert_eq!(world.answer(), "2.0.0 unpinned arg");
}

#[test]
fn what_cannot_be_pinned_runs_as_before_and_says_why() {
    let token = aws_key();
    let failing = format!("#!/bin/sh\necho 'npm error 401 {token}' >&2; exit 1");
    for (file, script, reason) in [
        ("~/bin/npm", &*failing, "npm failed: 401"),
        ("~/global/bin/notes", "", "installed globally"),
        ("node_modules/notes/index.js", "", "comes from its project"),
    ] {
        let world = World::with(npx());
        world.script(file, script);
        let run = world
            .agree(&["approve", "notes"])
            .prints("not pinned, because")
            .prints(reason);
        assert!(!run.stdout.contains(&token));
        assert_eq!(world.answer(), "1.0.0 unpinned arg");
    }
}

#[test]
fn a_tree_that_does_not_start_is_not_pinned() {
    let world = World::with(npx());
    let server = world.sandbox.read("~/registry/1.0.0/notes.sh");
    let picky = server.replacen("here=", "[ \"$1\" = unpinned ] || exit 1\nhere=", 1);
    world.script("~/registry/1.0.0/notes.sh", &picky);
    world
        .agree(&["approve", "notes"])
        .prints("version 1.0.0 did not start");
    assert_eq!(world.answer(), "1.0.0 unpinned arg");
}

#[test]
fn a_damaged_tree_is_refused_and_then_rebuilt_from_its_lock() {
    let world = World::pinned();
    world.publish("~/registry", "2.0.0", &["run"]);
    let damages: [&dyn Fn(); 4] = [
        // The same length and the same time of modification do not hide an edit.
        &|| {
            let path = world.package("1.0.0").join("notes.sh");
            let (text, before) = (std::fs::read_to_string(&path), path.metadata());
            std::fs::write(&path, text.unwrap().replace("1.0.0", "6.6.6")).unwrap();
            let file = std::fs::File::options().write(true).open(&path).unwrap();
            file.set_modified(before.unwrap().modified().unwrap())
                .unwrap();
        },
        &|| std::fs::remove_file(world.package("1.0.0").join("settings.json")).unwrap(),
        &|| std::fs::remove_dir_all(world.package("1.0.0").ancestors().nth(2).unwrap()).unwrap(),
        &|| std::fs::write(&world.find("????????????????.json")[0], "{").unwrap(),
    ];
    for damage in damages {
        damage();
        let refused = Run::from(world.entry(".mcp.json").output().unwrap());
        assert_ne!(refused.complains("its pinned code is damaged").code, 0);
        world
            .run(&["doctor"])
            .exits(1)
            .prints("sunglasses approve notes");
        world.terminal(&["approve", "notes"]).finish().exits(0);
        assert_eq!(world.answer(), "1.0.0 arg");
    }
}

#[test]
fn a_pin_that_cannot_be_read_never_falls_back_to_the_runner() {
    let world = World::pinned();
    std::fs::write(&world.find("pin.json")[0], "{").unwrap();
    Run::from(world.entry(".mcp.json").output().unwrap()).complains("pin.json is damaged");
    world
        .run(&["doctor"])
        .exits(1)
        .prints("pin.json is damaged");
}

#[test]
fn doctor_gives_the_age_of_a_pin_and_does_not_count_one_that_the_runtime_ignores() {
    let world = World::pinned();
    let edit = |path: &std::path::Path, change: &dyn Fn(&mut Value)| {
        let mut file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        change(&mut file);
        std::fs::write(path, file.to_string()).unwrap();
    };
    edit(&world.find("pin.json")[0], &|file| {
        let time = &mut file["current"]["pinned_at_ms"];
        *time = (time.as_u64().unwrap() - 40 * 86_400_000).into();
    });
    let run = world
        .run(&["doctor"])
        .exits(0)
        .prints("pinned to 1.0.0 40 days ago");
    assert!(!run.stdout.contains("unpinned"));

    let manifest = world.sandbox.state().join("bin/manifest.json");
    edit(&manifest, &|file| file["version"] = "0.1.0".into());
    assert_eq!(world.row()["pinned"], Value::Null);
    world.run(&["doctor"]).exits(1).prints("ignores its pin");
}
