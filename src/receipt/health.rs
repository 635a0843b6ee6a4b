//! Says whether receipts can be written and verified, and rebuilds their index.

use std::fs::File;
use std::io::{self, Write};

use ed25519_dalek::SigningKey;

use super::chain::head_at;
use super::error::ReceiptError;
use super::event::{Event, Kind};
use super::files::{FOLDER, INDEX_NAME, KEY_PURPOSE, Listing, LogFile};
use super::index::{Index, LOCK, Seal, stored_key};
use super::log::Log;
use crate::state::{StateError, StateRoot};

/// What is wrong with the receipts.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("receipts cannot be written, so every tool call is refused: {0}")]
    Unwritable(#[from] StateError),
    #[error(
        "the index of the receipts is lost, damaged or incomplete, so they do not verify; \
         `doctor --fix` rebuilds it and keeps every row"
    )]
    BrokenIndex,
}

impl Problem {
    /// Whether [`mend`] puts it right.
    pub fn can_be_mended(&self) -> bool {
        matches!(self, Problem::BrokenIndex)
    }
}

/// Tries what a proxy needs for its next receipt, and leaves nothing on the disk.
pub(crate) fn check(state: &StateRoot) -> Result<(), Problem> {
    let has_key = stored_key(state)?.is_some();
    let lock = state.path(&format!("locks/{LOCK}.lock"));
    let has_lock = lock.exists();
    if has_lock {
        let opened = File::options().write(true).open(&lock);
        opened.map_err(StateError::io("lock", &lock))?;
    }
    for (folder, is_needed) in [(FOLDER, true), ("locks", !has_lock), ("keys", !has_key)] {
        if is_needed {
            try_writing(state, folder)?;
        }
    }
    match has_broken_index(state)? {
        true => Err(Problem::BrokenIndex),
        false => Ok(()),
    }
}

/// Rebuilds a broken index from the files that are there, and says whether it did. A receipt
/// records the repair, because what was removed before it can no longer be detected.
pub(crate) fn mend(state: &StateRoot, now_ms: u64) -> Result<bool, ReceiptError> {
    if !has_broken_index(state)? {
        return Ok(false);
    }
    let mut log = Log::new(state);
    log.append(&Event {
        time_ms: now_ms,
        kind: Kind::Repair,
        allowed: true,
        enforced: true,
        reason: "index_rebuilt",
        ..Event::default()
    })?;
    log.close(now_ms);

    let key = SigningKey::from_bytes(&state.key(KEY_PURPOSE)?);
    let _lock = state.lock(LOCK)?;
    let mut index = Index::read(state, &key.verifying_key())?.unwrap_or_default();
    for log in Listing::of(state)?.logs {
        if !index.files.contains_key(&log.name) && !log.is_newer() {
            index.files.insert(log.name.clone(), seal(&log));
        }
    }
    index.write(state, &key)?;
    Ok(true)
}

/// Writes a block to a temporary file in `folder`, or in the folder in which it would be created.
fn try_writing(state: &StateRoot, folder: &str) -> Result<(), StateError> {
    let path = state.path(folder);
    let write = || -> io::Result<()> {
        let path = std::path::absolute(&path)?;
        let nearest = path
            .ancestors()
            .find(|path| path.symlink_metadata().is_ok());
        // The error's kind is kept without its text, which names the temporary file.
        let file = tempfile::tempfile_in(nearest.unwrap_or(&path)).map_err(|error| error.kind());
        file?.write_all(&[0; 8 << 10])
    };
    write().map_err(StateError::io("write to", &path))
}

/// Whether the index is lost or damaged, or leaves out a log file.
pub(crate) fn has_broken_index(state: &StateRoot) -> Result<bool, StateError> {
    // A writer adds a file to the index before it creates it, so the folder is read first.
    let logs = Listing::of(state)?.logs;
    let is_there = state.path(FOLDER).join(INDEX_NAME).exists();
    // Without a key no index is valid, but one of a newer format is still an error.
    let index = Index::read(state, &stored_key(state)?.unwrap_or_default())?;
    let is_listed = |log: &LogFile| {
        index
            .as_ref()
            .is_some_and(|index| index.files.contains_key(&log.name))
    };
    let is_unlisted = |log: &LogFile| !is_listed(log) && !log.is_newer() && log.path.exists();
    Ok((is_there && index.is_none()) || logs.iter().any(is_unlisted))
}

/// Where a file ends now, once that is safely on the disk.
fn seal(log: &LogFile) -> Option<Seal> {
    let mut file = File::options()
        .read(true)
        .write(true)
        .open(&log.path)
        .ok()?;
    let size = file.metadata().ok()?.len();
    let hash = head_at(&mut file, size)?.hash;
    file.sync_data().ok().map(|()| Seal { size, hash })
}
