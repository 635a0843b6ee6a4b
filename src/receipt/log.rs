//! Writes receipts: one `write` and one hash for a row, and a signature now and then.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use ed25519_dalek::SigningKey;

use super::chain::{Head, RowTrailer};
use super::error::ReceiptError;
use super::event::{Event, Members};
use super::files::{Claim, FOLDER, FORMAT, KEY_PURPOSE, Listing, LogFile};
use super::index::{Index, Seal};
use crate::state::{StateError, StateRoot, private_file};

const CHECKPOINT_ROWS: u64 = 1_000;
const CHECKPOINT_MS: u64 = 60_000;
/// What is kept free in a file for its last rows and its signed end.
const MARGIN: u64 = 16 << 10;
/// Guards the choice of a file, rotation and the index.
const LOCK: &str = "receipts";

/// The size caps, in bytes.
#[derive(Clone, Copy)]
pub(super) struct Caps {
    pub file: u64,
    pub total: u64,
}

/// One process's way into the audit log.
pub(crate) struct Log {
    state: StateRoot,
    caps: Caps,
    writer: Option<Writer>,
}

/// A file that this process has claimed.
struct Writer {
    log: LogFile,
    file: File,
    key: SigningKey,
    size: u64,
    head: Head,
    /// The number and the time of the last signed row.
    signed: (u64, u64),
    /// When the file was last seen in its place.
    seen_ms: u64,
    buffer: Vec<u8>,
    _claim: Claim,
}

impl Log {
    /// Touches no file until there is a row to write.
    pub fn new(state: &StateRoot) -> Log {
        Log::with_caps(
            state,
            Caps {
                file: 16 << 20,
                total: 512 << 20,
            },
        )
    }

    pub(super) fn with_caps(state: &StateRoot, caps: Caps) -> Log {
        Log {
            state: state.clone(),
            caps,
            writer: None,
        }
    }

    /// Whether a row with the time `now_ms` can be appended without waiting for a lock or a sync.
    pub fn is_ready(&mut self, now_ms: u64) -> bool {
        (self.writer.as_mut()).is_some_and(|writer| !writer.is_spent(self.caps, now_ms))
    }

    /// Opens a file that has room. This waits for other processes and for the disk.
    pub fn prepare(&mut self, now_ms: u64) -> Result<(), ReceiptError> {
        self.close(now_ms);
        self.writer = Some(Writer::open(&self.state, self.caps, now_ms)?);
        Ok(())
    }

    /// Writes a row. It is with the kernel when this returns, so killing the process cannot lose it.
    pub fn append(&mut self, event: &Event<'_>) -> Result<(), ReceiptError> {
        if !self.is_ready(event.time_ms) {
            self.close(event.time_ms);
        }
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(Writer::open(&self.state, self.caps, event.time_ms)?),
        };
        let appended = writer.append(event);
        if appended.is_err() && writer.drop_partial_row().is_err() {
            self.writer = None;
        }
        Ok(appended?)
    }

    /// Writes the signed end. If that fails, the rows read as those of a proxy that was killed.
    pub fn close(&mut self, now_ms: u64) {
        if let Some(writer) = self.writer.take() {
            let _ = writer.close(&self.state, now_ms);
        }
    }
}

impl Writer {
    /// Carries on in the oldest file that is free and has room, or else begins one.
    fn open(state: &StateRoot, caps: Caps, now_ms: u64) -> Result<Writer, StateError> {
        state.create_dir(FOLDER)?;
        let key = SigningKey::from_bytes(&state.key(KEY_PURPOSE)?);
        let _lock = state.lock(LOCK)?;
        // The files that a lost or forged index listed stay unlisted, and so fail verification.
        let mut index = Index::read(state, &key.verifying_key())?.unwrap_or_default();
        let logs = rotate(state, caps, &mut index, &key)?;

        let mut listed = logs
            .iter()
            .filter_map(|log| Some((log, *index.files.get(&log.name)?)));
        let mut writer = match listed.find_map(|(log, seal)| Writer::resume(log, seal, caps, &key))
        {
            Some(writer) => writer,
            None => {
                let log = LogFile::fresh(state, now_ms);
                let exists = |name: &String| logs.iter().any(|log| log.name == *name);
                index
                    .files
                    .retain(|name, seal| seal.is_some() || exists(name));
                index.files.insert(log.name.clone(), None);
                index.write(state, &key)?;
                Writer::claim(&log, &key, true)?
            }
        };
        if let Err(error) = writer.write_mark("start", now_ms) {
            let _ = writer.drop_partial_row();
            return Err(error);
        }
        Ok(writer)
    }

    fn claim(log: &LogFile, key: &SigningKey, create: bool) -> Result<Writer, StateError> {
        let failed = || StateError::io("write", &log.path);
        let claim = log
            .claim()?
            .ok_or_else(|| failed()(io::ErrorKind::ResourceBusy.into()))?;
        let file = private_file()
            .read(true)
            .write(true)
            .create_new(create)
            .open(&log.path);
        Ok(Writer {
            log: log.clone(),
            file: file.map_err(failed())?,
            key: key.clone(),
            size: 0,
            head: Head::before(&log.name),
            signed: (0, 0),
            seen_ms: 0,
            buffer: Vec::new(),
            _claim: claim,
        })
    }

    /// A file that is cut short is left as it is, for verification to find.
    fn resume(log: &LogFile, seal: Option<Seal>, caps: Caps, key: &SigningKey) -> Option<Writer> {
        let has_room = |size: u64| size + 2 * MARGIN <= caps.file;
        log.path
            .metadata()
            .ok()
            .filter(|file| has_room(file.len()))?;
        let mut writer = Writer::claim(log, key, false).ok()?;
        if let Some(seal) = seal {
            writer
                .head_at(seal.size)
                .filter(|head| head.hash == seal.hash)?;
        }
        writer.size = writer.file.metadata().ok()?.len();
        if writer.size > 0 {
            writer.head = writer.head_at(writer.size)?;
        }
        (has_room(writer.size) && !log.is_newer()).then_some(writer)
    }

    /// Reads the row that ends at `offset`, and leaves the file's position there.
    fn head_at(&mut self, offset: u64) -> Option<Head> {
        let start = offset.saturating_sub(RowTrailer::MAX_SIZE);
        let mut tail = vec![0; (offset - start) as usize];
        self.file.seek(SeekFrom::Start(start)).ok()?;
        self.file.read_exact(&mut tail).ok()?;
        Some(RowTrailer::read(tail.strip_suffix(b"\n")?)?.head)
    }

    /// Whether the file is full or, which is looked into once a millisecond, gone or replaced.
    fn is_spent(&mut self, caps: Caps, now_ms: u64) -> bool {
        let is_due = std::mem::replace(&mut self.seen_ms, now_ms) != now_ms;
        let is_in_place = || (self.log.path.metadata()).is_ok_and(|file| file.len() == self.size);
        self.size + MARGIN > caps.file || (is_due && !is_in_place())
    }

    fn is_checkpoint_due(&self, now_ms: u64) -> bool {
        let (seq, time_ms) = self.signed;
        self.head.seq + 1 - seq >= CHECKPOINT_ROWS || now_ms.abs_diff(time_ms) >= CHECKPOINT_MS
    }

    fn append(&mut self, event: &Event<'_>) -> Result<(), StateError> {
        let is_checkpoint_due = self.is_checkpoint_due(event.time_ms);
        let mut head = self.head;
        self.buffer.clear();
        event.write_row(&mut self.buffer);
        head.link(&mut self.buffer, 0, None);
        match is_checkpoint_due {
            true => self.write_with_mark(head, "checkpoint", event.time_ms),
            false => self.write(head),
        }
    }

    fn close(mut self, state: &StateRoot, now_ms: u64) -> Result<(), StateError> {
        if let Err(error) = self.write_mark("end", now_ms) {
            let _ = self.drop_partial_row();
            return Err(error);
        }
        // The index must never promise rows that a power cut could still take.
        self.file
            .sync_data()
            .map_err(StateError::io("write", &self.log.path))?;
        let _lock = state.lock(LOCK)?;
        let mut index = Index::read(state, &self.key.verifying_key())?.unwrap_or_default();
        let Some(seal) = index.files.get_mut(&self.log.name) else {
            return Ok(());
        };
        *seal = Some(Seal {
            size: self.size,
            hash: self.head.hash,
        });
        index.write(state, &self.key)
    }

    /// Writes a signed row.
    fn write_mark(&mut self, kind: &'static str, now_ms: u64) -> Result<(), StateError> {
        self.buffer.clear();
        self.write_with_mark(self.head, kind, now_ms)
    }

    /// Writes the buffer, whose last row is `head`, with a signed row after it.
    fn write_with_mark(
        &mut self,
        mut head: Head,
        kind: &'static str,
        now_ms: u64,
    ) -> Result<(), StateError> {
        let start = self.buffer.len();
        let mut row = Members::row(&mut self.buffer, now_ms, kind);
        if kind == "start" {
            row.number("format", FORMAT);
            row.text("public_key", &hex::encode(self.key.verifying_key()));
        }
        head.link(&mut self.buffer, start, Some(&self.key));
        self.write(head)?;
        self.signed = (head.seq, now_ms);
        Ok(())
    }

    fn write(&mut self, head: Head) -> Result<(), StateError> {
        self.file
            .write_all(&self.buffer)
            .map_err(StateError::io("write", &self.log.path))?;
        self.size += self.buffer.len() as u64;
        self.head = head;
        Ok(())
    }

    /// Takes back what a failed write left, as on a full disk, so that the chain can go on.
    fn drop_partial_row(&mut self) -> io::Result<()> {
        self.file.set_len(self.size)?;
        self.file.seek(SeekFrom::Start(self.size)).map(drop)
    }
}

/// Removes the files written longest ago until one more fits, and gives those that are left.
fn rotate(
    state: &StateRoot,
    caps: Caps,
    index: &mut Index,
    key: &SigningKey,
) -> Result<Vec<LogFile>, StateError> {
    let mut logs = Listing::of(state)?.logs;
    let mut by_age: Vec<_> = logs
        .iter()
        .filter_map(|log| {
            log.path
                .metadata()
                .ok()
                .map(|file| (file.modified().ok(), file.len(), log.clone()))
        })
        .collect();
    by_age.sort_by_key(|(modified, ..)| *modified);
    let mut total: u64 = by_age.iter().map(|(_, size, _)| size).sum();
    for (_, size, old) in by_age {
        if total + caps.file <= caps.total {
            break;
        }
        if old.is_newer() {
            total -= size;
        } else if !old.is_claimed() {
            // The seal goes first, so that a crash here does not look like a removal.
            if index
                .files
                .get_mut(&old.name)
                .and_then(Option::take)
                .is_some()
            {
                index.write(state, key)?;
            }
            // A file that cannot be removed must not stop calls, nor cost the newer ones.
            if old.remove().is_ok() {
                logs.retain(|log| log.name != old.name);
            }
            total -= size;
        }
    }
    Ok(logs)
}
