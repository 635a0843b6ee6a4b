//! Plans the repairs that need no decision: a wrap that a client has removed is restored, and the
//! record of an entry that no longer exists is cleared.

use std::cell::LazyCell;

use super::build_edits::build_edits;
use super::outcome::{Action, Changes, Outcome};
use super::previous_options::PreviousOptions;
use super::request::Request;
use super::wrapped_entry::WrappedEntry;
use crate::install::inspect::{Opened, git, notes};

pub fn plan<'o>(opened: &'o Opened) -> Changes<'o> {
    // The file may be on another branch or disk, and its backups are needed when it returns.
    if opened.is_missing {
        return Changes::default();
    }
    // A file that git tracks is left alone, so that a path on this machine is not committed.
    let is_tracked = LazyCell::new(|| git::tracks(&opened.config.real));
    let mut previous = PreviousOptions::new(opened);
    let request = Request {
        remote: true,
        ..Request::default()
    };
    let wraps = opened.entries.iter().filter_map(|(entry, record)| {
        let view = opened.view(entry);
        let record = record.filter(|record| !record.is_portable());
        let before = previous.of(entry, record).filter(|_| !*is_tracked)?;
        let notes = Vec::from_iter(notes::layers_off(view, &before.options));
        let wrap = WrappedEntry::new(view, record, Some(before), &request);
        Some((entry, wrap.map(|wrap| WrappedEntry { notes, ..wrap })))
    });
    let mut changes = build_edits(opened, wraps.collect(), Action::Skipped);
    let cleared = opened.orphans.iter().map(|record| Outcome::cleared(record));
    changes.outcomes.extend(cleared);
    changes.dropped_records.extend(&opened.orphans);
    changes
}
