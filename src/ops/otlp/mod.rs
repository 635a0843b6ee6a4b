//! Sends receipts to an OpenTelemetry collector as logs, over OTLP.

mod collector;
mod error;
mod export;
mod payload;
mod protobuf;
mod settings;

pub use error::OtlpError;
pub use export::{Exporter, Sent};
