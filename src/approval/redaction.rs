//! Takes the credentials out of a descriptor, before it is hashed, stored, shown or passed on.

use aho_corasick::{AhoCorasick, MatchKind};
use jiter::{Jiter, JiterError, Peek};
use serde_json::{Map, Value};

use crate::scan::{Document, Finding, Scanner};

pub const MARKER: &str = "[REDACTED]";

/// The JSON text `json` with a marker in place of each credential in its strings and keys, if it
/// has any. Each string is judged with the members around it, as it is in any message.
pub fn redacted(json: &str, scanner: &Scanner) -> Option<Value> {
    let mut search = Search {
        jiter: Jiter::new(json.as_bytes()),
        document: Document::new(json.as_bytes()),
        keys: Vec::new(),
        secrets: Vec::new(),
        scanner,
    };
    let peek = search.jiter.peek().ok()?;
    search.value(peek).ok()?;
    let mut secrets = search.secrets;
    secrets.sort();
    secrets.dedup();
    if secrets.is_empty() {
        return None;
    }
    let searcher = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .build(&secrets)
        .ok()?;
    let markers = vec![MARKER; secrets.len()];
    Some(replace(serde_json::from_str(json).ok()?, &|text| {
        searcher.replace_all(text, &markers)
    }))
}

struct Search<'a> {
    jiter: Jiter<'a>,
    document: Document<'a>,
    keys: Vec<String>,
    secrets: Vec<String>,
    scanner: &'a Scanner,
}

impl Search<'_> {
    fn value(&mut self, peek: Peek) -> Result<(), JiterError> {
        let (start, mut found) = (self.jiter.current_index(), Vec::new());
        match peek {
            Peek::String => {
                let (text, keys) = (
                    self.jiter.known_str()?,
                    self.keys.iter().rev().map(String::as_str),
                );
                self.scanner
                    .scan_string(&mut self.document, start, keys, text, &mut found);
                self.secrets.extend(values_in(text, &found));
            }
            Peek::Array => {
                let mut next = self.jiter.known_array()?;
                while let Some(peek) = next {
                    self.value(peek)?;
                    next = self.jiter.array_step()?;
                }
            }
            Peek::Object => {
                let mut next = self.jiter.known_object()?.map(str::to_owned);
                while let Some(key) = next {
                    self.secrets
                        .extend(values_in(&key, &self.scanner.scan(&key)));
                    self.keys.push(key);
                    let peek = self.jiter.peek()?;
                    self.value(peek)?;
                    self.keys.pop();
                    next = self.jiter.next_key()?.map(str::to_owned);
                }
            }
            _ => self.jiter.known_skip(peek)?,
        }
        Ok(())
    }
}

fn values_in(text: &str, found: &[Finding]) -> Vec<String> {
    let extents = Finding::extents(found).into_iter();
    let values = extents
        .map(|at| &text[text.floor_char_boundary(at.start)..text.ceil_char_boundary(at.end)]);
    values
        .filter(|value| !value.is_empty())
        .map(str::to_owned)
        .collect()
}

fn replace(value: Value, redact: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => redact(&text).into(),
        Value::Array(items) => items
            .into_iter()
            .map(|item| replace(item, redact))
            .collect(),
        Value::Object(members) => {
            let mut copy = Map::new();
            for (key, member) in members {
                // Two redacted keys must not become one, or a member would be lost.
                let mut shown = redact(&key);
                if shown != key {
                    shown += &format!(" #{}", copy.len() + 1);
                }
                copy.insert(shown, replace(member, redact));
            }
            copy.into()
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_known_by_its_shape_the_members_around_it_or_the_environment() {
        let [shaped, shapeless, own] = [
            ["AKIA", "Q7ZL3MX5R2TW6NVB"],
            ["Zk3Jd8Qw1X", "c7Vb5Nm2Lp"],
            ["q8Zr2LmX", "7vKp4TnB"],
        ]
        .map(|parts| parts.concat());
        let scanner = Scanner::new().with_environment([("MY_TOKEN", own.as_str())]);
        let descriptor = |shaped: &str, shapeless: &str, own: &str| json!({"a": format!("use {shaped} or {own}, not {shapeless}"), "password": {"type": "string", "default": shapeless}});
        let json = descriptor(&shaped, &shapeless, &own).to_string();
        assert_eq!(
            redacted(&json, &scanner),
            Some(descriptor(MARKER, MARKER, MARKER))
        );
        assert_eq!(
            redacted(&json!({"a": shapeless}).to_string(), &scanner),
            None
        );
    }
}
