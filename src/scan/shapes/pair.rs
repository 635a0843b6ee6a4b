//! Finds a `value` whose name stands in another field of the same record.

use std::ops::Range;

use super::record::Record;
use super::written::{Written, next_argument};
use super::{command, cookie, judge, role};
use crate::scan::extent::{JUDGED, with_rest};
use crate::scan::finding::{Cause, Hit};
use crate::scan::margin::count_back;
use crate::scan::name::{self, Kind, is_among};
use crate::scan::{assignment, login, value};

/// How far from a value the other fields of its record are looked for.
const REACH: usize = 400;
/// The last words of the keys that hold a record's name.
const NAME_KEYS: &str = "name key id label field variable";

/// Whether another field may say what a member called `key` holds.
#[inline]
pub(in crate::scan) fn is_value_key(key: &[u8]) -> bool {
    matches!(key, [.., b'l', b'u', b'e'] | [.., b'a', b'u', b'l', b't'])
        && is_among(last_word(key), "value default")
}

/// Reports the secret after the `value` or `default` that ends at `end`.
pub(in crate::scan) fn after_key(text: &[u8], end: usize, hits: &mut Vec<Hit<'_>>) -> Option<()> {
    if text[..end].ends_with(b"--value") {
        return after_flag(text, end, hits);
    }
    let (separator, at) = assignment::separator(text, end)?;
    let quote = usize::from(matches!(text.get(at), Some(b'"' | b'\'')));
    let start = at + quote;
    let has_scheme = text.get(start).is_some_and(u8::is_ascii_uppercase)
        && login::starts_with_scheme(&text[start..]);
    let (range, is_literal) = match has_scheme {
        true => (start..start, true),
        false => {
            let written = Written::candidate(text, at).or_else(|| cookie::list_at(text, at))?;
            let is_literal = written.is_quoted
                || separator != b'=' && written.ends_line(text)
                || separator == b'>';
            (written.range, is_literal)
        }
    };
    let key = name::last(&text[..end]);
    is_value_key(key).then_some(())?;
    let value = Value {
        text,
        range,
        is_literal,
    };
    match separator {
        b'>' => value.judge(element_name(&text[..end - key.len()])?, false, hits),
        _ => in_record(
            text,
            end - key.len(),
            end.max(value.range.end),
            &value,
            hits,
        ),
    }
    Some(())
}

/// Reports the `--value` of a command that stores a secret, or whose `--name` is a secret's.
fn after_flag(text: &[u8], end: usize, hits: &mut Vec<Hit<'_>>) -> Option<()> {
    let start = if text.get(end) == Some(&b'=') {
        end + 1
    } else {
        next_argument(text, end)?
    };
    let range = Written::candidate(text, start)?.range;
    let words: Vec<_> = command::earlier_words(text, end).collect();
    let flag = words.iter().position(|word| *word == b"--name");
    let name = flag.and_then(|flag| words[..flag].iter().find(|word| role::of(word).is_some()));
    let is_marked = words
        .iter()
        .any(|word| is_among(word, "secret securestring"));
    let value = Value {
        text,
        range,
        is_literal: true,
    };
    value.judge(name.unwrap_or(&&b"--value"[..]), is_marked, hits);
    Some(())
}

/// A value that may be a secret. In a JSON message, `text` is the one decoded string.
pub(in crate::scan) struct Value<'t> {
    pub text: &'t [u8],
    pub range: Range<usize>,
    pub is_literal: bool,
}

/// Judges `value` by the record of `document` in which it stands, from `start` to `end`.
pub(in crate::scan) fn in_record(
    document: &[u8],
    start: usize,
    end: usize,
    value: &Value<'_>,
    hits: &mut Vec<Hit<'_>>,
) {
    let record = Record::around(document, start, start.saturating_sub(REACH)..end + REACH);
    let (mut name, mut distance) = (record.name(document), usize::MAX);
    let (mut is_marked, mut is_cookie) = (false, false);
    for field in record.fields(document) {
        let other = Written::read(document, field.value_start);
        let other = other.map_or(&[][..], |other| &document[other.range]);
        let other = other.split(|&byte| byte == b',').next().unwrap_or(other);
        is_marked |= match other {
            b"true" => is_among(
                field.key,
                "sensitive secret issecret is_secret masked secure noecho",
            ),
            _ if is_among(field.key, "type variable_type") => {
                is_among(other, "securestring secret concealed password")
            }
            _ => value::contains(other, ".vault.azure.net/secrets/"),
        };
        is_marked |= is_among(field.key, "secret_name secretname")
            || field.key == b"keyName" && value.range.len() >= 32;
        is_cookie |= is_among(field.key, "httponly domain expires samesite");
        // An id says less than a name, and is often a number.
        let rank = field.value_start.abs_diff(start)
            + REACH * usize::from(is_among(last_word(field.key), "id"));
        if is_among(last_word(field.key), NAME_KEYS) && rank < distance && !other.is_empty() {
            (name, distance) = (other, rank);
        }
    }
    match is_cookie {
        true => hits.extend(cookie::session(name, value.text, value.range.clone())),
        false => value.judge(name, is_marked, hits),
    }
}

impl Value<'_> {
    fn judge(&self, name: &[u8], is_marked: bool, hits: &mut Vec<Hit<'_>>) {
        let (text, range) = (self.text, self.range.clone());
        let last_part = &name[name.len().saturating_sub(name::LONGEST)..];
        let hit = match role::of(last_part).or(is_marked.then_some(Kind::Password)) {
            None if is_among(name, "cookie set-cookie") => {
                return cookie::in_list(text, range.start, hits);
            }
            None => None,
            Some(kind)
                if kind == Kind::Authorization
                    || login::starts_with_scheme(&text[range.start..]) =>
            {
                login::in_header(text, range.start)
            }
            Some(kind) => {
                let kind = if is_marked { Kind::Password } else { kind };
                judge::is_secret(kind, &text[range.clone()], self.is_literal).then(|| {
                    Hit::at(
                        Cause::Field,
                        text,
                        if range.len() == JUDGED {
                            with_rest(text, range)
                        } else {
                            range
                        },
                    )
                })
            }
        };
        hits.extend(hit.map(|hit| hit.named(name)));
    }
}

fn last_word(key: &[u8]) -> &[u8] {
    name::words_backwards(key).next().unwrap_or_default()
}

/// The text of the `<name>` or `<key>` element that comes just before `<value>`.
fn element_name(head: &[u8]) -> Option<&[u8]> {
    let head = head.strip_suffix(b"<")?;
    let head = &head[..head.len() - count_back(head, 80, u8::is_ascii_whitespace)];
    let ends = ["</name>", "</key>", "</Name>", "</Key>", "\">"];
    Some(name::last(
        ends.iter()
            .find_map(|end| head.strip_suffix(end.as_bytes()))?,
    ))
}
