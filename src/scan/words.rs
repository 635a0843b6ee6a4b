//! Finds the secrets of a command line or a URL, where a name alone says that a value is one.
//!
//! A server's id is made from what is left. So every secret must go, whatever it looks like,
//! and nothing may go that decides which code runs.

use std::ops::Range;

use super::name::{self, Kind};
use super::{login, value};

/// A flag that starts with one of these is a switch, and the next word is not its value.
const SWITCHES: &str = "no use with without ask prompt require show print skip disable enable \
    allow generate check hide read save";

/// Where the values of secret names stand in `word`, which follows `previous`.
pub(super) fn secrets(previous: &str, word: &str) -> Vec<Range<usize>> {
    if takes_secret(previous) && !word.starts_with('-') && !decides_code(word) {
        return std::iter::once(0..word.len()).collect();
    }
    if may_take_secret(previous) && is_issued(word) {
        return std::iter::once(0..word.len()).collect();
    }
    // The spaces of `--password=a b` are the value's, unless a shell could read more into them.
    if let Some((flag, value)) = word.split_once('=')
        && takes_secret(flag)
        && value.contains(' ')
        && !value.contains([';', '|', '&', '<', '>', '\n', '\r', '"', '\''])
        && !decides_code(value)
        && !value
            .split(' ')
            .any(|part| part.starts_with('-') || !part.is_empty() && decides_code(part))
    {
        return std::iter::once(flag.len() + 1..word.len()).collect();
    }
    // In a script for a shell, other commands can follow a value.
    let is_script = word.contains(char::is_whitespace)
        || name::is_among(
            previous.as_bytes(),
            "-c -lc -ic -ec /c /k -command -e --eval",
        ) && word.contains([';', '|', '&'])
            && !is_variable_flag(previous, word);
    let is_url = word.contains("://");
    let mut ranges: Vec<_> = (word.match_indices(['=', ':', ' ']))
        .filter_map(|(at, _)| named_value(word, at, is_script, is_url))
        .collect();
    let passwords = word
        .match_indices('@')
        .filter_map(|(at, _)| login::user_info(word.as_bytes(), at));
    ranges.extend(
        passwords
            .map(|(_, password)| password)
            .filter(|range| !decides_code(&word[range.clone()])),
    );
    ranges
}

/// Whether `-e` is Docker's flag for a variable here, and not an interpreter's for a script.
fn is_variable_flag(previous: &str, word: &str) -> bool {
    let name = word.split('=').next().unwrap_or_default().as_bytes();
    previous == "-e" && name::is_upper_case(name) && name.iter().all(name::is_part)
}

/// Whether a flag takes no value, as `--no-auth` and `--use-token` do.
pub(super) fn is_switch(flag: &[u8]) -> bool {
    name::is_among(
        name::words_backwards(flag).last().unwrap_or_default(),
        SWITCHES,
    )
}

fn takes_secret(flag: &str) -> bool {
    let name = flag.trim_start_matches('-').as_bytes();
    flag.starts_with('-')
        && name.iter().all(name::is_part)
        && !is_switch(name)
        && name::kind(name).is_some_and(|kind| kind != Kind::Doubtful)
}

/// Whether `flag` is one like `--key` or `--pat`, whose value only its looks can tell for a secret.
fn may_take_secret(flag: &str) -> bool {
    let name = flag.trim_start_matches('-').as_bytes();
    flag.starts_with('-')
        && name.iter().all(name::is_part)
        && !is_switch(name)
        && (name::is_among(name, "key") || name::kind(name) == Some(Kind::Doubtful))
}

/// Whether a value is a UUID, or random in both letter cases. Packages, images, commits and digests
/// are written in one case.
pub(super) fn is_issued(value: &str) -> bool {
    let is_uuid = value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && value
            .bytes()
            .all(|byte| byte == b'-' || byte.is_ascii_hexdigit());
    is_uuid
        || value.contains(char::is_uppercase)
            && value.contains(char::is_lowercase)
            && !value.starts_with('-')
            && !value.contains('/')
            && value::is_secret(Kind::Doubtful, value.as_bytes(), true)
}

/// The value after the separator at `at`, if the name before it is a secret's.
fn named_value(word: &str, at: usize, is_script: bool, word_is_url: bool) -> Option<Range<usize>> {
    let bytes = word.as_bytes();
    let quoted_name = word[..at].strip_suffix('"');
    let head = quoted_name.unwrap_or(&word[..at]);
    let length = head
        .bytes()
        .rev()
        .take(name::LONGEST + 1)
        .take_while(name::is_part)
        .count();
    let (head, name) = head.split_at(head.len() - length);
    let in_query = head.ends_with(['?', '&']) && word_is_url;
    let kind = name::may_be_secret(name.as_bytes())
        .then(|| name::kind(name.as_bytes()))
        .flatten();
    let is_secret = match bytes[at] {
        b' ' => takes_secret(name),
        // This pins a version of a Python package.
        b'=' if word[at + 1..].starts_with('=') => false,
        // `secret:latest` is an image and `token:8080` a host, so a colon needs more to go on.
        b':' => {
            let is_header = name::is_among(name.as_bytes(), "authorization")
                || name::is_among(name.as_bytes().get(..2)?, "x-") && !head.ends_with('/');
            kind.is_some()
                && (is_header || quoted_name.is_some() || word[at + 1..].starts_with(' '))
        }
        _ if in_query => kind.is_some() || name::is_among(name.as_bytes(), "key sig signature"),
        _ => kind.is_some_and(|kind| {
            kind != Kind::Doubtful || name::is_upper_case(name.as_bytes()) && name.contains('_')
        }),
    };
    if !is_secret && (bytes[at] == b':' || !may_take_secret(name)) {
        return None;
    }

    let rest = word[at + 1..].trim_start_matches(' ');
    let quote = rest.chars().next().filter(|c| "\"'".contains(*c));
    let rest = &rest[quote.map_or(0, char::len_utf8)..];
    let rest = &rest[login::scheme_length(rest.as_bytes())..];
    let ends = |c: char| match quote {
        Some(quote) => c == quote,
        None if in_query => c.is_whitespace() || "&#\"';|".contains(c),
        None if is_script => c.is_whitespace() || ";|&<>\"'".contains(c),
        None => quoted_name.is_some() && ",}".contains(c) || !head.is_empty() && ",;".contains(c),
    };
    let value = &rest[..rest.find(ends).unwrap_or(rest.len())];
    let start = word.len() - rest.len();
    let is_flag = bytes[at] == b' ' && value.starts_with('-');
    (!is_flag && !decides_code(value) && (is_secret || is_issued(value)))
        .then_some(start..start + value.len())
}

/// Whether a value is empty, a reference, a command, or the name of a file, a package or a host.
pub(super) fn decides_code(value: &str) -> bool {
    let extension = value.rsplit_once('.').map_or("", |(_, end)| end).as_bytes();
    let is_variable = |name: &str| {
        name.bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    };
    value.is_empty()
        || value.strip_prefix('$').is_some_and(is_variable)
        || ["${", "$(", "`", "://"]
            .iter()
            .any(|mark| value.contains(mark))
        || value
            .split_once('(')
            .is_some_and(|(_, rest)| rest.contains(')'))
        || value.starts_with('@') && value.contains('/')
        || value::is_path(value.as_bytes())
        || name::is_among(
            extension,
            "js mjs cjs ts py rb php sh jar exe dll json pem txt env",
        )
}
