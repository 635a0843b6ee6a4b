//! Puts the real values back into the arguments of a call that writes a file.
//!
//! The values come from the file's present text, and each may stand only on a line that the file
//! has already. So no value is stored, and none can be moved.

use std::collections::{BTreeSet, HashMap, HashSet};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde_json::Value;

use super::file_tools::WriteTool;
use super::placeholder::{self, placeholder};
use super::refusal::{Reason, Refusal};
use crate::approval::FingerprintKey;
use crate::scan::{Finding, Scanner};

/// Each edit is tried on the whole file.
const MAX_EDITS: usize = 256;

/// Each text follows the word "because".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RestoreError {
    #[error("only a known tool that writes a file can take one, in the file's text")]
    NotFileText,
    #[error("the server could not read that file, so its value is not known")]
    Unreadable,
    #[error("that file does not hold its value now. Read the file again")]
    NotInFile,
    #[error(
        "its line differs from the one in the file, or is there more often. Keep that line exactly as it is"
    )]
    Moved,
    #[error("its value would no longer be recognised as a credential. Keep the lines that name it")]
    Exposed,
    #[error(
        "an edit does not match the file exactly, or the tool could read it as a pattern. Leave the line with the placeholder out of the edit"
    )]
    InexactEdit,
}

/// Knows the values of one file, and where they may stand.
pub struct Restorer<'f> {
    file: &'f str,
    scanner: &'f Scanner,
    by_placeholder: HashMap<String, &'f str>,
    /// Those that the rules find in it, with Unix line endings.
    recognised: HashSet<String>,
    lines: Lines,
}

impl RestoreError {
    /// `label` names who was to get the message.
    pub fn refusal(self, label: &str) -> Refusal {
        let explanation = format!(
            "nothing was sent to {label}. The message has a placeholder for a masked credential, which cannot be put back because {self}. If the value is needed there, ask the person to put it there."
        );
        Refusal::new(Reason::MaskedValue, explanation)
    }
}

impl<'f> Restorer<'f> {
    /// `file` is the file's present text. The values that were `seen_before` were masked in it too,
    /// even where no rule finds them.
    pub fn new(
        file: &'f str,
        seen_before: &[String],
        key: &FingerprintKey,
        scanner: &'f Scanner,
    ) -> Result<Restorer<'f>, RestoreError> {
        let found: Vec<&str> = credentials(file, scanner).collect();
        let recognised = found.iter().map(|value| unix_lines(value)).collect();
        let searcher = searcher(seen_before, MatchKind::Standard)?;
        let others = searcher
            .find_overlapping_iter(file)
            .map(|at| &file[at.range()]);
        let values = found.into_iter().chain(others);
        let by_placeholder: HashMap<_, _> = values
            .map(|value| (placeholder(key, value), value))
            .collect();
        let lines = Lines::of(file, by_placeholder.values().copied())?;
        Ok(Restorer {
            file,
            scanner,
            by_placeholder,
            recognised,
            lines,
        })
    }

    /// Puts the values into the arguments of a server's `tool`.
    pub fn restore(&self, arguments: &mut Value, tool: &WriteTool) -> Result<(), RestoreError> {
        match tool {
            WriteTool::Whole { content } => {
                self.check_whole(&self.fill_in(arguments.get_mut(content))?)?
            }
            WriteTool::Edits {
                edits,
                old_text,
                new_text,
            } => {
                let (edits, mut pairs) = (
                    arguments.get_mut(edits).and_then(Value::as_array_mut),
                    Vec::new(),
                );
                for edit in edits.ok_or(RestoreError::NotFileText)? {
                    pairs.push([
                        self.fill_in(edit.get_mut(old_text))?,
                        self.fill_in(edit.get_mut(new_text))?,
                    ]);
                }
                self.check_edits(&pairs)?
            }
        }
        match placeholder::is_in_json(arguments.to_string().as_bytes()) {
            true => Err(RestoreError::NotFileText),
            false => Ok(()),
        }
    }

    /// `text` with each placeholder replaced. It may be written only after one of the two checks.
    pub fn fill(&self, text: &str) -> Result<String, RestoreError> {
        let (mut restored, mut copied) = (String::new(), 0);
        for start in placeholder::starts(text.as_bytes()) {
            let whole = text.get(start..start + placeholder::LENGTH);
            let value = whole.and_then(|whole| self.by_placeholder.get(whole));
            restored.extend([&text[copied..start], value.ok_or(RestoreError::NotInFile)?]);
            copied = start + placeholder::LENGTH;
        }
        Ok(restored + &text[copied..])
    }

    /// Does that to an argument, which must be a string, and gives its new text.
    pub fn fill_in(&self, argument: Option<&mut Value>) -> Result<String, RestoreError> {
        let Some(Value::String(text)) = argument else {
            return Err(RestoreError::NotFileText);
        };
        *text = self.fill(text)?;
        Ok(text.clone())
    }

    /// Checks the text that is to replace the file's.
    pub fn check_whole(&self, written: &str) -> Result<(), RestoreError> {
        self.lines.allow(written)?;
        // The next read must mask what this one did.
        let written = unix_lines(written);
        let still_found: HashSet<&str> = credentials(&written, self.scanner).collect();
        let mut values =
            (self.lines.values.find_iter(&written)).map(|found| &written[found.range()]);
        match values.all(|value| still_found.contains(value) || !self.recognised.contains(value)) {
            true => Ok(()),
            false => Err(RestoreError::Exposed),
        }
    }

    /// Checks edits, each of which replaces the first match of an old text by a new one.
    pub fn check_edits(&self, edits: &[[String; 2]]) -> Result<(), RestoreError> {
        match edits.len() <= MAX_EDITS {
            true => self.check_whole(&try_edits(self.file, edits, &self.lines)?),
            false => Err(RestoreError::NotFileText),
        }
    }
}

/// Makes the edits as the server will, and checks the text after each. Otherwise one edit could
/// copy a value and the next disguise the copy.
fn try_edits(file: &str, edits: &[[String; 2]], lines: &Lines) -> Result<String, RestoreError> {
    let mut text = unix_lines(file);
    for [old, new] in edits {
        // JavaScript's `replace` gives these a meaning, and servers differ on whether they escape them.
        let has_pattern = ["$$", "$&", "$`", "$'"]
            .iter()
            .any(|pattern| new.contains(pattern));
        let old = unix_lines(old);
        let at = text
            .find(&old)
            .filter(|_| !has_pattern)
            .ok_or(RestoreError::InexactEdit)?;
        text.replace_range(at..at + old.len(), &unix_lines(new));
        lines.allow(&text)?;
    }
    Ok(text)
}

fn credentials<'t>(text: &'t str, scanner: &Scanner) -> impl Iterator<Item = &'t str> + use<'t> {
    let extents = Finding::extents(&scanner.scan_file(text.as_bytes()));
    extents.into_iter().filter_map(|extent| text.get(extent))
}

/// The kind that the builder would choose takes hundreds of times the room of a long value.
fn searcher(
    values: impl IntoIterator<Item: AsRef<[u8]>>,
    matches: MatchKind,
) -> Result<AhoCorasick, RestoreError> {
    let built = AhoCorasick::builder()
        .match_kind(matches)
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .build(values);
    built.map_err(|_| RestoreError::NotInFile)
}

fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// The lines on which some values stand in a file, and how often the file has each.
struct Lines {
    values: AhoCorasick,
    counts: HashMap<String, usize>,
}

impl Lines {
    fn of<'v>(file: &str, values: impl Iterator<Item = &'v str>) -> Result<Lines, RestoreError> {
        let values: BTreeSet<String> = values.map(unix_lines).collect();
        let values = searcher(values, MatchKind::LeftmostLongest)?;
        Ok(Lines {
            counts: count_lines(&values, &unix_lines(file)),
            values,
        })
    }

    fn allow(&self, text: &str) -> Result<(), RestoreError> {
        let counts = count_lines(&self.values, &unix_lines(text));
        match counts
            .iter()
            .all(|(line, count)| self.counts.get(line) >= Some(count))
        {
            true => Ok(()),
            false => Err(RestoreError::Moved),
        }
    }
}

/// A value that spans lines, as a private key does, makes them one.
fn count_lines(values: &AhoCorasick, text: &str) -> HashMap<String, usize> {
    let mut lines: Vec<std::ops::Range<usize>> = Vec::new();
    for found in values.find_iter(text) {
        let line_end = || {
            text[found.end()..]
                .find('\n')
                .map_or(text.len(), |at| found.end() + at)
        };
        match lines.last_mut() {
            Some(last) if found.end() <= last.end => {}
            Some(last) if found.start() < last.end => last.end = line_end(),
            _ => lines.push(text[..found.start()].rfind('\n').map_or(0, |at| at + 1)..line_end()),
        }
    }
    let mut counts = HashMap::new();
    for line in lines {
        // A member that is added after the last one of a JSON object gives that one a comma.
        *counts
            .entry(text[line].trim_end_matches(',').to_owned())
            .or_default() += 1;
    }
    counts
}
