//! The text that stands in a config in place of a secret: `sunglasses-secret.NAME.DIGITS`.
//!
//! The digits are random, so only an entry that was given a reference can ask for the secret. No
//! client or shell expands any of its characters, and it may be a part of a longer word or a URL.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

const PREFIX: &str = "sunglasses-secret.";

/// It also matches a reference that has lost digits, which must not reach a server as a value.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"sunglasses-secret\.[A-Za-z0-9_]+\.[0-9a-f]{8,32}")
        .expect("the pattern is a constant")
});

/// A new reference to the secret `name`.
pub fn new(name: &str) -> std::io::Result<String> {
    let digits = hex::encode(crate::state::random::<16>()?);
    Ok(format!("{PREFIX}{name}.{digits}"))
}

/// The name of the secret that `reference` was made for.
pub fn name(reference: &str) -> &str {
    reference.split('.').nth(1).unwrap_or_default()
}

/// Where the references in `text` are.
pub fn ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    // Most entries have none, and they do not pay for compiling the pattern.
    let found = text.contains(PREFIX).then(|| REFERENCE.find_iter(text));
    found.into_iter().flatten().map(|found| found.range())
}

pub fn find(text: &str) -> impl Iterator<Item = &str> {
    ranges(text).map(|range| &text[range])
}

pub fn has_reference(text: &str) -> bool {
    ranges(text).next().is_some()
}

/// `text` with each reference replaced by what `value` gives for it.
pub fn replace(text: &str, mut value: impl FnMut(&str) -> String) -> String {
    let (mut replaced, mut at) = (String::new(), 0);
    for range in ranges(text) {
        replaced += &text[at..range.start];
        at = range.end;
        replaced += &value(&text[range]);
    }
    replaced + &text[at..]
}
