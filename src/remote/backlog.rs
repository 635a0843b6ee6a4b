//! Bounds the memory of the messages that wait for the server.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;

const MAX_BYTES: usize = 32 << 20;
/// About what a message's task takes. Counting it also bounds the number of small messages.
const OVERHEAD: usize = 8 << 10;

/// The bytes of the messages that are still held.
#[derive(Default)]
pub struct Backlog(Arc<AtomicUsize>);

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
        (self.0.try_update(Ordering::Relaxed, Ordering::Relaxed, add)).ok()?;
        let total = self.0.clone();
        Some(Bytes::from_owner(Counted { message, total }))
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
