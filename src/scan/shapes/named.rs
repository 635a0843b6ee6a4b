//! Finds a value that follows its name in some way other than a plain assignment, and the plain
//! assignments whose name or value [`assignment`] does not know.

use super::syntax::{self, Syntax};
use super::written::{Written, after_blanks};
use super::{command, judge, role};
use crate::scan::extent::QUOTES;
use crate::scan::finding::{Cause, Hit};
use crate::scan::margin::{self, count, count_back};
use crate::scan::name::{self, Kind, is_among};
use crate::scan::{assignment, login, value, words};

/// The first words of methods that take a secret, such as `setPassword` or a builder's `apiKey`.
const SETTERS: &str = "set with password api secret access auth client token";

/// The secret after the name that ends at `end`.
pub(in crate::scan) fn after_name(text: &[u8], end: usize) -> Option<Hit<'static>> {
    let (syntax, at) = syntax::after_name(text, end)?;
    let start = at + count(&text[at..], 1, |byte| QUOTES.contains(byte));
    if text[..end].ends_with(b"ation") && syntax != Syntax::Cell {
        let is_header = role::of(name::last(&text[..end])) == Some(Kind::Authorization);
        return (is_header && login::starts_with_scheme(&text[start..]))
            .then(|| login::in_header(text, start))?;
    }
    let mut written = match syntax {
        Syntax::Login => {
            Written::candidate(text, at).filter(|value| value.rest(text).starts_with(b")"))?
        }
        _ => Written::candidate(text, at)?,
    };
    let name = margin::last_name(&text[..end]);
    let before = &text[..end - name.len()];
    let is_flag = name.starts_with(b"-") && !words::is_switch(name);
    let kind = match role::of(name) {
        _ if name == b"token" && assignment::is_in_paging(before) => return None,
        Some(Kind::Doubtful) if syntax == Syntax::Login => Kind::Password,
        None if name == b"--key" => Kind::Doubtful,
        Some(Kind::Authorization) => return None,
        kind => kind.filter(|_| syntax != Syntax::Login)?,
    };
    // In a query or a connection string, the next parameter follows with no space.
    if !written.is_quoted {
        let value = &text[written.range.clone()];
        let is_parameter = matches!(before.last(), Some(b'?' | b'&' | b';'));
        let ends = |at: &usize| match value[*at..] {
            [b'&', b'#', ..] => true,
            [b'&', ref rest @ ..] if rest.get(count(rest, 40, name::is_part)) == Some(&b'=') => {
                true
            }
            _ => is_parameter && b"&;#".contains(&value[*at]),
        };
        written.range.end =
            written.range.start + (0..value.len()).find(ends).unwrap_or(value.len());
    }
    let named = Named {
        text,
        before,
        name,
        gap: &text[end..at],
        written,
    };
    let value = &text[named.written.range.clone()];
    let is_secret = match (
        if is_flag {
            Place::Literal
        } else {
            named.place(syntax, kind)?
        },
        kind,
    ) {
        // A CSS class, or a path in a query.
        _ if value.starts_with(b".") || value.starts_with(b"%2F") => false,
        (Place::Prose, Kind::Password) => judge::is_strong(value),
        (Place::Prose, _) => judge::is_secret(Kind::Doubtful, value, false),
        (place, _) => judge::is_secret(kind, value, place == Place::Literal),
    };
    let cause = match syntax {
        Syntax::Assignment(b'=') if matches!(before, [] | [.., b'\n']) => Cause::LineAssignment,
        Syntax::Space | Syntax::Argument if is_flag => Cause::Command,
        _ => Cause::Assignment,
    };
    is_secret.then(|| Hit::at(cause, text, named.written.whole(text)).named(name))
}

/// What else could stand where a value does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// Nothing else.
    Literal,
    /// The name of a variable.
    Code,
    /// Any word of a sentence.
    Prose,
}

struct Named<'t> {
    text: &'t [u8],
    /// The text before the name.
    before: &'t [u8],
    name: &'t [u8],
    /// The text between the name and the value.
    gap: &'t [u8],
    written: Written,
}

impl Named<'_> {
    /// There is no place if the surroundings show that the value is not the name's.
    fn place(&self, syntax: Syntax, kind: Kind) -> Option<Place> {
        let (is_quoted, rest) = (self.written.is_quoted, self.written.rest(self.text));
        let is_variable = name::is_upper_case(self.name);
        let fits = match syntax {
            Syntax::Assignment(separator) => return self.after_separator(separator),
            Syntax::Space => return self.after_space(),
            Syntax::Cell if is_variable => return Some(Place::Code),
            Syntax::Cell => return Some(Place::Prose),
            Syntax::Argument => {
                let opener = self.before.split_last()?.1.trim_ascii_end().last()?;
                let is_pair = *opener == b'[' && rest.starts_with(b"]") && kind == Kind::Token;
                is_quoted
                    && (kind != Kind::Doubtful || is_variable)
                    && (b"({".contains(opener) || is_pair)
            }
            Syntax::Default => is_quoted || matches!(rest, [b'}', ..] | [b']', b']', ..]),
            Syntax::Call => {
                let method = self.name.rsplit(|&byte| byte == b'.').next()?;
                let verb = name::words_backwards(method).last()?;
                is_among(verb, SETTERS) && is_quoted && rest.starts_with(b")")
            }
            Syntax::Login => is_quoted,
            Syntax::Element => rest.starts_with(b"</"),
        };
        fits.then_some(Place::Literal)
    }

    fn after_separator(&self, separator: u8) -> Option<Place> {
        let value = &self.text[self.written.range.clone()];
        // Fields of an ARN, paths in a manifest and labels in prose are no assignments.
        let is_other = self.before.ends_with(b":") && self.gap == b":"
            || self.before.ends_with(b"/")
            || self.gap.contains(&b'*')
            || is_among(self.name, "pass");
        let is_element = self.written.rest(self.text).starts_with(b"</");
        let is_variable = name::is_upper_case(self.name);
        let has_digits = value.iter().filter(|byte| byte.is_ascii_digit()).count() > 1;
        // In YAML and INI, a value has no quotes and ends its line.
        let is_setting = (is_variable || has_digits)
            && self.written.ends_line(self.text)
            && !self.written.rest(self.text).starts_with(b";")
            && !value.iter().any(|byte| b"._".contains(byte));
        let is_literal =
            self.written.is_quoted || is_element || is_setting || is_variable && self.gap == b"=";
        (!is_other && (separator != b'>' || is_element)).then_some(if is_literal {
            Place::Literal
        } else {
            Place::Code
        })
    }

    /// `name value` is a setting in `.netrc`, `redis.conf`, a Dockerfile or SQL, and otherwise prose.
    fn after_space(&self) -> Option<Place> {
        let value = &self.text[self.written.range.clone()];
        let is_next_attribute = !self.written.is_quoted
            && value.iter().take(12).any(|byte| *byte == b'=')
            && !value.ends_with(b"=");
        let is_markup = self.gap.first().is_some_and(|byte| QUOTES.contains(byte))
            && !self.written.is_quoted
            || value::contains(value, "__")
            || value.contains(&b',') && value.contains(&b'.');
        // Encoders and tests have passes too.
        if is_next_attribute
            || is_markup
            || is_among(self.name, "pass")
            || self.before.ends_with(b"/")
        {
            return None;
        }
        let start = margin::line_start(self.before, self.before.len(), 200);
        let line = &self.before[start.unwrap_or(self.before.len().saturating_sub(200))..];
        let words = line[margin::length(line)..].rsplit(u8::is_ascii_whitespace);
        let mut earlier = words.filter(|word| !word.is_empty());
        let [previous, second] = [earlier.next(), earlier.next()].map(Option::unwrap_or_default);
        let is_netrc = self.name == b"password" && is_among(second, "login machine user");
        let is_set = is_among(previous, "env arg #define set setenv setx export");
        let fills_line =
            previous.is_empty() && self.name != b"Password" && self.written.ends_line(self.text);
        let is_sql =
            is_among(self.name, "password") && self.text[self.written.range.start - 1] == b'\'';
        Some(if is_netrc || is_set || fills_line || is_sql {
            Place::Literal
        } else {
            Place::Prose
        })
    }
}

/// The password after the `IDENTIFIED` that ends at `end`, as in `IDENTIFIED WITH plugin BY 'x'`.
pub(in crate::scan) fn after_identified(text: &[u8], end: usize) -> Option<Hit<'static>> {
    is_among(text.get(end.checked_sub(10)?..end)?, "identified").then_some(())?;
    let mut at = end;
    for _ in 0..3 {
        at = after_blanks(text, at);
        let word = &text[at..][..count(&text[at..], 40, name::is_part)];
        at += word.len();
        if is_among(word, "by") {
            let written = Written::candidate(text, after_blanks(text, at))?;
            let is_sql = written.is_quoted || word == b"BY";
            let value = &text[written.range.clone()];
            return (is_sql && judge::is_secret(Kind::Password, value, true))
                .then(|| Hit::at(Cause::Assignment, text, written.range).named(b"IDENTIFIED BY"));
        }
    }
    None
}

/// The password of the `.pgpass` line, `host:port:database:user:password`, that holds `at`.
pub(in crate::scan) fn in_password_file(text: &[u8], at: usize) -> Option<Hit<'static>> {
    let line = margin::line_around(text, at, 200)?;
    let fields = &text[at + 1..line.end];
    let mut fields = fields.splitn(4, |&byte| byte == b':');
    let is_field =
        |field: &[u8]| field == b"*" || !field.is_empty() && field.iter().all(name::is_part);
    let host = &text[line.start..at];
    let host =
        &host[host.len() - count_back(host, 200, |byte| name::is_part(byte) || *byte == b'*')..];
    (is_field(host) && fields.by_ref().take(3).all(is_field)).then_some(())?;
    let password = fields.next().filter(|password| !password.contains(&b':'))?;
    judge::is_secret(Kind::Password, password, true)
        .then(|| Hit::at(Cause::Login, text, line.end - password.len()..line.end))
}

/// The password of a data source name with no scheme, as in Go's `app:password@tcp(host)` or
/// Oracle's `app/password@host`, whose `@` is at `at`.
pub(in crate::scan) fn in_data_source(text: &[u8], at: usize) -> Option<Hit<'static>> {
    let is_go = text[at..].starts_with(b"@tcp(");
    (is_go || matches!(text.get(at + 1), Some(b'/' | b'A'..=b'z'))).then_some(())?;
    let separator = if is_go { b':' } else { b'/' };
    let belongs =
        |byte: &u8| *byte > b' ' && *byte != separator && !matches!(byte, b'"' | b'\'' | b'`');
    let start = at - count_back(&text[..at], 128, belongs);
    let is_login = text[..start].last() == Some(&separator)
        && judge::may_be_secret(&text[start..at])
        && match is_go {
            true => login::user_info(text, at).is_none(),
            false => command::earlier_words(text, start)
                .any(|word| is_among(word, "sqlplus sqlldr expdp impdp rman thin")),
        };
    (is_login && value::is_secret(Kind::Password, &text[start..at], true))
        .then(|| Hit::at(Cause::Login, text, start..at))
}
