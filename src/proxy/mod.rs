//! The runtime that wrapped entries launch: the threads, streams and files around a session.

mod alarm;
mod events;
mod gateway;
mod jobs;
mod one_call;
mod outbox;
mod own_program;
mod receipts;
mod relay;
mod server_log;
mod setup;
mod stderr;
mod stdio;
mod stores;
mod supervisor;

pub use gateway::{Gateway, GatewayError};
pub use one_call::OneCall;
pub use setup::ProxyConfig;
pub use supervisor::run;
