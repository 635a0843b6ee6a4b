//! From bytes to messages: lines, the JSON in them, and what can be saved from a broken one.

mod batch;
mod frame;
mod message;
mod partial;
mod reader;
mod response;
mod side;
mod surrogates;

pub use batch::split_batch;
pub use frame::{Frame, Frames};
pub use message::{Era, Field, Hit, Id, Kind, Message, Scan, Splice};
pub use partial::PartialEnvelope;
pub use reader::{ParseError, Reader, content};
pub use response::{error_line, response_line};
pub use side::Side;
