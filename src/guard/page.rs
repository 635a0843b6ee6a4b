//! Reads one page of a server's tools, prompts or resource templates.

use std::borrow::Cow;

use super::refusal::{Reason, Refusal};
use crate::approval::{Item, ItemKind, parse_items};
use crate::scan::Scanner;
use crate::wire::{Field, Message, ParseError};

/// The name of the one tool that the proxy adds to a list.
pub const STATUS_TOOL: &str = "sunglasses_status";

/// The member of a result that holds a list of `kind`.
pub fn list_field(kind: ItemKind) -> Field {
    match kind {
        ItemKind::Prompt => Field::Prompts,
        ItemKind::ResourceTemplate => Field::ResourceTemplates,
        _ => Field::Tools,
    }
}

/// The items of a page, each with its text as the server wrote it.
pub fn parse_page<'m>(
    kind: ItemKind,
    reply: &'m Message<'_>,
) -> Result<Vec<(Item, &'m str)>, Refusal> {
    let field = list_field(kind);
    unambiguous(reply, &[field, Field::NextCursor])?;
    parse_items(kind, reply.json(field).unwrap_or("[]"))
        .map_err(|error| Refusal::of_list(kind, error))
}

/// The same, with the credentials taken out. An item that held one has a new text.
pub fn redacted_page<'m>(
    kind: ItemKind,
    reply: &'m Message<'_>,
    scanner: &Scanner,
) -> Result<Vec<(Item, Cow<'m, str>)>, Refusal> {
    let has_hits = reply.scan.as_ref().is_none_or(|scan| !scan.hits.is_empty());
    let redact =
        |(item, text): (Item, &'m str)| match has_hits.then(|| item.redacted(scanner)).flatten() {
            Some(item) => (item.clone(), item.json().to_owned().into()),
            None => (item, text.into()),
        };
    Ok(parse_page(kind, reply)?.into_iter().map(redact).collect())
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
