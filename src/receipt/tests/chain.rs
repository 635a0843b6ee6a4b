//! Writing rows, and finding out what was done to them.

use serde_json::{Value, json};

use super::scratch::*;
use crate::receipt::chain::{Head, RowTrailer};
use crate::receipt::rotate::Caps;
use crate::receipt::*;

#[test]
fn the_decision_line_is_protect_mcps() {
    let event = Event {
        tool: Some("lim"),
        allowed: false,
        enforced: true,
        reason: "rate_limit_exceeded",
        policy_digest: "d7238b2fb20fc909",
        request_id: "8ab52c40-447",
        rate_limit_remaining: Some(0),
        ..call(0)
    };
    let mut line = Vec::new();
    write_decision_line(&event, &mut line);
    let expected = r#"[PROTECT_MCP] {"v":1,"tool":"lim","decision":"deny","reason_code":"rate_limit_exceeded","policy_digest":"d7238b2fb20fc909","request_id":"8ab52c40-447","timestamp":1798218471381,"mode":"enforce","rate_limit_remaining":0}"#;
    assert_eq!(String::from_utf8(line).unwrap(), format!("{expected}\n"));
    assert!(
        regex::Regex::new("^[0-9a-f]{8}-[0-9a-f]{3}$")
            .unwrap()
            .is_match(&new_request_id())
    );
}

#[test]
fn a_name_cannot_forge_a_row_or_steer_a_terminal() {
    let tool = "é\"}\n{\"\\\x1b[2J\u{9b}\u{202e}\u{e0041}";
    let scratch = Scratch::new();
    let rule_ids = [tool.to_owned(), "b".to_owned()];
    Log::new(&scratch.state)
        .append(&Event {
            tool: Some(tool),
            rule_ids: &rule_ids,
            ..call(0)
        })
        .unwrap();
    let line = &scratch.lines()[1];
    assert!(!line.trim_end().contains(crate::text::is_hidden));
    let row: Value = serde_json::from_str(line).unwrap();
    assert_eq!(
        (&row["tool"], &row["rule_ids"]),
        (&json!(tool), &json!(rule_ids))
    );
    assert!(scratch.verify().ok);
}

#[test]
fn a_log_without_rows_leaves_nothing_and_verifying_writes_nothing() {
    let scratch = Scratch::new();
    scratch.writer([]).close(NOW);
    assert!(scratch.verify().ok);
    assert_eq!(scratch.state.root().read_dir().unwrap().count(), 0);
}

#[test]
fn a_changed_byte_is_found_at_its_line() {
    let scratch = Scratch::new();
    scratch.writer([0]).close(NOW);
    let (lines, path) = (scratch.lines(), &scratch.files()[0]);
    let mut bytes = lines.concat().into_bytes();
    for at in (0..bytes.len()).rev().step_by(11) {
        let line = 1 + bytes[..at].iter().filter(|byte| **byte == b'\n').count() as u64;
        let flip = if at % 2 == 0 { 0x01 } else { 0x20 };
        bytes[at] ^= flip;
        std::fs::write(path, &bytes).unwrap();
        scratch.assert_fault(Some(line), "");
        bytes[at] ^= flip;
    }
}

#[test]
fn removed_reordered_and_added_rows_are_found() {
    let scratch = Scratch::new();
    scratch.writer(0..3).close(NOW);
    let lines = scratch.lines();
    for (order, line, problem) in [
        (&[0, 1, 3, 4][..], 3, "removed"),
        (&[1, 2, 3, 4], 1, "removed"),
        (&[0, 2, 1, 3, 4], 2, "reordered"),
        (&[0, 1, 1, 2, 3, 4], 3, "repeated"),
        (&[0, 1, 2, 3], 5, "signed end is gone"),
        (&[0, 1], 3, "signed end is gone"),
        (&[], 1, "signed end is gone"),
    ] {
        scratch.rewrite(
            &order
                .iter()
                .map(|index| lines[*index].clone())
                .collect::<Vec<_>>(),
        );
        scratch.assert_fault(Some(line), problem);
    }

    let mut head = RowTrailer::read(lines[4].trim_end().as_bytes())
        .unwrap()
        .head;
    let mut added = Vec::new();
    call(9).write_row(&mut added);
    head.link(&mut added, None);
    scratch.rewrite(&[lines.concat(), String::from_utf8(added).unwrap()]);
    scratch.assert_fault(Some(6), "it was added");
}

#[test]
fn rows_that_were_chained_anew_fail_at_the_next_signature() {
    let scratch = Scratch::new();
    scratch.writer(0..3).close(NOW);
    let mut lines = scratch.lines();
    lines[2] = lines[2].replace("echo", "else");
    let mut head = Head::before(scratch.files()[0].file_name().unwrap().to_str().unwrap());
    for line in &mut lines {
        let link = RowTrailer::read(line.trim_end().as_bytes()).unwrap();
        head.hash = head.hash_after(link.body);
        *line = line.replace(&hex::encode(link.head.hash), &hex::encode(head.hash));
    }
    scratch.rewrite(&lines);
    scratch.assert_fault(Some(5), "rows from line 2 on were rewritten");
}

#[test]
fn later_writers_do_not_cover_up_a_removal() {
    let index = |scratch: &Scratch| scratch.state.path("receipts/index.json");
    let cut = |scratch: &Scratch| scratch.rewrite(&scratch.lines()[..3]);
    let removals: [&dyn Fn(&Scratch); 4] = [
        &cut,
        &|scratch| std::fs::remove_file(&scratch.files()[0]).unwrap(),
        &|scratch| std::fs::remove_file(index(scratch)).unwrap(),
        &|scratch| {
            let mut forged: Value =
                serde_json::from_slice(&std::fs::read(index(scratch)).unwrap()).unwrap();
            forged["files"]
                .as_object_mut()
                .unwrap()
                .values_mut()
                .for_each(|seal| *seal = Value::Null);
            std::fs::write(index(scratch), forged.to_string()).unwrap();
            cut(scratch);
        },
    ];
    for remove in removals {
        let scratch = Scratch::new();
        scratch.writer([0]).close(NOW);
        scratch.writer([1]).close(NOW);
        remove(&scratch);
        assert!(!scratch.verify().ok);
        scratch.writer(2..9).close(NOW);
        assert!(!scratch.verify().ok);
    }
}

#[test]
fn the_tail_of_a_killed_writer_is_unsigned_and_not_a_fault() {
    let scratch = Scratch::new();
    let tails = || {
        let report = scratch.verify();
        assert!(report.ok, "{report:?}");
        let tails = report
            .unsigned
            .iter()
            .map(|tail| (tail.first_line, tail.last_line, tail.running));
        tails.collect::<Vec<_>>()
    };
    let log = scratch.writer(0..1_002);
    assert_eq!(tails(), [(1_003, 1_004, true)]);
    drop(log);
    assert_eq!(tails(), [(1_003, 1_004, false)]);

    scratch.writer([2_000]).close(NOW);
    assert_eq!(
        (scratch.files().len(), tails()),
        (1, vec![(1_003, 1_004, false)])
    );
    // A row that comes a minute after the last signature is signed at once.
    drop(scratch.writer([3_000, 63_000]));
    assert_eq!(tails().len(), 1);
}

#[test]
fn half_a_row_is_never_shown_or_written_after() {
    let scratch = Scratch::new();
    drop(scratch.writer(0..2));
    let text = scratch.lines().concat();
    scratch.rewrite(&[text[..text.len() - 9].to_owned()]);
    scratch.writer([5_000]).close(NOW);
    assert!(scratch.verify().ok);
    assert_eq!(
        times(&mut Reader::new(&scratch.state, Filter::default())),
        [0, 5_000]
    );
}

#[test]
fn rows_of_many_writers_are_read_in_order_as_they_come() {
    let scratch = Scratch::new();
    let (mut first, _second) = (scratch.writer([1, 4]), scratch.writer([2, 3, 5]));
    let mut reader = Reader::new(&scratch.state, Filter::default());
    assert_eq!(times(&mut reader), [1, 2, 3, 4, 5]);
    first.append(&call(7)).unwrap();
    scratch.writer([6]);
    assert_eq!(times(&mut reader), [6, 7]);
}

#[test]
fn logs_rotate_under_the_cap_and_still_verify_meanwhile() {
    let scratch = Scratch::new();
    let caps = Caps {
        file: 64 << 10,
        total: 512 << 10,
    };
    let python = "receipts/0123456789abcdef0123456789abcdef.jsonl";
    let newer = "receipts/20200101T000000Z-00000000.jsonl";
    for name in [python, newer] {
        scratch
            .state
            .write_bytes(name, b"{\"format\":2}\n")
            .unwrap();
    }
    let write = || {
        let mut log = Log::with_caps(&scratch.state, caps);
        (0..2_000).for_each(|ms| log.append(&call(ms)).unwrap());
        log.close(NOW);
    };
    std::thread::scope(|scope| {
        let writers = [(); 3].map(|()| scope.spawn(write));
        while !writers.iter().all(|writer| writer.is_finished()) {
            let report = scratch.verify();
            assert!(report.ok, "{report:?}");
        }
    });
    let sizes: Vec<_> = scratch
        .files()
        .iter()
        .map(|path| path.metadata().unwrap().len())
        .collect();
    assert!(sizes.iter().all(|size| *size <= caps.file));
    assert!(sizes.iter().sum::<u64>() <= caps.total + 3 * caps.file);
    let report = scratch.verify();
    assert!(
        report.ok && (1_000..6_000).contains(&report.receipts),
        "{report:?}"
    );
    assert_eq!(report.foreign.len(), 2);
}

#[test]
fn appending_works_again_after_a_failure() {
    let scratch = Scratch::new();
    scratch
        .state
        .write_bytes("receipts", b"in the way")
        .unwrap();
    let mut log = Log::new(&scratch.state);
    assert!(log.append(&call(0)).is_err());
    scratch.state.remove("receipts").unwrap();
    log.append(&call(1)).unwrap();
    assert_eq!(scratch.verify().receipts, 1);
}

#[cfg(unix)]
#[test]
fn a_writer_whose_folder_was_moved_away_begins_anew() {
    let scratch = Scratch::new();
    let mut log = scratch.writer([0]);
    std::fs::rename(scratch.state.path("receipts"), scratch.state.path("old")).unwrap();
    log.append(&call(1)).unwrap();
    let report = scratch.verify();
    assert!(report.ok && report.receipts == 1, "{report:?}");
}

#[test]
fn a_kept_public_key_finds_a_log_that_another_key_wrote() {
    let (real, forged) = (Scratch::new(), Scratch::new());
    real.writer([0]).close(NOW);
    forged.writer([0]).close(NOW);
    let key = real.verify().public_key.map(|key| key.parse().unwrap());
    real.state.remove("keys/receipts.json").unwrap();
    real.assert_fault(None, "key is missing");
    assert!(verify(&real.state, key).unwrap().ok);
    assert!(!verify(&forged.state, key).unwrap().ok);
}
