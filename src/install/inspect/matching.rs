//! Finds the record of each entry, even after the entry was renamed or its file was moved.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::recognise::{Wrapping, wrapping};
use super::records::{Record, RecordFile, recorded_configs};
use crate::client::{Config, Entry};
use crate::config::Document;
use crate::state::{StateError, StateRoot};

/// A record that was made for the file which this config was moved or copied from.
#[derive(Clone)]
pub struct Adopted {
    /// The place of its entry among those of the config.
    pub at: usize,
    pub from: PathBuf,
    pub record: Record,
}

/// Pairs each entry with its record, and returns the records that are left over. A renamed
/// entry is matched by its `--name`, and has priority over a direct entry that now has that name.
pub fn match_records<'r>(
    document: &Document,
    entries: &[Entry],
    records: &'r [Record],
) -> (Vec<Option<&'r Record>>, Vec<&'r Record>) {
    let mut paired = vec![None; entries.len()];
    if records.is_empty() {
        return (paired, Vec::new());
    }
    let mut free: HashMap<Vec<String>, Vec<&Record>> = HashMap::new();
    for record in records {
        free.entry(record.entry.clone()).or_default().push(record);
    }
    let mut take = |key: &[String], entry: &Entry| {
        let alike = free.get_mut(key)?;
        // Two records have one key once the old name of a renamed entry is wrapped anew.
        let digest = (alike.len() > 1).then(|| document.digest(entry.node));
        let exact = alike
            .iter()
            .position(|record| digest.is_some() && record.entry_sha256 == digest);
        exact.map(|at| alike.remove(at)).or_else(|| alike.pop())
    };
    let mut renamed = Vec::new();
    for (at, entry) in entries.iter().enumerate() {
        if let Wrapping::Ours { wrapper, .. } = wrapping(entry) {
            paired[at] = take(&entry.key, entry);
            renamed.extend(paired[at].is_none().then_some((at, wrapper.name)));
        }
    }
    for (at, name) in renamed {
        let above = &entries[at].key[..entries[at].key.len() - 1];
        let old_key: Vec<String> = above.iter().cloned().chain(name).collect();
        paired[at] = take(&old_key, &entries[at]);
    }
    for (entry, record) in entries.iter().zip(&mut paired) {
        *record = record.or_else(|| take(&entry.key, entry));
    }
    let left: HashSet<&Record> = free.into_values().flatten().collect();
    (
        paired,
        records
            .iter()
            .filter(|record| left.contains(record))
            .collect(),
    )
}

/// Looks among the records of other configs for those of the `unrecorded` entries, and copies their
/// backups into `record_file`. A record matches only an entry with the same key and the same text.
pub fn adopt(
    state: &StateRoot,
    config: &Config,
    document: &Document,
    unrecorded: &[(usize, &Entry)],
    record_file: &mut RecordFile,
) -> Vec<Adopted> {
    if unrecorded.is_empty() {
        return Vec::new();
    }
    let mut wanted: HashMap<_, _> = (unrecorded.iter())
        .map(|(at, entry)| ((entry.key.clone(), Some(document.digest(entry.node))), *at))
        .collect();
    let mut others = recorded_configs(state).0;
    others.retain(|path| *path != config.real);
    // A file that has gone is the likeliest source.
    others.sort_by_cached_key(|path| path.exists());
    let mut adopted = Vec::new();
    for from in others {
        let theirs = RecordFile::new(state, &from);
        for record in theirs.records().unwrap_or_default() {
            let key = (record.entry.clone(), record.entry_sha256.clone());
            if !wanted.contains_key(&key) {
                continue;
            }
            if !record_file
                .adopted_backups
                .contains_key(&record.sha256_before)
            {
                let Ok(text) = theirs.backup(&record) else {
                    continue;
                };
                record_file
                    .adopted_backups
                    .insert(record.sha256_before.clone(), text);
            }
            let from = from.clone();
            adopted.extend(wanted.remove(&key).map(|at| Adopted { at, from, record }));
        }
    }
    adopted
}

/// Removes adopted records from their old place if that config has moved. One that was copied
/// keeps its records.
pub fn release(state: &StateRoot, adopted: &[Adopted]) -> Result<(), StateError> {
    for group in adopted.chunk_by(|a, b| a.from == b.from) {
        if matches!(group[0].from.try_exists(), Ok(false)) {
            let moved: HashSet<&Record> = group.iter().map(|one| &one.record).collect();
            let record_file = RecordFile::new(state, &group[0].from);
            let mut records = record_file.records()?;
            records.retain(|record| !moved.contains(record));
            record_file.save(&records, None)?;
            record_file.tidy(&records)?;
        }
    }
    Ok(())
}
