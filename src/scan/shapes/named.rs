//! Finds a value that follows its name in some way other than a plain assignment, and the plain
//! assignments whose name or value [`assignment`] does not know.

use super::written::{Written, after_blanks, next_argument};
use super::{judge, role};
use crate::scan::extent::QUOTES;
use crate::scan::finding::{Cause, Hit};
use crate::scan::margin::{self, count, count_back};
use crate::scan::name::{self, Kind, is_among};
use crate::scan::{assignment, login, value, words};

/// What stands between a name and its value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Syntax {
    /// `name = value`, with this separator.
    Assignment(u8),
    /// `define("NAME", "value")`, or a flag and its value in an array.
    Argument,
    /// `env["NAME"] || "value"`, `${NAME:-value}` or `name = Secret("value")`.
    Default,
    /// `setName("value")`.
    Call,
    /// `<entry key="name">value<`, or `<key>name</key><string>value<`.
    Element,
    /// `| name | value |`.
    Cell,
    /// `name value`.
    Space,
}

/// Operators and calls that give a variable its default.
const DEFAULTS: [&str; 8] = [
    "||",
    "??",
    "?:",
    "or ",
    ".unwrap_or(",
    ".unwrap_or_else(|_|",
    ".orElse(",
    "{ ",
];
/// Calls that only wrap a string.
const WRAPPERS: [&str; 8] = [
    "Some(",
    "SecretStr(",
    "Secret(",
    "[]byte(",
    "String::from(",
    "aws.String(",
    "new String(",
    "Buffer.from(",
];

/// The secret after the name that ends at `end`.
pub(in crate::scan) fn after_name(text: &[u8], end: usize) -> Option<Hit<'static>> {
    let (syntax, at) = syntax(text, end)?;
    let mut written = Written::candidate(text, at)?;
    let name = margin::last_name(&text[..end]);
    let before = &text[..end - name.len()];
    let is_flag = name.starts_with(b"-") && !matches!(syntax, Syntax::Assignment(_));
    let kind = match role::of(name) {
        _ if name == b"token" && assignment::is_in_paging(before) => return None,
        Some(Kind::Authorization) => return None,
        None if is_flag && name == b"--key" => Kind::Doubtful,
        kind => kind?,
    };
    if !written.is_quoted && matches!(before.last(), Some(b'?' | b'&' | b';')) {
        let value = &text[written.range.clone()];
        written.range.end =
            written.range.start + count(value, value.len(), |byte| !b"&;#".contains(byte));
    }
    let value = &text[written.range.clone()];
    let rest = written.rest(text);
    let opens = |set: &[u8]| {
        let before = before[..before.len().saturating_sub(1)].trim_ascii_end();
        before.last().is_some_and(|byte| set.contains(byte))
    };
    let is_literal = match syntax {
        _ if is_flag => (!words::is_switch(name)).then_some(true)?,
        Syntax::Assignment(separator) => {
            // Fields of an ARN, paths in a manifest and labels in prose are no assignments.
            let is_other = before.ends_with(b":") && text[end..at] == *b":"
                || before.ends_with(b"/")
                || text[end..at].contains(&b'*')
                || is_among(name, "pass");
            let is_variable = separator == b'=' && at == end + 1 && name::is_upper_case(name);
            let is_element = separator == b'>' && rest.starts_with(b"</");
            (!is_other && (separator != b'>' || is_element)).then_some(())?;
            written.is_quoted || is_variable || is_element
        }
        Syntax::Argument => (written.is_quoted && opens(b"({")).then_some(true)?,
        Syntax::Default => (written.is_quoted || rest.starts_with(b"}")).then_some(true)?,
        Syntax::Call => {
            let verb = name::words_backwards(name.rsplit(|&byte| byte == b'.').next()?).last()?;
            let is_setter = is_among(
                verb,
                "set with password api secret access auth client token",
            );
            (is_setter && written.is_quoted && rest.starts_with(b")")).then_some(true)?
        }
        Syntax::Element => rest.starts_with(b"</").then_some(true)?,
        Syntax::Cell => written.is_quoted && name::is_upper_case(name),
        Syntax::Space => is_directive(before, name, &written, text)?,
    };
    // Where a word of a sentence could stand, a password must look like nothing else.
    let is_prose = !is_literal && matches!(syntax, Syntax::Space | Syntax::Cell);
    let is_secret = match kind {
        Kind::Password if is_prose => judge::is_strong(value),
        _ if is_prose => judge::is_secret(Kind::Doubtful, value, false),
        _ => judge::is_secret(kind, value, is_literal),
    };
    let cause = match syntax {
        _ if is_flag => Cause::Command,
        Syntax::Assignment(b'=') if matches!(before, [] | [.., b'\n']) => Cause::LineAssignment,
        _ => Cause::Assignment,
    };
    is_secret.then(|| Hit::at(cause, text, written.whole(text)).named(name))
}

/// The syntax after a name, and where its value starts.
fn syntax(text: &[u8], end: usize) -> Option<(Syntax, usize)> {
    let after = |at: usize, marks: &[&str]| {
        let mark = marks
            .iter()
            .find(|mark| text[at..].starts_with(mark.as_bytes()))?;
        Some(after_blanks(text, at + mark.len()))
    };
    let closers = count(&text[end..], 3, |byte| {
        matches!(byte, b'"' | b'\'' | b'`' | b')' | b']')
    });
    let is_quoted = closers > 0 && QUOTES.contains(&text[end]);
    let at = after_blanks(text, end + closers);
    let found = match text[at..] {
        [b':', b'-', ..] if at == end => (Syntax::Default, at + 2),
        [b'=' | b':' | b'>', ..] if !(is_quoted && text[at] == b'>') => {
            let (separator, start) = assignment::separator(text, end)?;
            match text.get(start)? {
                // A YAML block with one line.
                b'>' | b'|' => {
                    let gap = count(&text[start + 1..], 80, |byte| b"-\r\n ".contains(byte));
                    (Syntax::Assignment(separator), start + 1 + gap)
                }
                b'S' | b'[' | b'a' | b'n' | b'B' => after(start, &WRAPPERS)
                    .map_or((Syntax::Assignment(separator), start), |at| {
                        (Syntax::Default, at)
                    }),
                _ => (Syntax::Assignment(separator), start),
            }
        }
        [b'?', b'=', ..] => (Syntax::Assignment(b'='), after_blanks(text, at + 2)),
        [b'[', b']', b' ', b'=', ..] => (Syntax::Assignment(b'='), after_blanks(text, at + 4)),
        [b'>', ..] => (Syntax::Element, at + 1),
        [b'<', b'/', b'k', b'e', b'y', b'>', ..] => {
            let next = at + 6 + count(&text[at + 6..], 64, u8::is_ascii_whitespace);
            (Syntax::Element, after(next, &["<string>"])?)
        }
        [b',', ..] if is_quoted => {
            let next = at + 1 + count(&text[at + 1..], 64, u8::is_ascii_whitespace);
            (
                Syntax::Argument,
                after(next, &["default=", "default:"]).unwrap_or(next),
            )
        }
        [b'(', b'"' | b'\'', ..] if at == end => (Syntax::Call, at + 1),
        [b'|', b' ', ..] => (Syntax::Cell, after_blanks(text, at + 1)),
        [b'|' | b'?' | b'o' | b'.' | b'{', ..] if after(at, &DEFAULTS).is_some() => {
            (Syntax::Default, after(at, &DEFAULTS)?)
        }
        [b'\r' | b'\n' | b'\\', ..] => {
            let start = next_argument(text, end)?;
            name::last(&text[..end])
                .starts_with(b"-")
                .then_some((Syntax::Space, start))?
        }
        [b'c', b'o', b'n', b't', b'e', b'n', b't', b'=', ..] if is_quoted => {
            (Syntax::Assignment(b'='), at + 8)
        }
        [b'i', b's', b' ' | b':', ..] => (Syntax::Space, after_blanks(text, at + 3)),
        [b's', b't', b'r', b'i', b'n', b'g', b' ', b'=', ..] => {
            (Syntax::Assignment(b'='), after_blanks(text, at + 8))
        }
        _ if at > end + closers && (closers == 0 || is_quoted) => (Syntax::Space, at),
        _ => return None,
    };
    Some(found)
}

/// Whether `name value` is a setting of a file that writes them so, and not part of a sentence.
/// There is no answer if it is neither, and the value is not worth judging.
fn is_directive(before: &[u8], name: &[u8], written: &Written, text: &[u8]) -> Option<bool> {
    let line = &before[margin::line_start(before, before.len(), 200).unwrap_or(before.len())..];
    let line = &line[margin::length(line)..];
    let mut earlier = line
        .split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty());
    let previous = earlier.next_back().unwrap_or_default();
    let is_netrc = name == b"password"
        && earlier
            .next_back()
            .is_some_and(|word| is_among(word, "login machine user"));
    let is_setter = is_among(
        previous,
        "env arg #define set setenv setx export with encrypted login",
    );
    let is_setting = previous.is_empty() && name != b"Password" && written.ends_line(text);
    let is_sql =
        written.is_quoted && is_among(name, "password") && text[written.range.start - 1] == b'\'';
    (!before.ends_with(b"/")).then_some(is_netrc || is_setter || is_setting || is_sql)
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

/// The password of a data source name with no scheme, as in `app:password@tcp(host)`, whose `@` is
/// at `at`.
pub(in crate::scan) fn in_data_source(text: &[u8], at: usize) -> Option<Hit<'static>> {
    let (is_go, is_oracle) = (
        text[at..].starts_with(b"@tcp("),
        text[at..].starts_with(b"@//"),
    );
    (is_go || is_oracle).then_some(())?;
    let start = at
        - count_back(&text[..at], 128, |byte| {
            byte.is_ascii_graphic() && !b"\"'`=".contains(byte)
        });
    let separator = if is_go { b':' } else { b'/' };
    let password = start + memchr::memrchr(separator, &text[start..at])? + 1..at;
    let is_url = login::user_info(text, at).is_some();
    (!is_url && value::is_secret(Kind::Password, &text[password.clone()], true))
        .then(|| Hit::at(Cause::Login, text, password))
}
