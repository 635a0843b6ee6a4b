//! Builds the HTTP client, with the user's proxies and certificate authorities, and follows the
//! redirects that are safe.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http::header::{self, HeaderMap};
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy, Response};
use tokio::runtime::{Builder, LocalOptions, LocalRuntime};
use url::Url;

use super::address::is_loopback;
use super::body::without_bom;
use super::cookies::Cookies;
use super::error::RemoteError;
use super::fault::{Fault, root_cause};
use super::settings::Env;
use crate::proxy_args::HttpOptions;

const CONNECT_TIME: Duration = Duration::from_secs(15);
const MAX_IDLE_CONNECTIONS: usize = 32;
const MAX_REDIRECTS: usize = 5;

/// An HTTP request that can be sent more than once.
#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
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

/// A runtime for tasks that all stay on the calling thread.
pub fn runtime() -> io::Result<LocalRuntime> {
    Builder::new_current_thread()
        .enable_all()
        .build_local(LocalOptions::default())
}

/// The client that [`client_builder`] describes, with a jar for cookies if one is given.
pub fn client(
    url: &Url,
    options: &HttpOptions,
    env: &Env,
    cookies: Option<Cookies>,
) -> Result<Client, RemoteError> {
    let mut builder = client_builder(url, options, env)?;
    if let Some(cookies) = cookies {
        builder = builder.cookie_provider(Arc::new(cookies));
    }
    builder
        .build()
        .map_err(|error| RemoteError::Tls(root_cause(&error)))
}

/// A client for `url` with the user's proxies and certificate authorities. It follows no redirect.
/// It asks for gzip, deflate and Brotli, and decodes them.
pub fn client_builder(
    url: &Url,
    options: &HttpOptions,
    env: &Env,
) -> Result<ClientBuilder, RemoteError> {
    install_cryptography()?;
    let mut builder = Client::builder()
        .user_agent(concat!("sunglasses/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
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
    Ok(builder)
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
    Certificate::from_pem_bundle(without_bom(&pem))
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
