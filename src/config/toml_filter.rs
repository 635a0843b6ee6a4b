//! Blanks the unwanted statements of a large TOML file, so that the parser, which holds all that it
//! reads, gets only the rest. Every byte keeps its offset.

use std::collections::HashSet;
use std::ops::Range;

use toml_edit::{Key, TomlError};
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use super::error::ParseError;
use super::filter::{LeftOut, Want};

/// A longer statement that is left out is checked only for its brackets and quotes.
const LONGEST_CHECKED: usize = 64 << 10;

/// A header, or a key with its value.
struct Statement {
    /// This includes a comment after it and its line ending.
    span: Range<usize>,
    key: Range<usize>,
    /// How many brackets open it: one for a table, and two for an item of an array of tables.
    brackets: usize,
    is_closed: bool,
}

/// `text` with spaces in the place of each statement that `want` has no use for.
pub fn only_wanted(text: &str, want: &Want, left_out: &mut LeftOut) -> Result<String, ParseError> {
    let mut wanted = String::with_capacity(text.len());
    let mut keep = |span: Range<usize>| {
        wanted.extend(std::iter::repeat_n(' ', span.start - wanted.len()));
        wanted += &text[span];
    };
    // The header of the present table, which is kept only once one of its keys is.
    let (mut in_table, mut header) = (want.clone(), None);
    // A header does not say which item of an array it extends, so such an array is kept whole.
    let mut arrays = HashSet::new();
    for statement in statements(text) {
        let Statement { span, brackets, .. } = &statement;
        let keys = || {
            Key::parse(&text[statement.key.clone()])
                .map_err(|error| invalid(text, statement.key.start, &error))
        };
        let is_wanted = if *brackets > 0 {
            let keys = keys()?;
            let first = keys.first().map_or("", Key::get);
            in_table = below(want, &keys);
            if *brackets > 1 && !in_table.is_nothing() {
                arrays.insert(first.to_owned());
            }
            if arrays.contains(first) {
                in_table = Want::Whole;
            }
            header = Some(span.clone());
            matches!(in_table, Want::Whole)
        } else {
            !in_table.is_nothing() && !below(&in_table, &keys()?).is_nothing()
        };
        if is_wanted {
            if let Some(header) = header.take().filter(|header| header != span) {
                keep(header);
            }
            keep(span.clone());
            continue;
        }
        left_out.add(&text[span.clone()]);
        if span.len() <= LONGEST_CHECKED {
            toml_edit::Document::parse(&text[span.clone()])
                .map_err(|error| invalid(text, span.start, &error))?;
        } else if !statement.is_closed {
            return Err(ParseError::at(
                text,
                span.start,
                "invalid TOML (a value that is not closed)",
            ));
        }
    }
    Ok(wanted)
}

/// Cuts `text` before headers, into parts that are each a small TOML file.
pub fn parts(text: &str) -> impl Iterator<Item = &str> {
    const PART: usize = 32 << 10;
    let headers = statements(text).filter(|statement| statement.brackets > 0);
    let mut start = 0;
    let ends = headers.map(|header| header.span.start).chain([text.len()]);
    ends.filter_map(move |end| {
        if end - start < PART && end < text.len() {
            return None;
        }
        Some(&text[std::mem::replace(&mut start, end)..end])
    })
}

/// The error for a part of `text` that starts at `offset`.
pub fn invalid(text: &str, offset: usize, error: &TomlError) -> ParseError {
    let reason = format!("invalid TOML ({})", error.message().replace('\n', "; "));
    ParseError::at(
        text,
        offset + error.span().unwrap_or_default().start,
        reason,
    )
}

fn below<'w>(want: &Want<'w>, keys: &[Key]) -> Want<'w> {
    keys.iter()
        .fold(want.clone(), |want, key| want.child(key.get()))
}

/// A statement ends at the first line ending outside brackets.
fn statements(text: &str) -> impl Iterator<Item = Statement> {
    use TokenKind::*;
    let mut tokens = Source::new(text).lex();
    std::iter::from_fn(move || {
        let first =
            tokens.find(|token| !matches!(token.kind(), Whitespace | Comment | Newline | Eof))?;
        let start = first.span().start();
        let mut statement = Statement {
            span: start..start,
            key: start..start,
            brackets: 0,
            is_closed: true,
        };
        let (mut depth, mut is_in_key) = (0_usize, true);
        for token in std::iter::once(first).chain(&mut tokens) {
            let span = token.span().start()..token.span().end();
            statement.span.end = span.end;
            match token.kind() {
                LeftSquareBracket | LeftCurlyBracket => depth += 1,
                RightSquareBracket | RightCurlyBracket => depth = depth.saturating_sub(1),
                MlBasicString => statement.is_closed &= text[span.clone()].ends_with("\"\"\""),
                MlLiteralString => statement.is_closed &= text[span.clone()].ends_with("'''"),
                Newline if depth == 0 => break,
                _ => {}
            }
            match token.kind() {
                LeftSquareBracket if is_in_key && statement.key.is_empty() => {
                    statement.brackets += 1;
                    statement.key = span.end..span.end;
                }
                Atom | Dot | Whitespace | BasicString | LiteralString if is_in_key => {
                    statement.key.end = span.end
                }
                _ => is_in_key = false,
            }
        }
        statement.is_closed &= depth == 0;
        Some(statement)
    })
}
