//! Reads one value, in quotes or bare.

use std::cell::Cell;
use std::ops::Range;

use super::judge;
use crate::scan::extent::{JUDGED, QUOTES, judged_part, with_rest};
use crate::scan::margin::{count, count_back};

/// A generated key or the name of a field can hold a few spaces. A sentence holds more.
const MAX_SPACES: usize = 2;

pub(super) struct Written {
    /// The value without its quotes. Of a long one, only the part that is judged.
    pub range: Range<usize>,
    pub is_quoted: bool,
}

impl Written {
    /// The value at `at`, if it is no sentence and no part of an expression.
    pub fn read(text: &[u8], at: usize) -> Option<Written> {
        let has_prefix = matches!(
            text[at..],
            [b'b' | b'r' | b'u' | b'N' | b'@', b'"' | b'\'', ..]
        );
        let at = at + usize::from(has_prefix);
        let first = *text.get(at)?;
        let is_quoted = QUOTES.contains(&first);
        let start = at + usize::from(is_quoted);
        let rest = &text[start..];
        let spaces = Cell::new(0);
        let mut length = match is_quoted {
            true => judged_part(rest, 0, |&byte| {
                spaces.set(spaces.get() + usize::from(byte == b' '));
                byte < b' ' || byte == first || spaces.get() > MAX_SPACES
            }),
            false => judged_part(rest, 0, |&byte| !BARE[usize::from(byte)]),
        }?
        .len();
        let is_whole = match rest[length..] {
            _ if length == JUDGED => true,
            _ if is_quoted => rest.get(length) == Some(&first),
            [b'<', b'/', ..] => true,
            [b'(' | b'[' | b'{' | b'<', ..] => false,
            _ => true,
        };
        // Unless the value ends its line, a comma or a semicolon starts the next field or statement.
        if !is_quoted
            && !matches!(rest[length..], [] | [b'\r' | b'\n' | b' ', ..])
            && let Some(end) = memchr::memchr2(b',', b';', &rest[..length])
        {
            length = end;
        }
        if !is_quoted && length < JUDGED {
            length -= count_back(&rest[..length], 4, |byte| b",;.".contains(byte));
        }
        let range = start..start + length;
        (is_whole && length > 0).then_some(Written { range, is_quoted })
    }

    /// The value at `at`, unless it is plainly no secret.
    pub fn candidate(text: &[u8], at: usize) -> Option<Written> {
        // Most of what follows a name is a short word.
        let head = text.get(at..)?.first_chunk::<7>()?;
        if !QUOTES.contains(&head[0])
            && head[1..]
                .iter()
                .any(|byte| matches!(byte, b' ' | b'(' | b'\n'))
            && !QUOTES.contains(&head[1])
        {
            return None;
        }
        Written::read(text, at).filter(|value| judge::may_be_secret(&text[value.range.clone()]))
    }

    /// What follows the value and its closing quote. Nothing is read after a long one.
    pub fn rest<'t>(&self, text: &'t [u8]) -> &'t [u8] {
        match self.range.len() < JUDGED {
            true => &text[self.range.end + usize::from(self.is_quoted)..],
            false => &[],
        }
    }

    pub fn whole(&self, text: &[u8]) -> Range<usize> {
        with_rest(text, self.range.clone())
    }

    /// Whether nothing but a comment follows on the line.
    pub fn ends_line(&self, text: &[u8]) -> bool {
        let rest = self.rest(text);
        let rest = &rest[count(rest, 8, |byte| b" \t;".contains(byte))..];
        matches!(rest, [] | [b'\r' | b'\n' | b'#', ..])
    }
}

/// The bytes that a value without quotes can hold.
static BARE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], b' ' as usize + 1);
    while byte < 256 {
        table[byte] = !matches!(
            byte as u8,
            b'"' | b'\'' | b'`' | b'\\' | b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'<' | b'>'
        );
        byte += 1;
    }
    table
};

/// The offset after the spaces and tabs at `at`.
#[inline]
pub(super) fn after_blanks(text: &[u8], at: usize) -> usize {
    at + count(&text[at..], 64, |byte| matches!(byte, b' ' | b'\t'))
}

/// Where the next argument starts after the one that ends at `end`: in a shell's command line, in an
/// array, or in a YAML list.
pub(super) fn next_argument(text: &[u8], end: usize) -> Option<usize> {
    let quote = count(&text[end..], 1, |byte| QUOTES.contains(byte));
    let mut at = after_blanks(text, end + quote);
    let is_continued =
        matches!(text.get(at), Some(b'\\')) || quote > 0 && text.get(at) == Some(&b',');
    at = after_blanks(text, at + usize::from(is_continued));
    let line_break = count(&text[at..], 2, |byte| b"\r\n".contains(byte));
    at = after_blanks(text, at + line_break);
    if line_break > 0 && !is_continued {
        at = text[at..]
            .starts_with(b"- ")
            .then(|| after_blanks(text, at + 1))?;
    }
    let first = text.get(at)?;
    // In an array in code, a word without quotes is a variable.
    let is_variable = quote > 0 && is_continued && !QUOTES.contains(first);
    (at > end + quote && *first != b'-' && !is_variable).then_some(at)
}
