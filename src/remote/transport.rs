//! One POST and what comes back for it, under any protocol version: its response, the messages that
//! come before that, and the streams that carry them.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use http::{Method, StatusCode};
use reqwest::Response;
use serde_json::value::RawValue;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::spawn_local;
use tokio::time::timeout;
use url::Url;

use super::body::{Body, Item, Position, has_type, is_event_stream};
use super::client::Request;
use super::endpoint::Endpoint;
use super::error::RemoteError;
use super::fault::Fault;
use super::message::{Outgoing, Recipient, RequestId, error_code, is_json, member, one_line};
use super::outlet::{Deliver, Outlet};
use super::settings::Settings;
use crate::wire::Id;

pub const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

/// How long a body is still read after its response has come.
const DRAIN_TIME: Duration = Duration::from_secs(5);
/// How many such bodies are read at once. Any more are closed.
const MAX_DRAINED: usize = 32;

/// How many times in a row resuming a broken stream may bring nothing before its request fails.
const RESUMPTIONS: u32 = 3;

const NOT_JSON_RPC: Fault = Fault::Unusable("answered with something that is not JSON-RPC");

/// The server's response to a request, or why there is none.
pub type Answer = Result<Vec<u8>, Fault>;

/// What the bridge's tasks share. They run on one thread, and hold no borrow across an `await`.
pub struct HttpTransport {
    pub endpoint: Endpoint,
    /// The size limit of a message.
    limit: usize,
    /// Whether the proxy runs with `--observe`, under which nothing is withheld.
    observe: bool,
    /// Who waits for each response, on whichever stream it comes.
    waiting: RefCell<HashMap<Id, oneshot::Sender<Answer>>>,
    own_requests: Cell<u64>,
    drain_slots: Semaphore,
    pub outlet: Outlet,
}

/// Where messages go, and with which of the protocol's headers.
#[derive(Clone)]
pub struct Route {
    pub url: Url,
    pub headers: HeaderMap,
}

/// What became of a POST.
pub enum Posted {
    Accepted(Response),
    /// The status as a fault, and the server's own error response if it gave one.
    Refused(Fault, Option<Vec<u8>>),
}

/// A request's entry among those that wait for a response. Dropping it removes the entry.
pub struct Waiter<'a> {
    transport: &'a HttpTransport,
    id: RequestId,
    answer: oneshot::Receiver<Answer>,
}

impl Waiter<'_> {
    pub async fn answer(&mut self) -> Answer {
        let answer = (&mut self.answer).await;
        answer.unwrap_or_else(|_| Err(Fault::ended_early()))
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.answer.close();
        let mut waiting = self.transport.waiting.borrow_mut();
        if waiting.get(&self.id.value).is_some_and(|to| to.is_closed()) {
            waiting.remove(&self.id.value);
        }
    }
}

impl Route {
    pub fn request(&self, method: Method, accept: &'static str, body: Bytes) -> Request {
        let mut headers = self.headers.clone();
        headers.insert(ACCEPT, HeaderValue::from_static(accept));
        if !body.is_empty() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        Request {
            method,
            url: self.url.clone(),
            headers,
            body,
        }
    }
}

impl HttpTransport {
    pub fn new(settings: &Settings, deliver: Deliver) -> Result<HttpTransport, RemoteError> {
        let options = &settings.wrapper.options;
        let endpoint = Endpoint::new(settings)?;
        let issued = (!options.observe).then(|| endpoint.issued.clone());
        Ok(HttpTransport {
            outlet: Outlet::new(deliver, endpoint.label.clone(), issued),
            endpoint,
            limit: options.message_limit(),
            observe: options.observe,
            waiting: RefCell::default(),
            own_requests: Cell::default(),
            drain_slots: Semaphore::new(MAX_DRAINED),
        })
    }

    /// A request of the bridge's own, whose answer the client never sees.
    pub fn own_request(&self, method: &str, params: &str) -> Outgoing {
        let number = self.own_requests.replace(self.own_requests.get() + 1);
        Outgoing::own(Some(&format!("sunglasses-http-{number}")), method, params)
    }

    pub fn body(&self, response: Response) -> Body {
        Body::new(response, self.limit, Position::default())
    }

    /// The server's address, with no header of the protocol yet.
    pub fn plain_route(&self) -> Route {
        Route {
            url: self.endpoint.url.clone(),
            headers: HeaderMap::new(),
        }
    }

    /// Call this before the request is sent, since its response may come on another stream.
    pub fn expect(&self, request: &Outgoing) -> Waiter<'_> {
        let id = (request.id.clone()).expect("only requests, which have ids, wait for a response");
        let (to, answer) = oneshot::channel();
        self.waiting.borrow_mut().insert(id.value.clone(), to);
        Waiter {
            transport: self,
            id,
            answer,
        }
    }

    pub async fn post(&self, route: &Route, message: &Outgoing) -> Result<Posted, Fault> {
        let accept = "application/json, text/event-stream";
        let request = || route.request(Method::POST, accept, message.body.clone());
        let response = match self.endpoint.send(request()).await {
            // A server may close an idle connection just as it is used again.
            Err(Fault::Interrupted(_)) if message.is_repeatable() => {
                self.endpoint.send(request()).await?
            }
            response => response?,
        };
        if response.status().is_success() {
            return Ok(Posted::Accepted(response));
        }
        let fault = Fault::of_status(&response);
        let error = timeout(DRAIN_TIME, self.error_in(response, message)).await;
        Ok(Posted::Refused(fault, error.ok().flatten()))
    }

    /// The error response in the body of a refusal, under the id of `request`.
    async fn error_in(&self, response: Response, request: &Outgoing) -> Option<Vec<u8>> {
        // For these statuses, a fault says more than an error that names no request.
        let is_temporary = response.status().is_server_error()
            || response.status() == StatusCode::TOO_MANY_REQUESTS;
        let mut body = self.body(response);
        let Item::Json(json) = body.next().await.ok()?? else {
            return None;
        };
        let id = request.id.as_ref()?;
        let json = Some(json).filter(|json| is_json(json)).map(one_line)?;
        let error = match Recipient::of(&json) == Some(Recipient::Request(id.value.clone())) {
            true => json,
            false if is_temporary => return None,
            false => error_for(id, &json)?,
        };
        // Error handlers tend to quote the path that was asked for.
        let shows_key = !self.observe && self.endpoint.url_keys.is_in(&error);
        error_code(&error).filter(|_| !shows_key).map(|_| error)
    }

    /// Sends a notification or a response, neither of which is answered.
    pub async fn notify(self: &Rc<Self>, route: &Route, message: &Outgoing) -> Result<(), Fault> {
        match self.post(route, message).await? {
            Posted::Accepted(response) => {
                self.drain(self.body(response));
                Ok(())
            }
            Posted::Refused(fault, _) => Err(fault),
        }
    }

    /// Reads the reply to a request until its answer has come. A stream that breaks is resumed
    /// through `resume`, if that is given. The request is never sent again.
    pub async fn read_answer(
        self: &Rc<Self>,
        mut waiter: Waiter<'_>,
        response: Response,
        resume: Option<&Route>,
    ) -> Answer {
        if has_type(&response, "text/html") {
            return Err(Fault::Unusable("answered with a web page"));
        }
        let mut body = self.body(response);
        let id = waiter.id.clone();
        let answer = tokio::select! {
            biased;
            answer = waiter.answer() => answer,
            fault = self.follow(&mut body, &id, resume) => {
                waiter.answer.try_recv().unwrap_or(Err(fault))
            }
        };
        if answer.is_ok() {
            self.drain(body);
        }
        answer
    }

    /// Routes what `body` and its continuations bring, and says why there is no more.
    async fn follow(&self, body: &mut Body, id: &RequestId, resume: Option<&Route>) -> Fault {
        let mut failures = 0;
        loop {
            let before = body.position.clone();
            let fault = self.read_own_stream(body, id).await;
            let can_resume =
                matches!(fault, Fault::Interrupted(_)) && body.position.last_event.is_some();
            let Some(route) = resume.filter(|_| can_resume) else {
                return fault;
            };
            failures = if body.position == before {
                failures + 1
            } else {
                0
            };
            *body = loop {
                if failures >= RESUMPTIONS {
                    return fault;
                }
                body.position.pause(failures).await;
                match self.open_stream(route, body.position.clone()).await {
                    Ok(next) => break next,
                    Err(refusal) if refusal.is_final() => return fault,
                    Err(_) => failures += 1,
                }
            };
        }
    }

    async fn read_own_stream(&self, body: &mut Body, id: &RequestId) -> Fault {
        let mut ending = Fault::ended_early();
        loop {
            match body.next().await {
                Ok(Some(Item::Json(json))) => {
                    let Err(stray) = self.route(json).await else {
                        continue;
                    };
                    if let Some(error) = error_for(id, &stray) {
                        self.answer(&id.value, Ok(error));
                    }
                    // Some servers send plain words as a keep-alive. An object was meant as a message.
                    if stray.trim_ascii_start().starts_with(b"{") {
                        return NOT_JSON_RPC;
                    }
                    ending = NOT_JSON_RPC;
                }
                // Some servers of the HTTP+SSE transport take a POST for a GET.
                Ok(Some(Item::Endpoint(_))) => return Fault::OldTransport,
                Ok(Some(_)) => return Fault::TooLarge(self.limit),
                Ok(None) => return ending,
                Err(fault) => return fault,
            }
        }
    }

    /// Reads a stream that belongs to no one request, until it ends. With `carries_answers`, a lost
    /// message whose id cannot be told fails every request that waits, since any may be its owner.
    pub async fn read_shared_stream(&self, body: &mut Body, carries_answers: bool) -> Fault {
        let mut owner_unknown = false;
        loop {
            let lost = match body.next().await {
                Ok(Some(Item::Json(json))) => {
                    // Some servers send plain words as a keep-alive.
                    if let Err(stray) = self.route(json).await
                        && stray.trim_ascii_start().starts_with(b"{")
                    {
                        self.outlet.refuse(None, &NOT_JSON_RPC);
                    }
                    continue;
                }
                Ok(Some(Item::Endpoint(_))) => continue,
                Ok(Some(Item::TooLarge(id))) => {
                    owner_unknown = id.is_none();
                    id
                }
                Ok(Some(Item::EndOfTooLarge(None))) if owner_unknown && carries_answers => {
                    self.fail_waiting(&Fault::TooLarge(self.limit));
                    continue;
                }
                Ok(Some(Item::EndOfTooLarge(None))) if owner_unknown => {
                    self.outlet.refuse(None, &Fault::TooLarge(self.limit));
                    continue;
                }
                Ok(Some(Item::EndOfTooLarge(id))) => id.filter(|_| owner_unknown),
                Ok(None) => return Fault::ended_early(),
                Err(fault) => return fault,
            };
            if let Some(id) = lost {
                self.answer(&id, Err(Fault::TooLarge(self.limit)));
            }
        }
    }

    pub fn fail_waiting(&self, fault: &Fault) {
        for (_, to) in self.waiting.take() {
            let _ = to.send(Err(fault.clone()));
        }
    }

    /// Asks for an event stream, from `position` on.
    pub async fn open_stream(&self, route: &Route, position: Position) -> Result<Body, Fault> {
        let mut request = route.request(Method::GET, "text/event-stream", Bytes::new());
        if let Some(id) = &position.last_event {
            request.headers.insert(LAST_EVENT_ID, id.clone());
        }
        let response = self.endpoint.send(request).await?;
        match response.status().is_success() {
            true if is_event_stream(&response) => Ok(Body::new(response, self.limit, position)),
            true => Err(Fault::Unusable("offers no event stream")),
            false => Err(Fault::of_status(&response)),
        }
    }

    /// Reads the rest of a body in the background, so that its connection can be used again.
    pub fn drain(self: &Rc<Self>, mut body: Body) {
        let transport = self.clone();
        spawn_local(async move {
            if let Ok(_slot) = transport.drain_slots.try_acquire() {
                let _ = timeout(DRAIN_TIME, transport.read_shared_stream(&mut body, false)).await;
            }
        });
    }

    /// Passes on a message or each one of a batch, and gives back what is neither.
    async fn route(&self, json: Vec<u8>) -> Result<(), Vec<u8>> {
        match serde_json::from_slice::<Vec<&RawValue>>(&json) {
            Ok(batch) if !batch.is_empty() => {
                (batch.iter()).try_for_each(|one| self.route_one(one.get().into()))?;
            }
            _ => self.route_one(json)?,
        }
        // An answer is delivered by the task that waits for it, before what follows on this stream.
        tokio::task::yield_now().await;
        Ok(())
    }

    fn route_one(&self, json: Vec<u8>) -> Result<(), Vec<u8>> {
        if !is_json(&json) {
            return Err(json);
        }
        let json = one_line(json);
        match Recipient::of(&json) {
            Some(Recipient::Request(id)) => self.answer(&id, Ok(json)),
            Some(Recipient::Client) => {
                if let Err(fault) = self.outlet.deliver(&json) {
                    self.outlet.refuse(Outgoing::new(json.into()).id, &fault);
                }
            }
            None => return Err(json),
        }
        Ok(())
    }

    /// Hands an answer to whoever waits for it. A late or second answer is dropped.
    fn answer(&self, id: &Id, answer: Answer) {
        if let Some(to) = self.waiting.borrow_mut().remove(id) {
            let _ = to.send(answer);
        }
    }
}

/// The error in `message` as the response to request `id`, for a server that did not say whose it is.
fn error_for(id: &RequestId, message: &[u8]) -> Option<Vec<u8>> {
    let error = member(message, &["error"]).filter(|error| *error != b"null")?;
    Some(one_line(id.error_response(str::from_utf8(error).ok()?)))
}
