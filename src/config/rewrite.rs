//! Gives entries new values, and proves the result before anyone may save it.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

use super::document::{BOM, Document};
use super::spell::{Speller, spellings};
use super::splice::{self, Editor, Splice};
use super::syntax::Syntax;
use super::tree::{Kind, Layout, Node};
use super::{json, lines};
use crate::digest::sha256_hex;

/// A new value for one entry.
pub struct Edit<'d> {
    pub node: &'d Node<'d>,
    pub wanted: Value,
    /// The key of the entry's command, which new members follow and take their quotes from.
    pub command_key: &'d str,
    pub undo: Undo<'d>,
}

/// Which way an edit goes.
pub enum Undo<'d> {
    /// It wraps, and must be such that a backup can undo it byte for byte.
    Later,
    /// It changes some of the entry's strings, each of which keeps its quotes.
    Values,
    /// It unwraps, and there is no backup of the entry.
    Blind,
    /// It unwraps, and this is the entry in the backup.
    From {
        original: &'d Original,
        /// Whether the entry's text is still what we wrote.
        untouched: bool,
    },
}

/// An entry as a backup has it. It owns its text, so the backup need not stay in memory.
pub struct Original {
    pub value: Value,
    texts: Vec<String>,
    /// Each string in the entry, and how it is written.
    spellings: Vec<(String, String)>,
}

/// A changed config.
pub struct Rewritten {
    pub text: String,
    /// For each edit, the [`Document::digest`] of its entry in the new text.
    pub digests: Vec<String>,
}

/// Why an entry cannot be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error(
        "it is laid out in a way that cannot be edited safely; write it with one key on each line"
    )]
    Layout,
    #[error(
        "its keys are spread over the file, so the edit could not be undone exactly; move them together"
    )]
    Scattered,
}

type Expected<'e> = HashMap<*const Node<'e>, usize>;

impl<'t> Document<'t> {
    /// Makes all of `edits`, or none. The new text is parsed again, and must mean the same as the
    /// old but for the wanted values.
    pub fn rewrite(&self, edits: &[&Edit]) -> Result<Rewritten, EditError> {
        let each = edits.iter().map(|edit| self.splices(edit));
        let mut each = each.collect::<Option<Vec<_>>>().ok_or(EditError::Layout)?;
        let text = splice::apply(self.text, 0..self.text.len(), &mut each.concat());
        let mut text = text.ok_or(EditError::Layout)?;
        if self.has_bom {
            text.insert_str(0, BOM);
        }

        let after = Document::filtered(self.syntax, &text, self.wanted.clone())
            .map_err(|_| EditError::Layout)?;
        let places = edits.iter().zip(0..);
        let expected = places
            .map(|(edit, at)| (std::ptr::from_ref(edit.node), at))
            .collect();
        let mut changed = Vec::new();
        if self.left_out != after.left_out
            || !same_but_for(&self.root, &after.root, &expected, &mut changed)
        {
            return Err(EditError::Layout);
        }
        let mut digests = vec![String::new(); edits.len()];
        for (at, node) in changed {
            // The second parser may stop a wrap, but it must never stop an uninstall.
            let is_wrap = matches!(edits[at].undo, Undo::Later);
            if node.value() != edits[at].wanted || (is_wrap && !after.second_parser_agrees(node)) {
                return Err(EditError::Layout);
            }
            if is_wrap
                && self.spliced_pieces(edits[at].node, &mut each[at]) != Some(after.texts(node))
            {
                return Err(EditError::Scattered);
            }
            digests[at] = after.digest(node);
        }
        drop(after);
        Ok(Rewritten { text, digests })
    }

    /// Copies `entry` out of this document, which is a backup.
    pub fn original(&self, entry: &Node) -> Original {
        let spellings = spellings(self, entry).into_iter();
        Original {
            value: entry.value(),
            texts: self.texts(entry),
            spellings: spellings
                .map(|(text, raw)| (text.to_owned(), raw.to_owned()))
                .collect(),
        }
    }

    /// The SHA-256 of an entry's own text, comments included.
    pub fn digest(&self, entry: &Node) -> String {
        sha256_hex(self.texts(entry).join("\0"))
    }

    fn splices(&self, edit: &Edit) -> Option<Vec<Splice>> {
        let mut speller = Speller::new(self, edit.node, edit.command_key);
        let mut splices = Vec::new();
        if matches!(edit.undo, Undo::Values)
            && (speller.replace_strings(
                self.text,
                edit.node,
                &edit.wanted,
                Layout::Flow,
                &mut splices,
            ))
            .is_some()
        {
            return Some(splices);
        }
        if let Undo::From {
            original,
            untouched,
        } = edit.undo
        {
            let (pieces, texts) = (self.pieces(edit.node), &original.texts);
            if untouched && pieces.len() == texts.len() && original.value == edit.wanted {
                return Some(pieces.into_iter().zip(texts.iter().cloned()).collect());
            }
            // The present spellings have priority, since the file may have been reformatted. YAML
            // is the exception, because a word that moved may have needed quotes in its new place.
            speller.learn(
                original
                    .spellings
                    .iter()
                    .map(|(text, raw)| (&**text, &**raw)),
            );
            if self.syntax != Syntax::Yaml {
                speller.learn(spellings(self, edit.node));
            }
        }
        let mut editor = Editor {
            document: self,
            speller,
            command_key: edit.command_key,
            backed_up: matches!(edit.undo, Undo::Later),
            splices: Vec::new(),
        };
        editor.set(edit.node, &edit.wanted)?;
        Some(editor.splices)
    }

    /// The stretches of text that hold an entry and nothing else. Only TOML can need several.
    pub(super) fn pieces(&self, entry: &Node) -> Vec<Range<usize>> {
        let mut atoms = Vec::new();
        splice::atoms(entry.span.start, entry, &mut atoms);
        if entry.layout == Layout::Flow {
            return atoms;
        }
        atoms.sort_by_key(|atom| atom.start);
        let mut pieces: Vec<Range<usize>> = Vec::new();
        for atom in atoms {
            let next = lines::skip_trivia(self.syntax, self.text, atom.end);
            // Dotted keys can stand inside an inline table, where the line is not theirs alone.
            let end = lines::end(self.text, atom.end).min(next);
            match pieces.last_mut() {
                Some(last)
                    if lines::skip_trivia(self.syntax, self.text, last.end) == atom.start =>
                {
                    last.end = end;
                }
                _ => pieces.push(atom.start..end),
            }
        }
        pieces
    }

    fn texts(&self, entry: &Node) -> Vec<String> {
        let pieces = self.pieces(entry).into_iter();
        pieces.map(|piece| self.text[piece].to_owned()).collect()
    }

    /// What each piece becomes, provided that every splice lies within one. If these are the new
    /// entry's pieces, then putting the old ones back gives the old file.
    fn spliced_pieces(&self, entry: &Node, mut splices: &mut [Splice]) -> Option<Vec<String>> {
        splices.sort_by_key(|(range, _)| (range.start, range.end));
        let mut texts = Vec::new();
        for piece in self.pieces(entry) {
            let count = splices.partition_point(|(range, _)| range.start <= piece.end);
            texts.push(splice::apply(
                self.text,
                piece,
                splices.split_off_mut(..count)?,
            )?);
        }
        splices.is_empty().then_some(texts)
    }

    /// Whether a parser that had no part in the edit reads the same strings from a JSON entry.
    fn second_parser_agrees(&self, entry: &Node) -> bool {
        fn agree(a: &Value, b: &Value) -> bool {
            match (a, b) {
                (Value::Array(a), Value::Array(b)) => {
                    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
                }
                (Value::Object(a), Value::Object(b)) => {
                    let same = |(key, a)| b.get::<String>(key).is_some_and(|b| agree(a, b));
                    a.len() == b.len() && a.iter().all(same)
                }
                // Parsers differ over numbers that are too large, and we write no numbers.
                _ => a == b || !a.is_string(),
            }
        }
        self.syntax != Syntax::Json || {
            let text = json::without_lone_surrogates(&self.text[entry.span.clone()]);
            json5::from_str(&text).is_ok_and(|read| agree(&read, &entry.value()))
        }
    }
}

/// Compares two trees, and collects the counterparts of the `expected` nodes instead.
fn same_but_for<'n>(
    old: &Node,
    new: &'n Node<'n>,
    expected: &Expected,
    changed: &mut Vec<(usize, &'n Node<'n>)>,
) -> bool {
    match (&old.kind, &new.kind) {
        (Kind::Map(_), _) if let Some(at) = expected.get(&std::ptr::from_ref(old).cast()) => {
            changed.push((*at, new));
            true
        }
        (Kind::Text(old), Kind::Text(new)) => old == new,
        (Kind::Other(old), Kind::Other(new)) => old == new,
        (Kind::List(old), Kind::List(new)) | (Kind::Map(old), Kind::Map(new)) => {
            old.len() == new.len()
                && old.iter().zip(new).all(|(old, new)| {
                    old.key == new.key && same_but_for(&old.node, &new.node, expected, changed)
                })
        }
        _ => false,
    }
}
