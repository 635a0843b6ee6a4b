//! Starts a server only to see what it offers, so that it can be reviewed before any client runs.
//!
//! Servers list different tools to clients of different eras and capabilities, and lock themselves
//! to the first that they meet. So the probe plays each kind in turn, on a fresh start.

use std::io::Read;
use std::process::Stdio;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::lock;
use super::outbox::Outbox;
use super::refusal::response_line;
use super::upstream::{Address, Arrival, StartError, Upstream};
use crate::approval::{Capture, Listing, ListingError, Tool};
use crate::commands::Commands;
use crate::host::Host;
use crate::proxy_args::Launch;
use crate::state::StateRoot;
use crate::text::shortened;
use crate::wire::{Field, Frame, Id, Kind, Message, ParseError, PartialEnvelope, Reader};

/// How long a server that has announced changes to its list must stay quiet to count as settled.
const SETTLE: Duration = Duration::from_millis(250);
const MAX_RELISTS: usize = 5;
/// How much longer than its first start a server may take over `server/discover`, which some ignore.
const DISCOVER_PATIENCE: Duration = Duration::from_secs(3);
const KEPT_STDERR: usize = 16 << 10;

/// What one kind of client is offered.
pub struct Offer {
    pub view: String,
    pub capture: Capture,
}

/// The texts in these come from the server; mask them before showing them.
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
    #[error("its reply cannot be checked, because {0}")]
    Unreadable(ParseError),
    #[error("{0}")]
    Transport(String),
    #[error(transparent)]
    Listing(#[from] ListingError),
}

/// One start of the server.
struct Visit {
    upstream: Option<Upstream>,
    outbox: Outbox,
    arrivals: Receiver<Result<Vec<u8>, ProbeError>>,
    stderr: Arc<Mutex<Vec<u8>>>,
    reader: Reader,
    asked: i64,
    timeout: Duration,
    deadline: Instant,
    /// How often the server has said that its tools changed.
    changes: usize,
}

/// Captures what clients of either era, with no capabilities or with all, are offered. Each start
/// of the server may take `timeout`.
pub fn probe(
    launch: &Launch,
    host: &Host,
    state: &StateRoot,
    commands: &Commands,
    timeout: Duration,
) -> Result<Vec<Offer>, ProbeError> {
    let mut host = Host {
        cwd: launch.cwd.clone(),
        ..host.clone()
    };
    host.env.extend(launch.env.iter().cloned());
    let address = Address {
        wrapper: &launch.wrapper,
        host: &host,
        state,
        commands,
    };
    let capable = json!({
        "roots": {"listChanged": true},
        "sampling": {"context": {}, "tools": {}},
        "elicitation": {"form": {}, "url": {}},
        "tasks": {"list": {}, "cancel": {}, "requests": {"sampling": {"createMessage": {}}, "elicitation": {"create": {}}}},
        "extensions": {
            "io.modelcontextprotocol/tasks": {},
            "io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]},
        },
    });
    let offer = |view: &str, capture| Offer {
        view: format!("probe-{view}"),
        capture,
    };

    let started = Instant::now();
    let legacy = Visit::start(address, timeout)?.legacy("2025-11-25", &capable);
    let start_time = started.elapsed();
    let mut offers = Vec::new();
    // A server of the modern era alone refuses `initialize`, or ends on it.
    let failure = match legacy {
        Ok(capture) => {
            offers.push(offer("legacy-capable", capture));
            offers.extend(
                Visit::start(address, timeout)?
                    .legacy("2025-06-18", &json!({}))
                    .map(|capture| offer("legacy-plain", capture)),
            );
            None
        }
        Err(error @ (ProbeError::Silent(_) | ProbeError::Listing(_))) => return Err(error),
        Err(error) => Some(error),
    };
    let mut visit = Visit::start(address, timeout)?;
    for (view, capabilities) in [("modern-capable", &capable), ("modern-plain", &json!({}))] {
        let patience = if failure.is_none() {
            timeout.min(start_time + DISCOVER_PATIENCE)
        } else {
            timeout
        };
        let Ok(capture) = visit.modern(capabilities, patience) else {
            break;
        };
        offers.push(offer(view, capture));
    }
    failure
        .filter(|_| offers.is_empty())
        .map_or(Ok(offers), Err)
}

impl Visit {
    fn start(address: Address<'_>, timeout: Duration) -> Result<Visit, ProbeError> {
        let (sender, arrivals) = sync_channel(16);
        let prepare = |command: &mut std::process::Command| {
            command
                .current_dir(&address.host.cwd)
                .envs(&address.host.env)
                .stderr(Stdio::piped());
        };
        let (mut upstream, sink) = Upstream::start(address, prepare, move |arrival| {
            _ = sender.send(match arrival {
                Arrival::Frame(Frame::Line(line)) => Ok(line.to_vec()),
                Arrival::Frame(Frame::TooLarge(_)) => Err(ListingError::TooLarge.into()),
                Arrival::TransportError(line) => Err(ProbeError::Transport(error_message(
                    &serde_json::from_slice::<Value>(line).unwrap_or_default()["error"],
                ))),
                Arrival::Ended => Err(ProbeError::Ended(String::new())),
            });
        })?;
        let stderr = Arc::new(Mutex::new(Vec::new()));
        if let Upstream::Process { stderr: pipe, .. } = &mut upstream
            && let Some(pipe) = pipe.take()
        {
            keep_tail(pipe, Arc::clone(&stderr));
        }
        let outbox = Outbox::default();
        outbox.connect(sink);
        let deadline = Instant::now() + timeout;
        Ok(Visit {
            upstream: Some(upstream),
            outbox,
            arrivals,
            stderr,
            reader: Reader::default(),
            asked: 0,
            timeout,
            deadline,
            changes: 0,
        })
    }

    fn legacy(&mut self, version: &str, capabilities: &Value) -> Result<Capture, ProbeError> {
        let opening = self.ask("initialize", json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": client_info()}))?;
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        Ok(Capture::new(
            self.settled_tools(&json!({}))?,
            opening.instructions(),
        ))
    }

    fn modern(&mut self, capabilities: &Value, patience: Duration) -> Result<Capture, ProbeError> {
        let params = json!({"_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": client_info(),
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        }});
        self.deadline = Instant::now() + patience;
        let opening = self.ask("server/discover", params.clone())?;
        self.deadline = Instant::now() + self.timeout;
        Ok(Capture::new(
            self.settled_tools(&params)?,
            opening.instructions(),
        ))
    }

    /// Lists the tools, and again while the server is still adding to them.
    fn settled_tools(&mut self, params: &Value) -> Result<Vec<Tool>, ProbeError> {
        let mut tools = self.tools(params)?;
        for _ in 0..MAX_RELISTS {
            let quiet_until = Instant::now() + if self.changes > 0 { SETTLE } else { SETTLE / 5 };
            while let Ok(Some(_)) = self.next_response(quiet_until) {}
            if std::mem::take(&mut self.changes) == 0 {
                break;
            }
            tools = self.tools(params)?;
        }
        Ok(tools)
    }

    fn tools(&mut self, params: &Value) -> Result<Vec<Tool>, ProbeError> {
        let (mut listing, mut params) = (Listing::default(), params.clone());
        loop {
            let page = match self.ask("tools/list", params.clone()) {
                Err(ProbeError::Refused { code: -32601, .. }) if !listing.has_begun() => {
                    return Ok(Vec::new());
                }
                page => page?,
            };
            let cursor: Option<Value> = listing
                .next_cursor(page.json(Field::NextCursor))
                .and(page.get(Field::NextCursor));
            let tools = Tool::parse_page(page.json(Field::Tools).unwrap_or("[]"))?;
            listing.add_page(tools.into_iter().map(|(tool, _)| tool), cursor.is_some())?;
            match cursor {
                Some(cursor) => params["cursor"] = cursor,
                None => return Ok(listing.finish()),
            }
        }
    }

    fn ask(&mut self, method: &str, params: Value) -> Result<Message<'static>, ProbeError> {
        self.asked += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.asked, "method": method, "params": params}));
        loop {
            let reply = self
                .next_response(self.deadline)?
                .ok_or(ProbeError::Silent(self.timeout))?;
            if reply.kind != Kind::Response(Id::Integer(self.asked)) {
                continue;
            }
            return match reply.get::<Value>(Field::Error) {
                Some(error) => Err(ProbeError::Refused {
                    code: error["code"].as_i64().unwrap_or_default(),
                    message: error_message(&error),
                }),
                None => Ok(reply),
            };
        }
    }

    /// Deals with all else that the server sends, until a response comes or the time is up.
    fn next_response(&mut self, deadline: Instant) -> Result<Option<Message<'static>>, ProbeError> {
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            let line = match self.arrivals.recv_timeout(left) {
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) | Ok(Err(ProbeError::Ended(_))) => {
                    return Err(ProbeError::Ended(self.last_words()));
                }
                Ok(line) => line?,
            };
            let message = match self.reader.read(line.into(), None) {
                Ok(message) if !message.is_log_line() => message,
                Err((fault, line)) if PartialEnvelope::of(&line).is_response() => {
                    return Err(ProbeError::Unreadable(fault));
                }
                _ => continue,
            };
            let (member, value) = match (&message.kind, message.method.as_str()) {
                (Kind::Response(_), _) => return Ok(Some(message)),
                (Kind::Notification, method) => {
                    self.changes += usize::from(method == "notifications/tools/list_changed");
                    continue;
                }
                (_, "ping") => ("result", "{}"),
                (_, "roots/list") => ("result", r#"{"roots":[]}"#),
                _ => ("error", r#"{"code":-32601,"message":"Method not found"}"#),
            };
            self.outbox
                .post(response_line(message.spelled_id(), member, value));
        }
        Ok(None)
    }

    fn send(&self, message: &Value) {
        self.outbox.post(format!("{message}\n").into_bytes());
    }

    /// The line of stderr that most likely says why the server ended.
    fn last_words(&self) -> String {
        // The end of stdout can be seen a moment before the last of stderr.
        std::thread::sleep(SETTLE / 5);
        let stderr = lock(&self.stderr);
        let text = String::from_utf8_lossy(&stderr);
        let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty());
        let names_error = |line: &&str| {
            line.split(':')
                .next()
                .is_some_and(|start| start.len() < 40 && start.to_lowercase().contains("error"))
        };
        lines()
            .find(names_error)
            .or_else(|| lines().next_back())
            .unwrap_or_default()
            .to_owned()
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        // A reader that is blocked on a full channel would keep the bridge from closing.
        self.arrivals = sync_channel(0).1;
        if let Some(upstream) = self.upstream.take() {
            upstream.stop(|| self.outbox.close(), || false);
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

fn client_info() -> Value {
    json!({"name": "sunglasses", "version": env!("CARGO_PKG_VERSION")})
}

fn error_message(error: &Value) -> String {
    shortened(
        error["message"].as_str().unwrap_or("no message"),
        KEPT_STDERR,
    )
    .into_owned()
}
