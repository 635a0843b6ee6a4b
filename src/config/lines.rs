//! Where lines and comments start and end.

use super::syntax::Syntax;

const ENDINGS: [&str; 3] = ["\r\n", "\n", "\r"];

pub fn start(text: &str, at: usize) -> usize {
    memchr::memrchr2(b'\r', b'\n', &text.as_bytes()[..at]).map_or(0, |found| found + 1)
}

/// Where the line's ending starts.
pub fn end(text: &str, at: usize) -> usize {
    memchr::memchr2(b'\r', b'\n', &text.as_bytes()[at..]).map_or(text.len(), |found| at + found)
}

/// How many characters precede `at` on its line.
pub fn column(text: &str, at: usize) -> usize {
    text[start(text, at)..at].chars().count()
}

/// The line ending and indentation before `at`, if nothing else precedes it on its line.
pub fn break_before(text: &str, at: usize) -> Option<&str> {
    let before = text[..at].trim_end_matches([' ', '\t']);
    let line = ENDINGS
        .iter()
        .find_map(|ending| before.strip_suffix(ending))?;
    Some(&text[line.len()..at])
}

/// The line ending in use at `at`.
pub fn ending(text: &str, at: usize) -> &'static str {
    let (before, after) = (&text[..start(text, at)], &text[end(text, at)..]);
    let is_used =
        |ending: &&str| after.starts_with(ending) || (after.is_empty() && before.ends_with(ending));
    ENDINGS.into_iter().find(is_used).unwrap_or("\n")
}

/// The first position from `at` on that is neither white space nor in a comment.
pub fn skip_trivia(syntax: Syntax, text: &str, mut at: usize) -> usize {
    loop {
        let rest = text[at..].trim_start();
        at = text.len() - rest.len();
        match syntax {
            Syntax::Json if rest.starts_with("/*") => {
                at += rest[2..].find("*/").map_or(rest.len(), |found| found + 4);
            }
            Syntax::Json if rest.starts_with("//") => at = end(text, at),
            Syntax::Toml | Syntax::Yaml if rest.starts_with('#') => at = end(text, at),
            _ => return at,
        }
    }
}
