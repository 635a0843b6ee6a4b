//! Reads the entries of a project's config as its team shares them, and finds what makes one unfit
//! for that. Nothing here depends on this user's records or approvals.

use std::path::Path;

use crate::client::{Config, Entry};
use crate::config::Target;
use crate::install::error::InstallError;
use crate::install::inspect::launch::{launch, written_args};
use crate::install::inspect::recognise::{PORTABLE, Wrapping, wrapping};
use crate::install::inspect::skip_reason::skip_reason;
use crate::install::inspect::{EntryView, Inspector, credentials, git, open};
use crate::install::note::{Code, Note};
use crate::proxy_args::{Launch, ProxyArgs};

pub struct ProjectEntry {
    /// The line of the config at which it starts, from 1.
    pub line: usize,
    /// The proxy's arguments, the variables and the directory, with nothing expanded.
    pub written: ProxyArgs,
    pub env: Vec<(String, String)>,
    pub cwd: Option<String>,
    /// Whether the file itself switches it off.
    pub is_off: bool,
    /// Whether it starts the bare name `sunglasses`.
    pub is_portable: bool,
    pub launch: Launch,
    /// Why a colleague's client would not start it through their own guard.
    pub unguarded: Option<Note>,
    /// Where it has a credential in plain text.
    pub credentials: Vec<String>,
}

/// The entries of `config` that start or reach a server. A file that git ignores is one person's
/// own, and has none.
pub fn project_entries(
    inspector: &Inspector,
    config: &Config,
) -> Result<Vec<ProjectEntry>, InstallError> {
    if git::ignores(&config.path) {
        return Ok(Vec::new());
    }
    let (entries, _) = open(inspector, config, |opened| {
        let line_ends = Vec::from_iter(memchr::memchr_iter(b'\n', opened.text.as_bytes()));
        let entries = opened.entries.iter().map(|(entry, _)| entry);
        let describe = |entry: &Entry| {
            let (view, found) = (opened.view(entry), wrapping(entry));
            let written = written_args(&entry.server.target, &found);
            ProjectEntry {
                line: 1 + line_ends.partition_point(|end| *end < entry.node.start()),
                env: entry.server.env.clone(),
                cwd: entry.server.cwd.clone(),
                is_off: entry.server.off,
                is_portable: matches!(
                    found,
                    Wrapping::Ours {
                        program: PORTABLE,
                        ..
                    }
                ),
                launch: launch(view, written.clone()),
                unguarded: unguarded(view, &found),
                credentials: credentials::places(entry, &written, inspector.scanner()),
                written,
            }
        };
        entries
            .filter(|entry| entry.server.target != Target::Nothing)
            .map(describe)
            .collect()
    })?;
    Ok(entries)
}

fn unguarded(view: EntryView, found: &Wrapping) -> Option<Note> {
    let EntryView {
        inspector, entry, ..
    } = view;
    let install = view.command(
        "install",
        match entry.server.target {
            Target::Remote(_) => &["--portable", "--remote"],
            _ => &["--portable"],
        },
    );
    let Wrapping::Ours {
        program, wrapper, ..
    } = found
    else {
        return Some(match skip_reason(view, found) {
            Some(reason) => {
                let message = format!("it is not wrapped, and cannot be: {}", reason.message);
                Note::new(Code::Unprotected, message)
            }
            None => Note::new(Code::Unprotected, "it is not wrapped").run(install),
        });
    };
    let is_home = |name: &str| ["HOME", "USERPROFILE"].contains(&&*name.to_uppercase());
    let sets_home = entry.server.env.iter().any(|(name, _)| is_home(name));
    Some(if entry.duplicated {
        let message = "one of its keys occurs twice, so a client may start something else";
        Note::new(Code::DuplicateKey, message)
    } else if *program != PORTABLE && Path::new(program) != inspector.runtime().path {
        let message = format!("it starts {program}, and not each person's own `{PORTABLE}`");
        Note::new(Code::PersonalPath, message).run(install)
    } else if inspector.other_root(wrapper).is_some() || (sets_home && wrapper.state_root.is_none())
    {
        let message = "it sets --state-root or HOME, so each person's own approvals do not apply";
        Note::new(Code::OtherStateRoot, message)
    } else if !credentials::references(entry).is_empty() {
        let message = "it refers to one person's store of secrets; use a variable instead";
        Note::new(Code::SecretInGit, message)
    } else {
        return None;
    })
}
