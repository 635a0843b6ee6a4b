//! Starts a server, for the proxy and for the probe that `approve` runs.

mod address;
pub mod confine;
mod known;
mod package;
pub mod packages;
mod probe;
mod probe_run;
mod process;
mod spec;
mod upstream;

pub use address::Address;
pub use package::file_tools;
pub use probe::{Offers, probe};
pub use probe_run::ProbeError;
pub use spec::LaunchSpec;
pub use upstream::{Arrival, POLL, Sink, StartError, Upstream};
