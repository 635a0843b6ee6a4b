//! Tool policy: which calls may pass, how often, and with which arguments.

mod administrator;
mod argument;
mod check;
mod digest;
mod document;
mod engine;
mod error;
mod folder;
mod hint;
mod locate;
mod names;
mod parse;
mod pattern;
mod problem;
mod rate;
mod rule;
mod site;
mod source;
mod suggest;
#[cfg(test)]
mod tests;
mod watch;
mod window;

pub use document::Policy;
pub use error::PolicyError;
pub(crate) use {
    administrator::{administrator_path, administrator_policy},
    check::{destructive_tools, warnings},
    engine::{Denial, PolicyEngine},
    folder::real_path,
    locate::{folders_upwards, locate, relative_to_project},
    problem::{Problem, ServerTools},
    rate::RateLimit,
    rule::Direction,
    suggest::Draft,
    watch::Watch,
    window::{Admission, Windows},
};
