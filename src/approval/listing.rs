//! A server's tools in canonical form, and their digests.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::digest::sha256_hex;
use crate::proxy_args::DEFAULT_MAX_MESSAGE_SIZE;

const MAX_TOOLS: usize = 10_000;
const MAX_PAGES: usize = 256;
/// A tree of values takes a hundred times the room of its text, so one descriptor has a limit of its own.
const MAX_PARTS: usize = 100_000;

/// One whole tool descriptor.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tool {
    pub name: String,
    canonical: String,
    pub sha256: String,
}

/// The tools of all the pages of one list.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    tools: Vec<Tool>,
    pages: usize,
    bytes: usize,
    cursor_was_empty: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ListingError {
    #[error("the server's tool list is not a list of named tools")]
    Malformed,
    #[error("the server lists more than {MAX_TOOLS} tools")]
    TooManyTools,
    #[error("the server's tool list has more than {MAX_PAGES} pages")]
    TooManyPages,
    #[error("one of the server's tool descriptors has more than {MAX_PARTS} parts")]
    TooManyParts,
    #[error("the server's tool list is larger than {} MiB", DEFAULT_MAX_MESSAGE_SIZE >> 20)]
    TooLarge,
}

impl Tool {
    pub fn parse(json: &str) -> Result<Tool, ListingError> {
        if memchr::memchr3_iter(b'{', b'[', b',', json.as_bytes()).count() > MAX_PARTS {
            return Err(ListingError::TooManyParts);
        }
        let descriptor: Value = serde_json::from_str(json).map_err(|_| ListingError::Malformed)?;
        let name = descriptor["name"]
            .as_str()
            .ok_or(ListingError::Malformed)?
            .to_owned();
        let canonical = canonical_json(&descriptor);
        Ok(Tool {
            name,
            sha256: sha256_hex(&canonical),
            canonical,
        })
    }

    /// Reads the `tools` array of one page. Each tool comes with its text as the server wrote it.
    pub fn parse_page(array: &str) -> Result<Vec<(Tool, &str)>, ListingError> {
        let descriptors: Vec<&RawValue> =
            serde_json::from_str(array).map_err(|_| ListingError::Malformed)?;
        if descriptors.len() > MAX_TOOLS {
            return Err(ListingError::TooManyTools);
        }
        descriptors
            .into_iter()
            .map(|raw| Ok((Tool::parse(raw.get())?, raw.get())))
            .collect()
    }

    pub fn descriptor(&self) -> Value {
        serde_json::from_str(&self.canonical).unwrap_or_default()
    }
}

impl Serialize for Tool {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.canonical)
            .map_err(serde::ser::Error::custom)?
            .serialize(serializer)
    }
}

/// Only the descriptor is stored. Its digest is worked out again, so the two cannot disagree.
impl<'de> Deserialize<'de> for Tool {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Tool, D::Error> {
        Tool::parse(Box::<RawValue>::deserialize(deserializer)?.get())
            .map_err(serde::de::Error::custom)
    }
}

impl Listing {
    /// The cursor to go on with, as JSON text. An empty one is valid, but some servers write it on
    /// every last page, so a second in a row ends the list.
    pub fn next_cursor<'c>(&mut self, cursor: Option<&'c str>) -> Option<&'c str> {
        let is_empty = cursor == Some("\"\"");
        let is_repeated = std::mem::replace(&mut self.cursor_was_empty, is_empty) && is_empty;
        cursor.filter(|_| !is_repeated)
    }

    pub fn has_begun(&self) -> bool {
        self.pages > 0
    }

    pub fn add_page(
        &mut self,
        tools: impl IntoIterator<Item = Tool>,
        more_follow: bool,
    ) -> Result<(), ListingError> {
        for tool in tools {
            self.bytes += tool.canonical.len();
            self.tools.push(tool);
        }
        self.pages += 1;
        match () {
            _ if self.tools.len() > MAX_TOOLS => Err(ListingError::TooManyTools),
            _ if self.pages + usize::from(more_follow) > MAX_PAGES => {
                Err(ListingError::TooManyPages)
            }
            _ if self.bytes > DEFAULT_MAX_MESSAGE_SIZE => Err(ListingError::TooLarge),
            _ => Ok(()),
        }
    }

    /// The tools, sorted by name.
    pub fn finish(mut self) -> Vec<Tool> {
        self.tools.sort();
        self.tools.dedup();
        self.tools
    }
}

/// The digest of sorted `tools` as one canonical JSON array.
pub(super) fn snapshot(tools: &[Tool]) -> String {
    let descriptors: Vec<&str> = tools.iter().map(|tool| tool.canonical.as_str()).collect();
    sha256_hex(format!("[{}]", descriptors.join(",")))
}

/// RFC 8785, except that 64-bit integers keep all their digits. The RFC would round them, and give
/// two different descriptors one digest.
pub fn canonical_json(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items
                .iter()
                .map(canonical_json)
                .collect::<Vec<_>>()
                .join(",")
        ),
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
            let members = members.iter().map(|(key, value)| {
                format!("{}:{}", Value::from(key.as_str()), canonical_json(value))
            });
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
        Value::Number(number) if number.is_f64() => {
            serde_json_canonicalizer::to_string(value).unwrap_or_else(|_| value.to_string())
        }
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn snapshot_of(pages: &[&str]) -> String {
        let mut listing = Listing::default();
        for page in pages {
            listing
                .add_page(
                    Tool::parse_page(page)
                        .unwrap()
                        .into_iter()
                        .map(|(tool, _)| tool),
                    false,
                )
                .unwrap();
        }
        snapshot(&listing.finish())
    }

    #[test]
    fn order_paging_and_spelling_change_nothing() {
        let expected = sha256_hex(r#"[{"max":1,"name":"a"},{"name":"é"}]"#);
        assert_eq!(
            snapshot_of(&[r#"[{"name":"a","max":1},{"name":"é"}]"#]),
            expected
        );
        assert_eq!(
            snapshot_of(&[r#"[{"name": "\u00e9"}]"#, r#"[{"max":1.0,"name":"a"}]"#]),
            expected
        );
    }

    #[test]
    fn large_integers_and_unknown_keys_count() {
        let digest = |rest: &str| {
            Tool::parse(&format!(r#"{{"name":"a",{rest}}}"#))
                .unwrap()
                .sha256
        };
        assert_ne!(
            digest(r#""x":9007199254740992"#),
            digest(r#""x":9007199254740993"#)
        );
        assert_ne!(digest(r#""_meta":{"a":1}"#), digest(r#""_meta":{"a":2}"#));
    }

    #[test]
    fn a_list_has_limits() {
        let wide = format!(r#"{{"name":"a","x":[{}0]}}"#, "0,".repeat(MAX_PARTS));
        assert_eq!(Tool::parse(&wide), Err(ListingError::TooManyParts));
        let mut listing = Listing::default();
        (1..MAX_PAGES).for_each(|_| listing.add_page([], true).unwrap());
        assert_eq!(listing.clone().add_page([], false), Ok(()));
        assert_eq!(listing.add_page([], true), Err(ListingError::TooManyPages));
        let tools = |n| std::iter::repeat_n(Tool::parse(r#"{"name":"a"}"#).unwrap(), n);
        assert_eq!(Listing::default().add_page(tools(MAX_TOOLS), false), Ok(()));
        assert_eq!(
            Listing::default().add_page(tools(MAX_TOOLS + 1), false),
            Err(ListingError::TooManyTools)
        );
    }
}
