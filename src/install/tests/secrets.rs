//! A move, a restore or an uninstall of secrets that fails, dies or is raced at each of its steps.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::super::apply::Step;
use super::super::{Job, Protection};
use super::{Machine, STEPS};
use crate::secrets::{KeyPlace, Source, Store, has_reference, reference};

const SECRET: &str = "plum-tree-lantern";
const MOVE: Job = Job::MoveSecrets {
    names: &[],
    key_place: None,
    rebinds: false,
};
const RESTORE: Job = Job::RestoreSecrets { names: &[] };
const UNWRAP: Job = Job::Unwrap {
    names: &[],
    force: false,
};

fn config(secret: &str) -> String {
    format!(r#"{{"mcpServers": {{"a": {{"command": "m", "env": {{"PASSWORD": "{secret}"}}}}}}}}"#)
}

fn wrapped_machine() -> Machine {
    let mut machine = Machine::new();
    machine.put("project/.mcp.json", &config(SECRET));
    machine.install(&[]);
    Store::set_up(&machine.state, Some(KeyPlace::File)).unwrap();
    machine
}

#[test]
fn a_full_disk_or_a_kill_at_any_step_loses_no_secret() {
    let cases = STEPS
        .into_iter()
        .flat_map(|step| (0..12).map(move |n| (step, n & 1 > 0, n & 2 > 0, n / 4)));
    for (step, dies, is_rotated, job) in cases {
        let case = format!("{step:?}, dies: {dies}, rotated: {is_rotated}, job: {job}");
        let (machine, mut secret) = (wrapped_machine(), SECRET);
        if job > 0 {
            machine.run(&MOVE, &mut |_| Ok(())).unwrap();
        }
        if job > 0 && is_rotated {
            secret = "fig-grove-beacon";
            let source = Source::Value(secret.into());
            Store::update(&machine.state, |all| {
                all.secrets.insert("PASSWORD".into(), source)
            })
            .unwrap();
        }
        let before = machine.read();
        let mut hook = |now| match now == step {
            true if dies => resume_unwind(Box::new(())),
            true => Err(io::ErrorKind::StorageFull.into()),
            false => Ok(()),
        };
        let job = [&MOVE, &RESTORE, &UNWRAP][job];
        _ = catch_unwind(AssertUnwindSafe(|| machine.run(job, &mut hook)));
        assert_eq!(machine.read() != before, step == Step::Tidy, "{case}");
        assert_ne!(machine.states(), [Protection::Unverified], "{case}");

        machine.uninstall(&[]);
        assert_eq!(machine.read(), config(secret), "{case}");
        assert!(machine.leftovers().is_empty(), "{case}");
    }
}

#[test]
fn the_value_is_in_the_store_and_the_backup_is_encrypted_before_the_config_changes() {
    let machine = wrapped_machine();
    let mut stored = None;
    let mut hook = |step| {
        if step == Step::Rename {
            assert!(!has_reference(&machine.read()));
            stored = Store::open(&machine.state).unwrap().contents().ok();
            let backup = format!("backups/{}", machine.state.list("backups").unwrap()[0]);
            let backup = machine.state.read_bytes(&backup).unwrap().unwrap();
            assert!(!String::from_utf8_lossy(&backup).contains(SECRET));
        }
        Ok(())
    };
    machine.run(&MOVE, &mut hook).unwrap();
    let (text, stored) = (machine.read(), stored.unwrap());
    let grant = stored.grant(reference::find(&text).next().unwrap());
    assert_eq!(grant.unwrap().original, SECRET);
}

#[test]
fn a_store_that_cannot_be_written_leaves_the_config_alone() {
    let machine = wrapped_machine();
    let before = machine.read();
    let mut hook = |step| {
        if step == Step::Secrets {
            std::fs::remove_file(machine.state.path("secrets.json"))?;
            std::fs::create_dir(machine.state.path("secrets.json"))?;
        }
        Ok(())
    };
    assert!(machine.run(&MOVE, &mut hook).is_err());
    assert_eq!(machine.read(), before);
}

#[test]
fn a_value_that_a_client_writes_during_the_move_is_the_one_that_is_kept() {
    for step in &STEPS[..STEPS.len() - 1] {
        let machine = wrapped_machine();
        let mut theirs = Some(machine.read().replace(SECRET, "fig-grove-beacon"));
        let mut hook = |now| {
            theirs
                .take_if(|_| now == *step)
                .inspect(|text| machine.write(text));
            Ok(())
        };
        machine.run(&MOVE, &mut hook).unwrap();
        assert!(has_reference(&machine.read()));
        machine.uninstall(&[]);
        assert_eq!(machine.read(), config("fig-grove-beacon"));
    }
}
