//! The errors of `login` and `logout`.

use std::io;
use std::net::SocketAddr;

use crate::remote::error::RemoteError;
use crate::secrets::SecretError;
use crate::state::StateError;

/// Why signing in or out failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LoginError {
    #[error(transparent)]
    Remote(#[from] RemoteError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Secrets(#[from] SecretError),
    #[error("{0}")]
    Network(String),
    #[error("{0} does not ask for a sign-in, and names no authorization server")]
    NotOffered(String),
    #[error(
        "{0} does not let clients register themselves; register one there, and give its id with --client-id"
    )]
    NoRegistration(String),
    #[error(
        "the server now signs in through {now}, but this client id belongs to {before}; if you expect that, log out and then in"
    )]
    IssuerChanged { before: String, now: String },
    #[error(
        "{0} does not declare PKCE with S256, without which a stolen code could be used, and MCP forbids signing in; ask its operator to list S256 in code_challenge_methods_supported, or give the proxy a token with --bearer-env"
    )]
    NoPkce(String),
    #[error(
        "the authorization server would not register a client: {0}; if it takes only clients that it knows, give --client-id"
    )]
    Registration(String),
    #[error(
        "the address of {0} holds a key, which is not stored, and no wrapped entry has it; run login again with the whole address"
    )]
    AddressNeeded(String),
    #[error("--redirect-uri must be on this machine, like http://127.0.0.1:8123/callback")]
    RedirectUri,
    #[error(
        "cannot listen on {address}: {}; free that port, or choose another with --redirect-uri",
        crate::text::cause(source)
    )]
    Listen {
        address: SocketAddr,
        source: io::Error,
    },
    #[error("the authorization server declined: {0}")]
    Declined(String),
    #[error("the browser did not come back within ten minutes; run the command again")]
    TimedOut,
    #[error("{0}; check the server's address and its OAuth settings")]
    Protocol(String),
}
