//! Finds the body of a private key after its header, however its lines were quoted, escaped,
//! numbered or indented on the way.

use std::ops::Range;

use super::value::{self, MAX_SECRET};

/// Room for lines such as `Proc-Type` or `Comment` between the header and the body.
const HEADER_ROOM: usize = 256;
/// Room for a line break, quotes, indentation and a line number between two lines of the body.
const LINE_ROOM: usize = 64;
/// A shorter line is part of the key only if the footer follows it.
const FULL_LINE: usize = 16;
/// The first characters of a key only name its type, and documentation often shows them.
const SHORTEST_BODY: usize = 44;

/// Where the body that follows `header_end` stands, and its base64 characters alone.
pub(super) fn body(text: &[u8], header_end: usize) -> Option<(Range<usize>, Vec<u8>)> {
    let mut body = Vec::new();
    let mut range = header_end..header_end;
    let mut short_lines: [Range<usize>; 2] = Default::default();
    let mut at = header_end;
    let mut has_footer = false;
    while at < text.len()
        && at - range.end <= [LINE_ROOM, HEADER_ROOM][usize::from(body.is_empty())]
    {
        if text[at..].starts_with(b"----") {
            has_footer = text[at..].iter().find(|byte| !b"- ".contains(byte)) == Some(&b'E');
            break;
        }
        let line = at..at + line_length(&text[at..]);
        let characters = &text[line.clone()];
        if line.len() >= FULL_LINE && (!body.is_empty() || value::is_encoded_data(characters)) {
            range = if body.is_empty() { at } else { range.start }..line.end;
            append(&mut body, characters);
            short_lines = Default::default();
        } else if !line.is_empty()
            && !characters
                .iter()
                .all(|byte| byte.is_ascii_digit() || *byte == b'+')
        {
            short_lines = [short_lines[1].clone(), line.clone()];
        }
        at = match line.is_empty() {
            true => at + 1 + usize::from(is_blank_escape(&text[at..])),
            false => line.end,
        };
    }
    if has_footer && !body.is_empty() {
        // The last line, and the checksum of a PGP key.
        for line in short_lines.into_iter().filter(|line| !line.is_empty()) {
            range.end = line.end;
            append(&mut body, &text[line]);
        }
    }
    let is_whole = has_footer && !body.is_empty() && !text[range.end..].starts_with(b"..");
    (is_whole || body.len() >= SHORTEST_BODY).then_some((range, body))
}

fn is_blank_escape(text: &[u8]) -> bool {
    matches!(text, [b'\\', b'n' | b'r' | b't', ..])
}

/// The length of the base64 at the start of `text`, in which JSON may have escaped the slashes.
fn line_length(text: &[u8]) -> usize {
    let belongs = |at: &usize| match text[*at] {
        b'\\' => text.get(at + 1) == Some(&b'/'),
        byte => byte.is_ascii_alphanumeric() || b"+/=".contains(&byte),
    };
    (0..text.len()).take_while(belongs).count()
}

fn append(body: &mut Vec<u8>, line: &[u8]) {
    let room = MAX_SECRET - body.len();
    body.extend(line.iter().filter(|&&byte| byte != b'\\').take(room));
}
