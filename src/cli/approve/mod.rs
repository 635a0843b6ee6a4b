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
use crate::approval::{Consent, Item, ItemKind, Review, Store};

use crate::receipt::Kind;
use crate::scan::Scanner;
use crate::text::{count, visible};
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

    let mut left = gathered.missed;
    for review in &gathered.reviews {
        let is_left_out = |item: &Item| {
            review
                .pins
                .as_ref()
                .is_some_and(|pins| pins.was_declined(item))
        };
        if !review.waits() && !review.unapproved().any(is_left_out) && args.choice.except.is_empty()
        {
            show_first_sights(review, &scanner, &terminal, context)?;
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
    let scanner = entries(&Selection::default(), context)?.scanner()?;
    server.mask(&scanner);
    let review = store.review(server, vec![capture], Vec::new(), Some(&scanner))?;
    Ok(u8::from(!decide(
        &review,
        &args.choice,
        &scanner,
        &terminal,
        context,
    )?))
}

/// Shows the words that were pinned without a review, because the approval is older than pins of
/// their kind. The server has not changed, so there is no question.
fn show_first_sights(
    review: &Review,
    scanner: &Scanner,
    terminal: &Terminal,
    context: &Context,
) -> Result<(), Failure> {
    let consent = Consent {
        approved: review.unapproved().collect(),
        ..Consent::default()
    };
    if !consent.approved.is_empty()
        && terminal.page(&screen::render(
            review,
            &consent,
            &[],
            scanner,
            terminal.width(),
        ))?
    {
        Store::new(&context.state).approve(review, &consent, now_ms())?;
        context.record(
            Kind::FirstSight,
            review.server.id_and_name(),
            "recorded_at_first_sight",
            None,
            &[],
        );
    }
    Ok(())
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
    let consent = choice.consent(review)?;
    let (approved, _) = store.all_pins()?;
    let lines = screen::render(review, &consent, &approved, scanner, terminal.width());
    let subject = subject(&consent, &label);
    if !(terminal.page(&lines)? && terminal.confirm(&format!("Approve {subject}?"))?) {
        say!("Not approved; nothing was recorded.");
        return Ok(false);
    }
    store.approve(review, &consent, now_ms())?;
    context.record(
        Kind::Approval,
        review.server.id_and_name(),
        "approved",
        None,
        &review.snapshots,
    );
    say!("{GOOD}Approved {label}.{GOOD:#} A running proxy picks this up at once.");
    say!("A client that has already given up on the server needs a restart.");
    Ok(true)
}

/// What the question is about, such as "the instructions and 2 tools of notes".
fn subject(consent: &Consent<'_>, label: &str) -> String {
    let kinds = consent.approved.chunk_by(|a, b| a.kind == b.kind);
    let mut parts: Vec<String> = kinds
        .map(|items| match items[0].kind {
            kind @ (ItemKind::ServerInfo | ItemKind::Instructions) => {
                format!("the {}", kind.noun())
            }
            kind => count(items.len(), kind.noun()),
        })
        .collect();
    match (parts.pop(), parts.join(", ")) {
        (None, _) => label.to_owned(),
        (Some(last), others) if others.is_empty() => format!("{last} of {label}"),
        (Some(last), others) => format!("{others} and {last} of {label}"),
    }
}

impl Choice {
    fn is_all(&self) -> bool {
        self.only.is_empty() && self.except.is_empty()
    }

    fn consent<'a>(&'a self, review: &'a Review) -> Result<Consent<'a>, Failure> {
        let tools = || review.of_kind(ItemKind::Tool);
        let mut named = self.only.iter().chain(&self.except);
        if let Some(unknown) = named.find(|name| tools().all(|tool| tool.name != **name)) {
            let names: Vec<_> = tools().map(|tool| visible(&tool.name)).collect();
            let cause = format!("{} has no tool {unknown:?}", review.server.label());
            return Err(Failure::usage(cause).hint(format!("It has: {}", names.join(", "))));
        }
        // What was left out stays out when something else is the reason for this review.
        let earlier = review.pins.as_ref().filter(|_| review.waits());
        let is_chosen = |item: &&Item| match self.only.is_empty() {
            _ if item.kind != ItemKind::Tool => true,
            true => {
                !self.except.contains(&item.name)
                    && !earlier.is_some_and(|pins| pins.was_declined(item))
            }
            false => self.only.contains(&item.name),
        };
        let (approved, declined) = review.unapproved().partition(is_chosen);
        Ok(Consent {
            approved,
            declined,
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
