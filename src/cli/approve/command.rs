//! The flags and the course of `approve`.

use std::time::Duration;

use super::choice::Choice;
use super::gather::{Gatherer, entries, named};
use super::reviewer::Reviewer;
use crate::approval::{Review, Store};
use crate::cli::context::Context;
use crate::cli::error::{Failure, Outcome};
use crate::cli::output::{CAUTION, COMMAND, GOOD};
use crate::cli::prompt::Terminal;
use crate::cli::selection::Selection;
use crate::launch::packages;
use crate::ops::approve::{Candidate, Goal};
use crate::text::{count, visible};

/// How many seconds a server may take to start, unless `--timeout` is given.
pub const TIMEOUT: u64 = 60;

/// Review a server's tools, or those of every server that waits
///
/// The server is started to see what it offers. An entry of a project's config is started only if
/// you name it or agree to it, and a disabled entry never is. At a first approval, a server that
/// npx, uvx or the like would fetch is installed and pinned. This needs a terminal.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An entry's name, or the id in a refusal [default: all that wait]
    #[arg(value_name = "NAME|SERVER_ID")]
    server: Option<String>,

    /// Show this one capture, as a refusal names it
    #[arg(long, value_name = "SHA", requires = "server", value_parser = |text: &str| hex_digits(text, 64))]
    snapshot: Option<String>,

    #[command(flatten)]
    choice: Choice,

    /// Leave the server to its runner, which may fetch other code at every start
    #[arg(long)]
    no_pin: bool,

    /// Review what the project's sunglasses.lock holds, and start nothing
    #[arg(long, conflicts_with_all = ["server", "only", "except", "no_pin", "Selection"])]
    pub lock: bool,

    /// How long a server may take to start and list its tools
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT, value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,

    #[command(flatten)]
    selection: Selection,
}

const EXAMPLES: &str = "\
Examples:
  sunglasses approve
  sunglasses approve github --except delete_repository";

/// Review one capture, as a refusal names it
#[derive(clap::Args)]
#[command(
    after_help = "Example: sunglasses proxy approve SERVER_ID --snapshot SHA, which is the same as without `proxy`."
)]
pub struct CaptureArgs {
    /// The server_id in the refusal
    #[arg(value_parser = |text: &str| hex_digits(text, 32))]
    server_id: String,

    /// The snapshot_sha256 in the refusal
    #[arg(long, value_name = "SHA", value_parser = |text: &str| hex_digits(text, 64))]
    snapshot: String,

    #[command(flatten)]
    choice: Choice,

    /// Leave the server to its runner, which may fetch other code at every start
    #[arg(long)]
    no_pin: bool,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    if args.server.is_none() && !args.choice.is_all() {
        return Err(Failure::usage("--only and --except need one server")
            .hint("Name it: sunglasses approve NAME --only TOOL"));
    }
    if let Some((server, snapshot)) = args.server.as_deref().zip(args.snapshot.clone()) {
        let server_id = hex_digits(server, 32)
            .map_err(|cause| Failure::usage(format!("--snapshot needs a server id: {cause}")))?;
        let capture = CaptureArgs {
            server_id,
            snapshot,
            choice: args.choice,
            no_pin: args.no_pin,
        };
        return review_capture(capture, args.timeout, context);
    }
    match review(&args, context)? {
        None => say!(
            "Nothing waits for approval. To see every server: {COMMAND}{}{COMMAND:#}",
            context.suggest(&["list"])
        ),
        Some(0) => say!("Next: {COMMAND}{}{COMMAND:#}", context.suggest(&["doctor"])),
        Some(_) => return Ok(1),
    }
    Ok(0)
}

/// Reviews every server of `selection` that waits, and returns how many are left unapproved.
pub fn review_waiting(selection: Selection, context: &Context) -> Result<usize, Failure> {
    let args = Args {
        server: None,
        snapshot: None,
        choice: Choice::default(),
        no_pin: false,
        lock: false,
        timeout: TIMEOUT,
        selection,
    };
    Ok(review(&args, context)?.unwrap_or(0))
}

/// Returns how many servers are left unapproved, or `None` if none waited.
fn review(args: &Args, context: &Context) -> Result<Option<usize>, Failure> {
    let terminal = Terminal::require()?;
    context.migrate()?;
    let entries = entries(&args.selection, context)?;
    let candidates = match &args.server {
        Some(server) => named(server, &entries, context)?,
        None => entries.waiting()?,
    };
    if candidates.is_empty() {
        return Ok(None);
    }
    let (is_named, scanner) = (args.server.is_some(), entries.scanner()?);
    for candidate in candidates.iter().filter(|_| is_named && args.no_pin) {
        offer_to_unpin(candidate, &terminal, context)?;
    }
    let gatherer = Gatherer {
        entries: &entries,
        scanner: &scanner,
        terminal: &terminal,
        context,
        timeout: Duration::from_secs(args.timeout),
    };
    let gathered = gatherer.reviews(candidates, is_named, goal(args.no_pin))?;

    let needs_answer =
        |review: &Review| review.waits() || review.has_left_out() || !args.choice.except.is_empty();
    let (open, settled): (Vec<_>, Vec<_>) = gathered.reviews.into_iter().partition(needs_answer);
    let mut reviewer = Reviewer::new(&terminal, context, &entries, &scanner)?;
    reviewer.terms = gathered.terms;
    for review in &settled {
        reviewer.show_first_sights(review)?;
        say!(
            "{GOOD}{} is approved{GOOD:#}, and offers nothing new.",
            review.server.label()
        );
    }
    let left = gathered.missed + open.len() - decide(&mut reviewer, &open, &args.choice)?;
    if left > 0 && !is_named {
        say!(
            "\n{CAUTION}{} not approved.{CAUTION:#} Until then clients get a refusal.",
            count(left, "server")
        );
    }
    Ok(Some(left))
}

pub fn run_on_capture(args: CaptureArgs, context: &Context) -> Outcome {
    review_capture(args, TIMEOUT, context)
}

/// Reviews one capture. Nothing is started, except the code that a first approval would pin.
fn review_capture(args: CaptureArgs, timeout: u64, context: &Context) -> Outcome {
    let terminal = Terminal::require()?;
    let store = Store::new(&context.state);
    let found = store
        .server(&args.server_id)?
        .zip(store.capture(&args.server_id, &args.snapshot)?);
    let (server, capture) = found.ok_or_else(|| {
        Failure::new(format!(
            "{} holds no such capture",
            context.state.root().display()
        ))
        .hint(format!(
            "Copy the whole command from the refusal, or review all that waits: {}",
            context.suggest(&["approve"])
        ))
    })?;
    // The capture has been read by now, which matters because migrating can rename it.
    context.migrate()?;
    let entries = entries(&Selection::default(), context)?;
    let scanner = entries.scanner()?;
    let gatherer = Gatherer {
        entries: &entries,
        scanner: &scanner,
        terminal: &terminal,
        context,
        timeout: Duration::from_secs(timeout),
    };
    let mut candidates = [Candidate::without_entry(server)];
    let (jobs, _) = gatherer.jobs(&mut candidates, true, goal(args.no_pin))?;
    let [Candidate { server, .. }] = candidates;
    let mut reviewer = Reviewer::new(&terminal, context, &entries, &scanner)?;
    let mut fresh = Vec::new();
    for (job, preview) in jobs.iter().zip(gatherer.preview(&jobs)) {
        let offers = preview.offers.and_then(Result::ok).unwrap_or_default();
        fresh.extend(offers.iter().flat_map(|(_, offer)| offer.items().cloned()));
        let terms = gatherer.terms(job, preview.code, !offers.is_empty());
        reviewer.terms.insert(server.id.clone(), terms);
    }
    let review = store.review(server, vec![capture], fresh, Some(&scanner))?;
    Ok(u8::from(
        decide(&mut reviewer, &[review], &args.choice)? == 0,
    ))
}

fn goal(no_pin: bool) -> Goal {
    if no_pin {
        Goal::ApproveUnpinned
    } else {
        Goal::Approve
    }
}

/// Asks about each review, and returns how many were approved.
fn decide(
    reviewer: &mut Reviewer<'_>,
    reviews: &[Review],
    choice: &Choice,
) -> Result<usize, Failure> {
    let approved = reviewer.decide_all(reviews, choice)?;
    if approved > 0 {
        say!("A running proxy picks this up at once; a client that gave up needs a restart.");
    }
    Ok(approved)
}

fn offer_to_unpin(
    candidate: &Candidate,
    terminal: &Terminal,
    context: &Context,
) -> Result<(), Failure> {
    let (server, state) = (&candidate.server, &context.state);
    let Some(pin) = packages::pin_of(state, &server.id)? else {
        return Ok(());
    };
    say!(
        "{} is pinned to {}.",
        server.label(),
        visible(&pin.lock.summary())
    );
    if terminal.confirm("Unpin it, so that its runner may fetch other code at every start?")? {
        let left = packages::unpin(state, &server.id)?;
        context.record(
            crate::receipt::Kind::Approval,
            server.id_and_name(),
            "unpinned",
            None,
            &[],
        );
        say!("Unpinned {}.", server.label());
        if let Some(folder) = left {
            say!(
                "The data that it kept in its package stays in {}.",
                context.show_path(&folder)
            );
        }
    }
    Ok(())
}

/// Such a word is safe in a file's name.
pub fn hex_digits(text: &str, length: usize) -> Result<String, String> {
    match text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Ok(text.to_ascii_lowercase()),
        false => Err(format!(
            "expected {length} hex digits, as the refusal gives them"
        )),
    }
}
