//! Finds the files that a shell command would plainly print where no hook could mask them.
//!
//! This reads words and runs nothing. It catches the usual way of looking at a file, and no more.

use std::path::PathBuf;

use super::event::resolve;
use crate::client::ShellOutput;
use crate::host::Host;

const PRINTERS: [&str; 10] = [
    "cat",
    "head",
    "tail",
    "more",
    "less",
    "bat",
    "nl",
    "tac",
    "type",
    "get-content",
];

pub fn unmaskable_files(command: &str, output: ShellOutput, host: &Host) -> Vec<PathBuf> {
    let command = command
        .replace("&&", ";")
        .replace("||", ";")
        .replace("2>&1", "")
        .replace("2>/dev/null", "");
    let statements = Vec::from_iter(
        command
            .split([';', '\n'])
            .filter(|statement| !statement.trim().is_empty()),
    );
    let mut files = Vec::new();
    for (statement, number) in statements.iter().zip(1..) {
        let words = shlex::split(statement).unwrap_or_default();
        // What goes into a pipe or a file may never be shown.
        let prints = words
            .first()
            .is_some_and(|program| PRINTERS.contains(&&*program.to_lowercase()))
            && !statement.contains(['|', '>']);
        if !prints || output == ShellOutput::Replaced {
            continue;
        }
        let names = words[1..]
            .iter()
            .filter(|word| !word.starts_with(['-', '+']) && word.parse::<u64>().is_err());
        let paths = Vec::from_iter(names.map(|name| resolve(name, host)));
        let can_fail = number < statements.len() || !paths.iter().all(|path| path.is_file());
        if can_fail || output == ShellOutput::Kept {
            files.extend(paths);
        }
    }
    files
}
