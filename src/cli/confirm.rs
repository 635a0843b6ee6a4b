//! `sunglasses confirm`: a person lets one call through that the policy asks about.

use super::approve::hex_digits;
use super::context::{Context, now_ms};
use super::error::{Failure, Outcome};
use super::output::{GOOD, filling, local_time};
use super::prompt::Terminal;
use crate::approval::{CONFIRMATION_LIFE, FINGERPRINT_DIGITS, Store};
use crate::receipt::Kind;
use crate::text::visible;

/// Let one call through that a policy has a person confirm
///
/// It shows the server, the tool and the arguments. After a yes, that same call passes once within
/// ten minutes. This needs a terminal.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sunglasses confirm 7d0c41b2e95a83f6c1d47e20")]
pub struct Args {
    /// The confirmation_id in the refusal
    #[arg(value_parser = |text: &str| hex_digits(text, FINGERPRINT_DIGITS))]
    id: String,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let (terminal, store) = (Terminal::require()?, Store::new(&context.state));
    let call = store.unconfirmed_call(&args.id, now_ms()).ok_or_else(|| {
        Failure::new(format!("no call waits for the confirmation {}", args.id))
            .hint("Make the call again, and copy the command from its refusal.")
    })?;
    let mut lines = vec![
        format!("Server     {}: {}", call.server.label(), call.server.target),
        format!("Tool       {}", visible(&call.tool)),
        format!("Refused    {}", local_time(call.refused_at_ms)),
        "Arguments".to_owned(),
    ];
    // The text is shown as it was sent, since parsing it could round a number.
    let options = filling(terminal.width())
        .initial_indent("  │ ")
        .subsequent_indent("  │ ");
    lines.extend(
        textwrap::wrap(&visible(&call.arguments), options)
            .into_iter()
            .map(String::from),
    );
    if !(terminal.page(&lines)? && terminal.confirm("Allow this one call?")?) {
        say!("Not confirmed; nothing was recorded.");
        return Ok(1);
    }
    store.confirm(&args.id, now_ms())?;
    context.record(
        Kind::Allowance,
        call.server.id_and_name(),
        "confirmed",
        Some(&call.tool),
        &[],
    );
    say!(
        "{GOOD}Confirmed.{GOOD:#} Have the same call made again within {} minutes.",
        CONFIRMATION_LIFE.as_secs() / 60
    );
    Ok(0)
}
