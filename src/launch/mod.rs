//! Starts a server, for the proxy and for the probe that `approve` runs.

mod address;
mod probe;
mod probe_run;
mod process;
mod spec;
mod upstream;

pub use address::Address;
pub use probe::{Offers, probe};
pub use probe_run::ProbeError;
pub use upstream::{Arrival, POLL, Sink, StartError, Upstream};
