//! `sunglasses allow`: lets one false alarm through, for one server.

use serde_json::json;

use super::approve::hex_digits;
use super::output::{self, COMMAND, GOOD, HEADING};
use super::prompt::Terminal;
use super::{Context, Failure, Outcome};
use crate::approval::{Allowances, Store, WithheldValue};
use crate::receipt::Kind;
use crate::text::visible;

/// Let one withheld value through, for one server
///
/// A refusal gives the value's fingerprint, never the value. This needs a terminal.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The fingerprint in the refusal
    #[arg(value_name = "FINGERPRINT", required_unless_present = "list", value_parser = |text: &str| hex_digits(text, WithheldValue::FINGERPRINT_DIGITS))]
    fingerprints: Vec<String>,

    /// Withhold the value again
    #[arg(long, visible_alias = "revoke")]
    remove: bool,

    /// Show the values that are let through
    #[arg(long, conflicts_with_all = ["fingerprints", "remove"])]
    list: bool,

    /// Print the list as JSON
    #[arg(long, requires = "list", conflicts_with = "fingerprints")]
    json: bool,
}

const EXAMPLES: &str = "\
Examples:
  sunglasses allow 34e69a364b626c9385c698ec
  sunglasses allow --list
  sunglasses allow --remove 34e69a364b626c9385c698ec";

pub fn run(args: Args, context: &Context) -> Outcome {
    let store = Store::new(&context.state);
    let all = store.all_allowances()?;
    if args.list {
        return list(&all, args.json, context);
    }
    let terminal = (!args.remove).then(Terminal::require).transpose()?;
    let mut declined = false;
    for fingerprint in &args.fingerprints {
        let found = all
            .iter()
            .find_map(|allowances| Some((allowances, allowances.find(fingerprint)?)));
        let (allowances, alarm) = found.ok_or_else(|| {
            Failure::new(format!(
                "no recent refusal has the fingerprint {fingerprint}"
            ))
            .hint("Make the call again, and copy the command from its refusal.")
        })?;
        let (server, label) = (&allowances.server, allowances.server.label());
        match &terminal {
            None if !allowances.allows(fingerprint) => {
                return Err(Failure::new(format!(
                    "{fingerprint} is not let through, so there is nothing to take back"
                )));
            }
            None => {
                store.set_allowed(server, alarm, false)?;
                context.record(
                    Kind::Revocation,
                    server,
                    "allowance_removed",
                    alarm.tool.as_deref(),
                    &[],
                );
                say!("{fingerprint} is withheld again from {label}.");
            }
            Some(terminal) => {
                describe(allowances, alarm);
                say!(
                    "If this is a real credential, the server and the model will both get to see it."
                );
                if !terminal.confirm(&format!("Let this one value through for {label}?"))? {
                    say!("Not allowed; nothing was recorded.");
                    declined = true;
                    continue;
                }
                store.set_allowed(server, alarm, true)?;
                context.record(
                    Kind::Allowance,
                    server,
                    "allowed",
                    alarm.tool.as_deref(),
                    &[],
                );
                say!(
                    "{GOOD}Allowed.{GOOD:#} To take it back: {COMMAND}{}{COMMAND:#}",
                    context.suggest(&["allow", "--remove", fingerprint])
                );
            }
        }
    }
    Ok(u8::from(declined))
}

fn list(all: &[Allowances], json: bool, context: &Context) -> Outcome {
    let allowed: Vec<_> = all
        .iter()
        .flat_map(|allowances| {
            allowances
                .allowed
                .iter()
                .map(move |alarm| (allowances, alarm))
        })
        .collect();
    if json {
        let row = |(Allowances { server, .. }, alarm): &(&Allowances, &WithheldValue)| {
            let WithheldValue {
                fingerprint,
                rule_id,
                path,
                tool,
                ..
            } = alarm;
            json!({"fingerprint": fingerprint, "server": server.name, "server_id": server.id, "rule_id": rule_id, "tool": tool, "path": path})
        };
        output::json(&json!({"allowances": allowed.iter().map(row).collect::<Vec<_>>()}))?;
    } else if allowed.is_empty() {
        say!("No value is let through.");
    } else {
        allowed
            .iter()
            .for_each(|(allowances, alarm)| describe(allowances, alarm));
        say!(
            "To take one back: {COMMAND}{}{COMMAND:#}",
            context.suggest(&["allow", "--remove", "FINGERPRINT"])
        );
    }
    Ok(0)
}

fn describe(Allowances { server, .. }: &Allowances, alarm: &WithheldValue) {
    say!("{HEADING}{}{HEADING:#}", visible(&alarm.fingerprint));
    say!("  Server  {}: {}", server.label(), server.target);
    say!("  Rule    {}", visible(&alarm.rule_id));
    let tool = alarm
        .tool
        .as_ref()
        .map_or_else(String::new, |tool| format!(" of the tool {tool}"));
    say!("  Place   {}", visible(&format!("{}{tool}", alarm.path)));
    if let Ok(time) = jiff::Timestamp::from_millisecond(alarm.seen_at_ms as i64) {
        say!(
            "  Seen    {}",
            time.to_zoned_datetime(jiff::tz::TimeZone::system())
                .strftime("%F %T")
        );
    }
    say!();
}
