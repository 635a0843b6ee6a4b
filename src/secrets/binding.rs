//! Which server a reference works for.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The server that a secret was moved from. A server's id would not do, because it can depend on
/// what only the client knows: the values of its variables, and the folder that it starts in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    /// The server's command or URL, with the values that it had before any was moved.
    pub words: Vec<Word>,
    /// The project of the entry, if the folder decides which code the command runs.
    pub project: Option<PathBuf>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Word {
    Exact(String),
    /// The start and the end of a word whose middle the client fills in.
    Around(String, String),
}

impl Binding {
    pub fn allows(&self, words: &[String], cwd: &Path) -> bool {
        let is_inside =
            |project| dunce::canonicalize(cwd).is_ok_and(|cwd| cwd.starts_with(project));
        self.has_words(words) && self.project.as_ref().is_none_or(is_inside)
    }

    pub fn has_words(&self, words: &[String]) -> bool {
        self.words.len() == words.len()
            && self
                .words
                .iter()
                .zip(words)
                .all(|(own, word)| own.matches(word))
    }
}

impl Word {
    /// For a word that has a client's or a shell's variables, or a shell's quotes.
    pub fn around(word: &str) -> Word {
        const SPECIAL: [char; 8] = ['$', '%', '{', '}', '~', '"', '\'', '\\'];
        let start = word.split(SPECIAL).next().unwrap_or_default();
        let end = word.rsplit(SPECIAL).next().unwrap_or_default();
        // The name of a variable without braces has no marked end.
        let is_closed = word[..word.len() - end.len()].ends_with(['}', '~', '"', '\'']);
        Word::Around(start.into(), if is_closed { end } else { "" }.into())
    }

    fn matches(&self, word: &str) -> bool {
        match self {
            Word::Exact(own) => own == word,
            Word::Around(start, end) => {
                (word.strip_prefix(start)).is_some_and(|rest| rest.ends_with(end))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Word;

    #[test]
    fn only_what_the_client_fills_in_may_differ() {
        for (written, started, matches) in [
            ("${HOME}/bin/notes", "/home/u/bin/notes", true),
            ("${HOME}/bin/notes", "/bin/sh", false),
            ("~/notes.js", "/home/u/notes.js", true),
            ("--root=$ROOT/a", "--root=/r/a", true),
            ("--root=$ROOT/a", "--eval=x", false),
            ("https://h/${input:team}/mcp", "https://evil/t/mcp", false),
        ] {
            assert_eq!(Word::around(written).matches(started), matches, "{started}");
        }
    }
}
