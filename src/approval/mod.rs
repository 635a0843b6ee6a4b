//! What a person has agreed to: server identity, captures, pins and allowances.

mod allowances;
mod flags;
mod identity;
mod listing;
mod masking;
mod pins;
mod project;
mod review;
mod store;

pub use allowances::{Allowances, WithheldValue};
pub use flags::flags;
pub use identity::{Server, Target, is_server_id};
pub use listing::{Listing, ListingError, Tool, canonical_json};
pub use masking::masked;
pub use pins::Pins;
pub use review::{Review, Verdict};
pub use store::{Capture, PinWatch, Status, Store};
