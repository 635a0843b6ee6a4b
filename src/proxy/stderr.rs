//! The proxy's lines on stderr. A thread of their own writes them, in batches, so that a call pays
//! for no system call and a client that never reads stderr stalls nothing.

use std::io::Write;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::stdio::Stream;
use crate::sync::lock;

/// Past this many unwritten bytes, lines are counted instead of kept.
const BACKLOG: usize = 1 << 20;
/// A pipe keeps a write of up to this size whole, so the server's own output cannot split our lines.
const WHOLE_WRITE: usize = 4096;
const BATCH_INTERVAL: Duration = Duration::from_millis(5);
/// How long an ending proxy waits for a reader of stderr.
const LAST_CHANCE: Duration = Duration::from_millis(200);

#[derive(Clone, Default)]
pub struct Stderr(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    lines: Vec<u8>,
    dropped: u64,
    writer: Writer,
    is_closing: bool,
}

#[derive(Default, PartialEq)]
enum Writer {
    #[default]
    NotStarted,
    Idle,
    Busy,
}

impl Stderr {
    /// Has `write` add whole lines.
    pub fn append(&self, write: impl FnOnce(&mut Vec<u8>)) {
        let mut state = lock(&self.0.0);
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
            if let dropped @ 1.. = std::mem::take(&mut waiting.dropped) {
                _ = writeln!(
                    batch,
                    "[sunglasses] {dropped} lines were left out here, because stderr was not being read"
                );
            }
            drop(waiting);

            let mut rest = batch.as_slice();
            while !rest.is_empty() {
                let mut pause = Duration::from_micros(200);
                while stderr.is_backed_up() && !self.pause(pause) {
                    pause = LAST_CHANCE.min(pause * 2);
                }
                let window = &rest[..rest.len().min(WHOLE_WRITE)];
                let (lines, after) =
                    rest.split_at(memchr::memrchr(b'\n', window).map_or(window.len(), |at| at + 1));
                _ = stderr.write_all(lines);
                rest = after;
            }
            batch.clear();
            self.pause(BATCH_INTERVAL);
        }
    }

    /// Sleeps unless the proxy is ending, and says whether it is.
    fn pause(&self, time: Duration) -> bool {
        let waited = self
            .0
            .1
            .wait_timeout_while(lock(&self.0.0), time, |state| !state.is_closing);
        waited.unwrap_or_else(PoisonError::into_inner).0.is_closing
    }
}
