//! The runtime that wrapped entries launch.

mod gateway;
mod ledger;
mod log;
mod outbox;
mod probe;
mod process;
mod refusal;
mod relay;
mod session;
mod stdio;
mod supervisor;
mod upstream;

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::commands::Commands;
use crate::wire::Side;
pub use gateway::{Gateway, GatewayError};
pub use probe::{Offer, ProbeError, probe};
#[cfg(fuzzing)]
pub use session::harness::check_lines;
pub use supervisor::{ProxyConfig, run};
pub use upstream::StartError;

/// A thread that has panicked must not keep the others from ending the server in good order.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
