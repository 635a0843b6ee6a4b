//! Picks a server's own secrets out of its environment and its command.

use percent_encoding::percent_decode_str;

use super::engine::{self, Scope};
use super::literal::Literals;
use super::name::Kind;
use super::shapes::{cookie, role};
use super::{arguments, login, value, words};

/// The secrets in one variable: its whole value, or parts such as the password of a URL.
pub(super) fn in_variable<'v>(name: &str, value: &'v str) -> impl Iterator<Item = &'v str> {
    let value = value.trim();
    let token = &value[login::scheme_length(value.as_bytes())..];
    let kind = match role::of(name.as_bytes()) {
        // The working directory reads like a password's name.
        _ if name == "PWD" => None,
        None if token.len() < value.len() => Some(Kind::Token),
        kind => kind,
    };
    let parts = words::secrets("", value).into_iter();
    (kind.map(|kind| (kind, token)).into_iter())
        .chain(parts.map(|range| (Kind::Token, &value[range])))
        .filter(|(kind, secret)| value::is_worth_tracking(*kind, secret.as_bytes()))
        .map(|(_, secret)| secret)
}

/// The secrets in a command or a URL. A value that only looks like one is left out: it may be the id
/// of a workspace, which ordinary results hold.
pub(super) fn in_command(words: &[String]) -> Vec<String> {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let (literals, mut values) = (Literals::default(), Vec::new());
    for (index, word) in words.iter().enumerate() {
        let mut hits = Vec::new();
        engine::search(&literals, Scope::Command, word.as_bytes(), &mut hits);
        let mut ranges = Vec::new();
        for secret in arguments::secrets(&words[..index], word, false) {
            cookie::in_list(word.as_bytes(), secret.range.start, &mut hits);
            ranges.extend(secret.is_certain.then_some(secret.range));
        }
        ranges.extend(hits.into_iter().map(|hit| hit.range));
        for written in ranges.into_iter().filter_map(|range| word.get(range)) {
            let written = &written[login::scheme_length(written.as_bytes())..];
            let decoded = percent_decode_str(written).decode_utf8_lossy();
            values.extend([written.to_owned(), decoded.into_owned()]);
        }
    }
    values.retain(|value| value::is_worth_tracking(Kind::Token, value.as_bytes()));
    values.sort();
    values.dedup();
    values
}
