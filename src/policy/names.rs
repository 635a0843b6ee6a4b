//! Finds the rules whose names match a tool.
//!
//! A name matches as it is written, with `*` for any text, or as a near spelling: in other letter
//! case, with other separators, or behind the prefix that a client puts before a tool's name.

use std::collections::HashMap;

use crate::text::is_hidden;

/// An index of a policy's rule names.
#[derive(Clone, Debug, Default)]
pub struct Names {
    /// The names that have a `*`.
    patterns: Vec<Pattern>,
    /// The other names, under the [`letters`] of each tool name that they may stand for.
    plain: HashMap<String, Vec<String>>,
}

#[derive(Clone, Debug)]
struct Pattern {
    name: String,
    /// Each pattern that the name may stand for: its number of [`letters`], and its [`forms`].
    near: Vec<(usize, [String; 2])>,
}

/// A rule whose name matches a tool.
#[derive(Clone, Copy, Debug)]
pub struct Match<'a> {
    pub rule: &'a str,
    /// Whether the name matches only as a near spelling.
    pub is_near: bool,
    /// How many letters and digits a pattern spells out. A plain name has the highest number.
    pub letters: usize,
}

impl Names {
    /// `server` is the name by which clients know the server, if it has one.
    pub fn new<'a>(rules: impl IntoIterator<Item = &'a String>, server: Option<&str>) -> Names {
        let mut names = Names::default();
        for name in rules {
            let mut near = Vec::new();
            for meant in readings(name, server) {
                if meant.contains('*') {
                    near.push((letter_count(meant), forms(meant)));
                } else {
                    let rules = names.plain.entry(letters(meant).collect()).or_default();
                    rules.extend((rules.last() != Some(name)).then(|| name.clone()));
                }
            }
            if !near.is_empty() || name.contains('*') {
                let name = name.clone();
                names.patterns.push(Pattern { name, near });
            }
        }
        names
    }

    /// Every rule that matches `tool`, whether or not a closer match takes its place.
    pub fn matching(&self, tool: &str) -> Vec<Match<'_>> {
        let mut key = String::with_capacity(tool.len());
        key.extend(letters(tool));
        let plain = self.plain.get(&key);
        let plain = plain.into_iter().flatten().map(|rule| Match {
            rule,
            is_near: rule != tool,
            letters: usize::MAX,
        });
        let tool_forms = std::cell::LazyCell::new(|| forms(tool));
        let patterns = self.patterns.iter().filter_map(|Pattern { name, near }| {
            let is_near = !is_match(name, tool);
            let letters = if is_near {
                let hits = near.iter().filter(|(_, forms)| {
                    (forms.iter().zip(&*tool_forms)).any(|(form, tool)| is_match(form, tool))
                });
                hits.map(|(letters, _)| *letters).max()?
            } else {
                letter_count(name)
            };
            Some(Match {
                rule: name,
                is_near,
                letters,
            })
        });
        plain.chain(patterns).collect()
    }

    /// The rules that apply to a tool that has none under its exact name: first the longest of the
    /// patterns that match as written, then each near spelling that is at least as close.
    pub fn applying(&self, tool: &str) -> Vec<Match<'_>> {
        let mut found = self.matching(tool);
        let length = |found: &Match<'_>| found.rule.chars().filter(|c| *c != '*').count();
        let written = found.iter().filter(|found| !found.is_near);
        let best = written.map(|found| (length(found), found.letters)).max();
        let (longest, letters) = best.unwrap_or_default();
        found.retain(|found| match found.is_near {
            true => found.letters >= letters,
            false => length(found) == longest,
        });
        found.sort_by_key(|found| found.is_near);
        found
    }
}

/// Whether `pattern`, in which `*` stands for any text, matches all of `text`.
fn is_match(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text
        .strip_prefix(first)
        .and_then(|text| text.strip_suffix(last));
    inner.is_some_and(|inner| {
        let mut parts = middle.split('*').filter(|part| !part.is_empty());
        parts
            .try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))
            .is_some()
    })
}

/// `name` itself, and what is left of it without each prefix that a client may have shown.
fn readings<'a>(name: &'a str, server: Option<&str>) -> Vec<&'a str> {
    let mut readings = vec![name];
    let after_mcp = after_word(name, "mcp");
    // OpenCode has `SERVER_TOOL`, Goose `SERVER__TOOL`, and Kiro `@SERVER/TOOL`.
    for start in [name.trim_start_matches('@')].into_iter().chain(after_mcp) {
        readings.extend(server.and_then(|server| after_word(start, server)));
    }
    // Claude Code and Codex have `mcp__SERVER__TOOL`, and Gemini CLI `mcp_SERVER_TOOL`. The policy
    // may come from someone who calls the server something else, so any name will do there.
    let Some(rest) = after_mcp else {
        return readings;
    };
    let Some(full) = name.strip_prefix("mcp__") else {
        let tools = rest.match_indices(is_separator).map(|(at, _)| &rest[at..]);
        let tools = tools.map(|tool| tool.trim_start_matches(is_separator));
        readings.extend(tools.filter(|tool| letter_count(tool) > 0));
        return readings;
    };
    // `mcp__SERVER` and `mcp__SERVER__*` mean all tools, but not those of another server.
    let (named, tool) = full.split_once("__").unwrap_or((full, "*"));
    let is_ours = server.is_none_or(|server| is_match(&forms(named)[0], &forms(server)[0]));
    readings.extend((is_ours || letter_count(tool) > 0).then_some(tool));
    readings
}

/// The text after `word` and a separator, if `name` starts with a near spelling of `word`.
fn after_word<'a>(name: &'a str, word: &str) -> Option<&'a str> {
    let mut ends = name.match_indices(is_separator).map(|(at, _)| at);
    let end = ends.find(|end| letters(&name[..*end]).eq(letters(word)))?;
    Some(name[end..].trim_start_matches(is_separator)).filter(|rest| !rest.is_empty())
}

fn is_separator(c: char) -> bool {
    matches!(
        c,
        '_' | '-' | '.' | '/' | ':' | ' ' | '\u{2010}'..='\u{2015}'
    ) || (!c.is_ascii_graphic() && (c.is_whitespace() || is_hidden(c)))
}

/// A name in lower case, without its separators.
pub fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !is_separator(*c)).map(lower)
}

fn lower(c: char) -> char {
    match c.is_ascii() {
        true => c.to_ascii_lowercase(),
        false => c.to_lowercase().next().unwrap_or(c),
    }
}

fn letter_count(pattern: &str) -> usize {
    letters(pattern).filter(|c| *c != '*').count()
}

/// A name in lower case, with one `_` between its words. In the second form a capital letter also
/// starts a word. Patterns are compared in these forms so that `set_*` does not match `settings`.
pub fn forms(name: &str) -> [String; 2] {
    [false, true].map(|splits_at_capitals| {
        let mut form = String::with_capacity(name.len() + 4);
        let mut previous = '_';
        for c in name.trim().chars() {
            let starts_word = splits_at_capitals && c.is_uppercase() && previous.is_lowercase();
            if (is_separator(c) || starts_word) && !form.ends_with('_') {
                form.push('_');
            }
            if !is_separator(c) {
                form.push(lower(c));
            }
            previous = c;
        }
        form
    })
}
