//! Who made a call, and where: the machine, the account, the project and the conversation.

use std::path::Path;
use std::sync::LazyLock;

use super::event::Members;
use crate::host::Host;
use crate::policy::folders_upwards;

/// The `host` and `user` members, which are the same in every row that this process writes.
pub(super) static MACHINE_MEMBERS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut bytes = Vec::new();
    let (host, mut members) = (hostname::get().ok(), Members(&mut bytes));
    members.optional("host", host.as_ref().and_then(|name| name.to_str()));
    members.optional("user", account_name().as_deref());
    bytes
});

/// The project of a client that runs in `cwd`: the root of its git repository, or else `cwd`.
pub(crate) fn project_of(cwd: &Path, host: &Host) -> String {
    let root = folders_upwards(cwd, host).find(|folder| folder.join(".git").exists());
    root.unwrap_or(cwd).to_string_lossy().into_owned()
}

/// Stands for the conversation of a client that gives no id: the parent's process id and, on
/// Linux, its start time. All the servers of one client share that. Windows does not tell a
/// process its parent, so there it is this process's own id.
pub(crate) fn parent_conversation() -> String {
    #[cfg(unix)]
    let pid = std::os::unix::process::parent_id();
    #[cfg(not(unix))]
    let pid = std::process::id();
    let status = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    // The start time is the 20th field after the program's name, which can hold anything.
    match (status.rsplit_once(") ")).and_then(|(_, fields)| fields.split(' ').nth(19)) {
        Some(started) => format!("pid-{pid}-{started}"),
        None => format!("pid-{pid}"),
    }
}

#[cfg(unix)]
fn account_name() -> Option<String> {
    let name = uzers::get_current_username().and_then(|name| name.into_string().ok());
    Some(name.unwrap_or_else(|| uzers::get_current_uid().to_string()))
}

#[cfg(not(unix))]
fn account_name() -> Option<String> {
    std::env::var("USERNAME").ok()
}
