//! `sunglasses check`.

use super::{Context, Failure, Outcome};

/// Check a project's configs against its lock, for CI
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Context) -> Outcome {
    Err(Failure::new("this command is not built yet"))
}
