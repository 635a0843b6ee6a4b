//! Writes lines to one side, in order.
//!
//! The thread that relays towards a side writes to it directly, and blocks when that side does not
//! read, which is the back-pressure that a direct connection has. Any other thread only queues. If
//! it blocked, it would stop reading from the very side that it is waiting for.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use crate::launch::Sink;
use crate::sync::lock;

#[derive(Clone, Default)]
pub struct Outbox(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// Whoever holds this writes the queue first, which keeps the lines in order.
    sink: Mutex<Option<Sink>>,
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    /// `None` closes the sink.
    lines: VecDeque<Option<Vec<u8>>>,
    /// The bytes that are queued or being written from the queue.
    backlog: usize,
    has_thread: bool,
    is_broken: bool,
}

impl Outbox {
    /// What was queued for an earlier sink, its closing included, is not for this one.
    pub fn connect(&self, sink: Sink) {
        let (mut current, mut queue) = (lock(&self.0.sink), lock(&self.0.queue));
        *queue = Queue {
            has_thread: queue.has_thread,
            ..Queue::default()
        };
        *current = Some(sink);
    }

    /// Writes `line`, after whatever is queued, and blocks until it is taken.
    pub fn write(&self, line: &[u8]) {
        let mut sink = lock(&self.0.sink);
        self.drain(&mut sink);
        self.put(&mut sink, line);
    }

    /// Queues `line`, and never blocks.
    pub fn post(&self, line: Vec<u8>) {
        self.enqueue(Some(line));
    }

    /// Closes the side's input once what is queued has been written.
    pub fn close(&self) {
        self.enqueue(None);
    }

    /// Blocks while more than `limit` bytes are queued, so that the queue cannot grow for ever.
    pub fn wait_for_room(&self, limit: usize) {
        drop(
            self.0
                .changed
                .wait_while(lock(&self.0.queue), |queue| queue.backlog > limit),
        );
    }

    pub fn is_flushed(&self) -> bool {
        lock(&self.0.queue).backlog == 0 && self.0.sink.try_lock().is_ok()
    }

    /// Whether a write has failed, which means that the side has gone.
    pub fn is_broken(&self) -> bool {
        lock(&self.0.queue).is_broken
    }

    fn enqueue(&self, line: Option<Vec<u8>>) {
        let mut queue = lock(&self.0.queue);
        queue.backlog += line.as_ref().map_or(0, Vec::len);
        queue.lines.push_back(line);
        if !queue.has_thread {
            let outbox = self.clone();
            queue.has_thread = std::thread::Builder::new()
                .spawn(move || outbox.serve_queue())
                .is_ok();
        }
        self.0.changed.notify_all();
    }

    fn serve_queue(&self) {
        loop {
            drop(
                self.0
                    .changed
                    .wait_while(lock(&self.0.queue), |queue| queue.lines.is_empty())
                    .unwrap_or_else(PoisonError::into_inner),
            );
            self.drain(&mut lock(&self.0.sink));
        }
    }

    fn drain(&self, sink: &mut Option<Sink>) {
        loop {
            let next = lock(&self.0.queue).lines.pop_front();
            match next {
                None => return,
                Some(None) => *sink = None,
                Some(Some(line)) => {
                    self.put(sink, &line);
                    lock(&self.0.queue).backlog -= line.len();
                    self.0.changed.notify_all();
                }
            }
        }
    }

    fn put(&self, sink: &mut Option<Sink>, line: &[u8]) {
        if sink.as_mut().is_some_and(|write| write(line).is_err()) {
            *sink = None;
            lock(&self.0.queue).is_broken = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closing_one_sink_does_not_close_the_next() {
        for _ in 0..50 {
            let (outbox, (sender, lines)) = (Outbox::default(), std::sync::mpsc::channel());
            outbox.close();
            outbox.connect(Box::new(move |line| {
                sender.send(line.to_vec()).map_err(std::io::Error::other)
            }));
            outbox.write(b"hello");
            assert_eq!(lines.try_recv().unwrap(), b"hello");
        }
    }
}
