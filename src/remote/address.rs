//! Reads the addresses of servers, and masks the keys in them.

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::error::RemoteError;
use crate::proxy_args::HttpOptions;
use crate::scan::Scanner;

/// What stands in the place of a key.
pub const MASKED: &str = "[REDACTED]";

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

/// An address as it may be shown and stored: without user info, and without the keys in its path
/// and query. Two servers can look the same in this form.
pub fn masked(address: &str, scanner: &Scanner) -> String {
    let mask = |text: &str| scanner.mask_command(&[text.to_owned()]).concat();
    let Ok(mut url) = Url::parse(address) else {
        return mask(address);
    };
    url.set_fragment(None);
    let bare = without_user_info(url.clone());
    match bare == url {
        true => mask(bare.as_str()),
        false => mask(bare.as_str()).replacen("://", &format!("://{MASKED}@"), 1),
    }
}

/// The parts of an address that [`masked`] hides, as they are written and percent-decoded.
pub fn keys_in(url: &Url, scanner: &Scanner) -> Vec<String> {
    let shown = masked(url.as_str(), scanner);
    let parts = url[url::Position::BeforePath..].split(['/', '?', '&', '=', ';']);
    (parts.filter(|part| !shown.contains(part)))
        .chain([url.password().unwrap_or(url.username())])
        .flat_map(|part| {
            [
                part.to_owned(),
                percent_decode_str(part).decode_utf8_lossy().into_owned(),
            ]
        })
        .collect()
}

pub fn without_user_info(mut url: Url) -> Url {
    // Neither can fail for an address that has a host.
    let _ = (url.set_username(""), url.set_password(None));
    url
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
