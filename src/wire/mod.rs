//! From bytes to messages: lines, the JSON in them, and what can be saved from a broken one.

mod batch;
mod field;
mod frame;
mod hits;
mod message;
mod partial;
mod reader;
mod response;
mod side;
mod surrogates;
mod unescape;

pub use batch::split_batch;
pub use field::Field;
pub use frame::{Frame, Frames};
pub use hits::{Hit, Scan};
pub use message::{Era, Id, Kind, Message, Splice};
pub use partial::PartialEnvelope;
pub use reader::{ParseError, Reader, content};
pub use response::{error_line, response_line};
pub use side::Side;
pub use surrogates::repair as repair_surrogates;
