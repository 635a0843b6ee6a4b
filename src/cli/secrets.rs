//! `sunglasses secrets`.

use super::{Context, Failure, Outcome};

/// Keep credentials out of the configs
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Context) -> Outcome {
    Err(Failure::new("this command is not built yet"))
}
