//! A config of any syntax, parsed into one kind of tree.

use super::error::ParseError;
use super::syntax::Syntax;
use super::tree::{self, Node};
use super::{json, toml, yaml};

/// The most bytes that a config may have.
pub const MAX_SIZE: u64 = 64 << 20;
pub const BOM: &str = "\u{feff}";

/// A parsed config.
pub struct Document<'t> {
    pub(super) syntax: Syntax,
    pub(super) has_bom: bool,
    /// The text after the byte-order mark. Every range counts from here.
    pub(super) text: &'t str,
    pub(super) root: Node<'t>,
}

impl Syntax {
    /// The syntax of a file whose name does not tell. YAML comes last because it accepts almost
    /// anything, and broken JSON must be reported as broken.
    pub fn of_text(text: &str) -> Syntax {
        let start = text.trim_start_matches(BOM).trim_start();
        if start.starts_with(['{', '/']) {
            Syntax::Json
        } else if start.starts_with('[') || Document::parse(Syntax::Toml, text).is_ok() {
            Syntax::Toml
        } else {
            Syntax::Yaml
        }
    }
}

impl<'t> Document<'t> {
    pub fn parse(syntax: Syntax, text: &'t str) -> Result<Document<'t>, ParseError> {
        let has_bom = text.starts_with(BOM);
        let text = text.strip_prefix(BOM).unwrap_or(text);
        if let Some(offset) = memchr::memchr(0, text.as_bytes()) {
            let reason = "a NUL character (if the file is UTF-16, save it as UTF-8)";
            return Err(ParseError::at(text, offset, reason));
        }
        let root = match syntax {
            Syntax::Json => json::parse(text)?,
            Syntax::Toml => toml::parse(text)?,
            Syntax::Yaml => yaml::parse(text)?,
        };
        if !matches!(root.kind, tree::Kind::Map(_) | tree::Kind::Other("")) {
            let reason = "a list or a single value where keys and values should start";
            return Err(ParseError::at(text, root.span.start, reason));
        }
        Ok(Document {
            syntax,
            has_bom,
            text,
            root,
        })
    }

    pub fn syntax(&self) -> Syntax {
        self.syntax
    }

    /// The members of each map or list at `path`, in which `*` stands for any key.
    pub fn entries(&self, path: &[String]) -> Vec<tree::Found<'_>> {
        tree::entries(&self.root, path)
    }

    /// Whether a reader of plain JSON would accept the file.
    pub fn is_plain_json(&self) -> bool {
        !self.has_bom && serde_json::from_str::<serde::de::IgnoredAny>(self.text).is_ok()
    }

    /// An error if what stands at `path` can hold no servers: a single value, or a list of them.
    pub fn check_shape(&self, path: &[String]) -> Result<(), ParseError> {
        let Some((last, above)) = path.split_last() else {
            return Ok(());
        };
        let is_value = |node: &Node| node.word().is_some() && !node.tied && !node.value().is_null();
        for tree::Found { key, node, .. } in self.entries(above) {
            let is_list = matches!(node.kind, tree::Kind::List(_));
            if key.last() == Some(last)
                && (is_value(node)
                    || is_list && node.children().iter().any(|item| is_value(&item.node)))
            {
                let reason = format!("a plain value where `{last}` should have servers");
                return Err(ParseError::at(self.text, node.span.start, reason));
            }
        }
        Ok(())
    }
}
