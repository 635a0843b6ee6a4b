//! Finds the last lines of a private key from its footer, where a diff or `tail` shows no header.

use std::ops::Range;

use super::margin::{self, count};
use super::value;

/// Room for a line of a key and its margin.
const LONGEST_LINE: usize = 400;
/// Only the last line of a key is shorter, and the checksum of a PGP key.
const FULL_LINE: usize = 40;
const SHORTEST_BODY: usize = 16;

/// Where the lines before the footer at `footer` stand, and their base64 characters alone.
pub(super) fn body(text: &[u8], footer: usize) -> Option<(Range<usize>, Vec<u8>)> {
    let mut next = margin::line_start(text, footer, LONGEST_LINE)?;
    let location = margin::location_length(&text[next..footer]);
    let dashes = &text[next + location..footer];
    let is_diff = dashes.starts_with(b"------") || matches!(dashes, [b'+' | b' ', ..]);

    let mut lines: Vec<Range<usize>> = Vec::new();
    while let Some(start) =
        (next.checked_sub(1)).and_then(|end| margin::line_start(text, end, LONGEST_LINE))
    {
        let line = &text[start..next];
        // Git repeats an earlier line of the file in the header of a hunk.
        let hunk = line
            .strip_prefix(b"@@")
            .and_then(|rest| memchr::memmem::find(rest, b"@@"));
        let mut at = match hunk {
            Some(at) => at + 4,
            None if location > 0 => margin::location_length(line),
            None => 0,
        };
        at += usize::from(is_diff && matches!(line[at..], [b'+' | b'-', ..]));
        at += count(&line[at..], LONGEST_LINE, |byte| b" \t\"'#".contains(byte));
        let length = count(&line[at..], LONGEST_LINE, |byte| {
            byte.is_ascii_alphanumeric() || b"+/=".contains(byte)
        });
        let is_alone = (line[at + length..].iter()).all(|byte| b" \t\r\n\"'\\+,nr".contains(byte));
        let may_be_short = lines.is_empty() || line[at..at + length].ends_with(b"=");
        if length == 0 || !is_alone || length < FULL_LINE && !may_be_short {
            break;
        }
        lines.push(start + at..start + at + length);
        next = start;
    }
    let range = lines.last()?.start..lines[0].end;
    let body: Vec<u8> = (lines.into_iter().rev())
        .flat_map(|line| &text[line])
        .copied()
        .collect();
    (body.len() >= SHORTEST_BODY && value::is_encoded_data(&body)).then_some((range, body))
}
