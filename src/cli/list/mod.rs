//! `sunglasses list`.

pub mod hooks;
mod inventory;

use anstyle::Style;

use super::layout::{Remark, heading, pad, print_remark, width_of};
use super::output::{self, BAD, CAUTION, COMMAND, GOOD, HEADING, QUIET};
use super::selection::{Selection, explain};
use super::{Context, Outcome};
use crate::approval::Status;
use crate::client::{Catalog, Reach};
use crate::install::{Code, Inspector, Note, Protection, Row};
use crate::ops::inventory::Inventory;
use crate::text::count;
pub use inventory::{report_unreadable, to_json};

/// Show every server of every client, and whether it is protected
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sunglasses list\n  sunglasses list --client cursor --json")]
pub struct Args {
    /// Report as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let catalog = Catalog::load(&context.state);
    let configs = (args.selection.selector())
        .with_recorded(&context.host, &context.state, &catalog)
        .map_err(|error| explain(error, context))?;
    let inspector = Inspector::new(&context.host, &context.state);
    inspector.rules()?;
    let inventory = Inventory::take(&configs, &catalog, &inspector, false).with_hooks(
        &configs,
        &catalog,
        &inspector,
        &args.selection.selector(),
    );
    match args.json {
        true => output::json(&to_json(&inventory, context))?,
        false => print(&inventory, &catalog, context),
    }
    context.note_older_runtime();
    report_unreadable(&inventory, "list");
    Ok(if inventory.unreadable.is_empty() {
        0
    } else {
        2
    })
}

fn print(inventory: &Inventory, catalog: &Catalog, context: &Context) {
    let width = width_of(inventory.rows().map(|row| row.name.as_str()));
    let mut surveys: Vec<_> = inventory
        .surveys
        .iter()
        .filter(|(_, survey)| !survey.rows.is_empty())
        .collect();
    surveys.sort_by_key(|(_, survey)| {
        catalog
            .clients
            .iter()
            .position(|client| client.id == survey.rows[0].client)
    });
    for (config, survey) in surveys {
        heading(&survey.rows[0].client, &config.path, catalog, context);
        for rows in survey.rows.chunk_by(|a, b| a.project == b.project) {
            if let Some(project) = &rows[0].project {
                say!(
                    "  {QUIET}for {}{QUIET:#}",
                    context.show_path(project.as_ref())
                );
            }
            rows.iter().for_each(|row| print_row(row, width, context));
        }
        say!();
    }
    hooks::print(&inventory.hooks, true, context);
    print_summary(inventory, context);
}

fn print_row(row: &Row, width: usize, context: &Context) {
    let state = match row.state {
        Protection::Direct => "DIRECT",
        Protection::Wrapped => "WRAPPED",
        Protection::Portable => "PORTABLE",
        Protection::Unverified => "UNVERIFIED",
    };
    let (verdict, style) = verdict(row);
    let transport = if row.is_remote { "remote" } else { "stdio" };
    say!(
        "  {}  {transport:6}  {style}{state:10}  {verdict}{style:#}",
        pad(&row.name, width)
    );
    // The two commonest reasons are explained once, in the summary.
    let reason = row
        .reason
        .iter()
        .filter(|note| ![Code::Remote, Code::Tracked].contains(&note.code));
    let held = (!row.held.is_empty()).then(|| Note::new(Code::Unprotected, row.waiting()));
    let on_policy = row.advice.iter().filter(|note| note.code.is_about_rules());
    for note in row
        .problems
        .iter()
        .chain(&held)
        .chain(reason)
        .chain(on_policy)
    {
        print_remark(&Remark::new(note, context), 6);
    }
}

fn verdict(row: &Row) -> (&'static str, Style) {
    match (row.reason.as_ref().map(|note| note.code), row.approval) {
        _ if !row.problems.is_empty() => ("has a problem", BAD),
        _ if !row.enabled => ("disabled", QUIET),
        (Some(Code::SettingsOnly), _) => ("starts nothing", QUIET),
        (Some(Code::Tracked), _) => ("unprotected: in git", CAUTION),
        _ if row.options.is_none() => ("unprotected", CAUTION),
        (_, Status::Changed) if row.awaits_approval() => ("changed: needs review", CAUTION),
        _ if row.awaits_approval() => ("needs approval", CAUTION),
        (Some(Code::Paused), _) => ("paused", CAUTION),
        (Some(_), _) => ("a layer is off", CAUTION),
        (None, _) => ("approved", GOOD),
    }
}

fn print_summary(inventory: &Inventory, context: &Context) {
    let total = inventory.rows().count();
    let gone = inventory.gone();
    if total + gone == 0 && inventory.unreadable.is_empty() {
        if let [(config, _), ..] = inventory.surveys[..]
            && config.reach == Reach::Named
        {
            for (config, _) in &inventory.surveys {
                say!("{} has no servers.", context.show_path(&config.path));
            }
            return;
        }
        return say!(
            "No servers were found. To see where it looked, run: {}",
            context.suggest(&["clients"])
        );
    }
    let tally = |test: &dyn Fn(&Row) -> bool| inventory.rows().filter(|row| test(row)).count();
    let protected = tally(&Row::is_protected);
    let wrapped = tally(&|row| row.state != Protection::Direct);
    let unreadable = match inventory.unreadable.len() {
        0 => String::new(),
        n => format!("; {} unreadable", count(n, "file")),
    };
    say!(
        "{}: {wrapped} wrapped, {protected} fully protected{unreadable}.",
        count(total, "server")
    );

    let left_for = |codes: &[Option<Code>]| {
        tally(&|row| {
            row.state == Protection::Direct
                && codes.contains(&row.reason.as_ref().map(|note| note.code))
        })
    };
    let steps: [(usize, &[&str], &str); 5] = [
        (
            gone + tally(&|row| !row.problems.is_empty()),
            &["doctor"],
            "with problems",
        ),
        (
            left_for(&[None, Some(Code::Predecessor)]),
            &["install", "--all"],
            "to wrap",
        ),
        (
            tally(&|row| row.enabled && row.awaits_approval()),
            &["approve"],
            "to review",
        ),
        (
            left_for(&[Some(Code::Tracked)]),
            &["install", "--all", "--portable"],
            "in files that git tracks",
        ),
        (
            left_for(&[Some(Code::Remote)]),
            &["install", "--all", "--remote"],
            "remote; moves sign-in to Sunglasses",
        ),
    ];
    let steps: Vec<_> = steps
        .iter()
        .filter(|step| step.0 > 0)
        .map(|(n, words, why)| (context.suggest(words), n, why))
        .collect();
    if let Some(width) = steps.iter().map(|(command, ..)| command.len()).max() {
        say!("\n{HEADING}Next{HEADING:#}");
        for (command, n, why) in steps {
            say!("  {COMMAND}{command:width$}{COMMAND:#}  {n} {why}");
        }
    }
}
