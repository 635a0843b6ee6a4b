//! File work that can wait for a lock or for the disk. A store asks for it while the session is
//! locked, and the relay does it afterwards, on another thread.

use std::fmt::Display;
use std::task::Poll;

/// Each lane runs one job at a time, and none waits for another.
#[derive(Clone, Copy)]
pub enum Lane {
    Captures,
    Allowances,
    RateWindows,
    Receipts,
}

pub struct Job {
    pub lane: Lane,
    pub work: Box<dyn FnOnce() -> Result<(), String> + Send>,
}

#[derive(Default)]
pub struct Jobs {
    unstarted: Vec<Job>,
    lanes: [State; Lane::Receipts as usize + 1],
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

    pub fn is_busy(&self, lane: Lane) -> bool {
        matches!(self.lanes[lane as usize], State::Busy)
    }

    pub fn take_unstarted(&mut self) -> Vec<Job> {
        std::mem::take(&mut self.unstarted)
    }

    pub fn finish(&mut self, lane: Lane, result: Result<(), String>) {
        self.lanes[lane as usize] = result.map_or_else(State::Failed, |()| State::Idle);
    }

    /// Lets the next message try again.
    pub fn forget_failure(&mut self, lane: Lane) {
        if let State::Failed(_) = self.lanes[lane as usize] {
            self.lanes[lane as usize] = State::Idle;
        }
    }
}
