//! What every check is given, and what it can answer.

use super::masked_values::MaskedValues;
use super::refusal::Refusal;
use super::request::{Request, RequestKind};
use super::settings::Settings;
use super::stores::Stores;
use crate::approval::ItemKind;
use crate::policy::{Denial, PolicyEngine};
use crate::scan::Scanner;
use crate::wire::{Message, Side, Splice};

pub trait Check {
    fn check(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict;
}

#[derive(Debug)]
pub enum Verdict {
    Pass,
    /// Passes the message with these changes. Later checks see the changed message.
    Edit(Vec<Splice>),
    Refuse(Refusal),
    /// Answers a request with this result, instead of passing it on.
    Answer(serde_json::Value),
    /// Leaves out a message that nobody waits for.
    Drop,
    /// Holds this message alone. It later goes through all the checks again, so a check must not
    /// count or record a message twice.
    Wait(Need),
}

/// What a held message waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// The server's whole list of this kind.
    List(ItemKind),
    /// The reply to [`Request::own_request`]. The number tells it from the replies that others wait for.
    OwnRequest(u64),
    /// An earlier call that waits for a request of the proxy's own to the server.
    EarlierCall,
    /// A store that is waiting for a lock or for the disk.
    Store,
}

pub struct Context<'a> {
    pub from: Side,
    /// The message itself or, if that is a response, the request that it answers.
    pub request: &'a mut Request,
    pub is_response: bool,
    /// The lists that this message has waited for, which are as fresh as they can be.
    pub fresh_lists: &'a [ItemKind],
    pub settings: &'a Settings,
    pub scanner: &'a Scanner,
    pub policy: Option<&'a PolicyEngine>,
    pub stores: &'a mut dyn Stores,
    /// Shared by the check that masks values and the one that puts them back.
    pub masked_values: &'a mut MaskedValues,
    /// The refusals of earlier checks that are only logged, and did not stop the message.
    pub unenforced: Vec<Refusal>,
    /// The refusal that masking has made unnecessary, for the receipt.
    pub masked: Option<Refusal>,
    /// Lines for stderr, written once the message no longer waits.
    pub notes: Vec<String>,
}

/// The value of a store's answer. Makes the check wait if there is none yet.
macro_rules! or_wait {
    ($poll:expr) => {
        match $poll {
            std::task::Poll::Ready(value) => value,
            std::task::Poll::Pending => {
                return $crate::guard::check::Verdict::Wait($crate::guard::check::Need::Store);
            }
        }
    };
}

/// The value of a `Result`. Makes the check refuse if it is an error.
macro_rules! or_refuse {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(refusal) => return $crate::guard::check::Verdict::Refuse(refusal),
        }
    };
}
pub(super) use {or_refuse, or_wait};

impl Verdict {
    pub fn edit(splices: Vec<Splice>) -> Verdict {
        if splices.is_empty() {
            Verdict::Pass
        } else {
            Verdict::Edit(splices)
        }
    }

    /// Lets a second rule judge a message that the first would pass. Their edits must not overlap.
    pub fn and_then(self, second: impl FnOnce() -> Verdict) -> Verdict {
        match self {
            Verdict::Pass => second(),
            Verdict::Edit(first) => match second() {
                Verdict::Pass => Verdict::Edit(first),
                Verdict::Edit(more) => Verdict::Edit([first, more].concat()),
                stopped => stopped,
            },
            stopped => stopped,
        }
    }
}

impl Context<'_> {
    /// Whether the denials of the user's policy stop calls, and are not only logged.
    pub fn enforces_policy(&mut self) -> bool {
        self.settings.options.enforce && !self.stores.is_paused()
    }

    /// Refuses a call for a policy's `denial`, and notes whose policy that is.
    pub fn deny(&mut self, denial: Denial) -> Verdict {
        self.request.is_denied_by_administrator = denial.is_administrators;
        Verdict::Refuse(denial.into())
    }

    pub fn enforces_credential_rules(&mut self) -> bool {
        !self.settings.options.observe && !self.stores.is_paused()
    }

    /// The tool, if the message is a call on its way to the server.
    pub fn called_tool(&self) -> Option<&str> {
        let is_call = self.request.kind == RequestKind::Call && !self.is_response;
        self.request.tool.as_deref().filter(|_| is_call)
    }
}
