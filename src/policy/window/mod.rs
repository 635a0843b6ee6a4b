//! The sliding windows behind rate limits, shared by every proxy of a server.
//!
//! They live in one file, `limits/SERVER_ID.bin`, a slot of fixed size for each tool and period.
//! Counting a call takes four system calls: lock, read the slot, write it, unlock.

mod calls;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::rate::RateLimit;
use crate::state::{StateError, StateRoot, private_file};
use calls::{FORMAT, Key, MAGIC, Window};

pub use calls::Admission;

/// A slot never straddles a page, so no crash leaves half of a write.
const SLOT_SIZE: usize = 4096;
/// The most windows that one server can have in use at once.
const MAX_SLOTS: usize = 1024;

const _: () = assert!(calls::MAX_SIZE <= SLOT_SIZE);

/// One server's windows. The file is opened when a limit is first met.
pub struct Windows {
    state: StateRoot,
    path: PathBuf,
    file: Option<File>,
    /// Where each window was last seen. Another proxy may have reused the slot since.
    slots: HashMap<Key, usize>,
    window: Window,
    buffer: Vec<u8>,
}

impl Windows {
    pub fn new(state: &StateRoot, server_id: &str) -> Windows {
        Windows {
            state: state.clone(),
            path: state.path(&format!("limits/{server_id}.bin")),
            file: None,
            slots: HashMap::new(),
            window: Window::default(),
            buffer: Vec::new(),
        }
    }

    /// Counts a call if `limit` has room for it. A call that is `counted` already is only looked up.
    /// Gives `None` instead of waiting for another process or for the disk.
    pub fn try_admit(
        &mut self,
        tool: &str,
        limit: &RateLimit,
        counted: bool,
        now_ms: u64,
    ) -> Result<Option<Admission>, StateError> {
        if self.file.is_none() && !self.path.exists() {
            return Ok(None);
        }
        // After an error the file stays closed, which also releases its lock.
        let file = self.file.take().map_or_else(|| self.open(), Ok)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => {
                return Err(StateError::io("lock", &self.path)(error));
            }
        }
        let admission = self.admit_locked(&file, key(tool, limit), limit, counted, now_ms)?;
        self.file = file.unlock().is_ok().then_some(file);
        Ok(Some(admission))
    }

    /// Creates the file if it is missing, and waits until no other process has it locked.
    pub fn wait_until_free(&self) -> Result<(), StateError> {
        self.open()?
            .lock()
            .map_err(StateError::io("lock", &self.path))
    }

    fn open(&self) -> Result<File, StateError> {
        self.state.create_dir("limits")?;
        let file = private_file()
            .read(true)
            .write(true)
            .create(true)
            .open(&self.path);
        file.map_err(StateError::io("open", &self.path))
    }

    fn admit_locked(
        &mut self,
        file: &File,
        key: Key,
        limit: &RateLimit,
        counted: bool,
        now_ms: u64,
    ) -> Result<Admission, StateError> {
        let slot = match self.find(file, key, now_ms)? {
            Ok(slot) => slot,
            Err(wait_ms) => {
                return Ok(Admission::Exceeded {
                    retry_after_ms: Some(wait_ms),
                });
            }
        };
        self.window.period_ms = limit.period_ms;
        let admission = self.window.admit(limit.calls, counted, now_ms);
        self.store(file, slot)?;
        Ok(admission)
    }

    /// Loads the window of `key` and gives its slot, or else the time until a slot comes free.
    fn find(
        &mut self,
        file: &File,
        key: Key,
        now_ms: u64,
    ) -> Result<Result<usize, u64>, StateError> {
        if let Some(&slot) = self.slots.get(&key)
            && self.load(file, slot)?
            && self.window.key == key
        {
            return Ok(Ok(slot));
        }
        if self.slots.len() >= MAX_SLOTS {
            self.slots.clear();
        }
        let (mut free, mut wait_ms) = (None, u64::MAX);
        for slot in 0..MAX_SLOTS {
            if !self.load(file, slot)? {
                free.get_or_insert(slot);
                break;
            }
            if self.window.key == key {
                self.slots.insert(key, slot);
                return Ok(Ok(slot));
            }
            if self.window.pull_back(now_ms) {
                self.store(file, slot)?;
            }
            match self.window.empty_at().saturating_sub(now_ms) {
                0 => free = free.or(Some(slot)),
                left_ms => wait_ms = wait_ms.min(left_ms),
            }
        }
        self.window = Window::default();
        self.window.key = key;
        self.slots.extend(free.map(|slot| (key, slot)));
        Ok(free.ok_or(wait_ms))
    }

    /// Reads a slot into `self.window`, unless it is past the end of the file.
    fn load(&mut self, file: &File, slot: usize) -> Result<bool, StateError> {
        self.buffer.resize(SLOT_SIZE, 0);
        let size = read_at(file, &mut self.buffer, (slot * SLOT_SIZE) as u64)
            .map_err(StateError::io("read", &self.path))?;
        let bytes = &self.buffer[..size];
        // A power cut can leave zeros where a first write had not reached the disk.
        if bytes.iter().all(|byte| *byte == 0) {
            self.window = Window::default();
            return Ok(size > 0);
        }
        let path = || self.path.clone();
        match bytes
            .strip_prefix(MAGIC)
            .and_then(<[u8]>::split_first_chunk)
        {
            Some((format, rest)) if u32::from_le_bytes(*format) == FORMAT => {
                let reason = || format!("in slot {slot}");
                let decoded = self.window.decode(rest).map(|()| true);
                decoded.ok_or_else(|| StateError::Damaged {
                    path: path(),
                    reason: reason(),
                })
            }
            Some((format, _)) if u32::from_le_bytes(*format) > FORMAT => Err(StateError::Newer {
                path: path(),
                found: u32::from_le_bytes(*format).into(),
            }),
            _ => Err(StateError::Unknown { path: path() }),
        }
    }

    fn store(&mut self, file: &File, slot: usize) -> Result<(), StateError> {
        self.buffer.clear();
        self.window.encode(&mut self.buffer);
        match write_at(file, &self.buffer, (slot * SLOT_SIZE) as u64) {
            Ok(size) if size < self.buffer.len() => Err(io::ErrorKind::WriteZero.into()),
            written => written.map(drop),
        }
        .map_err(StateError::io("write", &self.path))
    }
}

/// The number of calls is not part of the key, so editing it keeps what was counted.
fn key(tool: &str, limit: &RateLimit) -> Key {
    let digest = Sha256::new_with_prefix(limit.period_ms.to_le_bytes())
        .chain_update(tool)
        .finalize();
    std::array::from_fn(|index| digest[index])
}

fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
}

fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_at(file, bytes, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_write(file, bytes, offset);
}
