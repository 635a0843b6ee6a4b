//! Asks git whether it tracks a config, or once did.

use std::io;
use std::path::Path;
use std::process::{Command, Output, Stdio};

/// What git has of a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exposure {
    None,
    /// An earlier commit has it.
    InHistory,
    Tracked,
}

/// Whether the file may be shared through git. Inside a repository, the answer is yes if git
/// cannot be asked.
pub fn tracks(file: &Path) -> bool {
    ask(&["ls-files", "--error-unmatch"], file).is_some_and(|asked| {
        asked.map_or(true, |answer| {
            answer.status.code() != Some(1)
                && !String::from_utf8_lossy(&answer.stderr).contains("not a git repository")
        })
    })
}

/// Whether git ignores the file, which it never does with one that it tracks.
pub fn ignores(file: &Path) -> bool {
    let question = ["ls-files", "--others", "--ignored", "--exclude-standard"];
    ask(&question, file).is_some_and(|asked| asked.is_ok_and(|answer| !answer.stdout.is_empty()))
}

pub fn exposure(file: &Path) -> Exposure {
    if tracks(file) {
        return Exposure::Tracked;
    }
    match ask(&["rev-list", "--all", "--full-history", "-1"], file) {
        Some(Ok(answer)) if !answer.stdout.is_empty() => Exposure::InHistory,
        _ => Exposure::None,
    }
}

/// Runs git on `file`, unless that is outside any repository.
fn ask(question: &[&str], file: &Path) -> Option<io::Result<Output>> {
    let (folder, name) = file.parent().zip(file.file_name())?;
    folder
        .ancestors()
        .find(|above| above.join(".git").exists())?;
    let asked = Command::new("git")
        // A repository's own settings could otherwise name a program for git to run.
        .args(["-c", "core.fsmonitor=false", "--literal-pathspecs"])
        .args(question)
        .arg("--")
        .arg(name)
        .current_dir(folder)
        .env("LC_ALL", "C")
        .env("GIT_NO_LAZY_FETCH", "1")
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE")
        .stdin(Stdio::null())
        .output();
    Some(asked)
}
