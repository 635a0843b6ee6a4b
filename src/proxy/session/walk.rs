//! The proxy's own walk through the pages of a server's tools, and the messages that wait for it.

use super::gate::parse_page;
use super::memory::{Open, Purpose};
use super::{Books, Outputs, Session, Stage};
use crate::approval::Listing;
use crate::proxy::refusal::{Reason, Refusal};
use crate::wire::Side;
use crate::wire::{Field, Id, Kind, Message};

/// How long one page may take. Clients give up on a request after a minute, and should hear why first.
const PAGE_PATIENCE_MS: u64 = 50_000;
/// What a waiting message is reckoned to cost beyond its bytes.
const PARKING_OVERHEAD: usize = 64;

/// How a walk ended.
pub type Walked = Result<(), Failure>;

#[derive(Clone, Debug)]
pub enum Failure {
    /// The JSON text of an error that may go to the client as it is.
    Relay(String),
    Refuse(Refusal),
}

#[derive(Default)]
pub struct Walk {
    listing: Listing,
    /// The client's own `_meta`, because a server locks itself to the era that it hears first.
    meta: Option<String>,
    /// The open request for a page, and how long it has been open.
    request: Option<Id>,
    waited_ms: u64,
    /// Whether the list has changed since the walk began, so that its early pages may be out of date.
    pub is_outdated: bool,
    parked: Vec<(Side, Vec<u8>)>,
    parked_bytes: usize,
}

impl<B: Books> Session<B> {
    /// Holds `message` until the server's tools have been seen, and asks for them if nobody has.
    pub(super) fn park_for_walk(
        &mut self,
        from: Side,
        message: Message<'_>,
        meta: Option<String>,
        out: &mut Outputs<'_>,
    ) {
        let is_new = !self.gate.is_walking();
        self.gate.walk.get_or_insert_with(|| Walk {
            meta,
            ..Walk::default()
        });
        self.park(from, message, out);
        if is_new {
            self.ask_for_page(None, out);
        }
    }

    pub(super) fn park(&mut self, from: Side, message: Message<'_>, out: &mut Outputs<'_>) {
        let Some(walk) = &mut self.gate.walk else {
            return;
        };
        if walk.parked_bytes > crate::proxy_args::DEFAULT_MAX_MESSAGE_SIZE {
            let refusal = Refusal::new(
                Reason::OverBudget("requests"),
                "too much is waiting for the server to list its tools. Try again.",
            );
            return match &message.kind {
                Kind::Response(id) => self.open[Side::Client as usize]
                    .remove(id)
                    .iter()
                    .for_each(|open| self.fail(Side::Client, open, &refusal, out)),
                _ => self.refuse(from, &message, &refusal, out),
            };
        }
        let line = message.into_line().into_owned();
        walk.parked_bytes += line.len() + PARKING_OVERHEAD;
        walk.parked.push((from, line));
    }

    /// `cursor` is JSON text, as the server issued it.
    fn ask_for_page(&mut self, cursor: Option<&str>, out: &mut Outputs<'_>) {
        let Some(walk) = &mut self.gate.walk else {
            return;
        };
        self.settings.nonce = self.settings.nonce.wrapping_add(1);
        let id = format!("sunglasses-{:08x}", self.settings.nonce);
        (walk.request, walk.waited_ms) = (Some(Id::Text(id.as_str().into())), 0);
        let params: Vec<String> = cursor
            .map(|cursor| format!("\"cursor\":{cursor}"))
            .into_iter()
            .chain(walk.meta.clone())
            .collect();
        let line = format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":\"{id}\",\"method\":\"tools/list\",\"params\":{{{}}}}}\n",
            params.join(",")
        );

        // The `_meta` is the client's text, and gets no further unscanned than any other would.
        let request = self
            .reader
            .read(line.into_bytes().into(), Some(&self.scanner));
        let request = request.map_err(|(fault, _)| {
            Refusal::new(
                Reason::of_fault(fault, Side::Client),
                format!("the server's tools cannot be asked for because {fault}."),
            )
        });
        match request
            .and_then(|request| self.screen(Side::Client, &request, None).map(|()| request))
        {
            Err(refusal) => self.end_walk(Err(Failure::Refuse(refusal)), out),
            Ok(request) => {
                self.stage = self.stage.max(Stage::Open);
                self.forward(Side::Client, request, Purpose::Walk, out);
            }
        }
    }

    pub(super) fn walk_page(&mut self, reply: &Message<'_>, open: &Open, out: &mut Outputs<'_>) {
        let Some(walk) = &mut self.gate.walk else {
            return;
        };
        // A server that has no tools need not know the method, and has an empty list.
        let has_none = || reply.get(Field::ErrorCode) == Some(-32601) && !walk.listing.has_begun();
        if reply.json(Field::Result).is_none() && !has_none() {
            let failure = self.list_error(reply, open);
            return self.end_walk(Err(failure), out);
        }
        let cursor = walk.listing.next_cursor(reply.json(Field::NextCursor));
        let added = parse_page(reply).and_then(|page| {
            Ok(walk
                .listing
                .add_page(page.into_iter().map(|(tool, _)| tool), cursor.is_some())?)
        });
        match added {
            Err(refusal) => self.end_walk(Err(Failure::Refuse(refusal)), out),
            Ok(()) if cursor.is_some() => {
                self.note_issued(reply, Field::NextCursor);
                self.ask_for_page(cursor, out);
            }
            Ok(()) => {
                let tools = std::mem::take(&mut walk.listing).finish();
                self.adopt(tools);
                self.end_walk(Ok(()), out);
            }
        }
    }

    /// An approved server's error is the best answer for the client. Of an unapproved one's, only
    /// the number is passed on.
    fn list_error(&mut self, reply: &Message<'_>, open: &Open) -> Failure {
        let error = reply
            .json(Field::Error)
            .unwrap_or(r#"{"code":-32603,"message":"The server's tool list is null"}"#);
        self.books
            .note(&format!("the server did not list its tools: {error}"));
        if self.gate.is_open() {
            return self
                .screen(Side::Server, reply, Some(open))
                .map_or_else(Failure::Refuse, |()| Failure::Relay(error.to_owned()));
        }
        let (refusal, code) = (
            self.approval_required(),
            reply.get(Field::ErrorCode).unwrap_or(0i64),
        );
        let explanation = format!(
            "{} is not approved, and answered the request for its tools with error {code}, so there is nothing to review yet. Its error is in this server's log.",
            self.settings.label
        );
        Failure::Refuse(Refusal {
            explanation,
            ..refusal
        })
    }

    pub(super) fn age_walk(&mut self, elapsed_ms: u64, out: &mut Outputs<'_>) {
        let Some(walk) = &mut self.gate.walk else {
            return;
        };
        walk.waited_ms += elapsed_ms;
        if walk.waited_ms > PAGE_PATIENCE_MS {
            let explanation = format!(
                "{} did not list its tools in {} seconds, so they cannot be checked. Try again.",
                self.settings.label,
                PAGE_PATIENCE_MS / 1000
            );
            self.end_walk(
                Err(Failure::Refuse(Refusal::new(
                    Reason::OverBudget("time"),
                    explanation,
                ))),
                out,
            );
        }
    }

    /// Sends all that waited on its way, in the order in which it came.
    pub(super) fn end_walk(&mut self, walked: Walked, out: &mut Outputs<'_>) {
        let Some(walk) = self.gate.walk.take() else {
            return;
        };
        walk.request
            .and_then(|id| self.open[Side::Client as usize].remove(&id));
        if walked.is_err() || walk.is_outdated {
            self.gate.doubt_catalog();
        }
        for (from, line) in walk.parked {
            match from {
                Side::Client => self.client_line(line.into(), Some(&walked), out),
                Side::Server => self.server_line(line.into(), Some(&walked), out),
            }
        }
    }
}
