//! The mistakes in a remote server's settings that stop the bridge from starting.

use std::io;
use std::path::PathBuf;

use crate::scan::RuleError;

/// Why a remote server cannot be used as it is configured. None of these shows a secret.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RemoteError {
    #[error("the server's address is not a URL ({0}); write it like https://example.com/mcp")]
    Url(url::ParseError),
    #[error("the server's address must start with https:// or http://")]
    Scheme,
    #[error(
        "{0} is plain http to another machine, which anyone on the way can read; use https, or add --allow-http"
    )]
    PlainHttp(String),
    #[error("a name given to --header-env is not a header's name; write it like X-Api-Key=MY_KEY")]
    HeaderName,
    #[error("{variable}, which should hold {purpose}, is not set; set it in the entry's env")]
    Unset {
        variable: String,
        purpose: &'static str,
    },
    #[error("{0} holds a line break or a control character, which a header cannot; correct it")]
    HeaderValue(String),
    #[error("{0} is not the http or https address of a proxy; correct it or unset it")]
    Proxy(String),
    #[error("cannot use {}: {cause}; it must be a PEM file of certificates", path.display())]
    Authorities { path: PathBuf, cause: String },
    #[error("cannot set up TLS: {0}; install the system's CA certificates, or give --ca-file")]
    Tls(String),
    #[cfg(not(feature = "tls"))]
    #[error("this build cannot reach remote servers; build it with the `tls` feature")]
    NoTls,
    #[error(transparent)]
    Rules(#[from] RuleError),
    #[error("cannot start the HTTP client: {0}")]
    Runtime(#[from] io::Error),
}
