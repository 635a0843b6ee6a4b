//! `sunglasses approve` and `sunglasses proxy approve`: a person reviews what a server offers.

mod choice;
mod descriptor;
mod diff;
mod findings;
mod gather;
mod known;
mod overview;
mod page;
mod reviewer;
mod schema;
mod screen;
mod wording;

use std::time::Duration;

use super::output::{CAUTION, COMMAND, GOOD};
use super::prompt::Terminal;
use super::selection::Selection;
use super::{Context, Failure, Outcome};
use crate::approval::{Review, Store};
use crate::text::count;
use choice::Choice;
use reviewer::Reviewer;

pub use gather::{entries, named};

/// Review a server's tools, or those of every server that waits
///
/// The server is started to see what it offers. An entry of a project's config is started only if
/// you name it or agree to it, and a disabled entry never is. This needs a terminal.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An entry's name, or the id in a refusal [default: all that wait]
    #[arg(value_name = "NAME|SERVER_ID")]
    server: Option<String>,

    /// Show this one capture, as a refusal names it, and start nothing
    #[arg(long, value_name = "SHA", requires = "server", value_parser = |text: &str| hex_digits(text, 64))]
    snapshot: Option<String>,

    #[command(flatten)]
    choice: Choice,

    /// How long a server may take to start and list its tools
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=3600))]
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
}

pub fn run(args: Args, context: &Context) -> Outcome {
    if args.server.is_none() && !args.choice.is_all() {
        return Err(Failure::usage("--only and --except need one server")
            .hint("Name it: sunglasses approve NAME --only TOOL"));
    }
    if let Some((server, snapshot)) = args.server.as_deref().zip(args.snapshot) {
        let server_id = hex_digits(server, 32)
            .map_err(|cause| Failure::usage(format!("--snapshot needs a server id: {cause}")))?;
        return run_on_capture(
            CaptureArgs {
                server_id,
                snapshot,
                choice: args.choice,
            },
            context,
        );
    }
    let terminal = Terminal::require()?;
    context.migrate()?;
    let entries = entries(&args.selection, context)?;
    let candidates = match &args.server {
        Some(server) => named(server, &entries, context)?,
        None => entries.waiting()?,
    };
    if candidates.is_empty() {
        say!(
            "Nothing waits for approval. To see every server: {COMMAND}{}{COMMAND:#}",
            context.suggest(&["list"])
        );
        return Ok(0);
    }
    let is_named = args.server.is_some();
    let scanner = entries.scanner()?;
    let gathered = gather::reviews(
        candidates,
        &scanner,
        is_named,
        Duration::from_secs(args.timeout),
        &terminal,
        context,
    )?;

    let needs_answer =
        |review: &Review| review.waits() || review.has_left_out() || !args.choice.except.is_empty();
    let (open, settled): (Vec<_>, Vec<_>) = gathered.reviews.into_iter().partition(needs_answer);
    let mut reviewer = Reviewer::new(&terminal, context, &entries, &scanner)?;
    for review in &settled {
        reviewer.show_first_sights(review)?;
        say!(
            "{GOOD}{} is approved{GOOD:#}, and offers nothing new.",
            review.server.label()
        );
    }
    let left = gathered.missed + open.len() - reviewer.decide_all(&open, &args.choice)?;
    if left == 0 {
        say!("Next: {COMMAND}{}{COMMAND:#}", context.suggest(&["doctor"]));
    } else if !is_named {
        say!(
            "\n{CAUTION}{} not approved.{CAUTION:#} Until then clients get a refusal.",
            count(left, "server")
        );
    }
    Ok(u8::from(left > 0))
}

pub fn run_on_capture(args: CaptureArgs, context: &Context) -> Outcome {
    let terminal = Terminal::require()?;
    let store = Store::new(&context.state);
    let found = store
        .server(&args.server_id)?
        .zip(store.capture(&args.server_id, &args.snapshot)?);
    let (mut server, capture) = found.ok_or_else(|| {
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
    server.mask(&scanner);
    let review = store.review(server, vec![capture], Vec::new(), Some(&scanner))?;
    let mut reviewer = Reviewer::new(&terminal, context, &entries, &scanner)?;
    Ok(u8::from(reviewer.decide_all(&[review], &args.choice)? == 0))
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
