//! `sunglasses upgrade`.

use super::{Context, Failure, Outcome};

/// Move pinned servers to newer versions
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Context) -> Outcome {
    Err(Failure::new("this command is not built yet"))
}
