//! Images, with a stand-in for the engine.

use serde_json::json;

use super::stand_ins::World;

#[test]
fn an_image_starts_by_its_digest_until_an_upgrade() {
    let args = ["run", "-i", "-e", "notes", "notes:latest", "notes"];
    let world = World::with(json!({"command": "docker", "args": args}));
    let digest = |digit: &str| format!("sha256:{}", digit.repeat(64));
    let started = |digit| format!("1.0.0 run -i -e notes notes@{} notes", digest(digit));
    world
        .agree(&["approve", "notes"])
        .prints("pulling notes:latest");
    assert_eq!(world.row()["pinned"], digest("1"));

    world.publish("~/registry", "2.0.0", &["run"]);
    assert_eq!(world.answer(), started("1"));
    world.agree(&["upgrade", "notes"]);
    assert_eq!(world.answer(), started("2"));
    world.agree(&["upgrade", "notes", "--rollback"]);
    assert_eq!(world.answer(), started("1"));
}
