//! Recalls the options of a wrap that a client or a git checkout has removed.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::client::Entry;
use crate::config::Target;
use crate::install::inspect::recognise::{Wrapping, wrapping};
use crate::install::inspect::{Opened, Record};
use crate::install::note::{Code, Note};
use crate::policy::Policy;
use crate::proxy_args::ProxyArgs;

pub struct PreviousOptions<'o> {
    opened: &'o Opened<'o>,
    /// What each entry of each backup starts, by the backup's digest.
    backups: HashMap<String, HashMap<Vec<String>, Target>>,
}

impl<'o> PreviousOptions<'o> {
    pub fn new(opened: &'o Opened<'o>) -> PreviousOptions<'o> {
        PreviousOptions {
            opened,
            backups: HashMap::new(),
        }
    }

    /// The options that `entry` was wrapped with, if it is unwrapped now and is still the server
    /// which the user chose them for. Another server must not inherit `--no-approval`.
    pub fn of(&mut self, entry: &Entry, record: Option<&Record>) -> Option<ProxyArgs> {
        let record = record.filter(|_| !matches!(wrapping(entry), Wrapping::Ours { .. }))?;
        let targets = (self.backups.entry(record.sha256_before.clone()))
            .or_insert_with(|| targets_in_backup(self.opened, record));
        (targets.get(&record.entry) == Some(&entry.server.target)).then_some(())?;
        let words = record.options.iter().map(String::as_str).chain(["--", "-"]);
        ProxyArgs::parse(&words.collect::<Vec<_>>())
    }
}

/// Why the previous options would now stop the server from starting: a file that they name is
/// missing or invalid.
pub fn lost_file(wrapper: &ProxyArgs) -> Option<Note> {
    let is_certain = |path: &&PathBuf| path.is_absolute();
    if let Some(Err(error)) = (wrapper.options.policy.as_ref().filter(is_certain)).map(Policy::load)
    {
        let message =
            format!("its earlier wrap had a policy, which --unset policy,enforce drops: {error}");
        return Some(Note::new(Code::PolicyInvalid, message));
    }
    let path =
        (wrapper.http.ca_file.as_ref()).filter(|path| is_certain(path) && !path.is_file())?;
    let message = format!(
        "the CA file {} of its earlier wrap is missing; put it back, or pass --unset ca-file",
        path.display()
    );
    Some(Note::new(Code::CaFileMissing, message))
}

fn targets_in_backup(opened: &Opened, record: &Record) -> HashMap<Vec<String>, Target> {
    let text = opened.record_file.backup(record).unwrap_or_default();
    let Ok(document) = opened.config.parse(&text) else {
        return HashMap::new();
    };
    let entries = opened.config.entries(&document).into_iter();
    entries
        .map(|entry| (entry.key, entry.server.target))
        .collect()
}
