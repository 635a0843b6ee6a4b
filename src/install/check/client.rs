//! Checks that the client really starts a wrapped entry, and nothing unguarded in its place.

use super::row::Row;
use crate::client::Objection;
use crate::config::Target;
use crate::install::inspect::EntryView;
use crate::install::inspect::client_notes::{
    blanked_variable, direct_target, duplicate, list_note, merged, synced, unused_copy,
};
use crate::proxy_args::ProxyArgs;

/// Adds to `row` what the client's other files and lists mean for an entry that has `wrapper`.
pub fn check_client(view: EntryView, wrapper: &ProxyArgs, row: &mut Row) {
    let target @ Target::Command(words) = &view.entry.server.target else {
        return;
    };
    row.problems.extend(unused_copy(view));
    row.advice.extend(synced(view, &words[0]));
    if !row.enabled {
        return;
    }
    row.problems.extend(merged(view));
    let is_sent = |name: &String| wrapper.headers.iter().any(|sent| sent.variable == *name);
    let headers = (view.entry.server.env.iter()).filter(|(name, _)| is_sent(name));
    let sent = headers.map(|(_, value)| value).chain(&wrapper.url);
    row.problems
        .extend(blanked_variable(view.entry.client, sent));
    let mut reason = duplicate(view, wrapper);
    if let Some(objection) = view.in_client().objection(&direct_target(wrapper), target) {
        let note = list_note(view, &objection, words);
        match objection {
            Objection::Allow(_) | Objection::Bypass(_) => row.problems.push(note),
            // The client would not start the server without the wrap either.
            Objection::Deny(_) | Objection::Unlisted(_) => reason = Some(note),
        }
    }
    row.reason = reason.or(row.reason.take());
}
