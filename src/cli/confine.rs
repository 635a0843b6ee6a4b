//! `sunglasses confine`.

use std::path::PathBuf;

use super::approve::{entries, named};
use super::output::{CAUTION, COMMAND, GOOD};
use super::prompt::Terminal;
use super::selection::Selection;
use super::{Context, Failure, Outcome};
use crate::approval::Server;
use crate::ops::confine::{Change, ConfineError, Planned, plan};
use crate::proxy_args::Launch;
use crate::receipt::Kind;
use crate::text::visible;

/// Limit the files and the network that a server can reach
///
/// A confined server can read the system and its own code, and gets a private home. It can also use
/// the paths that its entry names, and those that you grant. Grants add up, and apply from the
/// server's next start. Whatever widens its access needs a terminal.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An entry's name, or a server id
    #[arg(value_name = "NAME|SERVER_ID")]
    server: String,

    /// Let it read this file or folder (repeatable)
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,

    /// Let it read and write this file or folder, or use this socket (repeatable)
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,

    /// Take a grant back (repeatable)
    #[arg(long, value_name = "PATH")]
    revoke: Vec<PathBuf>,

    /// Close the network, loopback included
    #[arg(long)]
    no_network: bool,

    /// Open the network again
    #[arg(long, conflicts_with = "no_network")]
    network: bool,

    /// Run it unconfined, and forget its grants
    #[arg(long, conflicts_with_all = ["read", "write", "revoke", "no_network", "network"])]
    off: bool,

    #[command(flatten)]
    selection: Selection,
}

const EXAMPLES: &str = "\
Examples:
  sunglasses confine files --no-network
  sunglasses confine aws --read ~/.aws --write ~/reports
  sunglasses confine files --off";

pub fn run(args: Args, context: &Context) -> Outcome {
    let resolve = |paths: &[PathBuf]| -> Result<_, Failure> {
        paths.iter().map(|path| context.resolve(path)).collect()
    };
    let change = Change {
        read: resolve(&args.read)?,
        write: resolve(&args.write)?,
        revoke: resolve(&args.revoke)?,
        network: (args.network || args.no_network).then_some(args.network),
        off: args.off,
    };
    let mut entries = entries(&args.selection, context)?;
    let scanner = entries.scanner()?;
    // A hint names a server by its id, and a server that fails to start has left no capture.
    let has_id = |launch: &Launch| Server::of(launch).id.eq_ignore_ascii_case(&args.server);
    let mut name = args.server.clone();
    if let Some(launch) = entries.launches.iter().find(|launch| has_id(launch)) {
        name.clone_from(&launch.name);
        entries.launches.retain(has_id);
    }
    let found = named(&name, &entries, context)?;
    let mut code = 0;
    // One name can stand for several servers, and a failure of one must not skip the others.
    for mut candidate in found {
        candidate.server.mask(&scanner);
        let (server, launch) = (&candidate.server, candidate.launch.as_ref());
        let outcome = plan(&change, server, launch, &context.host, &context.state)
            .map_err(|error| explain(error, server))
            .and_then(|planned| apply(&planned, server, &args, context));
        code = code.max(outcome.unwrap_or_else(|failure| {
            failure.report("confine");
            1
        }));
    }
    Ok(code)
}

fn explain(error: ConfineError, server: &Server) -> Failure {
    match error {
        ConfineError::Unavailable(reason) => {
            Failure::new(format!("{} cannot be confined: {reason}", server.label()))
        }
        other => other.into(),
    }
}

fn apply(planned: &Planned, server: &Server, args: &Args, context: &Context) -> Outcome {
    let terminal = planned.widens.then(Terminal::require).transpose()?;
    say!("{}: {}", server.label(), server.target);
    say!("{}", visible(&planned.reach));
    for path in &planned.split {
        let path = context.show_path(path);
        say!("{path} holds protected files, so nothing can be added or renamed directly in it.");
    }
    for path in &planned.closed {
        let grant = ["confine", &args.server, "--read", &path.to_string_lossy()];
        say!(
            "Its entry names {}, which stays closed unless you grant it: {COMMAND}{}{COMMAND:#}",
            context.show_path(path),
            context.suggest(&grant)
        );
    }
    for path in &planned.opened {
        let path = context.show_path(path);
        say!(
            "{CAUTION}{path} is normally kept closed, because it can hold credentials.{CAUTION:#}"
        );
    }
    if let Some(terminal) = &terminal
        && !terminal.confirm("Allow this?")?
    {
        say!("Nothing was changed.");
        return Ok(1);
    }
    planned.save(&server.id, &context.host, &context.state)?;
    if planned.widens {
        let reason = if args.off {
            "unconfined"
        } else {
            "access_granted"
        };
        context.record(Kind::Allowance, server.id_and_name(), reason, None, &[]);
    }
    match args.off {
        true => say!("{} is not confined, from its next start.", server.label()),
        false => say!(
            "{GOOD}{} is confined{GOOD:#} from its next start.",
            server.label()
        ),
    }
    Ok(0)
}
