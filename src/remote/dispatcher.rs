//! The bridge's main loop. It starts the client's messages in order, and makes sure that every
//! request ends in one response, one fault or a cancellation.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::{RwLock, Semaphore};
use tokio::task::{AbortHandle, JoinHandle, spawn_local};
use tokio::time::{Instant, timeout, timeout_at};

use super::error::RemoteError;
use super::fault::Fault;
use super::message::{CANCELLED, Outgoing, Outline, RequestId, read};
use super::modern::ModernClient;
use super::outlet::Deliver;
use super::session::SessionClient;
use super::settings::Settings;
use super::transport::{Answer, HttpTransport};
use crate::wire::Id;

/// How long later messages wait for the response to `initialize`.
const HANDSHAKE_WAIT: Duration = Duration::from_secs(60);
/// How long later messages wait for the server to accept a notification.
const NOTIFICATION_WAIT: Duration = Duration::from_secs(5);
/// How long a notification or a response may take to be accepted before it is given up.
const ONE_WAY_TIME: Duration = Duration::from_secs(60);

/// How many requests are at the server at once. Each may take a connection, and macOS gives a
/// process 256 file descriptors. Later ones wait, in order.
const MAX_REQUESTS: usize = 128;
/// The same for notifications and responses.
const MAX_ONE_WAY: usize = 32;

pub enum Command {
    Send(Outgoing),
    /// Answer this request with a fault, because too many are waiting.
    Refuse(RequestId),
    /// A notification or a response had no room, because the server has stopped accepting them.
    Overflow(Outline),
    Close(Duration),
}

pub struct Dispatcher {
    transport: Rc<HttpTransport>,
    session: SessionClient,
    modern: ModernClient,
    /// The client's requests that have not been answered or cancelled.
    calls: RefCell<HashMap<Id, Call>>,
    /// The protocol version that the latest request named. A notification names none.
    version: RefCell<Option<String>>,
    /// Held for reading by each task that closing should wait for.
    busy: RwLock<()>,
    request_slots: Semaphore,
    one_way_slots: Semaphore,
}

struct Call {
    id: RequestId,
    task: AbortHandle,
    has_session: bool,
    /// False while it waits for a slot.
    has_started: Rc<Cell<bool>>,
}

impl Dispatcher {
    pub fn new(settings: &Settings, deliver: Deliver) -> Result<Rc<Dispatcher>, RemoteError> {
        let transport = Rc::new(HttpTransport::new(settings, deliver)?);
        Ok(Rc::new(Dispatcher {
            session: SessionClient::new(transport.clone()),
            modern: ModernClient::new(transport.clone()),
            transport,
            calls: RefCell::default(),
            version: RefCell::default(),
            busy: RwLock::default(),
            request_slots: Semaphore::new(MAX_REQUESTS),
            one_way_slots: Semaphore::new(MAX_ONE_WAY),
        }))
    }

    pub async fn run(self: Rc<Self>, mut commands: UnboundedReceiver<Command>) {
        let (queue, mut queued) = unbounded_channel();
        let mut starter = Box::pin(self.start_in_order(&mut queued));
        let within = loop {
            let command = tokio::select! {
                command = commands.recv() => command,
                refusal = self.transport.outlet.next_refusal() => Some(Command::Send(refusal)),
                // This goes on for as long as `queue` exists.
                () = &mut starter => return,
            };
            match command {
                // A response skips the queue, because the server may be waiting for it before it
                // answers the request that holds the queue up.
                Some(Command::Send(response)) if response.method.is_empty() => {
                    self.start_one_way(response);
                }
                Some(Command::Send(message)) => drop(queue.send(message)),
                Some(Command::Refuse(id)) => self.transport.outlet.deliver_fault(&id, &Fault::Busy),
                Some(Command::Overflow(outline)) => self.overflow(outline),
                Some(Command::Close(within)) => break within,
                None => break Duration::from_secs(1),
            }
        };
        drop(queue);
        let unanswered = self.close(starter, within).await;
        let unsent = std::iter::from_fn(|| queued.try_recv().ok()).filter_map(|message| message.id);
        let fault = Fault::Interrupted("the proxy is closing".to_owned());
        for id in unanswered.into_values().map(|call| call.id).chain(unsent) {
            self.transport.outlet.deliver_fault(&id, &fault);
        }
    }

    /// Requests run side by side, but nothing overtakes `initialize` or a notification.
    async fn start_in_order(self: &Rc<Self>, queued: &mut UnboundedReceiver<Outgoing>) {
        while let Some(message) = queued.recv().await {
            match (message.id.clone(), message.method.as_str()) {
                (Some(id), "initialize") => {
                    let _ = timeout(HANDSHAKE_WAIT, self.start_request(id, message)).await;
                }
                (Some(id), _) => drop(self.start_request(id, message)),
                (None, CANCELLED) => self.cancel(message),
                (None, _) => drop(timeout(NOTIFICATION_WAIT, self.start_one_way(message)).await),
            }
        }
    }

    fn start_request(self: &Rc<Self>, id: RequestId, request: Outgoing) -> JoinHandle<()> {
        self.version.replace(request.version.clone());
        let key = id.value.clone();
        let has_session = request.version.is_none();
        let has_started = Rc::new(Cell::new(false));
        let (dispatcher, started) = (self.clone(), has_started.clone());
        let task = spawn_local(async move {
            // A subscription has no end to wait for.
            let ends = request.method != "subscriptions/listen";
            let _busy = dispatcher.busy.try_read().ok().filter(|_| ends);
            let _slot = dispatcher.request_slots.acquire().await;
            started.set(true);
            let answer = match has_session {
                true => dispatcher.session.request(&request).await,
                false => dispatcher.modern.request(&request).await,
            };
            dispatcher.finish(&key, answer);
        });
        let call = Call {
            id,
            task: task.abort_handle(),
            has_session,
            has_started,
        };
        self.calls.borrow_mut().insert(call.id.value.clone(), call);
        task
    }

    fn finish(&self, key: &Id, answer: Answer) {
        let mut calls = self.calls.borrow_mut();
        // A cancelled request's id may already belong to a new one.
        let is_ours = |call: &Call| call.task.id() == tokio::task::id();
        if calls.get(key).is_some_and(is_ours)
            && let Some(call) = calls.remove(key)
        {
            drop(calls);
            if let Err(fault) = answer.and_then(|message| self.transport.outlet.deliver(&message)) {
                self.transport.outlet.deliver_fault(&call.id, &fault);
            }
        }
    }

    /// Sends a notification or a response. Nobody waits for either, so a failure is only logged.
    fn start_one_way(self: &Rc<Self>, mut message: Outgoing) -> JoinHandle<()> {
        message.version = message.version.or(self.version.borrow().clone());
        let dispatcher = self.clone();
        spawn_local(async move {
            let _busy = dispatcher.busy.try_read();
            let _slot = dispatcher.one_way_slots.acquire().await;
            let sent = match message.version {
                Some(_) => timeout(ONE_WAY_TIME, dispatcher.modern.notify(&message)).await,
                None => timeout(ONE_WAY_TIME, dispatcher.session.notify(&message)).await,
            };
            if let Err(fault) = sent.unwrap_or(Err(Fault::Stalled)) {
                dispatcher.transport.outlet.refuse(None, &fault);
            }
        })
    }

    /// Does what can still be done for a message that is not sent. The server gets an error in
    /// place of a response, and a cancelled request is no longer waited for.
    fn overflow(&self, outline: Outline) {
        match outline {
            Outline::Response(id) => {
                return self.transport.outlet.refuse(Some(id), &Fault::Stalled);
            }
            Outline::Cancellation(key) => {
                (self.calls.borrow_mut().remove(&key)).inspect(|call| call.task.abort());
            }
            Outline::Other => {}
        }
        self.transport.outlet.refuse(None, &Fault::Stalled);
    }

    /// In a session a cancellation is a message. Without one it is the closing of the stream.
    fn cancel(self: &Rc<Self>, message: Outgoing) {
        let key = read(&message.body).and_then(|message| message.cancelled_id());
        match key.and_then(|key| self.calls.borrow_mut().remove(&key)) {
            Some(call) if call.has_session && call.has_started.get() => {
                let sent = self.start_one_way(message);
                // Servers do not answer a cancelled request, so its stream would stay open for good.
                spawn_local(async move {
                    let _ = timeout(NOTIFICATION_WAIT, sent).await;
                    call.task.abort();
                });
            }
            Some(call) => call.task.abort(),
            None if self.version.borrow().is_none() => drop(self.start_one_way(message)),
            None => {}
        }
    }

    /// Half of the time goes to what is under way, and most of the rest to ending the session.
    /// Returns the calls that are left unanswered.
    async fn close(&self, starter: impl Future, within: Duration) -> HashMap<Id, Call> {
        let start = Instant::now();
        let under_way = async {
            starter.await;
            // The tasks that were started last have yet to mark themselves busy.
            tokio::task::yield_now().await;
            drop(self.busy.write().await);
        };
        let _ = timeout_at(start + within / 2, under_way).await;
        let unanswered = self.calls.take();
        unanswered.values().for_each(|call| call.task.abort());
        let ending = async {
            self.session.end().await;
            self.transport.endpoint.tokens.wait_for_renewal().await;
        };
        let _ = timeout_at(start + within * 9 / 10, ending).await;
        unanswered
    }
}
