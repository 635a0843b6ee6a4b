//! The checks that a message must pass, and the pipeline that runs them in order.
//!
//! A check looks at one message and returns a verdict. It sends nothing, opens no file and knows
//! nothing of the session. What it needs from outside, it asks of the traits in `stores`.

mod check;
mod confirmation;
mod credentials;
mod file_tools;
mod findings;
mod gate;
mod hidden_tools;
mod masked_values;
mod masking;
mod memory;
mod output_schemas;
mod page;
mod pipeline;
mod placeholder;
mod placeholders;
mod policy_rules;
mod rate_limit;
mod receipt;
mod refusal;
mod request;
mod restore;
mod settings;
mod stores;
#[cfg(test)]
mod testing;
mod tokens;

pub use check::Need;
pub use file_tools::FileTools;
pub use memory::MemoryStores;
pub use page::redacted_page;
pub use pipeline::{Outcome, Pipeline};
pub use placeholder::is_in_json as has_placeholder;
pub use refusal::{Reason, Refusal};
pub use request::{OwnRequest, Request, RequestKind};
pub use restore::{RestoreError, Restorer};
pub use settings::Settings;
pub use stores::{
    Allowances, Captures, Confirmations, Decision, ItemEvent, Packages, RateCounter, Receipts,
    Stores, Watches,
};
