//! Gives a value the same range however its line is shown, and makes that range the whole value.

use super::written::after_blanks;
use crate::scan::finding::{Cause, Hit};
use crate::scan::margin::{self, count, count_back};
use crate::scan::{assignment, name};

/// [`assignment::after_name`], with the line read as it would be without a margin or an `export`.
pub(in crate::scan) fn assignment(text: &[u8], name_end: usize) -> Option<Hit<'static>> {
    let in_place = || assignment::after_name(text, name_end);
    let mut hit = match start_of_setting(text, name_end) {
        Some(start) => assignment::after_name(&text[start..], name_end - start)
            .map(|mut hit| {
                hit.range = start + hit.range.start..start + hit.range.end;
                if matches!(hit.cause, Cause::LineAssignment) {
                    hit.cause = Cause::Assignment;
                }
                hit
            })
            .or_else(in_place)?,
        None => in_place()?,
    };
    let (mut range, rest) = (hit.range.clone(), &text[hit.range.end..]);
    // The dash of `${NAME:-value}` is no part of the value.
    if text[name_end..].starts_with(b":-") && rest.starts_with(b"}") {
        range.start = name_end + 2;
    } else if !matches!(hit.cause, Cause::Login) {
        range.end += tail_length(rest);
    }
    if range != hit.range {
        hit = Hit::at(hit.cause, text, range);
    }
    Some(hit)
}

/// Where the name starts, if it is a setting's that only a margin or an `export` comes before.
fn start_of_setting(text: &[u8], name_end: usize) -> Option<usize> {
    (text.get(after_blanks(text, name_end)) == Some(&b'=')).then_some(())?;
    let before = &text[..name_end - name::last(&text[..name_end]).len()];
    // Most such names are in code that is indented, or are a call's arguments.
    if matches!(before, [.., b' ' | b',', b' '] | [.., b'(']) {
        return None;
    }
    let line = margin::line_start(text, name_end, 300)?;
    let head = &text[line..name_end];
    let mut rest = &head[margin::length(head)..];
    if name::is_upper_case(name::last(rest)) {
        let words = ["export ", "- ", "# ", "#", "ENV ", "set "];
        let trimmed = rest.trim_ascii_start();
        let bare = words
            .iter()
            .find_map(|word| trimmed.strip_prefix(word.as_bytes()));
        rest = bare.unwrap_or(rest);
    }
    (rest.len() < head.len() && rest.iter().all(name::is_part)).then_some(name_end - rest.len())
}

/// How much of `rest` belongs to a bare value that a sign seemed to end, as in `pw: a1b2c3d4;e5`.
fn tail_length(rest: &[u8]) -> usize {
    let belongs = |byte: &u8| *byte > b' ' && !b"\"'`=:\\/".contains(byte);
    let length = count(rest, 64, belongs);
    let ends_line = matches!(rest[length..], [] | [b'\r' | b'\n', ..] | [b' ', b'#', ..]);
    let length = length - count_back(&rest[..length], 64, |byte| b",;)]}>".contains(byte));
    let has_more = rest[..length]
        .iter()
        .any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    length
        * usize::from(
            ends_line && has_more && !matches!(rest, [b'&', b'&', ..] | [b'<' | b'>', ..]),
        )
}

/// Takes the signs of a diff, which are also base64, out of the private key that `hit` is.
pub(in crate::scan) fn without_diff_signs(text: &[u8], hit: &mut Hit<'_>) {
    if !text[..hit.range.start].ends_with(b"\n") {
        return;
    }
    let previous = margin::line_start(text, hit.range.start - 1, 200);
    if text[hit.range.start] == b'+' && previous.is_some_and(|start| text[start] == b'+') {
        hit.range.start += 1;
        let lines = text[hit.range.clone()]
            .split(|&byte| byte == b'\n')
            .enumerate();
        let characters =
            lines.flat_map(|(index, line)| line.get(usize::from(index > 0)..).unwrap_or_default());
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        let secret: Vec<u8> = characters.copied().filter(is_base64).collect();
        *hit = Hit::new(hit.cause, hit.range.clone(), &secret);
    }
}
