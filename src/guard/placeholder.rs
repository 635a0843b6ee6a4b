//! The text that stands in for a masked value.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::approval::FingerprintKey;
use crate::scan::PLACEHOLDER_PREFIX;

const DIGITS: usize = 32;
pub const LENGTH: usize = PLACEHOLDER_PREFIX.len() + DIGITS;

/// The same for the same value on every server, and no help in guessing it.
pub fn placeholder(key: &FingerprintKey, value: &str) -> String {
    format!(
        "{PLACEHOLDER_PREFIX}{}",
        key.hash("placeholder", value.as_bytes(), DIGITS)
    )
}

/// Where the placeholders in `text` start. One that was cut short or made up counts too, unless
/// it is the bare prefix as a sentence would mention it.
pub fn starts(text: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memmem::find_iter(text, PLACEHOLDER_PREFIX).filter(|at| {
        (text.get(at + PLACEHOLDER_PREFIX.len())).is_none_or(|next| !b" `,".contains(next))
    })
}

/// Whether a string or a key in the JSON text has a placeholder, however its letters are escaped.
pub fn is_in_json(json: &[u8]) -> bool {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\u00([3-7][0-9A-Fa-f])").expect("the pattern is tested"));
    let has_escapes = || {
        memchr::memmem::find_iter(json, br"\u00")
            .any(|at| matches!(json.get(at + 4), Some(b'3'..=b'7')))
    };
    let unescaped = || {
        ESCAPE.replace_all(json, |escape: &regex::bytes::Captures<'_>| {
            hex::decode(&escape[1]).unwrap_or_default()
        })
    };
    memchr::memchr2(b'_', b'\\', json).is_some()
        && (starts(json).next().is_some() || has_escapes() && starts(&unescaped()).next().is_some())
}
