//! `sunglasses uninstall`.

use super::install::Targets;
use super::{Context, Outcome};
use crate::install::Job;

/// Unwrap servers, putting their entries back as they were
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,

    /// With a missing or damaged record, backup or secret, still strip the wrapper's own words
    #[arg(long, help_heading = None)]
    force: bool,
}

const EXAMPLES: &str = "\
Examples:
  sunglasses uninstall github    its wrap in ./.mcp.json, or else in any client
  sunglasses uninstall --all     every wrap, those in other projects too";

pub fn run(args: Args, context: &Context) -> Outcome {
    let job = Job::Unwrap {
        names: &args.targets.names,
        force: args.force,
    };
    args.targets.run(&job, context)
}
