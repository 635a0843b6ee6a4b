//! Tells whether a value is a secret, for more values than [`value::is_secret`] accepts.

use crate::scan::extent::JUDGED;
use crate::scan::name::Kind;
use crate::scan::value::{self, PLACEHOLDER_WORDS, Shape};

/// Rejects words and identifiers, which are most of what follows a name, in one quick pass.
#[inline]
pub(in crate::scan) fn may_be_secret(value: &[u8]) -> bool {
    let value = &value[..value.len().min(JUDGED)];
    let capitals = || value.iter().filter(|byte| byte.is_ascii_uppercase());
    value.len() >= 7
        && (value.iter().any(u8::is_ascii_digit)
            || value.len() >= 12 && (4..value.len() - 3).contains(&capitals().count()))
}

/// Whether a value is a secret, given its name's `kind`. `is_literal` says that it cannot be an
/// identifier or a word of a sentence.
pub(in crate::scan) fn is_secret(kind: Kind, value: &[u8], is_literal: bool) -> bool {
    let value = &value[..value.len().min(JUDGED)];
    if !value.is_ascii() {
        return kind == Kind::Password && in_ascii(value).is_some_and(|plain| is_strong(&plain));
    }
    value::is_secret(kind, value, is_literal)
        || kind != Kind::Doubtful && is_literal && is_generated_key(value)
        || without_chance_word(value)
            .is_some_and(|rest| is_strong(&rest) && value::is_secret(kind, &rest, is_literal))
}

/// Whether a value is one that a password policy would accept, or a random one.
pub(in crate::scan) fn is_strong(value: &[u8]) -> bool {
    let shape = Shape::of(value);
    let has_sign = value.iter().any(|byte| b"!#$%&*?@^".contains(byte));
    let meets_policy = shape.lower > 0 && shape.upper > 0 && shape.digits > 0;
    (meets_policy && (has_sign || shape.digits > 1) || value.len() >= 12 && shape.is_random())
        && value::is_secret(Kind::Password, value, true)
}

/// Whether a value is a password that no class, cipher, path or id could be mistaken for.
pub(super) fn is_unmistakable(value: &[u8]) -> bool {
    let shape = Shape::of(value);
    let has_sign = value.iter().skip(1).any(|byte| b"!#$%&*@^".contains(byte));
    let is_random = (12..=32).contains(&value.len())
        && value.iter().all(u8::is_ascii_alphanumeric)
        && shape.is_random();
    (has_sign || is_random)
        && shape.lower > 1
        && shape.upper > 0
        && !value.iter().any(|byte| b"./=:".contains(byte))
        && is_strong(value)
}

/// `value` with an ASCII letter for each other letter, unless it is mostly in another script.
fn in_ascii(value: &[u8]) -> Option<Vec<u8>> {
    let plain = |c: char| match c {
        _ if c.is_ascii() => Some(c as u8),
        '€' | '£' | '§' => Some(b'!'),
        _ if c.is_uppercase() => Some(b'E'),
        _ => c.is_lowercase().then_some(b'e'),
    };
    str::from_utf8(value).ok()?.chars().map(plain).collect()
}

/// `value` without a word such as `test`, if that is inside another word or amid random text.
fn without_chance_word(value: &[u8]) -> Option<Vec<u8>> {
    let short = PLACEHOLDER_WORDS.iter().filter(|word| word.len() == 4);
    let at = (value.windows(4)).position(|four| {
        let mut words = short.clone();
        words.any(|word| four.eq_ignore_ascii_case(word.as_bytes()))
    })?;
    let rest = [&value[..at], &value[at + 4..]].concat();
    let shape = Shape::of(&rest);
    let is_inside = at > 0 && value[at - 1].is_ascii_alphabetic() && value[at].is_ascii_lowercase();
    let is_random = rest.len() >= 10 && shape.is_random();
    (shape.upper > 0 && shape.lower > 0 && (is_inside || is_random)).then_some(rest)
}

/// Whether a value is a long key of random letters, digits and signs, as Django and WordPress make.
fn is_generated_key(value: &[u8]) -> bool {
    let signs = b"!#$%&*()+=@^|~;[]"
        .iter()
        .filter(|sign| value.contains(sign));
    let shape = Shape::of(value);
    (40..=80).contains(&value.len())
        && signs.count() >= 4
        && shape.digits > 1
        && shape.is_random()
        && !(["{{", "://", "a-z", "0-9", "\\"].iter()).any(|mark| value::contains(value, mark))
}
