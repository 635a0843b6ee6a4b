//! `sunglasses approve` and `sunglasses proxy approve`: a person reviews what a server offers.

mod choice;
mod command;
mod descriptor;
mod diff;
mod findings;
mod gather;
mod known;
mod overview;
mod page;
mod reviewer;
mod schema;
mod screen;
mod together;
mod upgrade;
mod wording;

pub use command::{Args, CaptureArgs, TIMEOUT, hex_digits, review_waiting, run, run_on_capture};
pub use gather::{Gatherer, entries, named};
pub use reviewer::announce_switch;
pub use together::{Proposal, confirm_all};
pub use upgrade::review_upgrades;
