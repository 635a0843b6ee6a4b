//! Keeps outside text as text when it is shown to a person.

use std::borrow::Cow;

use icu_properties::props::DefaultIgnorableCodePoint;
use icu_properties::{CodePointSetData, CodePointSetDataBorrowed};

use crate::host::Os;

/// Whether a character steers the terminal or takes no room on it: the controls, the line and
/// paragraph separators, the marks of an annotation, and what Unicode calls default-ignorable.
pub fn is_hidden(c: char) -> bool {
    const IGNORABLE: CodePointSetDataBorrowed<'_> =
        CodePointSetData::new::<DefaultIgnorableCodePoint>();
    c.is_control()
        || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fff9}'..='\u{fffb}')
        || (!c.is_ascii() && IGNORABLE.contains(c))
}

/// `text` on one line, with each hidden character spelled out, such as `\n` or `\u{200b}`.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match is_hidden(c) {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    Cow::Owned(shown)
}

/// `text` cut to `limit` characters, with an ellipsis if there were more.
pub fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => Cow::Owned(format!("{}…", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

/// `words` as a person would type them at this system's shell.
pub fn command_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quoted: Vec<String> = words
        .into_iter()
        .map(|word| quote(&visible(word.as_ref()), Os::CURRENT))
        .collect();
    quoted.join(" ")
}

pub fn quote(word: &str, os: Os) -> String {
    let plain = |c: char| {
        c.is_alphanumeric() || "-_./:=@+,".contains(c) || (os == Os::Windows && c == '\\')
    };
    match os {
        _ if !word.is_empty() && word.chars().all(plain) => word.to_owned(),
        Os::Windows => format!("\"{}\"", word.replace('"', "\"\"")),
        _ => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// What the system said went wrong, without its number.
pub fn cause(error: &std::io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error")
        .next()
        .unwrap_or_default()
        .to_owned()
}

/// A number with its noun: `1 tool`, `2 tools`, `3 entries`.
pub fn count(n: usize, noun: &str) -> String {
    match noun.strip_suffix("ry") {
        _ if n == 1 => format!("1 {noun}"),
        Some(stem) => format!("{n} {stem}ries"),
        None => format!("{n} {noun}s"),
    }
}

/// `value` with `change` applied to each of its strings.
pub fn map_strings(
    value: &serde_json::Value,
    change: &impl Fn(&str) -> String,
) -> serde_json::Value {
    use serde_json::Value;
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(items) => items.iter().map(|it| map_strings(it, change)).collect(),
        Value::Object(members) => (members.iter())
            .map(|(key, member)| (key.clone(), map_strings(member, change)))
            .collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_spelled_out_and_scripts_are_not() {
        assert_eq!(
            visible("a\x1b[2J\n\u{202e}\u{e0041}"),
            r"a\u{1b}[2J\n\u{202e}\u{e0041}"
        );
        assert_eq!(visible("café 日本語 हिन्दी 😀"), "café 日本語 हिन्दी 😀");
    }

    #[test]
    fn words_are_quoted_only_where_the_shell_needs_it() {
        assert_eq!(quote("/a/b-1.2", Os::Linux), "/a/b-1.2");
        assert_eq!(quote("it's $x", Os::Linux), r"'it'\''s $x'");
        assert_eq!(quote("", Os::Mac), "''");
        assert_eq!(quote(r"C:\a\b.exe", Os::Windows), r"C:\a\b.exe");
        assert_eq!(quote(r"C:\a b", Os::Windows), r#""C:\a b""#);
    }
}
