//! Tells from the name of a variable, field, flag or header what kind of secret it holds.

use super::trigrams::Trigrams;

/// No name is longer.
pub(super) const LONGEST: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A person may have chosen it.
    Password,
    /// A machine made it.
    Token,
    /// The name is often given to other things, so the value must leave no doubt.
    Doubtful,
    /// A scheme such as `Bearer` may come first.
    Authorization,
}

/// The last words that make a name a secret's. Those of five letters or more may be glued on.
const NOUNS: [(&str, Kind); 16] = [
    ("password", Kind::Password),
    ("passwd", Kind::Password),
    ("passphrase", Kind::Password),
    ("pass", Kind::Password),
    ("pwd", Kind::Password),
    ("secret", Kind::Token),
    ("token", Kind::Token),
    ("apikey", Kind::Token),
    ("accesskey", Kind::Token),
    ("secretkey", Kind::Token),
    ("key", Kind::Token),
    ("pat", Kind::Doubtful),
    ("auth", Kind::Doubtful),
    ("credential", Kind::Doubtful),
    ("credentials", Kind::Doubtful),
    ("authorization", Kind::Authorization),
];

/// Words that may follow the noun, as in `SECRET_KEY_BASE`.
const QUALIFIERS: &[&str] = &[
    "base",
    "prod",
    "production",
    "staging",
    "dev",
    "live",
    "value",
    "old",
    "new",
    "hex",
];

/// What makes a `key` a secret, and not the key of a map or a cache.
const SECRET_KEYS: &str = "api secret access private auth signing encryption master license \
    app application account subscription service admin hmac jwt client shared deploy \
    webhook role write storage";

/// What makes a key or a token something other than a credential.
const HARMLESS: &str = "page paging pagination next prev previous cursor continuation continue \
    offset progress sync resume skip scroll after before start starting end forward backward marker delta change sequence \
    idempotency request cancel cancellation lock lease task csrf xsrf verification site public \
    pub publishable anon cache partition sort primary foreign object row hash gpg pgp recaptcha \
    creation update status unit export import postman amz consumer \
    example sample dummy fake mock test invalid expected";

const HANDLES: &str = "client key search document file folder node obj confirm confirmation";

static ENDINGS: Trigrams = {
    let (mut endings, mut index) = (Trigrams::EMPTY, 0);
    while index < NOUNS.len() + QUALIFIERS.len() {
        let word = match index.checked_sub(NOUNS.len()) {
            None => NOUNS[index].0,
            Some(index) => QUALIFIERS[index],
        };
        let &[.., a, b, c] = word.as_bytes() else {
            panic!("a word is too short")
        };
        endings.insert([a, b, c]);
        let mut digit = b'0';
        while digit <= b'9' {
            endings.insert([b, c, digit]);
            endings.insert([c, b'_' | 0x20, digit]);
            digit += 1;
        }
        index += 1;
    }
    endings
};

/// Rejects nearly every other name from its last three characters.
#[inline]
pub(super) fn may_be_secret(name: &[u8]) -> bool {
    name.last_chunk()
        .is_some_and(|end: &[u8; 3]| ENDINGS.may_contain(end.map(|byte| byte | 0x20)))
}

pub(super) fn is_part(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// The name that `text` ends with.
pub(super) fn last(text: &[u8]) -> &[u8] {
    let before = text.iter().rev().take(LONGEST + 1);
    &text[text.len() - before.take_while(|byte| is_part(byte)).count()..]
}

/// Whether a name has no lower-case letter, like that of an environment variable.
pub(super) fn is_upper_case(name: &[u8]) -> bool {
    !name.iter().any(u8::is_ascii_lowercase)
}

pub(super) fn kind(name: &[u8]) -> Option<Kind> {
    if name.len() > LONGEST {
        return None;
    }
    let is_qualifier = |word: &&[u8]| {
        QUALIFIERS
            .iter()
            .any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
    };
    let mut words = words_backwards(name).skip_while(is_qualifier);
    let last = words.next()?;
    let &(noun, kind) = NOUNS.iter().find(|(noun, _)| {
        let glued = last.len().saturating_sub(noun.len());
        (glued == 0 || noun.len() >= 5) && last[glued..].eq_ignore_ascii_case(noun.as_bytes())
    })?;
    let before = words.next();
    let follows = |list| before.is_some_and(|word| is_among(word, list));
    if matches!(kind, Kind::Token | Kind::Doubtful) && noun != "secret" && follows(HARMLESS) {
        return None;
    }
    match noun {
        "key" if follows(SECRET_KEYS) => Some(Kind::Token),
        "key" => (before.is_some() && is_upper_case(name)).then_some(Kind::Doubtful),
        // Outside a variable's name these are an idempotency token, the mark of a .NET assembly,
        // the ids of documents and searches, and what a two-step tool hands out.
        "token" if follows(HANDLES) && !is_upper_case(name) => None,
        "token" => {
            let pages = |word| is_among(word, "page next cursor continuation pagination from");
            let glued = &last[..last.len() - noun.len()];
            let is_page = is_among(glued, HARMLESS)
                || is_among(glued, "nextpage publickey")
                || words.any(pages);
            (!is_page).then_some(kind)
        }
        "pass" | "pwd" if follows("first second render by one single multi") => None,
        _ => Some(kind),
    }
}

/// Whether a `token` inside a member of this name is a paging cursor.
pub(super) fn is_paging(parent: &[u8]) -> bool {
    is_among(
        parent,
        "pagination paging pageinfo page_info next continuation",
    )
}

/// Whether `word` is in a list of lower-case words that spaces separate, in any letter case.
pub(super) fn is_among(word: &[u8], list: &str) -> bool {
    let Some(first) = word.first() else {
        return false;
    };
    let list = list.as_bytes();
    memchr::memchr_iter(first.to_ascii_lowercase(), list).any(|start| {
        let end = start + word.len();
        (start == 0 || list[start - 1] == b' ')
            && list.get(end).is_none_or(|&byte| byte == b' ')
            && list
                .get(start..end)
                .is_some_and(|known| word.eq_ignore_ascii_case(known))
            && !word.contains(&b' ')
    })
}

/// The words of a name in snake, kebab or camel case, from the last, without their digits.
pub(super) fn words_backwards(mut name: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = name.iter().rposition(u8::is_ascii_alphabetic)? + 1;
        let length = |class: fn(&u8) -> bool| {
            name[..end]
                .iter()
                .rev()
                .take_while(|&byte| class(byte))
                .count()
        };
        let start = match end - length(u8::is_ascii_lowercase) {
            start if start == end => end - length(u8::is_ascii_uppercase),
            start if name[..start].last().is_some_and(u8::is_ascii_uppercase) => start - 1,
            start => start,
        };
        let word = &name[start..end];
        name = &name[..start];
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_in_any_style() {
        for (names, expected) in [
            (
                "DB_PASSWORD PGPASSWORD dbPass Pwd spring.mail.password",
                Some(Kind::Password),
            ),
            (
                "API_KEY apiKey APIKey x-api-key SECRET_KEY_BASE TOKEN_2 _authToken",
                Some(Kind::Token),
            ),
            ("STRIPE_KEY auth GITHUB_PAT", Some(Kind::Doubtful)),
            (
                "Proxy-Authorization HTTP_AUTHORIZATION",
                Some(Kind::Authorization),
            ),
            (
                "progressToken nextPageToken pagetoken nextCursor max_tokens token_type",
                None,
            ),
            (
                "key cacheKey PUBLIC_KEY monkey bypass PublicKeyToken password_hash value",
                None,
            ),
        ] {
            for name in names.split(' ').map(str::as_bytes) {
                assert_eq!(kind(name), expected, "{}", name.escape_ascii());
                assert!(expected.is_none() || may_be_secret(name));
            }
        }
    }
}
