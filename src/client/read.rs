//! Reads a config from the disk.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::config::{self, MAX_SIZE, ParseError};
use crate::text::cause;

/// Why a config cannot be read. It is never taken for an empty one.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {}: {}", path.display(), cause(source))]
    Io { path: PathBuf, source: io::Error },
    #[error("cannot read {}: it is larger than the limit of {} MiB", .0.display(), MAX_SIZE >> 20)]
    TooLarge(PathBuf),
    #[error("cannot parse {}: {source}", path.display())]
    Parse { path: PathBuf, source: ParseError },
    #[error(
        "{} has an unknown shape: `{key}` looks like a server, but no known client reads one there; move it under the key that its client uses, or describe the client (see `sunglasses clients --help`)",
        path.display()
    )]
    UnknownShape { path: PathBuf, key: String },
}

impl ReadError {
    pub fn is_missing(&self) -> bool {
        matches!(self, ReadError::Io { source, .. } if source.kind() == io::ErrorKind::NotFound)
    }

    pub fn parse(path: &Path) -> impl FnOnce(ParseError) -> ReadError {
        |source| ReadError::Parse {
            path: path.to_owned(),
            source,
        }
    }
}

pub fn read_text(path: &Path) -> Result<String, ReadError> {
    read_text_up_to(path, MAX_SIZE)
}

/// Reads a config that has at most `limit` bytes.
pub fn read_text_up_to(path: &Path, limit: u64) -> Result<String, ReadError> {
    let failed = |source| ReadError::Io {
        path: path.to_owned(),
        source,
    };
    // Opening a named pipe would wait for ever.
    let metadata = std::fs::metadata(path).map_err(failed)?;
    if !metadata.is_file() {
        return Err(failed(io::Error::other("it is not a regular file")));
    }
    if metadata.len() > limit {
        return Err(ReadError::TooLarge(path.to_owned()));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    let file = std::fs::File::open(path).map_err(failed)?;
    if file
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(failed)? as u64
        > limit
    {
        return Err(ReadError::TooLarge(path.to_owned()));
    }
    config::decode(bytes).map_err(ReadError::parse(path))
}
