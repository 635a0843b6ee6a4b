//! The tools that a server says it has.

use super::refusal::{Reason, Refusal};
use crate::approval::Tool;
use crate::wire::{Field, Message, ParseError};

#[derive(Default)]
pub struct Catalog {
    /// Sorted by name. `None` until the server has listed them.
    pub tools: Option<Vec<Tool>>,
    /// Whether the list can be relied on without asking for it again.
    pub is_current: bool,
}

impl Catalog {
    pub fn replace(&mut self, tools: Vec<Tool>) {
        (self.tools, self.is_current) = (Some(tools), true);
    }

    pub fn all(&self) -> &[Tool] {
        self.tools.as_deref().unwrap_or_default()
    }

    /// The descriptors that are listed under `name`. There is one, unless the server misbehaves.
    pub fn named(&self, name: &str) -> &[Tool] {
        let from = &self.all()[self.all().partition_point(|tool| *tool.name < *name)..];
        &from[..from.partition_point(|tool| tool.name == name)]
    }
}

/// The tools in a `tools/list` result, each with its text as the server wrote it.
pub fn parse_page<'m>(reply: &'m Message<'_>) -> Result<Vec<(Tool, &'m str)>, Refusal> {
    unambiguous(reply, &[Field::Tools, Field::NextCursor])?;
    Ok(Tool::parse_page(reply.json(Field::Tools).unwrap_or("[]"))?)
}

/// Refuses a reply in which a client could read another value for one of `fields` than we do.
pub fn unambiguous(reply: &Message<'_>, fields: &[Field]) -> Result<(), Refusal> {
    if reply.is_ambiguous_in(fields) {
        let cause = ParseError::LetterCase;
        let explanation = format!("the server's reply was withheld because {cause}.");
        return Err(Refusal::new(Reason::MalformedUpstream, explanation));
    }
    Ok(())
}
