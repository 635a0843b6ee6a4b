//! Replaces a user's file atomically, and keeps its owner, mode and extended attributes.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::state::FileStamp;

/// Locks the config against runs that use another state root, until the result is dropped. There
/// is no lock on Windows, where it would also block the client and our own rename, or on a file
/// system without locks. The comparison before the rename protects the file in either case.
pub fn claim(real: &Path) -> Result<Option<File>, Taken> {
    let file = cfg!(unix).then(|| File::open(real).ok()).flatten();
    match file.as_ref().map(File::try_lock) {
        Some(Err(std::fs::TryLockError::WouldBlock)) => Err(Taken),
        _ => Ok(file),
    }
}

/// Another run is writing the file.
pub struct Taken;

/// Writes `text` durably beside `real`, under a random name and for the owner alone until it is
/// complete. The file stays until [`sweep`] or [`land`] takes it.
pub fn stage(real: &Path, text: &str) -> io::Result<PathBuf> {
    let folder = real.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut staged = tempfile::Builder::new()
        .prefix(&staging_prefix(real))
        .tempfile_in(folder)?;
    staged.write_all(text.as_bytes())?;
    copy_attributes(real, &real.metadata()?, staged.as_file())?;
    staged.as_file().sync_all()?;
    Ok(staged.keep()?.1)
}

/// Does as [`stage`] with a hard link to `source`, which already has the text.
pub fn stage_link(real: &Path, source: &Path) -> io::Result<PathBuf> {
    let folder = real.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let staged = tempfile::Builder::new()
        .prefix(&staging_prefix(real))
        .make_in(folder, |path| std::fs::hard_link(source, path))?;
    copy_attributes(
        real,
        &real.metadata()?,
        &File::options().write(true).open(staged.path())?,
    )?;
    Ok(staged.keep()?.1)
}

/// Renames `staged` over `real` if that still holds `expected`, and says whether it did.
pub fn land(staged: &Path, real: &Path, expected: &str) -> io::Result<bool> {
    // A large file may change while it is read, so its stamp is compared again afterwards.
    let stamp = FileStamp::of(real);
    if std::fs::read(real)? != expected.as_bytes() || FileStamp::of(real) != stamp {
        return Ok(false);
    }
    match std::fs::rename(staged, real) {
        // Windows refuses while another program has the file open, perhaps to change it, so trying
        // again must start with reading it again.
        Err(error) if cfg!(windows) && error.kind() == io::ErrorKind::PermissionDenied => Ok(false),
        renamed => renamed.map(|()| true),
    }
}

/// Removes the files in `folder` whose names start with `prefix`, and says whether there were any.
/// A failure is ignored, because a leftover file does no harm.
pub fn sweep(folder: &Path, prefix: &std::ffi::OsStr) -> bool {
    let found = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let ours = found.filter(|found| {
        found
            .file_name()
            .as_encoded_bytes()
            .starts_with(prefix.as_encoded_bytes())
    });
    ours.filter(|found| std::fs::remove_file(found.path()).is_ok())
        .count()
        > 0
}

/// Removes what earlier writes to `real` have left beside it.
pub fn sweep_beside(real: &Path) -> bool {
    sweep(real.parent().unwrap_or(real), &staging_prefix(real))
}

fn staging_prefix(real: &Path) -> OsString {
    let name = real.file_name().unwrap_or_default();
    [".".as_ref(), name, ".sunglasses-".as_ref()]
        .into_iter()
        .collect()
}

#[cfg(unix)]
fn copy_attributes(from: &Path, metadata: &Metadata, to: &File) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    use xattr::FileExt;
    let (owner, staged) = ((metadata.uid(), metadata.gid()), to.metadata()?);
    if (staged.uid(), staged.gid()) != owner {
        std::os::unix::fs::fchown(to, Some(owner.0), Some(owner.1)).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("its owner and group cannot be kept: {error}"),
            )
        })?;
    }
    // On Linux these include access control lists. Those that only the system may set are skipped.
    for name in xattr::list(from).into_iter().flatten() {
        if let Ok(Some(value)) = xattr::get(from, &name) {
            let _ = to.set_xattr(&name, &value);
        }
    }
    to.set_permissions(metadata.permissions())
}

#[cfg(not(unix))]
fn copy_attributes(_: &Path, metadata: &Metadata, to: &File) -> io::Result<()> {
    to.set_permissions(metadata.permissions())
}
