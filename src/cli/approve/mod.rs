//! `sunglasses approve` and `sunglasses proxy approve`: a person reviews what a server offers.

mod descriptor;
mod gather;
mod screen;

use std::time::Duration;

use super::context::now_ms;
use super::output::{CAUTION, COMMAND, GOOD};
use super::prompt::Terminal;
use super::selection::Selection;
use super::{Context, Failure, Outcome};
use crate::approval::{Review, Store, Tool, Verdict};
use crate::proxy_args::Launch;
use crate::receipt::Kind;
use crate::scan::Scanner;
use crate::text::{count, visible};
pub use gather::named;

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
    after_help = "Example: the message of an APPROVAL_REQUIRED refusal ends with this command, filled in."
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

/// Which tools a yes covers.
#[derive(clap::Args)]
struct Choice {
    /// Approve only these of the tools that wait
    #[arg(
        long,
        value_name = "TOOL",
        value_delimiter = ',',
        conflicts_with = "except"
    )]
    only: Vec<String>,

    /// Approve all tools but these
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    except: Vec<String>,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    if args.server.is_none() && !args.choice.is_all() {
        return Err(Failure::usage("--only and --except need one server")
            .hint("Name it: sunglasses approve NAME --only TOOL"));
    }
    let terminal = Terminal::require()?;
    let candidates = match &args.server {
        Some(server) => named(server, &args.selection, context)?,
        None => gather::waiting(&args.selection, context)?,
    };
    if candidates.is_empty() {
        say!(
            "Nothing waits for approval. To see every server: {COMMAND}{}{COMMAND:#}",
            context.suggest(&["list"])
        );
        return Ok(0);
    }
    let is_named = args.server.is_some();
    let scanner = scanner(&args.selection, context)?;
    let gathered = gather::reviews(
        candidates,
        &scanner,
        is_named,
        Duration::from_secs(args.timeout),
        &terminal,
        context,
    )?;

    let mut left = gathered.missed;
    for review in &gathered.reviews {
        let is_settled =
            review.pins.is_some() && review.unapproved_tools().next().is_none() && !review.waits();
        if is_settled && args.choice.except.is_empty() {
            say!(
                "{GOOD}{} is approved{GOOD:#}, and offers nothing new.",
                review.server.label()
            );
        } else if !decide(review, &args.choice, &scanner, &terminal, context)? {
            left += 1;
        }
    }
    if left == 0 {
        say!(
            "\nNext: {COMMAND}{}{COMMAND:#}",
            context.suggest(&["doctor"])
        );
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
    let approved = decide(
        &store.review(server, vec![capture])?,
        &args.choice,
        &scanner(&Selection::default(), context)?,
        &terminal,
        context,
    )?;
    Ok(u8::from(!approved))
}

/// The rules that a proxy has, with the secrets of the entries, which a server may quote.
fn scanner(selection: &Selection, context: &Context) -> Result<Scanner, Failure> {
    let launches = selection.launches(context)?;
    let variables = context
        .host
        .variables()
        .chain(launches.iter().flat_map(Launch::variables));
    Ok(crate::scan::load(&context.state)?.with_environment(variables))
}

/// Shows a review, asks, and records exactly what was shown. Says whether the answer was yes.
fn decide(
    review: &Review,
    choice: &Choice,
    scanner: &Scanner,
    terminal: &Terminal,
    context: &Context,
) -> Result<bool, Failure> {
    let (store, label) = (Store::new(&context.state), review.server.label());
    let verdict = choice.verdict(review)?;
    let (approved, _) = store.all_pins()?;
    let lines = screen::render(review, &verdict, &approved, scanner, terminal.width());
    let subject = match (verdict.approved.len(), verdict.instructions.is_empty()) {
        (0, true) => label.clone(),
        (0, false) => format!("the instructions of {label}"),
        (tools, true) => format!("{} of {label}", count(tools, "tool")),
        (tools, false) => format!("the instructions and {} of {label}", count(tools, "tool")),
    };
    if !(terminal.page(&lines)? && terminal.confirm(&format!("Approve {subject}?"))?) {
        say!("Not approved; nothing was recorded.");
        return Ok(false);
    }
    store.approve(&review.server, &verdict, now_ms())?;
    context.record(
        Kind::Approval,
        &review.server,
        "approved",
        None,
        &review.snapshots,
    );
    say!("{GOOD}Approved {label}.{GOOD:#} A running proxy picks this up at once.");
    say!("A client that has already given up on the server needs a restart.");
    Ok(true)
}

impl Choice {
    fn is_all(&self) -> bool {
        self.only.is_empty() && self.except.is_empty()
    }

    fn verdict<'a>(&'a self, review: &'a Review) -> Result<Verdict<'a>, Failure> {
        if let Some(unknown) = self
            .only
            .iter()
            .chain(&self.except)
            .find(|name| review.tools.iter().all(|tool| tool.name != **name))
        {
            let names: Vec<_> = review
                .tools
                .iter()
                .map(|tool| visible(&tool.name))
                .collect();
            let cause = format!("{} has no tool {unknown:?}", review.server.label());
            return Err(Failure::usage(cause).hint(format!("It has: {}", names.join(", "))));
        }
        // What was left out stays out when something else is the reason for this review.
        let stays_out = |tool: &Tool| {
            review.waits()
                && review
                    .pins
                    .as_ref()
                    .is_some_and(|pins| pins.was_declined(&tool.sha256))
        };
        let is_chosen = |tool: &&Tool| match self.only.is_empty() {
            true => !self.except.contains(&tool.name) && !stays_out(tool),
            false => self.only.contains(&tool.name),
        };
        let (approved, declined) = review.unapproved_tools().partition(is_chosen);
        Ok(Verdict {
            approved,
            declined,
            instructions: review.unapproved_instructions().collect(),
            withdrawn: &self.except,
        })
    }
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
