//! Opens a run that has several servers to review, with a row or two for each.

use super::findings::Findings;
use super::page::{LEGEND, Page};
use crate::approval::Pins;
use crate::cli::output::{HEADING, QUIET};
use crate::text::count;

/// A longer name takes the room that it needs, and does not widen the column for the others.
const WIDEST_NAME: usize = 20;

pub fn render(servers: &[Findings<'_>], approvals: &[Pins], width: usize) -> Vec<String> {
    let mut page = Page::new(width);
    let [first, others @ ..] = servers else {
        return page.rows;
    };
    let have_same_users = others.iter().all(|other| other.users == first.users);
    let users = match have_same_users {
        true => format!(", each used by {}", first.used_by()),
        false => String::new(),
    };
    page.gap();
    let number = count(servers.len(), "server");
    page.paragraph(&format!("{HEADING}{number} to review{HEADING:#}{users}"));
    let labels = Vec::from_iter(servers.iter().map(|found| found.review.server.label()));
    let longest = labels.iter().map(|label| label.chars().count()).max();
    let column = longest.unwrap_or(0).min(WIDEST_NAME);
    let indent = " ".repeat(column + 4);
    for (found, label) in servers.iter().zip(labels) {
        let summary = found.summary(found.review.relative(approvals));
        page.fill(&format!("{label:<column$}  {summary}"), "  ", &indent);
        if !have_same_users {
            page.fill(&format!("used by {}", found.used_by()), &indent, &indent);
        }
        if let Some(names) = found.flagged(&found.review.items) {
            page.caution(&format!("! Flagged: {names}"), &indent);
        }
    }
    if servers.iter().all(|found| found.flags.is_empty()) {
        page.paragraph("Nothing is flagged.");
    }
    page.paragraph(&format!("{QUIET}{LEGEND}{QUIET:#}"));
    page.rows
}
