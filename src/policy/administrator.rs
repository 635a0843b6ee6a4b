//! The administrator's policy, which applies to every user of the machine. Nothing here depends on
//! a flag or an environment variable, since users choose those.

use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use super::document::Policy;
use super::error::PolicyError;
use crate::host::Os;

pub fn administrator_path() -> &'static Path {
    Path::new(match Os::CURRENT {
        Os::Linux => "/etc/sunglasses/policy.json",
        Os::Mac => "/Library/Application Support/Sunglasses/policy.json",
        Os::Windows => r"C:\ProgramData\Sunglasses\policy.json",
    })
}

/// Reads the policy. A file that is there but cannot be used, such as a broken link, is an error.
pub fn administrator_policy() -> Result<Option<Policy>, PolicyError> {
    match administrator_path().symlink_metadata() {
        Err(error) if error.kind() == NotFound => Ok(None),
        _ => Policy::load(administrator_path()).map(Some),
    }
}

/// The home directory in the system's record of this account, which `HOME` does not change.
pub fn account_home() -> Option<PathBuf> {
    #[cfg(unix)]
    return uzers::get_user_by_uid(uzers::get_current_uid())
        .map(|user| uzers::os::unix::UserExt::home_dir(&user).to_owned());
    #[cfg(not(unix))]
    return dirs::home_dir();
}
