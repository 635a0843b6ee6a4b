//! Finds the password of a URL or a connection string, and the value of an `Authorization` header.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;

use super::finding::{Cause, Hit};
use super::name::{self, Kind};
use super::{decode, extent, value};

const SCHEMES: &str = "bearer basic token bot apikey api-key key oauth ssws splunk dpop";
const LONGEST_USER_INFO: usize = 512;

/// Reports the password of the URL whose `@` is at `at`.
pub(super) fn in_url<'s>(text: &[u8], at: usize, report: &mut dyn FnMut(Hit<'s>)) {
    let Some((user, range)) = user_info(text, at) else {
        return;
    };
    let password = &text[range.clone()];
    let host = &text[at + 1..][..host_length(&text[at + 1..])];
    let is_word = decode::with_unescaped(password, |password| {
        !password.iter().any(u8::is_ascii_digit)
    });
    let is_made_up =
        !host.contains(&b'.') || value::contains(host, "example") || host.starts_with(b"127.");
    let is_default =
        password == &text[user.clone()] || is_word && (is_made_up || name::is_upper_case(password));
    if is_default && !value::is_secret(Kind::Token, password, true) || !value::is_password(password)
    {
        return;
    }
    report(Hit::new(Cause::Login, range.clone(), password));
    // This name is a secret's only when its URL has a password.
    let before = &text[user.start.saturating_sub(64)..user.start];
    let line = before
        .rsplit(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    if line
        .get(..13)
        .is_some_and(|start| start.eq_ignore_ascii_case(b"DATABASE_URL="))
    {
        report(Hit::new(Cause::LineAssignment, range, password));
    }
}

/// The user and the password of the URL whose `@` is at `at`.
pub(super) fn user_info(text: &[u8], at: usize) -> Option<(Range<usize>, Range<usize>)> {
    let host_end = at + 1 + host_length(&text[at + 1..]);
    // People leave an `@` in a password as it is, so only the last one counts.
    if host_end == at + 1 || text.get(host_end) == Some(&b'@') {
        return None;
    }
    let belongs = |byte: &&u8| byte.is_ascii_graphic() && !b"/\"'`".contains(byte);
    let start = at
        - text[..at]
            .iter()
            .rev()
            .take(LONGEST_USER_INFO)
            .take_while(belongs)
            .count();
    let colon = text[..start]
        .ends_with(b"://")
        .then(|| memchr::memchr(b':', &text[start..at]))??;
    let (user, password) = (start..start + colon, start + colon + 1..at);
    // `http://host:8080?to=a@b.c` has a port and a query.
    let port = text[password.clone()]
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let has_port = port > 1 && b"?#,".contains(&text[password.start + port]);
    (!has_port && !password.is_empty()).then_some((user, password))
}

fn host_length(text: &[u8]) -> usize {
    text.iter()
        .take(256)
        .take_while(|byte| name::is_part(byte) || b"[${".contains(byte))
        .count()
}

/// Whether the name at `name_start` follows a field such as `Server=db;` or `host=db `.
pub(super) fn is_in_connection_string(text: &[u8], name_start: usize) -> bool {
    let before = &text[name_start.saturating_sub(256)..name_start];
    let line = before
        .rsplit(|byte| b"\n\"'".contains(byte))
        .next()
        .unwrap_or_default();
    let has = |fields: &[&str]| fields.iter().any(|field| value::contains(line, field));
    match line.trim_ascii_end().last() {
        Some(b';') => has(&[
            "server=",
            "host=",
            "source=",
            "database=",
            "uid=",
            "user id=",
            "jdbc:",
        ]),
        Some(b'?' | b'&') => has(&["jdbc:"]),
        _ => has(&["dbname="]) && !line.contains(&b','),
    }
}

pub(super) fn starts_with_scheme(text: &[u8]) -> bool {
    scheme_length(text) > 0
}

/// The length of the scheme that starts a header's value, with the spaces after it.
pub(super) fn scheme_length(text: &[u8]) -> usize {
    let word = text
        .iter()
        .take(8)
        .take_while(|byte| name::is_part(byte))
        .count();
    let spaces = text[word..]
        .iter()
        .take(8)
        .take_while(|&&byte| byte == b' ')
        .count();
    match spaces > 0 && name::is_among(&text[..word], SCHEMES) {
        true => word + spaces,
        false => 0,
    }
}

/// The credential in the header value that starts at `start`.
pub(super) fn in_header(text: &[u8], start: usize) -> Option<Hit<'static>> {
    let scheme = &text[start..][..scheme_length(&text[start..])];
    let ends = |byte: &u8| !byte.is_ascii_graphic() || b"\"'`,;\\)<&".contains(byte);
    let range = extent::judged_part(text, start + scheme.len(), ends)?;
    let token = &text[range.clone()];
    let mut decoded = [0; 256];
    let basic = name::is_among(scheme.trim_ascii_end(), "basic").then(|| {
        STANDARD_PAD_INDIFFERENT
            .decode_slice(token, &mut decoded)
            .ok()
    });
    let login = basic.flatten().map(|length| &decoded[..length]);
    let is_secret = match login.and_then(|login| Some((login, memchr::memchr(b':', login)?))) {
        Some((login, colon)) => {
            let (user, password) = (&login[..colon], &login[colon + 1..]);
            // An API key often goes in the place of the user.
            value::is_secret(Kind::Token, user, true)
                || user != password && password.split(|&byte| byte == b' ').any(value::is_password)
        }
        // A short first word is a scheme that signs the request, and sends no secret.
        None if scheme.is_empty() && token.len() < 20 => false,
        None => !token.contains(&b'(') && value::is_secret(Kind::Token, token, !scheme.is_empty()),
    };
    let range = is_secret.then(|| extent::with_rest(text, range))?;
    Some(Hit::new(Cause::Login, range.clone(), &text[range]))
}
