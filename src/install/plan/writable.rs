//! Checks that a config can be replaced without harm.

use std::path::Path;

use crate::install::error::InstallError;

/// Refuses a file that a rename would harm, or that is not meant to be changed. The mode is
/// checked as well as our access, so that root gets the same answer as anyone else.
pub fn check_writable(real: &Path, is_uninstall: bool) -> Result<(), InstallError> {
    let is_read_only = |path: &Path| {
        #[cfg(unix)]
        if rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_err() {
            return true;
        }
        // On Windows, a folder's read-only flag does not stop writes.
        path.metadata()
            .is_ok_and(|found| found.permissions().readonly() && (cfg!(unix) || found.is_file()))
    };
    let reason = if real.starts_with("/nix/store") {
        "it is read-only, in the Nix store; declare the entry with `sunglasses proxy --` before its command"
    } else if is_read_only(real) {
        "the file is read-only; make it writable and try again"
    } else if real.parent().is_some_and(is_read_only) {
        "its folder is read-only; make it writable and try again"
    } else if is_anothers(real) {
        "it belongs to another user, and a new copy could not; run this as that user"
    } else if !is_uninstall && has_hard_links(real) {
        "it has another hard link, which would keep the old content; use a symbolic link instead"
    } else {
        return Ok(());
    };
    Err(InstallError::Unwritable {
        path: real.to_owned(),
        reason: reason.to_owned(),
    })
}

#[cfg(unix)]
fn is_anothers(path: &Path) -> bool {
    let user = rustix::process::geteuid();
    let owner = path
        .metadata()
        .map(|found| std::os::unix::fs::MetadataExt::uid(&found));
    !user.is_root() && owner.is_ok_and(|owner| owner != user.as_raw())
}

#[cfg(not(unix))]
fn is_anothers(_: &Path) -> bool {
    false
}

#[cfg(unix)]
pub fn has_hard_links(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|found| std::os::unix::fs::MetadataExt::nlink(&found) > 1)
}

/// The standard library gives the count of links only on Unix.
#[cfg(not(unix))]
pub fn has_hard_links(_: &Path) -> bool {
    false
}
