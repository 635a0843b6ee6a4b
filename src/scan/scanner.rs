//! The scanner's interface: finding and masking credentials.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::document::{self, Document};
use super::engine::{self, SHORTEST, Scope};
use super::finding::{self, ANY_FORMAT, Cause, Finding, Hit, Link};
use super::literal::Literals;
use super::{arguments, excuse, label, name, own_secrets, rule, words};

/// What stands in the place of a masked value.
const MARKER: &str = "[REDACTED]";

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
    pub fn scan(&self, text: &str) -> Vec<Finding> {
        self.scan_file(text.as_bytes())
    }

    /// `text` with every credential replaced by `[REDACTED]`.
    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let hits = self.hits(None, text.as_bytes(), Vec::new());
        let hits = hits.into_iter().filter(|hit| hit.link.is_none());
        replace(text, hits.map(|hit| hit.range).collect())
    }

    /// Every finding of a file, which need not be UTF-8.
    pub(crate) fn scan_file(&self, bytes: &[u8]) -> Vec<Finding> {
        let mut found = Vec::new();
        self.collect(None, bytes, Vec::new(), false, &mut found);
        found
    }

    /// Appends the findings of one JSON string, which is the value of the member called `key`.
    #[inline]
    pub(crate) fn scan_member(&self, key: Option<&str>, text: &str, found: &mut Vec<Finding>) {
        if text.len() >= SHORTEST {
            self.collect(
                key.map(str::as_bytes),
                text.as_bytes(),
                Vec::new(),
                false,
                found,
            );
        }
    }

    /// Appends the findings of `text`, the decoded string whose opening quote is at `start` in
    /// `document`. `keys` are those of the members that hold it, from the innermost.
    ///
    /// Only this function reports the tokens of download links.
    #[inline]
    pub(crate) fn scan_string<'k>(
        &self,
        document: &mut Document<'_>,
        start: usize,
        mut keys: impl Iterator<Item = &'k str>,
        text: &str,
        found: &mut Vec<Finding>,
    ) {
        let text = text.as_bytes();
        document.note_flag(start, text);
        if text.len() >= SHORTEST {
            let [key, parent] =
                [keys.next(), keys.next()].map(|key| key.unwrap_or_default().as_bytes());
            let mut hits = Vec::new();
            document.in_context(start, [key, parent], text, &mut hits);
            let key = Some(key).filter(|key| *key != b"token" || !name::is_paging(parent));
            self.collect(key, text, hits, true, found);
        }
    }

    /// Masks a server's command or URL for showing and storing. What may be a secret goes, and what
    /// plainly decides which code runs stays. Masking the result again changes nothing.
    pub(crate) fn mask_command(&self, words: &[String]) -> Vec<String> {
        self.mask_arguments(words, false)
    }

    /// Masks as [`Scanner::mask_command`] does, and also the value of every variable and header.
    pub(crate) fn mask_for_display(&self, words: &[String]) -> Vec<String> {
        self.mask_arguments(words, true)
    }

    /// Also looks for the exact values of those variables that hold secrets.
    pub(crate) fn with_environment<'a>(
        self,
        vars: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Scanner {
        self.with_secrets(
            vars.into_iter()
                .flat_map(|(name, value)| own_secrets::in_variable(name, value)),
        )
    }

    /// Also looks for the exact values of the secrets in a server's command or URL.
    pub(crate) fn with_command(self, words: &[String]) -> Scanner {
        self.with_secrets(own_secrets::in_command(words).iter().map(String::as_str))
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
        let mut hits = Vec::new();
        engine::search(&self.literals, Scope::Command, text, &mut hits);
        (hits.iter()).any(|hit| matches!(hit.cause, Cause::Environment))
    }

    pub(crate) fn is_rule_id(&self, id: &str) -> bool {
        self.title(id).is_some()
    }

    /// What the rule called `id` finds, in a few words.
    pub(crate) fn title(&self, id: &str) -> Option<&str> {
        let mut formats = rule::built_in().iter().chain(self.literals.rules());
        let format = formats.find(|rule| rule.ids().any(|known| known == id));
        let mut general = Cause::GENERAL
            .into_iter()
            .map(Cause::general_rule)
            .chain([(ANY_FORMAT, "Any known format")]);
        (format.map(|rule| &*rule.title))
            .or_else(|| Some(general.find(|(known, _)| *known == id)?.1))
    }

    /// The hits of `text` in order, with those in `hits` that its surroundings have given.
    #[inline]
    fn hits<'s>(&'s self, key: Option<&[u8]>, text: &[u8], mut hits: Vec<Hit<'s>>) -> Vec<Hit<'s>> {
        if let Some(key) = key {
            document::in_member(key, text, &mut hits);
        }
        engine::search(&self.literals, Scope::Text, text, &mut hits);
        if !hits.is_empty() {
            excuse::apply(text, key, &mut hits);
            finding::merge(&mut hits);
            hits.retain(|hit| hit.link != Some(Link::Signed));
        }
        hits
    }

    #[inline]
    fn collect<'s>(
        &'s self,
        key: Option<&[u8]>,
        text: &[u8],
        hits: Vec<Hit<'s>>,
        with_links: bool,
        found: &mut Vec<Finding>,
    ) {
        let hits = self.hits(key, text, hits);
        if !hits.is_empty() {
            self.add_findings(key, text, hits, with_links, found);
        }
    }

    #[cold]
    fn add_findings(
        &self,
        key: Option<&[u8]>,
        text: &[u8],
        hits: Vec<Hit<'_>>,
        with_links: bool,
        found: &mut Vec<Finding>,
    ) {
        // A name is never read from inside an earlier value.
        let (mut earliest, mut furthest) = (0, 0);
        for hit in hits {
            if hit.range.start >= furthest {
                earliest = furthest;
            }
            furthest = furthest.max(hit.range.end);
            let name = (hit.name.as_deref())
                .or_else(|| label::before(text, earliest, hit.range.start))
                .or(key.filter(|key| *key != b"text"))
                .and_then(label::printable)
                .filter(|name| !self.finds_secret(name.as_bytes()));
            if with_links || hit.link.is_none() {
                hit.add_findings(name, found);
            }
        }
    }

    fn mask_arguments(&self, words: &[String], every_value: bool) -> Vec<String> {
        let mask = |words: &[String]| -> Vec<String> {
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            let masked = words.iter().enumerate().map(|(index, word)| {
                let secrets = arguments::secrets(&words[..index], word, every_value);
                let markers = word
                    .match_indices(MARKER)
                    .map(|(at, _)| at..at + MARKER.len());
                let ranges = secrets
                    .into_iter()
                    .map(|secret| secret.range)
                    .chain(markers);
                self.mask_word(Scope::Command, word, ranges.collect())
            });
            masked.collect()
        };
        // Masking one value can change how the rest of its word reads.
        let mut masked = words.to_vec();
        for _ in 0..8 {
            let again = mask(&masked);
            if std::mem::replace(&mut masked, again) == masked {
                break;
            }
        }
        masked
    }

    /// Masks the hits of `word`, and `ranges` too.
    fn mask_word(&self, scope: Scope, word: &str, mut ranges: Vec<Range<usize>>) -> String {
        let mut hits = Vec::new();
        engine::search(&self.literals, scope, word.as_bytes(), &mut hits);
        ranges.extend(hits.into_iter().map(|hit| hit.range));
        replace(word, ranges).into_owned()
    }
}

/// Masks a server's command or URL as its id needs it: exactly as the first release did, whatever
/// rules there are now. The result can still hold a secret, so it is only ever hashed.
pub(crate) fn mask_for_id(words: &[String]) -> Vec<String> {
    let scanner = Scanner::new();
    let previous = std::iter::once("").chain(words.iter().map(String::as_str));
    (previous.zip(words))
        .map(|(previous, word)| scanner.mask_word(Scope::Id, word, words::secrets(previous, word)))
        .collect()
}

/// `text` with one marker for each run of `ranges` that touch or overlap.
fn replace(text: &str, mut ranges: Vec<Range<usize>>) -> Cow<'_, str> {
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

impl fmt::Debug for Scanner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scanner").finish_non_exhaustive()
    }
}
