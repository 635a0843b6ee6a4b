//! Totals of receipts, in a sentence and in tables.

use std::cmp::Reverse;

use super::table::Cell;
use crate::cli::output::HEADING;
use crate::receipt::{Counts, Summary};
use crate::text::count;

const MAX_NAME_WIDTH: usize = 32;

pub fn sentence(total: &Counts) -> String {
    let (receipts, calls) = (count(total.receipts, "receipt"), count(total.calls, "call"));
    let mut sentence = format!("{receipts} ({calls}): {} denied", total.denied);
    for (number, what) in [
        (total.would_deny, "more that would have been"),
        (total.withheld, "ran with the result withheld"),
        (total.masked, "masked"),
    ] {
        if number > 0 {
            sentence += &format!(", {number} {what}");
        }
    }
    sentence + "."
}

pub fn print(summary: &Summary) {
    const TITLE: &str = "SERVER AND TOOL";
    let tools = summary.servers.values().flat_map(|tools| tools.keys());
    let names = tools
        .chain(summary.reasons.keys())
        .map(|name| Cell::width(name) + 2);
    let width = names.max().unwrap_or(0).clamp(TITLE.len(), MAX_NAME_WIDTH);

    say!(
        "{HEADING}{}    CALLS   DENIED  WOULD DENY  WITHHELD  MASKED{HEADING:#}",
        Cell(TITLE, width)
    );
    for (server, tools) in &summary.servers {
        say!("{}", Cell(server, 0));
        let mut tools: Vec<_> = tools.iter().collect();
        tools.sort_by_key(|(_, counts)| Reverse(counts.receipts));
        for (
            tool,
            Counts {
                calls,
                denied,
                would_deny,
                withheld,
                masked,
                ..
            },
        ) in tools
        {
            say!(
                "  {} {calls:>8} {denied:>8} {would_deny:>11} {withheld:>9} {masked:>7}",
                Cell(tool, width - 2)
            );
        }
    }
    if !summary.reasons.is_empty() {
        say!("\n{HEADING}{}  DENIALS{HEADING:#}", Cell("REASON", width));
    }
    for (reason, denials) in &summary.reasons {
        say!("{} {denials:>8}", Cell(reason, width));
    }
    say!("\n{}", sentence(&summary.total));
}
