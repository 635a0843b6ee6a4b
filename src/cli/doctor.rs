//! `sunglasses doctor`.

use serde_json::{Value, json};

use super::layout::{Remark, heading, masked, print_remark};
use super::list::{hooks, report_unreadable, to_json};
use super::output::{self, BAD, CAUTION, COMMAND, GOOD};
use super::selection::{Selection, explain};
use super::{Context, Outcome, self_test};
use crate::client::Catalog;
use crate::install::{Inspector, Note, Protection};
use crate::ops::doctor::{Diagnosis, Repairs, repair, shortfall};
use crate::ops::inventory::Inventory;
use crate::text::{count, visible};

/// Check each wrap against its digests, and test the runtime live
#[derive(clap::Args, Default)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Refresh the runtime, wrap again what a client has unwrapped, and mend records and receipts
    #[arg(long)]
    fix: bool,

    /// With --fix, let this version replace a newer runtime
    #[arg(long, requires = "fix")]
    downgrade: bool,

    /// Also exit with 3 if an enabled server is direct, unapproved or has a layer off, or if hooks are off
    #[arg(long)]
    strict: bool,

    /// Report as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    selection: Selection,
}

const EXAMPLES: &str = "\
Examples:
  sunglasses doctor --fix                       repair what is safe to repair
  sunglasses doctor --strict                    also fail for what is not protected

Exits with 0 if every check passed, 1 if one failed and 2 if a config is unreadable.";

/// Runs a plain `doctor`.
pub fn check(selection: Selection, context: &Context) -> Outcome {
    run(
        Args {
            selection,
            ..Args::default()
        },
        context,
    )
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let (host, state, selector) = (&context.host, &context.state, args.selection.selector());
    let catalog = Catalog::load(state);
    let configs = selector.with_recorded(host, state, &catalog);
    let configs = configs.map_err(|error| explain(error, context))?;
    let repairs = match args.fix {
        true => repair(&Inspector::new(host, state), &configs, args.downgrade),
        false => Repairs::default(),
    };
    if args.fix {
        // This follows the repairs, so that they can report a refreshed runtime.
        context.try_to_migrate(true);
    }
    // An inspector remembers what it has read, so the repairs call for a new one.
    let inspector = Inspector::new(host, state);
    let diagnosis = Diagnosis::new(&inspector, &catalog, &selector, &configs, &repairs);
    let repairs: Vec<String> = repairs.done.iter().map(|repair| masked(repair)).collect();
    let code = diagnosis.exit_code(args.strict);
    if args.json {
        output::json(&json_report(&diagnosis, &repairs, code, context))?;
    } else {
        print_entries(
            &diagnosis.inventory,
            args.strict,
            &catalog,
            &inspector,
            context,
        );
        hooks::print(&diagnosis.inventory.hooks, false, context);
        print_general(&diagnosis, &repairs, context);
        self_test::print(&diagnosis.self_test, context);
        print_verdict(&diagnosis, context);
    }
    report_unreadable(&diagnosis.inventory, "doctor");
    Ok(code)
}

fn json_report(diagnosis: &Diagnosis, repairs: &[String], code: u8, context: &Context) -> Value {
    let on_files = diagnosis
        .inventory
        .surveys
        .iter()
        .flat_map(|(config, survey)| {
            (survey.advice.iter()).map(|note| {
                Note::new(
                    note.code,
                    format!("{}: {}", config.path.display(), note.message),
                )
            })
        });
    let advice: Vec<Note> = diagnosis.advice.iter().cloned().chain(on_files).collect();
    let mut report = to_json(&diagnosis.inventory, context);
    report["problems"] = json!(Remark::all(&diagnosis.problems, context));
    report["advice"] = json!(Remark::all(&advice, context));
    report["repairs"] = json!(repairs);
    report["self_test"] = json!(diagnosis.self_test);
    report["exit_code"] = json!(code);
    report
}

fn print_entries(
    inventory: &Inventory,
    strict: bool,
    catalog: &Catalog,
    inspector: &Inspector,
    context: &Context,
) {
    for (config, survey) in &inventory.surveys {
        let mut lines: Vec<(&str, _, _, Note)> = Vec::new();
        for row in &survey.rows {
            lines.extend(
                row.problems
                    .iter()
                    .map(|note| (row.name.as_str(), "problem", BAD, note.clone())),
            );
            if row.falls_short() && (strict || row.awaits_approval()) {
                let notes = shortfall(row, config, inspector).into_iter();
                lines.extend(
                    notes.map(|note| (row.name.as_str(), "not fully protected", CAUTION, note)),
                );
            }
            lines.extend(
                row.advice
                    .iter()
                    .map(|note| (row.name.as_str(), "advice", CAUTION, note.clone())),
            );
        }
        lines.extend(
            survey
                .gone
                .iter()
                .map(|(name, note)| (name.as_str(), "problem", BAD, note.clone())),
        );
        lines.extend(
            survey
                .advice
                .iter()
                .map(|note| ("the file", "advice", CAUTION, note.clone())),
        );
        if lines.is_empty() {
            continue;
        }
        let client = survey
            .rows
            .first()
            .map(|row| &row.client)
            .or(config.client().map(|client| &client.id));
        heading(
            client.map_or("Config", String::as_str),
            &config.path,
            catalog,
            context,
        );
        for group in lines.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (name, kind, style, _) = &group[0];
            say!("  {}: {style}{kind}{style:#}", visible(&masked(name)));
            group
                .iter()
                .for_each(|(.., note)| print_remark(&Remark::new(note, context), 6));
        }
        say!();
    }
}

fn print_general(diagnosis: &Diagnosis, repairs: &[String], context: &Context) {
    for repair in repairs {
        say!("{GOOD}Fixed:{GOOD:#} {}", visible(repair));
    }
    for (title, style, notes) in [
        ("Problem", BAD, &diagnosis.problems),
        ("Advice", CAUTION, &diagnosis.advice),
    ] {
        for remark in &Remark::all(notes, context) {
            say!("{style}{title}{style:#}");
            print_remark(remark, 2);
            say!();
        }
    }
}

/// Prints the last line, which says that all is sound only if nothing is left to do.
fn print_verdict(diagnosis: &Diagnosis, context: &Context) {
    let inventory = &diagnosis.inventory;
    let (problems, short) = (diagnosis.problem_count(), diagnosis.shortfall_count());
    let wraps = inventory
        .rows()
        .filter(|row| row.state != Protection::Direct)
        .count();
    let waiting = (inventory.rows())
        .filter(|row| row.enabled && row.awaits_approval())
        .count();
    let command = |word| format!("{COMMAND}{}{COMMAND:#}", context.suggest(&[word]));
    let findings = [
        (problems, BAD, "problem", "", String::new()),
        (
            inventory.unreadable.len(),
            BAD,
            "file",
            " unreadable",
            String::new(),
        ),
        (
            waiting,
            CAUTION,
            "server",
            " waiting for approval",
            format!(" (run {})", command("approve")),
        ),
        (
            short - waiting,
            CAUTION,
            "server",
            " not fully protected",
            format!(" (see {})", command("list")),
        ),
        (
            diagnosis.idle_hook_count(),
            CAUTION,
            "client",
            " with hooks that do not guard it",
            String::new(),
        ),
    ];
    let findings: Vec<String> = (findings.iter().filter(|(n, ..)| *n > 0))
        .map(|(n, style, noun, state, step)| {
            format!("{style}{}{state}{style:#}{step}", count(*n, noun))
        })
        .collect();
    match (wraps, findings.join(", ")) {
        (0, found) if found.is_empty() => say!("\nNothing is wrapped, and no problem was found."),
        (0, found) if problems + inventory.unreadable.len() == 0 => {
            say!("\nNothing is wrapped: {found}.")
        }
        (n, found) if found.is_empty() => say!(
            "\n{} checked: {GOOD}all is sound{GOOD:#}.",
            count(n, "wrap")
        ),
        (n, found) => say!("\n{} checked: {found}.", count(n, "wrap")),
    }
}
