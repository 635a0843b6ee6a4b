//! Recognises the passwords that everyone uses in development, such as `admin123`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;

use crate::scan::finding::{Cause, Hit};
use crate::scan::margin::{self, count};
use crate::scan::name::{self, is_among};
use crate::scan::value;

/// A well-known password is a few of these, with signs and predictable digits around them.
const WORDS: &str = "password passwd pass pwd word secret admin administrator root user guest demo \
    dev development local default test testing temp welcome hello letmein changeit change me qwerty \
    qwertyuiop asdf abc abcd abcdef hunter iloveyou foo bar my your new old some super very strong \
    secure valid wrong db database app postgres postgresql pg mysql mariadb mongo mongodb redis \
    rabbit rabbitmq minio elastic oracle sql mssql neo4j grafana keycloak docker wordpress";
/// Products whose names read like that of a password.
const MANAGERS: &str = "onepassword 1password lastpass nordpass protonpass samsungpass enpass";
const MAX_PARTS: usize = 7;

/// Whether a hit is a well-known password, and opens nothing that the internet can reach.
pub(super) fn is_harmless(text: &[u8], name: &[u8], hit: &Hit<'_>) -> bool {
    // An `Authorization` header and a Kubernetes `Secret` hold it in base64.
    let mut buffer = [0; 64];
    let length = STANDARD_PAD_INDIFFERENT.decode_slice(&hit.secret, &mut buffer);
    let decoded = buffer[..length.unwrap_or(0)]
        .trim_ascii()
        .rsplit(|&byte| byte == b':')
        .next();
    let is_known = is_well_known(&hit.secret) || decoded.is_some_and(is_well_known);
    match hit.cause {
        Cause::Format(_) => false,
        _ if is_among(name, MANAGERS) => true,
        // In a list of options, as in `action=pass:repeat=0`.
        _ if is_among(name, "pass") && text[..hit.range.start].ends_with(b"=pass:") => true,
        _ => is_known && !is_for_public_host(text, hit),
    }
}

fn is_well_known(password: &[u8]) -> bool {
    (4..=40).contains(&password.len()) && is_made_of_parts(password, MAX_PARTS)
}

fn is_made_of_parts(rest: &[u8], parts: usize) -> bool {
    if rest.is_empty() || parts == 0 {
        return rest.is_empty();
    }
    let signs = count(rest, 3, u8::is_ascii_punctuation);
    let digits = &rest[..count(rest, 11, u8::is_ascii_digit)];
    let is_predictable = digits.len() <= 2
        || b"01234567890"
            .windows(digits.len())
            .take(2)
            .any(|run| run == digits)
        || matches!(
            digits,
            b"321" | b"456" | b"789" | b"123123" | [b'2', b'0', _, _]
        )
        || digits.iter().all(|digit| *digit == digits[0]);
    let words = WORDS.split(' ').filter(|word| {
        word.len() <= rest.len()
            && word
                .bytes()
                .zip(rest)
                .all(|(letter, &byte)| is_spelling(letter, byte))
    });
    (words.map(str::len))
        .chain([signs, digits.len() * usize::from(is_predictable)])
        .any(|length| length > 0 && is_made_of_parts(&rest[length..], parts - 1))
}

fn is_spelling(letter: u8, byte: u8) -> bool {
    letter == byte.to_ascii_lowercase()
        || matches!(
            (letter, byte),
            (b'a', b'@' | b'4')
                | (b'e', b'3')
                | (b'i', b'1' | b'!')
                | (b'o', b'0')
                | (b's', b'$' | b'5')
        )
}

/// Whether the URL, connection string or command that holds a password names a public host.
fn is_for_public_host(text: &[u8], hit: &Hit<'_>) -> bool {
    let is_public_at = |at: usize| is_public(&text[at..][..count(&text[at..], 255, name::is_part)]);
    if text.get(hit.range.end) == Some(&b'@') {
        return is_public_at(hit.range.end + 1);
    }
    let line = margin::line_around(text, hit.range.start, 400).unwrap_or(hit.range.clone());
    let marks = ["://", "host=", "server=", "source=", "tcp:", "-h "];
    matches!(hit.cause, Cause::Login | Cause::Command)
        && line.clone().any(|at| {
            let ends = |mark: &&str| {
                at.checked_sub(mark.len())
                    .is_some_and(|start| text[start..at].eq_ignore_ascii_case(mark.as_bytes()))
            };
            marks.iter().any(ends) && is_public_at(at)
        })
}

fn is_public(host: &[u8]) -> bool {
    if let Some(address) = str::from_utf8(host)
        .ok()
        .and_then(|host| host.parse::<std::net::Ipv4Addr>().ok())
    {
        return !(address.is_private() || address.is_loopback() || address.is_unspecified());
    }
    let ending = memchr::memrchr(b'.', host).map(|dot| &host[dot + 1..]);
    let private = "localhost local localdomain internal test invalid lan svc default";
    ending.is_some_and(|ending| !is_among(ending, private)) && !value::contains(host, "example")
}
