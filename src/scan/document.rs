//! Scans the strings of a JSON message, each with what the members around it say of it.

use std::ops::Range;

use super::extent::JUDGED;
use super::finding::{Cause, Hit};
use super::name::{self, Kind};
use super::shapes::{command, cookie, judge, manifest, named, pair, role};
use super::{assignment, decode, keyword};

/// One JSON message, whose strings are scanned in the order in which they stand.
pub(crate) struct Document<'d> {
    bytes: &'d [u8],
    /// The secret that the last flag in an array takes, with its range in `bytes`.
    argument: Option<Hit<'static>>,
    /// The values of its Kubernetes Secrets, once a string under `data` has asked for them.
    secret_values: Option<Vec<Hit<'static>>>,
}

impl<'d> Document<'d> {
    pub(crate) fn new(bytes: &'d [u8]) -> Document<'d> {
        Document {
            bytes,
            argument: None,
            secret_values: None,
        }
    }

    /// Notes the string at `start` if it is a flag, since the next string may be its secret.
    #[inline]
    pub(super) fn note_flag(&mut self, start: usize, text: &[u8]) {
        if text.starts_with(b"-")
            && !text.contains(&b' ')
            && self.bytes[start..].starts_with(b"\"-")
        {
            let name_end = (start + 1 + text.len()).min(self.bytes.len());
            let hit = command::after_flag(self.bytes, start + 1)
                .or_else(|| named::after_name(self.bytes, name_end));
            self.argument = hit.or(self.argument.take());
        }
    }

    /// Reports what only other members show to be a secret in `text`, the string at `start`.
    #[inline]
    pub(super) fn in_context(
        &mut self,
        start: usize,
        [key, parent]: [&[u8]; 2],
        text: &[u8],
        hits: &mut Vec<Hit<'_>>,
    ) {
        if let Some(hit) = self
            .argument
            .take_if(|hit| hit.range.start <= start + text.len())
        {
            hits.extend(in_string(self.bytes, start, text, hit));
        }
        if matches!(parent, b"data" | b"stringData") {
            let values = self
                .secret_values
                .get_or_insert_with(|| secret_values(self.bytes));
            if let Ok(index) = values.binary_search_by_key(&(start + 1), |hit| hit.range.start) {
                let name = values[index].name.clone().unwrap_or_default();
                hits.push(Hit::at(Cause::Field, text, 0..text.len()).named(&name));
            }
        }
        if pair::is_value_key(key) && judge::may_be_secret(text) {
            let value = pair::Value {
                text,
                range: 0..text.len(),
                is_literal: true,
            };
            pair::in_record(self.bytes, start, start + text.len(), &value, hits);
        }
    }
}

/// `hit`, which was found in the document, with its range in the string at `start`.
fn in_string(
    document: &[u8],
    start: usize,
    text: &[u8],
    hit: Hit<'static>,
) -> Option<Hit<'static>> {
    let range: Range<usize> = hit.range.start.checked_sub(start + 1)?..hit.range.end - start - 1;
    (text.get(range.clone())? == &document[hit.range.clone()]).then_some(Hit { range, ..hit })
}

fn secret_values(document: &[u8]) -> Vec<Hit<'static>> {
    let (mut hits, mut read) = (Vec::new(), 0);
    for end in memchr::memmem::find_iter(document, b"\"Secret\"").map(|at| at + 7) {
        if end > read && manifest::is_kind(document, end) {
            read = manifest::values(document, end, read, &mut hits);
        }
    }
    hits.sort_by_key(|hit| hit.range.start);
    hits
}

/// Reports the secret in `text`, if it is the whole value of a member called `key`.
#[inline]
pub(super) fn in_member(key: &[u8], text: &[u8], hits: &mut Vec<Hit<'_>>) {
    // Most strings that are not prose are URLs, and are known by their first bytes.
    let is_word = || {
        let first: &[u8; 7] = text.first_chunk().unwrap_or(&[b' '; 7]);
        !first
            .iter()
            .fold(false, |any, byte| any | matches!(byte, b' ' | b':' | b'/'))
    };
    match assignment::in_member(key, text) {
        Some(hit) => hits.push(hit),
        None if matches!(key, [.., b'k', b'i', b'e'] | [.., b'k', b'i', b'e', b's']) => {
            cookie::in_list(text, 0, hits)
        }
        None if is_word() && keyword::has_noun(key) => hits.extend(under_other_name(key, text)),
        None => {}
    }
}

fn under_other_name(key: &[u8], text: &[u8]) -> Option<Hit<'static>> {
    (judge::may_be_secret(text) && key.iter().all(|byte| name::is_part(byte) || *byte == b' '))
        .then_some(())?;
    let kind = role::of(key).filter(|kind| *kind != Kind::Authorization)?;
    let is_secret = |value: &[u8]| judge::is_secret(kind, value, true);
    decode::with_unescaped(&text[..text.len().min(JUDGED)], is_secret)
        .then(|| Hit::at(Cause::Assignment, text, 0..text.len()))
}
