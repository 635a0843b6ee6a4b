//! The way to one server: its address, its headers, proxies, certificates and redirects.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, StatusCode};
use reqwest::{Certificate, Client, NoProxy, Proxy, Response};
use url::{Host, Url};

use super::fault::Fault;
use super::oauth::{Challenge, Keeper};
use super::{RemoteError, Settings};
use crate::proxy_args::{HttpOptions, ProxyArgs};

const CONNECT_TIME: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 5;

pub type Env = BTreeMap<String, String>;

pub struct Endpoint {
    pub url: Url,
    client: Client,
    /// The headers that the user gave, which go to this origin only.
    headers: HeaderMap,
    pub keeper: Rc<Keeper>,
    /// What a fault calls the server: its origin, and any header that it is not getting.
    pub label: String,
}

/// An HTTP request that can be sent more than once.
#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Endpoint {
    pub fn new(settings: &Settings) -> Result<Endpoint, RemoteError> {
        let Settings { wrapper, env, .. } = settings;
        let url = parse_url(wrapper.url.as_deref().unwrap_or_default(), &wrapper.http)?;
        let omitted = (wrapper.headers.iter())
            .filter(|given| value_of(env, &given.variable).is_none())
            .map(|given| {
                format!(
                    " ({} is not set, so it gets no {} header)",
                    shown_variable(&given.variable),
                    given.header
                )
            });
        Ok(Endpoint {
            label: origin(&url) + &omitted.collect::<String>(),
            headers: user_headers(wrapper, env)?,
            client: client(&url, &wrapper.http, env)?,
            keeper: Rc::new(Keeper::new(settings)?),
            url,
        })
    }

    /// Sends `request`, whose address must be on the server's origin, with the user's headers and
    /// the sign-in. A request that is turned away for its token has not run, so it goes once more
    /// if a new token can be had.
    pub async fn send(&self, mut request: Request) -> Result<Response, Fault> {
        let own = std::mem::replace(&mut request.headers, self.headers.clone());
        request.headers.extend(own);
        let has_own_credential =
            request.headers.contains_key(header::AUTHORIZATION) || self.url.password().is_some();
        if has_own_credential {
            return unless_unauthorized(request.send(&self.client).await?);
        }
        let token = self.keeper.token(None).await?;
        let mut response = self.send_with(&mut request, token.as_deref()).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            let renewed = self.keeper.token(token.clone()).await?;
            if renewed.is_some() && renewed != token {
                response = self.send_with(&mut request, renewed.as_deref()).await?;
            }
        }
        if let StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN = response.status() {
            let challenge = Challenge::new(response.headers(), &self.url);
            // Where the entry has a key and the server speaks of no token, the key is what is wrong.
            let wants_token = challenge.header.is_some() || self.headers.is_empty();
            if challenge.wants_more_scope
                || (wants_token && response.status() == StatusCode::UNAUTHORIZED)
            {
                self.keeper.ask_for_login(&challenge)?;
            }
        }
        unless_unauthorized(response)
    }

    async fn send_with(
        &self,
        request: &mut Request,
        token: Option<&str>,
    ) -> Result<Response, Fault> {
        if let Some(value) = token.and_then(|token| secret(&format!("Bearer {token}"))) {
            request.headers.insert(header::AUTHORIZATION, value);
        }
        request.send(&self.client).await
    }
}

/// The body of a 401 is left unread, because servers quote the credential that they turn down.
fn unless_unauthorized(response: Response) -> Result<Response, Fault> {
    match response.status() {
        StatusCode::UNAUTHORIZED => Err(Fault::of_status(&response)),
        _ => Ok(response),
    }
}

impl Request {
    /// Follows redirects only within the origin, so that no header or body goes anywhere else, and
    /// only where the method stays the same.
    pub async fn send(&self, client: &Client) -> Result<Response, Fault> {
        let mut url = self.url.clone();
        for _ in 0..MAX_REDIRECTS {
            let mut request = client
                .request(self.method.clone(), url.clone())
                .headers(self.headers.clone());
            if !self.body.is_empty() {
                request = request.body(self.body.clone());
            }
            let response = request.send().await?;
            let status = response.status();
            let location = response.headers().get(header::LOCATION);
            let Some(target) = location
                .filter(|_| status.is_redirection())
                .and_then(|location| url.join(location.to_str().ok()?).ok())
            else {
                return Ok(response);
            };
            if target.origin() != url.origin() {
                return Err(Fault::Elsewhere);
            }
            if self.method != Method::GET && !matches!(status.as_u16(), 307 | 308) {
                return Ok(response);
            }
            url = target;
        }
        Err(Fault::Unusable("redirected the request too many times"))
    }
}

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
        // Servers print the address that they listen on, and people copy it.
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// A client for `url` with the user's proxies and certificate authorities. It follows no redirect.
pub fn client(url: &Url, options: &HttpOptions, env: &Env) -> Result<Client, RemoteError> {
    install_cryptography()?;
    let mut builder = Client::builder()
        .user_agent(concat!("sunglasses/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIME);
    if let Some(path) = &options.ca_file {
        builder = builder.tls_certs_merge(authorities(path)?);
    }
    // Most clients run on Node, so this is how their users already trust a company's authority.
    // Node carries on when the file is unusable, and so do we.
    if let Some(path) = env.get("NODE_EXTRA_CA_CERTS") {
        builder = builder.tls_certs_merge(authorities(Path::new(path)).unwrap_or_default());
    }
    if is_loopback(url) {
        // A proxy would take "this machine" to mean itself.
        builder = builder.no_proxy();
        // Some systems would ask the network for a name under `localhost`.
        let here = [
            (Ipv4Addr::LOCALHOST, 0).into(),
            (Ipv6Addr::LOCALHOST, 0).into(),
        ];
        builder = builder.resolve_to_addrs(url.domain().unwrap_or_default(), &here);
    } else if let Some(proxy) = proxy(url, env)? {
        builder = builder.proxy(proxy);
    }
    if url.scheme() == "http" && is_loopback(url) {
        // Reading the system's trust store takes time, and fails where there is none.
        builder = builder.tls_certs_only([]);
    }
    builder
        .build()
        .map_err(|error| RemoteError::Tls(super::fault::root_cause(&error)))
}

/// The value of the variable that should hold `purpose`.
pub fn required<'a>(
    env: &'a Env,
    variable: &str,
    purpose: &'static str,
) -> Result<&'a str, RemoteError> {
    value_of(env, variable).ok_or_else(|| RemoteError::Unset {
        variable: shown_variable(variable),
        purpose,
    })
}

/// The value of a variable that is set and not blank. Windows ignores the case of names.
fn value_of<'a>(env: &'a Env, variable: &str) -> Option<&'a str> {
    env.iter()
        .find(|(name, _)| *name == variable || cfg!(windows) && name.eq_ignore_ascii_case(variable))
        .map(|(_, value)| value.trim())
        .filter(|value| !value.is_empty())
}

/// People sometimes give a secret where its variable's name belongs, so only a word that looks like
/// a name is repeated.
fn shown_variable(variable: &str) -> String {
    let usual = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    match variable.chars().all(usual) {
        true => variable.to_owned(),
        false => "the variable".to_owned(),
    }
}

#[cfg(feature = "tls")]
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, which no MCP server requires"
)]
fn install_cryptography() -> Result<(), RemoteError> {
    // This fails only when a provider is already installed, which serves as well.
    let _ = rustls::crypto::ring::default_provider().install_default();
    Ok(())
}

#[cfg(not(feature = "tls"))]
fn install_cryptography() -> Result<(), RemoteError> {
    Err(RemoteError::NoTls)
}

fn authorities(path: &Path) -> Result<Vec<Certificate>, RemoteError> {
    let unusable = |cause: String| RemoteError::Authorities {
        path: path.to_owned(),
        cause,
    };
    let pem = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
    Certificate::from_pem_bundle(super::body::without_bom(&pem))
        .ok()
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| unusable("no certificate can be read from it".to_owned()))
}

fn proxy(url: &Url, env: &Env) -> Result<Option<Proxy>, RemoteError> {
    let lookup = |name: &str| {
        [name.to_owned(), name.to_uppercase()]
            .iter()
            .find_map(|name| {
                env.get_key_value(name)
                    .filter(|(_, value)| !value.is_empty())
            })
    };
    let exceptions = lookup("no_proxy").and_then(|(_, list)| NoProxy::from_string(list));
    let found = lookup(&format!("{}_proxy", url.scheme())).or_else(|| lookup("all_proxy"));
    let Some((name, address)) = found else {
        return Ok(None);
    };
    let proxy = Proxy::all(address.trim()).map_err(|_| RemoteError::Proxy(name.clone()))?;
    Ok(Some(proxy.no_proxy(exceptions)))
}

fn user_headers(wrapper: &ProxyArgs, env: &Env) -> Result<HeaderMap, RemoteError> {
    let checked = |text: &str, variable: &str| {
        secret(text).ok_or_else(|| RemoteError::HeaderValue(variable.to_owned()))
    };
    let mut headers = HeaderMap::new();
    for given in &wrapper.headers {
        let name = HeaderName::try_from(given.header.trim()).or(Err(RemoteError::HeaderName))?;
        // A header without a value is left out, as Codex does; and a body's length is ours to state.
        if let Some(value) = value_of(env, &given.variable)
            && name != header::CONTENT_LENGTH
            && name != header::TRANSFER_ENCODING
        {
            headers.append(name, checked(value, &given.variable)?);
        }
    }
    if let Some(variable) = &wrapper.bearer_env {
        let token = required(env, variable, "the bearer token")?;
        let value = checked(&format!("Bearer {token}"), variable)?;
        headers.insert(header::AUTHORIZATION, value);
    }
    Ok(headers)
}

fn secret(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_bytes(text.as_bytes()).ok()?;
    value.set_sensitive(true);
    Some(value)
}
