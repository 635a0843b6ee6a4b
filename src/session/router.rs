//! Takes each message from its sender, through the checks, to its receiver.

use std::collections::{BTreeMap, VecDeque};

use super::classify::{changed_list, client_request, malformed_call};
use super::fetch::{FetchError, ListFetch, Step, error_of, own_request};
use super::held::{HeldMessages, Inbound};
use super::notifier::Notifier;
use super::output::{Outputs, send};
use super::pending::{MAX_PENDING, PendingRequest, PendingRequests};
use super::refusals::{Asker, Refusals, Report};
use crate::approval::{Item, ItemKind};
use crate::guard::{Need, Outcome, Pipeline, Reason, Refusal, Request, RequestKind, Stores};
use crate::wire::Side::{Client, Server};
use crate::wire::{
    Era, Field, Id, Kind, Message, ParseError, PartialEnvelope, Reader, Side, response_line,
};

pub struct Router<S> {
    pub stores: S,
    pub pipeline: Pipeline,
    pub reader: Reader,
    pub phase: Phase,
    /// The era of the client's last request, for messages that do not state their own.
    era: Era,
    /// The `_meta` of the client's last list request, for a fetch that its response causes.
    list_meta: Option<String>,
    /// The requests of the client and of the server. Their ids are independent.
    pub pending: [PendingRequests; 2],
    pub held: HeldMessages,
    fetches: BTreeMap<ItemKind, ListFetch>,
    /// Messages to route next: those that are no longer held, and the proxy's own requests.
    queue: VecDeque<Inbound<'static>>,
    refusals: Refusals,
    notifier: Notifier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The server has been sent nothing but `server/discover`.
    Probing,
    Running,
    ServerEnded,
}

impl<S: Stores> Router<S> {
    pub fn new(pipeline: Pipeline, stores: S) -> Router<S> {
        Router {
            stores,
            pipeline,
            reader: Reader::default(),
            phase: Phase::Probing,
            era: Era::Legacy,
            list_meta: None,
            pending: Default::default(),
            held: HeldMessages::default(),
            fetches: BTreeMap::new(),
            queue: VecDeque::new(),
            refusals: Refusals::default(),
            notifier: Notifier::default(),
        }
    }

    pub fn receive<'a>(&mut self, from: Side, message: Message<'a>, out: &mut Outputs<'a>) {
        if let Some(kind) = changed_list(&message).filter(|_| from == Server) {
            self.pipeline.invalidate_catalog(kind);
            self.held.outdate(kind);
            self.fetches
                .entry(kind)
                .and_modify(|fetch| fetch.is_outdated = true);
        }
        self.route(Inbound::new(from, message), out);
    }

    /// Answers the client's request `id` with the JSON text of an error, which is not checked.
    pub fn relay_error(&mut self, id: &Id, error: String, out: &mut Outputs<'_>) {
        let Some(pending) = self.pending[Client as usize].remove(id) else {
            return;
        };
        match pending.request.kind {
            RequestKind::Fetch(kind) => self.end_fetch(kind, Err(FetchError::Relay(error)), out),
            RequestKind::OwnCall(number) => self.end_own_call(number, None),
            _ => send(
                out,
                Client,
                response_line(&pending.spelled_id, "error", &error),
            ),
        }
    }

    /// Queues the messages that wait for a store, to be tried again.
    pub fn release_held(&mut self) {
        self.queue.extend(self.held.release(Need::Store));
    }

    pub fn waits_for_stores(&self) -> bool {
        !self.refusals.is_empty() || self.held.any_waits_for(Need::Store)
    }

    /// Gives up on a list that takes too long.
    pub fn let_time_pass(&mut self, elapsed_ms: u64, out: &mut Outputs<'_>) {
        for kind in ItemKind::LISTED {
            let (fetch, label) = (self.fetches.get_mut(&kind), &self.pipeline.settings.label);
            if let Some(refusal) = fetch.and_then(|fetch| fetch.wait(elapsed_ms, label)) {
                self.end_fetch(kind, Err(FetchError::Refuse(refusal)), out);
            }
        }
    }

    /// Refuses every request that the server will now never answer.
    pub fn server_ended(&mut self, out: &mut Outputs<'_>) {
        self.phase = Phase::ServerEnded;
        for pending in self.pending[Client as usize].take_all() {
            self.refuse_response(Client, pending, self.closed_refusal(), out);
        }
    }

    pub fn reload_approval(&mut self, out: &mut Outputs<'_>) {
        if self.pipeline.reload_approval(&mut self.stores) {
            let pending = &self.pending[Client as usize];
            self.notifier.announce("tools", pending, out);
            if self.pipeline.is_open() {
                self.notifier.announce_missed(pending, out);
            }
        }
    }

    pub fn reload_policy(&mut self, out: &mut Outputs<'_>) {
        // An edit can hide a tool or bring one back.
        if self.pipeline.reload_policy(&mut self.stores)
            && self.pipeline.settings.options.enforce
            && self.pipeline.is_open()
        {
            self.notifier
                .announce("tools", &self.pending[Client as usize], out);
        }
    }

    /// Routes the queued messages, and sends the refusals that are due.
    pub fn drain(&mut self, out: &mut Outputs<'_>) {
        while let Some(inbound) = self.queue.pop_front() {
            self.route(inbound, out);
        }
        self.refusals.flush(&mut self.stores, out);
    }

    fn route<'a>(&mut self, inbound: Inbound<'a>, out: &mut Outputs<'a>) {
        match &inbound.message.kind {
            Kind::Response(id) => self.route_response(id.clone(), inbound, out),
            _ => self.route_request(inbound, out),
        }
    }

    /// Routes a request or a notification.
    fn route_request<'a>(&mut self, mut inbound: Inbound<'a>, out: &mut Outputs<'a>) {
        let (from, message) = (inbound.from, &inbound.message);
        let mut request = inbound
            .request
            .take()
            .unwrap_or_else(|| self.classify(from, message));
        if request.kind == RequestKind::Call {
            self.reload_policy(out);
        }
        // A cancellation must not overtake the request that it cancels.
        let cancelled = (message.cancelled_id()).and_then(|id| self.held.need_of(from, &id));
        let outcome = match (self.protocol_error(from, message, &request), cancelled) {
            (Some(refusal), _) => Outcome::Refuse(refusal),
            (None, Some(need)) => Outcome::Wait(need),
            (None, None) => self.check(&inbound, &mut request),
        };
        match outcome {
            Outcome::Pass(None) => self.forward(from, inbound.message, request, out),
            Outcome::Pass(Some(edited)) => self.forward(from, *edited, request, out),
            Outcome::Refuse(refusal) => self.refuse_request(from, message, request, refusal, out),
            // The server must not wait for a ping that the client never sees.
            Outcome::Drop if matches!(message.kind, Kind::Request(_)) => {
                send(
                    out,
                    from,
                    response_line(message.spelled_id(), "result", "{}"),
                );
            }
            Outcome::Drop => {}
            Outcome::Wait(need) => {
                let meta = message.era_meta();
                inbound.request = Some(request);
                self.hold(need, inbound, meta, out);
            }
        }
    }

    fn route_response<'a>(&mut self, id: Id, inbound: Inbound<'a>, out: &mut Outputs<'a>) {
        let (from, asker, message) = (inbound.from, inbound.from.other(), &inbound.message);
        let Some(mut pending) = self.pending[asker as usize].remove(&id) else {
            let note = format!("dropped a response from the {from} that answers no open request");
            return self.stores.note(&note);
        };
        if let RequestKind::OwnCall(number) = pending.request.kind {
            return self.end_own_call(number, message.get(Field::Result));
        }
        if let RequestKind::Fetch(kind) = pending.request.kind
            && message.json(Field::Result).is_none()
        {
            if self
                .fetches
                .get(&kind)
                .is_some_and(|fetch| fetch.finds_no_list(message))
            {
                return self.end_fetch(kind, Ok(Vec::new()), out);
            }
            let (noun, error) = (kind.noun(), error_of(message));
            self.stores
                .note(&format!("the server did not list its {noun}s: {error}"));
        }
        match self.check(&inbound, &mut pending.request) {
            Outcome::Pass(edited) => {
                match pending.request.kind {
                    RequestKind::Fetch(kind) => return self.add_page(kind, message, out),
                    RequestKind::List { .. } if edited.is_some() => {
                        self.notifier.note_missed(asker, &pending.request.method)
                    }
                    RequestKind::Listen => self.notifier.unsubscribe(&id),
                    RequestKind::Handshake if pending.request.method == "initialize" => {
                        self.notifier.is_initialized |= message.json(Field::Result).is_some();
                    }
                    _ => {}
                }
                send(
                    out,
                    asker,
                    edited.map_or(inbound.message, |edited| *edited).into_line(),
                );
            }
            Outcome::Refuse(refusal) => self.refuse_response(asker, pending, refusal, out),
            Outcome::Drop => {}
            Outcome::Wait(need) => {
                self.pending[asker as usize].insert(id, pending);
                self.hold(need, inbound, self.list_meta.clone(), out);
            }
        }
    }

    fn classify(&mut self, from: Side, message: &Message<'_>) -> Request {
        if from == Server {
            let pending = &self.pending[Client as usize];
            let kind = match self.notifier.acknowledged(message, pending) {
                Some(_) => RequestKind::Acknowledgement,
                None => RequestKind::Other,
            };
            return Request::new(&message.method, kind);
        }
        if message.kind != Kind::Notification {
            self.era = message.era();
        }
        client_request(message)
    }

    /// Why the protocol's own state keeps a request or a notification from being passed on.
    fn protocol_error(
        &self,
        from: Side,
        message: &Message<'_>,
        request: &Request,
    ) -> Option<Refusal> {
        match &message.kind {
            _ if from == Client && self.phase == Phase::ServerEnded => Some(self.closed_refusal()),
            // A second request with the same id would let one answer pass under the other's checks.
            Kind::Request(id) if self.pending[from as usize].get(id).is_some() => {
                Some(Refusal::new(
                    Reason::malformed(from),
                    "the request was not passed on because its id belongs to one that is still open.",
                ))
            }
            _ => malformed_call(message, request),
        }
    }

    fn check(&mut self, inbound: &Inbound<'_>, request: &mut Request) -> Outcome {
        let Inbound {
            from,
            message,
            fresh_lists,
            ..
        } = inbound;
        (self.pipeline).run(*from, message, request, fresh_lists, &mut self.stores)
    }

    /// Passes on a request or a notification that has been through every check.
    fn forward<'a>(
        &mut self,
        from: Side,
        message: Message<'a>,
        mut request: Request,
        out: &mut Outputs<'a>,
    ) {
        if from == Client && self.phase == Phase::Probing && message.method != "server/discover" {
            self.phase = Phase::Running;
        }
        if let RequestKind::List { .. } = request.kind {
            self.list_meta = message.era_meta();
        }
        if let Kind::Request(id) = &message.kind {
            request.shorten();
            let Asker {
                spelled_id, era, ..
            } = self.asker(from, &message);
            let pending = PendingRequest {
                spelled_id,
                era,
                request,
            };
            for evicted in self.pending[from as usize].insert(id.clone(), pending) {
                let explanation = format!(
                    "the request was passed on, but it is the oldest of {MAX_PENDING} that are unanswered, so the wait for it has ended."
                );
                let refusal = Refusal::new(Reason::OverBudget("requests"), explanation);
                self.refuse_response(from, evicted, refusal, out);
            }
        } else if let Some(id) = message.cancelled_id() {
            self.cancel(from, &id);
        } else if request.kind == RequestKind::Acknowledgement
            && let Some(id) = self
                .notifier
                .acknowledged(&message, &self.pending[Client as usize])
        {
            self.notifier.subscribe(id, &message);
        }
        send(out, from.other(), message.into_line());
    }

    /// Forgets a cancelled request, which may never be answered.
    fn cancel(&mut self, from: Side, id: &Id) {
        let own = &mut self.pending[from as usize];
        let is_own = (own.get(id)).is_some_and(|pending| !pending.request.kind.is_own())
            && own.remove(id).is_some();
        // A server of the 2026 era makes no requests. It cancels only to end a subscription.
        if from == Client || !is_own {
            self.notifier.unsubscribe(id);
        }
    }

    /// Holds a message, and makes the request that it waits for. `meta` gives that the client's era.
    fn hold(
        &mut self,
        need: Need,
        mut inbound: Inbound<'_>,
        meta: Option<String>,
        out: &mut Outputs<'_>,
    ) {
        if self.held.is_full() {
            let what = match need {
                Need::List(_) => "one of the server's lists",
                Need::OwnCall(_) => "the server to read a file",
                Need::Store => "a lock in the state folder",
            };
            let explanation = format!("too much is waiting for {what}. Try again.");
            let refusal = Refusal::new(Reason::OverBudget("requests"), explanation);
            return self.refuse_held(inbound, refusal, out);
        }
        let own_call = inbound
            .request
            .as_mut()
            .and_then(|request| request.own_call.take());
        self.held.hold(need, inbound);
        match (need, own_call) {
            (Need::List(kind), _) if !self.fetches.contains_key(&kind) => {
                let line = self
                    .fetches
                    .entry(kind)
                    .or_insert(ListFetch::new(kind, meta))
                    .ask(None);
                self.ask(RequestKind::Fetch(kind), line, out);
            }
            (Need::OwnCall(number), Some(params)) => {
                let members = format!(
                    "\"name\":{},\"arguments\":{}",
                    params["name"], params["arguments"]
                );
                self.ask(
                    RequestKind::OwnCall(number),
                    own_request(number, "tools/call", Some(members), meta),
                    out,
                );
            }
            _ => {}
        }
    }

    /// Queues a request of the proxy's own. It holds the client's text, so it is checked as the
    /// client's would be.
    fn ask(&mut self, kind: RequestKind, line: Vec<u8>, out: &mut Outputs<'_>) {
        match self.reader.read(line.into(), Some(&self.pipeline.scanner)) {
            Ok(message) => {
                let request = Some(Request::new(&message.method, kind));
                self.queue.push_back(Inbound {
                    request,
                    ..Inbound::new(Client, message)
                });
            }
            Err((error, _)) => {
                let (refusal, request) =
                    (Refusal::unreadable(error, Client), Request::new("", kind));
                self.report(
                    Report {
                        refusal,
                        request,
                        is_call: false,
                        asker: None,
                    },
                    out,
                );
            }
        }
    }

    /// Queues the call that waited for the proxy's own, with that one's result.
    fn end_own_call(&mut self, number: u32, mut result: Option<serde_json::Value>) {
        for mut held in self.held.release(Need::OwnCall(number)) {
            if let Some(request) = held
                .request
                .as_mut()
                .filter(|request| request.kind == RequestKind::Call)
            {
                request.own_replies.push(result.take());
            }
            self.queue.push_back(held);
        }
    }

    fn add_page(&mut self, kind: ItemKind, reply: &Message<'_>, out: &mut Outputs<'_>) {
        let fetch = self.fetches.get_mut(&kind);
        match fetch.map(|fetch| fetch.add_page(reply, &self.pipeline.scanner)) {
            Some(Step::Ask(line)) => self.ask(RequestKind::Fetch(kind), line, out),
            Some(Step::End(fetched)) => self.end_fetch(kind, fetched, out),
            None => {}
        }
    }

    /// Queues the messages that waited for a list, or gives them the reason why there is none.
    fn end_fetch(
        &mut self,
        kind: ItemKind,
        fetched: Result<Vec<Item>, FetchError>,
        out: &mut Outputs<'_>,
    ) {
        let Some(fetch) = self.fetches.remove(&kind) else {
            return;
        };
        self.pending[Client as usize].remove(&fetch.request_id());
        let error = fetched
            .map(|items| self.pipeline.set_catalog(kind, items))
            .err();
        if error.is_some() || fetch.is_outdated {
            self.pipeline.invalidate_catalog(kind);
        }
        // A review can do without any list but that of the tools.
        let error = error.filter(|_| kind == ItemKind::Tool || self.pipeline.is_open());
        for mut held in self.held.release(Need::List(kind)) {
            match (&error, &held.message.kind) {
                (Some(FetchError::Refuse(refusal)), Kind::Request(_) | Kind::Response(_)) => {
                    self.refuse_held(held, refusal.clone(), out);
                }
                (Some(FetchError::Relay(error)), Kind::Request(_)) => {
                    send(
                        out,
                        held.from,
                        response_line(held.message.spelled_id(), "error", error),
                    );
                }
                _ => {
                    held.fresh_lists.push(kind);
                    self.queue.push_back(held);
                }
            }
        }
    }

    fn refuse_held(&mut self, held: Inbound<'_>, refusal: Refusal, out: &mut Outputs<'_>) {
        let Inbound {
            from,
            message,
            request,
            ..
        } = held;
        if let Some(request) = request {
            self.refuse_request(from, &message, request, refusal, out);
        } else if let Kind::Response(id) = &message.kind
            && let Some(pending) = self.pending[from.other() as usize].remove(id)
        {
            self.refuse_response(from.other(), pending, refusal, out);
        }
    }

    /// Refuses a request, which gets an answer, or a notification, which is only logged.
    fn refuse_request(
        &mut self,
        from: Side,
        message: &Message<'_>,
        request: Request,
        refusal: Refusal,
        out: &mut Outputs<'_>,
    ) {
        if refusal.reason == Reason::ApprovalRequired {
            self.notifier.note_missed(from, &message.method);
        }
        let asker = (message.kind != Kind::Notification).then(|| self.asker(from, message));
        let is_call = request.kind == RequestKind::Call;
        self.report(
            Report {
                refusal,
                request,
                is_call,
                asker,
            },
            out,
        );
    }

    /// Gives `refusal` to the `side` that made a request, in place of the response.
    fn refuse_response(
        &mut self,
        side: Side,
        pending: PendingRequest,
        refusal: Refusal,
        out: &mut Outputs<'_>,
    ) {
        let PendingRequest {
            spelled_id,
            era,
            request,
        } = pending;
        let asker = Some(Asker {
            side,
            spelled_id,
            era,
        });
        self.report(
            Report {
                refusal,
                request,
                is_call: false,
                asker,
            },
            out,
        );
    }

    fn report(&mut self, report: Report, out: &mut Outputs<'_>) {
        // Nobody but the messages that are held waits for the proxy's own request.
        match report.request.kind {
            RequestKind::Fetch(kind) => {
                self.end_fetch(kind, Err(FetchError::Refuse(report.refusal)), out)
            }
            RequestKind::OwnCall(number) => self.end_own_call(number, None),
            _ => {
                self.refusals.push(report);
                self.refusals.flush(&mut self.stores, out);
            }
        }
    }

    /// Tells whoever would otherwise wait for the answer to a line that could not be read.
    pub fn refuse_unread(
        &mut self,
        from: Side,
        error: ParseError,
        partial: &PartialEnvelope,
        out: &mut Outputs<'_>,
    ) {
        if let Some((_, id)) = partial.id().filter(|_| partial.is_response())
            && let Some(pending) = self.pending[from.other() as usize].remove(&id)
        {
            let did_run = pending.request.did_run();
            let explanation = format!("{did_run}, but its reply was withheld because {error}.");
            let refusal = Refusal::new(Reason::of_error(error, from), explanation);
            return self.refuse_response(from.other(), pending, refusal, out);
        }
        let asker = partial.id_to_answer(from).map(|id| Asker {
            side: from,
            spelled_id: id.into(),
            era: self.era,
        });
        let method = partial.method().unwrap_or_default();
        let report = Report {
            refusal: Refusal::unreadable(error, from),
            request: Request::new(method, RequestKind::Other),
            is_call: from == Client && method == "tools/call",
            asker,
        };
        self.report(report, out);
    }

    fn asker(&self, side: Side, request: &Message<'_>) -> Asker {
        let era = if side == Client {
            request.era()
        } else {
            self.era
        };
        Asker {
            side,
            spelled_id: request.spelled_id().into(),
            era,
        }
    }

    fn closed_refusal(&self) -> Refusal {
        let label = &self.pipeline.settings.label;
        let explanation = format!(
            "{label} ended before it answered. Its own log may say why; restart it from the client."
        );
        Refusal::new(Reason::UpstreamClosed, explanation)
    }
}
