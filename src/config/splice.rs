//! Finds the smallest splices that give a node another value. Each kind of insertion has a removal
//! that is its exact inverse.

use std::ops::Range;

use serde_json::{Map, Value};

use super::document::Document;
use super::lines;
use super::spell::Speller;
use super::tree::{Child, Kind, Layout, Node};

/// A range, and the text that replaces it.
pub type Splice = (Range<usize>, String);

/// Collects the splices for one entry. A method returns `None` if it cannot work in place.
pub struct Editor<'d> {
    pub document: &'d Document<'d>,
    pub speller: Speller<'d>,
    /// The key that new members follow.
    pub command_key: &'d str,
    /// Whether a member that is removed takes the comment lines above it along, because a backup
    /// will bring them back together.
    pub backed_up: bool,
    pub splices: Vec<Splice>,
}

/// The part of `text` in `within`, spliced. `None` means that splices overlap or lie outside it.
pub fn apply(text: &str, within: Range<usize>, splices: &mut [Splice]) -> Option<String> {
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    let mut spliced = String::with_capacity(within.len() + 256 * splices.len());
    let mut at = within.start;
    for (range, replacement) in splices.iter() {
        spliced += text.get(at..range.start)?;
        spliced += replacement;
        at = range.end;
    }
    spliced += text.get(at..within.end)?;
    Some(spliced)
}

/// The headers and `key = value` lines that make up a TOML table, or else the node's one range.
pub fn atoms(start: usize, node: &Node, found: &mut Vec<Range<usize>>) {
    if node.layout != Layout::Table {
        return found.push(start..node.span.end);
    }
    found.extend(Some(node.span.clone()).filter(|header| !header.is_empty()));
    for child in node.children() {
        atoms(child.start, &child.node, found);
    }
}

impl Editor<'_> {
    pub fn set(&mut self, node: &Node, wanted: &Value) -> Option<()> {
        match (&node.kind, wanted) {
            (Kind::Map(_), Value::Object(members)) => self.set_map(node, members),
            (Kind::List(_), Value::Array(items)) => self.set_list(node, items),
            _ => None,
        }
    }

    fn set_child(&mut self, parent: &Node, child: &Child, wanted: &Value) -> Option<()> {
        let (node, done) = (&child.node, self.splices.len());
        if node.value() == *wanted || self.set(node, wanted).is_some() {
            return Some(());
        }
        self.splices.truncate(done);
        let text = self.speller.value(wanted, parent.layout);
        match node.layout {
            Layout::Table => return None,
            Layout::Flow if !node.span.is_empty() => self.put(node.span.clone(), text),
            _ if child.key_span.is_empty() => return None,
            _ => self.put(child.key_span.end..node.span.end, format!(": {text}")),
        }
        Some(())
    }

    fn set_list(&mut self, list: &Node, wanted: &[Value]) -> Option<()> {
        let items = list.children();
        let same = |(item, value): &(&Child, &Value)| item.node.value() == **value;
        let tail = items
            .iter()
            .rev()
            .zip(wanted.iter().rev())
            .take_while(same)
            .count();
        let (old_end, new_end) = (items.len() - tail, wanted.len() - tail);
        let head = items[..old_end]
            .iter()
            .zip(&wanted[..new_end])
            .take_while(same)
            .count();
        let shared = old_end.min(new_end);
        for at in head..shared {
            self.set_child(list, &items[at], &wanted[at])?;
        }
        if list.layout == Layout::Table || (wanted.is_empty() && list.layout == Layout::Block) {
            return None;
        }
        if shared < old_end {
            return self.remove(list, shared..old_end);
        }
        let dash = if list.layout == Layout::Block {
            "- "
        } else {
            ""
        };
        for (value, at) in wanted[shared..new_end].iter().zip(0..) {
            let text = dash.to_owned() + &self.speller.value(value, list.layout);
            match (items.get(shared), items.last()) {
                (Some(next), _) => {
                    let text = text + &self.separator(list, next);
                    self.put(next.start..next.start, text);
                }
                (None, Some(last)) => self.insert_after(list, last, &text),
                (None, None) => {
                    let comma = if at == 0 {
                        String::new()
                    } else {
                        format!(",{}", self.speller.space)
                    };
                    self.put(list.span.start + 1..list.span.start + 1, comma + &text);
                }
            }
        }
        Some(())
    }

    fn set_map(&mut self, map: &Node, wanted: &Map<String, Value>) -> Option<()> {
        let members = map.children();
        // The key that each member will have. Renaming one keeps its place and its comments.
        let mut keys: Vec<Option<&String>> = (members.iter())
            .map(|member| {
                wanted
                    .get_key_value(member.key.as_ref())
                    .map(|(key, _)| key)
            })
            .collect();
        let mut added = Vec::new();
        let mut missing: Vec<_> = wanted
            .iter()
            .filter(|(key, _)| map.get(key).is_none())
            .collect();
        // A URL and a command take each other's place, so they choose first.
        let is_url = |value: &Value| value.as_str().is_some_and(|text| text.contains("://"));
        missing.sort_by_key(|(key, value)| (*key != self.command_key, !is_url(value)));
        for (key, value) in missing {
            let spare = (0..members.len()).filter(|at| keys[*at].is_none());
            let is_command = key == self.command_key;
            let rank = |at: usize| Some((likeness(&members[at].node, value, is_command)?, at));
            match spare.filter_map(rank).min() {
                Some((_, at)) => keys[at] = Some(key),
                None => added.push((key, value)),
            }
        }

        let mut anchor: Option<(&Child, &str)> = None;
        for (member, key) in members.iter().zip(&keys) {
            let Some(key) = key else { continue };
            if member.key != key.as_str() {
                self.put(member.key_span.clone(), self.speller.key(key));
            } else if !std::ptr::eq(map.get(key)?, &member.node) {
                continue;
            }
            self.set_child(map, member, &wanted[*key])?;
            let settled = anchor.is_some_and(|(_, key)| key == self.command_key);
            if !settled && member.node.layout != Layout::Table {
                anchor = Some((member, key));
            }
        }
        for (key, value) in added {
            let (anchor, _) = anchor?;
            let dotted = &self.document.text[anchor.start..anchor.key_span.start];
            let text = dotted.to_owned() + &self.speller.member(key, value, map.layout);
            self.insert_after(map, anchor, &text);
        }
        let mut at = 0;
        for run in keys.chunk_by(|a, b| a.is_none() == b.is_none()) {
            if run[0].is_none() {
                self.remove(map, at..at + run.len())?;
            }
            at += run.len();
        }
        Some(())
    }

    fn insert_after(&mut self, parent: &Node, anchor: &Child, text: &str) {
        let at = match parent.layout {
            Layout::Flow => anchor.node.span.end,
            _ => lines::end(self.document.text, anchor.node.span.end),
        };
        self.put(at..at, self.separator(parent, anchor) + text);
    }

    /// What goes between `child` and a new neighbour.
    fn separator(&self, parent: &Node, child: &Child) -> String {
        let text = self.document.text;
        match (parent.layout, lines::break_before(text, child.start)) {
            (Layout::Flow, Some(line_break)) => format!(",{line_break}"),
            (Layout::Flow, None) => match parent.children() {
                [a, b, ..] if &text[a.node.span.end..b.start] == "," => ",".to_owned(),
                _ => format!(",{}", self.speller.space),
            },
            (_, Some(line_break)) => line_break.to_owned(),
            (_, None) => {
                let indent = " ".repeat(lines::column(text, child.start));
                lines::ending(text, child.start).to_owned() + &indent
            }
        }
    }

    /// Removes the children in `run`, which no other run touches.
    pub fn remove(&mut self, parent: &Node, run: Range<usize>) -> Option<()> {
        if parent.layout == Layout::Flow {
            return self.remove_between_brackets(parent, run);
        }
        let (text, children) = (self.document.text, parent.children());
        if run.len() == children.len() && parent.layout == Layout::Block {
            return None;
        }
        let (mut ranges, mut words) = (Vec::new(), Vec::new());
        for child in &children[run.clone()] {
            atoms(child.start, &child.node, &mut ranges);
            word_spans(child, &mut words);
        }
        for range in ranges {
            let end = lines::end(text, range.end);
            if !self.backed_up
                && let comments = comments(text, range.start..end, &words)
                && !comments.is_empty()
            {
                // They were written since the wrap, so nothing would bring them back.
                let indent = " ".repeat(lines::column(text, range.start));
                let line_break = lines::ending(text, range.start).to_owned() + &indent;
                self.put(range.start..end, comments.join(&line_break));
                continue;
            }
            let has_header = parent.layout == Layout::Table && !parent.span.is_empty();
            let leads = run.start == 0 && !has_header;
            if leads || lines::break_before(text, range.start).is_none() {
                // What follows moves up into its place, which may be just after a dash.
                self.cut(range.start..text.len() - text[end..].trim_start().len());
                continue;
            }
            let mut before = text[..range.start].trim_end();
            while self.backed_up
                && before[lines::start(text, before.len())..]
                    .trim_start()
                    .starts_with('#')
            {
                before = before[..lines::start(text, before.len())].trim_end();
            }
            self.cut(lines::end(text, before.len()).min(range.start)..end);
        }
        Some(())
    }

    fn remove_between_brackets(&mut self, parent: &Node, run: Range<usize>) -> Option<()> {
        let (text, children) = (self.document.text, parent.children());
        let (open, close) = (parent.span.start + 1, parent.span.end.checked_sub(1)?);
        let end_of = |at: usize| children[at].node.span.end;
        let gap_after =
            |at: usize| end_of(at)..children.get(at + 1).map_or(close, |next| next.start);
        let is_bare = |gap: &Range<usize>| {
            text.get(gap.clone())
                .is_some_and(|gap| matches!(gap.trim(), "" | ","))
        };
        let bare_gaps = |mut gaps: Range<usize>| gaps.all(|at| is_bare(&gap_after(at)));
        if run.len() == children.len()
            && is_bare(&(open..children[0].start))
            && bare_gaps(run.clone())
        {
            // Space that was there before our words went in stays; a formatter's goes with them.
            let last = end_of(run.end - 1);
            let keeps_space = open == children[0].start && !text[last..close].contains(',');
            self.cut(open..if keeps_space { last } else { close });
            return Some(());
        }
        // Each child goes with one comma: the one before it, unless comments make the next neater.
        let backwards =
            run.start > 0 && (run.end == children.len() || bare_gaps(run.start - 1..run.end - 1));
        for at in run {
            self.cut(children[at].start..end_of(at));
            let gap = gap_after(if backwards { at - 1 } else { at });
            let comma = lines::skip_trivia(self.document.syntax, text, gap.start);
            if is_bare(&gap) && gap.end != close {
                self.cut(gap);
            } else if text[comma..].starts_with(',') {
                self.cut(comma..comma + 1);
            }
        }
        Some(())
    }

    fn put(&mut self, range: Range<usize>, text: String) {
        self.splices.push((range, text));
    }

    fn cut(&mut self, range: Range<usize>) {
        self.put(range, String::new());
    }
}

/// Where the keys and single values of `child` stand.
fn word_spans(child: &Child, found: &mut Vec<Range<usize>>) {
    found.push(child.key_span.clone());
    match child.node.kind {
        Kind::List(_) | Kind::Map(_) => {
            (child.node.children().iter()).for_each(|child| word_spans(child, found))
        }
        _ => found.push(child.node.span.clone()),
    }
}

/// The TOML or YAML comments in `within`, where a `#` inside one of `words` starts none.
fn comments<'t>(text: &'t str, within: Range<usize>, words: &[Range<usize>]) -> Vec<&'t str> {
    let (mut found, mut at) = (Vec::new(), within.start);
    while let Some(mark) = text[at..within.end].find('#').map(|mark| at + mark) {
        let word = words.iter().find(|word| word.contains(&mark));
        at = word
            .map_or_else(|| lines::end(text, mark), |word| word.end)
            .min(within.end);
        found.extend(word.is_none().then(|| &text[mark..at]));
    }
    found
}

/// How well a member that is not wanted could become one that holds `wanted`. Less is better.
fn likeness(node: &Node, wanted: &Value, is_command: bool) -> Option<u8> {
    // The name of a TOML table without a header is written once for each of its keys.
    let renamable = node.layout != Layout::Table || !node.span.is_empty();
    match (&node.kind, wanted) {
        _ if !renamable => None,
        _ if node.value() == *wanted => Some(0),
        (Kind::Map(members), Value::Object(wanted))
            if !members.is_empty() && !wanted.is_empty() =>
        {
            let shares =
                |member: &Child| wanted.values().any(|value| member.node.value() == *value);
            members.iter().any(shares).then_some(1)
        }
        (Kind::Text(_), _) if is_command => Some(2),
        (Kind::Text(_), Value::String(_)) => Some(2),
        (Kind::List(_), Value::String(_)) => Some(3),
        _ => None,
    }
}
