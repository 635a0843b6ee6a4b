//! Writes to stderr. A thread of its own does that, in batches, so that a call pays for no system
//! call and a client that never reads stderr stalls nothing.

use std::io::Write;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::stdio::Stream;
use crate::sync::lock;

/// Past this many unwritten bytes, lines are counted instead of kept.
const BACKLOG: usize = 1 << 20;
const BATCH_INTERVAL: Duration = Duration::from_millis(5);
/// How long the server's log waits for a reader of stderr, before pieces of it are left out.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long an ending proxy waits for one.
const LAST_CHANCE: Duration = Duration::from_millis(200);

#[derive(Clone, Default)]
pub struct Stderr(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    lines: Vec<u8>,
    dropped: u64,
    writer: Writer,
    is_closing: bool,
    discards: bool,
    /// Whether nothing has been taken for so long that nobody waits for room any more.
    is_stalled: bool,
}

#[derive(Default, PartialEq)]
enum Writer {
    #[default]
    NotStarted,
    Idle,
    Busy,
}

impl Stderr {
    /// One that keeps and writes nothing.
    pub fn discarding() -> Stderr {
        let stderr = Stderr::default();
        lock(&stderr.0.0).discards = true;
        stderr
    }

    /// Has `write` add whole lines.
    pub fn append(&self, write: impl FnOnce(&mut Vec<u8>)) {
        let mut state = lock(&self.0.0);
        if state.discards {
            return;
        }
        if state.lines.len() > BACKLOG {
            state.dropped += 1;
            return;
        }
        write(&mut state.lines);
        match std::mem::replace(&mut state.writer, Writer::Busy) {
            Writer::Busy => {}
            Writer::Idle => self.0.1.notify_all(),
            Writer::NotStarted => {
                let log = self.clone();
                _ = std::thread::Builder::new().spawn(move || {
                    Stream::of(std::io::stderr()).map(|stderr| log.write_batches(stderr))
                });
            }
        }
    }

    /// Adds a piece of the server's log. A client that reads gets all of it, however much there is.
    pub fn append_when_there_is_room(&self, text: &[u8]) {
        let is_crowded = |state: &mut State| state.lines.len() > BACKLOG / 2 && !state.is_stalled;
        let waited = self
            .0
            .1
            .wait_timeout_while(lock(&self.0.0), PATIENCE, is_crowded);
        let (mut state, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        state.is_stalled |= wait.timed_out();
        drop(state);
        self.append(|lines| lines.extend_from_slice(text));
    }

    /// Writes what is left, if anyone takes it soon.
    pub fn close(&self) {
        let mut state = lock(&self.0.0);
        state.is_closing = true;
        self.0.1.notify_all();
        drop(
            self.0
                .1
                .wait_timeout_while(state, LAST_CHANCE, |state| state.writer == Writer::Busy),
        );
    }

    fn write_batches(&self, mut stderr: Stream) {
        let (state, changed) = &*self.0;
        let mut batch = Vec::new();
        loop {
            let mut waiting = lock(state);
            if waiting.lines.is_empty() {
                waiting.writer = Writer::Idle;
                changed.notify_all();
                waiting = changed
                    .wait_while(waiting, |state| state.lines.is_empty())
                    .unwrap_or_else(PoisonError::into_inner);
            }
            std::mem::swap(&mut batch, &mut waiting.lines);
            waiting.is_stalled = false;
            if let dropped @ 1.. = std::mem::take(&mut waiting.dropped) {
                _ = writeln!(
                    batch,
                    "[sunglasses] {dropped} lines were left out here, because stderr was not being read"
                );
            }
            drop(waiting);

            changed.notify_all();
            _ = stderr.write_all(&batch);
            batch.clear();
            self.pause(BATCH_INTERVAL);
        }
    }

    /// Sleeps, unless the proxy is ending.
    fn pause(&self, time: Duration) {
        drop(
            self.0
                .1
                .wait_timeout_while(lock(&self.0.0), time, |state| !state.is_closing),
        );
    }
}
