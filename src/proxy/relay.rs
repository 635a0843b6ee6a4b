//! Joins the session to its two sides. Each side has a blocking thread that reads a line, has the
//! session decide, and writes what comes out. The session is never locked while anything blocks.

use std::sync::Mutex;

use super::ledger::Ledger;
use super::outbox::Outbox;
use super::session::{Output, Outputs, Session};
use super::{Side, lock};
use crate::proxy_args::DEFAULT_MAX_MESSAGE_SIZE;
use crate::wire::Frame;

/// How much may queue for a side that causes answers faster than it reads them. What waited for a
/// tool list reaches the server through its queue, so that has room for all that can wait.
const BACKLOG: [usize; 2] = [8 << 20, 3 * DEFAULT_MAX_MESSAGE_SIZE];

pub struct Relay {
    session: Mutex<Session<Ledger>>,
    outboxes: [Outbox; 2],
}

impl Relay {
    pub fn new(session: Session<Ledger>) -> Relay {
        Relay {
            session: Mutex::new(session),
            outboxes: Default::default(),
        }
    }

    pub fn to(&self, side: Side) -> &Outbox {
        &self.outboxes[side as usize]
    }

    /// Relays one line. Blocks until the other side has taken it.
    pub fn carry(&self, from: Side, frame: Frame<'_>) {
        let mut outputs = Vec::new();
        let mut session = lock(&self.session);
        session.receive(from, frame, &mut outputs);
        let mut has_posted = false;
        for Output { line, .. } in outputs.extract_if(.., |output| output.to == from) {
            self.to(from).post(line.into_owned());
            has_posted = true;
        }
        drop(session);
        outputs
            .iter()
            .for_each(|output| self.to(output.to).write(&output.line));
        if has_posted {
            self.to(from).wait_for_room(BACKLOG[from as usize]);
        }
    }

    /// Lets `act` use the session, and queues what it sends. Never blocks on either side.
    pub fn with<T>(&self, act: impl FnOnce(&mut Session<Ledger>, &mut Outputs<'_>) -> T) -> T {
        let mut outputs = Vec::new();
        let mut session = lock(&self.session);
        let result = act(&mut session, &mut outputs);
        outputs
            .into_iter()
            .for_each(|output| self.to(output.to).post(output.line.into_owned()));
        result
    }
}
