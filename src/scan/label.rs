//! Finds the variable or key beside a value, so that a refusal can say which value it means.

use super::margin::{self, count_back};
use super::{login, name, value};

/// How far before a value its name may stand.
const REACH: usize = 256;

/// The name that the value at `start` is given to. Nothing before `earliest` is read.
pub(super) fn before(text: &[u8], earliest: usize, start: usize) -> Option<&[u8]> {
    let mut head = &text[earliest.min(start).max(start.saturating_sub(REACH))..start];
    // A value can be part of a longer one: a private key, a URL or a header with a scheme.
    let word = head.len() - count_back(head, REACH, |byte| !b" \t\n\"'`=".contains(byte));
    if let Some(armour) = memchr::memmem::rfind(head, b"-----BEGIN") {
        head = &head[..armour];
    } else if value::contains(&head[word..], "://") {
        head = &head[..word];
    } else if let Some(rest) = head.strip_suffix(b" ") {
        let scheme = rest.len() - name::last(rest).len();
        if login::starts_with_scheme(&head[scheme..]) {
            head = &head[..scheme];
        }
    }
    let gap = count_back(head, 80, |byte| b" \t\"'`\\=:>(,]*".contains(byte));
    let (head, gap) = head.split_at(head.len() - gap);
    let found = margin::last_name(head);
    if head[..head.len() - found.len()].ends_with(b"@") {
        return None;
    }
    let is_assigned = gap.iter().any(|byte| b"=:>".contains(byte));
    (is_assigned || found.starts_with(b"-") || name::kind(found).is_some()).then_some(found)
}

/// `name` as text, unless it could itself be a secret.
pub(super) fn printable(name: &[u8]) -> Option<String> {
    let is_word = |word: &[u8]| {
        let digits = word.iter().filter(|byte| byte.is_ascii_digit()).count();
        digits <= 3 && (word.len() < 8 || !value::Shape::of(word).is_random())
    };
    let fits = (2..=64).contains(&name.len())
        && (name.iter()).all(|byte| name::is_part(byte) || b" /".contains(byte))
        && name
            .split(|byte| !byte.is_ascii_alphanumeric())
            .all(is_word);
    fits.then(|| String::from_utf8_lossy(name).into_owned())
}
