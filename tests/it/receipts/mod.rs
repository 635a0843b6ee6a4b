//! The audit log, from a running proxy to `sunglasses receipts`.

mod origin;

use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::policy::{assert_passes, decisions, outline};
use crate::support::{Peer, Proxy, Run, Sandbox, aws_key, call, text_result};

fn start(sandbox: &Sandbox, name: &str) -> Proxy {
    sandbox.write("policy.json", r#"{"tools": {"delete": {"block": true}}}"#);
    Proxy::start(
        sandbox,
        &[
            "--no-approval",
            "--policy",
            "policy.json",
            "--enforce",
            "--name",
            name,
            "--slug",
            "team",
        ],
    )
}

/// A call that passes, one that is blocked, one with a credential, and one that returns one.
fn session(sandbox: &Sandbox, name: &str) -> Run {
    let mut proxy = start(sandbox, name);
    assert_passes(&mut proxy, "read", json!({"path": "a private matter"}));
    proxy.refused(call(2, "delete", json!({})));
    proxy.refused(call(3, "send", json!({"text": aws_key()})));
    proxy.exchange(call(4, "read", json!({})), text_result(&aws_key()));
    proxy.finish()
}

fn rows(sandbox: &Sandbox, filters: &[&str]) -> Vec<Value> {
    let run = sandbox
        .run(&[&["receipts", "--json"], filters].concat())
        .exits(0);
    run.stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn logs(sandbox: &Sandbox) -> Vec<PathBuf> {
    let paths = sandbox
        .state()
        .join("receipts")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|end| end == "jsonl"))
        .collect()
}

#[test]
fn each_call_and_refusal_has_a_row_that_holds_no_content() {
    let sandbox = Sandbox::new();
    let logged = decisions(&session(&sandbox, "files"));
    let rows = rows(&sandbox, &[]);
    assert_eq!(
        outline(
            &rows,
            &["kind", "server", "slug", "tool", "decision", "reason_code"]
        ),
        [
            "call files team read allow policy_allow",
            "call files team delete deny policy_block",
            "call files team send deny prohibited_secret",
            "call files team read allow policy_allow",
            "refusal files team read deny prohibited_content",
        ]
    );
    assert_eq!(rows[2]["rule_ids"], json!(["GLS-SD-001", "GLS-SD-003"]));
    assert_eq!(rows[4]["request_id"], rows[3]["request_id"]);
    let shared = ["request_id", "policy_digest", "mode"];
    assert_eq!(outline(&rows[..4], &shared), outline(&logged, &shared));

    let stored = std::fs::read_to_string(&logs(&sandbox)[0]).unwrap();
    assert!(
        !stored.contains(&aws_key()) && !stored.contains("private") && !stored.contains("done")
    );
    let verified = sandbox
        .run(&["receipts", "--verify"])
        .exits(0)
        .prints("Verified 5 receipts");
    assert!(!verified.stdout.contains("nsigned"));
}

#[test]
fn a_tools_name_is_masked_and_made_visible() {
    let sandbox = Sandbox::new();
    let mut proxy = start(&sandbox, "files");
    proxy.refused(call(1, &aws_key(), json!({})));
    assert_passes(&mut proxy, "a\x1b[2J\u{202e}", json!({}));
    let mut printed = proxy.finish().stderr;
    for flag in ["--limit=0", "--json", "--summary"] {
        printed += &sandbox
            .run(&["receipts", flag])
            .exits(0)
            .prints("[2J")
            .stdout;
    }
    assert!(!printed.contains(&aws_key()) && !printed.contains(['\x1b', '\u{202e}']));
}

#[test]
fn filters_narrow_the_rows_and_the_totals() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["receipts"])
        .exits(0)
        .prints("No receipts yet");
    session(&sandbox, "files");
    session(&sandbox, "mail");
    let server_id = rows(&sandbox, &[])[0]["server_id"].as_str().unwrap()[..8].to_owned();
    for (filters, count) in [
        (&["--server", "mail"][..], 5),
        (&["--server", "team"], 10),
        (&["--server", &server_id], 10),
        (&["--tool", "read", "--denied"], 2),
        (&["--since", "1h"], 10),
        (&["--since", "7d"], 10),
        (&["--since", "2020-01-05"], 10),
        (&["--since", "2999-01-05 09:30"], 0),
        (&["--since", "2999-01-05T09:30:00Z"], 0),
    ] {
        assert_eq!(rows(&sandbox, filters).len(), count, "{filters:?}");
    }
    assert_eq!(
        outline(
            &rows(&sandbox, &["--denied", "--limit", "2"]),
            &["server", "tool"]
        ),
        ["mail send", "mail read"]
    );
    sandbox
        .run(&["receipts", "--since", "soon"])
        .exits(2)
        .complains("7d");
    sandbox
        .run(&["receipts", "--today", "--tool", "none"])
        .exits(0)
        .prints("No receipts match");

    let table = sandbox
        .run(&["receipts", "--limit", "4"])
        .prints("  mail    delete  deny           policy_block\n");
    table
        .prints("  mail    read    ran, withheld  prohibited_content")
        .prints("10 receipts (8 calls): 4 denied, 2 ran with the result withheld.")
        .prints("--limit 0");
    let summary = sandbox.run(&["receipts", "--summary", "--json"]).json();
    assert_eq!(
        summary["servers"]["mail"]["read"],
        json!({"receipts": 3, "calls": 2, "denied": 0, "would_deny": 0, "withheld": 1, "masked": 0})
    );
    assert_eq!(summary["reasons"]["policy_block"], 2);
}

#[test]
fn verify_says_where_a_row_was_edited() {
    let sandbox = Sandbox::new();
    session(&sandbox, "files");
    let log = &logs(&sandbox)[0];
    std::fs::write(
        log,
        std::fs::read_to_string(log)
            .unwrap()
            .replacen("deny", "allow", 1),
    )
    .unwrap();
    let place = format!("{}, line 4", log.file_name().unwrap().display());
    sandbox
        .run(&["receipts", "--verify"])
        .exits(1)
        .prints(&place)
        .prints("edited");
    let report = sandbox
        .run(&["receipts", "--verify", "--json"])
        .exits(1)
        .json();
    assert_eq!(
        outline(report["faults"].as_array().unwrap(), &["line"]),
        ["4"]
    );
}

#[test]
fn a_killed_proxy_loses_no_row_and_leaves_an_unsigned_tail() {
    let sandbox = Sandbox::new();
    let mut proxy = start(&sandbox, "files");
    assert_passes(&mut proxy, "read", json!({}));
    let verify = || {
        sandbox
            .run(&["receipts", "--verify"])
            .exits(0)
            .prints("Unsigned tail: 1 receipt")
    };
    verify().prints("still running");
    drop(proxy);
    verify().prints("killed");
    assert_eq!(rows(&sandbox, &[]).len(), 1);
}

#[cfg(unix)]
#[test]
fn a_proxy_that_is_told_to_end_signs_its_end() {
    use rustix::process::{Pid, Signal, kill_process};
    let sandbox = Sandbox::new();
    let mut proxy = start(&sandbox, "files");
    assert_passes(&mut proxy, "read", json!({}));
    kill_process(Pid::from_child(&proxy.child), Signal::TERM).unwrap();
    proxy.wait();
    let report = sandbox
        .run(&["receipts", "--verify", "--json"])
        .exits(0)
        .json();
    assert_eq!(
        outline(&[report], &["receipts", "unsigned_receipts"]),
        ["1 0"]
    );
}

#[test]
fn a_call_whose_row_cannot_be_written_is_refused() {
    let sandbox = Sandbox::new();
    let obstacle = sandbox.write("~/.sunglasses/proxy/receipts", "");
    let mut proxy = start(&sandbox, "files");
    assert_eq!(
        proxy.refused(call(1, "read", json!({})))["data"]["reason_code"],
        "RECEIPT_IO_ERROR"
    );
    std::fs::remove_file(obstacle).unwrap();
    assert_passes(&mut proxy, "read", json!({}));
}

#[test]
fn a_damaged_index_stops_no_call_and_does_not_verify() {
    let sandbox = Sandbox::new();
    session(&sandbox, "files");
    sandbox.write("~/.sunglasses/proxy/receipts/index.json", "");
    session(&sandbox, "files");
    assert_eq!(rows(&sandbox, &[]).len(), 10);
    sandbox
        .run(&["receipts", "--verify"])
        .exits(1)
        .prints("doctor --fix");
}

#[test]
fn a_call_without_a_policy_says_so_and_its_stderr_line_is_protect_mcps() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::start(&sandbox, &["--no-approval"]);
    assert_passes(&mut proxy, "read", json!({}));
    let logged = decisions(&proxy.finish());
    assert_eq!(
        outline(&logged, &["decision", "reason_code"]),
        ["allow observe_mode"]
    );
    sandbox
        .run(&["receipts"])
        .prints("read  allow     no_policy\n");
}

#[test]
fn a_servers_flood_is_counted_in_a_few_rows() {
    let sandbox = Sandbox::new();
    let mut proxy = start(&sandbox, "files");
    for _ in 0..2_000 {
        proxy
            .server
            .send_line(r#"{"jsonrpc":"2.0","method":"notifications/a","params":{"a":NaN}}"#);
    }
    assert_passes(&mut proxy, "read", json!({}));
    proxy.finish();
    assert!(rows(&sandbox, &[]).len() < 50);
    sandbox
        .run(&["receipts"])
        .prints("(1 call): 2000 denied.")
        .prints("(512 more)");
    sandbox
        .run(&["receipts", "--verify"])
        .exits(0)
        .prints("There are receipts since 2");
}

/// A limit on the size of files cuts a write short, as a full disk does.
#[cfg(target_os = "linux")]
#[test]
fn half_a_row_is_taken_back_and_the_chain_goes_on() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
    let sandbox = Sandbox::new();
    let mut command = sandbox.program("sh");
    command.args([
        "-c",
        r#"trap '' XFSZ; exec "$0" proxy --no-approval -- "$1""#,
    ]);
    command
        .arg(env!("CARGO_BIN_EXE_sunglasses"))
        .arg(Proxy::mock());
    let mut proxy = Proxy::launch(command);
    assert_passes(&mut proxy, "read", json!({}));
    let (pid, usual) = (
        Some(Pid::from_child(&proxy.child)),
        getrlimit(Resource::Fsize),
    );
    let current = Some(logs(&sandbox)[0].metadata().unwrap().len() + 50);
    prlimit(pid, Resource::Fsize, Rlimit { current, ..usual }).unwrap();
    assert_eq!(
        proxy.refused(call(1, "read", json!({})))["data"]["reason_code"],
        "RECEIPT_IO_ERROR"
    );
    prlimit(pid, Resource::Fsize, usual).unwrap();
    assert_passes(&mut proxy, "read", json!({}));
    proxy.finish();
    sandbox
        .run(&["receipts", "--verify"])
        .exits(0)
        .prints("2 receipts in 1 file");
}

#[test]
fn follow_prints_rows_as_they_are_written() {
    let sandbox = Sandbox::new();
    let mut proxy = start(&sandbox, "files");
    assert_passes(&mut proxy, "before", json!({}));
    let mut follow = sandbox.command(&["receipts", "--follow", "--json"]);
    let mut follow = follow
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut output = Peer::of(&mut follow);
    // A call that is printed before it has ended is followed by its `result` row.
    let mut next_call = || loop {
        let row = output.receive();
        if row["kind"] == "call" {
            break row;
        }
    };
    let mut rows = vec![next_call()];
    assert_passes(&mut proxy, "after", json!({}));
    rows.push(next_call());
    assert_passes(&mut start(&sandbox, "mail"), "elsewhere", json!({}));
    rows.push(next_call());
    follow.kill().and_then(|()| follow.wait()).unwrap();
    assert_eq!(outline(&rows, &["tool"]), ["before", "after", "elsewhere"]);
}

#[test]
fn the_logs_of_python_sunglasses_are_reported_and_left_alone() {
    let sandbox = Sandbox::new();
    let (name, row) = (
        "0123456789abcdef0123456789abcdef.jsonl",
        "{\"kind\": \"HEADER\", \"seq\": 0}\n",
    );
    let theirs = sandbox.write(&format!("~/.sunglasses/proxy/receipts/{name}"), row);
    session(&sandbox, "files");
    for flag in ["--summary", "--verify"] {
        sandbox
            .run(&["receipts", flag])
            .exits(0)
            .prints("5 receipts")
            .complains(name);
    }
    assert_eq!(std::fs::read_to_string(theirs).unwrap(), row);
}
