//! `sunglasses confine`.

use super::{Context, Failure, Outcome};

/// Limit the files and the network that a server can reach
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Context) -> Outcome {
    Err(Failure::new("this command is not built yet"))
}
