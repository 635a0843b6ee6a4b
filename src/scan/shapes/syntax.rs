//! Reads what stands between a name and its value.

use super::written::{Written, after_blanks, next_argument};
use crate::scan::assignment;
use crate::scan::extent::QUOTES;
use crate::scan::margin::{self, count};
use crate::scan::name;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    /// `name = value`, with this separator.
    Assignment(u8),
    /// `define("NAME", "value")`, or a flag and its value in an array.
    Argument,
    /// `env["NAME"] || "value"`, `${NAME:-value}` or `name = Secret("value")`.
    Default,
    /// `setName("value")`.
    Call,
    /// `BasicAuth("user", "value")` or `auth=("user", "value")`.
    Login,
    /// `<entry key="name">value<`, or `<key>name</key><string>value<`.
    Element,
    /// `| name | value |`.
    Cell,
    /// `name value`.
    Space,
}

/// Operators and calls that give a variable its default.
const DEFAULTS: [&str; 8] = [
    "||",
    "??",
    "?:",
    "or ",
    ".unwrap_or(",
    ".unwrap_or_else(|_|",
    ".orElse(",
    "{ ",
];
/// Calls and markup that only wrap a string.
const WRAPPERS: [&str; 9] = [
    "<![CDATA[",
    "Some(",
    "SecretStr(",
    "Secret(",
    "[]byte(",
    "String::from(",
    "aws.String(",
    "new String(",
    "Buffer.from(",
];

/// The syntax after the name that ends at `end`, and where its value starts.
#[inline]
pub(super) fn after_name(text: &[u8], end: usize) -> Option<(Syntax, usize)> {
    let closers = count(&text[end..], 3, |byte| {
        matches!(byte, b'"' | b'\'' | b'`' | b')' | b']')
    });
    let is_quoted = closers > 0 && QUOTES.contains(&text[end]);
    let at = after_blanks(text, end + closers);
    let assigned = |length| (Syntax::Assignment(b'='), after_blanks(text, at + length));
    Some(match text[at..] {
        [b':', b'-', ..] if at == end => (Syntax::Default, at + 2),
        [b'>', ..] if is_quoted => (Syntax::Element, at + 1),
        [b'=' | b':' | b'>', ..] => after_separator(text, end)?,
        [b'?', b'=', ..] => assigned(2),
        [b'[', b']', b' ', b'=', ..] => assigned(4),
        [b'c', b'o', ..] if is_quoted && text[at..].starts_with(b"content=") => assigned(8),
        [b's', b't', ..] if text[at..].starts_with(b"string =") => assigned(8),
        [b'<', b'/', ..] => {
            let next = after_space(text, after(text, at, &["</key>"])?);
            (Syntax::Element, after(text, next, &["<string>"])?)
        }
        [b',', ..] if is_quoted => {
            let next = after_space(text, at + 1);
            (
                Syntax::Argument,
                after(text, next, &["default=", "default:"]).unwrap_or(next),
            )
        }
        [b'(', b'"' | b'\'', ..] if at == end => login(text, at).unwrap_or((Syntax::Call, at + 1)),
        [b'|' | b'?' | b'o' | b'.' | b'{', ..] if let Some(start) = after(text, at, &DEFAULTS) => {
            (Syntax::Default, start)
        }
        [b'|', ..] => (Syntax::Cell, after_blanks(text, at + 1)),
        [0xe2, ..] => (Syntax::Cell, after(text, at, &["│"])?),
        [b',', b'!'..=b'~', ..] if text[end - 1].is_ascii_uppercase() => (Syntax::Cell, at + 1),
        [b'\r' | b'\n' | b'\\', ..] => {
            let start = next_argument(text, end)?;
            (name::last(&text[..end]).starts_with(b"-")).then_some((Syntax::Space, start))?
        }
        [b'i', b's', b' ' | b':', ..] => (Syntax::Space, after_blanks(text, at + 3)),
        _ if at > end + closers && (closers == 0 || is_quoted) => (Syntax::Space, at),
        _ => return None,
    })
}

fn after_separator(text: &[u8], end: usize) -> Option<(Syntax, usize)> {
    let (separator, start) = assignment::separator(text, end)?;
    let start = match text[start..] {
        // A YAML block of one line.
        [b'>' | b'|', ..] => {
            start + 1 + count(&text[start + 1..], 80, |byte| b"-\r\n ".contains(byte))
        }
        // A header's values are a list in JSON and in YAML.
        [b'[', b'"' | b'\'', ..] if is_header(name::last(&text[..end])) => start + 1,
        [b'\r' | b'\n', ..] => {
            let next = after_space(text, start);
            match text[next..] {
                [b'"' | b'\'', ..] if separator == b'=' => next,
                [b'-', b' ', ..] if is_header(name::last(&text[..end])) => next + 2,
                _ if separator == b'>' => return None,
                _ => quoted_on_next_line(text, start)?,
            }
        }
        [b'(', b'"' | b'\'', ..] => return login(text, start),
        [b'S' | b'[' | b'a' | b'n' | b'B' | b'<', ..]
            if let Some(start) = after(text, start, &WRAPPERS) =>
        {
            return Some((Syntax::Default, start));
        }
        _ => start,
    };
    Some((Syntax::Assignment(separator), start))
}

/// Where the quoted value starts that opens the line after the one that ends at `end`.
fn quoted_on_next_line(text: &[u8], end: usize) -> Option<usize> {
    let line = end + count(&text[end..], 2, |byte| b"\r\n".contains(byte));
    let length = count(&text[line..], 300, |byte| *byte != b'\n');
    let start = after_blanks(text, line + margin::length(&text[line..line + length]));
    matches!(text.get(start)?, b'"' | b'\'').then_some(())?;
    // That line can also open a nested map with a quoted key.
    let rest = Written::read(text, start)?.rest(text);
    (!matches!(rest, [b':', ..] | [b' ', b':', ..])).then_some(start)
}

fn is_header(name: &[u8]) -> bool {
    name.contains(&b'-') || name::is_among(name, "authorization")
}

/// The second of the two strings in the brackets that open at `open`.
fn login(text: &[u8], open: usize) -> Option<(Syntax, usize)> {
    let user = Written::read(text, open + 1)?;
    let start = after(text, user.range.end + 1, &[","])?;
    Some((Syntax::Login, start))
}

/// The offset after one of `marks` at `at`, and after the blanks that follow it.
fn after(text: &[u8], at: usize, marks: &[&str]) -> Option<usize> {
    let rest = text.get(at..)?;
    let mark = marks.iter().find(|mark| {
        rest.first() == mark.as_bytes().first() && rest.starts_with(mark.as_bytes())
    })?;
    Some(after_blanks(text, at + mark.len()))
}

fn after_space(text: &[u8], at: usize) -> usize {
    at + count(&text[at..], 80, u8::is_ascii_whitespace)
}
