//! The running proxy: the wire, credentials, load and endings.

mod credentials;
#[cfg(unix)]
mod endings;
#[cfg(target_os = "linux")]
mod idle;
mod launch;
mod load;
mod masking;
#[cfg(unix)]
mod sdk;
mod waiting;
mod wire;
