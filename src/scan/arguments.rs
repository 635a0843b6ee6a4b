//! Finds the secrets of a server's command or URL, for showing and storing it.
//!
//! A person approves what is left. So every value that may be a secret goes, and whatever is plainly
//! a package, a path, a port, a version, a commit or a few words stays.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::name::{self, Kind, is_among};
use super::shapes::command::{self, Form};
use super::shapes::{judge, role};
use super::value::{self, Shape};
use super::{login, words};

/// Programs whose own `-p` names a package or an interpreter.
const RUNNERS: &str = "npx bunx pnpx dlx exec uvx uv run pipx cargo nix-shell";
/// Last words of names whose value says which code runs, however random it looks.
const CODE_NAMES: &str =
    "commit sha rev revision ref tag branch version digest checksum hash image package from";

/// A value in one word of a command.
pub(super) struct Secret {
    pub range: Range<usize>,
    /// Whether its place says that it is a secret. Otherwise it only looks like one, and may be an id.
    pub is_certain: bool,
}

fn certain(range: Range<usize>) -> Secret {
    Secret {
        range,
        is_certain: true,
    }
}

/// The secrets of `word`, which follows the words `earlier`. With `every_value`, the value of each
/// variable and header counts, whatever it looks like.
pub(super) fn secrets(earlier: &[&str], word: &str, every_value: bool) -> Vec<Secret> {
    let previous = earlier.last().copied().unwrap_or_default();
    let mut found: Vec<_> = words::secrets(previous, word)
        .into_iter()
        .map(certain)
        .collect();
    found.extend(in_argument(earlier, word, every_value));
    let parts = split(word);
    if parts.len() == 1 {
        found.extend(in_url(word));
        return found;
    }
    // A word may be a command line of its own.
    let texts: Vec<&str> = parts.iter().map(|part| &word[part.clone()]).collect();
    for (index, part) in parts.iter().enumerate() {
        let inner = in_argument(&texts[..index], texts[index], every_value)
            .into_iter()
            .chain(in_url(texts[index]));
        found.extend(inner.map(|secret| Secret {
            range: part.start + secret.range.start..part.start + secret.range.end,
            ..secret
        }));
    }
    found
}

/// The words of a script, without their quotes.
fn split(script: &str) -> Vec<Range<usize>> {
    if !script.contains(char::is_whitespace) {
        return std::iter::once(0..script.len()).collect();
    }
    let (mut parts, mut at) = (Vec::new(), 0);
    while let Some(skipped) = script[at..].find(|c: char| !c.is_whitespace() && !";|".contains(c)) {
        at += skipped;
        let quote = script[at..].chars().next().filter(|c| "\"'".contains(*c));
        at += quote.map_or(0, char::len_utf8);
        let ends =
            |c: char| quote.map_or(c.is_whitespace() || ";|".contains(c), |quote| c == quote);
        let end = script[at..]
            .find(ends)
            .map_or(script.len(), |length| at + length);
        parts.push(at..end);
        at = script.ceil_char_boundary((end + 1).min(script.len()));
    }
    parts
}

/// The secret that ends `word`.
fn in_argument(earlier: &[&str], word: &str, every_value: bool) -> Option<Secret> {
    let earlier = &earlier[earlier.len().saturating_sub(64)..];
    let previous = earlier
        .last()
        .copied()
        .filter(|word| word.starts_with('-') && !word.contains('='));
    let (flag, value, is_attached) = match word.split_once('=') {
        _ if !word.starts_with('-') => (previous.unwrap_or_default(), word, false),
        Some((flag, value))
            if word.starts_with("--")
                || word.starts_with("-D")
                || role::of(flag.as_bytes()).is_some() =>
        {
            (flag, value, false)
        }
        _ if word.starts_with("--") => return None,
        _ => word
            .split_at_checked(2)
            .map(|(flag, value)| (flag, value, true))?,
    };
    let after = |separator: &[char]| {
        value
            .split_once(separator)
            .map(|(name, rest)| (name, rest.trim_start()))
    };
    let form = earlier
        .iter()
        .rev()
        .find_map(|word| command::form(flag.as_bytes(), word.as_bytes()));
    let (secret, is_certain) = match flag {
        // This flag of ours names a variable.
        "--header-env" => return None,
        _ if form == Some(Form::Login)
            || matches!(
                flag,
                "-u" | "--user" | "--proxy-user" | "--login" | "--basic-auth"
            ) =>
        {
            let (user, password) = after(&[':', '%']).filter(|_| !value.contains("://"))?;
            // Docker takes a user and a group in the same form.
            let is_group =
                user == password || password.len() <= 5 && password.parse::<u32>().is_ok();
            match password {
                "" if is_opaque(user) => {
                    return Some(certain(word.len() - value.len()..word.len() - 1));
                }
                _ if is_group && form.is_none() => return None,
                _ => (password, true),
            }
        }
        _ if form == Some(Form::Password) && !is_ports(value)
            || form == Some(Form::Attached) && is_attached =>
        {
            (value, true)
        }
        "-p" | "-P" => (
            is_password_flag(earlier, value, is_attached).then_some(value)?,
            true,
        ),
        "-H" | "--header" | "--headers" => {
            let (name, rest) = after(&[':', '='])?;
            let rest = &rest[login::scheme_length(rest.as_bytes())..];
            named(name, rest, every_value)?
        }
        "-b" | "--cookie" | "--cookies" if value.contains('=') => (value, true),
        _ if role::of(flag.as_bytes()).is_some() && !words::is_switch(flag.as_bytes()) => {
            named(flag, value, every_value)?
        }
        _ => {
            match after(&['=']).filter(|(name, _)| name.bytes().all(|byte| name::is_part(&byte))) {
                Some((name, rest)) if !rest.starts_with('=') && !rest.is_empty() => {
                    let is_variable = matches!(flag, "-e" | "--env" | "--build-arg");
                    // Without its flag, a variable with a space after it starts a script.
                    (is_variable || !rest.contains(' ')).then_some(())?;
                    named(
                        name,
                        rest,
                        every_value && (is_variable || name::is_upper_case(name.as_bytes())),
                    )?
                }
                _ if is_among(
                    name::words_backwards(flag.as_bytes())
                        .next()
                        .unwrap_or_default(),
                    "key k",
                ) =>
                {
                    named(flag, value, every_value)?
                }
                _ => (is_random_word(value).then_some(value)?, false),
            }
        }
    };
    let is_reference = secret.starts_with("${")
        && secret.find('}') == Some(secret.len() - 1)
        && !secret.contains(":-")
        || secret.starts_with("$(")
        || secret.strip_prefix('$').is_some_and(|name| {
            name.bytes()
                .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
        });
    (!secret.is_empty() && !is_reference).then(|| Secret {
        range: word.len() - secret.len()..word.len(),
        is_certain,
    })
}

/// The value of a variable, header or flag called `name`, unless it is plainly no secret, and
/// whether it is certain to be one.
fn named<'v>(name: &str, value: &'v str, every_value: bool) -> Option<(&'v str, bool)> {
    let last = name::words_backwards(name.as_bytes())
        .next()
        .unwrap_or_default();
    let is_named = matches!(
        role::of(name.as_bytes()),
        Some(Kind::Password | Kind::Token | Kind::Authorization)
    );
    if is_among(last, "cookie cookies") || is_named && !words::decides_code(value) {
        return Some((value, true));
    }
    let is_code = words::decides_code(value)
        || value.starts_with('-')
        || value.contains("@sha256:")
        || is_among(last, CODE_NAMES);
    (every_value || !is_code && is_opaque(value)).then_some((value, false))
}

/// Whether the value of a `-p` that no known program takes is a password.
fn is_password_flag(earlier: &[&str], value: &str, is_attached: bool) -> bool {
    let program = earlier.iter().rev().find(|word| !word.starts_with('-'));
    let program = program.and_then(|word| word.rsplit(['/', '\\']).next()?.split('.').next());
    let is_runners = program.is_some_and(|program| is_among(program.as_bytes(), RUNNERS));
    let has_user = (earlier.iter())
        .any(|word| word.starts_with("-u") || word.starts_with("-U") || word.starts_with("--user"));
    // Go and Java write `-port` and `-profile` with one dash.
    let is_long_flag = is_attached
        && is_among(
            value.split('=').next().unwrap_or(value).as_bytes(),
            "ort ath rofile roject rotocol roxy lugin retty rod assword ass",
        );
    let is_port =
        is_ports(value) && !(is_attached && has_user && value.len() > 5 && !value.contains(':'));
    !is_runners
        && !is_long_flag
        && !is_port
        && !words::decides_code(value)
        && (has_user || is_opaque(value) || is_attached && value.len() >= 6)
}

fn is_ports(value: &str) -> bool {
    let ports = value.trim_end_matches("/tcp").trim_end_matches("/udp");
    ports.bytes().all(|byte| b"0123456789:.-[]".contains(&byte))
}

/// Whether a value holds more than words, small numbers and versions.
fn is_opaque(value: &str) -> bool {
    let is_odd = |part: &str| {
        let shape = Shape::of(part.as_bytes());
        let changes = part
            .as_bytes()
            .windows(2)
            .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        part.len() >= 6 && changes.count() >= 3
            || part.len() >= 7
                && shape.digits > 0
                && shape.digits < part.len()
                && (shape.digits >= 3 || shape.is_random())
            || part.len() >= 12 && (shape.is_random() || shape.digits == part.len())
    };
    value
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(is_odd)
        || judge::is_strong(value.as_bytes())
            && value.contains(['!', '#', '$', '%', '&', '*', '?', '^', '@'])
}

/// Whether a word that nothing names is random in both letter cases, which no package or commit is.
fn is_random_word(word: &str) -> bool {
    !word.contains(['/', '.']) && word.contains(char::is_uppercase) && words::is_issued(word)
}

/// The parts of a URL that may be a key: a user with no password, and what is long and random in
/// its path and query.
fn in_url(word: &str) -> Vec<Secret> {
    let Some(host) = word.find("://").map(|at| at + 3) else {
        return Vec::new();
    };
    let path = word[host..]
        .find(['/', '?', '#'])
        .map_or(word.len(), |at| host + at);
    let mut found = Vec::new();
    if let Some(at) = word[host..path].rfind('@') {
        let user = word[host..host + at].split(':').next().unwrap_or_default();
        found.extend(
            (user.len() >= 16 && is_opaque(user)).then(|| certain(host..host + user.len())),
        );
    }
    let is_code = word[..host].contains("git")
        || [
            ".git",
            "github",
            "gitlab",
            "bitbucket",
            "codeberg",
            ".whl",
            ".tgz",
            ".tar.gz",
            ".zip",
            "sha256",
        ]
        .iter()
        .any(|mark| word.contains(mark));
    let (mut at, mut previous) = (path, "");
    for part in word[path..].split(['/', '?', '&', '#', '=', '@', ';', ',', ':', '"', '\'']) {
        let range = at..at + part.len();
        at = range.end + 1;
        let is_hash = matches!(part.split('.').next(), Some(stem) if stem.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')));
        let is_file = words::decides_code(part)
            || [".whl", ".tgz", ".gz", ".zip", ".git"]
                .iter()
                .any(|end| part.ends_with(end));
        let is_announced = is_among(previous.as_bytes(), "s k t sk key keys tokens secrets")
            || role::of(previous.as_bytes()).is_some();
        let is_long = part.len() >= 16 || is_announced && part.len() >= 8;
        if is_long
            && is_opaque(&percent_decode_str(part).decode_utf8_lossy())
            && !is_file
            && !(is_code && is_hash)
            && !value::contains(part.as_bytes(), "REDACTED")
        {
            let is_certain = is_announced
                || !previous.ends_with('s')
                    && !previous.to_lowercase().ends_with("id")
                    && is_random_word(part);
            let padding = word[range.end..]
                .bytes()
                .take_while(|&byte| byte == b'=')
                .count();
            found.push(Secret {
                range: range.start..range.end + padding,
                is_certain,
            });
        }
        previous = part;
    }
    found
}
