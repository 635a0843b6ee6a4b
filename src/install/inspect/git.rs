//! Asks git whether it tracks a config.

use std::path::Path;
use std::process::{Command, Stdio};

/// Whether the file may be shared through git. Inside a repository, the answer is yes if git
/// cannot be asked.
pub fn tracks(file: &Path) -> bool {
    let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else {
        return false;
    };
    if !folder.ancestors().any(|above| above.join(".git").exists()) {
        return false;
    }
    let asked = Command::new("git")
        // A repository's own settings could otherwise name a program for git to run.
        .args(["-c", "core.fsmonitor=false", "--literal-pathspecs"])
        .args(["ls-files", "--error-unmatch", "--"])
        .arg(name)
        .current_dir(folder)
        .env("LC_ALL", "C")
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE")
        .stdin(Stdio::null())
        .output();
    asked.map_or(true, |answer| {
        answer.status.code() != Some(1)
            && !String::from_utf8_lossy(&answer.stderr).contains("not a git repository")
    })
}
