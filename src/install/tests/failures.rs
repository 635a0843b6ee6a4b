//! A write that fails, dies or is raced at each of its steps.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;

use super::super::apply::Step;
use super::super::{InstallError, Protection};
use super::{Machine, STEPS};

const ORIGINAL: &str =
    r#"{"mcpServers": {"a": {"command": "m"}, "b": {"command": "n", "args": []}}}"#;

fn machine() -> Machine {
    let mut machine = Machine::new();
    machine.put("project/.mcp.json", ORIGINAL);
    machine
}

#[test]
fn a_full_disk_or_a_kill_at_any_step_leaves_the_old_config_or_the_new() {
    let a = ["a".to_owned()];
    for (step, dies, wraps, has_neighbour) in cases() {
        let case = format!("{step:?}, dies: {dies}, wraps: {wraps}, neighbour: {has_neighbour}");
        let machine = machine();
        if has_neighbour {
            machine.install(&["b".to_owned()]);
        }
        if !wraps {
            machine.install(&a);
        }
        let before = machine.read();
        // Unwinding skips all clearing up, as a kill does, because none of it is in a destructor.
        let mut hook = |now| match now == step {
            true if dies => resume_unwind(Box::new(())),
            true => Err(io::ErrorKind::StorageFull.into()),
            false => Ok(()),
        };
        let result = catch_unwind(AssertUnwindSafe(|| machine.attempt(wraps, &a, &mut hook)));

        let has_landed = step == Step::Tidy;
        assert_eq!(
            result.map(|result| result.is_ok()).ok(),
            (!dies).then_some(has_landed),
            "{case}"
        );
        assert_eq!(machine.read() != before, has_landed, "{case}");
        let state = |is_wrapped| {
            if is_wrapped {
                Protection::Wrapped
            } else {
                Protection::Direct
            }
        };
        assert_eq!(
            machine.states(),
            [state(wraps == has_landed), state(has_neighbour)],
            "{case}"
        );

        machine.uninstall(&[]);
        assert_eq!(machine.read(), ORIGINAL, "{case}");
        assert_eq!(machine.leftovers(), [] as [PathBuf; 0], "{case}");
        machine.install(&[]);
        assert_eq!(machine.states(), [Protection::Wrapped; 2], "{case}");
    }
}

fn cases() -> impl Iterator<Item = (Step, bool, bool, bool)> {
    STEPS
        .into_iter()
        .flat_map(|step| (0..8).map(move |bits| (step, bits & 1 > 0, bits & 2 > 0, bits & 4 > 0)))
}

#[test]
fn the_record_the_backup_and_the_runtime_are_saved_before_the_config_changes() {
    let machine = machine();
    let mut was_checked = false;
    let mut hook = |step| {
        if step == Step::Rename {
            let backups = machine.state.list("backups").unwrap();
            let backup = machine
                .state
                .read_bytes(&format!("backups/{}", backups[0]))
                .unwrap();
            assert_eq!((backups.len(), backup.unwrap()), (1, ORIGINAL.into()));
            assert_eq!(machine.state.list("installs").unwrap().len(), 1);
            assert_eq!(machine.state.list("bin").unwrap().len(), 2);
            assert_eq!(machine.read(), ORIGINAL);
            was_checked = true;
        }
        Ok(())
    };
    machine.attempt(true, &[], &mut hook).unwrap();
    assert!(was_checked);
}

#[test]
fn a_client_that_writes_between_our_read_and_our_write_keeps_its_change() {
    let theirs = ORIGINAL.replacen('{', r#"{"theme": "dark", "#, 1);
    for step in &STEPS[..STEPS.len() - 1] {
        let machine = machine();
        let mut change = Some(&theirs);
        let mut hook = |now| {
            change
                .take_if(|_| now == *step)
                .inspect(|text| machine.write(text));
            Ok(())
        };
        machine.attempt(true, &[], &mut hook).unwrap();
        assert_eq!(machine.states(), [Protection::Wrapped; 2]);
        machine.uninstall(&[]);
        assert_eq!(machine.read(), theirs);
        assert_eq!(machine.leftovers(), [] as [PathBuf; 0]);
    }
}

#[test]
fn a_file_that_never_stops_changing_is_given_up() {
    let machine = machine();
    let mut hook = |_| {
        machine.write(&(machine.read() + " "));
        Ok(())
    };
    assert!(matches!(
        machine.attempt(true, &[], &mut hook),
        Err(InstallError::Busy(_))
    ));
    assert_eq!(machine.read().trim_end(), ORIGINAL);
    assert_eq!(machine.leftovers(), [] as [PathBuf; 0]);
}
