//! The credential rules and the engine that runs them.
//!
//! `prefilter` finds the few offsets in a text at which a credential may be, and `engine` passes
//! each to a finder: `rule` for known formats, `assignment`, `login` and `shapes` for secrets with
//! no format, or `decode`, whose output is scanned in turn. `excuse` then drops what is harmless
//! where it stands. Only `user` reads files.
//!
//! A server's id is a hash of its command after [`mask_for_id`], so the results of `assignment`,
//! `decode`, `extent`, `key_block`, `login`, `name`, `value` and `words` can never change. To find
//! more, add a rule or a finder in `shapes`. To find less, add an excuse.

mod arguments;
mod assignment;
mod decode;
mod document;
mod engine;
mod excuse;
mod extent;
mod finding;
mod key_block;
mod key_end;
mod keyword;
mod label;
mod literal;
mod login;
mod margin;
mod name;
mod own_secrets;
mod prefilter;
mod rule;
mod sample;
mod scanner;
mod shapes;
mod spec;
#[cfg(test)]
mod tests;
mod trigrams;
mod user;
mod value;
mod words;

pub(crate) use document::Document;
pub(crate) use excuse::PLACEHOLDER_PREFIX;
pub(crate) use finding::ANY_FORMAT;
pub use finding::Finding;
pub use scanner::Scanner;
pub(crate) use scanner::mask_for_id;
pub(crate) use user::{RuleError, load};
