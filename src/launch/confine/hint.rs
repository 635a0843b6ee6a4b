//! Notices that a confined server has failed on a path, and names the command that grants it.
//!
//! The kernel reports a denial only to the server, so this goes by the server's own error text.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use aho_corasick::AhoCorasick;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::paths::follow;
use super::reach::Reach;
use super::rules::{Access, is_socket};
use crate::commands::Commands;
use crate::text::visible;

/// Errors are short, so a longer message is not searched.
const LONGEST_ERROR: usize = 8 << 10;
/// The words of a denial, and then those of a missing file.
const DENIED: [&str; 4] = ["EACCES", "EPERM", "ermission denied", "not permitted"];
const MISSING: [&str; 2] = ["ENOENT", "o such file"];
/// The words with which errors name an operation that writes.
const WRITING: [&str; 6] = ["mkdir", "rename", "rmdir", "unlink", "write", "creat"];

#[derive(Clone)]
pub struct Hints {
    pub(super) reach: Arc<Reach>,
    pub(super) private_home: PathBuf,
    pub(super) cwd: PathBuf,
    pub(super) server_id: String,
    pub(super) commands: Commands,
}

impl Hints {
    /// What to tell a person who has been shown `text`, if that is about a path out of reach.
    pub fn on_text(&self, text: &str) -> Option<String> {
        let lines = text.lines().filter(|line| line.len() <= LONGEST_ERROR);
        lines.into_iter().find_map(|line| {
            let has = |words: &[&str]| words.iter().any(|word| line.contains(word));
            let is_denied = has(&DENIED);
            (is_denied || has(&MISSING)).then_some(())?;
            let quoted = line.split(['\'', '"', '‘', '’']).skip(1).step_by(2);
            let words = line.split([' ', ':']).filter(|word| word.starts_with('/'));
            let mut paths = quoted.chain(words.map(|word| word.trim_end_matches([',', '.', ')'])));
            paths.find_map(|path| self.on_path(path, is_denied, has(&WRITING)))
        })
    }

    /// `line` with a hint added, if it is an error response about a path out of reach.
    pub fn on_response(&self, line: &[u8]) -> Option<Vec<u8>> {
        static WORDS: LazyLock<AhoCorasick> = LazyLock::new(|| {
            AhoCorasick::new(DENIED.iter().chain(&MISSING)).expect("the words are few and short")
        });
        (line.len() <= LONGEST_ERROR && WORDS.is_match(line)).then_some(())?;
        // The id keeps its spelling. What is sent on is checked as the server's own line would be.
        let mut message: BTreeMap<String, Box<RawValue>> = serde_json::from_slice(line).ok()?;
        let (name, raw) =
            (message.iter_mut()).find(|(name, _)| *name == "error" || *name == "result")?;
        let mut body: Value = serde_json::from_str(raw.get()).ok()?;
        if name == "error" {
            let text = body.get_mut("message")?;
            *text = format!("{} ({})", text.as_str()?, self.on_text(text.as_str()?)?).into();
        } else if body["isError"] == true {
            let content = body.get_mut("content")?.as_array_mut()?;
            let hint = (content.iter()).find_map(|block| self.on_text(block["text"].as_str()?))?;
            content.push(json!({"type": "text", "text": hint}));
        } else {
            return None;
        }
        *raw = to_raw_value(&body).ok()?;
        Some([serde_json::to_vec(&message).ok()?, b"\n".to_vec()].concat())
    }

    /// What to say when the server has failed, and has named no path.
    pub fn in_general(&self) -> String {
        let off = self.commands.format(&["confine", &self.server_id, "--off"]);
        format!(
            "Sunglasses confines this server. If it needs more than --read or --write can grant, run in a terminal: {off} # then try again"
        )
    }

    fn on_path(&self, text: &str, is_denied: bool, writes: bool) -> Option<String> {
        let (reach, protected) = (&self.reach, &self.reach.protected);
        let written = self.cwd.join(text);
        let mut real = follow(&written).real;
        // A quoted word is taken for a relative path only if it looks like one.
        (text.contains(['/', '.']) || real.exists() && !text.is_empty()).then_some(())?;
        match real.strip_prefix(&self.private_home) {
            Ok(below) => real = Some(protected.home.join(below)).filter(|it| it.exists())?,
            Err(_) => is_denied.then_some(())?,
        }
        let target = real.ancestors().find(|path| path.exists())?;
        let writes =
            writes || target != real || is_socket(target) || reach.allows(target, Access::Read);
        let access = if writes { Access::Write } else { Access::Read };
        if reach.allows(target, access) && !is_socket(target)
            || real.starts_with(&protected.state)
            || !is_open_to_user(target, writes)
        {
            return None;
        }
        // Nothing new can be made in a folder that holds protected files.
        let (first, target) = match real.ancestors().take_while(|it| *it != target).last() {
            Some(missing) if protected.splits(target) => ("create it, then ", missing),
            _ => ("", target),
        };
        let flag = if writes { "--write" } else { "--read" };
        let command = self
            .commands
            .format(&["confine", &self.server_id, flag, target.to_str()?]);
        let warning = match protected.is_closed(&follow(target).real) {
            true => ", which is kept closed because it can hold credentials",
            false => "",
        };
        Some(format!(
            "Sunglasses confines this server, and it cannot {} {}{warning}. If the user wants to allow that, they can {first}run in a terminal: {command} # then restart the server",
            &flag[2..],
            visible(target.to_str()?),
        ))
    }
}

/// Whether the ordinary permissions allow it, so that a grant would help.
#[cfg(unix)]
fn is_open_to_user(path: &Path, writes: bool) -> bool {
    use rustix::fs::Access;
    rustix::fs::access(
        path,
        if writes {
            Access::WRITE_OK
        } else {
            Access::READ_OK
        },
    )
    .is_ok()
}

#[cfg(windows)]
fn is_open_to_user(_: &Path, _: bool) -> bool {
    true
}
