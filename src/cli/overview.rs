//! The first page of the help. clap lists commands in one flat table, which is too long for a screen.

use std::fmt::Write;

use super::output::HEADING;

/// Each task, with its commands and what they do.
#[rustfmt::skip]
const TASKS: [(&str, &[(&str, &str)]); 5] = [
    ("Set up", &[
        ("setup", "Protect every client, and review its servers (start here)"),
        ("list, doctor", "Show what is protected; find and repair problems"),
        ("install, uninstall", "Add or remove the guard for chosen servers, or the hooks"),
        ("clients, demo", "Show the known clients; watch a run in a scratch home"),
    ]),
    ("Control servers", &[
        ("approve, revoke", "Review a server's tools; take an approval back"),
        ("upgrade", "Move a pinned server to a newer version"),
        ("confine", "Limit the files and the network that a server can reach"),
        ("login, logout", "Sign in to a remote server, or out of it"),
    ]),
    ("Protect credentials", &[
        ("secrets", "Move credentials from configs into an encrypted store"),
        ("scan", "Look for credentials in files or standard input"),
        ("allow", "Show what was withheld, or let a false alarm through"),
    ]),
    ("Watch and limit calls", &[
        ("receipts", "Read, verify or export the audit log"),
        ("policy, confirm", "Check or draft a policy; confirm a call that it held"),
        ("pause, resume", "Log a server's findings and denials instead of blocking"),
    ]),
    ("Teams and integration", &[
        ("lock, check", "Share a project's approvals in git; check them in CI"),
        ("proxy, hook", "What wrapped servers and installed hooks run"),
        ("completions, man", "Print shell completions or man pages"),
    ]),
];

/// The page, as a template for clap.
pub fn template() -> String {
    let mut page = String::from("{about}\n\n{usage-heading} {usage}\n\n");
    for (task, rows) in TASKS {
        _ = writeln!(page, "{HEADING}{task}:{HEADING:#}");
        for (commands, purpose) in rows {
            _ = writeln!(page, "  {commands:18}  {purpose}");
        }
    }
    page + "\n`sunglasses help COMMAND` shows a command's options and examples.\n\
            `--state-root PATH` replaces ~/.sunglasses/proxy; `--version` shows the version."
}
