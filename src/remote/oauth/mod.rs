//! Signing in to a server with OAuth. A client that speaks stdio does not do it, so we are the
//! OAuth client: `login` obtains the tokens, and every proxy of that server uses and renews them.
//!
//! Discovery, registration, PKCE and the checks of issuer and resource are `rmcp`'s. This module
//! supplies what it leaves open: storage, the HTTP client and the listener for the browser's redirect.

mod callback;
mod challenge;
mod error;
mod login;
mod lookup;
mod network;
mod store;
mod token_manager;

pub(super) use challenge::Challenge;
pub(crate) use login::{LoginOptions, LogoutOutcome, log_in, log_out};
pub(crate) use lookup::{Lookup, LookupError};
pub(crate) use store::Account;
pub(super) use token_manager::TokenManager;
