//! Why receipts were not sent.

use std::time::Duration;

use crate::receipt::ReceiptError;
use crate::remote::RemoteError;
use crate::state::StateError;

/// None of these shows a header's value or a URL's query, either of which can be a credential.
#[derive(Debug, thiserror::Error)]
pub enum OtlpError {
    #[error("no collector is named; give --otlp its URL, or set OTEL_EXPORTER_OTLP_ENDPOINT")]
    NoEndpoint,
    #[error("{name} cannot be used: {problem}")]
    Setting { name: String, problem: String },
    #[error("the collector at {collector} did not take the receipts: {cause}")]
    NotTaken {
        collector: String,
        cause: String,
        /// How long the collector asked to be left alone.
        retry_after: Option<Duration>,
    },
    #[error(transparent)]
    Client(#[from] RemoteError),
    #[error(transparent)]
    Receipts(#[from] ReceiptError),
    #[error(transparent)]
    State(#[from] StateError),
}
