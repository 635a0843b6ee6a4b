//! Bounds the memory of the messages that wait for the server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;

const MAX_BYTES: usize = 32 << 20;
/// About what a message's task takes. Counting it also bounds the number of small messages.
const OVERHEAD: usize = 8 << 10;

/// How long a sender waits for room before the server counts as stalled.
const PATIENCE: Duration = Duration::from_secs(5);

/// The bytes of the messages that are still held.
#[derive(Default)]
pub struct Backlog {
    total: Arc<AtomicUsize>,
    /// Whether the last wait for room was in vain.
    is_stalled: AtomicBool,
}

/// A message that counts towards a backlog until it is dropped.
struct Counted {
    message: Bytes,
    total: Arc<AtomicUsize>,
}

impl Backlog {
    /// The same bytes, which count until their last clone is dropped. `None` means that the backlog
    /// is full. One that is not full takes a message of any size.
    pub fn admit(&self, message: Bytes) -> Option<Bytes> {
        let add = |total| (total < MAX_BYTES).then_some(total + message.len() + OVERHEAD);
        (self
            .total
            .try_update(Ordering::Relaxed, Ordering::Relaxed, add))
        .ok()?;
        let total = self.total.clone();
        Some(Bytes::from_owner(Counted { message, total }))
    }

    /// The same, but it waits for room as long as the server keeps making some.
    pub fn wait_to_admit(&self, message: &Bytes) -> Option<Bytes> {
        let (mut since, mut total) = (Instant::now(), usize::MAX);
        loop {
            let admitted = self.admit(message.clone());
            let now = self.total.load(Ordering::Relaxed);
            if std::mem::replace(&mut total, now) > now {
                since = Instant::now();
            }
            let gives_up = self.is_stalled.load(Ordering::Relaxed) || since.elapsed() > PATIENCE;
            if admitted.is_some() || gives_up {
                self.is_stalled.store(admitted.is_none(), Ordering::Relaxed);
                return admitted;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.message
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.total
            .fetch_sub(self.message.len() + OVERHEAD, Ordering::Relaxed);
    }
}
