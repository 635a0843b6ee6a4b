//! Shows a plan as a unified diff in which no secret is left.

use std::fmt::Write;
use std::time::Duration;

use similar::{Algorithm, TextDiff};

use super::planner::Plan;
use crate::client::is_reference;
use crate::config::MASK;
use crate::scan::Scanner;

/// The diff of a plan that changes its config. Its lines have no carriage returns.
pub fn masked_diff(plan: &Plan, scanner: &Scanner) -> Option<String> {
    let (before, after) = (
        masked(plan, &plan.before, scanner)?,
        masked(plan, plan.after.as_ref()?, scanner)?,
    );
    let diff = TextDiff::configure()
        .algorithm(Algorithm::Patience)
        .timeout(Duration::from_secs(2))
        .diff_lines(&before, &after);
    let path = plan.config.path.display();
    let mut shown = format!("--- {path}\n+++ {path}\n");
    for hunk in diff.unified_diff().iter_hunks() {
        let _ = writeln!(shown, "{}", hunk.header());
        for change in hunk.iter_changes() {
            // This catches what is not in a value, such as a token in an entry's name.
            let line = scanner.mask(change.value().trim_end_matches(['\r', '\n']));
            let _ = writeln!(shown, "{}{line}", change.tag());
        }
    }
    Some(shown)
}

/// Masks each variable's and header's value, whatever it looks like, and each other value in
/// which the scanner finds a credential.
fn masked(plan: &Plan, text: &str, scanner: &Scanner) -> Option<String> {
    let document = plan.config.parse(text).ok()?;
    let entries = plan.config.entries(&document);
    let shapes = entries.iter().map(|entry| &entry.client.entry);
    let mut hidden = std::collections::HashSet::from(["env", "headers"]);
    hidden.extend(
        shapes
            .flat_map(|shape| [Some(&shape.env), shape.headers.last()])
            .flatten()
            .map(String::as_str),
    );
    Some(document.redact(&|place, words| {
        if place.tied || place.keys.iter().any(|key| hidden.contains(key)) {
            let hide = |word: &String| {
                if is_reference(word) || word.is_empty() {
                    word.clone()
                } else {
                    MASK.to_owned()
                }
            };
            return words.iter().map(hide).collect();
        }
        let mut found = Vec::new();
        if let [word] = words {
            scanner.scan_member(place.keys.last().copied(), word, &mut found);
        }
        let shown = scanner.mask_for_display(words);
        if shown == words && !found.is_empty() {
            vec![MASK.to_owned()]
        } else {
            shown
        }
    }))
}
