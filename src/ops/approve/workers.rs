//! Works on several servers at once, and reports progress on the calling thread.

use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use crate::launch::packages::Report;
use crate::sync::lock;

/// How many servers start at once. Most are Node or Python, and slow each other down.
const AT_ONCE: usize = 4;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// What happens while servers are installed and probed. Each is known by its place in the list.
pub enum Progress {
    Waiting(Duration),
    /// The text can quote an installer. Mask it before showing it.
    Step(usize, String),
    Finished(usize),
}

/// The result of `work` for each of `jobs`, in their order.
pub fn in_parallel<J: Sync, T: Send>(
    jobs: &[J],
    work: impl Fn(&J, Report<'_>) -> T + Sync,
    mut report: impl FnMut(Progress),
) -> Vec<T> {
    let (queue, results) = (Mutex::new(jobs.iter().enumerate()), Mutex::new(Vec::new()));
    let (sender, events) = channel();
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            let (sender, next) = (sender.clone(), || lock(&queue).next());
            let (work, results) = (&work, &results);
            scope.spawn(move || {
                while let Some((at, job)) = next() {
                    let result = work(job, &|step| {
                        _ = sender.send(Progress::Step(at, step.to_owned()))
                    });
                    lock(results).push((at, result));
                    _ = sender.send(Progress::Finished(at));
                }
            });
        }
        drop(sender);
        let started = Instant::now();
        loop {
            match events.recv_timeout(PROGRESS_INTERVAL) {
                Ok(progress) => report(progress),
                Err(RecvTimeoutError::Timeout) => report(Progress::Waiting(started.elapsed())),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    });
    let mut results = std::mem::take(&mut *lock(&results));
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}
