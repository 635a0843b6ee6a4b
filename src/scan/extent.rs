//! Finds where a value ends, and reads only a bounded part of it until it is known to be a secret.

use std::ops::Range;

use super::name;

pub(super) const QUOTES: &[u8] = b"\"'`";
/// How much of a value is judged. No password is longer, and a token shows what it is by then.
pub(super) const JUDGED: usize = 256;
/// Room for the padding of base64, and for the colons of a token in several parts.
const MAX_SEPARATORS: usize = 4;

/// The part of the value at `start` that is judged. There is none if it holds many more
/// assignments, since each of those is judged separately.
pub(super) fn judged_part(
    text: &[u8],
    start: usize,
    ends: impl Fn(&u8) -> bool,
) -> Option<Range<usize>> {
    let (mut end, mut separators) = (start, 0);
    for byte in text[start..]
        .iter()
        .take(JUDGED)
        .take_while(|byte| !ends(byte))
    {
        separators += usize::from(matches!(byte, b'=' | b':'));
        if separators > MAX_SEPARATORS {
            return None;
        }
        end += 1;
    }
    Some(start..end)
}

/// The whole of a value, of which `judged` may be only the start.
pub(super) fn with_rest(text: &[u8], judged: Range<usize>) -> Range<usize> {
    let is_token = |byte: &&u8| name::is_part(byte) || b"+/=~%".contains(byte);
    match judged.len() < JUDGED {
        true => judged,
        false => judged.start..judged.end + text[judged.end..].iter().take_while(is_token).count(),
    }
}
