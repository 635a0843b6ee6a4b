//! One tree for every syntax, in which each part knows its bytes.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

/// A value and where it stands.
pub struct Node<'t> {
    /// For a TOML table this is its header, and empty if it has none.
    pub(super) span: Range<usize>,
    pub(super) kind: Kind<'t>,
    pub(super) layout: Layout,
    /// Whether YAML ties it to something else, with an anchor, an alias or a tag.
    pub(super) tied: bool,
}

pub(super) enum Kind<'t> {
    Text(Cow<'t, str>),
    /// Any other scalar, as written. Null may be empty.
    Other(&'t str),
    List(Vec<Child<'t>>),
    Map(Vec<Child<'t>>),
}

/// How a list or a map sets its children apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// With commas, between brackets. Scalars count as this too.
    Flow,
    /// With YAML's indentation.
    Block,
    /// With TOML's lines, which may be anywhere in the file.
    Table,
}

/// A member of a map, or an item of a list, which has an empty key.
pub(super) struct Child<'t> {
    /// Where its text starts: at a dash, a dotted prefix, the key or the value.
    pub start: usize,
    pub key: Cow<'t, str>,
    pub key_span: Range<usize>,
    pub node: Node<'t>,
}

/// An entry in a map or a list of servers.
pub struct Found<'d> {
    /// The keys from the top of the file, ending with the entry's name.
    pub key: Vec<String>,
    pub node: &'d Node<'d>,
    /// Whether it, or a key above it, occurs twice. Clients disagree on which one counts.
    pub duplicated: bool,
    /// Whether a YAML anchor, alias, merge key or tag is in it or above it.
    pub tied: bool,
}

impl<'t> Child<'t> {
    pub fn item(start: usize, node: Node<'t>) -> Child<'t> {
        Child {
            start,
            key: Cow::Borrowed(""),
            key_span: start..start,
            node,
        }
    }
}

impl<'t> Node<'t> {
    /// Where it starts in the text.
    pub fn start(&self) -> usize {
        self.span.start
    }

    pub(super) fn new(span: Range<usize>, kind: Kind<'t>) -> Node<'t> {
        Node {
            span,
            kind,
            layout: Layout::Flow,
            tied: false,
        }
    }

    /// What it means. Of two members with one key the last counts, as in most clients.
    pub fn value(&self) -> Value {
        match &self.kind {
            Kind::Text(text) => Value::from(text.as_ref()),
            Kind::Other("" | "~" | "Null" | "NULL") => Value::Null,
            Kind::Other("True" | "TRUE") => Value::Bool(true),
            Kind::Other("False" | "FALSE") => Value::Bool(false),
            Kind::Other(raw) => serde_json::from_str(raw).unwrap_or_else(|_| Value::from(*raw)),
            Kind::List(items) => items.iter().map(|item| item.node.value()).collect(),
            Kind::Map(members) => members
                .iter()
                .map(|member| (member.key.as_ref(), member.node.value()))
                .collect(),
        }
    }

    /// Whether it, or a map in it, has two members with a key that `matters`.
    pub fn repeats_key(&self, matters: &dyn Fn(&str) -> bool) -> bool {
        let Kind::Map(members) = &self.kind else {
            return false;
        };
        let keys = members.iter().map(|member| member.key.as_ref());
        let counts = tally(keys.filter(|key| matters(key)));
        counts.values().any(|count| *count > 1)
            || (members.iter()).any(|member| member.node.repeats_key(matters))
    }

    pub(super) fn children(&self) -> &[Child<'t>] {
        match &self.kind {
            Kind::List(children) | Kind::Map(children) => children,
            _ => &[],
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&Node<'t>> {
        let member = self.children().iter().rfind(|member| member.key == key)?;
        Some(&member.node)
    }

    /// A scalar as text.
    pub(super) fn word(&self) -> Option<String> {
        match &self.kind {
            Kind::Text(text) => Some(text.to_string()),
            Kind::Other(raw) => Some(raw.to_string()),
            _ => None,
        }
    }

    fn has_ties(&self) -> bool {
        self.tied || self.children().iter().any(|child| child.node.has_ties())
    }
}

pub(super) fn entries<'d>(root: &'d Node<'d>, path: &[String]) -> Vec<Found<'d>> {
    let mut level = vec![Found {
        key: Vec::new(),
        node: root,
        duplicated: false,
        tied: false,
    }];
    for step in path.iter().map(String::as_str).chain(["*"]) {
        level = level.iter().flat_map(|at| descend(at, step)).collect();
    }
    for found in &mut level {
        found.tied |= found.node.has_ties();
    }
    level
}

/// The children that `step` selects. An item of a list goes by its `name`.
fn descend<'d>(parent: &Found<'d>, step: &str) -> Vec<Found<'d>> {
    let named: Vec<(String, &Node)> = (parent.node.children().iter().zip(1..))
        .filter(|(child, _)| step == "*" || child.key == step)
        .map(|(child, place)| match parent.node.kind {
            Kind::List(_) => {
                let name = child.node.get("name").and_then(Node::word);
                (name.unwrap_or_else(|| format!("#{place}")), &child.node)
            }
            _ => (child.key.to_string(), &child.node),
        })
        .collect();
    let mut left = tally(named.iter().map(|(name, _)| name.as_str()));
    let counts = left.clone();
    let mut found = Vec::new();
    for (name, node) in &named {
        // Of the children with one name, only the last is listed.
        if *left.entry(name).and_modify(|n| *n -= 1).or_default() == 0 {
            found.push(Found {
                key: parent.key.iter().chain([name]).cloned().collect(),
                node,
                duplicated: parent.duplicated || counts[name.as_str()] > 1,
                tied: parent.tied || node.tied,
            });
        }
    }
    found
}

fn tally<'k>(keys: impl Iterator<Item = &'k str>) -> HashMap<&'k str, usize> {
    let mut counts = HashMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}
