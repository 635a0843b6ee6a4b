//! Shows some entries of a config with their secrets hidden. The result is never saved.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use super::document::Document;
use super::splice::{self, Splice};
use super::syntax::Syntax;
use super::tree::{Kind, Node};
use super::{lines, spell};

/// What stands for hidden text.
pub const MASK: &str = "****";

/// How many lines are kept on each side of an entry. It is one more than a diff shows, so that
/// entries which are far apart fall into separate hunks.
const CONTEXT: usize = 4;

/// Decides what to show for some scalars.
pub type Choose<'c> = dyn Fn(&Place, &[String]) -> Vec<String> + 'c;

/// Where scalars stand.
#[derive(Default)]
pub struct Place<'d> {
    /// The keys from the top of the file.
    pub keys: Vec<&'d str>,
    /// Whether a YAML anchor may carry them to any other place.
    pub tied: bool,
}

impl Document<'_> {
    /// The numbered lines of `entries` and a few lines around each, of which only the indentation,
    /// the brackets and the keys that lead to the entries are shown.
    ///
    /// `choose` gets each list's scalars together and each other scalar alone, and returns what to
    /// show in their place. Only the marker of a comment is shown, since it may hold anything.
    pub fn excerpt(&self, entries: &[&Node], choose: &Choose<'_>) -> Vec<(usize, String)> {
        let entries: HashSet<*const ()> = entries.iter().map(|node| address(node)).collect();
        let mut shown = Vec::new();
        self.collect(
            &self.root,
            &entries,
            &mut Place::default(),
            choose,
            &mut shown,
        );
        shown.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        shown.push((self.text.len()..self.text.len(), String::new()));

        let ending = if self.text.contains('\n') { '\n' } else { '\r' };
        let (mut lines, mut number, mut at) = (Vec::<(usize, String)>::new(), 1, 0);
        let mut append = |number, text: &str| match lines.last_mut() {
            Some((last, line)) if *last == number => *line += text,
            _ => lines.push((number, text.to_owned())),
        };
        for (range, text) in shown {
            // In TOML, a key that leads to an entry can be a part of the entry's header.
            let Some(gap) = self.text.get(at..range.start) else {
                continue;
            };
            let breaks = gap.matches(ending).count();
            for (index, line) in gap.split(ending).enumerate() {
                if index <= CONTEXT || breaks - index <= CONTEXT {
                    append(number + index, &outline(line));
                }
            }
            number += breaks;
            for (index, line) in text.split(ending).enumerate() {
                append(number + index, line.trim_end_matches('\r'));
            }
            number += text.matches(ending).count();
            at = range.end;
        }
        lines.pop_if(|(_, line)| line.is_empty());
        lines
    }

    /// Adds to `shown` each of the `entries` that is below `node`, and the keys that lead to it.
    fn collect<'d>(
        &self,
        node: &'d Node,
        entries: &HashSet<*const ()>,
        place: &mut Place<'d>,
        choose: &Choose<'_>,
        shown: &mut Vec<Splice>,
    ) {
        for child in node.children() {
            let before = shown.len();
            place.keys.push(&child.key);
            match entries.contains(&address(&child.node)) {
                true => shown.extend(self.redact(&child.node, place, choose)),
                false => self.collect(&child.node, entries, place, choose, shown),
            }
            place.keys.pop();
            if shown.len() > before {
                shown.push((
                    child.key_span.clone(),
                    self.text[child.key_span.clone()].to_owned(),
                ));
            }
        }
    }

    /// Each piece of an entry's text, and what to show for it.
    fn redact<'d>(
        &self,
        entry: &'d Node,
        place: &mut Place<'d>,
        choose: &Choose<'_>,
    ) -> Vec<Splice> {
        let mut splices = Vec::new();
        visit(entry, place, &mut |place, nodes| {
            let words: Vec<String> = nodes.iter().filter_map(|node| node.word()).collect();
            for ((node, word), shown) in nodes.iter().zip(&words).zip(choose(place, &words)) {
                if shown != *word {
                    splices.push(self.cover(node.span.clone(), &spell::quoted(&shown), ""));
                }
            }
        });
        let mut spans = Vec::new();
        spans_of_words(entry, &mut spans);
        spans.retain(|span| !span.is_empty());
        spans.sort_by_key(|span| span.start);
        let redact_piece = |piece: Range<usize>| {
            let is_inside = |range: &Range<usize>| piece.contains(&range.start);
            let mut own: Vec<Splice> = splices
                .iter()
                .filter(|(range, _)| is_inside(range))
                .cloned()
                .collect();
            let mut at = piece.start;
            for span in spans
                .iter()
                .filter(|span| is_inside(span))
                .chain([&(piece.end..piece.end)])
            {
                self.hide_comments(at..span.start.max(at), &mut own);
                at = at.max(span.end);
            }
            let text = splice::apply(self.text, piece.clone(), &mut own);
            (piece, text.unwrap_or_else(|| MASK.to_owned()))
        };
        self.pieces(entry).into_iter().map(redact_piece).collect()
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

fn address(node: &Node) -> *const () {
    std::ptr::from_ref(node).cast()
}

/// The indentation and punctuation with which `line` starts, and an ellipsis for anything more.
fn outline(line: &str) -> String {
    let line = line.trim_end_matches('\r');
    let is_layout = |byte: &u8| b" \t{}[],:=.-".contains(byte);
    let (layout, rest) = line.split_at(line.bytes().take(80).take_while(is_layout).count());
    [layout, if rest.is_empty() { "" } else { "…" }].concat()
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
