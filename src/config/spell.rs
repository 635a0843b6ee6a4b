//! Writes new values in the style of the entry that they join.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use serde_json::Value;

use super::document::Document;
use super::syntax::Syntax;
use super::tree::{Kind, Layout, Node};

/// How one entry writes its strings, quotes and spaces.
pub struct Speller<'d> {
    syntax: Syntax,
    /// How each string in the entry is written, so that a word that moves keeps its spelling.
    known: HashMap<&'d str, &'d str>,
    /// The quote that the entry's command has, if any.
    quote: Option<char>,
    /// A space, or nothing in a file that is written without any.
    pub space: &'static str,
}

impl<'d> Speller<'d> {
    pub fn new(document: &'d Document<'d>, entry: &'d Node<'d>, command_key: &str) -> Speller<'d> {
        let first = entry.children().first();
        let after_key = first.map(|member| &document.text[member.key_span.end..]);
        let is_tight = document.syntax == Syntax::Json
            && after_key.is_some_and(|rest| !rest.trim_start().starts_with(": "));
        let command = entry
            .get(command_key)
            .map(|node| &document.text[node.span.clone()]);
        let mut speller = Speller {
            syntax: document.syntax,
            known: HashMap::new(),
            quote: command.and_then(|raw| raw.chars().next().filter(|c| "\"'".contains(*c))),
            space: if is_tight { "" } else { " " },
        };
        speller.learn(spellings(document, entry));
        speller
    }

    /// Adds strings and how they are written. A later spelling replaces an earlier one.
    pub fn learn(&mut self, spellings: impl IntoIterator<Item = (&'d str, &'d str)>) {
        self.known.extend(spellings);
    }

    /// `value` on one line, for a place in a container that has `layout`.
    pub fn value(&self, value: &Value, layout: Layout) -> String {
        let comma = format!(",{}", self.space);
        match value {
            Value::String(text) => self.string(text, layout),
            Value::Array(items) => {
                let items = items.iter().map(|item| self.value(item, Layout::Flow));
                format!("[{}]", items.collect::<Vec<_>>().join(&comma))
            }
            Value::Object(members) if !members.is_empty() => {
                let members = members.iter();
                let members = members.map(|(key, value)| self.member(key, value, Layout::Flow));
                format!(
                    "{{{0}{1}{0}}}",
                    self.space,
                    members.collect::<Vec<_>>().join(&comma)
                )
            }
            other => other.to_string(),
        }
    }

    /// Adds a splice for each string below `node` that differs in `wanted`. `None` means that more
    /// than strings differ. `layout` is that of the container which holds `node`.
    pub fn replace_strings(
        &self,
        text: &str,
        node: &Node,
        wanted: &Value,
        layout: Layout,
        splices: &mut Vec<(Range<usize>, String)>,
    ) -> Option<()> {
        let children = node.children();
        let pairs: Vec<(&Node, &Value)> = match (&node.kind, wanted) {
            _ if node.value() == *wanted => Vec::new(),
            (Kind::List(_), Value::Array(items)) if children.len() == items.len() => {
                children.iter().map(|item| &item.node).zip(items).collect()
            }
            (Kind::Map(_), Value::Object(members)) if children.len() == members.len() => {
                let pairs = members
                    .iter()
                    .map(|(key, value)| Some((node.get(key)?, value)));
                pairs.collect::<Option<_>>()?
            }
            (Kind::Text(_) | Kind::Other(_), Value::String(new)) if !node.span.is_empty() => {
                let spelled = self.like(&text[node.span.clone()], new, layout);
                splices.extend((node.word()? != *new).then(|| (node.span.clone(), spelled)));
                Vec::new()
            }
            _ => return None,
        };
        (pairs.into_iter()).try_for_each(|(child, value)| {
            self.replace_strings(text, child, value, node.layout, splices)
        })
    }

    /// `text` with the same kind of quotes as `raw`, where those can hold it.
    fn like(&self, raw: &str, text: &str, layout: Layout) -> String {
        let is_bare = self.syntax == Syntax::Yaml && !raw.starts_with(['"', '\'', '|', '>']);
        let fits = |c: char| layout == Layout::Block || raw.contains(c) || !",:?[]{}".contains(c);
        if raw.starts_with('\'')
            && !text.contains(|c| {
                c == '\'' || needs_escape(c) || (c == '\\' && self.syntax == Syntax::Json)
            })
        {
            format!("'{text}'")
        } else if is_bare && is_plain_phrase(text) && text.chars().all(fits) {
            text.to_owned()
        } else {
            quoted(text)
        }
    }

    pub fn member(&self, key: &str, value: &Value, layout: Layout) -> String {
        let sign = if self.syntax == Syntax::Toml {
            " ="
        } else {
            ":"
        };
        let (key, value) = (self.key(key), self.value(value, layout));
        format!("{key}{sign}{}{value}", self.space)
    }

    pub fn key(&self, key: &str) -> String {
        let is_bare = self.syntax != Syntax::Json && is_plain(key) && !key.contains(['/', '.']);
        if is_bare { key.to_owned() } else { quoted(key) }
    }

    fn string(&self, text: &str, layout: Layout) -> String {
        // Between brackets, YAML gives meaning to characters that it leaves alone elsewhere.
        let is_harmless =
            |raw: &str| raw != "-" && !raw.contains([',', ':', '?', '[', ']', '{', '}']);
        let fits = |raw: &&&str| {
            raw.starts_with(['"', '\'']) || layout == Layout::Block || is_harmless(raw)
        };
        match (self.known.get(text).filter(fits), self.quote) {
            (Some(raw), _) => (*raw).to_owned(),
            (None, Some('\'')) if !text.contains(|c| c == '\'' || needs_escape(c)) => {
                format!("'{text}'")
            }
            (None, None) if self.syntax == Syntax::Yaml && is_plain(text) => text.to_owned(),
            _ => quoted(text),
        }
    }
}

/// Each string in `node` that is on one line, and how it is written. The first comes last, so that
/// its spelling is the one that a [`Speller`] keeps.
pub fn spellings<'d>(document: &'d Document<'d>, node: &'d Node<'d>) -> Vec<(&'d str, &'d str)> {
    let Kind::Text(text) = &node.kind else {
        let children = node.children().iter().rev();
        return children
            .flat_map(|child| spellings(document, &child.node))
            .collect();
    };
    let raw = &document.text[node.span.clone()];
    let is_one_line = !raw.contains(['\r', '\n']) && !raw.starts_with(['|', '>']);
    Vec::from_iter(is_one_line.then_some((text.as_ref(), raw)))
}

/// `text` in double quotes, with only the escapes that JSON, TOML 1.0 and YAML share.
pub fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            _ if needs_escape(c) => drop(write!(quoted, "\\u{:04x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

fn needs_escape(c: char) -> bool {
    c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c)
}

/// Whether every version of YAML reads `text`, unquoted, as that string.
fn is_plain(text: &str) -> bool {
    const RESERVED: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let start = text.strip_prefix("--").unwrap_or(text);
    start.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        && !RESERVED.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// The same for a text such as a token, a URL or a header, on a line of its own.
fn is_plain_phrase(text: &str) -> bool {
    let start = text.strip_prefix("--").unwrap_or(text);
    let is_number = start.starts_with('0')
        || (start.starts_with(|c: char| c.is_ascii_digit())
            && !text.contains(|c: char| c.is_ascii_alphabetic() && !"eETZ".contains(c)));
    is_plain(text)
        || (start.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !is_number
            && text.len() > "false".len()
            && text.chars().all(|c| c.is_ascii_graphic() || c == ' ')
            && !text.ends_with([':', ' '])
            && !text.contains(": ")
            && !text.contains(" #"))
}
