//! What a scan finds, and how the findings of one text are merged.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;

use super::rule::Rule;
use super::value::MAX_SECRET;

/// The rule that fires beside that of every known format.
pub(crate) const ANY_FORMAT: &str = "GLS-SD-001";

/// One rule that fired on one value. Its `Debug` form leaves the value out.
#[derive(Clone, PartialEq, Eq)]
pub struct Finding {
    rule_id: Cow<'static, str>,
    title: Cow<'static, str>,
    name: Option<String>,
    range: Range<usize>,
    secret: Vec<u8>,
    is_link_token: bool,
}

impl Finding {
    /// Where the values of `findings`, which are sorted by their start, stand. Findings that overlap
    /// are one value.
    pub(crate) fn extents(findings: &[Finding]) -> Vec<Range<usize>> {
        let mut extents: Vec<Range<usize>> = Vec::new();
        for range in findings
            .iter()
            .filter(|finding| !finding.is_link_token())
            .map(Finding::range)
        {
            match extents.last_mut() {
                Some(last) if range.start < last.end => last.end = last.end.max(range.end),
                _ => extents.push(range),
            }
        }
        extents
    }

    /// The rule, such as `GLS-SD-003` or `GLS-SD-STRIPE`.
    pub fn rule_id(&self) -> &str {
        &self.rule_id
    }

    /// The kind of credential in words, such as `AWS access key id`.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// The variable, key, flag or column that the value stands beside. It is never a value itself.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The bytes of the scanned text that hold the value, in whatever encoding it has there. Its
    /// name and its quotes are outside.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// The decoded value.
    pub(crate) fn secret(&self) -> &[u8] {
        &self.secret
    }

    /// Whether the value is the token of a download link, which a server may hand over.
    pub(crate) fn is_link_token(&self) -> bool {
        self.is_link_token
    }
}

impl fmt::Debug for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {:?}", self.rule_id, self.range)
    }
}

/// Why a value counts as a credential.
#[derive(Clone, Copy)]
pub(super) enum Cause<'s> {
    Format(&'s Rule),
    LineAssignment,
    Assignment,
    Login,
    Environment,
    Field,
    Command,
    Cookie,
}

impl<'s> Cause<'s> {
    /// The causes that are no known format.
    pub const GENERAL: [Cause<'static>; 7] = [
        Cause::LineAssignment,
        Cause::Assignment,
        Cause::Login,
        Cause::Environment,
        Cause::Field,
        Cause::Command,
        Cause::Cookie,
    ];

    /// The id and the title of its rule. Every known format shares the first.
    pub fn general_rule(self) -> (&'static str, &'static str) {
        match self {
            Cause::Format(_) => (ANY_FORMAT, "Any known format"),
            Cause::LineAssignment => ("GLS-SD-010", "Secret assigned at the start of a line"),
            Cause::Assignment => ("GLS-SD-011", "Secret assigned in code, JSON or YAML"),
            Cause::Login => ("GLS-SD-012", "Password in a URL, or Authorization value"),
            Cause::Environment => ("GLS-SD-013", "Secret from the server's environment"),
            Cause::Field => ("GLS-SD-FIELD", "Secret in a record or a table"),
            Cause::Command => ("GLS-SD-COMMAND", "Secret in a command line"),
            Cause::Cookie => ("GLS-SD-COOKIE", "Session cookie"),
        }
    }

    /// Two hits of one family that overlap are one value, seen before and after decoding.
    fn family(self) -> &'s str {
        match self {
            Cause::Format(rule) => &rule.id,
            Cause::LineAssignment => Cause::Assignment.general_rule().0,
            other => other.general_rule().0,
        }
    }

    /// Whether it is reported only for a value that no other rule has found.
    fn is_fallback(self) -> bool {
        matches!(self, Cause::Field | Cause::Command | Cause::Cookie)
    }
}

/// The kinds of link that are made to be handed over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Link {
    /// A known scheme has signed it, and the key that signed it is not in it.
    Signed,
    /// It names a file and has a token of its own.
    Download,
}

/// One value that was found. It becomes a [`Finding`] for each of its rules.
pub(super) struct Hit<'s> {
    pub cause: Cause<'s>,
    pub range: Range<usize>,
    pub secret: Vec<u8>,
    /// The name that made it a secret, if its finder has read one.
    pub name: Option<Vec<u8>>,
    pub link: Option<Link>,
}

impl<'s> Hit<'s> {
    pub fn new(cause: Cause<'s>, range: Range<usize>, secret: &[u8]) -> Hit<'s> {
        let secret = secret[..secret.len().min(MAX_SECRET)].to_vec();
        Hit {
            cause,
            range,
            secret,
            name: None,
            link: None,
        }
    }

    /// A value that is written in `text` as it is.
    pub fn at(cause: Cause<'s>, text: &[u8], range: Range<usize>) -> Hit<'s> {
        Hit::new(cause, range.clone(), &text[range])
    }

    pub fn named(self, name: &[u8]) -> Hit<'s> {
        Hit {
            name: Some(name.to_vec()),
            ..self
        }
    }

    pub fn add_findings(self, name: Option<String>, found: &mut Vec<Finding>) {
        let (id, title) = self.cause.general_rule();
        let mut finding = Finding {
            rule_id: id.into(),
            title: title.into(),
            name,
            range: self.range,
            secret: self.secret,
            is_link_token: self.link.is_some(),
        };
        if let Cause::Format(rule) = self.cause {
            finding.title = rule.title.clone();
            for id in rule.ids() {
                found.push(finding.clone());
                finding.rule_id = id.clone();
            }
        }
        found.push(finding);
    }
}

/// Leaves one hit for each value and rule, in the order of the text.
pub(super) fn merge(hits: &mut Vec<Hit<'_>>) {
    hits.sort_by_key(|hit| (hit.cause.family(), hit.range.start));
    hits.dedup_by(|later, kept| {
        let same =
            later.cause.family() == kept.cause.family() && later.range.start < kept.range.end;
        if same {
            // The longer hit saw more of the value, and among equals the shorter secret is the
            // decoded one.
            let whole = kept.range.start..kept.range.end.max(later.range.end);
            // One layer of decoding may show too little of a link to tell that it is one.
            let link = kept.link.or(later.link);
            let merit = |hit: &Hit<'_>| {
                let starts_line = matches!(hit.cause, Cause::LineAssignment);
                (hit.range.len(), Reverse(hit.secret.len()), starts_line)
            };
            if merit(later) > merit(kept) {
                std::mem::swap(later, kept);
            }
            (kept.range, kept.link) = (whole, link);
        }
        same
    });
    hits.sort_by_key(|hit| (hit.range.start, hit.cause.is_fallback()));
    hits.dedup_by(|later, kept| {
        let same = later.cause.is_fallback() && later.range == kept.range;
        if same && kept.name.is_none() {
            kept.name = later.name.take();
        }
        same
    });
}
