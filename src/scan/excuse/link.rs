//! Recognises a link that is made to be handed over: it opens one thing for a short time.

use std::ops::Range;

use super::web_token::{self, Holder};
use crate::scan::finding::{Cause, Hit, Link};
use crate::scan::margin::{count, count_back};
use crate::scan::name::{self, is_among};
use crate::scan::value;

/// The parameters that together mark each signing scheme: Amazon, Google, Alibaba, Tencent, their
/// older common form, CloudFront, Azure and Akamai.
const SCHEMES: [&[&str]; 8] = [
    &["x-amz-signature="],
    &["x-goog-signature="],
    &["x-oss-signature="],
    &["q-signature="],
    &["signature=", "expires="],
    &["signature=", "key-pair-id="],
    &["sig=", "se=", "sv="],
    &["hmac=", "exp="],
];
const SIGNED_PARAMETERS: &str = "x-amz-credential x-amz-security-token awsaccesskeyid \
    x-goog-credential x-oss-credential x-oss-security-token ossaccesskeyid security-token q-ak \
    x-cos-security-token signature policy sig __token__ hdnts";
/// The formats that a signed link holds. None of them signs anything without a secret key.
const SIGNED_FORMATS: [&str; 5] = [
    "GLS-SD-003",
    "GLS-SD-AWS-TEMPORARY",
    "GLS-SD-AWS-SESSION",
    "GLS-SD-ALIBABA",
    "GLS-SD-TENCENT",
];

/// Parameters that only a link has. `token`, `jwt` and `auth` may also hold a user's session.
const LINK_PARAMETERS: &str =
    "signature sig tempauth download_token file_token auth_key authkey __token__";
/// Words of a host or a path that serve files.
const FILE_PLACES: &str = "raw codeload download downloads attachment attachments upload uploads \
    media cdn assets img image images storage firebasestorage blob binary archive resizer resize thumbnail";
/// Endings of pages, feeds and API calls, whose token is most often an account's.
const NOT_FILES: &str = "php asp aspx jsp cgi do action htm html json xml rss atom ics git";

/// The unbroken text around the last hit. Hits come in order, so each is read once.
#[derive(Default)]
pub(super) struct Links {
    word: Range<usize>,
    /// Where its query starts, if it is a URL that has one.
    query: Option<usize>,
    is_signed: bool,
    is_file: bool,
}

impl Links {
    pub fn judge(&mut self, text: &[u8], hit: &Hit<'_>) -> Option<Link> {
        if hit.range.start >= self.word.end {
            self.read(text, hit.range.start);
        }
        let earliest = self.query?.max(hit.range.start.saturating_sub(4096));
        let (parameter, value) = parameter(text, earliest, hit.range.start)?;
        let is_format = |ids: &[&str]| match hit.cause {
            Cause::Format(rule) => ids.contains(&&*rule.id),
            _ => true,
        };
        if self.is_signed && is_among(parameter, SIGNED_PARAMETERS) && is_format(&SIGNED_FORMATS) {
            return Some(Link::Signed);
        }
        let value = &value[..count(value, 4096, name::is_part)];
        let holder = web_token::holder(value);
        let is_own = is_among(parameter, LINK_PARAMETERS)
            || is_among(parameter, "token jwt auth") && holder != Some(Holder::Someone);
        // GitHub's token for an image holds a signed link in its turn.
        let fits = is_format(&["GLS-SD-005"]) || holder.is_some() && is_format(&SIGNED_FORMATS);
        (self.is_file && is_own && fits).then_some(Link::Download)
    }

    fn read(&mut self, text: &[u8], at: usize) {
        let belongs = |byte: &u8| *byte > b' ' && !b"\"'`<>".contains(byte);
        let start = at - count_back(&text[self.word.end..at], usize::MAX, belongs);
        // The next link of a list or of Markdown may follow with no space between them.
        let ends = |end: &usize| !belongs(&text[*end]) || text[*end..].starts_with(b"://");
        let end = (at + 1..text.len()).find(ends).unwrap_or(text.len());
        *self = Links {
            word: start..end,
            ..Links::default()
        };
        let Some(query) = memchr::memrchr(b'?', &text[start..at]).map(|found| start + found) else {
            return;
        };
        let address = &text[start..query];
        let address = &address[memchr::memmem::rfind(address, b"://").map_or(0, |at| at + 3)..];
        let parameters = &text[query..self.word.end];
        self.query = Some(query);
        self.is_signed = SCHEMES
            .iter()
            .any(|scheme| scheme.iter().all(|name| value::contains(parameters, name)));
        self.is_file = self.is_signed || is_file(address);
    }
}

/// The name of the query parameter that holds `at`, and the text from the start of its value.
fn parameter(text: &[u8], earliest: usize, at: usize) -> Option<(&[u8], &[u8])> {
    let head = text.get(earliest..at)?;
    let plain = memchr::memrchr3(b'?', b'&', b';', head).map(|found| found + 1);
    let escaped = memchr::memmem::rfind(head, b"\\u0026").map(|found| found + 6);
    let rest = &text[earliest + plain.max(escaped)?..];
    let (name, rest) = rest.split_at(count(rest, 40, name::is_part));
    let name = &name[..name.len() - count_back(name, 2, u8::is_ascii_digit)];
    Some((
        name,
        rest.strip_prefix(b"=").or(rest.strip_prefix(b"\\u003d"))?,
    ))
}

fn is_file(address: &[u8]) -> bool {
    let Some(slash) = memchr::memrchr(b'/', address) else {
        return false;
    };
    let (place, file) = address.split_at(slash + 1);
    let ending = memchr::memrchr(b'.', file).map_or(&[][..], |dot| &file[dot + 1..]);
    let mut words = place.split(|byte| !byte.is_ascii_alphabetic());
    (1..=5).contains(&ending.len())
        && ending.iter().any(u8::is_ascii_alphabetic)
        && !is_among(ending, NOT_FILES)
        || value::contains(file, "download")
        || words.any(|word| is_among(word, FILE_PLACES))
}
