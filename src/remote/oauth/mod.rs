//! Signing in to a server with OAuth. A client that speaks stdio does not do it, so we are the
//! OAuth client: `login` obtains the tokens, and every proxy of that server uses and renews them.
//!
//! Discovery, PKCE and the checks of issuer and resource are `rmcp`'s. This module
//! supplies what it leaves open: registration, storage, the HTTP client and the listener for the browser's redirect.

mod callback;
mod challenge;
mod error;
mod grant;
mod login;
mod lookup;
mod network;
mod registration;
mod store;
mod token_manager;
mod token_response;

pub(super) use challenge::Challenge;
pub(crate) use login::{LoginOptions, LogoutOutcome, log_in, log_out};
pub(crate) use lookup::{Lookup, LookupError};
pub(crate) use store::{Account, login_id, move_sign_ins, plain_sign_ins, scrub_sign_ins};
pub(super) use token_manager::TokenManager;
