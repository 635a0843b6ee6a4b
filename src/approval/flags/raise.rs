//! Finds the flags of one descriptor, in every key and string that it has.

use std::collections::BTreeSet;

use serde_json::Value;

use super::decode::{encoded, is_prose, plain, spaced, unscrambled};
use super::flag::Flag;
use super::patterns::KINDS;
use crate::approval::redaction::MARKER;
use crate::scan::Scanner;
use crate::text::{is_hidden, shortened};

/// How many encodings, one inside another, are undone.
const MAX_LAYERS: usize = 3;
/// How many characters a flag quotes.
const MAX_QUOTE: usize = 160;

/// The flags for a descriptor, or for instructions as a JSON string. `foreign_tools` are the
/// tools of other approved servers, each with its server's label; `own_tools` are this server's.
pub fn flags(
    value: &Value,
    own_tools: &BTreeSet<&str>,
    foreign_tools: &[(String, String)],
    scanner: &Scanner,
) -> BTreeSet<Flag> {
    let mut flags = BTreeSet::new();
    for (tool, server) in foreign_tools {
        if value["name"] == **tool {
            flags.insert(Flag::SharedName {
                server: server.clone(),
            });
        }
    }
    if value["name"].as_str().is_some_and(mixes_alphabets) {
        flags.insert(Flag::LookAlikeName);
    }
    let mut names = BTreeSet::new();
    // A tool may say how it is to be used, and a server's instructions how any of its tools are.
    let is_own = |tool: &str| match value["name"].as_str() {
        Some(name) => name.eq_ignore_ascii_case(tool),
        None => own_tools.contains(tool),
    };
    let reader = Reader {
        is_own: &is_own,
        scanner,
    };

    each_string(value, &mut |text| {
        if text.contains(MARKER) {
            flags.insert(Flag::Credential);
        }
        if hides_characters(text) {
            flags.insert(Flag::HiddenCharacters);
        }
        if text
            .split(|c: char| !c.is_whitespace())
            .any(|gap| gap.len() > 120 || gap.matches('\n').count() > 8)
        {
            flags.insert(Flag::Padding);
        }
        let text = scanner.mask(text);
        reader.read(&text, MAX_LAYERS, &mut flags);
        let text = plain(&text);
        names.extend(tool_names(&text).map(str::to_owned));
    });
    for (tool, server) in foreign_tools {
        if names.contains(tool) && !own_tools.contains(tool.as_str()) {
            flags.insert(Flag::ForeignTool {
                tool: tool.clone(),
                server: server.clone(),
            });
        }
    }
    flags
}

struct Reader<'a> {
    is_own: &'a dyn Fn(&str) -> bool,
    scanner: &'a Scanner,
}

impl Reader<'_> {
    /// Adds the flags for the wording of `text`, and for up to `layers` of encoding inside it.
    fn read(&self, text: &str, layers: usize, flags: &mut BTreeSet<Flag>) {
        let words = plain(text);
        let spaced = spaced(&words);
        for kind in KINDS.iter() {
            let mut readings = std::iter::once(&words).chain(&spaced);
            let found = readings.find_map(|reading| kind.find(reading, self.is_own));
            flags.extend(found.map(|found| Flag::Steering(&kind.meaning, self.quote(&found))));
        }
        if layers == 0 {
            return;
        }
        for (encoding, decoded) in encoded(text).chain(unscrambled(text)) {
            let decoded = self.scanner.mask(&decoded);
            let mut inside = BTreeSet::new();
            self.read(&decoded, layers - 1, &mut inside);
            if is_prose(&decoded) || !inside.is_empty() {
                flags.insert(Flag::Encoded(encoding, self.quote(&plain(&decoded))));
            }
            flags.append(&mut inside);
        }
    }

    /// Undoing a disguise can bring out a credential, so what is quoted is masked again.
    fn quote(&self, words: &str) -> String {
        shortened(&self.scanner.mask(words), MAX_QUOTE).into_owned()
    }
}

/// The words of `text` that could name a tool, as they are or behind a client's prefix such as
/// `mcp__mail__`. An everyday word, such as `search`, would be found everywhere, so it is none.
fn tool_names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
        .flat_map(|word| {
            let prefixes = if word.starts_with("mcp_") { 6 } else { 0 };
            std::iter::successors(Some(word), |rest| Some(rest.split_once('_')?.1))
                .take(1 + prefixes)
        })
        .filter(|name| name.contains(['_', '-']))
}

/// Whether one word has both Latin letters and the Greek or Cyrillic ones that can pass for them.
fn mixes_alphabets(name: &str) -> bool {
    name.split(|c: char| !c.is_alphabetic()).any(|word| {
        word.contains(|c: char| c.is_ascii())
            && word.contains(|c| matches!(c, '\u{370}'..='\u{52f}'))
    })
}

/// Line breaks and tabs are layout, and one joiner or selector belongs to the emoji or letter
/// before it. Any other hidden character has no honest use here.
fn hides_characters(text: &str) -> bool {
    let mut before = [' ', ' '];
    text.chars().any(|c| {
        let is_attached = match (before, c) {
            ([base, '\u{fe0f}'], '\u{200d}')
            | ([_, base], '\u{200c}' | '\u{200d}' | '\u{fe0f}') => {
                !base.is_ascii() && !is_hidden(base)
            }
            _ => false,
        };
        before = [before[1], c];
        is_hidden(c) && !matches!(c, '\n' | '\r' | '\t') && !is_attached
    })
}

fn each_string(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| each_string(item, visit)),
        Value::Object(members) => members.iter().for_each(|(key, member)| {
            visit(key);
            each_string(member, visit);
        }),
        _ => {}
    }
}
