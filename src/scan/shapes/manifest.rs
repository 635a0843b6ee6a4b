//! Finds the values of a Kubernetes `Secret`, whatever their keys are called.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::judge;
use super::record::Record;
use super::written::Written;
use crate::scan::finding::{Cause, Hit};
use crate::scan::name::{self, Kind};
use crate::scan::value;

/// Whether the word that ends at `end` is the `Secret` of `kind: Secret`.
#[inline]
pub(in crate::scan) fn is_kind(text: &[u8], end: usize) -> bool {
    let kinds = ["kind: ", "kind: \"", "kind\": \"", "kind\":\""];
    (text[..end].strip_suffix(b"Secret"))
        .is_some_and(|head| kinds.iter().any(|kind| head.ends_with(kind.as_bytes())))
}

/// Reports the values of the `Secret` whose kind ends at `end`, and returns where it ends. Nothing
/// before `earliest` is read.
pub(in crate::scan) fn values(
    text: &[u8],
    end: usize,
    earliest: usize,
    hits: &mut Vec<Hit<'_>>,
) -> usize {
    let secret = Record::around(text, end, earliest..text.len());
    for field in secret.fields(text) {
        if matches!(field.key, b"data" | b"stringData")
            && let Some(data) = secret.inner(text, &field)
        {
            for entry in data.fields(text) {
                if let Some(range) = secret_at(text, entry.value_start, field.key == b"data")
                    && ![".crt", ".pub"]
                        .iter()
                        .any(|end| entry.key.ends_with(end.as_bytes()))
                    && !name::is_among(entry.key, "namespace")
                {
                    hits.push(Hit::at(Cause::Field, text, range).named(entry.key));
                }
            }
        }
    }
    secret.range.end
}

fn secret_at(text: &[u8], at: usize, is_encoded: bool) -> Option<Range<usize>> {
    let written = Written::read(text, at)?;
    let range = written.whole(text);
    // A template or a sentence goes on after a space.
    let goes_on = matches!(written.rest(text), [b' ', next, ..] if !b"#}".contains(next));
    let is_password =
        |value: &[u8]| value::is_password(value) || judge::is_secret(Kind::Password, value, true);
    let is_secret = match is_encoded {
        false => is_password(&text[range.clone()]),
        true => {
            let decoded = STANDARD.decode(&text[range.clone()]).ok()?;
            let is_word = decoded.trim_ascii().iter().all(u8::is_ascii_graphic);
            is_password(decoded.trim_ascii()) || !is_word && decoded.len() >= 16
        }
    };
    (is_secret && !goes_on).then_some(range)
}
