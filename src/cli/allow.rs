//! `sunglasses allow`: shows what was withheld, and lets false alarms through.

use serde_json::json;

use super::approve::hex_digits;
use super::context::Context;
use super::error::{Failure, Outcome};
use super::output::{self, COMMAND, GOOD, HEADING, QUIET, local_time};
use super::prompt::Terminal;
use crate::approval::{EVERY_SERVER, FINGERPRINT_DIGITS, Server, Store};
use crate::ops::allow::{Choice, Known, set_allowed};
use crate::receipt::Kind;
use crate::text::{count, visible};

/// How many recent messages are shown, and how many values of each.
const SHOWN_MESSAGES: usize = 10;
const SHOWN_VALUES: usize = 5;

/// Show what was withheld or masked, or let a false alarm through
///
/// A refusal gives a fingerprint that stands for all its values, never a value. Letting one through
/// needs a terminal.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The fingerprint in a refusal [default: show what was recently withheld]
    #[arg(value_name = "FINGERPRINT", value_parser = |text: &str| hex_digits(text, FINGERPRINT_DIGITS))]
    fingerprints: Vec<String>,

    /// Let the values through for every server, and not only for the one that they were seen on
    #[arg(long, requires = "fingerprints")]
    all_servers: bool,

    /// Withhold the values again
    #[arg(long, visible_alias = "revoke", requires = "fingerprints")]
    remove: bool,

    /// Show the values that are let through
    #[arg(long, conflicts_with_all = ["fingerprints", "remove", "all_servers"])]
    list: bool,

    /// Print the list as JSON
    #[arg(long, requires = "list", conflicts_with = "fingerprints")]
    json: bool,
}

const EXAMPLES: &str = "\
Examples:
  sunglasses allow
  sunglasses allow 34e69a364b626c9385c698ec
  sunglasses allow --list
  sunglasses allow --remove 34e69a364b626c9385c698ec";

pub fn run(args: Args, context: &Context) -> Outcome {
    let store = Store::new(&context.state);
    if args.list {
        return list(&Known::load(&store)?, args.json, context);
    }
    if args.fingerprints.is_empty() {
        show_recent(&Known::load(&store)?, context);
        return Ok(0);
    }
    let terminal = (!args.remove).then(Terminal::require).transpose()?;
    context.try_to_migrate(false);
    let (known, mut choices) = (Known::load(&store)?, Vec::new());
    for fingerprint in &args.fingerprints {
        let found = known.find(fingerprint);
        if found.is_empty() {
            return Err(not_recent(fingerprint));
        }
        choices.extend(found);
    }
    let Some(terminal) = terminal else {
        return remove(&choices, &known, &store, context);
    };
    let mut lines: Vec<String> = choices.iter().flat_map(describe).collect();
    lines.push(
        "If any of this is a real credential, the server and the model will both get to see it."
            .to_owned(),
    );
    if args.all_servers {
        let everywhere = |choice: &Choice<'_>| not_recent(&choice.allowance.fingerprint);
        let shared = choices
            .iter()
            .map(|choice| choice.on_every_server().ok_or_else(|| everywhere(choice)));
        choices = shared.collect::<Result<_, _>>()?;
    } else {
        lines.push(format!("{QUIET}To allow it for every server, answer no and run this again with --all-servers.{QUIET:#}"));
    }
    let mut servers: Vec<String> = choices.iter().map(|choice| label(choice.server)).collect();
    servers.dedup();
    let values = if choices.len() == 1 {
        "this one value".to_owned()
    } else {
        format!("these {} values", choices.len())
    };
    if !(terminal.page(&lines)?
        && terminal.confirm(&format!("Let {values} through for {}?", servers.join(", ")))?)
    {
        say!("Not allowed; nothing was recorded.");
        return Ok(1);
    }
    set_allowed(&store, &choices, true)?;
    record(Kind::Allowance, "allowed", &choices, context);
    let undo = ["allow", "--remove"]
        .into_iter()
        .chain(args.fingerprints.iter().map(String::as_str));
    say!(
        "{GOOD}Allowed.{GOOD:#} To take it back: {COMMAND}{}{COMMAND:#}",
        context.suggest(&Vec::from_iter(undo))
    );
    Ok(0)
}

fn not_recent(fingerprint: &str) -> Failure {
    Failure::new(format!(
        "no recent refusal has the fingerprint {fingerprint}"
    ))
    .hint("Make the call again, and copy the command from its refusal.")
}

/// Takes back whichever allowances let the values through: for their server, or for all.
fn remove(choices: &[Choice<'_>], known: &Known, store: &Store, context: &Context) -> Outcome {
    let shared: Vec<_> = choices.iter().filter_map(Choice::on_every_server).collect();
    let is_named = |allowed: &Choice<'_>| {
        choices
            .iter()
            .chain(&shared)
            .any(|named| named.allowance.fingerprint == allowed.allowance.fingerprint)
    };
    let removed: Vec<_> = known.allowed().filter(is_named).collect();
    if removed.is_empty() {
        return Err(Failure::new(
            "that is not let through, so there is nothing to take back",
        ));
    }
    set_allowed(store, &removed, false)?;
    record(Kind::Revocation, "allowance_removed", &removed, context);
    for Choice {
        server, allowance, ..
    } in &removed
    {
        say!(
            "{} is withheld again from {}.",
            allowance.fingerprint,
            label(*server)
        );
    }
    Ok(0)
}

/// One receipt for each server.
fn record(kind: Kind, reason: &str, choices: &[Choice<'_>], context: &Context) {
    for group in choices.chunk_by(|a, b| a.server == b.server) {
        let server = group[0]
            .server
            .map_or((EVERY_SERVER, None), Server::id_and_name);
        context.record(
            kind,
            server,
            reason,
            group[0].allowance.tool.as_deref(),
            &[],
        );
    }
}

fn show_recent(known: &Known, context: &Context) {
    let waiting = known.waiting();
    for (server, message) in waiting.iter().take(SHOWN_MESSAGES) {
        let place = [&message.tool, &message.file]
            .into_iter()
            .flatten()
            .map(|text| format!(", {}", visible(text)));
        say!(
            "{HEADING}{}{HEADING:#}  {}  {}{}",
            message.fingerprint,
            local_time(message.seen_at_ms),
            server.label(),
            place.collect::<String>()
        );
        for value in message.values.iter().take(SHOWN_VALUES) {
            say!("  {}", visible(&value.description()));
        }
        if let Some(more @ 1..) = message.values.len().checked_sub(SHOWN_VALUES) {
            say!("  and {}", count(more, "more value"));
        }
    }
    match waiting.is_empty() {
        true => say!("Nothing was withheld recently."),
        false => say!(
            "\nTo let a false alarm through: {COMMAND}{}{COMMAND:#}",
            context.suggest(&["allow", "FINGERPRINT"])
        ),
    }
}

fn list(known: &Known, json: bool, context: &Context) -> Outcome {
    let allowed: Vec<_> = known.allowed().collect();
    if json {
        let row = |Choice {
                       server, allowance, ..
                   }: &Choice<'_>| {
            json!({
                "fingerprint": allowance.fingerprint,
                "server": server.and_then(|server| server.name.as_ref()),
                "server_id": server.map_or(EVERY_SERVER, |server| &server.id),
                "rule_id": allowance.rule_id,
                "tool": allowance.tool,
                "path": allowance.path,
            })
        };
        output::json(&json!({"allowances": allowed.iter().map(row).collect::<Vec<_>>()}))?;
    } else if allowed.is_empty() {
        say!("No value is let through.");
    } else {
        allowed
            .iter()
            .flat_map(describe)
            .for_each(|line| say!("{line}"));
        say!(
            "To take one back: {COMMAND}{}{COMMAND:#}",
            context.suggest(&["allow", "--remove", "FINGERPRINT"])
        );
    }
    Ok(0)
}

fn describe(
    Choice {
        server,
        allowance,
        seen,
    }: &Choice<'_>,
) -> Vec<String> {
    let tool = allowance
        .tool
        .as_ref()
        .map_or_else(String::new, |tool| format!(" of the tool {tool}"));
    let facts = [
        ("What", seen.map(|(_, value)| value.description())),
        ("File", seen.and_then(|(message, _)| message.file.clone())),
        (
            "Server",
            Some(server.map_or_else(
                || label(None),
                |server| format!("{}: {}", server.label(), server.target),
            )),
        ),
        ("Rule", Some(allowance.rule_id.clone())),
        ("Place", Some(format!("{}{tool}", allowance.path))),
        ("Seen", Some(local_time(allowance.seen_at_ms))),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(label, text)| Some(format!("  {label:<8}{}", visible(&text?))));
    let heading = format!("{HEADING}{}{HEADING:#}", visible(&allowance.fingerprint));
    [heading]
        .into_iter()
        .chain(facts)
        .chain([String::new()])
        .collect()
}

fn label(server: Option<&Server>) -> String {
    server.map_or_else(|| "every server".to_owned(), Server::label)
}
