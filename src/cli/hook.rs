//! `sunglasses hook`: what a client runs around each call of a built-in tool.

use std::time::Duration;

use super::{Context, Failure, Outcome};
use crate::hook::{answer, read_event};
use crate::install::hooks::HookArgs;

/// Clients give the hook 30 seconds, and most then run the tool unchecked.
const PATIENCE: Duration = Duration::from_secs(20);
/// The exit code that every client takes for a denial, if a reason is on stderr.
const DENY: u8 = 2;

/// Check one event of a client's built-in tools; this is what installed hooks run
///
/// It reads the event on stdin. A clean call prints nothing. Any fault exits with 2, which denies.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sunglasses hook --client claude-code < event.json")]
pub struct Args {
    #[command(flatten)]
    hook: HookArgs,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    // A panic's own message could quote the text that was being checked.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string);
        give_up(&format!("it has a bug at {}", place.unwrap_or_default()))
    }));
    std::thread::Builder::new().spawn(|| {
        std::thread::sleep(PATIENCE);
        give_up("it has taken too long")
    })?;
    let Context { host, state, .. } = context;
    let event = read_event(std::io::stdin());
    match event.and_then(|event| answer(&event, &args.hook, host, state, &context.commands())) {
        Ok(Some(answer)) => say!("{answer}"),
        Ok(None) => {}
        Err(error) => return Err(unchecked(error)),
    }
    Ok(0)
}

fn unchecked(cause: impl std::fmt::Display) -> Failure {
    Failure::new(cause).hint("The call or its output was not checked, so it is denied.")
}

fn give_up(cause: &str) -> ! {
    warn!(
        "SUNGLASSES hook failed — {cause}. The call or its output was not checked, so it is denied."
    );
    std::process::exit(DENY.into())
}
