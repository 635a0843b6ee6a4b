//! Decides which parts of a large file enter its tree.
//!
//! A node takes many times the memory of its text, and the bulk of a large config is a client's
//! history. So the parsers check all of the text, and keep only what a caller has asked for.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::tree::{Child, Kind, Node};

/// The key paths whose values are wanted, as a trie.
#[derive(Clone, Default)]
pub struct Wanted {
    is_whole: bool,
    named: HashMap<String, Wanted>,
    /// What is wanted below any key.
    any: Option<Box<Wanted>>,
}

/// What is wanted of one node.
#[derive(Clone)]
pub enum Want<'w> {
    Whole,
    /// Only some of what is below it. With no paths, that is nothing.
    Parts {
        paths: Vec<&'w Wanted>,
        is_named: bool,
    },
}

/// A hash of all that a parser has left out, by which two trees of one file can be compared.
#[derive(Default)]
pub struct LeftOut(DefaultHasher);

/// Collects the wanted children of one list or map.
#[derive(Default)]
pub struct Children<'t> {
    kept: Vec<Child<'t>>,
    /// The keys of the kept children that are only on the way to something wanted.
    keys: HashSet<String>,
}

impl Wanted {
    /// In a path, `*` stands for any key. The empty path is the whole file.
    pub fn new(paths: &[Vec<String>]) -> Wanted {
        let mut root = Wanted::default();
        for path in paths {
            let end = path.iter().fold(&mut root, |at, step| match step.as_str() {
                "*" => at.any.get_or_insert_default(),
                _ => at.named.entry(step.clone()).or_default(),
            });
            end.is_whole = true;
        }
        root
    }

    pub fn root(&self) -> Want<'_> {
        Want::of(vec![self], true)
    }
}

impl<'w> Want<'w> {
    fn of(paths: Vec<&'w Wanted>, is_named: bool) -> Want<'w> {
        match paths.iter().any(|path| path.is_whole) {
            true => Want::Whole,
            false => Want::Parts { paths, is_named },
        }
    }

    /// What is wanted of the child with `key`. An item of a list has the empty key.
    pub fn child(&self, key: &str) -> Want<'w> {
        let Want::Parts { paths, .. } = self else {
            return Want::Whole;
        };
        let mut below: Vec<_> = paths
            .iter()
            .filter_map(|path| path.named.get(key))
            .collect();
        let is_named = !below.is_empty();
        below.extend(paths.iter().filter_map(|path| path.any.as_deref()));
        Want::of(below, is_named)
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self, Want::Parts { paths, .. } if paths.is_empty())
    }
}

impl LeftOut {
    pub fn add(&mut self, part: impl Hash) {
        part.hash(&mut self.0);
    }

    pub fn finish(&self) -> u64 {
        self.0.finish()
    }

    fn add_child(&mut self, child: &Child, depth: usize) {
        match &child.node.kind {
            Kind::Text(text) => self.add((0, text)),
            Kind::Other(raw) => self.add((1, raw)),
            Kind::List(_) => self.add(2),
            Kind::Map(_) => self.add(3),
        }
        self.add((&child.key, depth));
    }
}

impl<'t> Children<'t> {
    /// Keeps `child` or leaves it out. `want` is what is wanted of the child itself.
    pub fn add(&mut self, child: Child<'t>, want: &Want, depth: usize, left_out: &mut LeftOut) {
        let is_kept = match want {
            Want::Whole => return self.kept.push(child),
            _ if want.is_nothing() => false,
            // An item's place can be its name, and an empty duplicate hides the earlier member.
            Want::Parts { is_named, .. } => {
                *is_named
                    || child.key_span.is_empty()
                    || has_scalar_below(&child.node)
                    || self.keys.contains(child.key.as_ref())
            }
        };
        if is_kept {
            self.keys.insert(child.key.to_string());
            self.kept.push(child);
        } else {
            left_out.add_child(&child, depth);
        }
    }

    pub fn finish(mut self) -> Vec<Child<'t>> {
        self.kept.shrink_to_fit();
        self.kept
    }
}

fn has_scalar_below(node: &Node) -> bool {
    let is_scalar = |node: &Node| matches!(node.kind, Kind::Text(_) | Kind::Other(_));
    (node.children().iter()).any(|child| is_scalar(&child.node) || has_scalar_below(&child.node))
}
