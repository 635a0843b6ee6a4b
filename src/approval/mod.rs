//! What a person has agreed to: which server is which, what it offers, its pins and its allowances.

mod allowances;
mod canonical;
mod captures;
mod confirmations;
mod flags;
mod identity;
mod item;
mod listing;
mod meaning;
mod offer;
mod pauses;
mod pin_files;
mod pins;
mod project;
mod redaction;
mod review;
mod scrub;
mod standing;
mod store;
mod variables;
mod withheld;

pub use allowances::{Allowance, Allowances, EVERY_SERVER};
pub use canonical::canonical_json;
pub use confirmations::{CONFIRMATION_LIFE, UnconfirmedCall};
pub use flags::{Flag, flags};
pub use identity::{Server, Target};
pub use item::{Item, ItemKind};
pub use listing::{Listing, ListingError, parse_items};
pub use offer::Offer;
pub use pauses::Pause;
pub use pins::{Cover, Pins};
pub use review::{Consent, Review};
pub use standing::Status;
pub use store::{Store, Watched};
pub use variables::loads_code;
pub use withheld::{
    FINGERPRINT_DIGITS, FingerprintKey, MAX_DESCRIBED, RecentlyWithheld, WithheldMessage,
    WithheldValue,
};
