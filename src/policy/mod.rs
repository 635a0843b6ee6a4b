//! Tool policy: which calls may pass, how often, and with which arguments.

mod argument;
mod digest;
mod document;
mod engine;
mod error;
mod folder;
mod hint;
mod parse;
mod rate;
mod rule;
mod site;
mod source;
mod suggest;
mod watch;
mod window;

pub use document::Policy;
pub use error::PolicyError;
#[allow(unused_imports)]
pub(crate) use {
    engine::*,
    folder::Base,
    hint::likely_meant,
    rate::RateLimit,
    rule::{Direction, Rule},
    source::{Source, read},
    suggest::Draft,
    watch::*,
    window::*,
};
