//! Has the kernel signal this process when a file may have changed, so that an idle proxy need not look.
//!
//! This is Linux's dnotify. inotify would take one of a user's 128 instances for each proxy, and
//! people who run dozens of proxies need those for their editors.

use std::fs::File;
use std::path::Path;

/// It raises SIGIO once, unless it is dropped first.
pub struct Alarm {
    _folders: Vec<File>,
}

/// The events in a folder: an entry is created, deleted or renamed; or one is written or has its
/// attributes changed.
const ENTRIES: i32 = 0x04 | 0x08 | 0x10;
const CONTENTS: i32 = 0x02 | 0x20;

impl Alarm {
    /// `None` if this system cannot watch all of `files`, which need not exist.
    pub fn set<'p>(files: impl IntoIterator<Item = &'p Path>) -> Option<Alarm> {
        let mut folders = Vec::new();
        for file in files {
            let target = dunce::canonicalize(file).ok().filter(|real| real != file);
            for file in [file].into_iter().chain(target.as_deref()) {
                // The second folder notices that the first is removed or replaced.
                for folder in file.ancestors().skip(1).filter(|it| it.is_dir()).take(2) {
                    let holds_file = file.parent() == Some(folder);
                    folders.push(watch(
                        folder,
                        ENTRIES | if holds_file { CONTENTS } else { 0 },
                    )?);
                }
            }
        }
        Some(Alarm { _folders: folders })
    }
}

#[cfg(target_os = "linux")]
fn watch(folder: &Path, events: i32) -> Option<File> {
    use std::os::fd::AsRawFd;
    let folder = File::open(folder).ok()?;
    // SAFETY: the descriptor is open, and this command takes only an integer.
    #[expect(unsafe_code, reason = "no library wraps F_NOTIFY")]
    let status = unsafe { libc::fcntl(folder.as_raw_fd(), libc::F_NOTIFY, events) };
    (status == 0).then_some(folder)
}

#[cfg(not(target_os = "linux"))]
fn watch(_folder: &Path, _events: i32) -> Option<File> {
    None
}
