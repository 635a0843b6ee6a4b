//! Writes receipts: one `write` and one hash for a row, and a signature now and then.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use ed25519_dalek::SigningKey;

use super::chain::{Head, ends_signed, head_at};
use super::error::ReceiptError;
use super::event::{Event, Kind, Members};
use super::files::{Claim, FOLDER, FORMAT, KEY_PURPOSE, LogFile};
use super::fold::{Folded, Repeats};
use super::index::{Index, LOCK, Seal};
use super::origin::MACHINE_MEMBERS;
use super::rotate::{Caps, rotate};
use crate::state::{Lock, StateError, StateRoot, private_file};

const CHECKPOINT_ROWS: u64 = 1_000;
const CHECKPOINT_MS: u64 = 60_000;
/// What is kept free in a file for its last rows and its signed end.
const MARGIN: u64 = 16 << 10;
/// The owner of the files that short-lived processes share. Those files never get an `end` row.
const SHARED_OWNER: &str = "hooks";
/// A shared file is synced and sealed each time it has grown by this many bytes.
const SEAL_INTERVAL: u64 = 32 << 10;

/// Appends one process's rows to the audit log.
pub(crate) struct Log {
    state: StateRoot,
    caps: Caps,
    server_id: Option<String>,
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
    repeats: Repeats,
    _claim: Claim,
}

impl Log {
    /// A log for what people decide. It touches no file until there is a row to write.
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
            server_id: None,
            writer: None,
        }
    }

    /// A log for one server's traffic. It has files of its own, so that rotation can tell whose
    /// rows fill the folder.
    pub fn for_server(state: &StateRoot, server_id: &str) -> Log {
        Log::new(state).owned_by(server_id)
    }

    pub(super) fn owned_by(self, server_id: &str) -> Log {
        let server_id = Some(server_id.to_owned());
        Log { server_id, ..self }
    }

    /// Whether a row with the time `now_ms` can be appended without waiting for a lock or a sync.
    pub fn is_ready(&mut self, now_ms: u64) -> bool {
        (self.writer.as_mut()).is_some_and(|writer| !writer.needs_replacing(self.caps, now_ms))
    }

    /// Opens a file that has room. This waits for other processes and for the disk.
    pub fn prepare(&mut self, now_ms: u64) -> Result<(), ReceiptError> {
        self.close(now_ms);
        self.writer = Some(Writer::open(
            &self.state,
            self.caps,
            self.server_id.as_deref(),
            now_ms,
        )?);
        Ok(())
    }

    /// Writes a row, or counts a refusal that repeats. The kernel has the row when this returns, so
    /// killing the process cannot lose it.
    pub fn append(&mut self, event: &Event<'_>) -> Result<(), ReceiptError> {
        if !self.is_ready(event.time_ms) {
            self.close(event.time_ms);
        }
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(Writer::open(
                &self.state,
                self.caps,
                self.server_id.as_deref(),
                event.time_ms,
            )?),
        };
        let appended = writer.append(event);
        if appended.is_err() && writer.drop_partial_row().is_err() {
            self.writer = None;
        }
        Ok(appended?)
    }

    /// Appends the row of a process that exits at once, such as a hook. Such processes take turns
    /// at one file and sign their own rows, and only one in dozens waits for the disk.
    pub fn append_once(state: &StateRoot, event: &Event<'_>) -> Result<(), ReceiptError> {
        Ok(Log::new(state).append_shared(event)?)
    }

    fn append_shared(&self, event: &Event<'_>) -> Result<(), StateError> {
        let now_ms = event.time_ms;
        let (mut writer, mut index, _lock) =
            Writer::find(&self.state, self.caps, Some(SHARED_OWNER), now_ms)?;
        let mut write = || {
            // A signature vouches for all rows before it. A new start keeps it from covering rows
            // that their own writer did not sign.
            if !ends_signed(&mut writer.file, writer.size, &writer.key.verifying_key()) {
                writer.start(Some(SHARED_OWNER), now_ms)?;
            }
            writer.buffer.clear();
            event.write_row(&mut writer.buffer);
            writer.write_event(true)
        };
        if let Err(error) = write() {
            let _ = writer.drop_partial_row();
            return Err(error);
        }
        let seal = index.files.get(&writer.log.name).copied().flatten();
        if seal.is_none_or(|seal| writer.size >= seal.size + SEAL_INTERVAL) {
            // The rows stand without a seal, which the next process tries again.
            let _ = (writer.sync()).and_then(|()| writer.seal(&self.state, &mut index));
        }
        // The file must be free before the next process gets the lock.
        drop(writer);
        Ok(())
    }

    /// Writes the signed end. If that fails, the rows read as those of a proxy that was killed.
    pub fn close(&mut self, now_ms: u64) {
        if let Some(writer) = self.writer.take() {
            let _ = writer.close(&self.state, now_ms);
        }
    }
}

impl Writer {
    fn open(
        state: &StateRoot,
        caps: Caps,
        server_id: Option<&str>,
        now_ms: u64,
    ) -> Result<Writer, StateError> {
        let (mut writer, _, _lock) = Writer::find(state, caps, server_id, now_ms)?;
        if let Err(error) = writer.start(server_id, now_ms) {
            let _ = writer.drop_partial_row();
            return Err(error);
        }
        Ok(writer)
    }

    /// Continues the server's oldest file that is free and has room, or else begins one. The index
    /// stays as it is returned for as long as the lock is held.
    fn find(
        state: &StateRoot,
        caps: Caps,
        server_id: Option<&str>,
        now_ms: u64,
    ) -> Result<(Writer, Index, Lock), StateError> {
        state.create_dir(FOLDER)?;
        let key = SigningKey::from_bytes(&state.key(KEY_PURPOSE)?);
        let lock = state.lock(LOCK)?;
        // The files that a lost, damaged or forged index listed stay unlisted, and so fail verification.
        let mut index = Index::read(state, &key.verifying_key())?.unwrap_or_default();
        let logs = rotate(state, caps, server_id, &mut index, &key)?;

        let mut listed = logs
            .iter()
            .filter_map(|log| Some((log, *index.files.get(&log.name)?)));
        let writer =
            match listed.find_map(|(log, seal)| Writer::resume(log, seal, caps, server_id, &key)) {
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
        Ok((writer, index, lock))
    }

    fn start(&mut self, server_id: Option<&str>, now_ms: u64) -> Result<(), StateError> {
        let public_key = hex::encode(self.key.verifying_key());
        self.write_signed(Kind::Start, now_ms, |row| {
            row.number("format", FORMAT);
            row.text("public_key", &public_key);
            row.optional("server_id", server_id);
        })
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
            repeats: Repeats::default(),
            _claim: claim,
        })
    }

    /// A file that is cut short is left as it is, for verification to find.
    fn resume(
        log: &LogFile,
        seal: Option<Seal>,
        caps: Caps,
        server_id: Option<&str>,
        key: &SigningKey,
    ) -> Option<Writer> {
        let has_room = |size: u64| size + 2 * MARGIN <= caps.file;
        let size = log.path.metadata().ok()?.len();
        let is_ours = || log.header().server_id.as_deref() == server_id;
        if !has_room(size) || (size > 0 && !is_ours()) {
            return None;
        }
        let mut writer = Writer::claim(log, key, false).ok()?;
        if let Some(seal) = seal {
            head_at(&mut writer.file, seal.size).filter(|head| head.hash == seal.hash)?;
        }
        writer.size = writer.file.metadata().ok()?.len();
        if writer.size > 0 {
            writer.head = head_at(&mut writer.file, writer.size)?;
        }
        (has_room(writer.size) && !log.is_newer()).then_some(writer)
    }

    /// Whether the file is full, gone or replaced. The last two are checked once a millisecond.
    fn needs_replacing(&mut self, caps: Caps, now_ms: u64) -> bool {
        let is_due = std::mem::replace(&mut self.seen_ms, now_ms) != now_ms;
        let is_in_place = || (self.log.path.metadata()).is_ok_and(|file| file.len() == self.size);
        self.size + MARGIN > caps.file || (is_due && !is_in_place())
    }

    fn is_checkpoint_due(&self, now_ms: u64) -> bool {
        let (seq, time_ms) = self.signed;
        self.head.seq + 1 - seq >= CHECKPOINT_ROWS || now_ms.abs_diff(time_ms) >= CHECKPOINT_MS
    }

    fn append(&mut self, event: &Event<'_>) -> Result<(), StateError> {
        if self.repeats.is_due(event.time_ms) {
            self.write_counts(event.time_ms)?;
        }
        self.buffer.clear();
        match self.repeats.add(event) {
            Folded::Single => event.write_row(&mut self.buffer),
            Folded::Counted(row) => self.buffer = row,
            Folded::Nothing => return Ok(()),
        }
        let is_checkpoint_due = self.is_checkpoint_due(event.time_ms);
        self.write_event(false)?;
        // The row stands without its checkpoint, which is tried again after the next one.
        if is_checkpoint_due
            && self
                .write_signed(Kind::Checkpoint, event.time_ms, |_| {})
                .is_err()
        {
            self.drop_partial_row()
                .map_err(StateError::io("write", &self.log.path))?;
        }
        Ok(())
    }

    fn write_counts(&mut self, now_ms: u64) -> Result<(), StateError> {
        self.repeats.take(now_ms).try_for_each(|row| {
            self.buffer = row;
            self.write_event(false)
        })
    }

    fn close(mut self, state: &StateRoot, now_ms: u64) -> Result<(), StateError> {
        let ended = self.write_counts(now_ms);
        if let Err(error) = ended.and_then(|()| self.write_signed(Kind::End, now_ms, |_| {})) {
            let _ = self.drop_partial_row();
            return Err(error);
        }
        self.sync()?;
        let _lock = state.lock(LOCK)?;
        let mut index = Index::read(state, &self.key.verifying_key())?.unwrap_or_default();
        self.seal(state, &mut index)
    }

    fn sync(&self) -> Result<(), StateError> {
        (self.file.sync_data()).map_err(StateError::io("write", &self.log.path))
    }

    /// Records where the file ends. It must be synced first, because the index must never promise
    /// rows that a power cut could still take.
    fn seal(&self, state: &StateRoot, index: &mut Index) -> Result<(), StateError> {
        let Some(seal) = index.files.get_mut(&self.log.name) else {
            return Ok(());
        };
        *seal = Some(Seal {
            size: self.size,
            hash: self.head.hash,
        });
        index.write(state, &self.key)
    }

    fn write_signed(
        &mut self,
        kind: Kind,
        now_ms: u64,
        add_members: impl FnOnce(&mut Members<'_>),
    ) -> Result<(), StateError> {
        self.buffer.clear();
        add_members(&mut Members::row(&mut self.buffer, now_ms, kind));
        self.write(true)?;
        self.signed = (self.head.seq, now_ms);
        Ok(())
    }

    fn write_event(&mut self, is_signed: bool) -> Result<(), StateError> {
        self.buffer.extend_from_slice(&MACHINE_MEMBERS);
        self.write(is_signed)
    }

    /// Chains the row in the buffer to the last one, and writes it.
    fn write(&mut self, is_signed: bool) -> Result<(), StateError> {
        let mut head = self.head;
        head.link(&mut self.buffer, is_signed.then_some(&self.key));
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
