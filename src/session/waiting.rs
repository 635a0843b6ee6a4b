//! What held messages wait for: the proxy's own requests, and the stores.

use std::collections::{BTreeMap, VecDeque};

use serde_json::Value;

use super::fetch::{FetchError, ListFetch, Step, own_request};
use super::held::{HeldMessages, Inbound};
use crate::approval::{Item, ItemKind};
use crate::guard::{Need, OwnRequest, Pipeline, Reason, Refusal, RequestKind};
use crate::wire::{Id, Kind, Message, Side};

#[derive(Default)]
pub struct Waiting {
    pub held: HeldMessages,
    fetches: BTreeMap<ItemKind, ListFetch>,
    /// The number of the proxy's own open request to the server, which later calls stay behind.
    pub own_call: Option<u64>,
    /// What the router is to do next, in order.
    pub tasks: VecDeque<Task>,
}

pub enum Task {
    /// Sends a request of the proxy's own through the checks.
    Ask {
        to: Side,
        kind: RequestKind,
        line: Vec<u8>,
    },
    /// Sends a message that is no longer held through the checks again.
    Retry(Inbound<'static>),
    Refuse(Inbound<'static>, Refusal),
    /// Answers a request with the JSON text of an error.
    Relay(Inbound<'static>, String),
}

impl Waiting {
    /// Holds a message, and makes the request that it waits for. `meta` gives that the client's era.
    pub fn hold(&mut self, need: Need, inbound: Inbound<'_>, meta: Option<String>) {
        let mut inbound = inbound.into_owned();
        if self.held.is_full() {
            let what = match need {
                Need::List(_) => "one of the server's lists",
                Need::OwnRequest(_) | Need::EarlierCall => "an answer to the proxy",
                Need::Store => "a lock in the state folder",
            };
            let explanation = format!("too much is waiting for {what}. Try again.");
            let refusal = Refusal::new(Reason::OverBudget("requests"), explanation);
            return self.tasks.push_back(Task::Refuse(inbound, refusal));
        }
        let own = inbound
            .request
            .as_mut()
            .and_then(|request| request.own_request.take());
        self.held.hold(need, inbound);
        match (need, own) {
            (Need::List(kind), _) if !self.fetches.contains_key(&kind) => {
                let line = self
                    .fetches
                    .entry(kind)
                    .or_insert(ListFetch::new(kind, meta))
                    .ask(None);
                self.ask_for_page(kind, line);
            }
            (Need::OwnRequest(number), Some(OwnRequest { to, method, params })) => {
                if to == Side::Server {
                    self.own_call = Some(number);
                }
                let object = params.to_string();
                let line = own_request(
                    number,
                    method,
                    Some(object[1..object.len() - 1].to_owned()),
                    meta,
                );
                self.tasks.push_back(Task::Ask {
                    to,
                    kind: RequestKind::OwnRequest(number),
                    line,
                });
            }
            _ => {}
        }
    }

    pub fn is_fetching(&self) -> bool {
        !self.fetches.is_empty()
    }

    pub fn stores_caught_up(&mut self) {
        self.tasks
            .extend(self.held.release(Need::Store).into_iter().map(Task::Retry));
    }

    /// Gives the call that waited for a request of the proxy's own that one's result.
    pub fn end_own_request(&mut self, number: u64, mut result: Option<Value>) {
        for mut held in self.held.release(Need::OwnRequest(number)) {
            if let Some(request) = &mut held.request {
                request.own_replies.push(result.take());
            }
            self.tasks.push_back(Task::Retry(held));
        }
        self.let_later_calls_go(number);
    }

    /// Forgets the call that waited for a request of the proxy's own.
    pub fn abandon(&mut self, number: u64) {
        self.held.release(Need::OwnRequest(number));
        self.let_later_calls_go(number);
    }

    pub fn list_changed(&mut self, kind: ItemKind) {
        self.held.outdate(kind);
        self.fetches
            .entry(kind)
            .and_modify(|fetch| fetch.is_outdated = true);
    }

    pub fn finds_no_list(&self, kind: ItemKind, reply: &Message<'_>) -> bool {
        self.fetches
            .get(&kind)
            .is_some_and(|fetch| fetch.finds_no_list(reply))
    }

    /// Takes the reply to a request for a page, once it has passed the checks.
    pub fn add_page(&mut self, kind: ItemKind, reply: &Message<'_>, pipeline: &mut Pipeline) {
        match (self.fetches.get_mut(&kind)).map(|fetch| fetch.add_page(reply, &pipeline.scanner)) {
            Some(Step::Ask(line)) => self.ask_for_page(kind, line),
            Some(Step::End(fetched)) => self.end_fetch(kind, fetched, pipeline),
            None => {}
        }
    }

    /// Gives up on the lists that take too long. Returns the ids of their open requests.
    pub fn let_time_pass(&mut self, elapsed_ms: u64, pipeline: &mut Pipeline) -> Vec<Id> {
        let mut given_up = Vec::new();
        for kind in ItemKind::LISTED {
            if let Some(fetch) = self.fetches.get_mut(&kind)
                && let Some(refusal) = fetch.wait(elapsed_ms, &pipeline.settings.label)
            {
                given_up.push(fetch.request_id());
                self.end_fetch(kind, Err(FetchError::Refuse(refusal)), pipeline);
            }
        }
        given_up
    }

    /// Lets the messages that waited for a list go on, or gives them the reason why there is none.
    pub fn end_fetch(
        &mut self,
        kind: ItemKind,
        fetched: Result<Vec<Item>, FetchError>,
        pipeline: &mut Pipeline,
    ) {
        let Some(fetch) = self.fetches.remove(&kind) else {
            return;
        };
        let error = fetched.map(|items| pipeline.set_catalog(kind, items)).err();
        if error.is_some() || fetch.is_outdated {
            pipeline.invalidate_catalog(kind);
        }
        // A review can do without any list but that of the tools.
        let error = error.filter(|_| kind == ItemKind::Tool || pipeline.is_open());
        for mut held in self.held.release(Need::List(kind)) {
            self.tasks
                .push_back(match (error.clone(), &held.message.kind) {
                    (Some(FetchError::Refuse(refusal)), Kind::Request(_) | Kind::Response(_)) => {
                        Task::Refuse(held, refusal)
                    }
                    (Some(FetchError::Relay(error)), Kind::Request(_)) => Task::Relay(held, error),
                    _ => {
                        held.fresh_lists.push(kind);
                        Task::Retry(held)
                    }
                });
        }
    }

    fn let_later_calls_go(&mut self, number: u64) {
        if self.own_call.take_if(|open| *open == number).is_some() {
            self.tasks.extend(
                self.held
                    .release(Need::EarlierCall)
                    .into_iter()
                    .map(Task::Retry),
            );
        }
    }

    fn ask_for_page(&mut self, kind: ItemKind, line: Vec<u8>) {
        self.tasks.push_back(Task::Ask {
            to: Side::Server,
            kind: RequestKind::Fetch(kind),
            line,
        });
    }
}
