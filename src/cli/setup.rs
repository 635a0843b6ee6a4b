//! `sunglasses setup`: the one command for a newcomer.

use super::install::Page;
use super::output::{COMMAND, HEADING};
use super::prompt::Terminal;
use super::selection::{Selection, explain};
use super::{Context, Outcome, approve, doctor, secrets};
use crate::client::Catalog;
use crate::install::Inspector;
use crate::ops::secrets::movable;
use crate::ops::setup::Setup;
use crate::text::count;

/// Wrap every server, guard the built-in tools, review the servers, and check the result
///
/// It shows what it will change, and asks first. Run it again to pick up what is new. It needs a
/// terminal, and `uninstall --all` undoes all of it.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sunglasses setup\n  sunglasses setup --client claude-code")]
pub struct Args {
    /// Wrap URL entries too, which moves their sign-in from the client to Sunglasses
    #[arg(long)]
    remote: bool,

    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let terminal = Terminal::require()?;
    let (catalog, selector) = (Catalog::load(&context.state), args.selection.selector());
    let execute = |dry_run| {
        let inspector = &Inspector::new(&context.host, &context.state);
        inspector.rules()?;
        let setup = Setup {
            inspector,
            catalog: &catalog,
            selector: &selector,
            remote: args.remote,
            names_state_root: context.names_state_root,
        };
        let report = setup
            .execute(dry_run)
            .map_err(|error| explain(error, context))?;
        Ok::<_, super::Failure>(Page::of(report, "setup", dry_run, &catalog, context))
    };

    let mut page = execute(true)?;
    page.print_changes();
    let mut code = page.report_failures();
    if page.has_edits() {
        say!(
            "Each file is backed up first. To undo it all: {COMMAND}{}{COMMAND:#}",
            context.suggest(&["uninstall", "--all"])
        );
        if !terminal.confirm("Make these changes?")? {
            say!("Nothing was changed.");
            return Ok(1);
        }
        context.try_to_migrate(false);
        page = execute(false)?;
        page.print_counts();
        code = page.report_failures();
    }

    say!("\n{HEADING}Review{HEADING:#}");
    let unapproved = approve::review_waiting(args.selection.clone(), context)?;
    if let found @ 1.. = movable(&context.host, &context.state, &selector) {
        say!(
            "\nThe configs hold {} in plain text.",
            count(found, "credential")
        );
        match terminal
            .confirm("Move them to an encrypted store, whose key is in the system's keychain?")?
        {
            true => {
                _ = secrets::move_all(args.selection.clone(), context)
                    .map_err(|failure| failure.report("secrets"))
            }
            false => say!(
                "To do that later: {COMMAND}{}{COMMAND:#}",
                context.suggest(&["secrets", "move", "--all"])
            ),
        }
    }

    say!("\n{HEADING}Check{HEADING:#}");
    let verdict = doctor::check(args.selection, context)?;
    page.restart_steps().iter().for_each(|step| say!("{step}"));
    Ok(code.max(verdict).max(u8::from(unapproved > 0)))
}
