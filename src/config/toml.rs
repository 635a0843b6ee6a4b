//! Reads TOML into the tree. Only the parser's ranges are used: its printer changes line endings,
//! headers and the order of dotted keys.

use std::borrow::Cow;

use toml_edit::{Item, TableLike, Value};

use super::error::ParseError;
use super::filter::{LeftOut, Want};
use super::lines;
use super::toml_filter::{invalid, only_wanted};
use super::tree::{Child, Kind, Layout, Node};

/// The parser has a nesting limit of its own, below ours.
pub fn parse<'t>(
    text: &'t str,
    want: &Want,
    left_out: &mut LeftOut,
) -> Result<Node<'t>, ParseError> {
    let wanted = match want {
        Want::Whole => Cow::Borrowed(text),
        _ => Cow::Owned(only_wanted(text, want, left_out)?),
    };
    let document = toml_edit::Document::parse(wanted).map_err(|error| invalid(text, 0, &error))?;
    Ok(table(text, document.as_table()))
}

fn table<'t>(text: &'t str, table: &toml_edit::Table) -> Node<'t> {
    let has_header = !table.is_implicit() && !table.is_dotted();
    let header = table.span().filter(|_| has_header).unwrap_or_default();
    let mut members = members(text, table);
    for member in &mut members {
        // Such a member has a line to itself, on which dotted keys may precede its own.
        let line = &text[lines::start(text, member.start)..member.start];
        member.start -= line.trim_start().len();
    }
    lines_of(header, Kind::Map(members))
}

fn members<'t>(text: &'t str, table: &dyn TableLike) -> Vec<Child<'t>> {
    let members = table.iter().filter_map(|(name, item)| {
        let key_span = table.key(name)?.span()?;
        let node = match item {
            Item::Value(found) => value(text, found),
            Item::Table(found) => self::table(text, found),
            Item::ArrayOfTables(tables) => {
                let nodes = tables.iter().map(|found| self::table(text, found));
                let items = nodes.map(|node| Child::item(node.span.start, node));
                lines_of(0..0, Kind::List(items.collect()))
            }
            Item::None => return None,
        };
        Some(Child {
            start: key_span.start,
            key: name.to_owned().into(),
            key_span,
            node,
        })
    });
    members.collect()
}

fn value<'t>(text: &'t str, found: &Value) -> Node<'t> {
    let span = found.span().unwrap_or_default();
    let kind = match found {
        Value::String(string) => Kind::Text(string.value().clone().into()),
        Value::Array(array) => {
            let nodes = array.iter().map(|item| value(text, item));
            Kind::List(
                nodes
                    .map(|node| Child::item(node.span.start, node))
                    .collect(),
            )
        }
        Value::InlineTable(inline) if inline.is_dotted() => {
            return lines_of(0..0, Kind::Map(members(text, inline)));
        }
        Value::InlineTable(inline) => Kind::Map(members(text, inline)),
        _ => Kind::Other(&text[span.clone()]),
    };
    Node::new(span, kind)
}

fn lines_of(header: std::ops::Range<usize>, kind: Kind<'_>) -> Node<'_> {
    Node {
        layout: Layout::Table,
        ..Node::new(header, kind)
    }
}
