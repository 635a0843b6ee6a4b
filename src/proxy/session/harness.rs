//! A session with its books in memory, for property tests and fuzzing.

use serde_json::Value;

use super::*;
use crate::approval::{Capture, Pins};
use crate::policy::{Call, Policy, Verdict};
use crate::proxy::refusal::Finding;
use crate::wire::content;

#[derive(Default)]
pub struct MemoryBooks {
    pub new_pins: Option<Option<Pins>>,
    pub captures: Vec<Capture>,
}

pub struct Harness(pub Session<MemoryBooks>);

impl Harness {
    pub fn new(options: ProxyOptions) -> Harness {
        Harness(Session::new(
            Settings {
                options,
                ..Settings::default()
            },
            Arc::new(Scanner::new()),
            MemoryBooks::default(),
        ))
    }

    /// What comes out, and for whom, when `from` sends `line`.
    pub fn feed(&mut self, from: Side, line: &[u8]) -> Vec<(Side, Vec<u8>)> {
        let (line, mut out) = ([line, b"\n"].concat(), Vec::new());
        self.0.receive(from, Frame::Line(&line), &mut out);
        out.into_iter()
            .map(|output| (output.to, output.line.into_owned()))
            .collect()
    }
}

/// Feeds arbitrary lines to a session, from either side in turn, and checks all that comes out with
/// another parser: it is one line of JSON, and no string in it that the peer did not send itself
/// holds a credential.
pub fn check_lines(data: &[u8]) {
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
    let mut harness = Harness::new(ProxyOptions {
        no_approval: true,
        ..ProxyOptions::default()
    });
    for (from, line) in [Side::Client, Side::Server]
        .into_iter()
        .cycle()
        .zip(data.split(|byte| *byte == b'\n'))
    {
        for (to, output) in harness.feed(from, line) {
            assert!(
                output.ends_with(b"\n")
                    && !content(&output).iter().any(|byte| b"\r\n".contains(byte))
            );
            // `Value` takes less than JSON allows, so the syntax is checked without it.
            serde_json::from_slice::<&serde_json::value::RawValue>(&output)
                .expect("the output is JSON");
            if let Ok(value) = serde_json::from_slice(&output) {
                assert!(to == from || is_clean(&value, &harness.0.scanner));
            }
        }
    }
}

impl Books for MemoryBooks {
    fn changed_pins(&mut self) -> Option<Option<Pins>> {
        self.new_pins.take()
    }

    fn keep_capture(&mut self, _: &str, capture: &Capture) -> Result<(), String> {
        self.captures.push(capture.clone());
        Ok(())
    }

    fn keep_instructions(&mut self, _: &str, _: &str) {}

    fn fingerprints(&mut self, digests: &[[u8; 32]]) -> Vec<Option<String>> {
        (0..digests.len())
            .map(|index| Some(index.to_string()))
            .collect()
    }

    fn raise(&mut self, _: &[Finding], _: Option<&str>) {}

    fn reload_policy(&mut self) -> bool {
        false
    }

    fn policy(&self) -> Option<&Policy> {
        None
    }

    fn judge(&mut self, _: &Call<'_>) -> Result<Verdict, String> {
        Ok(Verdict::default())
    }

    fn record(&mut self, _: &Decision<'_>) -> Result<(), String> {
        Ok(())
    }

    fn note(&mut self, _: &str) {}
}
