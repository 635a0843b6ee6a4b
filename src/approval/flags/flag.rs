//! What a flag says to the person who reviews a server.

use std::fmt;

use crate::text::visible;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flag {
    HiddenCharacters,
    /// A run of blank space long enough to push what follows out of a client's own display.
    Padding,
    Credential,
    /// The name is spelled to pass for another.
    LookAlikeName,
    /// What the words try to do, and the words.
    Steering(&'static str, String),
    /// The name of an encoding, and the text that it conceals.
    Encoded(&'static str, String),
    /// It speaks of a tool that belongs to another approved server.
    ForeignTool {
        tool: String,
        server: String,
    },
    /// Another approved server has a tool of the same name.
    SharedName {
        server: String,
    },
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Flag::HiddenCharacters => write!(f, "holds hidden characters, spelled out here"),
            Flag::Padding => write!(f, "holds a long blank gap, which can hide text in a client"),
            Flag::Credential => write!(
                f,
                "held what looks like a credential. The model gets [REDACTED] in its place, as you do"
            ),
            Flag::LookAlikeName => {
                write!(f, "has a name that mixes alphabets, to look like another")
            }
            Flag::Steering(meaning, words) => write!(f, "{meaning}: \"{}\"", visible(words)),
            Flag::Encoded(encoding, text) => {
                write!(f, "holds text encoded as {encoding}: \"{}\"", visible(text))
            }
            Flag::ForeignTool { tool, server } => {
                write!(f, "speaks of {}, a tool of {server}", visible(tool))
            }
            Flag::SharedName { server } => write!(f, "has the same name as a tool of {server}"),
        }
    }
}
