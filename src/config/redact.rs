//! Gives the text of a config with values and comments hidden, for showing and never for saving.

use std::ops::Range;

use super::document::Document;
use super::splice::{self, Splice};
use super::syntax::Syntax;
use super::tree::{Kind, Node};
use super::{lines, spell};

/// What stands for hidden text.
pub const MASK: &str = "****";

/// Where scalars stand.
#[derive(Default)]
pub struct Place<'d> {
    /// The keys from the top of the file.
    pub keys: Vec<&'d str>,
    /// Whether a YAML anchor may carry them to any other place.
    pub tied: bool,
}

impl Document<'_> {
    /// `choose` gets each list's scalars together and each other scalar alone, and gives what to
    /// show. Of a comment only the marker is left, since nothing tells what its words are.
    pub fn redact(&self, choose: &impl Fn(&Place, &[String]) -> Vec<String>) -> String {
        let mut splices = Vec::new();
        visit(&self.root, &mut Place::default(), &mut |place, nodes| {
            let words: Vec<String> = nodes.iter().filter_map(|node| node.word()).collect();
            for ((node, word), shown) in nodes.iter().zip(&words).zip(choose(place, &words)) {
                if shown != *word {
                    splices.push(self.cover(node.span.clone(), &spell::quoted(&shown), ""));
                }
            }
        });
        let mut spans = Vec::new();
        spans_of_words(&self.root, &mut spans);
        spans.retain(|span| !span.is_empty());
        spans.sort_by_key(|span| span.start);
        spans.push(self.text.len()..self.text.len());
        let mut at = 0;
        for span in spans {
            self.hide_comments(at..span.start.max(at), &mut splices);
            at = at.max(span.end);
        }
        splice::apply(self.text, 0..self.text.len(), &mut splices).unwrap_or_default()
    }

    /// `gap` has no key or scalar in it, so each marker in it starts a comment.
    fn hide_comments(&self, mut gap: Range<usize>, splices: &mut Vec<Splice>) {
        let marker = if self.syntax == Syntax::Json {
            '/'
        } else {
            '#'
        };
        let text = &self.text[..gap.end];
        while let Some(found) = text[gap.start..].find(marker) {
            let start = gap.start + found;
            let (open, close, end) = match text[start..].strip_prefix("/*") {
                Some(rest) => (
                    "/*",
                    " */",
                    rest.find("*/").map_or(gap.end, |at| start + at + 4),
                ),
                None if marker == '/' => ("//", "", lines::end(text, start)),
                None => ("#", "", lines::end(text, start)),
            };
            splices.push(self.cover(start..end, &format!("{open} {MASK}"), close));
            gap.start = end;
        }
    }

    /// The line breaks stay, so that line numbers do.
    fn cover(&self, range: Range<usize>, before: &str, after: &str) -> Splice {
        let breaks = "\n".repeat(self.text[range.clone()].matches('\n').count());
        (range, [before, &breaks, after].concat())
    }
}

fn visit<'d>(node: &'d Node, place: &mut Place<'d>, each: &mut dyn FnMut(&Place, &[&Node])) {
    let was_tied = place.tied;
    place.tied |= node.tied;
    match &node.kind {
        Kind::Map(members) => {
            for member in members {
                place.keys.push(&member.key);
                visit(&member.node, place, each);
                place.keys.pop();
            }
        }
        Kind::List(items) => {
            let is_plain =
                |node: &&Node| matches!(node.kind, Kind::Text(_) | Kind::Other(_)) && !node.tied;
            let (scalars, rest): (Vec<&Node>, Vec<&Node>) =
                items.iter().map(|item| &item.node).partition(is_plain);
            each(place, &scalars);
            rest.into_iter().for_each(|node| visit(node, place, each));
        }
        _ => each(place, &[node]),
    }
    place.tied = was_tied;
}

fn spans_of_words(node: &Node, spans: &mut Vec<Range<usize>>) {
    if matches!(node.kind, Kind::Text(_) | Kind::Other(_)) {
        spans.push(node.span.clone());
    }
    for child in node.children() {
        spans.push(child.key_span.clone());
        spans_of_words(&child.node, spans);
    }
}
