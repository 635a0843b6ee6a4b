use std::path::PathBuf;

use serde_json::{Value, json};

use super::chain::{Head, RowTrailer};
use super::files::Listing;
use super::rotate::Caps;
use super::*;
use crate::state::StateRoot;

const NOW: u64 = 1_798_218_471_381;

struct Scratch {
    state: StateRoot,
    _dir: tempfile::TempDir,
}

impl Scratch {
    fn new() -> Scratch {
        let dir = tempfile::tempdir().unwrap();
        Scratch {
            state: StateRoot::new(dir.path()),
            _dir: dir,
        }
    }

    /// A writer that has logged a call at each of these times after `NOW`.
    fn writer(&self, times: impl IntoIterator<Item = u64>) -> Log {
        let mut log = Log::new(&self.state);
        times
            .into_iter()
            .for_each(|ms| log.append(&call(ms)).unwrap());
        log
    }

    fn files(&self) -> Vec<PathBuf> {
        let logs = Listing::of(&self.state).unwrap().logs;
        logs.into_iter().map(|log| log.path).collect()
    }

    fn lines(&self) -> Vec<String> {
        let text = std::fs::read_to_string(&self.files()[0]).unwrap();
        text.split_inclusive('\n').map(str::to_owned).collect()
    }

    fn rewrite(&self, lines: &[String]) {
        std::fs::write(&self.files()[0], lines.concat()).unwrap();
    }

    fn verify(&self) -> Report {
        verify(&self.state, None).unwrap()
    }

    #[track_caller]
    fn assert_fault(&self, line: Option<u64>, problem: &str) {
        let report = self.verify();
        let first = report.faults.first();
        let is_found =
            first.is_some_and(|fault| fault.line == line && fault.problem.contains(problem));
        assert!(is_found && !report.ok, "{report:?}");
    }
}

fn call(ms: u64) -> Event<'static> {
    Event {
        time_ms: NOW + ms,
        server_id: "0123456789abcdef0123456789abcdef",
        tool: Some("echo"),
        allowed: true,
        reason: "observe_mode",
        ..Event::default()
    }
}

fn times(reader: &mut Reader) -> Vec<u64> {
    let mut times = Vec::new();
    let note = |row: &Row, _: &str| {
        times.push(row.time.as_millisecond() as u64 - NOW);
        true
    };
    reader.read(note).unwrap();
    times
}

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

fn refusal(ms: u64) -> Event<'static> {
    Event {
        kind: Kind::Refusal,
        tool: None,
        allowed: false,
        enforced: true,
        reason: "malformed_upstream",
        ..call(ms)
    }
}

fn joined(scratch: &Scratch, filter: Filter) -> Vec<Row> {
    let mut rows = Vec::new();
    let keep = |row| {
        rows.push(row);
        true
    };
    Reader::new(&scratch.state, filter)
        .read_joined(keep)
        .unwrap();
    rows
}

fn totals(scratch: &Scratch) -> Counts {
    let mut totals = Counts::default();
    joined(scratch, Filter::default())
        .iter()
        .for_each(|row| totals.add(row));
    totals
}

#[test]
fn a_flood_takes_few_rows_and_hides_no_call() {
    for methods in [1, 100_000] {
        let scratch = Scratch::new();
        let mut log = scratch.writer([]);
        for number in 0..20_000 {
            let method = format!("m{}", number % methods);
            log.append(&Event {
                method: Some(&method),
                ..refusal(0)
            })
            .unwrap();
            if number % 1_000 == 0 {
                log.append(&call(0)).unwrap();
            }
        }
        // This is what a kill would leave.
        assert!(totals(&scratch).denied > 10_000);
        log.close(NOW);
        let totals = totals(&scratch);
        assert_eq!((totals.calls, totals.denied), (20, 20_000));
        assert!(totals.receipts < 50 + methods.min(256), "{totals:?}");
        assert!(scratch.verify().ok);
    }
}

#[test]
fn the_last_count_is_written_once_its_minute_is_over() {
    let scratch = Scratch::new();
    let mut log = scratch.writer([]);
    (0..11).for_each(|ms| log.append(&refusal(ms)).unwrap());
    log.append(&refusal(3_600_000)).unwrap();
    let rows = joined(&scratch, Filter::default());
    let last = rows[7..]
        .iter()
        .map(|row| (row.time.as_millisecond() as u64 - NOW, row.count));
    assert_eq!(
        last.collect::<Vec<_>>(),
        [(7, None), (60_000, Some(3)), (3_600_000, None)]
    );
}

#[test]
fn a_server_that_fills_the_folder_loses_its_own_history_first() {
    let scratch = Scratch::new();
    let caps = Caps {
        file: 64 << 10,
        total: 512 << 10,
    };
    let write = |server: &str, times: std::ops::Range<u64>| {
        let mut log = Log::with_caps(&scratch.state, caps).owned_by(server);
        times.for_each(|ms| {
            log.append(&Event {
                server_id: server,
                ..call(ms)
            })
            .unwrap()
        });
        log.close(NOW);
    };
    scratch.writer([0]).close(NOW);
    write("quiet", 1..2);
    write("busy", 2..1_000);
    (1..5).for_each(|run| write("flood", run * 1_000..(run + 1) * 1_000));

    let report = scratch.verify();
    let since = |server: &str| report.servers_since[server].0.as_millisecond() as u64 - NOW;
    assert_eq!(["01234567", "quiet", "busy"].map(since), [0, 1, 2]);
    assert!(since("flood") > 3_000 && report.ok, "{report:?}");
    assert_eq!(report.since, Some(report.servers_since["01234567"]));
}

#[test]
fn more_files_are_read_than_are_ever_open() {
    let scratch = Scratch::new();
    for file in 0..100 {
        let mut rows = Vec::new();
        for ms in [file, 100 + file, 200 + file] {
            call(ms).write_row(&mut rows);
            rows.extend(b"}\n");
        }
        let path = scratch.state.create_dir("receipts").unwrap();
        std::fs::write(
            path.join(format!("20200101T000000Z-{file:08x}.jsonl")),
            rows,
        )
        .unwrap();
    }
    let times = times(&mut Reader::new(&scratch.state, Filter::default()));
    assert_eq!(times, (0..300).collect::<Vec<_>>());
}

#[test]
fn each_call_is_read_once_with_what_became_of_it() {
    let scratch = Scratch::new();
    let mut log = scratch.writer([]);
    let ran = |request_id| Event {
        request_id,
        policy_digest: "d",
        ..call(0)
    };
    let denied = |request_id| Event {
        allowed: false,
        reason: "policy_block",
        ..ran(request_id)
    };
    let result = |kind, request_id| Event {
        kind,
        method: Some("tools/call"),
        allowed: kind == Kind::Masked,
        enforced: true,
        reason: "prohibited_content",
        ..ran(request_id)
    };
    for event in [
        ran("a"),
        ran("b"),
        Event {
            other_reasons: &["argument_denied"],
            ..denied("c")
        },
        call(0),
        result(Kind::Withheld, "a"),
        result(Kind::Masked, "b"),
        // The first release gave a withheld result an id of its own.
        ran("d"),
        Event {
            enforced: true,
            ..denied("e")
        },
        result(Kind::Refusal, "f"),
        ran("g"),
        Event {
            enforced: false,
            ..result(Kind::Withheld, "g")
        },
        Event {
            kind: Kind::Hold,
            reason: "descriptor_changed",
            ..denied("")
        },
        Event {
            kind: Kind::FirstSight,
            reason: "recorded_at_first_sight",
            ..ran("")
        },
    ] {
        log.append(&event).unwrap();
    }
    let rows = joined(&scratch, Filter::default());
    let outline = |row: &Row| {
        format!(
            "{:?} {}",
            row.outcome(),
            row.reasons().collect::<Vec<_>>().join(" ")
        )
    };
    assert_eq!(
        rows.iter().map(outline).collect::<Vec<_>>(),
        [
            "Withheld prohibited_content",
            "Masked prohibited_content",
            "WouldDeny policy_block argument_denied",
            "Passed no_policy",
            "Withheld prohibited_content",
            "Denied policy_block",
            "WouldDeny prohibited_content",
            "Held descriptor_changed",
            "Recorded recorded_at_first_sight",
        ]
    );
    let Counts {
        calls,
        denied,
        would_deny,
        withheld,
        masked,
        ..
    } = totals(&scratch);
    assert_eq!(
        [calls, denied, would_deny, withheld, masked],
        [7, 1, 2, 2, 1]
    );
    assert_eq!(
        joined(
            &scratch,
            Filter {
                denied: true,
                ..Filter::default()
            }
        )
        .len(),
        7
    );
}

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
