//! Finds the literals that need not start a long word: anchors inside a token, the anchors of a
//! user's rules, and the secrets of the environment.

use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};

use super::rule::{self, Rule};

/// Only this much of a literal goes into the automaton, so that a long secret does not make it
/// slow to build.
const PREFIX: usize = 12;
/// Shorter text is not searched for the built-in literals. No format with one is as short.
const SHORTEST_BUILT_IN: usize = 27;

/// How the ports of PostgreSQL, its poolers and its hosted forms start.
const DATABASE_PORTS: [&str; 4] = [":543", ":6432:", ":6543:", ":*:"];

pub(super) enum Meaning<'s> {
    Anchor(&'s Rule),
    Secret,
    /// The scheme of an `Authorization` header, whose name may be out of sight.
    Bearer,
    /// The port of a line of `.pgpass`.
    DatabasePort,
}

#[derive(Default)]
pub(super) struct Literals {
    /// The user's rules.
    rules: Vec<Rule>,
    /// The literals that are not built in. An anchor has the index of its rule.
    added: Vec<(String, Option<usize>)>,
    automaton: OnceLock<AhoCorasick>,
}

impl Literals {
    pub fn add_rule(&mut self, rule: Rule, anchors: &[String]) {
        for anchor in anchors {
            self.add(anchor, Some(self.rules.len()));
        }
        self.rules.push(rule);
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub fn add_secret(&mut self, secret: &str) {
        self.add(secret, None);
    }

    fn add(&mut self, literal: &str, rule: Option<usize>) {
        self.added.push((literal.to_owned(), rule));
        self.automaton.take();
    }

    fn all(&self) -> impl Iterator<Item = (&[u8], Meaning<'_>)> {
        let added = self.added.iter().map(|(literal, rule)| {
            let meaning = rule.map_or(Meaning::Secret, |rule| Meaning::Anchor(&self.rules[rule]));
            (literal.as_bytes(), meaning)
        });
        let anchors =
            rule::inner_anchors().map(|(anchor, rule)| (anchor.as_bytes(), Meaning::Anchor(rule)));
        added
            .chain(anchors)
            .chain([(&b"Bearer "[..], Meaning::Bearer)])
            .chain(DATABASE_PORTS.map(|port| (port.as_bytes(), Meaning::DatabasePort)))
    }

    /// Visits each literal in `text`, overlapping ones too.
    pub fn find<'s>(&'s self, text: &[u8], mut visit: impl FnMut(Range<usize>, Meaning<'s>)) {
        if self.added.is_empty() && text.len() < SHORTEST_BUILT_IN {
            return;
        }
        // With few literals and leftmost matching, the library searches with vector instructions.
        let automaton = self.automaton.get_or_init(|| {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostFirst)
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .build(
                    self.all()
                        .map(|(literal, _)| &literal[..literal.len().min(PREFIX)]),
                )
                .expect("the literals are too short to overflow the automaton")
        });
        let mut from = 0;
        while let Some(found) = automaton.find(Input::new(text).range(from..)) {
            let at = found.start();
            for (literal, meaning) in self.all() {
                if literal[0] == text[at] && text[at..].starts_with(literal) {
                    visit(at..at + literal.len(), meaning);
                }
            }
            from = at + 1;
        }
    }
}
