//! Shows how two texts, or two commands, differ word by word.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::descriptor::Descriptor;
use crate::approval::{Item, Server};
use crate::cli::output::{BAD, GOOD};
use crate::text::{command_line, visible};

/// How many unchanged words stand on each side of a change in a text.
const CONTEXT_WORDS: usize = 6;

pub fn between_items(before: &Item, now: &Item) -> Vec<String> {
    let words = |item| {
        let text = Descriptor::of(item).whole_text().join(" ");
        Vec::from_iter(visible(&text).split_whitespace().map(str::to_owned))
    };
    stretches(&words(before), &words(now), CONTEXT_WORDS)
}

pub fn between_commands(before: &Server, now: &Server) -> Vec<String> {
    let words = |server: &Server| {
        let directory = (server.directory.iter())
            .map(|directory| format!("in {}", command_line([directory.to_string_lossy()])));
        let words = server.target.words().iter();
        Vec::from_iter(words.map(|word| command_line([word])).chain(directory))
    };
    stretches(&words(before), &words(now), 0)
}

/// Each changed stretch, with `context` words around it.
fn stretches(before: &[String], now: &[String], context: usize) -> Vec<String> {
    let [before, now] = [before, now].map(|words| Vec::from_iter(words.iter().map(String::as_str)));
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_slices(&before, &now);
    let stretch = |group: Vec<similar::DiffOp>| {
        let parts = group
            .iter()
            .flat_map(|op| op.iter_slices(&before[..], &now[..]))
            .filter(|(_, words)| !words.is_empty());
        let parts = parts.map(|(tag, words)| match tag {
            ChangeTag::Equal => words.join(" "),
            ChangeTag::Delete => format!("{BAD}[-{}-]{BAD:#}", words.join(" ")),
            ChangeTag::Insert => format!("{GOOD}{{+{}+}}{GOOD:#}", words.join(" ")),
        });
        parts.collect::<Vec<_>>().join(" ")
    };
    diff.grouped_ops(context).into_iter().map(stretch).collect()
}
