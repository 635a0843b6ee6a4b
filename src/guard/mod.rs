//! The checks that a message must pass, and the pipeline that runs them in order.
//!
//! A check looks at one message and returns a verdict. It sends nothing, opens no file and knows
//! nothing of the session. What it needs from outside, it asks of the traits in `stores`.

mod check;
mod credentials;
mod gate;
mod hidden_tools;
mod memory;
mod page;
mod pipeline;
mod policy_rules;
mod rate_limit;
mod receipt;
mod refusal;
mod request;
mod settings;
mod stores;
#[cfg(test)]
mod testing;
mod tokens;

pub use check::Need;
pub use memory::MemoryStores;
pub use page::redacted_page;
pub use pipeline::{Outcome, Pipeline};
pub use refusal::{Finding, Reason, Refusal};
pub use request::{Request, RequestKind};
pub use settings::Settings;
pub use stores::{
    Allowances, Captures, Decision, ItemEvent, RateCounter, Receipts, Stores, Watches,
};
