//! The encrypted store of secrets, and the references to them that stand in configs.
//!
//! The store is one file in the state root. Its key is in the system's keychain, or in a private
//! file. The same key encrypts sign-ins, and the backups of configs that hold a secret.

pub mod backups;
mod binding;
mod command;
mod contents;
pub mod documents;
mod error;
mod key;
mod keychain;
pub mod reference;
mod resolve;
mod store;

pub use binding::{Binding, Word};
pub use command::{ValueCommand, read_value};
pub use contents::{Contents, Grant, Quoting, Source};
pub use error::SecretError;
pub use key::KeyPlace;
pub use reference::has_reference;
pub use resolve::{Values, references_of, resolve};
pub use store::Store;
