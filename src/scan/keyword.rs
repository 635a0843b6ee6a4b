//! The few words near which a secret with no known format can stand.

use super::name;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keyword {
    /// `password`, `token` or the like, anywhere in a name.
    Noun,
    /// A name that ends in `value` or `default`. Another field may say what it holds.
    Value,
    Cookie,
    /// SQL's `IDENTIFIED BY`.
    Identified,
    /// A call to a function whose name ends in `login`, `connect` or `connection`.
    Login,
}

/// Four rare letters of each keyword, in eight groups. `?` stands for any byte.
const FINGERPRINTS: [&[&[u8; 4]]; 8] = [
    &[b"pass", b"pat?", b"psk?"],
    &[b"pw??"],
    &[b"ecre", b"eden"],
    &[b"oken", b"okie"],
    &[b"key?"],
    &[b"auth", b"ault"],
    &[b"valu", b"ifie"],
    &[b"ogin", b"onne"],
];

/// For each byte of a fingerprint, the groups that each value of its low four bits fits. Those bits
/// are the same in both letter cases, and a vector instruction looks up many bytes at once.
pub(super) static GROUPS: [[u8; 16]; 4] = {
    let (mut tables, mut cell) = ([[0; 16]; 4], 0);
    while cell < 8 * 4 * 16 {
        let (group, place, bits) = (cell / 64, cell / 16 % 4, cell % 16);
        let mut fingerprints = FINGERPRINTS[group];
        while let [fingerprint, rest @ ..] = fingerprints {
            if fingerprint[place] == b'?' || fingerprint[place] as usize % 16 == bits {
                tables[place][bits] |= 1 << group;
            }
            fingerprints = rest;
        }
        cell += 1;
    }
    tables
};

/// The keyword whose fingerprint is at `at`, and the end of the name that holds it.
#[inline]
pub(super) fn at(text: &[u8], at: usize) -> Option<(Keyword, usize)> {
    let rest = &text[at..];
    // Each word is compared as one number, with every letter in lower case.
    let mut first = [0; 8];
    match rest.first_chunk() {
        Some(chunk) => first = *chunk,
        None => first[..rest.len()].copy_from_slice(rest),
    }
    let folded = (u64::from_ne_bytes(first) | 0x2020_2020_2020_2020).to_ne_bytes();
    let (keyword, length) = match folded {
        [b'p', b'a', b's', b's', b'w' | b'p' | b'c', ..] => return noun(text, at + 4),
        [b'a', b'u', b't', b'h', b'o', b'r', b'i', b'z'] => return noun(text, at + 8),
        [b'e', b'd', b'e', b'n', b't', b'i', b'a', b'l'] => return noun(text, at + 8),
        [b'e', b'c', b'r', b'e', b't', ..] => (Keyword::Noun, 5),
        [b'p', b'a', b's', b's', ..] | [b'o', b'k', b'e', b'n', ..] => (Keyword::Noun, 4),
        [b'a', b'u', b't', b'h', ..] => (Keyword::Noun, 4),
        [b'k', b'e', b'y', ..] | [b'p', b'a', b't', ..] => (Keyword::Noun, 3),
        [b'p', b'w', b'd', ..] | [b'p', b's', b'k', ..] => (Keyword::Noun, 3),
        [b'p', b'w', ..] => (Keyword::Noun, 2),
        [b'v', b'a', b'l', b'u', b'e', ..] => (Keyword::Value, 5),
        [b'a', b'u', b'l', b't', ..] => (Keyword::Value, 4),
        [b'o', b'k', b'i', b'e', b's', ..] => (Keyword::Cookie, 5),
        [b'o', b'k', b'i', b'e', ..] => (Keyword::Cookie, 4),
        [b'i', b'f', b'i', b'e', b'd', ..] => (Keyword::Identified, 5),
        [b'o', b'g', b'i', b'n', b'(', ..] => return Some((Keyword::Login, at + 4)),
        [b'o', b'n', b'n', b'e', b'c', b't', b'(', _] => return Some((Keyword::Login, at + 6)),
        [b'o', b'n', b'n', b'e', b'c', b't', b'i', b'o'] if rest[8..].starts_with(b"n(") => {
            return Some((Keyword::Login, at + 9));
        }
        _ => return None,
    };
    match (keyword, rest.get(length)) {
        (Keyword::Noun, Some(b'a'..=b'z')) => None,
        (Keyword::Noun, _) => noun(text, at + length),
        (_, next) => (!next.is_some_and(name::is_part)).then_some((keyword, at + length)),
    }
}

fn noun(text: &[u8], from: usize) -> Option<(Keyword, usize)> {
    let rest = text[from..].iter().take(name::LONGEST);
    let length = rest.take_while(|byte| name::is_part(byte)).count();
    let end = from + length;
    (length < name::LONGEST && text[end - 1].is_ascii_alphanumeric())
        .then_some((Keyword::Noun, end))
}

/// Whether the key of a JSON member holds a noun.
#[inline]
pub(super) fn has_noun(key: &[u8]) -> bool {
    let groups = |place: usize, byte: u8| GROUPS[place][usize::from(byte % 16)];
    (key.windows(2).enumerate())
        .filter(|(_, pair)| groups(0, pair[0]) & groups(1, pair[1]) != 0)
        .any(|(offset, _)| matches!(at(key, offset), Some((Keyword::Noun, _))))
}
