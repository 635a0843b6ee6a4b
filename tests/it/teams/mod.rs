//! What a team shares: an administrator's policy, a lock, the check in CI, and exported receipts.

#[cfg(target_os = "linux")]
mod administrator;
#[cfg(unix)]
mod check;
mod export;
#[cfg(unix)]
mod lock;
#[cfg(unix)]
mod team;
