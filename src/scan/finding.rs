//! What a scan finds, and how the findings of one text are merged and bounded.

use std::borrow::Cow;
use std::collections::HashSet;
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
    range: Range<usize>,
    secret: Vec<u8>,
}

impl Finding {
    /// The rule, such as `GLS-SD-003` or `GLS-SD-STRIPE`.
    pub fn rule_id(&self) -> &str {
        &self.rule_id
    }

    /// The bytes of the scanned text that hold the value, in whatever encoding it has there.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// The decoded value.
    pub(crate) fn secret(&self) -> &[u8] {
        &self.secret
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
}

impl<'s> Cause<'s> {
    pub const SHAPELESS: [Cause<'static>; 4] = [
        Cause::LineAssignment,
        Cause::Assignment,
        Cause::Login,
        Cause::Environment,
    ];

    pub fn id(self) -> &'s str {
        match self {
            Cause::Format(rule) => &rule.id,
            Cause::LineAssignment => "GLS-SD-010",
            Cause::Assignment => "GLS-SD-011",
            Cause::Login => "GLS-SD-012",
            Cause::Environment => "GLS-SD-013",
        }
    }

    pub fn title(self) -> &'s str {
        match self {
            Cause::Format(rule) => &rule.title,
            Cause::LineAssignment => "Secret assigned at the start of a line",
            Cause::Assignment => "Secret assigned in code, JSON or YAML",
            Cause::Login => "Password in a URL, or Authorization value",
            Cause::Environment => "Secret from the server's environment",
        }
    }

    /// Two hits of one family that overlap are one value, seen before and after decoding.
    fn family(self) -> &'s str {
        match self {
            Cause::LineAssignment => Cause::Assignment.id(),
            other => other.id(),
        }
    }
}

/// One value that was found. It becomes a [`Finding`] for each of its rules.
pub(super) struct Hit<'s> {
    pub cause: Cause<'s>,
    pub range: Range<usize>,
    pub secret: Vec<u8>,
}

impl<'s> Hit<'s> {
    pub fn new(cause: Cause<'s>, range: Range<usize>, secret: &[u8]) -> Hit<'s> {
        let secret = secret[..secret.len().min(MAX_SECRET)].to_vec();
        Hit {
            cause,
            range,
            secret,
        }
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        let (first, rule) = match self.cause {
            Cause::Format(rule) => (ANY_FORMAT, Some(rule)),
            Cause::LineAssignment => (Cause::LineAssignment.id(), None),
            Cause::Assignment => (Cause::Assignment.id(), None),
            Cause::Login => (Cause::Login.id(), None),
            Cause::Environment => (Cause::Environment.id(), None),
        };
        let others = rule.into_iter().flat_map(Rule::ids).cloned();
        std::iter::once(first.into())
            .chain(others)
            .map(|rule_id| Finding {
                rule_id,
                range: self.range.clone(),
                secret: self.secret.clone(),
            })
    }
}

/// The hits of one text, of which about `limit` are kept.
pub(super) struct Hits<'s> {
    hits: Vec<Hit<'s>>,
    limit: usize,
}

impl<'s> Hits<'s> {
    pub fn new(limit: usize) -> Hits<'s> {
        Hits {
            hits: Vec::new(),
            limit,
        }
    }

    pub fn push(&mut self, hit: Hit<'s>) {
        self.hits.push(hit);
        if self.hits.len() / 4 >= self.limit {
            self.compact();
        }
    }

    /// The hits in the order of the text.
    pub fn finish(mut self) -> Vec<Hit<'s>> {
        if self.hits.len() > 1 {
            self.compact();
            self.hits.sort_by_key(|hit| hit.range.start);
        }
        self.hits
    }

    fn compact(&mut self) {
        self.hits
            .sort_by_key(|hit| (hit.cause.family(), hit.range.start));
        self.hits.dedup_by(|later, kept| {
            let same =
                later.cause.family() == kept.cause.family() && later.range.start < kept.range.end;
            if same {
                // The longer view saw more of the value, and among equals the shorter secret is
                // the decoded one.
                let whole = kept.range.start..kept.range.end.max(later.range.end);
                let merit = |hit: &Hit<'_>| {
                    let starts_line = matches!(hit.cause, Cause::LineAssignment);
                    (
                        hit.range.len(),
                        std::cmp::Reverse(hit.secret.len()),
                        starts_line,
                    )
                };
                if merit(later) > merit(kept) {
                    std::mem::swap(later, kept);
                }
                kept.range = whole;
            }
            same
        });
        if self.hits.len() > self.limit {
            self.drop_surplus();
        }
    }

    /// A value can be allowed and a rule exempted, so neither may crowd out another: repeats of a
    /// value go first, and the first hit of a rule never does.
    fn drop_surplus(&mut self) {
        let (mut rules, mut values) = (HashSet::new(), HashSet::new());
        let ranks: Vec<usize> = (self.hits.iter())
            .map(|hit| {
                let new_value = values.insert((hit.cause.id(), hit.secret.as_slice()));
                usize::from(!rules.insert(hit.cause.id())) + usize::from(!new_value)
            })
            .collect();
        let mut ranked: Vec<_> = ranks.into_iter().zip(self.hits.drain(..)).collect();
        ranked.sort_by_key(|(rank, hit)| (*rank, hit.range.start));
        self.hits
            .extend(ranked.into_iter().take(self.limit).map(|(_, hit)| hit));
    }
}
