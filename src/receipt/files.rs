//! The files in `receipts/`: which are ours, who is writing them, and their lines.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::PathBuf;

use serde::Deserialize;

use super::event::timestamp;
use crate::state::{StateError, StateRoot, private_file};

pub const FOLDER: &str = "receipts";
pub const INDEX_NAME: &str = "index.json";
/// The format of a log file, which each `start` row states.
pub const FORMAT: u64 = 1;
/// The name of the signing key among the state root's keys.
pub const KEY_PURPOSE: &str = "receipts";

/// No row of ours is this long. A longer line is read in pieces, each of them unreadable.
const MAX_LINE_SIZE: u64 = 1 << 20;
const BUFFER_SIZE: usize = 32 << 10;

/// A log file, named for the time it was begun, such as `20260105T093000Z-5f3a9c1e.jsonl`.
#[derive(Clone, Debug)]
pub struct LogFile {
    pub name: String,
    pub path: PathBuf,
}

#[derive(Default, Deserialize)]
pub struct Header {
    pub format: u64,
    /// The server whose rows the file holds. Without one, it holds what people decided, or the
    /// rows of any server from before each had files of its own.
    pub server_id: Option<String>,
}

/// The right to write a log file, held until it is dropped.
pub struct Claim(File);

impl Drop for Claim {
    /// Closing the file is not enough: a child that is being spawned shares the lock until it execs.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// What `receipts/` holds.
pub struct Listing {
    /// Oldest first.
    pub logs: Vec<LogFile>,
    /// Whatever else is there, such as the logs of Python Sunglasses.
    pub foreign: Vec<String>,
}

impl Listing {
    pub fn of(state: &StateRoot) -> Result<Listing, StateError> {
        let names = state
            .list(FOLDER)?
            .into_iter()
            .filter(|name| name != INDEX_NAME);
        let (logs, foreign): (Vec<_>, _) = names.partition(|name| is_log_name(name));
        let logs = logs
            .into_iter()
            .map(|name| LogFile::named(state, name))
            .collect();
        Ok(Listing { logs, foreign })
    }
}

impl LogFile {
    pub fn named(state: &StateRoot, name: String) -> LogFile {
        LogFile {
            path: state.path(FOLDER).join(&name),
            name,
        }
    }

    pub fn fresh(state: &StateRoot, now_ms: u64) -> LogFile {
        let time = timestamp(now_ms).strftime("%Y%m%dT%H%M%SZ");
        LogFile::named(state, format!("{time}-{:08x}.jsonl", fastrand::u32(..)))
    }

    /// Takes the right to write, unless another process has it.
    pub fn claim(&self) -> Result<Option<Claim>, StateError> {
        let path = self.lock_path();
        let lock = private_file().write(true).create(true).open(&path);
        let claimed = lock.and_then(|lock| match lock.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            locked => locked.map(|()| Some(Claim(lock))).map_err(io::Error::from),
        });
        claimed.map_err(StateError::io("lock", &path))
    }

    pub fn is_claimed(&self) -> bool {
        File::open(self.lock_path())
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn remove(&self) -> io::Result<()> {
        std::fs::remove_file(&self.path)?;
        std::fs::remove_file(self.lock_path())
    }

    /// Starts to read the file, unless rotation has removed it.
    pub fn lines(&self) -> Result<Option<Lines>, StateError> {
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.map_err(StateError::io("read", &self.path))?,
        };
        Ok(Some(Lines {
            reader: Some(BufReader::with_capacity(BUFFER_SIZE, file)),
            path: self.path.clone(),
            line: Vec::new(),
            offset: 0,
            is_cut_short: false,
        }))
    }

    /// What the file's first row says about it.
    pub fn header(&self) -> Header {
        let header = File::open(&self.path).ok().and_then(|file| {
            let reader = BufReader::with_capacity(512, file.take(MAX_LINE_SIZE));
            serde_json::Deserializer::from_reader(reader)
                .into_iter()
                .next()?
                .ok()
        });
        header.unwrap_or_default()
    }

    /// Whether a later version of Sunglasses began this file.
    pub fn is_newer(&self) -> bool {
        self.header().format > FORMAT
    }

    /// The lock is a file of its own, because on Windows a lock would shut readers out.
    fn lock_path(&self) -> PathBuf {
        self.path.with_file_name(format!(".{}.lock", self.name))
    }
}

/// The whole lines of a file that may still be growing.
pub struct Lines {
    /// There is none while the file is closed.
    reader: Option<BufReader<File>>,
    path: PathBuf,
    line: Vec<u8>,
    /// Where the next line starts.
    pub offset: u64,
    /// Whether the last attempt met a line without its end.
    pub is_cut_short: bool,
}

impl Lines {
    /// Moves to the next line, if there is a whole one yet.
    pub fn advance(&mut self) -> Result<bool, StateError> {
        self.read_line().map_err(StateError::io("read", &self.path))
    }

    /// The current line, without its line break.
    pub fn line(&self) -> &[u8] {
        &self.line
    }

    /// Closes the file until the next line is needed. There can be more log files than a process
    /// may have open.
    pub fn close(&mut self) {
        self.reader = None;
    }

    fn read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        let reader = match &mut self.reader {
            Some(reader) => reader,
            closed => {
                let mut file = match File::open(&self.path) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
                    file => file?,
                };
                file.seek(io::SeekFrom::Start(self.offset))?;
                closed.insert(BufReader::with_capacity(BUFFER_SIZE, file))
            }
        };
        let size = reader
            .take(MAX_LINE_SIZE)
            .read_until(b'\n', &mut self.line)? as u64;
        let is_whole = self.line.pop_if(|last| *last == b'\n').is_some() || size == MAX_LINE_SIZE;
        self.is_cut_short = !is_whole && size > 0;
        if self.is_cut_short {
            reader.seek(io::SeekFrom::Start(self.offset))?;
        } else {
            self.offset += size;
        }
        Ok(is_whole)
    }
}

pub fn is_log_name(name: &str) -> bool {
    const SHAPE: &str = "########T######Z-########.jsonl";
    let fits = |(byte, shape): (u8, u8)| {
        byte == shape && shape != b'#' || shape == b'#' && byte.is_ascii_hexdigit()
    };
    name.len() == SHAPE.len() && name.bytes().zip(SHAPE.bytes()).all(fits)
}
