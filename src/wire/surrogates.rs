//! JavaScript writes half a surrogate pair when it cuts a string inside an emoji. Its parser takes
//! that, and Rust's do not, so such a line is inspected as a copy with the halves replaced.

use super::unescape::code_unit;

/// A copy of `json`, of the same length, with each lone surrogate escape turned into `\ufffd`.
/// `None` if there is none.
pub fn repair(json: &[u8]) -> Option<Vec<u8>> {
    let unit_at = |at: usize| code_unit(json.get(at..)?);
    let mut copy: Option<Vec<u8>> = None;
    let mut at = 0;
    while let Some(offset) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += offset;
        at += match unit_at(at) {
            Some(0xd800..=0xdbff) if matches!(unit_at(at + 6), Some(0xdc00..=0xdfff)) => 12,
            Some(0xd800..=0xdfff) => {
                copy.get_or_insert_with(|| json.to_vec())[at..at + 6].copy_from_slice(br"\ufffd");
                6
            }
            _ => 2,
        };
    }
    copy
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_halves_are_replaced() {
        assert_eq!(repair(br"\ud83d\ude00 \\ud83d \u00e9 \"), None);
        assert_eq!(
            repair(br"\uD83D\ud83d\ude00\ude00 \ud83d").unwrap(),
            br"\ufffd\ud83d\ude00\ufffd \ufffd"
        );
    }
}
