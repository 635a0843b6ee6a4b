//! Where the server's messages leave the bridge, and what becomes of one that cannot be passed on:
//! whoever waits for it gets an error, and the log gets a line.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::Notify;

use super::backlog::Backlog;
use super::fault::Fault;
use super::message::{Outgoing, RequestId};
use super::secrets::Secrets;

/// What the bridge hands to the session.
pub(crate) enum Incoming<'a> {
    /// One message from the server, on one line and without a line ending.
    Message(&'a [u8]),
    /// An error response that the bridge made. It quotes nothing from the body of a reply.
    Fault(&'a [u8]),
    /// A line for the log, about a message that was not passed on. It quotes nothing either.
    Note(&'a str),
}

pub type Deliver = Box<dyn FnMut(Incoming<'_>)>;

pub struct Outlet {
    deliver: RefCell<Deliver>,
    /// What a fault calls the server.
    label: String,
    /// The tokens and cookies to withhold. There are none under `--observe`.
    issued: Option<Arc<Secrets>>,
    /// The error responses that have yet to be sent to the server, and the bound on them.
    refusals: RefCell<VecDeque<Outgoing>>,
    backlog: Backlog,
    has_refusal: Notify,
}

impl Outlet {
    pub fn new(deliver: Deliver, label: String, issued: Option<Arc<Secrets>>) -> Outlet {
        Outlet {
            deliver: RefCell::new(deliver),
            label,
            issued,
            refusals: RefCell::default(),
            backlog: Backlog::default(),
            has_refusal: Notify::new(),
        }
    }

    /// Passes on a message from the server, unless it would show the client a token or a cookie.
    /// The session cannot look for those, because it does not know them.
    pub fn deliver(&self, message: &[u8]) -> Result<(), Fault> {
        if (self.issued.as_ref()).is_some_and(|issued| issued.is_in(message)) {
            return Err(Fault::Echo);
        }
        self.deliver.borrow_mut()(Incoming::Message(message));
        Ok(())
    }

    /// Answers a request of the client's with the error for `fault`.
    pub fn deliver_fault(&self, id: &RequestId, fault: &Fault) {
        self.deliver.borrow_mut()(Incoming::Fault(&fault.response(id, &self.label)));
    }

    /// Logs that a message was not passed on. If the server waits for the response to its request
    /// `id`, it gets the error for `fault`.
    pub fn refuse(&self, id: Option<RequestId>, fault: &Fault) {
        let response =
            id.and_then(|id| self.backlog.admit(fault.response(&id, &self.label).into()));
        let outcome = match response {
            Some(_) => "its request is answered with an error",
            None => "one message was not passed on",
        };
        let line = format!(
            "{} ({}; {outcome})",
            fault.describe(&self.label),
            fault.reason()
        );
        self.deliver.borrow_mut()(Incoming::Note(&line));
        (self.refusals.borrow_mut()).extend(response.map(Outgoing::new));
        self.has_refusal.notify_one();
    }

    /// Waits for the next error response that is to be sent to the server.
    pub async fn next_refusal(&self) -> Outgoing {
        loop {
            if let Some(refusal) = self.refusals.borrow_mut().pop_front() {
                return refusal;
            }
            self.has_refusal.notified().await;
        }
    }
}
