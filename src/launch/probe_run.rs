//! One start of a server by the probe, which plays the client of an ordinary session. Whatever the
//! proxy accepts or refuses from a server, the probe therefore does too.

use std::collections::VecDeque;
use std::io::Read;

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::address::Address;
use super::upstream::{Arrival, StartError, Upstream};
use crate::approval::Pins;
use crate::guard::{MemoryStores, Pipeline};
use crate::proxy_args::ProxyOptions;
use crate::scan::Scanner;
use crate::session::{Session, split};
use crate::sync::lock;
use crate::text::shortened;
use crate::wire::{
    Field, Frame, Id, Kind, Message, PartialEnvelope, Reader, Side, error_line, response_line,
};

const KEPT_STDERR: usize = 16 << 10;

/// The texts in these come from the server. Mask them before showing them.
#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error(transparent)]
    Start(#[from] StartError),
    #[error("it did not answer in {} seconds; try again with a longer --timeout", .0.as_secs())]
    Silent(Duration),
    #[error("it ended before it listed its tools{}", if .0.is_empty() { String::new() } else { format!(", saying: {}", .0) })]
    Ended(String),
    #[error("it answered with error {code}: {message}")]
    Refused { code: i64, message: String },
    /// The proxy would refuse its reply, with this explanation.
    #[error("{0}")]
    Withheld(String),
    #[error("{0}")]
    Transport(String),
}

/// An [`Arrival`] that can go to another thread.
enum Received {
    Line(Vec<u8>),
    TooLarge(PartialEnvelope),
    TransportError(String),
    Ended,
}

pub struct ProbeRun {
    pub session: Session<MemoryStores>,
    /// How often the server has said that one of its lists changed.
    pub changes: usize,
    pub deadline: Instant,
    timeout: Duration,
    upstream: Option<Upstream>,
    to_server: Option<Sender<Vec<u8>>>,
    from_server: Receiver<Received>,
    /// What the session has passed on to the client.
    inbox: VecDeque<Message<'static>>,
    stderr: Arc<Mutex<Vec<u8>>>,
    asked: i64,
}

impl ProbeRun {
    pub fn start(
        address: Address<'_>,
        scanner: &Arc<Scanner>,
        timeout: Duration,
    ) -> Result<ProbeRun, ProbeError> {
        let (sender, from_server) = sync_channel(16);
        let (mut upstream, mut sink) = Upstream::start(address, move |arrival| {
            _ = sender.send(match arrival {
                Arrival::Frame(Frame::Line(line)) => Received::Line(line.to_vec()),
                Arrival::Frame(Frame::TooLarge(partial)) => Received::TooLarge(partial),
                Arrival::TransportError(line) => Received::TransportError(error_message(
                    &serde_json::from_slice::<Value>(line).unwrap_or_default()["error"],
                )),
                Arrival::Note(_) => return,
                Arrival::Ended => Received::Ended,
            });
        })?;
        let stderr = Arc::new(Mutex::new(Vec::new()));
        if let Some(pipe) = upstream.take_stderr() {
            keep_tail(pipe, Arc::clone(&stderr));
        }
        // A server that does not read must not keep the probe from its deadline.
        let (to_server, lines) = channel::<Vec<u8>>();
        std::thread::spawn(move || lines.iter().try_for_each(|line| sink(&line)));

        // With an approval of no words, the session lets the server talk and captures all it offers.
        let server = address.server(scanner);
        let mut settings = address.settings(&server);
        settings.options = ProxyOptions {
            observe: false,
            no_approval: false,
            ..settings.options
        };
        let mut stores = MemoryStores::default();
        let mut pins = Pins::new(server);
        settings
            .variables
            .iter()
            .for_each(|variable| pins.approve(variable, false, 0));
        stores.new_approval = Some(Some(pins));
        Ok(ProbeRun {
            session: Session::new(Pipeline::new(settings, Arc::clone(scanner), None), stores),
            changes: 0,
            deadline: Instant::now() + timeout,
            timeout,
            upstream: Some(upstream),
            to_server: Some(to_server),
            from_server,
            inbox: VecDeque::new(),
            stderr,
            asked: 0,
        })
    }

    pub fn notify(&mut self, method: &str) {
        self.send(format!("{}\n", json!({"jsonrpc": "2.0", "method": method})).as_bytes());
    }

    /// The response that a client would get, if it is a result.
    pub fn ask(&mut self, method: &str, params: &Value) -> Result<Message<'static>, ProbeError> {
        self.asked += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.asked, "method": method, "params": params});
        self.send(format!("{request}\n").as_bytes());
        let reply = loop {
            let reply = self
                .next_response(self.deadline)?
                .ok_or(ProbeError::Silent(self.timeout))?;
            if reply.kind == Kind::Response(Id::Integer(self.asked)) {
                break reply;
            }
        };
        let Some(error) = reply.get::<Value>(Field::Error) else {
            return Ok(reply);
        };
        let (code, message) = (
            error["code"].as_i64().unwrap_or_default(),
            error_message(&error),
        );
        Err(
            match message
                .strip_prefix("SUNGLASSES_WITHHELD ")
                .and_then(|rest| rest.split_once(": "))
            {
                Some((_, explanation)) => ProbeError::Withheld(explanation.to_owned()),
                None => ProbeError::Refused { code, message },
            },
        )
    }

    /// Waits for `time`, or until the server says that a list has changed. Says whether it did.
    pub fn wait_for_change(&mut self, time: Duration) -> bool {
        let until = Instant::now() + time;
        while self.changes == 0 && matches!(self.next_message(until), Ok(Some(_))) {}
        std::mem::take(&mut self.changes) > 0
    }

    fn next_response(&mut self, deadline: Instant) -> Result<Option<Message<'static>>, ProbeError> {
        loop {
            match self.next_message(deadline)? {
                Some(message) if !matches!(message.kind, Kind::Response(_)) => {}
                other => return Ok(other),
            }
        }
    }

    /// The next message for the client, after answering it if it is a request.
    fn next_message(&mut self, deadline: Instant) -> Result<Option<Message<'static>>, ProbeError> {
        let message = loop {
            if let Some(message) = self.inbox.pop_front() {
                break message;
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(None);
            };
            match self.from_server.recv_timeout(left) {
                Ok(Received::Line(line)) => self.feed(Side::Server, Frame::Line(&line)),
                Ok(Received::TooLarge(partial)) => {
                    self.feed(Side::Server, Frame::TooLarge(partial))
                }
                Ok(Received::TransportError(text)) => return Err(ProbeError::Transport(text)),
                Ok(Received::Ended) | Err(RecvTimeoutError::Disconnected) => {
                    return Err(ProbeError::Ended(self.last_words()));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        };
        let id = message.spelled_id();
        match (&message.kind, message.method.as_str()) {
            (Kind::Response(_), _) => {}
            (Kind::Notification, method) => {
                self.changes += usize::from(method.ends_with("/list_changed"))
            }
            (_, "ping") => self.send(&response_line(id, "result", "{}")),
            (_, "roots/list") => self.send(&response_line(id, "result", r#"{"roots":[]}"#)),
            _ => self.send(&error_line(id, -32601, "Method not found", None::<&()>)),
        }
        Ok(Some(message))
    }

    fn send(&mut self, line: &[u8]) {
        self.feed(Side::Client, Frame::Line(line));
    }

    fn feed(&mut self, from: Side, frame: Frame<'_>) {
        let mut outputs = Vec::new();
        split(frame).for_each(|part| self.session.receive(from, part, &mut outputs));
        for output in outputs {
            let line = output.line.into_owned();
            match (output.to, &self.to_server) {
                (Side::Client, _) => self.inbox.extend(Reader::default().read(line.into(), None)),
                (Side::Server, Some(to_server)) => _ = to_server.send(line),
                (Side::Server, None) => {}
            }
        }
    }

    /// The line of stderr that most likely says why the server ended.
    fn last_words(&self) -> String {
        // The end of stdout can be seen a moment before the last of stderr.
        std::thread::sleep(Duration::from_millis(50));
        let stderr = lock(&self.stderr);
        let text = String::from_utf8_lossy(&stderr);
        let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty());
        let names_error = |line: &&str| {
            let start = line.split(':').next().unwrap_or_default();
            start.len() < 40 && start.to_lowercase().contains("error")
        };
        let line = lines().find(names_error).or_else(|| lines().next_back());
        let line = line.unwrap_or_default();
        let Some(hints) = self.upstream.as_ref().and_then(Upstream::hints) else {
            return line.to_owned();
        };
        let hint = hints.on_text(&text).unwrap_or_else(|| hints.in_general());
        // A long message is cut short when it is shown, and the command must stay whole.
        let line = Some(line).filter(|line| line.len() < 200);
        format!("{}. {hint}", line.unwrap_or("a long error"))
    }
}

impl Drop for ProbeRun {
    fn drop(&mut self) {
        // A reader that is blocked on a full channel would keep the bridge from closing.
        self.from_server = sync_channel(0).1;
        if let Some(upstream) = self.upstream.take() {
            upstream.stop(|| self.to_server = None, || false);
        }
    }
}

/// Reads a pipe to its end, so that the server never blocks on it, and keeps its last whole lines.
fn keep_tail(mut pipe: impl Read + Send + 'static, tail: Arc<Mutex<Vec<u8>>>) {
    std::thread::spawn(move || {
        let mut chunk = [0; 4096];
        while let Ok(count @ 1..) = pipe.read(&mut chunk) {
            let mut tail = lock(&tail);
            tail.extend_from_slice(&chunk[..count]);
            if let Some(excess) = tail.len().checked_sub(KEPT_STDERR) {
                let cut =
                    memchr::memchr(b'\n', &tail[excess..]).map_or(tail.len(), |at| excess + at);
                tail.drain(..cut);
            }
        }
    });
}

fn error_message(error: &Value) -> String {
    shortened(
        error["message"].as_str().unwrap_or("no message"),
        KEPT_STDERR,
    )
    .into_owned()
}
