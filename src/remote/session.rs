//! The protocol versions up to 2025-11-25, where a conversation is a session. This opens one, over
//! Streamable HTTP or the older HTTP+SSE, listens to it, opens it again when it is lost, and ends it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method};
use tokio::sync::Mutex;
use tokio::task::{AbortHandle, spawn_local};
use tokio::time::{Instant, timeout};

use super::body::{Item, Position};
use super::fault::Fault;
use super::message::{Outgoing, error_code, field, member, read};
use super::modern::is_modern_error;
use super::transport::{Answer, HttpTransport, PROTOCOL_VERSION, Posted, Route};
use crate::wire::Field;

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const INITIALIZED: &str = "notifications/initialized";
const TOOLS_CHANGED: &[u8] = br#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;

/// How long the steps that the bridge takes on its own may last. The client's have no limit.
const OWN_STEP_TIME: Duration = Duration::from_secs(30);

/// Why a request failed, with the server's own error response if it gave one.
type Failure = (Fault, Option<Vec<u8>>);

pub struct SessionClient {
    transport: Rc<HttpTransport>,
    current: RefCell<Option<Rc<Session>>>,
    /// The `params` of the client's `initialize`, with which a lost session is opened again.
    handshake: RefCell<Option<String>>,
    /// The method and `params` of the client's subscriptions, by URI, and of its log level. A new
    /// session has to be sent them again.
    replayed: RefCell<BTreeMap<Option<String>, (String, String)>>,
    /// Held while a session is being opened.
    opening: Mutex<()>,
}

struct Session {
    route: RefCell<Route>,
    /// Whether this is HTTP+SSE, where every answer comes on one stream.
    one_stream: bool,
    /// Whether the handshake has succeeded, and the session is not known to be lost.
    usable: Cell<bool>,
    listener: RefCell<Option<AbortHandle>>,
}

impl Session {
    fn new(route: Route, one_stream: bool) -> Rc<Session> {
        Rc::new(Session {
            route: RefCell::new(route),
            one_stream,
            usable: Cell::new(false),
            listener: RefCell::default(),
        })
    }

    fn route(&self) -> Route {
        self.route.borrow().clone()
    }

    fn has_lost_its_stream(&self) -> bool {
        self.one_stream && self.listener.borrow().is_none()
    }

    fn has_id(&self) -> bool {
        self.route.borrow().headers.contains_key(SESSION_ID)
    }

    fn stop_listening(&self) {
        if let Some(listener) = self.listener.take() {
            listener.abort();
        }
    }
}

impl SessionClient {
    pub fn new(transport: Rc<HttpTransport>) -> SessionClient {
        SessionClient {
            transport,
            current: RefCell::default(),
            handshake: RefCell::default(),
            replayed: RefCell::default(),
            opening: Mutex::default(),
        }
    }

    pub async fn request(&self, request: &Outgoing) -> Answer {
        if request.method == "initialize" {
            let _opening = self.opening.lock().await;
            self.handshake.replace(Some(request.params()));
            self.replayed.take();
            return self.open(request).await;
        }
        let session = self.session().await?;
        let answer = match self.send(&session, request).await {
            // The server no longer knows the session, so the request has not run.
            Err(failure) if self.is_lost(&session, &failure).await => {
                session.usable.set(false);
                let session = self.session().await?;
                self.send(&session, request).await
            }
            answer => answer,
        };
        let answer = answer.or_else(|(fault, error)| error.ok_or(fault))?;
        let mut replayed = self.replayed.borrow_mut();
        match request.method.as_str() {
            "resources/subscribe" | "logging/setLevel" => replayed.insert(
                request.subject.clone(),
                (request.method.clone(), request.params()),
            ),
            "resources/unsubscribe" => replayed.remove(&request.subject),
            _ => None,
        };
        Ok(answer)
    }

    /// A notification or a response goes to the current session, and opens no new one.
    pub async fn notify(&self, message: &Outgoing) -> Result<(), Fault> {
        let Some(session) = self.current.borrow().clone() else {
            return self
                .transport
                .notify(&self.transport.plain_route(), message)
                .await;
        };
        let sent = self.transport.notify(&session.route(), message).await;
        if message.method == INITIALIZED && session.usable.get() {
            match sent {
                Ok(()) => self.listen(&session),
                // The server may hold the handshake unfinished, so the next request repeats it.
                Err(ref fault) if !fault.is_final() => session.usable.set(false),
                Err(_) => {}
            }
        }
        sent
    }

    pub async fn end(&self) {
        let Some(session) = self.current.take() else {
            return;
        };
        session.stop_listening();
        if session.has_id() {
            let request = session.route().request(Method::DELETE, "*/*", Bytes::new());
            let _ = self.transport.endpoint.send(request).await;
        }
    }

    /// The session to use, which is opened again if the last one failed or was lost.
    async fn session(&self) -> Result<Rc<Session>, Fault> {
        let _opening = self.opening.lock().await;
        let current = self.current.borrow().clone();
        let is_alive =
            |session: &Rc<Session>| session.usable.get() && !session.has_lost_its_stream();
        if let Some(session) = current.filter(is_alive) {
            return Ok(session);
        }
        let Some(params) = self.handshake.borrow().clone() else {
            // A client that skips the handshake gets whatever the server makes of that.
            return Ok(Session::new(self.transport.plain_route(), false));
        };
        let reopened = timeout(OWN_STEP_TIME, self.reopen(&params)).await;
        reopened.unwrap_or(Err(Fault::NoSession))
    }

    async fn reopen(&self, params: &str) -> Result<Rc<Session>, Fault> {
        let request = self.transport.own_request("initialize", params);
        let answer = self.open(&request).await?;
        let current = self.current.borrow().clone();
        // It is unusable until all is restored, in case the request that needs it is cancelled.
        let session = current
            .filter(|session| session.usable.replace(false))
            .ok_or(Fault::NoSession)?;
        let initialized = Outgoing::own(None, INITIALIZED, "{}");
        self.transport
            .notify(&session.route(), &initialized)
            .await?;
        self.listen(&session);
        let replayed = self.replayed.borrow().clone();
        for (method, params) in replayed.values() {
            let again = self.transport.own_request(method, params);
            let _ = self.send(&session, &again).await;
        }
        session.usable.set(true);
        // A server that has restarted may have other tools, and nobody was listening to hear so.
        let announces = member(&answer, &["result", "capabilities", "tools", "listChanged"]);
        if announces == Some(b"true") {
            self.transport.outlet.deliver(TOOLS_CHANGED)?;
        }
        Ok(session)
    }

    /// Sends `initialize`, over the older transport if the server does not take it as a POST.
    async fn open(&self, request: &Outgoing) -> Answer {
        let mut session = self.make_current(Session::new(self.transport.plain_route(), false));
        let mut answer = self.send(&session, request).await;
        match &answer {
            // A client falls back to `initialize`, perhaps in another process, when its
            // `server/discover` needed a sign-in. An error about the version would hide that cause.
            Err((_, Some(error))) if is_modern_error(error) => {
                self.transport.endpoint.tokens.check_login_pending()?
            }
            Err((fault, _)) if fault.suggests_old_transport() => {
                if let Ok(opened) = timeout(OWN_STEP_TIME, self.open_one_stream()).await
                    && let Some(older) = opened?
                {
                    session = older;
                    answer = self.send(&session, request).await;
                }
            }
            _ => {}
        }
        let answer = answer.or_else(|(fault, error)| error.ok_or(fault))?;
        let version = read(&answer).and_then(|answer| answer.get::<String>(Field::ServerVersion));
        if let Some(version) = version.and_then(|version| HeaderValue::try_from(version).ok()) {
            let headers = &mut session.route.borrow_mut().headers;
            headers.insert(PROTOCOL_VERSION, version);
        }
        let opened = field(&answer, Field::Result).is_some();
        session.usable.set(opened);
        Ok(answer)
    }

    /// Opens a session of the HTTP+SSE transport. `None` means that the server does not speak it.
    async fn open_one_stream(&self) -> Result<Option<Rc<Session>>, Fault> {
        let mut route = self.transport.plain_route();
        let mut body = match self
            .transport
            .open_stream(&route, Position::default())
            .await
        {
            Err(fault) if fault.is_final() => return Ok(None),
            body => body?,
        };
        let Ok(Some(Item::Endpoint(address))) = body.next().await else {
            return Ok(None);
        };
        route.url = (route.url.join(address.trim()).ok())
            .filter(|url| url.origin() == route.url.origin())
            .ok_or(Fault::Elsewhere)?;
        let session = self.make_current(Session::new(route, true));
        let (transport, listened) = (self.transport.clone(), session.clone());
        let listener = spawn_local(async move {
            let fault = transport.read_shared_stream(&mut body, true).await;

            listened.listener.take();
            transport.fail_waiting(&fault);
        });
        session.listener.replace(Some(listener.abort_handle()));
        Ok(Some(session))
    }

    fn make_current(&self, session: Rc<Session>) -> Rc<Session> {
        if let Some(previous) = self.current.replace(Some(session.clone())) {
            previous.stop_listening();
            if previous.one_stream {
                self.transport.fail_waiting(&Fault::ended_early());
            }
        }
        session
    }

    async fn send(&self, session: &Session, request: &Outgoing) -> Result<Vec<u8>, Failure> {
        if session.has_lost_its_stream() {
            return Err((Fault::NoSession, None));
        }
        let mut waiter = self.transport.expect(request);
        let response = match self.transport.post(&session.route(), request).await {
            Ok(Posted::Accepted(response)) => response,
            Ok(Posted::Refused(fault, error)) => return Err((fault, error)),
            Err(fault) => return Err((fault, None)),
        };
        if let Some(id) = response.headers().get(SESSION_ID)
            && request.method == "initialize"
        {
            let headers = &mut session.route.borrow_mut().headers;
            headers.insert(SESSION_ID, id.clone());
        }
        let answer = if session.one_stream {
            self.transport.drain(self.transport.body(response));
            waiter.answer().await
        } else {
            self.transport
                .read_answer(waiter, response, Some(&session.route()))
                .await
        };
        answer.map_err(|fault| (fault, None))
    }

    /// Whether `failure` means that the server no longer knows the session. The protocol says 404 for
    /// that, but many servers say 400, and some say either of a request that they did run. A ping
    /// that is refused in the same way shows that the session is gone.
    async fn is_lost(&self, session: &Session, failure: &Failure) -> bool {
        let symptom =
            |(fault, error): &Failure| (fault.status(), error.as_deref().and_then(error_code));
        if !matches!(failure.0.status(), Some(400 | 404))
            || !(session.has_id() || session.one_stream)
        {
            return false;
        }
        let ping = self.transport.own_request("ping", "{}");
        let outcome = timeout(OWN_STEP_TIME, self.send(session, &ping)).await;
        matches!(outcome, Ok(Err(refusal)) if symptom(&refusal) == symptom(failure))
    }

    /// Keeps open the stream for the messages that the server starts, if it offers one.
    fn listen(&self, session: &Session) {
        if session.one_stream {
            return;
        }
        let (transport, route) = (self.transport.clone(), session.route());
        let listener = spawn_local(async move {
            let (mut position, mut failures) = (Position::default(), 0);
            loop {
                let opened = Instant::now();
                match transport.open_stream(&route, position.clone()).await {
                    Ok(mut body) => {
                        transport.read_shared_stream(&mut body, false).await;
                        let made_progress =
                            body.position != position || opened.elapsed() > OWN_STEP_TIME;
                        failures = if made_progress { 0 } else { failures + 1 };
                        position = body.position;
                    }
                    Err(fault) if !fault.is_final() => failures += 1,
                    // The server may have forgotten that event, and still offer a fresh stream.
                    Err(_) if position.last_event.take().is_some() => {}
                    Err(_) => return,
                }
                position.pause(failures).await;
            }
        });
        session.stop_listening();
        session.listener.replace(Some(listener.abort_handle()));
    }
}
