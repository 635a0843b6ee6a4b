//! `sunglasses scan`.

use std::io;
use std::path::PathBuf;

use super::output::{self, CAUTION, GOOD, QUIET};
use super::{Context, Failure, Outcome};
use crate::ops::scan_files::{Report, scan_files};
use crate::scan;
use crate::text::{count, visible};

/// Look for credentials in files, folders or standard input
#[derive(clap::Args)]
#[command(after_help = "\
Exits with 0 if nothing is found, 1 if something is, and 2 on an error.
No value is ever printed.

Examples:
  sunglasses scan .env src/
  git diff --staged | sunglasses scan")]
pub struct Args {
    /// Files or folders to scan; none, or `-`, reads standard input
    #[arg(value_name = "FILE")]
    paths: Vec<PathBuf>,

    /// Print the findings as JSON
    #[arg(long)]
    json: bool,

    /// Print the findings as SARIF 2.1.0, for code scanning
    #[arg(long, conflicts_with = "json")]
    sarif: bool,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let scanner = scan::load(&context.state)?;
    let report = scan_files(&scanner, &args.paths, io::stdin().lock());
    match (args.json, args.sarif) {
        (true, _) => output::json(&report)?,
        (_, true) => output::json(&report.to_sarif(&context.host.cwd))?,
        _ => print(&report),
    }
    for error in &report.errors {
        Failure::new(error)
            .hint("Check the path and its permissions, then scan it again.")
            .report("scan");
    }
    Ok(match report.errors.is_empty() {
        true => u8::from(!report.findings.is_empty()),
        false => 2,
    })
}

fn print(report: &Report) {
    for row in &report.findings {
        let (file, description) = (visible(&row.file), visible(&row.description));
        say!(
            "{file}:{}:{}: {CAUTION}{}{CAUTION:#} {description}",
            row.line,
            row.column,
            row.rule_id
        );
    }
    let files = count(report.files_scanned, "file");
    match report.findings.len() {
        0 if report.files_scanned == 0 && !report.errors.is_empty() => {}
        0 => say!("{GOOD}No credentials{GOOD:#} in {files}."),
        found => say!(
            "\n{} in {files}. Rotate any that is real and has been shared.",
            count(found, "credential")
        ),
    }
    if report.binary_files_skipped > 0 {
        let skipped = count(report.binary_files_skipped, "binary file");
        say!("{QUIET}Skipped {skipped}; name one to scan it.{QUIET:#}");
    }
}
