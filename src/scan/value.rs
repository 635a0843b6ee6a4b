//! Tells a secret from a placeholder, a reference or a piece of code by the value alone.

use super::name::{self, Kind};

/// How much of one value is read and kept.
pub(super) const MAX_SECRET: usize = 16 * 1024;

/// For each letter, those that often follow it in English words and in identifiers.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy",
    "aeilorsuy",
    "acehikloprstuy",
    "abdeilorsuy",
    "abcdefgilmnpqrstvwxy",
    "aefilortuy",
    "aeghilnorsu",
    "aeiortu",
    "abcdefglmnoprstvxz",
    "aeosu",
    "aeis",
    "adefilostuy",
    "abeilmopsuy",
    "acdefgiknopstuvy",
    "abcdfgiklmnoprstuvwx",
    "adehiloprstuy",
    "lu",
    "acdegiklmnoprstuvy",
    "acehiklmopqstuwy",
    "acehiloprstuy",
    "abcdefgilmnprst",
    "aeio",
    "aehinors",
    "aceipt",
    "elmnopst",
    "aeio",
];

static COMMON_PAIRS: [u32; 26] = {
    let (mut sets, mut letter) = ([0; 26], 0);
    while letter < 26 {
        let mut followers = FOLLOWERS[letter].as_bytes();
        while let [follower, rest @ ..] = followers {
            sets[letter] |= 1 << (*follower - b'a');
            followers = rest;
        }
        letter += 1;
    }
    sets
};

/// What people write where a secret would go.
pub(super) const PLACEHOLDER_WORDS: [&str; 16] = [
    "your",
    "example",
    "changeme",
    "change_me",
    "change-me",
    "placeholder",
    "dummy",
    "redacted",
    "sample",
    "fake",
    "replace",
    "insert",
    "xxxx",
    "test",
    "mock",
    "foobar",
];
/// These words mark a placeholder too, unless they are part of something that a password policy would accept.
const TOPICS: [&str; 6] = ["pass", "pwd", "secret", "token", "key", "user"];

/// Counts of the characters of a value, and of its pairs of neighbouring letters and digits.
#[derive(Default)]
pub(super) struct Shape {
    pub lower: usize,
    pub upper: usize,
    pub digits: usize,
    pairs: usize,
    common: usize,
    /// Pairs such as `ab`, `12` and `aa`.
    orderly: usize,
    letter_pairs: usize,
    /// Letters that are not hex digits.
    beyond_hex: usize,
}

impl Shape {
    pub fn of(value: &[u8]) -> Shape {
        let mut shape = Shape::default();
        let mut last = b' ';
        for &byte in value {
            shape.lower += usize::from(byte.is_ascii_lowercase());
            shape.upper += usize::from(byte.is_ascii_uppercase());
            shape.digits += usize::from(byte.is_ascii_digit());
            shape.beyond_hex +=
                usize::from(byte.is_ascii_alphabetic() && !byte.is_ascii_hexdigit());
            if last.is_ascii_alphanumeric() && byte.is_ascii_alphanumeric() {
                shape.pairs += 1;
                shape.letter_pairs +=
                    usize::from(last.is_ascii_alphabetic() && byte.is_ascii_alphabetic());
                shape.common += usize::from(is_common_pair(last, byte));
                shape.orderly += usize::from(byte == last || byte == last + 1);
            }
            last = byte;
        }
        shape
    }

    fn letters(&self) -> usize {
        self.lower + self.upper
    }

    /// The percentage of pairs that words have too: about 25 in random base64, 45 in random
    /// letters of one case, and 85 or more in identifiers.
    fn wordiness(&self) -> usize {
        100 * self.common / self.pairs.max(1)
    }

    fn is_orderly(&self) -> bool {
        let percentage = if self.pairs < 15 { 66 } else { 75 };
        100 * self.orderly >= percentage * self.pairs
    }

    pub fn is_random(&self) -> bool {
        // Letters alone come closer to words by chance, but so do abbreviations to them.
        let limit = if self.digits >= 2 { 62 } else { 58 };
        // A long number does not make `Curve25519SeedBin` random.
        let is_words = self.beyond_hex > 0
            && self.upper > 0
            && self.letter_pairs >= 9
            && 100 * self.common >= 82 * self.letter_pairs;
        self.letters() > 0 && self.wordiness() < limit && !self.is_orderly() && !is_words
    }
}

fn is_common_pair(first: u8, second: u8) -> bool {
    let index = |letter: u8| letter.to_ascii_lowercase() - b'a';
    first.is_ascii_alphabetic()
        && second.is_ascii_alphabetic()
        && !(first.is_ascii_lowercase() && second.is_ascii_uppercase())
        && COMMON_PAIRS[usize::from(index(first))] >> index(second) & 1 == 1
}

/// The length of the letters, digits and `+-/=_` that start `text`.
pub(super) fn token_length(text: &[u8]) -> usize {
    let belongs =
        |byte: &u8| byte.is_ascii_alphanumeric() | matches!(byte, b'+' | b'-' | b'/' | b'=' | b'_');
    // An image is one token. With no early exit inside a chunk, the compiler vectorises this.
    let chunks = text.as_chunks::<32>().0.iter();
    let whole = 32
        * chunks
            .take_while(|chunk| chunk.iter().fold(true, |all, byte| all & belongs(byte)))
            .count();
    whole
        + text[whole..]
            .iter()
            .take_while(|byte| belongs(byte))
            .count()
}

/// Whether the part of a known format after its anchor is filled with `x` or `0`.
pub(super) fn is_filler(body: &[u8]) -> bool {
    let filled = body
        .windows(2)
        .filter(|pair| pair[0] == pair[1] && b"xX0*".contains(&pair[0]))
        .count();
    let characters = body
        .iter()
        .filter(|byte| byte.is_ascii_alphanumeric())
        .count();
    2 * filled > characters
}

/// Whether the part of a known format after its anchor is words, as in `sk-ant-your-key-here`.
pub(super) fn is_prose(body: &[u8]) -> bool {
    let shape = Shape::of(body);
    let is_phrase = body.iter().any(|byte| b"-_.".contains(byte)) || contains(body, "your");
    match is_phrase {
        true => shape.wordiness() >= 66,
        false => shape.wordiness() >= 80 && body.len() >= 24,
    }
}

/// Whether a run of base64 characters is data, and not a word, a number or filler.
pub(super) fn is_encoded_data(run: &[u8]) -> bool {
    let run = &run[..run.len().min(128)];
    let shape = Shape::of(run);
    let is_mixed = shape.lower > 0 && shape.upper + shape.digits > 0;
    is_mixed && shape.wordiness() < 62 && !is_filler(run)
}

/// Whether a value is a secret, given its name's `kind`. `is_literal` says that it cannot be an
/// identifier, because it is quoted or stands in an environment file.
pub(super) fn is_secret(kind: Kind, value: &[u8], is_literal: bool) -> bool {
    let shortest = match kind {
        Kind::Password => 7,
        Kind::Token | Kind::Authorization => 12,
        Kind::Doubtful => 20,
    };
    if value.len() < shortest {
        return false;
    }
    if kind == Kind::Password && is_literal && is_generated(value, 2) {
        return true;
    }
    let shape = Shape::of(value);
    let is_mixed = shape.digits > 0 && shape.letters() > 0;
    let fits = match kind {
        Kind::Password if is_mixed => {
            !shape.is_orderly() && (is_literal || shape.is_random() || !is_identifier(value))
        }
        Kind::Password => is_literal && value.len() >= 12 && shape.is_random(),
        Kind::Doubtful => is_mixed && shape.is_random() && token_length(value) == value.len(),
        _ if is_mixed => {
            // A person may choose a signing secret as they would a password.
            let has_sign = value.iter().any(|byte| b"!#".contains(byte));
            shape.is_random() && shape.pairs >= 10
                || is_literal && has_sign && shape.upper > 0 && shape.lower > 0
        }
        _ => shape.is_random() && shape.pairs >= 15 && (is_literal || shape.wordiness() < 45),
    };
    fits && is_plain(value)
        && (is_literal || !is_member_access(value))
        && !is_placeholder(value, &shape)
        && !is_public(value)
}

/// Whether a value is what a password generator makes: random letters in both cases, and at least
/// `fewest` kinds of sign that no hash or token has. Its `$` and brackets mean nothing.
pub(super) fn is_generated(value: &[u8], fewest: usize) -> bool {
    let kinds = |signs: &[u8]| signs.iter().filter(|sign| value.contains(sign)).count();
    let is_wrapped = matches!(value, [b'{', ..] | [.., b')' | b']' | b'}' | b'>']);
    if !(12..=64).contains(&value.len())
        || kinds(b"!#%&*;?@^`|~<>[]{}()") < fewest + 2 * usize::from(is_wrapped)
    {
        return false;
    }
    let shape = Shape::of(value);
    let is_code = ["${", "{{", "$(", "://", "a-z", "0-9"]
        .iter()
        .any(|mark| contains(value, mark));
    value.iter().all(u8::is_ascii_graphic)
        && shape.lower >= 2
        && shape.upper >= 2
        && shape.pairs >= 3
        && shape.is_random()
        && !is_code
        && !is_placeholder(value, &shape)
}

/// Whether a value is a password, where nothing but a password or a placeholder for one can be.
pub(super) fn is_password(value: &[u8]) -> bool {
    let shape = Shape::of(value);
    value.len() >= 6 && is_plain(value) && !is_placeholder(value, &shape) && !shape.is_orderly()
}

/// Whether the value of a variable with a secret's name is so unusual that any text which holds it
/// must have got it from there. It is known to be in use, so it may read like a placeholder.
pub(super) fn is_worth_tracking(kind: Kind, value: &[u8]) -> bool {
    let shape = Shape::of(value);
    let is_mixed = shape.digits > 0 && shape.letters() > 0;
    let is_unusual = match kind {
        Kind::Doubtful => value.len() >= 16 && shape.is_random(),
        _ if is_mixed => value.len() >= 12 || value.len() >= 8 && !is_placeholder(value, &shape),
        _ => {
            value.len() >= 16 && !is_placeholder(value, &shape)
                || value.len() >= 20 && !contains(value, "your")
        }
    };
    let is_reference =
        value.starts_with(b"${") || value.starts_with(b"<") || contains(value, "://");
    is_unusual && !is_reference && !is_filler(value) && !is_public(value)
}

/// Whether a value is one word of ASCII that no template, shell or formatter would expand.
fn is_plain(value: &[u8]) -> bool {
    let encloses = |open: u8, close: u8| {
        let start = value.iter().position(|&byte| byte == open);
        start.is_some_and(|start| value[start..].contains(&close))
    };
    let is_reference = match value {
        [b'$', ..] | [b'%', .., b'%'] | [b'@', .., b'@'] | [b'_', b'_', .., b'_', b'_'] => true,
        [b'%', b'(' | b's', ..] | [b'\\', ..] | [b'{' | b'<' | b'[' | b'(', ..] => true,
        _ => encloses(b'{', b'}') || encloses(b'<', b'>') || encloses(b'[', b']'),
    };
    value
        .iter()
        .all(|byte| byte.is_ascii_graphic() && *byte != b'\\')
        && !is_reference
        && !["${", "{{", "$(", "...", "***", "://"]
            .iter()
            .any(|mark| contains(value, mark))
}

fn is_placeholder(value: &[u8], shape: &Shape) -> bool {
    // A long random value holds a short word now and then.
    let is_long = value.len() >= 28 && shape.wordiness() < 45;
    // The key in Amazon's documentation is what people try first.
    let is_chance = |word: &str| {
        is_long && word.len() < 6 || value.len() == 40 && value.ends_with(b"EXAMPLEKEY")
    };
    let holds = |word: &&str| contains(value, word) && !is_chance(word);
    let meets_policy = shape.lower > 0 && shape.upper > 0 && shape.digits > 0;
    // Documentation likes `s3cret` and `pa$$word`.
    let spelled = || {
        value.iter().map(|byte| match byte {
            b'4' | b'@' => b'a',
            b'3' => b'e',
            b'0' => b'o',
            b'5' | b'$' => b's',
            other => *other,
        })
    };
    spelled().eq(*b"secret")
        || spelled().eq(*b"password")
        || is_filler(value)
        || PLACEHOLDER_WORDS.iter().any(holds)
        || !meets_policy && TOPICS.iter().any(holds)
}

/// Whether a value is meant to be seen, such as a path, a resource's name, a public key or a hash.
fn is_public(value: &[u8]) -> bool {
    let prefixes = [
        "arn:", "urn:", "pk_", "pk.", "phc_", "md5$", "sha1$", "sha256", "sha512", "pbkdf2",
        "argon2", "bcrypt", "scrypt", "ENC(", "rsa2048/", "rsa3072/", "rsa4096/", "ed25519/",
    ];
    is_number(value)
        || is_date(value)
        || is_path(value)
        || value.ends_with(b"/aws4_request")
        || prefixes
            .iter()
            .any(|prefix| value.starts_with(prefix.as_bytes()))
}

fn is_date(value: &[u8]) -> bool {
    matches!(
        value,
        [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', ..]
    ) && value
        .iter()
        .all(|byte| byte.is_ascii_digit() || b"TZ:.+-".contains(byte))
}

/// Whether a value is a version, a measurement, a constant in hex or an Ethereum address.
fn is_number(value: &[u8]) -> bool {
    let value = value
        .strip_prefix(b"^")
        .or(value.strip_prefix(b"~"))
        .or(value.strip_prefix(b"v"))
        .unwrap_or(value);
    let digits = value
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    match &value[digits..] {
        [b'x', hex @ ..] if digits == 1 => {
            (hex.len() <= 16 || hex.len() == 40) && hex.iter().all(u8::is_ascii_hexdigit)
        }
        [b'.', b'0'..=b'9', ..] => (1..=3).contains(&digits) && value.len() < 24,
        unit => digits > 0 && name::is_among(unit, "s ms us ns px"),
    }
}

pub(super) fn is_path(value: &[u8]) -> bool {
    match value {
        [b'~' | b'.', b'/' | b'\\', ..] | [b'.', b'.', b'/' | b'\\', ..] => true,
        [_, b':', b'\\' | b'/', ..] | [b'\\', b'\\', ..] => true,
        // Base64 has slashes too.
        _ if value.contains(&b'/') => {
            let is_base64 = value.len() >= 24
                && value
                    .iter()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte))
                && is_encoded_data(value);
            !is_base64 && (value[0] == b'/' || Shape::of(value).wordiness() >= 62)
        }
        _ => false,
    }
}

/// Whether a value could name a variable. One that ends in a year or so is taken for a password.
fn is_identifier(value: &[u8]) -> bool {
    let trailing_digits = value
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    value.iter().all(name::is_part) && trailing_digits < 3
}

/// Whether a value reads like `config.db2.pw`.
fn is_member_access(value: &[u8]) -> bool {
    let is_member = |part: &[u8]| {
        part.first().is_some_and(|byte| !byte.is_ascii_digit())
            && (part.len() < 16 || !Shape::of(part).is_random())
    };
    value.contains(&b'.') && value.split(|&byte| byte == b'.').all(is_member)
}

pub(super) fn contains(value: &[u8], word: &str) -> bool {
    let first = word.as_bytes()[0] | 0x20;
    (value.windows(word.len()))
        .any(|window| window[0] | 0x20 == first && window.eq_ignore_ascii_case(word.as_bytes()))
}
