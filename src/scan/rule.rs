//! A known format, and the tables of those that are built in.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::spec::RuleSpec;
use super::trigrams::Trigrams;
use super::value::{self, MAX_SECRET};
use super::{key_block, key_end};

// `RULES`, and the anchors with the index of their rule: `LEADING` has those that start a match,
// sorted by their first three bytes, and `INNER` the others.
include!(concat!(env!("OUT_DIR"), "/rules.rs"));

static LEADING_STARTS: Trigrams = {
    let (mut starts, mut index) = (Trigrams::EMPTY, 0);
    while index < LEADING.len() {
        let anchor = LEADING[index].0.as_bytes();
        starts.insert([anchor[0], anchor[1], anchor[2]]);
        index += 1;
    }
    starts
};

/// The first three bytes of each leading anchor, as a number.
static LEADING_KEYS: [u32; LEADING.len()] = {
    let (mut keys, mut index) = ([0; LEADING.len()], 0);
    while index < keys.len() {
        keys[index] = key(LEADING[index].0.as_bytes());
        index += 1;
    }
    keys
};

const fn key(text: &[u8]) -> u32 {
    match *text {
        [a, b, c, ..] => u32::from_be_bytes([0, a, b, c]),
        _ => 0,
    }
}

pub(super) struct Rule {
    pub id: Cow<'static, str>,
    pub also: Option<Cow<'static, str>>,
    pub title: Cow<'static, str>,
    pattern: Cow<'static, str>,
    lookback: usize,
    pub key_block: bool,
    /// Whether it takes part in the masking that a server's id is made from.
    pub in_ids: bool,
    /// A match of a user's rule always counts, even if it reads as words.
    pub is_built_in: bool,
    regex: OnceLock<Regex>,
}

pub(super) fn built_in() -> &'static [Rule] {
    &RULES
}

/// The built-in anchors that do not start their match.
pub(super) fn inner_anchors() -> impl Iterator<Item = (&'static str, &'static Rule)> {
    INNER.iter().map(|&(anchor, rule)| (anchor, &RULES[rule]))
}

#[inline]
pub(super) fn may_start_with_anchor(text: &[u8]) -> bool {
    text.first_chunk()
        .is_some_and(|start| LEADING_STARTS.may_contain(*start))
}

/// The built-in rules whose anchor starts `text`, the most specific first.
pub(super) fn anchored_at(text: &[u8]) -> impl Iterator<Item = (&'static str, &'static Rule)> {
    let key = key(text);
    let first = LEADING_KEYS.partition_point(|&known| known < key);
    let count = LEADING_KEYS[first..]
        .iter()
        .take_while(|&&known| known == key)
        .count();
    LEADING[first..first + count]
        .iter()
        .filter(|(anchor, _)| text.starts_with(anchor.as_bytes()))
        .map(|&(anchor, rule)| (anchor, &RULES[rule]))
}

/// The result of trying a rule at its anchor.
pub(super) enum Match<'t> {
    /// Where the credential stands, and its value.
    Credential(Range<usize>, Cow<'t, [u8]>),
    /// The format, filled with something that is no secret, up to this offset.
    Placeholder(usize),
}

impl Rule {
    const fn built_in(
        id: &'static str,
        also: Option<&'static str>,
        title: &'static str,
        pattern: &'static str,
        lookback: usize,
        key_block: bool,
        in_ids: bool,
    ) -> Rule {
        Rule {
            id: Cow::Borrowed(id),
            also: match also {
                Some(also) => Some(Cow::Borrowed(also)),
                None => None,
            },
            title: Cow::Borrowed(title),
            pattern: Cow::Borrowed(pattern),
            lookback,
            key_block,
            in_ids,
            is_built_in: true,
            regex: OnceLock::new(),
        }
    }

    pub fn from_spec(spec: &RuleSpec) -> Result<Rule, regex::Error> {
        Ok(Rule {
            id: spec.id.clone().into(),
            also: spec.also.clone().map(Cow::Owned),
            title: format!("{} {}", spec.vendor, spec.name).into(),
            pattern: spec.pattern.clone().into(),
            lookback: spec.lookback,
            key_block: spec.key_block,
            in_ids: false,
            is_built_in: false,
            regex: compile(&spec.pattern)?.into(),
        })
    }

    pub fn ids(&self) -> impl Iterator<Item = &Cow<'static, str>> {
        std::iter::once(&self.id).chain(&self.also)
    }

    /// Whether its pattern is the footer of a private key, whose body comes before it.
    pub fn is_footer(&self) -> bool {
        self.key_block && self.is_built_in && self.pattern.starts_with("END ")
    }

    /// Tries the rule where one of its anchors stands.
    pub fn at_anchor<'t>(&self, text: &'t [u8], anchor: Range<usize>) -> Option<Match<'t>> {
        let earliest = anchor.start.saturating_sub(self.lookback);
        // A match has no line break or space before its anchor, so few starts are worth trying.
        let reach = text[earliest..anchor.start].iter().rev();
        let earliest = anchor.start - reach.take_while(|byte| byte.is_ascii_graphic()).count();
        (earliest..=anchor.start)
            .filter(|&start| is_boundary(text, start))
            .find_map(|start| self.at_start(text, start, &anchor))
    }

    fn at_start<'t>(
        &self,
        text: &'t [u8],
        start: usize,
        anchor: &Range<usize>,
    ) -> Option<Match<'t>> {
        let regex = self.regex.get_or_init(|| {
            compile(&self.pattern).expect("the tests compile every built-in pattern")
        });
        let ahead = &text[start..text.len().min(start + MAX_SECRET)];
        let mut end = start + regex.find(ahead)?.end();
        if end == start + MAX_SECRET {
            end += value::token_length(&text[end..]);
        }
        if end < anchor.end || !is_boundary(text, end) {
            return None;
        }
        if self.key_block {
            let (range, body) = match self.is_footer() {
                true => key_end::body(text, start)?,
                false => key_block::body(text, end)?,
            };
            return Some(Match::Credential(range, body.into()));
        }
        let group = (regex.captures_len() > 1).then(|| regex.captures(ahead)?.name("secret"));
        let range = match group.flatten() {
            Some(group) if group.end() == MAX_SECRET => start + group.start()..end,
            Some(group) => start + group.start()..start + group.end(),
            None => start..end,
        };
        let secret = Some(&text[range.clone()]).filter(|secret| !secret.is_empty())?;
        let body = secret.strip_prefix(&text[anchor.clone()]).unwrap_or(secret);
        let body = &body[..body.len().min(MAX_SECRET)];
        if value::is_filler(body) || self.is_built_in && value::is_prose(body) {
            return Some(Match::Placeholder(end));
        }
        Some(Match::Credential(range, secret.into()))
    }
}

fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(&format!("^(?:{pattern})"))
        .unicode(false)
        .build()
}

/// Whether `at` is not inside a run of ASCII letters and digits.
fn is_boundary(text: &[u8], at: usize) -> bool {
    let alphanumeric = |at| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
    at == 0 || !alphanumeric(at - 1) || !alphanumeric(at)
}
