//! What the checks need from outside the process.
//!
//! No method may wait for a lock or for the disk. One that would have to returns `Poll::Pending`,
//! and its message is held until the store has caught up. Errors are sentences for a person,
//! because all that a check can do with one is put it in a refusal.

use std::collections::BTreeSet;
use std::task::Poll;
use std::time::Duration;

use super::file_tools::FileTools;
use super::refusal::Refusal;
use super::request::Request;
use crate::approval::{FingerprintKey, Item, ItemKind, Offer, Pins, WithheldMessage};
use crate::policy::{Admission, Policy, RateLimit};
use crate::receipt::Ending;

pub trait Stores:
    Captures + Allowances + RateCounter + Receipts + Watches + Packages + Confirmations
{
}

impl<S: Captures + Allowances + RateCounter + Receipts + Watches + Packages + Confirmations> Stores
    for S
{
}

/// Keeps what a server offers, for a person to review. `profile` stands for the kind of client.
pub trait Captures {
    fn keep_offer(&mut self, profile: &str, offer: &Offer) -> Poll<Result<(), String>>;

    /// Adds `items` to an approval that does not cover their kind yet, and gives the new approval.
    fn pin_at_first_sight(&mut self, kind: ItemKind, items: &[Item]) -> Poll<Option<Pins>>;
}

/// Knows which values a person has let through.
pub trait Allowances {
    /// `None` if there is no key and none can be made.
    fn fingerprint_key(&mut self) -> Poll<Option<FingerprintKey>>;

    /// The fingerprints of the values that are allowed on this server or on every server.
    fn allowed(&mut self) -> &BTreeSet<String>;

    /// Stores where values were withheld, so that `allow` can describe them.
    fn remember_withheld(&mut self, message: &WithheldMessage) -> Poll<()>;
}

/// Knows what is published about the server's package and about the client.
pub trait Packages {
    fn file_tools(&mut self) -> Option<FileTools>;

    /// Whether the client that calls itself `name` gives up on a server whose list is refused.
    fn hangs_up(&mut self, name: &str) -> bool;

    /// Whether the client's own file tools are guarded now, for `--mask-for`.
    fn may_mask(&mut self) -> bool;
}

/// Calls that a person confirms at a terminal.
pub trait Confirmations {
    /// Keeps a refused call for `confirm` to show. `arguments` is JSON text, already redacted.
    fn keep_unconfirmed(
        &mut self,
        id: &str,
        tool: &str,
        arguments: &str,
    ) -> Poll<Result<(), String>>;

    /// Uses up a confirmation, and says whether there was one.
    fn take_confirmation(&mut self, id: &str) -> bool;
}

pub trait RateCounter {
    /// Counts a call if `limit` has room for it. A call that `is_counted` already is only looked up.
    fn admit(
        &mut self,
        tool: &str,
        limit: &RateLimit,
        is_counted: bool,
    ) -> Poll<Result<Admission, String>>;
}

pub trait Receipts {
    /// Writes the receipt of a decision and, for a tool call, its line on stderr.
    fn record(&mut self, decision: &Decision<'_>) -> Poll<Result<(), String>>;

    /// Names the client in the receipts that follow.
    fn set_client(&mut self, _name: &str) {}

    /// Writes how a call that was passed on has ended, and how long it took.
    fn record_ending(&mut self, _call: &Request, _ending: Ending, _took: Duration) -> Poll<()> {
        Poll::Ready(())
    }

    /// Writes the receipt of something that happened to an item, in the capture `snapshot`.
    fn record_item(&mut self, event: ItemEvent, item: &Item, snapshot: Option<&str>) -> Poll<()>;

    /// Writes a line on stderr, with the credentials in it masked.
    fn note(&mut self, text: &str);
}

/// Reloads the files that a person can change while the proxy runs.
pub trait Watches {
    /// The approval, if its file has changed. `Some(None)` means that there is none any more.
    fn changed_approval(&mut self) -> Option<Option<Pins>>;

    /// The user's policy, if its file has changed and is valid.
    fn changed_policy(&mut self) -> Option<Policy>;

    /// The same for the administrator's policy. Only a long-running process needs to look.
    fn changed_administrator_policy(&mut self) -> Option<Policy> {
        None
    }

    /// Whether a person has paused the credential rules and the policy, and the pause still holds.
    fn is_paused(&mut self) -> bool;
}

/// What was done with a tool call, or why another message was refused.
#[derive(Clone, Copy, Debug)]
pub struct Decision<'a> {
    pub request: &'a Request,
    /// Whether this is about a tool call itself, and not about its result or another message.
    pub is_call: bool,
    /// Empty for a call that passed every check.
    pub refusals: &'a [Refusal],
    /// Whether refusals stop the message, or are only logged.
    pub is_enforced: bool,
    /// Whether the message was delivered with placeholders, instead of being refused.
    pub is_masked: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum ItemEvent {
    /// It is new or has changed, and is kept from the client.
    Held,
    /// It was pinned without a review, because the approval is older than pins of its kind.
    FirstSight,
}
