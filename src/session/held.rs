//! The messages that wait for a list or for a store, while others go past them.

use std::collections::BTreeMap;

use crate::approval::ItemKind;
use crate::guard::{Need, Request};
use crate::proxy_args::DEFAULT_MAX_MESSAGE_SIZE;
use crate::wire::{Id, Kind, Message, Side};

/// What a held message costs in memory beyond its own bytes.
const OVERHEAD: usize = size_of::<Inbound<'_>>();

/// A message on its way through the session.
pub struct Inbound<'a> {
    pub from: Side,
    pub message: Message<'a>,
    /// What the checks have learned about a request that has been held before.
    pub request: Option<Request>,
    /// The lists that it has waited for.
    pub fresh_lists: Vec<ItemKind>,
}

#[derive(Default)]
pub struct HeldMessages {
    /// In the order of their arrival.
    messages: Vec<(Need, Inbound<'static>)>,
    /// What the held requests of the client and of the server wait for.
    requests: [BTreeMap<Id, Need>; 2],
    bytes: usize,
}

impl<'a> Inbound<'a> {
    pub fn new(from: Side, message: Message<'a>) -> Inbound<'a> {
        Inbound {
            from,
            message,
            request: None,
            fresh_lists: Vec::new(),
        }
    }

    pub fn into_owned(self) -> Inbound<'static> {
        Inbound {
            message: self.message.into_owned(),
            ..self
        }
    }
}

impl HeldMessages {
    pub fn is_full(&self) -> bool {
        self.bytes > DEFAULT_MAX_MESSAGE_SIZE
    }

    pub fn hold(&mut self, need: Need, inbound: Inbound<'static>) {
        if let Kind::Request(id) = &inbound.message.kind {
            self.requests[inbound.from as usize].insert(id.clone(), need);
        }
        self.bytes += inbound.message.bytes().len() + OVERHEAD;
        self.messages.push((need, inbound));
    }

    /// Gives back the messages that wait for `need`, oldest first.
    pub fn release(&mut self, need: Need) -> Vec<Inbound<'static>> {
        for requests in &mut self.requests {
            requests.retain(|_, awaited| *awaited != need);
        }
        let released = self
            .messages
            .extract_if(.., |(awaited, _)| *awaited == need);
        let released: Vec<_> = released.map(|(_, inbound)| inbound).collect();
        self.bytes -= (released
            .iter()
            .map(|held| held.message.bytes().len() + OVERHEAD))
        .sum::<usize>();
        released
    }

    /// What the request `id` waits for, if it is held.
    pub fn need_of(&self, from: Side, id: &Id) -> Option<Need> {
        self.requests[from as usize].get(id).copied()
    }

    pub fn any_waits_for(&self, need: Need) -> bool {
        self.messages.iter().any(|(awaited, _)| *awaited == need)
    }

    /// Notes that a list is no longer fresh, for the messages that have since waited for a store.
    pub fn outdate(&mut self, kind: ItemKind) {
        for (_, held) in self
            .messages
            .iter_mut()
            .filter(|(need, _)| *need == Need::Store)
        {
            held.fresh_lists.retain(|fresh| *fresh != kind);
        }
    }
}
