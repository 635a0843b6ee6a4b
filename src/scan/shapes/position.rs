//! Finds a password that only its position in a call or a command marks as one. That says less than a
//! name does, so the value must look like nothing but a password.

use std::ops::Range;

use super::written::Written;
use super::{command, judge, role};
use crate::scan::extent::QUOTES;
use crate::scan::finding::{Cause, Hit};
use crate::scan::margin::{self, count, count_back};
use crate::scan::name::{self, Kind, is_among};

/// How far from its name or its call such a password may stand.
const REACH: usize = 100;

/// The secret that ends the line of the name that ends at `end`, as in `htpasswd -b file ann X` or
/// `field("Password").fill("X")`, or that is piped into that name.
pub(in crate::scan) fn on_line(text: &[u8], end: usize) -> Option<Hit<'static>> {
    // Passwords, `auth`, `--password-stdin`, and variables.
    if !matches!(
        text[..end],
        [.., b'r' | b'w', b'd']
            | [.., b's', b's']
            | [.., b't', b'h']
            | [.., b'd', b'i', b'n']
            | [.., b'A'..=b'Z']
    ) {
        return None;
    }
    if text[..end].ends_with(b"chpasswd") || text[..end].ends_with(b"password-stdin") {
        let line = margin::line_start(text, end, 2 * REACH)?;
        return before(text, line + memchr::memrchr(b'|', &text[line..end])?);
    }
    // A call, or the rest of an assignment that has been judged already.
    if matches!(
        text[end..],
        [b'(' | b',' | b'=' | b'[', ..] | [b' ', b'=', ..]
    ) {
        return None;
    }
    let ahead = &text[end..text.len().min(end + REACH)];
    let length = memchr::memchr(b'\n', ahead).or((ahead.len() < REACH).then_some(ahead.len()))?;
    let range = last_word(text, end..end + length)?;
    let name = margin::last_name(&text[..end]);
    let (range, is_secret) = match role::of(name)? {
        kind if kind == Kind::Password || is_among(name::words_backwards(name).next()?, "auth") => {
            let range = without_user(text, range);
            (range.clone(), judge::is_unmistakable(&text[range]))
        }
        _ => {
            let is_stored = command::earlier_words(text, end - name.len())
                .next()
                .is_some_and(|verb| is_among(verb, "set put add create"));
            (
                range.clone(),
                is_stored && judge::is_secret(Kind::Doubtful, &text[range], true),
            )
        }
    };
    is_secret.then(|| Hit::at(Cause::Command, text, range).named(name))
}

/// The password that is the last word before `end`, as in `echo 'ann:X' | chpasswd`.
pub(in crate::scan) fn before(text: &[u8], end: usize) -> Option<Hit<'static>> {
    let range = without_user(text, last_word(text, end.saturating_sub(REACH)..end)?);
    judge::is_secret(Kind::Password, &text[range.clone()], true)
        .then(|| Hit::at(Cause::Command, text, range))
}

/// The password among the arguments that follow `end`, as in `login("ann", "X")`. It is never the first.
pub(in crate::scan) fn in_call(text: &[u8], end: usize) -> Option<Hit<'static>> {
    let arguments = &text[end..][..count(&text[end..], 2 * REACH, |byte| *byte != b')')];
    memchr::memchr_iter(b',', arguments).find_map(|comma| {
        let at = end + comma + 1;
        let written =
            Written::candidate(text, at + count(&text[at..], 40, u8::is_ascii_whitespace))?;
        (written.is_quoted && judge::is_unmistakable(&text[written.range.clone()]))
            .then(|| Hit::at(Cause::Assignment, text, written.range))
    })
}

/// The last word of `within`, unless it is plainly no secret. It follows a space or a quote.
fn last_word(text: &[u8], within: Range<usize>) -> Option<Range<usize>> {
    let line = &text[within.clone()];
    let end = line.len()
        - count_back(line, 8, |byte| {
            matches!(
                byte,
                b'"' | b'\'' | b'`' | b')' | b';' | b',' | b'.' | b' ' | b'\r'
            )
        });
    let start = end
        - count_back(&line[..end], 64, |byte| {
            *byte > b' ' && !matches!(byte, b'"' | b'\'' | b'`' | b'(' | b')' | b'<' | b'>')
        });
    let opener = line[..start].last()?;
    ((*opener == b' ' || QUOTES.contains(opener)) && judge::may_be_secret(&line[start..end]))
        .then_some(within.start + start..within.start + end)
}

/// The password of `user:password` or `user/password`, or else all of `word`.
fn without_user(text: &[u8], word: Range<usize>) -> Range<usize> {
    let user = count(&text[word.clone()], 16, |byte| {
        byte.is_ascii_lowercase() || byte.is_ascii_digit()
    });
    let has_user = user > 1
        && matches!(text[word.start + user..word.end], [b':' | b'/', next, ..] if next != b'/');
    word.start + if has_user { user + 1 } else { 0 }..word.end
}
