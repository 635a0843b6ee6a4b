//! Which tools a yes covers, as chosen by options or at the question.

use super::wording::quoted;
use crate::approval::{Consent, Item, ItemKind, Pins, Review};
use crate::cli::error::Failure;

#[derive(Clone, Default, clap::Args)]
pub struct Choice {
    /// Approve only these of the tools that wait
    #[arg(
        long,
        value_name = "TOOL",
        value_delimiter = ',',
        conflicts_with = "except"
    )]
    only: Vec<String>,

    /// Approve all tools but these
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    pub except: Vec<String>,

    /// Whether the review has another purpose than to reconsider the tools that were left out.
    #[arg(skip)]
    keeps_left_out: bool,
}

impl Choice {
    /// Every tool but `except` and those that were left out earlier.
    pub fn as_before(except: Vec<String>) -> Choice {
        Choice {
            only: Vec::new(),
            except,
            keeps_left_out: true,
        }
    }

    pub fn is_all(&self) -> bool {
        self.only.is_empty() && self.except.is_empty()
    }

    /// Fails if an option names a tool that the server does not have.
    pub fn check(&self, review: &Review) -> Result<(), Failure> {
        let tools = review.tool_names();
        let mut named = self.only.iter().chain(&self.except);
        let Some(unknown) = named.find(|name| !tools.contains(name.as_str())) else {
            return Ok(());
        };
        let names = Vec::from_iter(tools.into_iter().map(quoted)).join(", ");
        let cause = format!("{} has no tool {unknown:?}", review.server.label());
        Err(Failure::usage(cause).hint(format!("It has: {names}")))
    }

    /// Leaves out the tools that `list` names in any letter case. If a name is no tool's, that name
    /// is the error, and nothing changes.
    pub fn leave_out<'a>(&mut self, list: &'a str, review: &Review) -> Result<(), &'a str> {
        let (tools, mut found) = (review.tool_names(), Vec::new());
        for name in list.split([',', ' ']).filter(|name| !name.is_empty()) {
            let is_meant = |tool: &&&str| tool.to_lowercase() == name.to_lowercase();
            let meant = Vec::from_iter(tools.iter().filter(is_meant).map(|tool| tool.to_string()));
            if meant.is_empty() {
                return Err(name);
            }
            found.extend(meant);
        }
        self.except.append(&mut found);
        Ok(())
    }

    pub fn consent<'a>(&'a self, review: &'a Review, relative: Option<&Pins>) -> Consent<'a> {
        // What was left out stays out when something else is the reason for this review.
        let earlier = review.pins.as_ref();
        let earlier = earlier
            .filter(|_| self.keeps_left_out || review.waits())
            .or(relative);
        let is_chosen = |item: &&Item| match self.only.is_empty() {
            _ if item.kind != ItemKind::Tool => true,
            _ if self.except.contains(&item.name) => false,
            true => !earlier.is_some_and(|pins| pins.was_declined(item)),
            false => self.only.contains(&item.name),
        };
        let (approved, declined) = review.unapproved().partition(is_chosen);
        Consent {
            approved,
            declined,
            withdrawn: &self.except,
        }
    }
}
