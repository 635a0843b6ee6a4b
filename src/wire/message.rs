//! A message that has been read: its bytes, and where in them the protocol's own members are.

use std::borrow::{Borrow, Cow};
use std::ops::Range;

use serde::de::DeserializeOwned;

use super::field::Field;
use super::hits::Scan;

/// The two generations of the protocol, which start a conversation differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// Up to 2025-11-25, with `initialize`.
    Legacy,
    /// From 2026-07-28, where each request carries its version.
    Modern,
}

/// A request id by value, so that `1` and `"1"` differ while `1` and `1.0` do not.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Id {
    Integer(i64),
    /// Any other number, by its spelling.
    Number(Box<[u8]>),
    Text(Box<str>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Request(Id),
    Notification,
    Response(Id),
}

/// A change to a message: `text` takes the place of the bytes in `range`.
#[derive(Clone, Debug)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    /// The end of the member before this one, or of the object's `{`.
    pub after_previous: usize,
    pub start: usize,
    pub end: usize,
}

/// Where the known members are.
#[derive(Clone, Debug)]
pub(super) struct Outline {
    pub spans: [Span; Field::CacheScope as usize + 1],
    /// The fields for which the message has a key that differs from theirs only in letter case.
    pub lookalikes: Vec<Field>,
    /// Whether the outermost object has a member that JSON-RPC does not.
    pub has_foreign_member: bool,
}

#[derive(Debug)]
pub struct Message<'a> {
    pub kind: Kind,
    /// Empty in a response.
    pub method: String,
    /// `None` if it was read without the rules.
    pub scan: Option<Scan>,
    pub(super) line: Cow<'a, [u8]>,
    pub(super) outline: Outline,
    /// The line with its lone surrogates replaced, if it has any.
    pub(super) repaired: Option<Vec<u8>>,
}

impl Id {
    /// Ids are remembered while their requests are open, so they cannot be as long as a message.
    pub const MAX_LENGTH: usize = 1024;

    /// Reads the JSON text of an id. Only a string or a number is one.
    pub fn parse(json: &[u8]) -> Option<Id> {
        if json.len() > Id::MAX_LENGTH {
            return None;
        }
        if json.starts_with(b"\"") {
            let repaired = super::surrogates::repair(json);
            return serde_json::from_slice(repaired.as_deref().unwrap_or(json))
                .ok()
                .map(Id::Text);
        }
        let number: serde_json::Number = serde_json::from_slice(json).ok()?;
        let whole = || {
            number
                .as_f64()
                .filter(|n| n.fract() == 0.0 && n.abs() < 2f64.powi(53))
                .map(|n| n as i64)
        };
        Some(
            number
                .as_i64()
                .or_else(whole)
                .map_or_else(|| Id::Number(json.into()), Id::Integer),
        )
    }
}

impl Default for Outline {
    fn default() -> Outline {
        Outline {
            spans: [Span::default(); _],
            lookalikes: Vec::new(),
            has_foreign_member: false,
        }
    }
}

impl Outline {
    pub fn range(&self, field: Field) -> Option<Range<usize>> {
        let span = self.spans[field as usize];
        (span.end > 0).then_some(span.start..span.end)
    }
}

impl<'a> Message<'a> {
    /// The id as the sender spelled it, or `null`.
    pub fn spelled_id(&self) -> &[u8] {
        self.outline
            .range(Field::Id)
            .map_or(b"null", |range| &self.line[range])
    }

    /// Whether a member is there and is not `null`.
    pub fn has(&self, field: Field) -> bool {
        (self.outline.range(field)).is_some_and(|range| self.line[range] != *b"null")
    }

    /// The JSON text of a member that is there and is not `null`.
    pub fn json(&self, field: Field) -> Option<&str> {
        let text = &self.repaired.as_deref().unwrap_or(&self.line)[self.outline.range(field)?];
        str::from_utf8(text).ok().filter(|text| *text != "null")
    }

    /// The value of a member, if it is there and is a `T`.
    pub fn get<T: DeserializeOwned>(&self, field: Field) -> Option<T> {
        serde_json::from_str(self.json(field)?).ok()
    }

    /// A member as a tree, unless it is so large that the tree would take many megabytes.
    pub fn tree(&self, field: Field) -> Option<serde_json::Value> {
        self.json(field)
            .filter(|json| json.len() < 64 << 10)
            .and_then(|_| self.get(field))
    }

    /// Whether a parser that ignores letter case, as Go's does, could read another value for one
    /// of `fields` than we did.
    pub fn is_ambiguous_in(&self, fields: &[Field]) -> bool {
        self.outline
            .lookalikes
            .iter()
            .any(|field| fields.contains(field))
    }

    /// Whether this is a line of a JSON log that only happens to have an `id` or a `method`.
    pub fn is_log_line(&self) -> bool {
        self.outline.has_foreign_member && self.outline.range(Field::JsonRpc).is_none()
    }

    /// The request that this notification cancels, if that is what it does.
    pub fn cancelled_id(&self) -> Option<Id> {
        let cancels = self.kind == Kind::Notification && self.method == "notifications/cancelled";
        Id::parse(self.json(Field::RequestId).filter(|_| cancels)?.as_bytes())
    }

    pub fn era(&self) -> Era {
        match self.json(Field::Version) {
            Some(version) if version >= "\"2026" => Era::Modern,
            _ => Era::Legacy,
        }
    }

    /// The instructions in the response to a handshake. Any value but a string counts by its JSON text.
    pub fn instructions(&self) -> Option<String> {
        let json = self.json(Field::Instructions)?;
        Some(
            self.get(Field::Instructions)
                .unwrap_or_else(|| json.to_owned()),
        )
        .filter(|text| !text.is_empty())
    }

    /// Whether this is an interim result, after which the client repeats its request.
    pub fn requires_input(&self) -> bool {
        self.json(Field::ResultType) == Some("\"input_required\"")
    }

    /// The `_meta` member that gives a request of our own this request's era and capabilities.
    pub fn era_meta(&self) -> Option<String> {
        let copied = Field::Meta
            .members()
            .iter()
            .filter(|(_, field)| *field != Field::SubscriptionId);
        let members =
            copied.filter_map(|(key, field)| Some(format!("\"{key}\":{}", self.json(*field)?)));
        (self.era() == Era::Modern)
            .then(|| format!("\"_meta\":{{{}}}", members.collect::<Vec<_>>().join(",")))
    }

    /// The bytes that arrived.
    pub fn into_line(self) -> Cow<'a, [u8]> {
        self.line
    }

    /// A copy that does not borrow from the stream's buffer.
    pub fn into_owned(self) -> Message<'static> {
        Message {
            line: Cow::Owned(self.line.into_owned()),
            ..self
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.line
    }

    /// Where the value of a member is, if the message has it.
    pub fn range(&self, field: Field) -> Option<Range<usize>> {
        self.outline.range(field)
    }

    /// Adds `json` at the end of a member, if that is the object or the array that `closer` closes.
    pub fn append(&self, field: Field, closer: u8, json: &str) -> Option<Splice> {
        let range = self.outline.range(field)?;
        let inside = self.line[range.clone()].strip_suffix(&[closer])?;
        let comma = if inside.trim_ascii_end().len() > 1 {
            ","
        } else {
            ""
        };
        Some(Splice {
            range: range.end - 1..range.end - 1,
            text: format!("{comma}{json}"),
        })
    }

    /// Gives a member another value, if the message has that member.
    pub fn replace(&self, field: Field, json: impl Into<String>) -> Option<Splice> {
        Some(Splice {
            range: self.outline.range(field)?,
            text: json.into(),
        })
    }

    /// Gives a list other items, and keeps clients from caching it, because the reason for the
    /// change can end at any moment.
    pub fn replace_list(&self, field: Field, items: &[impl Borrow<str>]) -> Vec<Splice> {
        let splices = [
            self.replace(field, format!("[{}]", items.join(","))),
            self.replace(Field::TtlMs, "0"),
            self.replace(Field::CacheScope, "\"private\""),
        ];
        splices.into_iter().flatten().collect()
    }

    /// Takes a member out, if the message has it.
    pub fn remove(&self, field: Field) -> Option<Splice> {
        let mut range = self.outline.range(field)?;
        range.start = self.outline.spans[field as usize].after_previous;
        // A first member has no comma before it, so the one after it has to go.
        if self.line[..range.start].ends_with(b"{")
            && let Some(rest) = self.line[range.end..].trim_ascii_start().strip_prefix(b",")
        {
            range.end = self.line.len() - rest.len();
        }
        Some(Splice {
            range,
            text: String::new(),
        })
    }

    /// The line with `splices` applied, which must not overlap. All other bytes stay as they arrived.
    pub fn spliced(&self, mut splices: Vec<Splice>) -> Vec<u8> {
        splices.sort_by_key(|splice| splice.range.start);
        let (mut line, mut copied) = (Vec::with_capacity(self.line.len()), 0);
        for Splice { range, text } in splices {
            line.extend_from_slice(&self.line[copied..range.start]);
            line.extend_from_slice(text.as_bytes());
            copied = range.end;
        }
        line.extend_from_slice(&self.line[copied..]);
        line
    }
}
