//! The values that this proxy has masked, kept in memory while it runs.
//!
//! Many values are recognised by the lines around them. A diff or the tail of a file can show one
//! without those lines, and only having seen it before then tells what it is.

use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};

use crate::wire::{Hit, Message};

/// Past this many bytes, the earlier values are forgotten.
const MAX_BYTES: usize = 1 << 20;
/// Of a value with several lines, such as a private key, each piece this long is remembered too.
const SHORTEST_PIECE: usize = 12;

#[derive(Default)]
pub struct MaskedValues {
    /// By each value as JSON spells it, the hit that found it.
    hits: BTreeMap<String, Hit>,
    bytes: usize,
    /// Built when it is needed, and again after a change.
    searcher: Option<AhoCorasick>,
}

impl MaskedValues {
    pub fn remember(&mut self, message: &Message<'_>, hit: &Hit) {
        let spelling = hit
            .cut
            .clone()
            .and_then(|cut| str::from_utf8(&message.bytes()[cut]).ok());
        let Some(spelling) = spelling.filter(|spelling| !self.hits.contains_key(*spelling)) else {
            return;
        };
        let lines = spelling
            .split("\\n")
            .filter(|line| line.len() < spelling.len());
        let pieces = lines.map(|line| {
            line.trim_end_matches('\\')
                .trim_end_matches("\\r")
                .trim_start_matches([' ', '+', '-'])
        });
        let is_plain = |piece: &&str| piece.len() >= SHORTEST_PIECE && !piece.contains(['\\', ' ']);
        for text in pieces.filter(is_plain).chain([spelling]) {
            self.bytes += text.len();
            self.hits.insert(text.to_owned(), hit.clone());
        }
        self.searcher = None;
    }

    /// Makes room, between two messages.
    pub fn trim(&mut self) {
        if self.bytes > MAX_BYTES {
            *self = MaskedValues::default();
        }
    }

    /// Where the values stand in `range` of `message`, each with the hit that first found it.
    pub fn find<'a>(
        &'a mut self,
        message: &'a Message<'_>,
        range: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, &'a Hit)> {
        if self.searcher.is_none() && !self.hits.is_empty() {
            let mut builder = AhoCorasick::builder();
            builder
                .match_kind(MatchKind::LeftmostLongest)
                .kind(Some(AhoCorasickKind::ContiguousNFA));
            self.searcher = builder.build(self.hits.keys()).ok();
        }
        let (line, hits) = (message.bytes(), &self.hits);
        let input = Input::new(line).range(range);
        let found = self
            .searcher
            .iter()
            .flat_map(move |searcher| searcher.find_iter(input.clone()));
        // The `n` of an escaped line break starts no value.
        let is_escaped = move |at: usize| {
            line[..at]
                .iter()
                .rev()
                .take_while(|byte| **byte == b'\\')
                .count()
                % 2
                == 1
        };
        found
            .filter(move |found| !is_escaped(found.start()))
            .filter_map(move |found| {
                Some((
                    found.range(),
                    hits.get(str::from_utf8(&line[found.range()]).ok()?)?,
                ))
            })
    }

    pub fn values(&self) -> impl Iterator<Item = String> {
        self.hits.keys().filter_map(|spelling| decode(spelling))
    }
}

/// The text that a part of a JSON string stands for.
pub fn decode(spelling: &str) -> Option<String> {
    serde_json::from_str(&format!("\"{spelling}\"")).ok()
}
