//! The flags that `install` and `uninstall` share, and the next steps for their errors.

use super::report::Page;
use crate::cli::output::caution;
use crate::cli::selection::{self, Selection};
use crate::cli::{Context, Failure, Outcome};
use crate::client::Catalog;
use crate::install::{Inspector, InstallError, Job};
use crate::ops::install::{FileError, Run, RunError};

/// Which entries to change, and how to report it.
#[derive(clap::Args)]
pub struct Targets {
    /// Entries to change; without a flag that chooses configs, those in ./.mcp.json
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,

    /// Every entry of the chosen configs, or of every config found
    #[arg(long, conflicts_with = "names")]
    all: bool,

    /// Show the changes as a diff, with secrets masked, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Report as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    selection: Selection,
}

impl Targets {
    /// Every entry of `selection`.
    pub fn all(selection: Selection) -> Targets {
        Targets {
            names: Vec::new(),
            all: true,
            dry_run: false,
            json: false,
            selection,
        }
    }

    pub fn run(&self, job: &Job, context: &Context) -> Outcome {
        if self.names.is_empty() && !self.all {
            let hint = format!("To see the names, run: {}", context.suggest(&["list"]));
            return Err(Failure::usage("name an entry, or pass --all").hint(hint));
        }
        if !self.dry_run {
            context.try_to_migrate(false);
        }
        let run = Run {
            inspector: &Inspector::new(&context.host, &context.state),
            catalog: &Catalog::load(&context.state),
            selector: self.selection.selector(),
            job,
            dry_run: self.dry_run,
        };
        let mut page = Page::new(run.verb(), self.dry_run, run.catalog, context);
        let report = match run.execute() {
            Ok(report) => report,
            Err(RunError::Select(error)) => return Err(selection::explain(error, context)),
            Err(RunError::CaFile(error)) => {
                return Err(Failure::new(error).hint("Check the path of --ca-file."));
            }
            Err(RunError::UnknownName {
                config,
                cause,
                elsewhere,
            }) => {
                run.catalog.errors.iter().for_each(caution);
                let failure = Failure::new(cause).hint(where_else(&elsewhere, context));
                if !self.json {
                    return Err(failure);
                }
                page.fail(config, failure);
                return page.print(true, false);
            }
            Err(error) => return Err(error.into()),
        };
        report.warnings.iter().for_each(caution);
        report.files.into_iter().for_each(|file| page.add(file));
        for (path, error) in report.errors {
            page.fail(path, explain(error));
        }
        if run.is_uninstall() || self.dry_run {
            context.note_older_runtime();
        }
        page.print(self.json, report.found_no_config)
    }
}

/// The next step for a name that the chosen configs lack.
fn where_else(elsewhere: &[(String, Vec<String>)], context: &Context) -> String {
    if elsewhere.is_empty() {
        return format!("To see every server, run: {}", context.suggest(&["list"]));
    }
    let hints = elsewhere.iter().map(|(client, words)| {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        format!("The client {client} has it: {}", context.suggest(&words))
    });
    hints.collect::<Vec<_>>().join(" ; ")
}

fn explain(error: FileError) -> Failure {
    let hint = match &error {
        FileError::Config(InstallError::Read(error)) if error.is_missing() => {
            "Check the path. No config is ever created."
        }
        FileError::Config(InstallError::Read(_)) => {
            "The file was left untouched. Correct it, and try again."
        }
        FileError::Records(_) => {
            "Its config may still be wrapped. Run this in that project, with --force."
        }
        _ => return error.into(),
    };
    Failure::new(error).hint(hint)
}
