//! Shows the entries that a plan changes as a unified diff, in which no secret is left.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::ops::Range;
use std::time::Duration;

use similar::{Algorithm, TextDiff};

use super::planner::Plan;
use crate::client::{Entry, is_reference};
use crate::config::{Document, MASK};
use crate::scan::Scanner;

/// The diff of a plan that changes its config. The rest of the file is left out, because a client
/// may keep anything there, such as the user's prompts.
pub fn masked_diff(plan: &Plan, scanner: &Scanner) -> Option<String> {
    let config = plan.config;
    let after = config.parse(plan.after.as_ref()?).ok()?;
    let before = config.parse(&plan.before).ok()?;
    let (old_entries, new_entries) = (config.entries(&before), config.entries(&after));
    let by_key: HashMap<_, _> = old_entries
        .iter()
        .map(|entry| (&entry.key, entry))
        .collect();
    let (old_changed, new_changed): (Vec<&Entry>, Vec<&Entry>) = (new_entries.iter())
        .filter_map(|new| Some((*by_key.get(&new.key)?, new)))
        .filter(|(old, new)| old.value != new.value)
        .unzip();
    let (old_numbers, old_lines) = masked(&before, &old_changed, scanner);
    let (new_numbers, new_lines) = masked(&after, &new_changed, scanner);

    let diff = TextDiff::configure()
        .algorithm(Algorithm::Patience)
        .timeout(Duration::from_secs(2))
        .diff_lines(&old_lines, &new_lines);
    let path = config.path.display();
    let mut shown = format!("--- {path}\n+++ {path}\n");
    for hunk in diff.grouped_ops(3) {
        let (first, last) = (hunk.first()?, hunk.last()?);
        let old = lines_of(&old_numbers, first.old_range().start..last.old_range().end);
        let new = lines_of(&new_numbers, first.new_range().start..last.new_range().end);
        let _ = writeln!(shown, "@@ -{old} +{new} @@");
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            // This catches what is not in a value, such as a token in an entry's name.
            let line = scanner.mask(change.value().trim_end_matches(['\r', '\n']));
            let _ = writeln!(shown, "{}{line}", change.tag());
        }
    }
    Some(shown)
}

/// One side of a hunk's header, for the lines in `range` of an excerpt with these line `numbers`.
fn lines_of(numbers: &[usize], range: Range<usize>) -> String {
    let first = numbers.get(range.start).unwrap_or(&0);
    match range.len() {
        1 => first.to_string(),
        count => format!("{first},{count}"),
    }
}

/// The line numbers and the text of an excerpt with `entries`. The value of every variable and
/// header is masked, and any other value in which the scanner finds a credential.
fn masked(document: &Document, entries: &[&Entry], scanner: &Scanner) -> (Vec<usize>, String) {
    let shapes = entries.iter().map(|entry| &entry.client.entry);
    let mut hidden = HashSet::from(["env", "headers"]);
    hidden.extend(
        shapes
            .flat_map(|shape| [Some(&shape.env), shape.headers.last()])
            .flatten()
            .map(String::as_str),
    );
    let nodes: Vec<_> = entries.iter().map(|entry| entry.node).collect();
    let lines = document.excerpt(&nodes, &|place, words| {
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
    });
    lines
        .into_iter()
        .map(|(number, line)| (number, line + "\n"))
        .unzip()
}
