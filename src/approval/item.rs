//! One thing that a person approves: a tool, a prompt, the instructions and so on.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::canonical::canonical_json;
use super::meaning::{normal_form, without_times};
use super::redaction::{MARKER, redacted};
use crate::digest::sha256_hex;
use crate::scan::Scanner;

/// A tree of values takes a hundred times the room of its text, so one descriptor has a limit.
pub const MAX_PARTS: usize = 100_000;

/// The order is that of a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    /// A variable that loads code into the server's interpreter.
    Variable,
    ServerInfo,
    Instructions,
    Tool,
    Prompt,
    ResourceTemplate,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    pub kind: ItemKind,
    /// Empty for the instructions and the server's information.
    pub name: String,
    canonical: String,
    pub sha256: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemError {
    Malformed,
    TooManyParts,
}

impl ItemKind {
    /// The kinds that a client asks for page by page.
    pub const LISTED: [ItemKind; 3] =
        [ItemKind::Tool, ItemKind::Prompt, ItemKind::ResourceTemplate];

    /// The request whose response holds items of this kind.
    pub fn method(self) -> &'static str {
        match self {
            ItemKind::Tool => "tools/list",
            ItemKind::Prompt => "prompts/list",
            ItemKind::ResourceTemplate => "resources/templates/list",
            _ => "initialize",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            ItemKind::Variable => "variable",
            ItemKind::ServerInfo => "server information",
            ItemKind::Instructions => "instructions",
            ItemKind::Tool => "tool",
            ItemKind::Prompt => "prompt",
            ItemKind::ResourceTemplate => "resource template",
        }
    }
}

impl Item {
    pub fn parse(kind: ItemKind, json: &str) -> Result<Item, ItemError> {
        if memchr::memchr3_iter(b'{', b'[', b',', json.as_bytes()).count() > MAX_PARTS {
            return Err(ItemError::TooManyParts);
        }
        let descriptor: Value = serde_json::from_str(json).map_err(|_| ItemError::Malformed)?;
        let is_malformed = match kind {
            ItemKind::Tool => !descriptor["name"].is_string(),
            ItemKind::Prompt | ItemKind::ResourceTemplate => !descriptor.is_object(),
            _ => false,
        };
        if is_malformed {
            return Err(ItemError::Malformed);
        }
        Ok(Item::new(kind, &descriptor))
    }

    pub fn new(kind: ItemKind, descriptor: &Value) -> Item {
        let name = descriptor["name"]
            .as_str()
            .or(descriptor["uriTemplate"].as_str());
        let canonical = canonical_json(descriptor);
        Item {
            kind,
            name: name
                .filter(|_| kind != ItemKind::ServerInfo)
                .unwrap_or_default()
                .to_owned(),
            // The digest of instructions is that of their text.
            sha256: sha256_hex(descriptor.as_str().unwrap_or(&canonical)),
            canonical,
        }
    }

    pub fn instructions(text: &str) -> Item {
        Item::new(ItemKind::Instructions, &text.into())
    }

    pub fn variable(name: &str, value: &str) -> Item {
        Item::new(ItemKind::Variable, &json!({"name": name, "value": value}))
    }

    pub fn descriptor(&self) -> Value {
        serde_json::from_str(&self.canonical).unwrap_or_default()
    }

    /// The descriptor as canonical JSON.
    pub fn json(&self) -> &str {
        &self.canonical
    }

    /// The item with `[REDACTED]` in place of each credential, if it holds any.
    pub fn redacted(&self, scanner: &Scanner) -> Option<Item> {
        redacted(&self.canonical, scanner).map(|redacted| Item::new(self.kind, &redacted))
    }

    pub fn has_redacted_name(&self) -> bool {
        self.name.contains(MARKER)
    }

    /// A text that two items share if they differ only in ways that mean nothing.
    pub fn meaning(&self, ignores_times: bool) -> String {
        let mut descriptor = self.descriptor();
        if ItemKind::LISTED.contains(&self.kind) {
            normal_form(&mut descriptor);
        }
        if ignores_times {
            without_times(&mut descriptor);
        }
        canonical_json(&descriptor)
    }

    /// Such as `the tool "read"`, or `the instructions`.
    pub fn label(&self) -> String {
        match self.name.as_str() {
            "" => format!("the {}", self.kind.noun()),
            name => format!(
                "the {} \"{}\"",
                self.kind.noun(),
                crate::text::shortened(name, 80)
            ),
        }
    }
}

/// Only the descriptor is stored. Its digest is worked out again, so the two cannot disagree.
impl Serialize for Item {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.canonical)
            .map_err(serde::ser::Error::custom)?
            .serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(rest: &str) -> String {
        Item::parse(ItemKind::Tool, &format!(r#"{{"name":"a",{rest}}}"#))
            .unwrap()
            .sha256
    }

    #[test]
    fn large_integers_and_unknown_keys_count_and_spelling_does_not() {
        assert_ne!(
            digest(r#""x":9007199254740992"#),
            digest(r#""x":9007199254740993"#)
        );
        assert_ne!(digest(r#""_meta":{"a":1}"#), digest(r#""_meta":{"a":2}"#));
        assert_eq!(
            digest(r#""x": 1.0, "b": "\u00e9""#),
            sha256_hex(r#"{"b":"é","name":"a","x":1}"#)
        );
    }

    #[test]
    fn a_descriptor_has_a_limit() {
        let wide = format!(r#"{{"name":"a","x":[{}0]}}"#, "0,".repeat(MAX_PARTS));
        assert_eq!(
            Item::parse(ItemKind::Tool, &wide),
            Err(ItemError::TooManyParts)
        );
    }
}
