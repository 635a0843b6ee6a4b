//! The notes that both a plan and a check can give about an entry.

use super::inspector::EntryView;
use super::launch::finds_program;
use super::opened::Opened;
use super::recognise::PORTABLE;
use super::records::Record;
use crate::install::note::{Code, Note};
use crate::proxy_args::{ProxyArgs, ProxyOptions};

/// The note for an entry in a file that git tracks.
pub fn tracked(view: EntryView) -> Note {
    Note::new(
        Code::Tracked,
        "git tracks this file, and a path on this machine would break it for others",
    )
    .run(view.command("install", &["--portable"]))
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
    let mut flags = Vec::new();
    if options.observe {
        flags.extend(["--unset", "observe"]);
    }
    if options.no_approval {
        flags.extend(["--unset", "no-approval"]);
    }
    if options.no_scan {
        flags.extend(["--unset", "no-scan"]);
    }
    flags.extend(only_logs.then_some("--enforce"));
    let message = match options {
        ProxyOptions { observe: true, .. } => {
            "it only observes: nothing waits for approval or is stopped"
        }
        ProxyOptions {
            no_scan: true,
            no_approval: true,
            ..
        } => "its approval gate and its credential rules are off",
        ProxyOptions { no_scan: true, .. } => "its credential rules are off",
        ProxyOptions {
            no_approval: true, ..
        } => "its approval gate is off",
        _ if only_logs => "its policy is logged and not enforced",
        _ => return None,
    };
    Some(Note::new(Code::LayerOff, message).run(view.command("install", &flags)))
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
