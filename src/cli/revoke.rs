//! `sunglasses revoke`: takes an approval back. That only ever closes the gate, so it needs no
//! terminal and can be scripted.

use super::approve::{entries, named};
use super::output::{COMMAND, caution};
use super::selection::Selection;
use super::{Context, Failure, Outcome};
use crate::approval::{Server, Store};
use crate::receipt::Kind;
use crate::text::visible;

/// Take back a server's approval, or that of some of its tools
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sunglasses revoke github\n  sunglasses revoke github --tool delete_repository"
)]
pub struct Args {
    /// An entry's name, or a server id
    #[arg(value_name = "NAME|SERVER_ID", required_unless_present = "all")]
    server: Option<String>,

    /// Take back every approval
    #[arg(long, conflicts_with_all = ["server", "tools", "Selection"])]
    all: bool,

    /// Take back only these tools
    #[arg(long = "tool", value_name = "TOOL", value_delimiter = ',')]
    tools: Vec<String>,

    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    // Closing the gate must work even if the rest of the state cannot be brought up to date.
    context.try_to_migrate(false);
    let store = Store::new(&context.state);
    let (approved, unreadable) = store.all_pins()?;
    let mut servers: Vec<Server> = approved.into_iter().map(|pins| pins.server).collect();
    if let Some(name) = &args.server {
        // What was approved under this name goes too, even if the entry has changed since.
        servers.retain(|server| {
            server.id.eq_ignore_ascii_case(name)
                || (args.selection.is_empty() && server.name.as_ref() == Some(name))
        });
        match entries(&args.selection, context).and_then(|entries| named(name, &entries, context)) {
            Ok(found) => servers.extend(found.into_iter().map(|candidate| candidate.server)),
            Err(failure) if servers.is_empty() => return Err(failure),
            Err(_) => {}
        }
    }
    if args.all {
        unreadable.iter().for_each(caution);
    }
    let mut revoked = false;
    for server in &servers {
        if store.revoke(&server.id, &args.tools)? {
            revoked = true;
            let tools = (!args.tools.is_empty()).then(|| args.tools.join(", "));
            context.record(
                Kind::Revocation,
                server.id_and_name(),
                "revoked",
                tools.as_deref(),
                &[],
            );
            let what = tools.map_or_else(String::new, |tools| format!("{} of ", visible(&tools)));
            say!("Revoked {what}{} ({}).", server.label(), server.id);
        }
    }
    if !revoked {
        return Err(
            Failure::new("there is no such approval to take back").hint(format!(
                "To see what is approved: {}",
                context.suggest(&["list"])
            )),
        );
    }
    let again: Vec<&str> = ["approve"]
        .into_iter()
        .chain(args.server.as_deref())
        .collect();
    say!(
        "A running proxy picks this up at once. To review again: {COMMAND}{}{COMMAND:#}",
        context.suggest(&again)
    );
    Ok(0)
}
