//! `receipts --verify`.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::skipped::warn_of_foreign;
use super::table::Cell;
use crate::cli::output::{self, BAD, CAUTION, COMMAND, GOOD};
use crate::cli::{Context, Outcome};
use crate::receipt::{self, PublicKey, Report};
use crate::text::{count, visible};

const RANGES_SHOWN: usize = 5;
const SERVERS_SHOWN: usize = 10;

pub fn run(key: Option<PublicKey>, json: bool, context: &Context) -> Outcome {
    let report = receipt::verify(&context.state, key)?;
    if json {
        output::json(&report)?;
    } else {
        warn_of_foreign(report.foreign.iter(), context);
        print(&report, context);
    }
    Ok(if report.ok { 0 } else { 1 })
}

fn print(report: &Report, context: &Context) {
    let folder = context.show_path(&context.state.path("receipts"));
    let extent = format!(
        "{} in {}",
        count(report.receipts, "receipt"),
        count(report.files, "file")
    );
    if !report.ok {
        for fault in &report.faults {
            let line = fault.line.map(|line| format!(", line {line}"));
            say!(
                "{BAD}{}{}{BAD:#}",
                visible(&fault.file),
                line.unwrap_or_default()
            );
            say!("  {}", fault.problem);
        }
        say!(
            "\n{BAD}Verification failed{BAD:#}: {} among {extent}.",
            count(report.faults.len(), "fault")
        );
        print_period(report);
        say!("To keep the evidence and start afresh, move {folder} away.");
        if receipt::has_broken_index(&context.state).unwrap_or(false) {
            let fix = context.suggest(&["doctor", "--fix"]);
            say!("If you know how the index was damaged, rebuild it: {COMMAND}{fix}{COMMAND:#}");
        }
        return;
    }
    let Some(key) = report.public_key.as_ref().filter(|_| report.files > 0) else {
        say!("There are no receipts to verify in {folder}.");
        return;
    };
    say!("{GOOD}Verified{GOOD:#} {extent}: every hash and signature holds.");
    say!("Public key: {key}");
    print_period(report);
    if report.unsigned.is_empty() {
        return;
    }
    say!(
        "\n{CAUTION}Unsigned tail{CAUTION:#}: {}, chained but not signed by their proxy.",
        count(report.unsigned_receipts, "receipt")
    );
    for range in report.unsigned.iter().take(RANGES_SHOWN) {
        let why = if range.running {
            "still running"
        } else {
            "the proxy was killed"
        };
        say!(
            "  {}, lines {}-{}: {why}",
            range.file,
            range.first_line,
            range.last_line
        );
    }
    if report.unsigned.len() > RANGES_SHOWN {
        say!("  and more, which --json lists");
    }
}

/// Says how far back the receipts go, which differs between servers once rotation has begun.
fn print_period(report: &Report) {
    let local = |time: Timestamp| TimeZone::system().to_datetime(time).strftime("%F %T");
    if let Some(since) = report.since {
        say!("There are receipts since {}.", local(since.0));
    }
    let mut servers: Vec<_> = report.servers_since.iter().collect();
    servers.sort_by_key(|(_, since)| std::cmp::Reverse(*since));
    let shown = &servers[..servers.len().min(SERVERS_SHOWN)];
    let width = shown.iter().map(|(name, _)| Cell::width(name)).max();
    for (name, since) in shown.iter().filter(|_| servers.len() > 1) {
        say!(
            "  {}  since {}",
            Cell(name, width.unwrap_or(0)),
            local(since.0)
        );
    }
    if servers.len() > SERVERS_SHOWN {
        say!("  and more servers, which --json lists");
    }
    if let Some(rebuilt) = report.index_rebuilt {
        say!(
            "{CAUTION}The index was rebuilt{CAUTION:#} at {}.",
            local(rebuilt.0)
        );
        say!("A file that was removed or cut short before then cannot be detected.");
    }
}
