//! The credential rules and the engine that runs them.
//!
//! `prefilter` finds the few offsets in a text at which a credential may be, and `engine` passes
//! each to `rule` (known formats), `assignment` and `login` (secrets with no format) or `decode`,
//! whose output is scanned in turn. Only `user` reads files.

mod assignment;
mod decode;
mod engine;
mod environment;
mod extent;
mod finding;
mod key_block;
mod literal;
mod login;
mod name;
mod prefilter;
mod rule;
mod sample;
mod scanner;
mod spec;
#[cfg(test)]
mod tests;
mod trigrams;
mod user;
mod value;
mod words;

pub(crate) use finding::ANY_FORMAT;
pub use finding::Finding;
pub(crate) use name::is_paging;
pub use scanner::Scanner;
pub(crate) use user::{RuleError, load};
