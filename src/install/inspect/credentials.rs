//! Finds the credentials that stand in an entry as plain text, and the references to those that
//! have been moved.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::client::{Entry, is_reference};
use crate::config::Target;
use crate::install::note::{Code, Note};
use crate::proxy_args::{ProxyArgs, is_credential_header};
use crate::scan::Scanner;
use crate::secrets::{has_reference, reference};

/// What the scanner leaves in place of a credential.
const MARKER: &str = "[REDACTED]";

/// The advice for an entry with a credential in plain text. `wrapper` has its arguments as written.
pub fn advice(entry: &Entry, wrapper: &ProxyArgs, scanner: &Scanner) -> Option<Note> {
    let places = places(entry, wrapper, scanner).join(", ");
    let message = format!(
        "a credential is in plain text in {places}; keep it in a variable or a secret store"
    );
    (!places.is_empty()).then(|| Note::new(Code::PlaintextCredential, message))
}

/// Where an entry has a credential in plain text: the names of its variables and headers, "its
/// arguments" and "its URL".
pub fn places(entry: &Entry, wrapper: &ProxyArgs, scanner: &Scanner) -> Vec<String> {
    let headers = match &entry.server.target {
        Target::Remote(remote) => &remote.headers[..],
        _ => &[],
    };
    let variables = (entry.server.env.iter())
        .filter(|(name, value)| is_credential_variable(name, value, wrapper, scanner));
    let headers = (headers.iter())
        .filter(|(name, value)| is_credential(name, value, is_credential_header(name), scanner));
    let mut places: Vec<String> =
        (variables.chain(headers).map(|(name, _)| name.clone())).collect();
    if (in_words(&wrapper.server_words(), scanner).iter()).any(|found| !found.is_empty()) {
        places.push(match wrapper.url {
            Some(_) => "its URL".to_owned(),
            None => "its arguments".to_owned(),
        });
    }
    places
}

/// Whether one of an entry's variables holds a credential. One that holds the URL does not count,
/// since the URL is judged by itself.
pub fn is_credential_variable(
    name: &str,
    value: &str,
    wrapper: &ProxyArgs,
    scanner: &Scanner,
) -> bool {
    let is_sent = wrapper.credential_variables().any(|known| known == name);
    wrapper.url_variable.as_deref() != Some(name) && is_credential(name, value, is_sent, scanner)
}

/// The references to stored secrets that stand anywhere in an entry.
pub fn references(entry: &Entry) -> BTreeSet<String> {
    (reference::find(&entry.value.to_string()).map(str::to_owned)).collect()
}

pub fn is_secret_url(url: &str, scanner: &Scanner) -> bool {
    !in_words(&[url.to_owned()], scanner)[0].is_empty()
}

/// For each word of a command, or for a URL, the parts that may be credentials.
pub fn in_words(words: &[String], scanner: &Scanner) -> Vec<Vec<Range<usize>>> {
    let in_word = |(word, masked): (&String, String)| {
        let mut found = masked_ranges(word, &masked);
        found.retain(|range| {
            let overlaps = |moved: Range<usize>| moved.start < range.end && range.start < moved.end;
            word[range.clone()] != *MARKER && !reference::ranges(word).any(overlaps)
        });
        found
    };
    let masked = scanner.mask_command(words);
    words.iter().zip(masked).map(in_word).collect()
}

/// `is_known` says that the value is a credential whatever it looks like.
fn is_credential(name: &str, value: &str, is_known: bool, scanner: &Scanner) -> bool {
    if has_reference(value) {
        return is_secret_url(value, scanner);
    }
    let mut found = Vec::new();
    scanner.scan_member(Some(name), value, &mut found);
    let is_found = !found.is_empty() || (value.contains("://") && is_secret_url(value, scanner));
    (is_known || is_found) && !value.is_empty() && !is_reference(value)
}

/// The parts of `word` for which `masked` has a marker.
fn masked_ranges(word: &str, masked: &str) -> Vec<Range<usize>> {
    let kept: Vec<&str> = masked.split(MARKER).collect();
    let [first, between @ .., last] = &kept[..] else {
        return Vec::new();
    };
    let (mut start, end) = (first.len(), word.len() - last.len());
    let mut ranges = Vec::new();
    for text in between {
        let from = word.ceil_char_boundary(start + 1);
        if let Some(at) = word.get(from..end).and_then(|rest| rest.find(text)) {
            ranges.push(start..from + at);
            start = from + at + text.len();
        }
    }
    ranges.extend((start < end).then_some(start..end));
    ranges
}
