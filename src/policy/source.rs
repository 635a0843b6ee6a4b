//! The file that a policy is read from.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::error::PolicyError;

const MAX_FILE_SIZE: u64 = 4 << 20;

/// A policy's file, and the digest of its bytes when it was read.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub path: PathBuf,
    pub sha256: String,
}

/// Reads a policy file, unless it is over the size limit.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>, PolicyError> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes))
        .map_err(|error| PolicyError::read(path, error))?;
    if bytes.len() as u64 > MAX_FILE_SIZE {
        let cause = format!("it is over the limit of {} MiB", MAX_FILE_SIZE >> 20);
        return Err(PolicyError::invalid(cause).in_file(path));
    }
    Ok(bytes)
}
