//! The notes that both a plan and a check can give about an entry.

use super::credentials::is_secret_url;
use super::inspector::{EntryView, Inspector};
use super::launch::finds_program;
use super::opened::Opened;
use super::recognise::PORTABLE;
use super::records::Record;
use crate::install::note::{Code, Note};
use crate::proxy_args::{ProxyArgs, ProxyOptions};
use crate::secrets::SecretError;

/// The note for an entry in a file that git tracks.
pub fn tracked(view: EntryView) -> Note {
    Note::new(
        Code::Tracked,
        "git tracks this file, and a path on this machine would break it for others",
    )
    .run(view.command("install", &["--portable"]))
}

/// The advice for an entry whose credentials were in a file that git has committed.
pub fn seen_by_git() -> Note {
    let message =
        "git has seen this file, and its history keeps a credential that was committed; rotate it";
    Note::new(Code::SecretInGit, message)
}

/// The note for a secret that cannot be looked up.
pub fn of_store(error: &SecretError) -> Note {
    match error.is_about_key() {
        true => Note::new(Code::SecretStore, error),
        false => Note::new(Code::SecretMissing, error),
    }
}

/// The note for a URL entry, which is wrapped only on request.
pub fn remote(view: EntryView) -> Note {
    Note::new(
        Code::Remote,
        "it is remote, and wrapping it moves its sign-in from the client to Sunglasses",
    )
    .run(view.command("install", &["--remote"]))
}

/// The warning for a portable entry whose client would not find `sunglasses`.
pub fn not_on_path(view: EntryView) -> Option<Note> {
    let message = "`sunglasses` is not on PATH here, and the client needs it there";
    (finds_program(view, PORTABLE) == Some(false)).then(|| Note::new(Code::NotOnPath, message))
}

/// Which layers `options` leave off, and how to turn them on.
pub fn layers_off(view: EntryView, options: &ProxyOptions) -> Option<Note> {
    let only_logs = options.policy.is_some() && !options.enforce;
    let layers: [(bool, &str, &[&str]); 4] = [
        (
            options.observe,
            "it only observes: nothing waits for approval or is stopped",
            &["--unset", "observe"],
        ),
        (
            options.no_approval,
            "its approval gate is off",
            &["--unset", "no-approval"],
        ),
        (
            options.no_scan,
            "its credential rules are off",
            &["--unset", "no-scan"],
        ),
        (
            only_logs,
            "its policy is logged and not enforced, so nothing will be denied",
            &["--enforce"],
        ),
    ];
    let off = layers.into_iter().filter(|(is_off, ..)| *is_off);
    let (reasons, flags): (Vec<_>, Vec<_>) = off.map(|(_, reason, flags)| (reason, flags)).unzip();
    (!reasons.is_empty()).then(|| {
        Note::new(Code::LayerOff, reasons.join("; ")).run(view.command("install", &flags.concat()))
    })
}

/// The note for a runtime that is older than this program.
pub fn older_runtime(inspector: &Inspector) -> Option<Note> {
    let version = inspector.runtime().older_version()?;
    let message =
        format!("wrapped servers run version {version}, which is older than this program");
    Some(Note::new(Code::RuntimeOlder, message).run(["doctor", "--fix"]))
}

/// The note for a wrapped entry that has a URL with a credential among its arguments.
pub fn url_in_arguments(view: EntryView, wrapper: &ProxyArgs) -> Option<Note> {
    let url = wrapper
        .url
        .as_ref()
        .filter(|_| wrapper.url_variable.is_none())?;
    let message = "its URL holds a credential, which other users of this machine can see in the list of processes; installing again moves it into a variable";
    is_secret_url(url, view.inspector.scanner())
        .then(|| Note::new(Code::CredentialInUrl, message).run(view.command("install", &[])))
}

/// The note for a record whose entry no longer exists.
pub fn entry_gone(opened: &Opened, record: &Record) -> Note {
    let note = match opened.is_missing {
        true => Note::new(
            Code::FileMissing,
            "it was wrapped, and its file is missing; if that has moved, run `doctor --fix` in its new place, and if it is gone for good, clear the record",
        ),
        false => Note::new(Code::EntryGone, "it was wrapped, and the entry is gone"),
    };
    note.run(
        opened
            .inspector
            .command("uninstall", record.name(), opened.config, &[]),
    )
}

/// Why a wrapped entry has no record.
pub fn missing_record(opened: &Opened, wrapper: &ProxyArgs) -> Note {
    match (opened.record_error, opened.inspector.other_root(wrapper)) {
        (Some(error), _) => Note::new(
            Code::RecordDamaged,
            format!("its record cannot be used: {error}"),
        ),
        (None, Some(root)) => Note::new(
            Code::OtherStateRoot,
            format!(
                "its record is under another state root; pass --state-root {}",
                root.display()
            ),
        ),
        (None, None) => Note::new(Code::RecordMissing, "the record of its wrap is missing"),
    }
}
