//! A config of any syntax, parsed into one kind of tree.

use super::error::ParseError;
use super::filter::{LeftOut, Wanted};
use super::syntax::Syntax;
use super::tree::{self, Node};
use super::{json, toml, toml_filter, yaml};

/// The most bytes that a config may have.
pub const MAX_SIZE: u64 = 64 << 20;
/// A file of at most this many bytes is always parsed whole.
const SMALL: usize = 256 << 10;
pub const BOM: &str = "\u{feff}";

/// A parsed config.
pub struct Document<'t> {
    pub(super) syntax: Syntax,
    pub(super) has_bom: bool,
    /// The text after the byte-order mark. Every range counts from here.
    pub(super) text: &'t str,
    pub(super) root: Node<'t>,
    /// Which parts of the text are in the tree.
    pub(super) wanted: Wanted,
    /// A hash of the other parts.
    pub(super) left_out: u64,
}

impl Syntax {
    /// The syntax of a file whose name does not tell. YAML comes last because it accepts almost
    /// anything, and broken JSON must be reported as broken.
    pub fn of_text(text: &str) -> Syntax {
        let start = text.trim_start_matches(BOM).trim_start();
        if start.starts_with(['{', '/']) {
            Syntax::Json
        } else if start.starts_with('[') || Document::parse_for(Syntax::Toml, text, &[]).is_ok() {
            Syntax::Toml
        } else {
            Syntax::Yaml
        }
    }
}

impl<'t> Document<'t> {
    /// Parses all of `text`, which can take fifty times its size in memory.
    #[cfg(any(test, fuzzing))]
    pub fn parse(syntax: Syntax, text: &'t str) -> Result<Document<'t>, ParseError> {
        Document::filtered(syntax, text, Wanted::new(&[Vec::new()]))
    }

    /// Parses `text`. If it is large, only the values at the key `paths` are kept, where `*` stands
    /// for any key, and the document then seems to have nothing else.
    pub fn parse_for(
        syntax: Syntax,
        text: &'t str,
        paths: &[Vec<String>],
    ) -> Result<Document<'t>, ParseError> {
        let wanted = match text.len() > SMALL {
            true => Wanted::new(paths),
            false => Wanted::new(&[Vec::new()]),
        };
        Document::filtered(syntax, text, wanted)
    }

    /// Parses `text` for the servers in the maps at the key paths `maps`. The empty path is the top
    /// of the file, where a member counts only if it has one of the keys `markers`.
    pub fn parse_servers(
        syntax: Syntax,
        text: &'t str,
        maps: &[&[String]],
        markers: &[&String],
    ) -> Result<Document<'t>, ParseError> {
        let any = ["*".to_owned()];
        let (top, nested): (Vec<&[String]>, Vec<_>) = maps.iter().partition(|map| map.is_empty());
        let mut paths: Vec<_> = nested.iter().map(|map| [map, &any[..]].concat()).collect();
        if !top.is_empty() && text.len() > SMALL {
            let marked: Vec<_> = markers
                .iter()
                .map(|key| vec![any[0].clone(), key.to_string()])
                .collect();
            let outline = Document::parse_for(syntax, text, &marked)?;
            paths.extend(outline.entries(&[]).into_iter().map(|found| found.key));
        }
        Document::parse_for(syntax, text, &paths)
    }

    /// The same text parsed for other `paths`, if this document leaves some of it out.
    pub fn reparse_for(&self, paths: &[Vec<String>]) -> Option<Document<'t>> {
        (self.text.len() > SMALL && !paths.is_empty()).then_some(())?;
        Document::parse_for(self.syntax, self.text, paths).ok()
    }

    /// Calls `read` with each of the key `paths` and each document that has values for it. Text
    /// that does not parse has none.
    ///
    /// A path with `*` can match most of a file, as when a client has a table for each project.
    /// Large TOML is then read a few tables at a time, since its parser needs the most memory.
    pub fn for_each_part(
        syntax: Syntax,
        text: &str,
        paths: &[Vec<String>],
        mut read: impl FnMut(&Document, &Vec<String>),
    ) {
        let is_spread = |path: &Vec<String>| {
            syntax == Syntax::Toml && text.len() > SMALL && path.iter().any(|step| step == "*")
        };
        let (spread, others): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(is_spread);
        let mut read_part = |part, paths: &[Vec<String>]| {
            if let Ok(document) = Document::parse_for(syntax, part, paths) {
                paths.iter().for_each(|path| read(&document, path));
            }
        };
        if !others.is_empty() {
            read_part(text, &others);
        }
        if !spread.is_empty() {
            toml_filter::parts(text).for_each(|part| read_part(part, &spread));
        }
    }

    pub(super) fn filtered(
        syntax: Syntax,
        text: &'t str,
        wanted: Wanted,
    ) -> Result<Document<'t>, ParseError> {
        let has_bom = text.starts_with(BOM);
        let text = text.strip_prefix(BOM).unwrap_or(text);
        if let Some(offset) = memchr::memchr(0, text.as_bytes()) {
            let reason = "a NUL character (if the file is UTF-16, save it as UTF-8)";
            return Err(ParseError::at(text, offset, reason));
        }
        let (want, mut left_out) = (wanted.root(), LeftOut::default());
        let root = match syntax {
            Syntax::Json => json::parse(text, &want, &mut left_out)?,
            Syntax::Toml => toml::parse(text, &want, &mut left_out)?,
            Syntax::Yaml => yaml::parse(text, &want, &mut left_out)?,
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
            wanted,
            left_out: left_out.finish(),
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
