//! The demo, which checks its own steps.

use crate::support::*;

#[test]
fn the_demo_holds_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    let temp = sandbox.path("temp");
    std::fs::create_dir(&temp).unwrap();
    let mut command = sandbox.command(&["demo"]);
    let mut run = Run::from(
        command
            .envs(["TMPDIR", "TEMP"].map(|name| (name, &temp)))
            .output()
            .unwrap(),
    )
    .exits(0);
    for step in [
        "APPROVAL_REQUIRED",
        "in the scratch home only",
        "Saved: buy sunscreen",
        "PROHIBITED_SECRET",
        "PROHIBITED_CONTENT",
        "key SUNGLASSES_MASKED_",
        "byte for byte",
    ] {
        run = run.prints(step);
    }
    assert_eq!(
        [&temp, &sandbox.home].map(|dir| std::fs::read_dir(dir).unwrap().count()),
        [0, 0]
    );
}

#[test]
fn the_demo_approves_nothing_in_a_state_root_that_it_is_given() {
    let sandbox = Sandbox::new();
    sandbox.run(&["demo", "--state-root", "mine"]).exits(0);
    assert!(!sandbox.path("mine").exists());
}
