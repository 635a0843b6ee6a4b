//! From bytes to messages: lines, the JSON in them, and what can be saved from a broken one.

mod frame;
mod message;
mod partial;
mod reader;
mod side;
mod surrogates;

pub use frame::{Frame, Frames};
pub use message::{Era, Field, Hit, Id, Kind, Message, Scan};
pub use partial::PartialEnvelope;
pub use reader::{ParseError, Reader, content, split_batch};
pub use side::Side;
