//! Reads and classifies the addresses of servers.

use url::{Host, Url};

use super::error::RemoteError;
use crate::proxy_args::HttpOptions;

/// Reads a server's address, and refuses one that would send secrets in the clear.
pub fn parse_url(text: &str, options: &HttpOptions) -> Result<Url, RemoteError> {
    let mut url = Url::parse(text).map_err(RemoteError::Url)?;
    url.set_fragment(None);
    match url.scheme() {
        "https" => Ok(url),
        "http" if options.allow_http || is_loopback(&url) => Ok(url),
        "http" => Err(RemoteError::PlainHttp(origin(&url))),
        _ => Err(RemoteError::Scheme),
    }
}

/// The scheme, host and port: the part of an address that never holds a secret.
pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        // Servers print `0.0.0.0` as the address that they listen on, and people copy it.
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}
