//! `sunglasses upgrade`: moves a server's pin to newer code, or back.

use std::time::Duration;

use super::approve::{Gatherer, TIMEOUT, announce_switch, entries, named, review_upgrades};
use super::output::{COMMAND, QUIET};
use super::prompt::Terminal;
use super::selection::Selection;
use super::{Context, Failure, Outcome};
use crate::approval::Store;
use crate::launch::packages;
use crate::ops::approve::Candidate;
use crate::ops::upgrade;
use crate::receipt::Kind;
use crate::text::visible;

/// Move pinned servers to newer versions, or pin an approved server
///
/// This installs the newest version that the entry allows, shows what has changed, and switches on
/// a yes. The version before is kept for --rollback. This needs a terminal.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An entry's name, or a server id [default: all that are pinned]
    #[arg(value_name = "NAME|SERVER_ID")]
    server: Option<String>,

    /// Go back to the version before the last upgrade
    #[arg(long)]
    rollback: bool,

    /// How long a server may take to start and list its tools
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT, value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,

    #[command(flatten)]
    selection: Selection,
}

const EXAMPLES: &str = "\
Examples:
  sunglasses upgrade
  sunglasses upgrade memory
  sunglasses upgrade memory --rollback";

pub fn run(args: Args, context: &Context) -> Outcome {
    let terminal = Terminal::require()?;
    context.migrate()?;
    let entries = entries(&args.selection, context)?;
    let candidates = match &args.server {
        Some(name) => approved(named(name, &entries, context)?, name, context)?,
        None => upgrade::pinned(&entries)?,
    };
    let gatherer = Gatherer {
        entries: &entries,
        scanner: &entries.scanner()?,
        terminal: &terminal,
        context,
        timeout: Duration::from_secs(args.timeout),
    };
    let left = if args.rollback {
        roll_back(candidates, &gatherer)?
    } else if candidates.is_empty() {
        let command = context.suggest(&["upgrade", "NAME"]);
        say!("No server is pinned. To pin one that is approved: {COMMAND}{command}{COMMAND:#}");
        0
    } else {
        review_upgrades(candidates, args.server.is_some(), &gatherer)?
    };
    Ok(u8::from(left > 0))
}

/// Those of the servers called `name` that are approved. There must be one.
fn approved(
    candidates: Vec<Candidate>,
    name: &str,
    context: &Context,
) -> Result<Vec<Candidate>, Failure> {
    let (store, mut found) = (Store::new(&context.state), Vec::new());
    for candidate in candidates {
        found.extend(store.pins(&candidate.server.id)?.map(|_| candidate));
    }
    if found.is_empty() {
        let hint = format!("Review it first: {}", context.suggest(&["approve", name]));
        return Err(Failure::new(format!("{name} is not approved")).hint(hint));
    }
    Ok(found)
}

/// Asks about each server that has an earlier version, and returns how many got a no.
fn roll_back(candidates: Vec<Candidate>, gatherer: &Gatherer<'_>) -> Result<usize, Failure> {
    let (context, mut asked, mut left) = (gatherer.context, 0, 0);
    for Candidate { mut server, .. } in candidates {
        let record = packages::record_of(&context.state, &server.id)?;
        let Some((current, Some(previous))) = record.map(|it| (it.current, it.previous)) else {
            continue;
        };
        asked += 1;
        server.mask(gatherer.scanner);
        let (label, version) = (server.label(), previous.lock.version().to_owned());
        say!("{label} runs {}.", visible(&current.lock.summary()));
        let changes = previous.lock.changes_since(&current.lock).join(", ");
        if !changes.is_empty() {
            say!("Going back changes {}.", visible(&changes));
        }
        if !(gatherer.terminal).confirm(&format!(
            "Go back to {}?",
            visible(&previous.lock.summary())
        ))? {
            left += 1;
            continue;
        }
        let scanner = gatherer.scanner;
        let report = |step: &str| {
            say!(
                "{QUIET}  {label}: {}{QUIET:#}",
                visible(&scanner.mask(step))
            )
        };
        let carried = upgrade::roll_back(&server, previous, gatherer.entries, &report)
            .map_err(|error| Failure::new(gatherer.explain(&error)))?;
        context.record(
            Kind::Approval,
            server.id_and_name(),
            "rolled_back",
            None,
            &[],
        );
        announce_switch(&label, &version, carried);
    }
    match asked {
        0 => Err(Failure::new("there is no earlier version to go back to")
            .hint("Only the version before the last upgrade is kept.")),
        _ => Ok(left),
    }
}
