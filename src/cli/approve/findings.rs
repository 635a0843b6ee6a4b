//! What is worked out about a server before it is shown: who uses it, what is new, what is flagged.

use std::collections::{BTreeMap, BTreeSet};

use super::wording::{mentions, tally};
use crate::approval::{Flag, Item, ItemKind, Pins, Review, Server, flags};
use crate::scan::Scanner;
use crate::text::{count, visible};

pub struct Findings<'a> {
    pub review: &'a Review,
    /// The clients that have an entry for the server.
    pub users: BTreeSet<String>,
    /// The unapproved items that raise a flag, whether or not their text has been read before.
    pub flags: BTreeMap<&'a Item, BTreeSet<Flag>>,
    /// More lines for the head of the page, each with its label.
    pub facts: Vec<Fact>,
}

pub type Fact = (&'static str, String);

impl<'a> Findings<'a> {
    /// The tools of `approvals` and of the other reviews in `batch` count as other servers' tools.
    pub fn new(
        review: &'a Review,
        users: BTreeSet<String>,
        (approvals, batch): (&[Pins], &[Review]),
        scanner: &Scanner,
    ) -> Findings<'a> {
        let server = &review.server;
        // The same entry under another command is no stranger.
        let is_other = |other: &Server| {
            other.id != server.id && (server.name.is_none() || other.name != server.name)
        };
        let approved = (approvals.iter())
            .flat_map(|pins| pins.names(ItemKind::Tool).map(|tool| (tool, &pins.server)));
        let waiting = (batch.iter()).flat_map(|other| {
            other
                .tool_names()
                .into_iter()
                .map(|tool| (tool, &other.server))
        });
        let foreign_tools = (approved.chain(waiting))
            .filter(|(_, other)| is_other(other))
            .map(|(tool, other)| (tool.to_owned(), other.label()));
        let (own_tools, foreign_tools) = (review.tool_names(), Vec::from_iter(foreign_tools));
        let flagged = |item: &'a Item| {
            let mut flags = flags(&item.descriptor(), &own_tools, &foreign_tools, scanner);
            if item.kind != ItemKind::Tool {
                flags.retain(|flag| !matches!(flag, Flag::SharedName { .. }));
            }
            (!flags.is_empty()).then_some((item, flags))
        };
        let texts = (review.unapproved()).filter(|item| item.kind != ItemKind::Variable);
        Findings {
            review,
            users,
            flags: texts.filter_map(flagged).collect(),
            facts: Vec::new(),
        }
    }

    pub fn used_by(&self) -> String {
        match Vec::from_iter(self.users.iter().map(|user| visible(user))).join(", ") {
            users if users.is_empty() => "no entry that was found from here".to_owned(),
            users => users,
        }
    }

    /// Such as "14 tools; new: 1 tool; changed: the instructions".
    pub fn summary(&self, relative: Option<&Pins>) -> String {
        let review = self.review;
        let tools = count(review.tool_names().len(), "tool");
        let Some(earlier) = review.pins.as_ref().or(relative) else {
            let rest = tally(review.items.iter().filter(|it| it.kind != ItemKind::Tool));
            let rest = rest.map_or_else(String::new, |rest| format!(", with {rest}"));
            return format!("new, {tools}{rest}");
        };
        let (left_out, waiting): (Vec<_>, Vec<_>) = (review.unapproved())
            .filter(|item| !earlier.covers(item))
            .partition(|item| earlier.was_declined(item));
        let (changed, new): (Vec<_>, Vec<_>) =
            (waiting.into_iter()).partition(|item| earlier.latest(item).is_some());
        let parts = [("new", new), ("changed", changed), ("left out", left_out)]
            .into_iter()
            .filter_map(|(state, items)| Some(format!("; {state}: {}", tally(items)?)));
        let command = relative.map_or("", |_| "a changed command, ");
        format!("{command}{tools}{}", String::from_iter(parts))
    }

    /// Names the flagged ones among `items`, if there are any.
    pub fn flagged(&self, items: impl IntoIterator<Item = &'a Item>) -> Option<String> {
        let flagged = items.into_iter().filter(|it| self.flags.contains_key(it));
        Some(mentions(flagged, 4)).filter(|names| !names.is_empty())
    }
}
