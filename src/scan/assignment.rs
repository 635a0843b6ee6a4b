//! Finds a value that is given to a secret's name, in any common syntax.

use std::ops::Range;

use super::extent::{JUDGED, QUOTES, judged_part, with_rest};
use super::finding::{Cause, Hit};
use super::name::{self, Kind};
use super::value::{self, MAX_SECRET};
use super::{decode, login};

/// Room for alignment around a separator.
const MAX_BLANKS: usize = 64;

/// The secret that is assigned to the name that ends at `name_end`, if there is one.
pub(super) fn after_name(text: &[u8], name_end: usize) -> Option<Hit<'static>> {
    let assignment = Assignment::read(text, name_end)?;
    let kind = assignment.kind()?;
    if kind == Kind::Authorization {
        return login::in_header(text, assignment.value_start);
    }
    if kind == Kind::Password
        && let Some(range) = assignment.generated_password()
    {
        return Some(Hit::new(Cause::LineAssignment, range.clone(), &text[range]));
    }
    let range = assignment.value()?;
    let value = &text[range.clone()];
    // After a label stand the names of tickets, commits and ciphers, which have one letter case.
    let has_both_cases =
        || value.iter().any(u8::is_ascii_lowercase) && value.iter().any(u8::is_ascii_uppercase);
    if kind == Kind::Password && assignment.is_label() && !has_both_cases() {
        return None;
    }
    let is_password = kind == Kind::Password && assignment.separator == b'=';
    let in_connection_string =
        is_password && login::is_in_connection_string(text, assignment.name.start);
    let is_variable =
        is_password && assignment.is_setting() && name::is_upper_case(assignment.name());
    // No identifier can stand in these places, so even plain words are a password.
    let is_phrase = in_connection_string
        || is_variable
            && value.len() >= 12
            && !name::is_upper_case(value)
            && !value::is_path(value);
    let is_literal =
        assignment.quote.is_some() || assignment.is_setting() || assignment.separator == b'>';
    if !(is_phrase && value::is_password(value) || value::is_secret(kind, value, is_literal)) {
        return None;
    }
    let cause = match assignment.separator {
        _ if in_connection_string => Cause::Login,
        b'=' if assignment.starts_line() => Cause::LineAssignment,
        _ => Cause::Assignment,
    };
    let range = with_rest(text, range);
    Some(Hit::new(cause, range.clone(), &text[range]))
}

struct Assignment<'t> {
    text: &'t [u8],
    name: Range<usize>,
    separator: u8,
    quote: Option<u8>,
    value_start: usize,
}

impl<'t> Assignment<'t> {
    fn read(text: &'t [u8], name_end: usize) -> Option<Assignment<'t>> {
        let (separator, start) = separator(text, name_end)?;
        let quote = text
            .get(start)
            .copied()
            .filter(|byte| QUOTES.contains(byte));
        let value_start = start + usize::from(quote.is_some());
        // Most such names are in code, where a short word, a call or a type follows.
        let value = &text[value_start..];
        let word = value
            .iter()
            .take(12)
            .take_while(|byte| byte.is_ascii_alphabetic() || b"._".contains(byte))
            .count();
        let is_variable = start == name_end + 1 && text[name_end - 1].is_ascii_uppercase();
        let is_short = match value.get(word) {
            _ if word == 12 => false,
            Some(b' ') => word < 7 && !login::starts_with_scheme(value),
            // In an environment file, these can be part of a password.
            Some(b'(' | b',' | b')') => quote.is_none() && start > name_end + 1,
            Some(b'[' | b'<' | b'{' | b'"' | b'\'' | b';') if is_variable => false,
            Some(b'[' | b'<' | b'{') => quote.is_none(),
            None | Some(b'\r' | b'\n' | b'"' | b'\'' | b';') => word < 7,
            Some(_) => false,
        };
        if is_short {
            return None;
        }
        let name = name_end - name::last(&text[..name_end]).len()..name_end;
        // The fields of an ARN are not assignments.
        let is_field = text[..name.start].ends_with(b":") && text[name_end..value_start] == *b":";
        // A manifest gives each path its digest.
        let is_path = text[..name.start].ends_with(b"/") && QUOTES.contains(&text[name_end]);
        (!is_field && !is_path).then_some(Assignment {
            text,
            name,
            separator,
            quote,
            value_start,
        })
    }

    fn name(&self) -> &'t [u8] {
        &self.text[self.name.clone()]
    }

    /// What the name says of the value. A few names depend on what stands before them.
    fn kind(&self) -> Option<Kind> {
        let (name, before) = (self.name(), &self.text[..self.name.start]);
        match () {
            _ if name.eq_ignore_ascii_case(b"key")
                && name::is_among(self.previous_word(), "api secret access private") =>
            {
                Some(Kind::Doubtful)
            }
            _ if name == b"token" && is_in_paging(before) => None,
            _ => name::kind(name),
        }
    }

    fn previous_word(&self) -> &'t [u8] {
        let before = self.text[..self.name.start].strip_suffix(b" ");
        before.map_or(&[], name::last)
    }

    /// Whether the name may be a label in prose, such as a test's verdict or a word in bold.
    fn is_label(&self) -> bool {
        let is_verdict = self.name().eq_ignore_ascii_case(b"pass")
            && self.separator == b':'
            && self.quote.is_none()
            && (name::is_upper_case(self.name()) || self.previous_word().len() > 1);
        is_verdict || self.text[self.name.end..self.value_start].contains(&b'*')
    }

    /// The rest of a line of an environment file, if that is a random password. The signs in one
    /// would end a value anywhere else.
    fn generated_password(&self) -> Option<Range<usize>> {
        (self.fills_line() && name::is_upper_case(self.name())).then_some(())?;
        let range = judged_part(self.text, self.value_start, |byte| !byte.is_ascii_graphic())?;
        let ends_line = matches!(self.text.get(range.end), None | Some(b'\r' | b'\n'));
        (ends_line && value::is_generated(&self.text[range.clone()], 1)).then_some(range)
    }

    fn starts_line(&self) -> bool {
        matches!(
            self.text[..self.name.start],
            [] | [.., b'\n' | b'\r'] | [0xef, 0xbb, 0xbf]
        )
    }

    /// Whether it is written as in an environment file, where text needs no quotes.
    fn is_setting(&self) -> bool {
        self.text[self.name.end..self.value_start] == *b"="
            && (self.starts_line() || name::is_upper_case(self.name()))
    }

    /// Whether it is a line of an environment file, with no quote after the `=`.
    fn fills_line(&self) -> bool {
        self.is_setting() && self.starts_line()
    }

    /// The value, unless it is part of a sentence or an expression.
    fn value(&self) -> Option<Range<usize>> {
        let fills_line = self.fills_line();
        let range = judged_part(self.text, self.value_start, |byte| {
            match (self.quote, byte) {
                (Some(quote), _) => *byte == quote || !byte.is_ascii_graphic(),
                (None, b'&' | b',' | b'(' | b')') => !fills_line,
                (None, _) => !byte.is_ascii_graphic() || b"\"'`;[]{}<>|\\".contains(byte),
            }
        })?;
        let value = &self.text[range.clone()];
        let is_whole = match (self.quote, &self.text[range.end..]) {
            _ if value.len() == JUDGED => true,
            (Some(quote), rest) => rest.first() == Some(&quote),
            (None, [b'<', b'/', ..]) => true,
            (None, [b'(' | b'[' | b'{' | b'<', ..]) => false,
            (None, _) => {
                self.separator != b'>' && !(value.ends_with(b")") && value.contains(&b'('))
            }
        };
        is_whole.then_some(range)
    }
}

/// Whether a `token` that follows `before` is a paging cursor.
pub(super) fn is_in_paging(before: &[u8]) -> bool {
    name::is_paging(parent_name(before))
}

/// The name of the member whose value has just opened at the end of `text`, as in `"next": {"`.
fn parent_name(text: &[u8]) -> &[u8] {
    let is_gap = |byte: &&u8| byte.is_ascii_whitespace() || b"\"':{".contains(byte);
    let (before, gap) = text.split_at(
        text.len()
            - text
                .iter()
                .rev()
                .take(MAX_BLANKS)
                .take_while(is_gap)
                .count(),
    );
    if gap.contains(&b':') && gap.contains(&b'{') {
        name::last(before)
    } else {
        &[]
    }
}

/// The secret in `text`, if it is the whole value of the JSON member called `key`.
pub(super) fn in_member(key: &[u8], text: &[u8]) -> Option<Hit<'static>> {
    match name::may_be_secret(key).then(|| name::kind(key))?? {
        Kind::Authorization => login::in_header(text, 0),
        _ if login::starts_with_scheme(text) => login::in_header(text, 0),
        kind => {
            let value = text.trim_ascii();
            let start = text.len() - text.trim_ascii_start().len();
            let range = start..start + value.len();
            let written = &value[..value.len().min(MAX_SECRET)];
            decode::with_unescaped(written, |unescaped| {
                // A password can hold a `%` and two hex digits by chance.
                let is_sense =
                    str::from_utf8(unescaped).is_ok_and(|text| !text.contains(char::is_control));
                let value = if is_sense { unescaped } else { written };
                value::is_secret(kind, value, true)
                    .then(|| Hit::new(Cause::Assignment, range, value))
            })
        }
    }
}

/// The separator after a name, as `=`, `:` or the `>` of an XML element, and where its value starts.
pub(super) fn separator(text: &[u8], name_end: usize) -> Option<(u8, usize)> {
    let skip = |at: usize, set: &[u8], most| {
        at + text[at..]
            .iter()
            .take(most)
            .take_while(|byte| set.contains(byte))
            .count()
    };
    let blanks = |at| skip(at, b" \t", MAX_BLANKS);
    let at = blanks(skip(name_end, b"\"'`]*", 2));
    let (separator, length) = match text[at..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b'=', b'>', ..] | [b':', b'=', ..] => (b':', 2),
        [b'=', ..] => (b'=', 1),
        [b':', ..] => (b':', 1 + type_length(&text[at + 1..])),
        [b'>', ..] if at == name_end => (b'>', 1),
        _ => return None,
    };
    let mut start = blanks(at + length);
    match (separator, &text[start..]) {
        // The end of a bold label in Markdown.
        (b':', [b'*', b'*', b' ', ..]) if start == at + 1 => start = blanks(start + 2),
        // A formatter moves a long string to a line of its own.
        (b'=', [b'\n', b' ' | b'\t', ..] | [b'\r', b'\n', b' ' | b'\t', ..]) => {
            let next = blanks(skip(start, b"\r\n", 2));
            if text.get(next).is_some_and(|byte| QUOTES.contains(byte)) {
                start = next;
            }
        }
        _ => {}
    }
    // Python and Rust put a letter before the quote of a string of bytes.
    let has_prefix = matches!(text[start..], [b'b' | b'r' | b'u' | b'@', b'"' | b'\'', ..]);
    Some((separator, start + usize::from(has_prefix)))
}

/// The length of the ` str =` in `token: str = "..."`, or zero.
fn type_length(text: &[u8]) -> usize {
    let is_type = |byte: &&u8| byte.is_ascii_alphabetic() || b" &'[]|?".contains(byte);
    let length = text.iter().take(24).take_while(is_type).count();
    match text[..length].ends_with(b" ") && text[length..].starts_with(b"= ") {
        true => length + 1,
        false => 0,
    }
}
