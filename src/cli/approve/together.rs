//! One question for several reviews whose words come from a file.

use super::choice::Choice;
use super::findings::Fact;
use super::reviewer::{Reviewer, Terms};
use crate::approval::Review;
use crate::cli::context::Context;
use crate::cli::error::Failure;
use crate::cli::prompt::Terminal;
use crate::ops::approve::Entries;
use crate::text::count;

pub struct Proposal {
    pub review: Review,
    /// The names of the tools that the approval is not to cover.
    pub left_out: Vec<String>,
    /// More lines for the head of its page, each with its label.
    pub facts: Vec<Fact>,
}

/// Shows the usual pages and asks once. It starts nothing and records nothing.
pub fn confirm_all(
    proposals: &[Proposal],
    entries: &Entries<'_>,
    terminal: &Terminal,
    context: &Context,
) -> Result<bool, Failure> {
    let scanner = entries.scanner()?;
    let mut reviewer = Reviewer::new(terminal, context, entries, &scanner)?;
    for Proposal { review, facts, .. } in proposals {
        let terms = Terms {
            facts: facts.clone(),
            ..Terms::default()
        };
        reviewer.terms.insert(review.server.id.clone(), terms);
    }
    let reviews = Vec::from_iter(proposals.iter().map(|it| it.review.clone()));
    let choice_for = |review: &Review| {
        let own = proposals
            .iter()
            .filter(|it| it.review.server.id == review.server.id);
        Choice::as_before(own.flat_map(|it| it.left_out.clone()).collect())
    };
    let question = match &reviews[..] {
        [review] => format!("Approve {}?", review.server.label()),
        _ => format!("Approve these {}?", count(reviews.len(), "server")),
    };
    Ok(reviewer.show_all(&reviews, choice_for)? && terminal.confirm(&question)?)
}
