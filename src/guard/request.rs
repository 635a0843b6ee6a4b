//! What the checks know about a request, from when it arrives until it is answered.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use crate::approval::ItemKind;
use crate::policy::Admission;
use crate::receipt::{RequestId, new_request_id};
use crate::text::shortened;
use crate::wire::Side;

/// A request or a notification. A response is checked together with the request that it answers.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub kind: RequestKind,
    /// The tool that a call names.
    pub tool: Option<String>,
    /// The file or the resource that it names, to say where a credential was found.
    pub file: Option<String>,
    /// Ties together the receipts of a call and of its result.
    pub receipt_id: RequestId,
    /// The client's id for the conversation, if it gives one, with any credential masked.
    pub conversation: Option<Arc<str>>,
    /// When a call was passed on to the server.
    pub sent_at: Option<Instant>,
    /// The answers of the user's rate limit and of the administrator's, kept so that a call that
    /// has to wait is counted only once.
    pub admissions: [Option<Admission>; 2],
    /// Whether the administrator's policy refuses the call, which no option or pause lifts.
    pub is_denied_by_administrator: bool,
    /// A digest of a call's tool and arguments, if the server could ask for the call again.
    pub call_digest: Option<String>,
    /// The caller identity that the policy asks for. It is logged, and not enforced.
    pub require: Option<&'static str>,
    pub asking: Asking,
    /// A request that the proxy is to make for itself before this one can be judged.
    pub own_request: Option<OwnRequest>,
    /// The results of such requests so far, or `None` for each that failed.
    pub own_replies: Vec<Option<Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestKind {
    /// `initialize` or `server/discover`, whose response can hold instructions.
    Handshake,
    Ping,
    /// `subscriptions/listen`, which stays open for as long as the client listens.
    Listen,
    /// The server's first acknowledgement of such a subscription.
    Acknowledgement,
    /// The client's request for a page of tools, prompts or resource templates.
    List {
        kind: ItemKind,
        is_first_page: bool,
    },
    /// The proxy's own request for such a page.
    Fetch(ItemKind),
    /// A request of the proxy's own, to either side, whose result goes no further.
    OwnRequest(u64),
    GetPrompt,
    Call,
    Other,
}

/// How far a person has been asked to confirm a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asking {
    NotYet,
    Sent,
    Yes,
    Declined,
    Unanswered,
}

#[derive(Clone, Debug)]
pub struct OwnRequest {
    pub to: Side,
    pub method: &'static str,
    /// An object.
    pub params: Value,
}

impl RequestKind {
    /// Whether the proxy makes such a request for itself.
    pub fn is_own(self) -> bool {
        matches!(self, RequestKind::Fetch(_) | RequestKind::OwnRequest(_))
    }
}

impl Request {
    pub fn new(method: &str, kind: RequestKind) -> Request {
        Request {
            method: method.to_owned(),
            kind,
            tool: None,
            file: None,
            asking: Asking::NotYet,
            own_request: None,
            own_replies: Vec::new(),
            receipt_id: new_request_id(),
            conversation: None,
            sent_at: None,
            admissions: [None; 2],
            is_denied_by_administrator: false,
            call_digest: None,
            require: None,
        }
    }

    /// Drops what only the request's own checks needed, so that many open requests take little memory
    /// and none holds a file's text.
    pub fn shorten(&mut self) {
        self.own_replies = Vec::new();
        if self.method.len() > 64 {
            self.method = shortened(&self.method, 64).into_owned();
        }
    }

    /// How many more calls the tighter rate limit allows.
    pub fn calls_remaining(&self) -> Option<u64> {
        let admissions = self.admissions.into_iter().flatten();
        admissions.map(Admission::remaining).min()
    }

    /// Opens the explanation of a withheld reply, so that nobody repeats a call that had its effect.
    pub fn did_run(&self) -> &'static str {
        match self.kind {
            RequestKind::Call => "the call did run",
            _ => "the request did run",
        }
    }
}
