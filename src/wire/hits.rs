//! What the credential rules made of a message.

use std::collections::HashSet;
use std::ops::Range;

use sha2::{Digest, Sha256};

use super::field::Field;
use super::unescape::unicode_escape;
use crate::scan::Finding;

/// A value can have a hit for each of three rules, and stand both in a result's text and in its
/// structured content.
const MAX_HITS: usize = 1 << 17;

#[derive(Clone, Debug, Default)]
pub struct Scan {
    pub hits: Vec<Hit>,
    /// There were more distinct hits than are kept, so no excuse for those kept can clear it.
    pub overflowed: bool,
    /// The bytes of every string and key.
    pub inspected_bytes: usize,
    /// The bytes of the string values that are content rather than protocol.
    pub content_bytes: usize,
    /// Measured only for messages large enough to take a millisecond.
    pub elapsed_ms: u64,
}

/// One rule that fired on one value, where it first did so in its member.
#[derive(Clone, Debug)]
pub struct Hit {
    pub rule_id: String,
    /// The kind of credential, in words.
    pub title: String,
    /// The variable or key beside the value.
    pub name: Option<String>,
    pub path: String,
    /// Its line in the string, from 1, if that has several.
    pub line: Option<usize>,
    /// The SHA-256 of the value. It never leaves the process; its fingerprint does.
    pub digest: [u8; 32],
    /// The innermost known member around it.
    pub field: Field,
    /// Whether it is the token of a download link, which opens one thing for a short time.
    pub is_link_token: bool,
    /// The bytes of the message that hold the value, if other text can take their place.
    pub cut: Option<Range<usize>>,
}

/// A string or a key that has findings.
pub(super) struct Found<'a> {
    pub text: &'a str,
    /// Sorted by their start.
    pub findings: &'a [Finding],
    pub field: Field,
    pub path: &'a str,
    /// The message, and the offset of the string's opening quote. A key has none, as it cannot change.
    pub source: Option<(&'a [u8], usize)>,
    /// Whether the string is binary data in base64, in which no part can be replaced.
    pub is_binary: bool,
}

/// The hits that a scan has already, by member, rule, value and the length of its spelling.
pub(super) type Seen = HashSet<(Field, String, [u8; 32], usize)>;

impl Scan {
    pub(super) fn add(&mut self, found: &Found<'_>, seen: &mut Seen) {
        let Found {
            text,
            findings,
            field,
            ..
        } = *found;
        let extents = Finding::extents(findings);
        let mut source = found.source.map(|(line, quote)| Offsets {
            line,
            decoded: 0,
            raw: quote + 1,
        });
        let has_lines = text.trim_end().contains('\n');
        let (mut next, mut extent, mut raw) = (extents.iter().peekable(), 0..0, None);
        let (mut line, mut counted) = (1, 0);
        for finding in findings {
            let range = finding.range();
            if let Some(reached) = next.next_if(|next| next.start <= range.start) {
                extent = reached.clone();
                raw = source
                    .as_mut()
                    .map(|source| source.raw(extent.start)..source.raw(extent.end));
            }
            line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..range.start.max(counted)])
                .count();
            counted = counted.max(range.start);
            let (rule_id, digest) = (
                finding.rule_id().to_owned(),
                Sha256::digest(finding.secret()).into(),
            );
            if self.hits.len() == MAX_HITS {
                self.overflowed = true;
            } else if seen.insert((field, rule_id.clone(), digest, extent.len())) {
                let is_whole = is_whole_value(text.as_bytes(), &extent, finding, found.is_binary);
                self.hits.push(Hit {
                    rule_id,
                    title: finding.title().to_owned(),
                    name: finding.name().map(str::to_owned),
                    path: found.path.to_owned(),
                    line: has_lines.then_some(line),
                    digest,
                    field,
                    is_link_token: finding.is_link_token(),
                    cut: raw.clone().filter(|_| is_whole && !finding.is_link_token()),
                });
            }
        }
    }
}

/// Whether the value is written as it is, or else is all of its encoded text. Cutting a part out of
/// base64 would garble the rest, and could leave some of the value behind.
fn is_whole_value(text: &[u8], extent: &Range<usize>, finding: &Finding, is_binary: bool) -> bool {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/_-".contains(byte);
    let start_of_secret = &finding.secret()[..finding.secret().len().min(8)];
    let is_literal = text[finding.range()].starts_with(start_of_secret);
    let is_alone = || {
        let before = &text[..extent.start];
        let is_after_escape = before.len() > 1 && before[before.len() - 2] == b'\\';
        (is_after_escape || !before.last().is_some_and(is_base64))
            && !text.get(extent.end).is_some_and(is_base64)
    };
    is_literal || (!is_binary && is_alone())
}

/// Follows a JSON string forwards, to find where offsets in its decoded text are in its spelling.
struct Offsets<'a> {
    line: &'a [u8],
    decoded: usize,
    raw: usize,
}

impl Offsets<'_> {
    fn raw(&mut self, wanted: usize) -> usize {
        while self.decoded < wanted {
            let plain = &self.line[self.raw..self.raw + (wanted - self.decoded)];
            let (decoded, raw) = match memchr::memchr(b'\\', plain) {
                None => (plain.len(), plain.len()),
                Some(at) => {
                    let (decoded, raw) = escape_lengths(&self.line[self.raw + at..]);
                    (at + decoded, at + raw)
                }
            };
            (self.decoded, self.raw) = (self.decoded + decoded, self.raw + raw);
        }
        self.raw
    }
}

/// The bytes that the valid escape at the start of `text` stands for, and those that it takes.
fn escape_lengths(text: &[u8]) -> (usize, usize) {
    unicode_escape(text).map_or((1, 2), |(character, length)| (character.len_utf8(), length))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_follow_every_kind_of_escape() {
        let line = r#""a\n\u00e9é\ud83d\ude00\\X\"""#;
        let text: String = serde_json::from_str(line).unwrap();
        let mut offsets = Offsets {
            line: line.as_bytes(),
            decoded: 0,
            raw: 1,
        };
        assert_eq!(
            offsets.raw(text.find('X').unwrap()),
            line.find('X').unwrap()
        );
        assert_eq!(offsets.raw(text.len()), line.len() - 1);
    }
}
