//! What a policy says about one tool.

use super::argument::ArgumentRule;
use super::rate::RateLimit;

/// The name of the rule for every tool that has no other.
pub const EVERY_TOOL: &str = "*";

#[derive(Clone, Debug, Default)]
pub(crate) struct Rule {
    pub block: bool,
    pub hide: bool,
    /// Logged with each call, and not enforced.
    pub require: Option<&'static str>,
    pub rate_limit: Option<RateLimit>,
    pub arguments: Vec<ArgumentRule>,
    /// The ids of the credential rules that are lifted, each for one direction.
    pub exemptions: Vec<(Direction, String)>,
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
