//! Finds lines, and the margin that a diff, a search or a numbered listing puts before each.

use std::ops::Range;

use super::name;

/// The line around `at` without its ending, if it starts and ends within `reach` bytes.
pub(super) fn line_around(text: &[u8], at: usize, reach: usize) -> Option<Range<usize>> {
    let start = line_start(text, at, reach)?;
    let ahead = &text[..text.len().min(at + reach)];
    let line = lines(ahead, start).next()?;
    (line.end < ahead.len() || ahead.len() == text.len()).then_some(line)
}

/// The start of the line that holds `at`, if that is within `reach` bytes.
pub(super) fn line_start(text: &[u8], at: usize, reach: usize) -> Option<usize> {
    let earliest = at.saturating_sub(reach);
    match memchr::memrchr(b'\n', &text[earliest..at]) {
        Some(found) => Some(earliest + found + 1),
        None => (earliest == 0).then_some(0),
    }
}

/// The lines from `start` on, without their endings.
pub(super) fn lines(text: &[u8], mut start: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let length = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        let line = start..start + length - usize::from(rest[..length].ends_with(b"\r"));
        start += length + 1;
        Some(line)
    })
}

/// The length of the file name and the line number that start `line`, as in `app/.env:12:`.
pub(super) fn location_length(line: &[u8]) -> usize {
    if matches!(line, [b' ', b' ', ..]) {
        return number_length(line);
    }
    let is_path = |byte: &&u8| name::is_part(byte) || b"/\\@~".contains(byte);
    let drive = 2 * usize::from(matches!(line, [_, b':', b'\\', ..]));
    let path = drive + line[drive..].iter().take_while(is_path).count();
    let is_file = line[..path].iter().any(|byte| b"./\\".contains(byte));
    match line[path..] {
        [b':', ..] if number_length(&line[path + 1..]) > 0 => {
            path + 1 + number_length(&line[path + 1..])
        }
        _ if !is_file => number_length(line),
        // `grep` puts dashes around the number of a line that it shows for context.
        ref rest => (1..path)
            .filter(|&at| line[at - 1] == b'-')
            .find_map(|at| Some(at + Some(number_length(&line[at..])).filter(|&n| n > 0)?))
            .unwrap_or(match rest {
                [b':', next, ..] if *next != b'/' => path + 1,
                _ => 0,
            }),
    }
}

fn number_length(line: &[u8]) -> usize {
    let spaces = count(line, 8, |byte| *byte == b' ');
    let digits = spaces + count(&line[spaces..], 8, u8::is_ascii_digit);
    if digits == spaces {
        return 0;
    }
    let marks = ["\t", ":", "-", "→", "|", " │"];
    let mark = (marks.iter()).find(|mark| line[digits..].starts_with(mark.as_bytes()));
    mark.map_or(0, |mark| digits + mark.len())
}

/// The length of the whole margin of `line`: its location, and the sign of a diff.
pub(super) fn length(line: &[u8]) -> usize {
    let location = location_length(line);
    location
        + match line[location..] {
            [b'<' | b'>', b' ', ..] => 2,
            [b'+' | b'-' | b' ', ..] => 1,
            _ => 0,
        }
}

/// The name that `text` ends with. A margin can end in dashes and digits, which are left out.
pub(super) fn last_name(text: &[u8]) -> &[u8] {
    let name = name::last(text);
    match line_start(text, text.len(), 300) {
        Some(line) if !name.starts_with(b"--") => {
            let after_margin = text.len() - line - length(&text[line..]);
            &name[name.len().saturating_sub(after_margin)..]
        }
        _ => name,
    }
}

/// How many bytes at the start of `text` fit, up to `most`.
#[inline]
pub(super) fn count(text: &[u8], most: usize, fits: impl Fn(&u8) -> bool) -> usize {
    text.iter().take(most).take_while(|byte| fits(byte)).count()
}

/// How many bytes at the end of `text` fit, up to `most`.
#[inline]
pub(super) fn count_back(text: &[u8], most: usize, fits: impl Fn(&u8) -> bool) -> usize {
    (text.iter().rev().take(most))
        .take_while(|byte| fits(byte))
        .count()
}
