//! A session with its stores in memory, for property tests and fuzzing.

use std::sync::Arc;

use serde_json::Value;

use super::conversation::Session;
use super::intake::split;
use super::output::Outputs;
use crate::guard::{MemoryStores, Pipeline, Settings};
use crate::policy::PolicyEngine;
use crate::proxy_args::ProxyOptions;
use crate::scan::Scanner;
use crate::wire::{Frame, Side, content};

/// How often the policy lets the tool `limited` be called.
pub const LIMIT: usize = 2;

pub struct Harness(pub Session<MemoryStores>);

impl Harness {
    /// The session has a policy with a rule of each kind.
    pub fn new(options: ProxyOptions) -> Harness {
        let policy = serde_json::json!({"tools": {
            "blocked": {"block": true, "hide": true},
            "limited": {"rate_limit": format!("{LIMIT}/hour")},
            "*": {"arguments": {"force": {"absent": true}}},
        }});
        let policy = Some(PolicyEngine::for_tests(&policy.to_string()));
        let settings = Settings {
            options,
            ..Settings::default()
        };
        let pipeline = Pipeline::new(settings, Arc::new(Scanner::new()), policy);
        Harness(Session::new(pipeline, MemoryStores::default()))
    }

    /// What comes out, and for whom, when `from` sends `line`.
    pub fn feed(&mut self, from: Side, line: &[u8]) -> Vec<(Side, Vec<u8>)> {
        let (line, mut out) = ([line, b"\n"].concat(), Vec::new());
        split(Frame::Line(&line)).for_each(|part| self.0.receive(from, part, &mut out));
        lines(out)
    }

    /// Makes the stores wait, or lets them catch up. Returns what comes out.
    pub fn set_busy(&mut self, is_busy: bool) -> Vec<(Side, Vec<u8>)> {
        let mut out = Vec::new();
        self.0.stores().is_busy = is_busy;
        self.0.resume(&mut out);
        lines(out)
    }
}

fn lines(out: Outputs<'_>) -> Vec<(Side, Vec<u8>)> {
    out.into_iter()
        .map(|output| (output.to, output.line.into_owned()))
        .collect()
}

/// Feeds arbitrary lines to a session, from either side in turn, and checks all that comes out with
/// another parser. It must be one line of JSON, hold no credential that its receiver did not send
/// itself, and be no call that the policy denies. An empty line makes the stores wait or catch up.
pub fn check_lines(data: &[u8]) {
    let mut harness = Harness::new(ProxyOptions {
        no_approval: true,
        enforce: true,
        ..ProxyOptions::default()
    });
    let (scanner, mut limited_calls) = (Scanner::new(), 0);
    let senders = [Side::Client, Side::Server].into_iter().cycle();
    for (from, line) in senders.zip(data.split(|byte| *byte == b'\n')) {
        let is_busy = harness.0.stores().is_busy;
        let outputs = match line.is_empty() {
            true => harness.set_busy(!is_busy),
            false => harness.feed(from, line),
        };
        for (to, output) in outputs {
            assert!(
                output.ends_with(b"\n")
                    && !content(&output).iter().any(|byte| b"\r\n".contains(byte))
            );
            // `Value` takes less than JSON allows, so the syntax is checked without it.
            serde_json::from_slice::<&serde_json::value::RawValue>(&output)
                .expect("the output is JSON");
            let Ok(value) = serde_json::from_slice::<Value>(&output) else {
                continue;
            };
            if to == Side::Server && value["method"] == "tools/call" {
                let (tool, arguments) = (&value["params"]["name"], &value["params"]["arguments"]);
                limited_calls +=
                    usize::from(tool == "limited" && value["params"].get("_meta").is_none());
                assert!(tool != "blocked" && limited_calls <= LIMIT);
                assert!(tool == "limited" || arguments["force"].is_null());
            }
            // A refusal can repeat what its receiver sent, at once or after a wait.
            assert!(
                to == from
                    || line.is_empty() && value.get("error").is_some()
                    || is_clean(&value, &scanner)
            );
        }
    }
}

fn is_clean(value: &Value, scanner: &Scanner) -> bool {
    match value {
        Value::String(text) => scanner.scan(text).is_empty(),
        Value::Array(items) => items.iter().all(|item| is_clean(item, scanner)),
        Value::Object(members) => members.iter().all(|(key, member)| {
            ["nextCursor", "cursor", "requestState"].contains(&key.as_str())
                || (scanner.scan(key).is_empty() && is_clean(member, scanner))
        }),
        _ => true,
    }
}
