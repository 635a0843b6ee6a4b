//! What the owner of a session tells it: a line has come, time has passed, a side has ended.

use super::intake::{Line, Part};
use super::output::Outputs;
use super::printed::Printed;
use super::router::{Phase, Router};
use crate::guard::{Pipeline, RequestKind, Stores};
use crate::wire::Side::{Client, Server};
use crate::wire::{Field, Kind, Side};

pub struct Session<S> {
    router: Router<S>,
    printed: Printed,
}

impl<S: Stores> Session<S> {
    pub fn new(pipeline: Pipeline, stores: S) -> Session<S> {
        Session {
            router: Router::new(pipeline, stores),
            printed: Printed::default(),
        }
    }

    pub fn stores(&mut self) -> &mut S {
        &mut self.router.stores
    }

    /// Takes one part of a line from either side.
    pub fn receive<'a>(&mut self, from: Side, part: Part<'a>, out: &mut Outputs<'a>) {
        // An approval counts from the moment that it is given, and a revocation from the next request.
        if from == Client || !self.router.pipeline.is_open() {
            self.router.reload_approval(out);
        }
        match part.read(from, &mut self.router.reader, &self.router.pipeline) {
            Line::Message(message) => self.router.receive(from, message, out),
            Line::Unreadable(error, partial) => {
                self.router.refuse_unread(from, error, &partial, out)
            }
            Line::Printed(line) => {
                if let Some(text) = self.printed.mask(&line, &self.router.pipeline.scanner) {
                    (self.router.stores).note(&format!("the server printed: {text}"));
                }
            }
        }
        self.router.drain(out);
    }

    /// Takes an error that the transport made itself, such as "sign in first". Unlike the server's
    /// own words, it reaches the client before approval too.
    pub fn receive_transport_error(&mut self, line: &[u8], out: &mut Outputs<'_>) {
        let router = &mut self.router;
        if let Ok(message) = router.reader.read(line.into(), None)
            && let (Kind::Response(id), Some(error)) = (&message.kind, message.json(Field::Error))
        {
            let error = router.pipeline.scanner.mask(error).into_owned();
            router.relay_error(id, error, out);
            router.drain(out);
        }
    }

    /// Tries the messages that wait for a store again.
    pub fn resume(&mut self, out: &mut Outputs<'_>) {
        self.router.reload_approval(out);
        self.router.waiting.stores_caught_up();
        self.router.drain(out);
    }

    /// Takes up changes to the approval and the policies. `elapsed_ms` is the time since the last tick.
    pub fn tick(&mut self, elapsed_ms: u64, out: &mut Outputs<'_>) {
        self.router.reload_approval(out);
        self.router.reload_policy(out);
        self.router.reload_administrator_policy(out);
        for id in self
            .router
            .waiting
            .let_time_pass(elapsed_ms, &mut self.router.pipeline)
        {
            self.router.pending[Client as usize].remove(&id);
        }
        self.router.drain(out);
    }

    /// Whether the passing of time alone can change anything.
    pub fn needs_ticks(&mut self) -> bool {
        let router = &mut self.router;
        router.waits_for_stores()
            || router.waiting.is_fetching()
            || router.pipeline.hides_any() && router.stores.is_paused()
    }

    pub fn waits_for_stores(&self) -> bool {
        self.router.waits_for_stores()
    }

    /// Whether the client still waits for an answer. A subscription is never owed one.
    pub fn owes_answers(&self) -> bool {
        let mut pending = self.router.pending[Client as usize].iter();
        self.waits_for_stores()
            || pending.any(|pending| pending.request.kind != RequestKind::Listen)
    }

    /// The client will send no more, so the server must not wait for its answers.
    pub fn client_ended(&mut self, out: &mut Outputs<'_>) {
        self.router
            .answer_all(Server, -32000, "Connection closed", out);
    }

    /// Whether the server ended on a `server/discover` request. Some older servers do, and their
    /// clients go on with `initialize`, so such a server is worth starting once more.
    pub fn died_on_probe(&self) -> bool {
        self.router.phase == Phase::Probing && self.owes_answers()
    }

    /// Answers `server/discover` as a server that does not know it would have.
    pub fn server_restarted(&mut self, out: &mut Outputs<'_>) {
        self.router.phase = Phase::Running;
        self.router
            .answer_all(Client, -32601, "Method not found", out);
    }

    pub fn server_ended(&mut self, out: &mut Outputs<'_>) {
        self.router.server_ended(out);
        self.router.drain(out);
    }
}
