//! The flags that `install` and `uninstall` share, and the next steps for their errors.

use super::report::Page;
use crate::cli::output::caution;
use crate::cli::selection::{self, Selection};
use crate::cli::{Context, Failure, Outcome};
use crate::client::Catalog;
use crate::install::{Inspector, Job};
use crate::ops::hooks::HookRun;
use crate::ops::install::{Report, Run, RunError};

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

/// What of a client's files a command changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Parts {
    Entries,
    Hooks,
    Both,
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

    pub fn is_all(&self) -> bool {
        self.all
    }

    pub fn run(&self, job: &Job, context: &Context) -> Outcome {
        self.run_on(Parts::Entries, job, context)
    }

    pub fn run_on(&self, parts: Parts, job: &Job, context: &Context) -> Outcome {
        if self.names.is_empty() && !self.all && parts != Parts::Hooks {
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
        let page = |report| Page::of(report, run.verb(), self.dry_run, run.catalog, context);
        let entries = match parts {
            Parts::Hooks => run.check_files().map(|()| Report::default()),
            _ => run.execute(),
        };
        let mut report = match entries {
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
                let mut page = page(Report::default());
                page.fail(config, failure);
                return page.print(true);
            }
            Err(error) => return Err(error.into()),
        };
        if parts != Parts::Entries {
            let hooks = HookRun {
                inspector: run.inspector,
                catalog: run.catalog,
                selector: &run.selector,
                request: if let Job::Wrap { request, .. } = job {
                    Some(request)
                } else {
                    None
                },
                dry_run: self.dry_run,
            };
            hooks
                .execute(&mut report)
                .map_err(|error| selection::explain(error, context))?;
            report.found_no_config |=
                parts == Parts::Hooks && !run.is_uninstall() && report.errors.is_empty();
        }
        let page = page(report);
        if run.is_uninstall() || self.dry_run {
            context.note_older_runtime();
        }
        page.print(self.json)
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
