//! `sunglasses lock`.

use super::{Context, Failure, Outcome};

/// Write the project's approvals to sunglasses.lock
#[derive(clap::Args)]
pub struct Args {}

pub fn approve(_: &Context) -> Outcome {
    Err(Failure::new("this command is not built yet"))
}

pub fn run(_: Args, _: &Context) -> Outcome {
    Err(Failure::new("this command is not built yet"))
}
