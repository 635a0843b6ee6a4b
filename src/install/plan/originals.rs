//! Takes the original entries out of a config's backups.

use std::collections::{HashMap, HashSet};

use crate::config::{Original, Target};
use crate::install::inspect::recognise::{Wrapping, wrapping};
use crate::install::inspect::{Opened, Record};
use crate::install::note::Note;

/// An entry as it was before its wrap.
pub struct OriginalEntry {
    pub text: Original,
    pub target: Target,
    /// The words with which an earlier guard wrapped the server, if one did.
    pub predecessor: Vec<String>,
}

/// The entries of one backup by their keys, or what is wrong with the backup.
pub type Backup = Result<HashMap<Vec<String>, OriginalEntry>, Note>;

/// The originals that `records` name, by the digest of each backup. A backup is as large as its
/// config and each wrap may have its own, so only one is in memory at a time.
pub fn read_backups<'r>(
    opened: &Opened,
    records: impl Iterator<Item = &'r Record>,
) -> HashMap<&'r String, Backup> {
    let mut by_backup: HashMap<_, Vec<&Record>> = HashMap::new();
    for record in records {
        by_backup
            .entry(&record.sha256_before)
            .or_default()
            .push(record);
    }
    let read = |(sha256, records): (_, Vec<&Record>)| (sha256, read_backup(opened, &records));
    by_backup.into_iter().map(read).collect()
}

/// `records` is not empty, and all of them have one backup.
fn read_backup(opened: &Opened, records: &[&Record]) -> Backup {
    let text = opened.record_file.backup(records[0])?;
    let Ok(document) = opened.config.parse(&text) else {
        return Ok(HashMap::new());
    };
    let keys: HashSet<_> = records.iter().map(|record| &record.entry).collect();
    let entries = opened.config.entries(&document).into_iter();
    let originals = entries
        .filter(|entry| keys.contains(&entry.key))
        .filter_map(|entry| {
            let predecessor = match (wrapping(&entry), &entry.server.target) {
                // A record that was made for an entry which was wrapped already has no original.
                (Wrapping::Ours { .. }, _) => return None,
                (Wrapping::Predecessor { inner, .. }, Target::Command(words)) => {
                    words[..words.len() - inner.len()].to_vec()
                }
                _ => Vec::new(),
            };
            let text = document.original(entry.node);
            Some((
                entry.key,
                OriginalEntry {
                    text,
                    target: entry.server.target,
                    predecessor,
                },
            ))
        });
    Ok(originals.collect())
}
