//! `sunglasses install`, and what `uninstall` shares with it.

mod report;
mod targets;

use clap::builder::PossibleValuesParser;

use super::{Context, Outcome};
use crate::install::{Job, Request};
use crate::proxy_args::{HttpOptions, ProxyOptions};
pub use report::Page;
pub use targets::{Parts, Targets};

/// Wrap servers, so that their clients start them through the guard
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,

    /// Add the hooks that guard the clients' built-in tools; alone, it wraps nothing
    #[arg(long, help_heading = None)]
    hooks: bool,

    /// Write the bare name `sunglasses` as the command, for a file that is shared through git
    #[arg(long, help_heading = None)]
    portable: bool,

    /// Wrap URL entries too, which moves their sign-in from the client to Sunglasses
    #[arg(long, help_heading = None)]
    remote: bool,

    /// Take an option off entries that are wrapped already (repeatable)
    #[arg(long, value_name = "OPTION", value_delimiter = ',', help_heading = None)]
    #[arg(value_parser = PossibleValuesParser::new(Request::unsettable()))]
    unset: Vec<String>,

    /// Let this version replace a newer runtime
    #[arg(long, help_heading = None)]
    downgrade: bool,

    #[command(flatten)]
    options: ProxyOptions,

    #[command(flatten)]
    http: HttpOptions,
}

const EXAMPLES: &str = "\
Examples:
  sunglasses install --all --dry-run          see what would change
  sunglasses install --all                    every server of every client
  sunglasses install github                   one entry of ./.mcp.json
  sunglasses install --all --client cursor    one client's servers
  sunglasses install --hooks                  every client's built-in tools
  sunglasses install github --policy policy.json --enforce";

pub fn run(args: Args, context: &Context) -> Outcome {
    let mut request = Request {
        options: args.options,
        http: args.http,
        unset: args.unset,
        portable: args.portable,
        remote: args.remote,
        names_state_root: context.names_state_root,
        downgrade: args.downgrade,
    };
    for path in [&mut request.options.policy, &mut request.http.ca_file]
        .into_iter()
        .flatten()
    {
        *path = context.resolve(path)?;
    }
    let job = Job::Wrap {
        names: &args.targets.names,
        request: &request,
    };
    let parts = match args.hooks {
        false => Parts::Entries,
        true if args.targets.is_all() || !args.targets.names.is_empty() => Parts::Both,
        true => Parts::Hooks,
    };
    args.targets.run_on(parts, &job, context)
}
