//! `receipts --otlp`, against a collector that the test holds. tests/interop/otlp.test.mjs decodes
//! the payloads with the official definitions.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};

use crate::policy::assert_passes;
use crate::support::{Proxy, Run, Sandbox, eventually, spawn_piped};

struct Collector(TcpListener);

impl Collector {
    fn new() -> Collector {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Collector(listener)
    }

    fn exporter(&self, sandbox: &Sandbox, more: &[&str]) -> Command {
        let url = format!("http://{}/base", self.0.local_addr().unwrap());
        let mut command = sandbox.command(&[&["receipts", "--otlp", &url], more].concat());
        command.env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
        command
    }

    /// Answers one request with `status` and `body`, and returns the bodies of its records.
    fn answer(&self, status: &str, body: &str) -> Vec<String> {
        let (stream, _) = eventually("a request", || self.0.accept().ok());
        stream.set_nonblocking(false).unwrap();
        let mut reader = BufReader::new(&stream);
        let head = reader.by_ref().lines().map(Result::unwrap);
        let head = Vec::from_iter(head.take_while(|line| !line.is_empty()));
        assert_eq!(head[0], "POST /base/v1/logs HTTP/1.1");
        let length = head
            .iter()
            .find_map(|it| it.strip_prefix("content-length: "));
        let request: Value =
            serde_json::from_reader(reader.take(length.unwrap().parse().unwrap())).unwrap();
        let response = format!("HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{body}");
        (&stream).write_all(response.as_bytes()).unwrap();
        let records = request["resourceLogs"][0]["scopeLogs"][0]["logRecords"].as_array();
        let text = |record: &Value| record["body"]["stringValue"].as_str().unwrap().to_owned();
        records.unwrap().iter().map(text).collect()
    }

    /// Runs the exporter once, with one answer for each request.
    fn run(&self, sandbox: &Sandbox, answers: &[(&str, &str)]) -> (Run, Vec<Vec<String>>) {
        let child = spawn_piped(&mut self.exporter(sandbox, &[]));
        let batches = answers
            .iter()
            .map(|(status, body)| self.answer(status, body));
        let batches = batches.collect();
        (child.wait_with_output().unwrap().into(), batches)
    }
}

fn call_tools(sandbox: &Sandbox, tools: impl Iterator<Item = usize>) -> Vec<String> {
    let mut proxy = Proxy::ungated(sandbox, &[]);
    let bodies = tools.map(|tool| {
        assert_passes(&mut proxy, &tool.to_string(), json!({}));
        format!("tools/call {tool}")
    });
    let bodies = bodies.collect();
    proxy.finish();
    bodies
}

#[test]
fn an_export_resumes_after_the_last_batch_that_was_taken() {
    let (sandbox, collector) = (Sandbox::new(), Collector::new());
    let made = call_tools(&sandbox, 0..300);
    let (run, first) = collector.run(&sandbox, &[("200 OK", "{}"), ("503 Busy", "")]);
    run.exits(1).complains("503");
    for refusal in [
        ("200 OK", "<html>Sign in"),
        ("401 No", ""),
        ("307 Moved", ""),
    ] {
        collector.run(&sandbox, &[refusal]).0.exits(1);
    }
    let (run, second) = collector.run(&sandbox, &[("200 OK", "")]);
    run.exits(0);
    assert_eq!([&first[0][..], &second[0]].concat(), made);
    collector.run(&sandbox, &[]).0.exits(0).prints("Sent 0");

    call_tools(&sandbox, 0..2);
    let partly = r#"{"partialSuccess": {"rejectedLogRecords": "1"}}"#;
    let (run, _) = collector.run(&sandbox, &[("200 OK", partly)]);
    run.exits(1).complains("rejected 1");
}

#[test]
fn follow_tries_again_until_the_collector_is_back() {
    let (sandbox, collector) = (Sandbox::new(), Collector::new());
    let mut made = call_tools(&sandbox, 0..1);
    let mut follower = spawn_piped(&mut collector.exporter(&sandbox, &["--follow"]));
    eventually("a request", || collector.0.accept().ok());
    made.extend(call_tools(&sandbox, 1..2));
    let mut received = Vec::new();
    while !made.iter().all(|body| received.contains(body)) {
        received.extend(collector.answer("200 OK", "{}"));
    }
    follower.kill().and_then(|()| follower.wait()).unwrap();
}

#[test]
fn a_bad_setting_is_named_without_its_value() {
    let (sandbox, collector) = (Sandbox::new(), Collector::new());
    for name in ["HEADERS", "TIMEOUT", "LOGS_PROTOCOL", "COMPRESSION"] {
        let name = format!("OTEL_EXPORTER_OTLP_{name}");
        let mut exporter = collector.exporter(&sandbox, &[]);
        let run = Run::from(exporter.env(&name, "private").output().unwrap());
        assert!(!run.exits(2).complains(&name).stderr.contains("private"));
    }
    // The scratch home has no receipts, so nothing could be sent in any case.
    let unnamed = sandbox.run(&["receipts", "--otlp"]);
    unnamed.exits(2).complains("no collector is named");
}
