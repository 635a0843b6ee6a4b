//! File work that can wait for a lock or for the disk. A store asks for it while the session is
//! locked, and the relay does it afterwards, on another thread.

use std::fmt::Display;
use std::task::Poll;

/// Each lane runs one job at a time, and none waits for another.
#[derive(Clone, Copy)]
pub enum Lane {
    Captures,
    Allowances,
    Confirmations,
    RateWindows,
    Receipts,
}

pub struct Job {
    pub lane: Lane,
    pub work: Box<dyn FnOnce() -> Result<(), String> + Send>,
}

const LANES: usize = Lane::Receipts as usize + 1;
/// Another process can undo a write, so it is worth repeating a few times.
const MAX_REPEATS: u32 = 8;

#[derive(Default)]
pub struct Jobs {
    unstarted: Vec<Job>,
    lanes: [State; LANES],
    /// The key of each lane's last write, and how many writes in a row have had it.
    last_writes: [(String, u32); LANES],
}

#[derive(Default)]
enum State {
    #[default]
    Idle,
    Busy,
    Failed(String),
}

impl Jobs {
    /// Asks for `work` to be done, and is pending. While the failure of the lane's last job is
    /// being told to the messages that waited for it, this gives that failure instead.
    pub fn run<E: Display>(
        &mut self,
        lane: Lane,
        work: impl FnOnce() -> Result<(), E> + Send + 'static,
    ) -> Poll<String> {
        match &self.lanes[lane as usize] {
            State::Failed(error) => return Poll::Ready(error.clone()),
            State::Busy => {}
            State::Idle => {
                self.lanes[lane as usize] = State::Busy;
                let work = Box::new(|| work().map_err(|error| error.to_string()));
                self.unstarted.push(Job { lane, work });
            }
        }
        Poll::Pending
    }

    /// The same for a write, whose effect the caller looks for when it tries again. If `key`, which
    /// stands for what is written, comes back time after time, that fails instead of going on for ever.
    pub fn write<E: Display>(
        &mut self,
        lane: Lane,
        key: String,
        work: impl FnOnce() -> Result<(), E> + Send + 'static,
    ) -> Poll<String> {
        if let State::Idle = self.lanes[lane as usize] {
            let (last, times) = &mut self.last_writes[lane as usize];
            *times = if std::mem::replace(last, key.clone()) == key {
                *times + 1
            } else {
                1
            };
            if *times > MAX_REPEATS {
                return Poll::Ready(
                    "what was written to the state folder cannot be read back".to_owned(),
                );
            }
        }
        self.run(lane, work)
    }

    pub fn is_busy(&self, lane: Lane) -> bool {
        matches!(self.lanes[lane as usize], State::Busy)
    }

    pub fn take_unstarted(&mut self) -> Vec<Job> {
        std::mem::take(&mut self.unstarted)
    }

    pub fn finish(&mut self, lane: Lane, result: Result<(), String>) {
        self.lanes[lane as usize] = result.map_or_else(State::Failed, |()| State::Idle);
    }

    /// Ends the round that followed a job, and lets the next message try afresh.
    pub fn forget_failure(&mut self, lane: Lane) {
        if !self.is_busy(lane) {
            self.last_writes[lane as usize].1 = 0;
            self.lanes[lane as usize] = State::Idle;
        }
    }
}
