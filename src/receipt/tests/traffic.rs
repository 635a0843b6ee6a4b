//! Floods, rotation between servers, and calls read back with their results.

use super::scratch::*;
use crate::receipt::rotate::Caps;
use crate::receipt::*;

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
        ran("h"),
        Event {
            reason: "upstream_closed",
            ..result(Kind::Withheld, "h")
        },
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
            "Unanswered upstream_closed",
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
        [8, 1, 2, 2, 1]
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
