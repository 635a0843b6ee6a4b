//! What a policy says about one tool.

use super::argument::ArgumentRule;
use super::rate::RateLimit;

/// The name of the rule for every tool that has no other.
pub const EVERY_TOOL: &str = "*";

#[derive(Clone, Debug, Default)]
pub(crate) struct Rule {
    pub block: bool,
    pub hide: bool,
    /// Whether a person confirms each call.
    pub ask: bool,
    /// Logged with each call, and not enforced.
    pub require: Option<&'static str>,
    pub rate_limit: Option<RateLimit>,
    pub arguments: Vec<ArgumentRule>,
    /// The ids of the credential rules that are lifted, each for one direction.
    pub exemptions: Vec<(Direction, String)>,
}

impl Rule {
    /// Whether the rule can deny a call or hide a tool.
    pub fn restricts(&self) -> bool {
        self.block
            || self.hide
            || self.ask
            || self.rate_limit.is_some()
            || !self.arguments.is_empty()
    }

    /// Adds the restrictions of `other`. A tool has one rate limit, so that of `other` is taken
    /// only if it allows nothing that the present one denies.
    pub fn tighten(&mut self, other: &Rule) {
        self.block |= other.block;
        self.hide |= other.hide;
        self.ask |= other.ask;
        self.arguments.extend_from_slice(&other.arguments);
        if let Some(limit) = &other.rate_limit
            && self
                .rate_limit
                .as_ref()
                .is_none_or(|own| limit.is_within(own))
        {
            self.rate_limit = Some(limit.clone());
        }
    }
}

/// Whether text goes to a tool or comes from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Arguments,
    Results,
}

/// Removes the `-API` that a refusal adds to a credential rule's id when the server sent the text.
pub fn plain_rule_id(id: &str) -> &str {
    id.strip_suffix("-API").unwrap_or(id)
}
