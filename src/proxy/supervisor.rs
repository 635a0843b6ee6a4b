//! A proxy's life: starts the server and the relay, waits for either side to end, and ends the other.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use super::alarm::Alarm;
use super::events::Events;
use super::jobs::Lane;
use super::relay::Relay;
use super::server_log::ServerLog;
use super::setup::ProxyConfig;
use super::stderr::Stderr;
use super::stdio::Stream;
use crate::guard::Receipts;
use crate::host::now_ms;
use crate::launch::{Address, Arrival, POLL, StartError, Upstream};
use crate::scan::Scanner;
use crate::sync::lock;
use crate::wire::{Frames, Side};

/// How often a proxy that is not asleep looks for an approval, an edited policy or a server that has exited.
const TICK: Duration = Duration::from_millis(200);
/// How long answers are still delivered after the client has closed its end.
const DRAIN: Duration = Duration::from_secs(30);
/// How long to wait for output that a process outside the server's tree may be holding open, and
/// for the client to take its last lines once the proxy has been told to end.
const LINGER: Duration = Duration::from_millis(150);

struct Supervisor<'a> {
    address: Address<'a>,
    relay: Arc<Relay>,
    events: Arc<Events>,
    scanner: Arc<Scanner>,
    stderr: Stderr,
    server_log: Option<ServerLog>,
    stdin: Stream,
    /// When the client was first seen to have closed its end.
    hung_up: Option<Instant>,
}

/// Guards a server over this process's stdin and stdout until either side ends. Returns the
/// server's exit code.
pub fn run(config: ProxyConfig<'_>) -> Result<i32, StartError> {
    let (address, stderr) = (config.address, Stderr::default());
    let scanner = Arc::new(address.scanner()?);
    let relay = Arc::new(Relay::new(
        config.into_session(Arc::clone(&scanner), stderr.clone()),
    ));
    let events = Events::new();
    let supervised = Stream::of(io::stdin())
        .map_err(StartError::from)
        .and_then(|stdin| {
            Supervisor {
                address,
                relay: Arc::clone(&relay),
                events: Arc::clone(&events),
                scanner,
                stderr: stderr.clone(),
                server_log: None,
                stdin,
                hung_up: None,
            }
            .supervise()
        });
    let receipts = relay.with(|session, _| {
        let stores = session.stores();
        (!stores.jobs.is_busy(Lane::Receipts)).then(|| Arc::clone(&stores.receipts))
    });
    if let Some(receipts) = receipts {
        // Taken out, so that the session is not kept waiting while the file is signed and synced.
        let mut log = std::mem::replace(
            &mut *lock(&receipts),
            crate::receipt::Log::new(address.state),
        );
        log.close(now_ms());
    }
    stderr.close();
    events.finished.store(true, Relaxed);
    supervised
}

impl Supervisor<'_> {
    fn supervise(mut self) -> Result<i32, StartError> {
        let mut stdout = Stream::of(io::stdout())?;
        self.relay
            .to(Side::Client)
            .connect(Box::new(move |line| stdout.write_all(line)));
        self.events.listen_for_signals()?;
        let mut upstream = self.start_server()?;
        self.listen_to_client()?;
        loop {
            self.serve(&mut upstream);
            let died = self.events.server_ended.load(Relaxed) || upstream.has_exited();
            let restarts =
                died && self.relay.with(|session, _| session.died_on_probe()) && !self.is_urgent();
            let hints = upstream.hints();
            let code = self.stop_server(upstream);
            self.server_log
                .take()
                .into_iter()
                .for_each(ServerLog::finish);
            if restarts {
                self.events.server_ended.store(false, Relaxed);
                upstream = self.start_server()?;
                self.relay
                    .with(|session, out| session.server_restarted(out));
                continue;
            }
            if let Some(hints) = hints.filter(|_| died && code != 0) {
                self.relay
                    .with(|session, _| session.stores().note(&hints.in_general()));
            }
            self.verbose(&format!("the server has ended, with code {code}"));
            // A last reply may be waiting for a store, and so may the receipts of the refusals.
            self.wait_for_stores();
            self.relay.with(|session, out| session.server_ended(out));
            self.wait_for_stores();
            self.wait_for_client(|supervisor| supervisor.relay.to(Side::Client).is_flushed());
            return Ok(code);
        }
    }

    fn start_server(&mut self) -> Result<Upstream, StartError> {
        let (relay, events) = (Arc::clone(&self.relay), Arc::clone(&self.events));
        let (mut upstream, sink) = Upstream::start(self.address, move |arrival| match arrival {
            Arrival::Frame(frame) => events.during(|| relay.carry(Side::Server, frame)),
            Arrival::TransportError(line) => {
                relay.with(|session, out| session.receive_transport_error(line, out))
            }
            Arrival::Note(text) => relay.with(|session, _| session.stores().note(text)),
            Arrival::Ended => events.raise(&events.server_ended),
        })?;
        self.relay.to(Side::Server).connect(sink);
        let (scanner, hints) = (Arc::clone(&self.scanner), upstream.hints());
        let start_log = |pipe| ServerLog::start(pipe, scanner, hints, self.stderr.clone());
        self.server_log = upstream.take_stderr().map(start_log).transpose()?;
        Ok(upstream)
    }

    /// The thread is never joined: nothing can interrupt its read.
    fn listen_to_client(&self) -> io::Result<()> {
        let (relay, events) = (Arc::clone(&self.relay), Arc::clone(&self.events));
        let mut frames = Frames::new(
            Stream::of(io::stdin())?,
            self.address.args.options.message_limit(),
        );
        let listener = thread::Builder::new().spawn(move || {
            while let Some(frame) = frames.next_frame() {
                events.during(|| relay.carry(Side::Client, frame));
            }
            events.raise(&events.client_ended);
        });
        listener.map(drop)
    }

    /// Returns when there is no more reason to keep the server.
    fn serve(&mut self, upstream: &mut Upstream) {
        let (mut ticked, mut alarm) = (Instant::now(), None);
        loop {
            let client_ended = self.events.client_ended.load(Relaxed);
            match alarm.take() {
                _ if client_ended => thread::park_timeout(POLL),
                Some(_alarm) => thread::park(),
                None => thread::park_timeout(TICK.saturating_sub(ticked.elapsed())),
            }
            if ticked.elapsed() >= TICK {
                // A machine that was asleep has not kept the server waiting.
                let elapsed = std::mem::replace(&mut ticked, Instant::now()).elapsed();
                alarm = self.tick(elapsed.min(2 * TICK));
            }
            if self.events.server_ended.load(Relaxed)
                || upstream.has_exited()
                || self.has_lost_client()
            {
                return;
            }
            let is_done = client_ended
                && self.relay.with(|session, out| {
                    session.client_ended(out);
                    !session.owes_answers()
                });
            if is_done {
                return self.verbose("the client has closed stdin");
            }
        }
    }

    /// Takes up changes to the files. Returns an alarm if only that, or a line, can bring more work.
    fn tick(&self, elapsed: Duration) -> Option<Alarm> {
        let were_quiet = self.events.were_quiet();
        let alarm = self.relay.with(|session, out| {
            // It is set before the files are looked at, so that no change falls between the two.
            let alarm = were_quiet.then(|| Alarm::set(session.stores().ticked_files()));
            session.tick(elapsed.as_millis() as u64, out);
            alarm.flatten().filter(|_| !session.needs_ticks())
        });
        alarm.filter(|_| {
            [Side::Client, Side::Server]
                .iter()
                .all(|side| self.relay.to(*side).is_flushed())
        })
    }

    /// Ends the server, and delivers the last of its output.
    fn stop_server(&mut self, upstream: Upstream) -> i32 {
        let (code, is_reading) =
            upstream.stop(|| self.relay.to(Side::Server).close(), || self.is_urgent());
        let Some(is_reading) = is_reading else {
            return code;
        };
        let mut last_busy = Instant::now();
        self.wait_for_client(|supervisor| {
            if !is_reading.load(Relaxed) || !supervisor.relay.to(Side::Client).is_flushed() {
                last_busy = Instant::now();
            }
            supervisor.events.server_ended.load(Relaxed) || last_busy.elapsed() > 10 * LINGER
        });
        code
    }

    fn wait_for_stores(&mut self) {
        self.wait_for_client(|this| !this.relay.with(|session, _| session.waits_for_stores()));
    }

    /// Waits for `is_done` for as long as the client may still be reading, however slowly.
    fn wait_for_client(&mut self, mut is_done: impl FnMut(&Self) -> bool) {
        let started = Instant::now();
        while !is_done(self) && (!self.has_lost_client() || started.elapsed() < LINGER) {
            thread::park_timeout(POLL);
        }
    }

    fn has_lost_client(&mut self) -> bool {
        // The thread that reads stdin can be stuck behind a client that has stopped reading.
        if self.hung_up.is_none()
            && (self.events.client_ended.load(Relaxed) || self.stdin.has_hung_up())
        {
            self.hung_up = Some(Instant::now());
        }
        self.is_urgent()
            || self.relay.to(Side::Client).is_broken()
            || self.hung_up.is_some_and(|at| at.elapsed() > DRAIN)
    }

    fn is_urgent(&self) -> bool {
        self.events.signalled.load(Relaxed)
    }

    fn verbose(&self, text: &str) {
        if self.address.args.options.verbose {
            self.relay.with(|session, _| session.stores().note(text));
        }
    }
}
