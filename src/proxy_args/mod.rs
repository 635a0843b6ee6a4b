//! The argument list of a wrapped entry. The installer writes it and the proxy reads it; this is
//! the only place where the two meet.

mod args;
mod launch;
mod option_set;
mod options;

pub use args::{HeaderEnv, ProxyArgs, is_credential_header};
pub use launch::Launch;
pub use option_set::OptionSet;
pub use options::{DEFAULT_MAX_MESSAGE_SIZE, HttpOptions, ProxyOptions};
