//! Every value here is built from a template, with a fixed seed.

mod commands;
mod encodings;
mod excuses;
mod formats;
mod ids;
mod limits;
mod masking;
mod shapeless;
mod shapes;

use super::Scanner;

fn made_up(template: &str) -> String {
    super::sample::build(template, 1)
}

fn ids(text: &str) -> Vec<String> {
    member_ids(&Scanner::new(), None, text)
}

/// The rules that fire, sorted and without their common prefix.
fn member_ids(scanner: &Scanner, key: Option<&str>, text: &str) -> Vec<String> {
    let mut found = Vec::new();
    scanner.scan_member(key, text, &mut found);
    let short = |id: &str| id.trim_start_matches("GLS-SD-").to_owned();
    let mut ids: Vec<_> = found
        .iter()
        .map(|finding| short(finding.rule_id()))
        .collect();
    ids.sort();
    ids
}

/// Checks that each template gives exactly `expected`, and names all that do not.
#[track_caller]
fn check(expected: &[&str], templates: &[&str]) {
    let results = templates
        .iter()
        .map(|template| (template, ids(&made_up(template))));
    let wrong: Vec<_> = results.filter(|(_, found)| found != expected).collect();
    assert!(wrong.is_empty(), "expected {expected:?}: {wrong:#?}");
}
