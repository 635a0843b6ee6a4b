//! Notices edits of a policy's file, at the cost of one `stat` for each look.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::document::Policy;
use super::error::PolicyError;
use super::source::read;
use crate::digest::sha256_hex;

pub struct Watch {
    pub path: PathBuf,
    /// The digest of what was last read, valid or not. An unreadable file has none.
    sha256: Option<String>,
    /// The file's stamp when it was last read, if any later edit is sure to change it.
    settled: Option<Stamp>,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    modified: Duration,
    size: u64,
    /// What still changes when a tool keeps the size and sets the old time.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl Watch {
    /// A pipe, as the shell's `<(…)` gives, cannot be read again and is not watched.
    pub fn new(policy: &Policy) -> Option<Watch> {
        let source = policy.source.as_ref()?;
        let is_stream = source.path.metadata().is_ok_and(|file| !file.is_file());
        (!is_stream).then(|| Watch {
            path: source.path.clone(),
            sha256: Some(source.sha256.clone()),
            settled: None,
        })
    }

    /// Watches a file that holds no usable policy yet.
    pub fn awaiting(path: &Path) -> Watch {
        Watch {
            path: path.to_owned(),
            sha256: None,
            settled: None,
        }
    }

    /// What the file holds, if that has changed. `earlier_ms` is a time that has passed.
    pub fn changed(&mut self, earlier_ms: Option<u64>) -> Option<Result<Policy, PolicyError>> {
        let stamp = self.path.metadata().ok().and_then(|file| Stamp::of(&file));
        if stamp.is_some() && stamp == self.settled {
            return None;
        }
        let bytes = read(&self.path);
        let is_settled = |stamp: &Stamp| earlier_ms.is_some_and(|ms| stamp.is_settled(ms));
        self.settled = stamp.filter(|stamp| bytes.is_ok() && is_settled(stamp));
        let sha256 = bytes.as_ref().ok().map(sha256_hex);
        if sha256 == self.sha256 {
            return None;
        }
        self.sha256 = sha256;
        Some(bytes.and_then(|bytes| Policy::from_file(&self.path, &bytes)))
    }
}

impl Stamp {
    fn of(file: &Metadata) -> Option<Stamp> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Some(Stamp {
            modified: file.modified().ok()?.duration_since(UNIX_EPOCH).ok()?,
            size: file.len(),
            #[cfg(unix)]
            inode: (file.ino(), file.ctime(), file.ctime_nsec()),
        })
    }

    /// Two edits within one tick of the file system's clock can leave the same stamp, so a stamp
    /// is relied on only once that tick is over.
    fn is_settled(&self, at_ms: u64) -> bool {
        let tick_ms = if self.modified.subsec_nanos() == 0 {
            2_000
        } else {
            20
        };
        self.modified.as_millis().abs_diff(at_ms.into()) > tick_ms
    }
}
