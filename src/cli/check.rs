//! `sunglasses check`.

use std::time::Duration;

use super::output::{self, BAD, COMMAND, GOOD};
use super::{Context, Failure, Outcome};
use crate::ops::check::{Report, check};
use crate::ops::lock::{LOCK_NAME, Problem, Project};
use crate::text::{count, visible};

/// Check a project's configs against its lock, for CI
///
/// Every entry must be wrapped, match sunglasses.lock and hold no credential, and its policy must be
/// valid. This needs no approvals and no terminal, and starts no server unless --probe is given.
#[derive(clap::Args)]
#[command(after_help = "\
Exits with 0 if all is well, 1 if not, and 2 if a file cannot be read.

Examples:
  sunglasses check
  sunglasses check --probe --sarif > sunglasses.sarif")]
pub struct Args {
    /// Also start the servers, which runs the project's code, and compare what they offer
    #[arg(long)]
    probe: bool,

    /// How long a server may take to start and list its tools
    #[arg(long, value_name = "SECONDS", default_value_t = 60, requires = "probe", value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,

    /// Print the report as SARIF 2.1.0, for code scanning
    #[arg(long, conflicts_with = "json")]
    sarif: bool,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let project = Project::find(&context.host, &context.state);
    let probe = args.probe.then(|| Duration::from_secs(args.timeout));
    let report = check(&project, probe, &project.scanner()?);
    match (args.json, args.sarif) {
        (true, _) => output::json(&report)?,
        (_, true) => output::json(&report.to_sarif(&project.root))?,
        _ => print(&report, &project, context),
    }
    for error in &report.errors {
        Failure::new(error).report("check");
    }
    Ok(match report.errors.is_empty() {
        true => u8::from(!report.ok),
        false => 2,
    })
}

fn print(report: &Report, project: &Project, context: &Context) {
    print_problems(&report.problems, context);
    let configs = Vec::from_iter(report.configs.iter().map(|path| visible(path))).join(", ");
    let entries = match report.entries {
        1 => format!("1 entry of {configs} is wrapped and matches"),
        many => format!("{many} entries of {configs} are wrapped and match"),
    };
    match report.problems.len() {
        0 if !report.ok => {}
        0 if report.entries == 0 => {
            say!(
                "{} has no entry to check.",
                context.show_path(&project.root)
            )
        }
        0 => say!("{GOOD}Passed:{GOOD:#} {entries} {LOCK_NAME}."),
        found => say!("\n{BAD}Failed:{BAD:#} {}.", count(found, "problem")),
    }
    if report.ok && report.probed > 0 {
        let servers = count(report.probed, "server");
        say!("{servers} started, and offered what the lock has.");
    }
}

/// A line for each problem, in the form that editors and CI logs turn into links.
pub fn print_problems(problems: &[Problem], context: &Context) {
    for problem in problems {
        let entry = problem.entry.as_ref().map(|name| format!("{name}: "));
        let text = entry.unwrap_or_default() + &problem.message;
        say!(
            "{}:{}: {}",
            visible(&problem.file),
            problem.line,
            visible(&text)
        );
        if let Some(words) = &problem.command {
            let command = context.suggest(&Vec::from_iter(words.iter().map(String::as_str)));
            say!("  Run: {COMMAND}{}{COMMAND:#}", visible(&command));
        }
    }
}
