//! Joins the session to its two sides and to its files.
//!
//! Each side has a thread that reads a line, locks the session, and gets back lines to send and
//! jobs to run. It unlocks the session before it writes to a side or starts a job.

use std::convert::Infallible;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::jobs::{Job, Lane};
use super::outbox::Outbox;
use super::stores::FileStores;
use crate::proxy_args::DEFAULT_MAX_MESSAGE_SIZE;
use crate::session::{Output, Outputs, Part, Session, split};
use crate::sync::lock;
use crate::wire::{Frame, Side};

/// How much may queue for a side that causes answers faster than it reads them. Held messages reach
/// the server through its queue, so that has room for all that can be held.
const BACKLOG: [usize; 2] = [8 << 20, 3 * DEFAULT_MAX_MESSAGE_SIZE];
/// How long a side's next line waits for the jobs of its last one. Most jobs take a few
/// milliseconds, so messages keep their order unless a lock is really stuck.
const JOB_PATIENCE: Duration = Duration::from_millis(200);

pub struct Relay {
    session: Mutex<Session<FileStores>>,
    outboxes: [Outbox; 2],
}

/// Each running job holds one, so that the channel closes when the last has finished.
type Running = Sender<Infallible>;

impl Relay {
    pub fn new(session: Session<FileStores>) -> Relay {
        Relay {
            session: Mutex::new(session),
            outboxes: Default::default(),
        }
    }

    pub fn to(&self, side: Side) -> &Outbox {
        &self.outboxes[side as usize]
    }

    /// Relays one line. Blocks until the other side has taken it.
    pub fn carry(self: &Arc<Self>, from: Side, frame: Frame<'_>) {
        split(frame).for_each(|part| self.carry_part(from, part));
    }

    fn carry_part(self: &Arc<Self>, from: Side, part: Part<'_>) {
        let mut outputs = Vec::new();
        let mut session = lock(&self.session);
        session.receive(from, part, &mut outputs);
        let mut has_posted = false;
        for Output { line, .. } in outputs.extract_if(.., |output| output.to == from) {
            self.to(from).post(line.into_owned());
            has_posted = true;
        }
        let jobs = session.stores().jobs.take_unstarted();
        drop(session);
        for output in outputs {
            self.to(output.to).write(&output.line);
        }
        if !jobs.is_empty() {
            let (running, finished) = channel();
            self.start(jobs, Some(running));
            _ = finished.recv_timeout(JOB_PATIENCE);
        }
        if has_posted {
            self.to(from).wait_for_room(BACKLOG[from as usize]);
        }
    }

    /// Lets `act` use the session, and queues what it sends. Never blocks on either side.
    pub fn with<T>(
        self: &Arc<Self>,
        act: impl FnOnce(&mut Session<FileStores>, &mut Outputs<'_>) -> T,
    ) -> T {
        self.act(None, act)
    }

    fn act<T>(
        self: &Arc<Self>,
        running: Option<Running>,
        act: impl FnOnce(&mut Session<FileStores>, &mut Outputs<'_>) -> T,
    ) -> T {
        let mut outputs = Vec::new();
        let mut session = lock(&self.session);
        let result = act(&mut session, &mut outputs);
        for output in outputs {
            self.to(output.to).post(output.line.into_owned());
        }
        let jobs = session.stores().jobs.take_unstarted();
        drop(session);
        self.start(jobs, running);
        result
    }

    fn start(self: &Arc<Self>, jobs: Vec<Job>, running: Option<Running>) {
        for Job { lane, work } in jobs {
            let (relay, running) = (Arc::clone(self), running.clone());
            let thread =
                std::thread::Builder::new().spawn(move || relay.finish(lane, work(), running));
            if let Err(error) = thread {
                self.finish(
                    lane,
                    Err(format!("no thread could be started: {error}")),
                    None,
                );
            }
        }
    }

    /// Gives a job's result to the messages that waited for it.
    fn finish(self: &Arc<Self>, lane: Lane, result: Result<(), String>, running: Option<Running>) {
        self.act(running, |session, out| {
            session.stores().jobs.finish(lane, result);
            session.resume(out);
            session.stores().jobs.forget_failure(lane);
        });
    }
}
