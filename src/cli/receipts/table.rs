//! Receipts as lines of a table, under a heading for each day.

use std::fmt::{self, Display, Write};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use unicode_width::UnicodeWidthStr;

use crate::cli::output::{self, BAD, CAUTION, GOOD, HEADING, QUIET};
use crate::receipt::{Outcome, Row};
use crate::text::visible;

const TITLES: [&str; 3] = ["SERVER", "TOOL", "DECISION"];
/// A longer name runs over its column, rather than widen it for every row.
const MAX_WIDTHS: [usize; 3] = [16, 28, 14];
/// What the time and the gaps between the columns take.
const FIXED_WIDTH: usize = "00:00:00".len() + 4 * 2;

pub struct Table {
    zone: TimeZone,
    day: Option<Date>,
    widths: [usize; 3],
    screen_width: usize,
}

/// Outside text, made visible and padded to a width on the screen.
pub struct Cell<'a>(pub &'a str, pub usize);

impl Table {
    pub fn new() -> Table {
        Table {
            zone: TimeZone::system(),
            day: None,
            widths: TITLES.map(str::len),
            screen_width: output::terminal_size().map_or(usize::MAX, |(width, _)| width),
        }
    }

    /// Widens the columns for `row`.
    pub fn fit(&mut self, row: &Row) {
        for ((width, text), max) in self.widths.iter_mut().zip(cells(row)).zip(MAX_WIDTHS) {
            *width = Cell::width(text).clamp(*width, max);
        }
    }

    /// The line for `row`, after any headings that are due.
    pub fn lines(&mut self, row: &Row) -> String {
        // A call's line says how it ended only if that was not as usual.
        if row.outcome() == Outcome::Ended && row.ending.as_deref() == Some("ok") {
            return String::new();
        }
        self.fit(row);
        let columns =
            |texts: [_; 3]| [0, 1, 2].map(|column| Cell(texts[column], self.widths[column]));
        let time = self.zone.to_datetime(row.time);
        let mut lines = String::with_capacity(160);
        if self.day.is_none() {
            let [server, tool, decision] = columns(TITLES);
            lines +=
                &format!("{HEADING}TIME      {server}  {tool}  {decision}  REASON{HEADING:#}\n");
        }
        if self.day.replace(time.date()) != Some(time.date()) {
            lines += &format!("{QUIET}{}{QUIET:#}\n", time.date());
        }

        let [server, tool, decision] = columns(cells(row));
        let style = match row.outcome() {
            Outcome::Denied | Outcome::Withheld => BAD,
            Outcome::WouldDeny | Outcome::Masked | Outcome::Held | Outcome::Repaired => CAUTION,
            Outcome::Unanswered | Outcome::Paused | Outcome::Unknown => CAUTION,
            _ => GOOD,
        };
        let mut reason = row.reasons().map(visible).collect::<Vec<_>>().join(", ");
        if let Some((ending, duration)) = row.ending.as_deref().zip(row.duration_ms)
            && !["ok", "withheld", "unanswered"].contains(&ending)
        {
            reason = format!("{reason} ({} after {duration} ms)", visible(ending));
            reason = reason.trim_start().to_owned();
        }
        if let Some(count) = row.count {
            reason += &format!(" ({count} more)");
        }
        let _ = write!(
            lines,
            "{:.0}  {server}  {tool}  {style}{decision}{style:#}  {reason}",
            time.time()
        );
        if !row.rule_ids.is_empty() {
            let rules = row.rule_ids.join(" ");
            let width = FIXED_WIDTH + self.widths.iter().sum::<usize>() + reason.width();
            let gap = if width + rules.len() < self.screen_width {
                " "
            } else {
                "\n          "
            };
            let _ = write!(lines, "{gap}{QUIET}{}{QUIET:#}", visible(&rules));
        }
        lines + "\n"
    }
}

fn cells(row: &Row) -> [&str; 3] {
    let decision = match row.outcome() {
        Outcome::Passed => "allow",
        Outcome::WouldDeny => "would deny",
        Outcome::Denied => "deny",
        Outcome::Withheld => "ran, withheld",
        Outcome::Masked if row.tool.is_empty() => "masked",
        Outcome::Masked => "ran, masked",
        Outcome::Unanswered => "no answer",
        Outcome::Ended => "ended",
        Outcome::Held => "held",
        Outcome::Recorded => "recorded",
        Outcome::Approved => "approved",
        Outcome::Revoked => "revoked",
        Outcome::Allowance => "allowance",
        Outcome::Paused => "paused",
        Outcome::Resumed => "resumed",
        Outcome::Repaired => "repaired",
        Outcome::Unknown => "unknown",
    };
    [row.server(), row.subject(), decision]
}

impl Cell<'_> {
    pub fn width(text: &str) -> usize {
        visible(text).width()
    }
}

impl Display for Cell<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = visible(self.0);
        let padding = self.1.saturating_sub(text.width());
        write!(formatter, "{text}{:padding$}", "")
    }
}
