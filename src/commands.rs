//! Writes out the commands that a refusal or a hint asks a person to run.

use crate::host::Os;
use crate::text::{command_line, quote, visible};

/// Claude Code blanks a word of an entry's arguments only from this length on.
const SHORTEST_BLANKED: usize = 4;

/// How to start this program so that it uses the same state.
#[derive(Clone, Debug, Default)]
pub struct Commands {
    pub program: String,
    /// The state root, if the command would not find it by itself.
    pub state_root: Option<String>,
    /// The arguments that a client started this process with. Some clients blank each of them
    /// wherever it stands in an error, so none may stand whole in a command.
    pub entry_args: Vec<String>,
}

impl Commands {
    /// The command line that has `words` as its arguments, quoted for the shell.
    pub fn format(&self, words: &[&str]) -> String {
        let state = self
            .state_root
            .iter()
            .flat_map(|root| ["--state-root", root]);
        let words = [self.program.as_str()]
            .into_iter()
            .chain(words.iter().copied())
            .chain(state);
        if self.entry_args.is_empty() {
            return command_line(words);
        }
        let blanked = self
            .entry_args
            .iter()
            .flat_map(|arg| arg.split_whitespace());
        let blanked: Vec<String> = (blanked.filter(|word| word.len() >= SHORTEST_BLANKED))
            .map(str::to_ascii_lowercase)
            .collect();
        let words: Vec<String> = words
            .map(|word| quote_apart(&visible(word), &blanked, Os::CURRENT))
            .collect();
        words.join(" ")
    }

    /// The end of a sentence that names a command. A comment follows the command, because some
    /// clients append the error's data to its last word.
    pub fn instruction(&self, words: &[&str]) -> String {
        format!("run in a terminal: {} # then try again", self.format(words))
    }
}

/// Quotes `word`, with an empty pair of quotes inside each of the `blanked` texts that it holds.
fn quote_apart(word: &str, blanked: &[String], os: Os) -> String {
    let lower = word.to_ascii_lowercase();
    let mut cuts: Vec<usize> = Vec::new();
    for text in blanked {
        for (at, _) in lower.match_indices(text.as_str()) {
            if !cuts
                .iter()
                .any(|cut| (at + 1..at + text.len()).contains(cut))
            {
                cuts.push(word.floor_char_boundary(at + text.len() - 2));
            }
        }
    }
    cuts.sort_unstable();
    let bounds = || {
        [0].into_iter()
            .chain(cuts.iter().copied())
            .chain([word.len()])
    };
    let parts = bounds()
        .zip(bounds().skip(1))
        .map(|(start, end)| &word[start..end]);
    match os {
        // Between quotes, Windows would read a pair of them as one that belongs to the text.
        Os::Windows if quote(word, os) != word => quote(word, os),
        Os::Windows => Vec::from_iter(parts).join("\"\""),
        _ => Vec::from_iter(parts.map(|part| quote(part, os))).join("''"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_argument_of_the_entry_stands_whole_and_the_shell_reads_the_same_words() {
        let blanked = ["proxy", "/home/u", "notes", "--state-root"].map(str::to_owned);
        for word in [
            "/home/u/.sunglasses/proxy/bin/x",
            "--state-root",
            "/my NOTES/it's/proxy",
            "approve",
        ] {
            let quoted = quote_apart(word, &blanked, Os::Linux);
            assert!(
                blanked
                    .iter()
                    .all(|text| !quoted.to_lowercase().contains(text)),
                "{quoted}"
            );
            assert_eq!(shlex::split(&quoted).unwrap(), [word]);
        }
        assert_eq!(
            quote_apart(r"C:\proxy\x.exe", &blanked, Os::Windows),
            r#"C:\pro""xy\x.exe"#
        );
    }
}
