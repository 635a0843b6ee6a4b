//! The scanner's interface: finding and masking credentials.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::finding::{ANY_FORMAT, Cause, Finding, Hit, Hits};
use super::literal::Literals;
use super::{assignment, engine, environment, rule, words};

/// What stands in the place of a masked value.
const MARKER: &str = "[REDACTED]";
/// How many values of one text are reported. Most give two findings.
pub(super) const MAX_HITS: usize = 500;

/// Finds credentials in text.
///
/// ```
/// let scanner = sunglasses::Scanner::new();
/// let text = format!("the id is {}{}", "AKIA", "Q7ZL3MX5R2TW6NVB");
///
/// let findings = scanner.scan(&text);
/// let ids: Vec<_> = findings.iter().map(|finding| finding.rule_id()).collect();
/// assert_eq!(ids, ["GLS-SD-001", "GLS-SD-003"]);
/// assert_eq!(scanner.mask(&text), "the id is [REDACTED]");
/// assert!(scanner.scan("API_KEY=${API_KEY}").is_empty());
/// ```
#[derive(Default)]
pub struct Scanner {
    pub(super) literals: Literals,
}

impl Scanner {
    /// A scanner with the built-in rules. Each is compiled when a text first needs it.
    pub fn new() -> Scanner {
        Scanner::default()
    }

    /// The credentials in `text`, in order. A known format gives `GLS-SD-001` and its own id.
    ///
    /// At most 500 values are reported. Past that, repeats are left out first, and every rule that
    /// fired is still there.
    pub fn scan(&self, text: &str) -> Vec<Finding> {
        let mut found = Vec::new();
        self.scan_member(None, text, &mut found);
        found
    }

    /// `text` with every credential replaced by `[REDACTED]`.
    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.mask_with(text, Vec::new())
    }

    /// Appends the findings of one JSON string, which is the value of the member called `key`.
    #[inline]
    pub(crate) fn scan_member(&self, key: Option<&str>, text: &str, found: &mut Vec<Finding>) {
        if text.len() >= engine::SHORTEST {
            self.collect(key, text.as_bytes(), MAX_HITS, found);
        }
    }

    /// Every finding of a file, which need not be UTF-8.
    pub(crate) fn scan_file(&self, bytes: &[u8]) -> Vec<Finding> {
        let mut found = Vec::new();
        self.collect(None, bytes, usize::MAX, &mut found);
        found
    }

    /// Masks a command line or a URL. The value of a flag, variable, header or query parameter with
    /// a secret's name goes whatever it looks like, unless it may decide which code runs.
    pub(crate) fn mask_words(&self, words: &[String]) -> Vec<String> {
        let previous = std::iter::once("").chain(words.iter().map(String::as_str));
        (previous.zip(words))
            .map(|(previous, word)| self.mask_with(word, words::secrets(previous, word)).into())
            .collect()
    }

    /// Masks as [`Scanner::mask_words`] does, and also what only may be a secret. That can hide
    /// which code runs or which server is reached, so nothing may be identified by the result.
    pub(crate) fn mask_for_display(&self, words: &[String]) -> Vec<String> {
        let previous = std::iter::once("").chain(words.iter().map(String::as_str));
        (previous.zip(words))
            .map(|(previous, word)| self.mask_with(word, words::suspects(previous, word)).into())
            .collect()
    }

    /// Also looks for the exact values of those variables that hold secrets.
    pub(crate) fn with_environment<'a>(
        self,
        vars: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Scanner {
        self.with_secrets(
            vars.into_iter()
                .flat_map(|(name, value)| environment::secrets(name, value)),
        )
    }

    /// Also looks for these exact values, whatever they look like.
    pub(crate) fn with_secrets<'a>(
        mut self,
        secrets: impl IntoIterator<Item = &'a str>,
    ) -> Scanner {
        secrets
            .into_iter()
            .for_each(|secret| self.literals.add_secret(secret));
        self
    }

    /// Whether `text` holds one of the exact values that are looked for, in any encoding.
    pub(crate) fn finds_secret(&self, text: &[u8]) -> bool {
        let mut is_found = false;
        engine::search(&self.literals, text, 0, &mut |hit| {
            is_found |= matches!(hit.cause, Cause::Environment)
        });
        is_found
    }

    pub(crate) fn is_rule_id(&self, id: &str) -> bool {
        self.title(id).is_some()
    }

    /// What the rule called `id` finds, in a few words.
    pub(crate) fn title(&self, id: &str) -> Option<&str> {
        let mut formats = rule::built_in().iter().chain(self.literals.rules());
        let format = formats.find(|rule| rule.ids().any(|known| known == id));
        let shapeless = Cause::SHAPELESS.into_iter().find(|cause| cause.id() == id);
        let cause = format.map(Cause::Format).or(shapeless);
        cause
            .map(Cause::title)
            .or((id == ANY_FORMAT).then_some("Any known format"))
    }

    fn collect(&self, key: Option<&str>, text: &[u8], limit: usize, found: &mut Vec<Finding>) {
        let mut hits = Hits::new(limit);
        if let Some(hit) = key.and_then(|key| assignment::in_member(key.as_bytes(), text)) {
            hits.push(hit);
        }
        engine::search(&self.literals, text, 0, &mut |hit| hits.push(hit));
        for hit in hits.finish() {
            found.extend(Hit::findings(&hit));
        }
    }

    /// Masks the findings of `text`, and `ranges` too.
    fn mask_with<'t>(&self, text: &'t str, mut ranges: Vec<Range<usize>>) -> Cow<'t, str> {
        engine::search(&self.literals, text.as_bytes(), 0, &mut |hit| {
            ranges.push(hit.range)
        });
        if ranges.is_empty() {
            return Cow::Borrowed(text);
        }
        ranges.sort_by_key(|range| range.start);
        let (mut masked, mut copied) = (String::with_capacity(text.len()), 0);
        for range in ranges {
            let start = text.floor_char_boundary(range.start);
            if start > copied || masked.is_empty() {
                masked.extend([&text[copied..start], MARKER]);
            }
            copied = copied.max(text.ceil_char_boundary(range.end));
        }
        Cow::Owned(masked + &text[copied..])
    }
}

impl fmt::Debug for Scanner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scanner").finish_non_exhaustive()
    }
}
