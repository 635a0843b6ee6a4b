//! Tells the client to ask for a list again, in whichever way it listens.

use std::collections::BTreeSet;

use super::output::{Outputs, send};
use super::pending::PendingRequests;
use crate::guard::RequestKind;
use crate::wire::{Field, Id, Kind, Message, Side};

/// The lists whose changes a client can be told of.
const LISTS: [&str; 3] = ["tools", "prompts", "resources"];
const MAX_SUBSCRIPTIONS: usize = 64;

#[derive(Default)]
pub struct Notifier {
    /// Whether `initialize` has been answered, after which plain notifications may be sent.
    pub is_initialized: bool,
    /// The acknowledged subscriptions, each with the lists that it covers.
    subscriptions: Vec<(Id, BTreeSet<&'static str>)>,
    /// The lists that were refused for want of an approval.
    missed: BTreeSet<&'static str>,
}

impl Notifier {
    /// `pending` holds the client's requests.
    pub fn announce(&self, list: &str, pending: &PendingRequests, out: &mut Outputs<'_>) {
        if self.is_initialized {
            send(out, Side::Client, list_changed(list, ""));
        }
        let listening = (self.subscriptions.iter()).filter(|(_, lists)| lists.contains(list));
        for listen in listening.filter_map(|(id, _)| pending.get(id)) {
            let id = String::from_utf8_lossy(&listen.spelled_id);
            let params = format!(
                r#","params":{{"_meta":{{"io.modelcontextprotocol/subscriptionId":{id}}}}}"#
            );
            send(out, Side::Client, list_changed(list, &params));
        }
    }

    /// Remembers a request that was refused or cut short for want of an approval, if it asked for a list.
    pub fn note_missed(&mut self, asker: Side, method: &str) {
        let list = match (asker, method) {
            (Side::Client, "prompts/list") => "prompts",
            (Side::Client, "resources/list" | "resources/templates/list") => "resources",
            (Side::Server, "roots/list") => "roots",
            _ => return,
        };
        self.missed.insert(list);
    }

    /// Has each side ask again for the lists that it missed.
    pub fn announce_missed(&mut self, pending: &PendingRequests, out: &mut Outputs<'_>) {
        for list in std::mem::take(&mut self.missed) {
            match list {
                "roots" => send(out, Side::Server, list_changed(list, "")),
                _ => self.announce(list, pending, out),
            }
        }
    }

    /// The open subscription that a server's `message` is the first acknowledgement of.
    pub fn acknowledged(&self, message: &Message<'_>, pending: &PendingRequests) -> Option<Id> {
        if message.method != "notifications/subscriptions/acknowledged"
            || message.kind != Kind::Notification
        {
            return None;
        }
        let id = Id::parse(message.json(Field::SubscriptionId)?.as_bytes())?;
        let is_new = self.subscriptions.iter().all(|(known, _)| *known != id);
        (is_new && pending.get(&id)?.request.kind == RequestKind::Listen).then_some(id)
    }

    pub fn subscribe(&mut self, id: Id, acknowledgement: &Message<'_>) {
        if self.subscriptions.len() < MAX_SUBSCRIPTIONS {
            let honoured = acknowledgement
                .tree(Field::Notifications)
                .unwrap_or_default();
            let is_honoured = |list: &&str| honoured[format!("{list}ListChanged")] == true;
            self.subscriptions
                .push((id, LISTS.into_iter().filter(is_honoured).collect()));
        }
    }

    pub fn unsubscribe(&mut self, id: &Id) {
        self.subscriptions.retain(|(known, _)| known != id);
    }
}

fn list_changed(list: &str, params: &str) -> Vec<u8> {
    format!("{{\"jsonrpc\":\"2.0\",\"method\":\"notifications/{list}/list_changed\"{params}}}\n")
        .into_bytes()
}
