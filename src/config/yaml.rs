//! Reads YAML into the tree. The parser counts characters and lets some ranges run on over
//! comments, so only the starts of its events are relied on.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use saphyr_parser::{BufferedInput, Event, Marker, Parser, ScalarStyle};

use super::error::{MAX_DEPTH, ParseError};
use super::filter::{Children, LeftOut, Want};
use super::lines;
use super::syntax::Syntax;
use super::tree::{Child, Kind, Layout, Node};

struct Reader<'t, 'l> {
    text: &'t str,
    events: Parser<'t, BufferedInput<std::str::Chars<'t>>>,
    /// The index and the byte offset of the character that was last looked up.
    last_marker: Cell<(usize, usize)>,
    left_out: &'l mut LeftOut,
    /// The end of the last thing that was read.
    cursor: usize,
}

pub fn parse<'t>(
    text: &'t str,
    want: &Want,
    left_out: &mut LeftOut,
) -> Result<Node<'t>, ParseError> {
    let mut reader = Reader {
        text,
        events: Parser::new_from_iter(text.chars()),
        last_marker: Cell::default(),
        left_out,
        cursor: 0,
    };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(root.unwrap_or(Node::new(0..0, Kind::Other("")))),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, span) => match reader.node(event, span, want, 0)? {
                node if matches!(node.kind, Kind::Other("")) => {}
                node if root.is_none() => root = Some(node),
                node => return Err(reader.invalid(node.span.start, "a second document")),
            },
        }
    }
}

impl<'t> Reader<'t, '_> {
    fn next(&mut self) -> Result<(Event<'t>, Range<usize>), ParseError> {
        match self.events.next() {
            Some(Ok((event, span))) => Ok((event, self.offset(span.start)..self.offset(span.end))),
            Some(Err(error)) => Err(self.invalid(self.offset(*error.marker()), error.info())),
            None => Err(self.invalid(self.text.len(), "an early end")),
        }
    }

    fn node(
        &mut self,
        event: Event<'t>,
        span: Range<usize>,
        want: &Want,
        depth: usize,
    ) -> Result<Node<'t>, ParseError> {
        let (mut node, tied) = match event {
            Event::Scalar(value, style, anchor, tag) => (
                self.scalar(value, style, span),
                anchor != 0 || tag.is_some(),
            ),
            Event::SequenceStart(anchor, tag) => {
                let node = self.container(false, span, want, depth)?;
                (node, anchor != 0 || tag.is_some())
            }
            Event::MappingStart(anchor, tag) => {
                let node = self.container(true, span, want, depth)?;
                (node, anchor != 0 || tag.is_some())
            }
            _ => (Node::new(span, Kind::Other("")), true),
        };
        node.tied = tied;
        node.span.end = node.span.end.max(node.span.start);
        self.cursor = node.span.end;
        Ok(node)
    }

    fn container(
        &mut self,
        is_map: bool,
        opening: Range<usize>,
        want: &Want,
        depth: usize,
    ) -> Result<Node<'t>, ParseError> {
        if depth == MAX_DEPTH {
            return Err(ParseError::too_deep(self.text, opening.start));
        }
        let bracket = if is_map { '{' } else { '[' };
        let is_flow = !opening.is_empty() && self.text[opening.start..].starts_with(bracket);
        if is_flow {
            self.cursor = opening.start + 1;
        }
        let (mut children, mut first) = (Children::default(), None);
        let closing = loop {
            let (event, span) = self.next()?;
            if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
                break span.start;
            }
            let (child, want) = if is_map {
                let key = self.node(event, span, &Want::Whole, depth + 1)?;
                let name = key.word().unwrap_or_default();
                self.pass(':');
                let ((event, span), want) = (self.next()?, want.child(&name));
                let mut node = self.node(event, span, &want, depth + 1)?;
                node.tied |= key.tied || name == "<<";
                (
                    Child {
                        start: key.span.start,
                        key: name.into(),
                        key_span: key.span,
                        node,
                    },
                    want,
                )
            } else {
                let (dash, want) = (if is_flow { None } else { self.pass('-') }, want.child(""));
                let node = self.node(event, span, &want, depth + 1)?;
                (Child::item(dash.unwrap_or(node.span.start), node), want)
            };
            first.get_or_insert(child.start);
            children.add(child, &want, depth, self.left_out);
        };
        let (span, layout) = match first {
            Some(first) if !is_flow => (first..self.cursor, Layout::Block),
            _ => {
                self.pass(',');
                let closed = self.pass(if is_map { '}' } else { ']' });
                (
                    opening.start..closed.map_or(closing, |at| at + 1),
                    Layout::Flow,
                )
            }
        };
        let kind = if is_map { Kind::Map } else { Kind::List };
        Ok(Node {
            layout,
            ..Node::new(span, kind(children.finish()))
        })
    }

    fn scalar(&mut self, value: Cow<'t, str>, style: ScalarStyle, span: Range<usize>) -> Node<'t> {
        let rest = &self.text[span.start..];
        let trimmed_end = self.text[..span.end].trim_end().len();
        let span = match style {
            ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted => {
                span.start..span.start + quoted_length(rest)
            }
            // The parser makes up a value where there is none.
            ScalarStyle::Plain if value.is_empty() || (value == "~" && !rest.starts_with('~')) => {
                return Node::new(self.cursor..self.cursor, Kind::Other(""));
            }
            ScalarStyle::Plain if rest.starts_with(value.as_ref()) => {
                let raw = &rest[..value.len()];
                let is_text = raw.parse::<serde_json::Number>().is_err()
                    && !["~", "null", "true", "false"]
                        .iter()
                        .any(|word| raw.eq_ignore_ascii_case(word));
                let kind = if is_text {
                    Kind::Text(value)
                } else {
                    Kind::Other(raw)
                };
                return Node::new(span.start..span.start + raw.len(), kind);
            }
            ScalarStyle::Plain => span.start..trimmed_end,
            _ => lines::skip_trivia(Syntax::Yaml, self.text, self.cursor)..trimmed_end,
        };
        Node::new(span, Kind::Text(value))
    }

    /// Moves past `mark` if it comes next, and says where it was.
    fn pass(&mut self, mark: char) -> Option<usize> {
        let at = lines::skip_trivia(Syntax::Yaml, self.text, self.cursor);
        self.text[at..].starts_with(mark).then(|| {
            self.cursor = at + 1;
            at
        })
    }

    /// The byte offset of a marker. Markers come nearly in order, so each is found from the last.
    fn offset(&self, marker: Marker) -> usize {
        let (index, at) = self.last_marker.get();
        let (before, after) = self.text.split_at(at);
        let found = match marker.index().checked_sub(index) {
            Some(ahead) => after
                .char_indices()
                .nth(ahead)
                .map(|(offset, _)| at + offset),
            None => before
                .char_indices()
                .nth_back(index - marker.index() - 1)
                .map(|(offset, _)| offset),
        };
        found
            .inspect(|at| self.last_marker.set((marker.index(), *at)))
            .unwrap_or(self.text.len())
    }

    fn invalid(&self, offset: usize, reason: &str) -> ParseError {
        ParseError::at(self.text, offset, format!("invalid YAML ({reason})"))
    }
}

/// The length of the quoted scalar that `text` starts with.
fn quoted_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    while at < bytes.len() {
        match (bytes[0], &bytes[at..]) {
            (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => at += 2,
            (quote, [byte, ..]) if quote == *byte => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}
