//! The bridge to servers that are reached over HTTP, and the sign-in to them.
//!
//! Messages go in and come out as raw JSON. Approval, the credential rules and policy are the
//! business of the session above. The bridge itself does what an HTTP client of the protocol has
//! to: it opens and restores sessions with requests of its own, leaves out tools whose header
//! annotations are invalid, and withholds a message that repeats a credential known only to it.
//!
//! `bridge` runs `dispatcher` on a thread, which a stdio server never needs. The dispatcher gives
//! each message to `session` or `modern`, by its protocol version. Both send through `transport`,
//! which reads the replies, and `endpoint`, which adds the credentials.

mod address;
mod backlog;
mod body;
mod bridge;
mod client;
mod cookies;
mod dispatcher;
mod endpoint;
mod error;
mod event_limit;
mod fault;
mod message;
mod modern;
mod oauth;
mod outlet;
mod param_headers;
mod secrets;
mod session;
mod settings;
mod transport;
mod utf8;

pub(crate) use address::parse_url;
pub(crate) use bridge::Bridge;
pub(crate) use client::{client_builder, runtime};
pub(crate) use error::RemoteError;
pub(crate) use fault::root_cause;
pub(crate) use oauth::{
    Account, LoginOptions, LogoutOutcome, Lookup, LookupError, log_in, log_out, login_id,
    move_sign_ins, plain_sign_ins, scrub_sign_ins,
};
pub(crate) use outlet::Incoming;
pub(crate) use settings::Settings;
