//! Config files as text in and text out: finds their entries, and changes an entry by splicing
//! byte ranges, so that every other byte stays. There is no I/O here.

mod document;
mod error;
mod filter;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod insert;
mod json;
mod lines;
mod redact;
mod remote;
mod rewrite;
mod shape;
mod spell;
mod splice;
mod syntax;
mod toml;
mod toml_filter;
mod transport;
mod tree;
mod yaml;

pub use document::{Document, MAX_SIZE};
pub use error::{ParseError, decode};
#[cfg(fuzzing)]
pub use fuzz::fuzz_splice;
pub use redact::MASK;
pub use remote::Remote;
pub use rewrite::{Edit, EditError, Original, Undo};
pub use shape::{Server, Shape, Target};
pub use syntax::Syntax;
pub use transport::PROXY_VARIABLES;
pub use tree::Node;
