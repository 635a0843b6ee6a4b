//! Takes each message from its sender, through the checks, to its receiver.

use std::time::Instant;

use super::caller::Caller;
use super::classify::{changed_list, client_request, ending_of, malformed_call};
use super::fetch::{FetchError, error_of, own_id};
use super::held::Inbound;
use super::notifier::Notifier;
use super::output::{Outputs, send};
use super::pending::{MAX_PENDING, PendingRequest, PendingRequests};
use super::refusals::{Asker, Refusals, Report};
use super::waiting::{Task, Waiting};
use crate::guard::{Need, Outcome, Pipeline, Reason, Refusal, Request, RequestKind, Stores};
use crate::receipt::Ending;
use crate::wire::Side::{Client, Server};
use crate::wire::{
    Era, Field, Id, Kind, Message, ParseError, PartialEnvelope, Reader, Side, error_line,
    response_line,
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
    pub waiting: Waiting,
    refusals: Refusals,
    notifier: Notifier,
    caller: Caller,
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
            waiting: Waiting::default(),
            refusals: Refusals::default(),
            notifier: Notifier::default(),
            caller: Caller::default(),
        }
    }

    pub fn receive<'a>(&mut self, from: Side, message: Message<'a>, out: &mut Outputs<'a>) {
        if let Some(kind) = changed_list(&message).filter(|_| from == Server) {
            self.pipeline.invalidate_catalog(kind);
            self.waiting.list_changed(kind);
        }
        self.route(Inbound::new(from, message), out);
    }

    /// Answers the client's request `id` with the JSON text of an error, which is not checked.
    pub fn relay_error(&mut self, id: &Id, error: String, out: &mut Outputs<'_>) {
        let Some(pending) = self.pending[Client as usize].remove(id) else {
            return;
        };
        match pending.request.kind {
            RequestKind::Fetch(kind) => {
                self.waiting
                    .end_fetch(kind, Err(FetchError::Relay(error)), &mut self.pipeline)
            }
            RequestKind::OwnRequest(number) => self.waiting.end_own_request(number, None),
            _ => {
                let line = response_line(&pending.spelled_id, "error", &error);
                send(out, Client, line);
                self.refusals.end_call(pending.request, Ending::Error(None));
            }
        }
    }

    pub fn waits_for_stores(&self) -> bool {
        !self.refusals.is_empty() || self.waiting.held.any_waits_for(Need::Store)
    }

    /// Answers every request of `asker` with an error that needs no receipt.
    pub fn answer_all(&mut self, asker: Side, code: i32, text: &str, out: &mut Outputs<'_>) {
        for pending in self.pending[asker as usize].take_all() {
            match pending.request.kind {
                RequestKind::OwnRequest(number) => self.waiting.end_own_request(number, None),
                _ => send(
                    out,
                    asker,
                    error_line(&pending.spelled_id, code, text, None::<&()>),
                ),
            }
        }
        self.drain(out);
    }

    /// Refuses every request that the server will now never answer.
    pub fn server_ended(&mut self, out: &mut Outputs<'_>) {
        self.phase = Phase::ServerEnded;
        // A call may be waiting for a question of ours, which has no point any more.
        self.answer_all(Server, -32000, "Connection closed", out);
        for pending in self.pending[Client as usize].take_all() {
            self.report(
                Report::of_response(Client, pending, self.closed_refusal()),
                out,
            );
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
        if self.pipeline.reload_policy(&mut self.stores) && self.pipeline.is_open() {
            (self.notifier).announce("tools", &self.pending[Client as usize], out);
        }
    }

    pub fn reload_administrator_policy(&mut self, out: &mut Outputs<'_>) {
        if self.pipeline.reload_administrator_policy(&mut self.stores) && self.pipeline.is_open() {
            (self.notifier).announce("tools", &self.pending[Client as usize], out);
        }
    }

    /// Does what waiting has made necessary, and sends the refusals that are due.
    pub fn drain(&mut self, out: &mut Outputs<'_>) {
        // A refusal that waited for its receipt is older than any task.
        self.flush_refusals(out);
        while let Some(task) = self.waiting.tasks.pop_front() {
            match task {
                Task::Ask { to, kind, line } => self.ask(to, kind, line, out),
                Task::Retry(inbound) => self.route(inbound, out),
                Task::Refuse(inbound, refusal) => self.refuse_held(inbound, refusal, out),
                Task::Relay(Inbound { from, message, .. }, error) => send(
                    out,
                    from,
                    response_line(message.spelled_id(), "error", &error),
                ),
            }
        }
        self.flush_refusals(out);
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
        let cancelled =
            (message.cancelled_id()).and_then(|id| self.waiting.held.need_of(from, &id));
        let outcome = match (self.protocol_error(from, message, &request), cancelled) {
            (Some(refusal), _) => Outcome::Refuse(refusal),
            (None, Some(Need::OwnRequest(number))) => return self.abandon(number, out),
            (None, Some(need)) => Outcome::Wait(need),
            (None, None)
                if request.kind == RequestKind::Call && self.waiting.own_call.is_some() =>
            {
                Outcome::Wait(Need::EarlierCall)
            }
            (None, None) => self.check(&inbound, &mut request),
        };
        match outcome {
            Outcome::Pass(None) => self.forward(from, inbound.message, request, out),
            Outcome::Pass(Some(edited)) => self.forward(from, *edited, request, out),
            Outcome::Refuse(refusal) => self.refuse_request(from, message, request, refusal, out),
            Outcome::Answer(result) => send(
                out,
                from,
                response_line(message.spelled_id(), "result", &result.to_string()),
            ),
            Outcome::Drop => {}
            Outcome::Wait(need) => {
                let meta = message.era_meta();
                inbound.request = Some(request);
                self.waiting.hold(need, inbound, meta);
            }
        }
    }

    fn route_response<'a>(&mut self, id: Id, inbound: Inbound<'a>, out: &mut Outputs<'a>) {
        let (from, asker, message) = (inbound.from, inbound.from.other(), &inbound.message);
        let Some(mut pending) = self.pending[asker as usize].remove(&id) else {
            let note = format!("dropped a response from the {from} that answers no open request");
            return self.stores.note(&note);
        };
        if let RequestKind::OwnRequest(number) = pending.request.kind {
            self.pipeline.remember_values(message);
            return self
                .waiting
                .end_own_request(number, message.get(Field::Result));
        }
        if let RequestKind::Fetch(kind) = pending.request.kind
            && !message.has(Field::Result)
        {
            if self.waiting.finds_no_list(kind, message) {
                return self
                    .waiting
                    .end_fetch(kind, Ok(Vec::new()), &mut self.pipeline);
            }
            let (noun, error) = (kind.noun(), error_of(message));
            self.stores
                .note(&format!("the server did not list its {noun}s: {error}"));
        }
        match self.check(&inbound, &mut pending.request) {
            Outcome::Pass(edited) => {
                match pending.request.kind {
                    RequestKind::Fetch(kind) => {
                        return self.waiting.add_page(kind, message, &mut self.pipeline);
                    }
                    RequestKind::List { .. } if edited.is_some() => {
                        self.notifier.note_missed(asker, &pending.request.method)
                    }
                    RequestKind::Listen => self.notifier.unsubscribe(&id),
                    RequestKind::Handshake if pending.request.method == "initialize" => {
                        self.notifier.is_initialized |= message.has(Field::Result);
                    }
                    _ => {}
                }
                self.refusals.end_call(pending.request, ending_of(message));
                send(
                    out,
                    asker,
                    edited.map_or(inbound.message, |edited| *edited).into_line(),
                );
            }
            Outcome::Refuse(refusal) => {
                self.report(Report::of_response(asker, pending, refusal), out)
            }
            Outcome::Drop | Outcome::Answer(_) => {}
            Outcome::Wait(need) => {
                self.pending[asker as usize].insert(id, pending);
                self.waiting.hold(need, inbound, self.list_meta.clone());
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
        self.caller.note_client(message, &mut self.stores);
        Request {
            conversation: self.caller.conversation(message, &self.pipeline.scanner),
            ..client_request(message)
        }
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
            request.sent_at = (request.kind == RequestKind::Call).then(Instant::now);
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
                self.report(Report::of_response(from, evicted, refusal), out);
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
        let is_own = (own.get(id)).is_some_and(|pending| !pending.request.kind.is_own());
        if is_own && let Some(pending) = own.remove(id) {
            self.refusals.end_call(pending.request, Ending::Cancelled);
        }
        // A server of the 2026 era makes no requests. It cancels only to end a subscription.
        if from == Client || !is_own {
            self.notifier.unsubscribe(id);
        }
    }

    /// A request of the proxy's own holds the client's text, so it is checked as any other would be.
    fn ask(&mut self, to: Side, kind: RequestKind, line: Vec<u8>, out: &mut Outputs<'_>) {
        match self.reader.read(line.into(), Some(&self.pipeline.scanner)) {
            Ok(message) => {
                let request = Some(Request::new(&message.method, kind));
                self.route(
                    Inbound {
                        request,
                        ..Inbound::new(to.other(), message)
                    },
                    out,
                );
            }
            Err((error, _)) => {
                self.report(
                    Report::of_request(
                        Request::new("", kind),
                        None,
                        Refusal::unreadable(error, Client),
                    ),
                    out,
                );
            }
        }
    }

    /// Forgets a call that was cancelled while it waited for a request of the proxy's own. The server
    /// never saw that call, and must not get it after a late answer.
    fn abandon(&mut self, number: u64, out: &mut Outputs<'_>) {
        self.waiting.abandon(number);
        for asker in [Client, Server] {
            if self.pending[asker as usize]
                .remove(&Id::Text(own_id(number).into()))
                .is_some()
            {
                let cancel = serde_json::json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": own_id(number)}});
                send(out, asker.other(), format!("{cancel}\n").into_bytes());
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
            self.report(Report::of_response(from.other(), pending, refusal), out);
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
        self.report(Report::of_request(request, asker, refusal), out);
    }

    fn report(&mut self, report: Report, out: &mut Outputs<'_>) {
        // Nobody but the messages that are held waits for the proxy's own request.
        match report.request.kind {
            RequestKind::Fetch(kind) => self.waiting.end_fetch(
                kind,
                Err(FetchError::Refuse(report.refusal)),
                &mut self.pipeline,
            ),
            RequestKind::OwnRequest(number) => self.waiting.end_own_request(number, None),
            _ => {
                self.refusals.push(report);
                self.flush_refusals(out);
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
            return self.report(Report::of_response(from.other(), pending, refusal), out);
        }
        self.report(Report::of_unreadable(from, error, partial, self.era), out);
    }

    fn flush_refusals(&mut self, out: &mut Outputs<'_>) {
        let policy_file = self.pipeline.settings.options.policy.as_deref();
        self.refusals.flush(&mut self.stores, policy_file, out);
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
