//! The cookies of one server. They live in memory, for as long as the proxy runs.
//!
//! The jar is `reqwest`'s, and it serves a client that talks to one origin only. Left to itself it
//! would send nothing once the user has a `Cookie` header, so the two are joined here.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use http::HeaderValue;
use reqwest::cookie::{CookieStore, Jar};
use url::Url;

use super::secrets::{DISTINCTIVE_LENGTH, Secrets};
use crate::proxy_args::is_credential_header;

/// How many different cookies a server may set. RFC 6265 asks a client for 50.
const MAX_NAMES: usize = 180;
/// Host names, UUIDs and words have no run of letters and digits this long.
const RANDOM_RUN: usize = 20;

pub struct Cookies {
    jar: Jar,
    /// The `name=value` pairs of the user's own `Cookie` headers.
    given: Vec<String>,
    names: Mutex<BTreeSet<String>>,
    secrets: Arc<Secrets>,
}

impl Cookies {
    /// Each cookie that may be a credential is added to `secrets`.
    pub fn new<'a>(
        given: impl IntoIterator<Item = &'a HeaderValue>,
        secrets: Arc<Secrets>,
    ) -> Cookies {
        let cookies = Cookies {
            jar: Jar::default(),
            given: given.into_iter().flat_map(split).collect(),
            names: Mutex::default(),
            secrets,
        };
        cookies
            .given
            .iter()
            .for_each(|pair| cookies.track(pair, false));
        cookies
    }

    /// A cookie that only names a backend or a workspace is not tracked, since results name those too.
    fn track(&self, pair: &str, is_http_only: bool) {
        let (name, value) = name_and_value(pair);
        let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
        let may_be_secret =
            is_http_only || is_credential_header(name) || runs.any(|run| run.len() >= RANDOM_RUN);
        if may_be_secret && value.len() >= DISTINCTIVE_LENGTH {
            self.secrets.update(&format!("cookie {name}"), value);
        }
    }
}

impl CookieStore for Cookies {
    fn set_cookies(&self, headers: &mut dyn Iterator<Item = &HeaderValue>, url: &Url) {
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        for header in headers {
            let parts = split(header);
            let Some(pair) = parts.first() else { continue };
            let name = name_and_value(pair).0;
            if names.len() < MAX_NAMES || names.contains(name) {
                names.insert(name.to_owned());
                self.track(
                    pair,
                    parts
                        .iter()
                        .any(|part| part.eq_ignore_ascii_case("HttpOnly")),
                );
                self.jar.set_cookies(&mut std::iter::once(header), url);
            }
        }
    }

    /// A cookie that the server has set replaces the user's of the same name.
    fn cookies(&self, url: &Url) -> Option<HeaderValue> {
        let set = self
            .jar
            .cookies(url)
            .as_ref()
            .map(split)
            .unwrap_or_default();
        let is_replaced = |pair: &str| {
            set.iter()
                .any(|new| name_and_value(new).0 == name_and_value(pair).0)
        };
        let given = self.given.iter().filter(|pair| !is_replaced(pair));
        let pairs: Vec<&str> = given.chain(&set).map(String::as_str).collect();
        let mut header = HeaderValue::try_from(pairs.join("; ")).ok()?;
        header.set_sensitive(true);
        (!pairs.is_empty()).then_some(header)
    }
}

fn split(header: &HeaderValue) -> Vec<String> {
    let text = String::from_utf8_lossy(header.as_bytes());
    let parts = text
        .split(';')
        .map(str::trim)
        .filter(|part| !part.is_empty());
    parts.map(str::to_owned).collect()
}

fn name_and_value(pair: &str) -> (&str, &str) {
    let (name, value) = pair.split_once('=').unwrap_or(("", pair));
    (name.trim(), value.trim().trim_matches('"'))
}
