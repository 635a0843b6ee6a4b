//! Finds the cookies that sign their holder in.

use std::ops::Range;

use super::written::Written;
use super::{judge, role};
use crate::scan::finding::{Cause, Hit};
use crate::scan::margin::{self, count};
use crate::scan::name::{self, Kind};

/// Servers refuse a longer header.
const LONGEST_LIST: usize = 8 * 1024;

/// Reports the cookies after the `Cookie` that ends at `end`, and returns where they end.
pub(in crate::scan) fn after_name(text: &[u8], end: usize, hits: &mut Vec<Hit<'_>>) -> usize {
    if text[..end].ends_with(b"HTTP Cookie") && text[end..].starts_with(b" File") {
        return in_jar(text, end, hits);
    }
    // A script that sets a cookie is the same for every visitor.
    if text[..end].ends_with(b"document.cookie") {
        return end;
    }
    let mut at = end;
    // A recording has each header as a list, in JSON or in YAML.
    loop {
        at += count(&text[at..], 80, |byte| b"\"'=:>[,- \t\r\n".contains(byte));
        let start = at;
        in_list(text, start, hits);
        at += list_length(&text[at..]);
        let next = &text[at..][count(&text[at..], 80, |byte| b"\"' \r\n".contains(byte))..];
        if at == start || !(next.starts_with(b"- ") || next.starts_with(b",")) {
            return at;
        }
    }
}

/// The length of the `a=b; c=d` that starts `text`.
fn list_length(text: &[u8]) -> usize {
    let name = count(text, name::LONGEST, name::is_part);
    match name > 0 && text.get(name) == Some(&b'=') {
        true => count(text, LONGEST_LIST, |byte| {
            *byte >= b' ' && !b"\"'`\\<".contains(byte)
        }),
        false => 0,
    }
}

/// The quoted list of cookies at `at`.
pub(super) fn list_at(text: &[u8], at: usize) -> Option<Written> {
    let length = list_length(text[at..].strip_prefix(b"\"")?);
    (length > 0).then_some(Written {
        range: at + 1..at + 1 + length,
        is_quoted: true,
    })
}

/// Reports the session cookies of the `a=b; c=d` at `start`.
pub(in crate::scan) fn in_list(text: &[u8], mut start: usize, hits: &mut Vec<Hit<'_>>) {
    let list = &text[start..][..list_length(&text[start..])];
    for cookie in list.split(|byte| b";, ".contains(byte)) {
        if let Some(equals) = memchr::memchr(b'=', cookie) {
            hits.extend(session(
                &cookie[..equals],
                text,
                start + equals + 1..start + cookie.len(),
            ));
        }
        start += cookie.len() + 1;
    }
}

/// Reports the cookies of a file that `curl` or a browser has saved, and returns where it ends.
fn in_jar(text: &[u8], start: usize, hits: &mut Vec<Hit<'_>>) -> usize {
    for line in margin::lines(text, start).skip(1) {
        let row = &text[line.clone()];
        match row.rsplitn(7, |&byte| byte == b'\t').collect::<Vec<_>>()[..] {
            [value, name, _, _, _, _, _] => {
                hits.extend(session(name, text, line.end - value.len()..line.end))
            }
            _ if matches!(row[margin::length(row)..], [] | [b'#', ..]) => {}
            _ => return line.start,
        }
    }
    text.len()
}

/// The value at `range`, if it is that of a session cookie called `name`.
pub(super) fn session(name: &[u8], text: &[u8], range: Range<usize>) -> Option<Hit<'static>> {
    let value = &text[range.clone()];
    (value.len() >= 16
        && role::is_session_cookie(name)
        && judge::is_secret(Kind::Token, value, true))
    .then(|| Hit::at(Cause::Cookie, text, range).named(name))
}
