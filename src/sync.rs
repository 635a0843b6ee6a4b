//! Locking among this process's threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning: a thread that has panicked must not keep the others from ending the server.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
