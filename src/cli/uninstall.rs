//! `sunglasses uninstall`.

use super::install::{Parts, Targets};
use super::{Context, Outcome};
use crate::install::Job;

/// Unwrap servers, putting their entries back as they were
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,

    /// Remove only the hooks, which --all does too
    #[arg(long, conflicts_with = "names", help_heading = None)]
    hooks: bool,

    /// With a missing or damaged record, backup or secret, still strip the wrapper's own words
    #[arg(long, help_heading = None)]
    force: bool,
}

const EXAMPLES: &str = "\
Examples:
  sunglasses uninstall github    its wrap in ./.mcp.json, or else in any client
  sunglasses uninstall --all     every wrap and hook, those in other projects too";

pub fn run(args: Args, context: &Context) -> Outcome {
    let job = Job::Unwrap {
        names: &args.targets.names,
        force: args.force,
    };
    let parts = match () {
        _ if args.hooks => Parts::Hooks,
        _ if args.targets.is_all() => Parts::Both,
        _ => Parts::Entries,
    };
    args.targets.run_on(parts, &job, context)
}
