//! One conversation between a client and a server, as a state machine: a line goes in, and the
//! lines to send come out. Threads, pipes, files and time stay outside.
//!
//! `client` and `server` hold each direction's route through the stages, which are `gate`
//! (approval and pins), `screen` (credentials) and `calls` (policy).

mod books;
mod calls;
mod client;
mod gate;
#[cfg(any(test, fuzzing))]
pub mod harness;
mod memory;
#[cfg(test)]
mod properties;
mod refuse;
mod screen;
mod server;
mod walk;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

pub use books::{Books, Decision};
use gate::Gate;
use memory::{MAX_OPEN, Open, OpenRequests, Purpose, Tokens};

use super::Side;
use super::refusal::{Reason, Refusal, error_line};
use crate::commands::Commands;
use crate::proxy_args::ProxyOptions;
use crate::scan::Scanner;
use crate::wire::{Era, Frame, Id, Kind, Message, ParseError, Reader, split_batch};

/// What stays the same for a whole session.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub options: ProxyOptions,
    pub server_id: String,
    /// What to call the server in a sentence.
    pub label: String,
    pub commands: Commands,
    /// Whether the server is reached over HTTP, where it cannot print a log among its messages.
    pub is_remote: bool,
    /// Keeps the ids of the proxy's own requests apart from any client's.
    pub nonce: u32,
}

/// A line to send, with its line ending.
#[derive(Debug)]
pub struct Output<'a> {
    pub to: Side,
    pub line: Cow<'a, [u8]>,
}

pub type Outputs<'a> = Vec<Output<'a>>;

pub struct Session<B> {
    settings: Settings,
    scanner: Arc<Scanner>,
    books: B,
    reader: Reader,
    gate: Gate,
    /// The open requests of the client and of the server. Their ids are independent.
    open: [OpenRequests; 2],
    /// The era of the client's last request, for what has none of its own.
    era: Era,
    stage: Stage,
    /// The acknowledged subscriptions, each with the lists whose changes it asked to hear of.
    subscriptions: Vec<(Id, BTreeSet<&'static str>)>,
    /// Cursors and states that look like credentials and that this server issued.
    issued: Tokens,
    /// Calls that the server asked to have repeated with more input.
    rounds: Tokens,
    /// Whether the server is part of the way through printing a private key on stdout.
    is_printing_key: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// The server has been sent nothing but `server/discover`.
    Probing,
    Open,
    /// `initialize` has been answered, so notifications may be sent.
    Initialized,
    ServerEnded,
}

impl<B: Books> Session<B> {
    pub fn new(settings: Settings, scanner: Arc<Scanner>, books: B) -> Session<B> {
        Session {
            gate: Gate::new(settings.options.gated()),
            settings,
            scanner,
            books,
            reader: Reader::default(),
            open: Default::default(),
            era: Era::Legacy,
            stage: Stage::Probing,
            subscriptions: Vec::new(),
            issued: Tokens::default(),
            rounds: Tokens::default(),
            is_printing_key: false,
        }
    }

    pub fn books(&mut self) -> &mut B {
        &mut self.books
    }

    /// Takes one line from either side.
    pub fn receive<'a>(&mut self, from: Side, frame: Frame<'a>, out: &mut Outputs<'a>) {
        // An approval must count from the moment that it is given, and a revocation from the next request.
        if from == Side::Client || !self.gate.is_open() {
            self.refresh_pins(out);
        }
        let line = match frame {
            Frame::Line(line) => line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line),
            Frame::TooLarge(partial) => {
                return self.refuse_unread(
                    from,
                    ParseError::TooLarge(self.settings.options.message_limit()),
                    &partial,
                    out,
                );
            }
        };
        match line.trim_ascii_start().first() {
            None => {}
            Some(b'[') => match split_batch(line) {
                Ok(members) => members
                    .into_iter()
                    .for_each(|member| self.route(from, member.into(), out)),
                Err(fault) => self.refuse_line(from, fault, line, out),
            },
            Some(_) => self.route(from, line.into(), out),
        }
    }

    /// Takes up what has changed outside since the last message. `elapsed_ms` is the time since
    /// the last tick.
    pub fn tick(&mut self, elapsed_ms: u64, out: &mut Outputs<'_>) {
        self.refresh_pins(out);
        self.refresh_policy(out);
        self.age_walk(elapsed_ms, out);
    }

    /// Whether the client still waits for an answer. A subscription is never owed one.
    pub fn owes_answers(&self) -> bool {
        self.open[Side::Client as usize]
            .iter()
            .any(|open| open.purpose != Purpose::Listen)
    }

    /// The client will send no more, so the server must not wait for its answers.
    pub fn client_ended(&mut self, out: &mut Outputs<'_>) {
        for open in self.open[Side::Server as usize].take_all() {
            send(
                out,
                Side::Server,
                error_line(&open.spelled_id, -32000, "Connection closed", None::<&()>),
            );
        }
    }

    /// Whether the server ended on a `server/discover` probe. Some older servers do, and their
    /// clients go on with `initialize`, so such a server is worth starting once more.
    pub fn died_on_probe(&self) -> bool {
        self.stage == Stage::Probing && self.owes_answers()
    }

    /// Answers the probe as a server that does not know it would have.
    pub fn server_restarted(&mut self, out: &mut Outputs<'_>) {
        self.stage = Stage::Open;
        for open in self.open[Side::Client as usize].take_all() {
            send(
                out,
                Side::Client,
                error_line(&open.spelled_id, -32601, "Method not found", None::<&()>),
            );
        }
    }

    /// Fails every request that the server will now never answer.
    pub fn server_ended(&mut self, out: &mut Outputs<'_>) {
        self.stage = Stage::ServerEnded;
        let refusal = self.closed_refusal();
        for open in self.open[Side::Client as usize].take_all() {
            self.fail(Side::Client, &open, &refusal, out);
        }
    }

    fn route<'a>(&mut self, from: Side, line: Cow<'a, [u8]>, out: &mut Outputs<'a>) {
        match from {
            Side::Client => self.client_line(line, None, out),
            Side::Server => self.server_line(line, None, out),
        }
    }

    /// Passes on a request or notification that has been through every stage.
    fn forward<'a>(
        &mut self,
        from: Side,
        message: Message<'a>,
        purpose: Purpose,
        out: &mut Outputs<'a>,
    ) {
        match &message.kind {
            Kind::Request(id) => {
                let (era, method) = (
                    self.era_of(from, &message),
                    crate::text::shortened(&message.method, 64).into_owned(),
                );
                let open = Open {
                    spelled_id: message.spelled_id().into(),
                    era,
                    method,
                    purpose,
                };
                for evicted in self.open[from as usize].insert(id.clone(), open) {
                    let explanation = format!(
                        "the request was passed on, but it is the oldest of {MAX_OPEN} that are unanswered, so the wait for it has ended."
                    );
                    self.fail(
                        from,
                        &evicted,
                        &Refusal::new(Reason::OverBudget("requests"), explanation),
                        out,
                    );
                }
            }
            _ => self.cancel(from, &message),
        }
        out.push(Output {
            to: from.other(),
            line: message.into_line(),
        });
    }

    /// Forgets a cancelled request, which may never be answered.
    fn cancel(&mut self, from: Side, message: &Message<'_>) {
        let Some(id) = message.cancelled_id() else {
            return;
        };
        let own = &mut self.open[from as usize];
        let is_own = own
            .get(&id)
            .is_some_and(|open| open.purpose != Purpose::Walk)
            && own.remove(&id).is_some();
        // A modern server makes no requests; it cancels only to end a subscription.
        if from == Side::Client || !is_own {
            self.subscriptions
                .retain(|(subscription, _)| *subscription != id);
        }
    }

    fn era_of(&self, from: Side, message: &Message<'_>) -> Era {
        if from == Side::Client {
            message.era()
        } else {
            self.era
        }
    }
}

fn send(out: &mut Outputs<'_>, to: Side, line: Vec<u8>) {
    out.push(Output {
        to,
        line: line.into(),
    });
}
