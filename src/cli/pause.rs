//! `sunglasses pause` and `sunglasses resume`.

use std::time::Duration;

use super::approve::{entries, named};
use super::context::{Context, now_ms};
use super::error::{Failure, Outcome};
use super::output::{CAUTION, COMMAND, GOOD, local_time};
use super::prompt::Terminal;
use super::selection::Selection;
use crate::approval::{Pause, Server, Store};
use crate::policy::administrator_policy;
use crate::receipt::Kind;

const LONGEST: Duration = Duration::from_secs(24 * 3600);

/// Only log a server's credential rules and policy, for a while
///
/// The server still needs approval, and a masked value's placeholder is still kept from it. An
/// administrator's policy stays enforced. This needs a terminal, and no restart.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sunglasses pause github\n  sunglasses pause github --for 15m")]
pub struct PauseArgs {
    #[command(flatten)]
    target: ResumeArgs,

    /// How long, such as 15m or 2h; a day at most
    #[arg(long = "for", value_name = "TIME", default_value = "1h", value_parser = parse_time)]
    time: Duration,
}

/// End a server's pause now
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sunglasses resume github")]
pub struct ResumeArgs {
    /// An entry's name, or a server id
    #[arg(value_name = "NAME|SERVER_ID")]
    server: String,

    #[command(flatten)]
    selection: Selection,
}

pub fn pause(args: PauseArgs, context: &Context) -> Outcome {
    let terminal = Terminal::require()?;
    let servers = args.target.servers(context)?;
    // An older runtime would go on enforcing, whatever `list` said.
    context.migrate()?;
    for server in &servers {
        say!("{}: {}", server.label(), server.target);
    }
    say!(
        "{CAUTION}While it is paused, credentials pass both ways and the policy denies nothing.{CAUTION:#}"
    );
    if !matches!(administrator_policy(), Ok(None)) {
        say!("The administrator's policy stays enforced.");
    }
    let time = jiff::SignedDuration::try_from(args.time)?;
    if !terminal.confirm(&format!("Pause for {time:#}?"))? {
        say!("Not paused.");
        return Ok(1);
    }
    let since_ms = now_ms();
    let pause = Pause {
        since_ms,
        until_ms: since_ms + args.time.as_millis() as u64,
    };
    for server in &servers {
        Store::new(&context.state).set_pause(&server.id, Some(pause))?;
        context.record(Kind::Pause, server.id_and_name(), "paused", None, &[]);
    }
    let resume = context.suggest(&["resume", &args.target.server]);
    say!(
        "Paused until {}. To end it sooner: {COMMAND}{resume}{COMMAND:#}",
        local_time(pause.until_ms)
    );
    Ok(0)
}

pub fn resume(args: ResumeArgs, context: &Context) -> Outcome {
    let store = Store::new(&context.state);
    for server in args.servers(context)? {
        if store
            .pause(&server.id)
            .is_some_and(|pause| pause.holds_at(now_ms()))
        {
            store.set_pause(&server.id, None)?;
            context.record(Kind::Resume, server.id_and_name(), "resumed", None, &[]);
            say!("{GOOD}{} is guarded again.{GOOD:#}", server.label());
        } else {
            say!("{} is not paused.", server.label());
        }
    }
    Ok(0)
}

impl ResumeArgs {
    fn servers(&self, context: &Context) -> Result<Vec<Server>, Failure> {
        let entries = entries(&self.selection, context)?;
        let (found, scanner) = (named(&self.server, &entries, context)?, entries.scanner()?);
        let mut servers: Vec<Server> = found.into_iter().map(|found| found.server).collect();
        servers
            .iter_mut()
            .for_each(|server| _ = server.mask(&scanner));
        Ok(servers)
    }
}

fn parse_time(text: &str) -> Result<Duration, &'static str> {
    let day = jiff::SpanRelativeTo::days_are_24_hours();
    let time = text
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(day))
        .ok();
    let time = time.and_then(|time| Duration::try_from(time).ok());
    time.filter(|time| !time.is_zero() && *time <= LONGEST)
        .ok_or("expected a time of up to a day, such as 15m or 2h")
}
