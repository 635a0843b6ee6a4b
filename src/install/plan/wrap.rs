//! Plans an install.

use std::cell::LazyCell;

use super::build_edits::build_edits;
use super::outcome::{Action, Changes, is_chosen};
use super::previous_options::PreviousOptions;
use super::request::Request;
use super::wrapped_entry::WrappedEntry;
use crate::client::Reach;
use crate::install::inspect::client_notes::caution;
use crate::install::inspect::{Opened, git, notes};

pub fn plan<'o>(opened: &'o Opened, names: &[String], request: &Request) -> Changes<'o> {
    let is_tracked = LazyCell::new(|| git::tracks(&opened.config.real));
    let is_named = !names.is_empty() || opened.config.reach == Reach::Named;
    let chosen = (opened.entries.iter()).filter(|(entry, _)| is_chosen(names, entry.name()));
    let mut previous = PreviousOptions::new(opened);
    let wraps = chosen.map(|(entry, record)| {
        let view = opened.view(entry);
        let wrap = WrappedEntry::new(view, *record, previous.of(entry, *record), request);
        let wrap = wrap.and_then(|mut wrap| {
            let tracked = (wrap.becomes_personal && *is_tracked).then(|| notes::tracked(view));
            if let Some(note) = tracked.or(wrap.unportable.take()) {
                if !is_named && *is_tracked {
                    return Err(note);
                }
                wrap.notes.push(note);
            }
            let is_new = wrap.action != Action::Updated || wrap.becomes_personal;
            if let Some(note) = caution(view, &wrap.wrapper, &wrap.program).filter(|_| is_new) {
                if names.is_empty() {
                    return Err(note);
                }
                wrap.notes.push(note);
            }
            Ok(wrap)
        });
        (entry, wrap)
    });
    let declined = match names.is_empty() {
        true => Action::Skipped,
        false => Action::Refused,
    };
    build_edits(opened, wraps.collect(), declined)
}
