//! Checking that receipts can be written, and rebuilding their index.

use super::scratch::*;
use crate::receipt::*;

#[test]
fn a_damaged_index_stops_no_call_and_fails_verification_until_it_is_mended() {
    for damage in [
        Some(""),
        Some("{}"),
        Some("\0\0"),
        Some(r#"{"format":1,"files":{},"signature":""}"#),
        None,
    ] {
        for calls_meanwhile in [0, 1] {
            let scratch = Scratch::new();
            scratch.writer(0..2).close(NOW);
            assert!(check(&scratch.state).is_ok() && !mend(&scratch.state, NOW).unwrap());
            let first = scratch.files().remove(0);
            match damage {
                Some(text) => scratch
                    .state
                    .write_bytes("receipts/index.json", text.as_bytes())
                    .unwrap(),
                None => scratch.state.remove("receipts/index.json").unwrap(),
            }
            scratch.writer(0..calls_meanwhile).close(NOW);
            assert!(!scratch.verify().ok && check(&scratch.state).unwrap_err().can_be_mended());

            assert!(mend(&scratch.state, NOW).unwrap() && check(&scratch.state).is_ok());
            let report = scratch.verify();
            assert!(report.ok && report.index_rebuilt.is_some(), "{report:?}");
            assert_eq!(totals(&scratch).calls as u64, 2 + calls_meanwhile);
            std::fs::write(first, "").unwrap();
            scratch.assert_fault(Some(1), "signed end is gone");
        }
    }
}

#[test]
fn mending_does_not_cover_up_an_edited_row() {
    let scratch = Scratch::new();
    scratch.writer([0]).close(NOW);
    scratch.rewrite(&[scratch.lines().concat().replace("echo", "else")]);
    scratch.state.remove("receipts/index.json").unwrap();
    assert!(mend(&scratch.state, NOW).unwrap());
    scratch.assert_fault(Some(2), "edited");
}

#[test]
fn the_check_fails_where_a_call_would_be_refused_and_leaves_nothing() {
    let scratch = Scratch::new();
    assert!(check(&scratch.state).is_ok());
    assert_eq!(scratch.state.root().read_dir().unwrap().count(), 0);
    for (name, text) in [
        ("receipts", ""),
        ("locks", ""),
        ("keys", ""),
        ("keys/receipts.json", "{"),
        ("receipts/index.json", r#"{"format":2}"#),
    ] {
        let scratch = Scratch::new();
        scratch.state.write_bytes(name, text.as_bytes()).unwrap();
        let problem = check(&scratch.state).unwrap_err();
        assert!(
            !problem.can_be_mended() && problem.to_string().contains("refused"),
            "{name}"
        );
        assert!(Log::new(&scratch.state).append(&call(0)).is_err(), "{name}");
    }
}
