//! Sends `rmcp`'s OAuth requests, under the same rules as the bridge's own, but with none of the
//! user's headers. The server chooses these addresses, so each is checked first.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::StatusCode;
use http::header::{AUTHORIZATION, HeaderValue};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRequest,
};
use url::{Url, form_urlencoded};

use super::grant::Grant;
use super::store::Account;
use super::token_response;
use crate::proxy_args::HttpOptions;
use crate::remote::address::{is_loopback, origin, parse_url};
use crate::remote::body::without_bom;
use crate::remote::client::{Request, client};
use crate::remote::error::RemoteError;
use crate::remote::fault::Fault;
use crate::remote::secrets::Secrets;
use crate::remote::settings::Env;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const SIZE_LIMIT: usize = 1 << 20;
/// The fields of a token request that are credentials.
const SECRET_FIELDS: [&str; 3] = ["code", "code_verifier", "refresh_token"];

pub struct Network {
    pub server: Url,
    /// The credentials that an authorization server knows, and so may quote in an error.
    pub secrets: Secrets,
    options: HttpOptions,
    env: Env,
    /// The `resource` of a renewal. The library would add a slash to one that has no path.
    renewal_resource: Option<String>,
    /// Why the latest request failed, which the library's errors do not always keep.
    failure: Mutex<Option<String>>,
}

impl Network {
    pub fn for_login(account: &Account, env: &Env) -> Result<Arc<Network>, RemoteError> {
        Ok(Network::new(account, env, account.resource()?, None))
    }

    /// For renewing or revoking `grant`, which needs nothing that the record of the server masks.
    pub fn for_grant(
        account: &Account,
        env: &Env,
        grant: &Grant,
    ) -> Result<Arc<Network>, RemoteError> {
        let server = Url::parse(&grant.resource).or_else(|_| account.resource())?;
        Ok(Network::new(
            account,
            env,
            server,
            Some(grant.resource.clone()),
        ))
    }

    fn new(
        account: &Account,
        env: &Env,
        server: Url,
        renewal_resource: Option<String>,
    ) -> Arc<Network> {
        Arc::new(Network {
            server,
            secrets: account.url_keys(),
            options: account.http_options(),
            env: env.clone(),
            renewal_resource,
            failure: Mutex::default(),
        })
    }

    pub async fn manager(self: &Arc<Self>) -> Result<AuthorizationManager, AuthError> {
        AuthorizationManager::new_with_oauth_http_client(self.server.clone(), self.clone()).await
    }

    pub fn take_failure(&self) -> Option<String> {
        self.replace_failure(None)
    }

    /// Reads an address that the server named. It must be as safe as the server's own, and a server
    /// elsewhere cannot name this machine.
    pub fn permitted(&self, address: &str) -> Result<Url, String> {
        let url = parse_url(address, &self.options).map_err(|error| match error {
            RemoteError::PlainHttp(_) => error.to_string(),
            _ => "the server names a sign-in address that is not a web address".to_owned(),
        })?;
        let policy = OAuthAddressPolicy::new(&self.server).allowing_private_addresses();
        match policy.allows_url(&url) && (is_loopback(&self.server) || !is_loopback(&url)) {
            true => Ok(url),
            false => Err(format!("the server may not send us to {}", origin(&url))),
        }
    }

    pub async fn fetch(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, String> {
        let (head, body) = request.into_parts();
        let request = Request {
            url: self.permitted(&head.uri.to_string())?,
            method: head.method,
            headers: head.headers,
            body: self.with_resource(body),
        };
        let client =
            client(&request.url, &self.options, &self.env, None).map_err(|e| e.to_string())?;
        let exchange = async {
            let mut response = request.send(&client).await?;
            let mut whole = http::Response::new(Vec::new());
            *whole.status_mut() = response.status();
            *whole.headers_mut() = response.headers().clone();
            while let Some(chunk) = response.chunk().await? {
                whole.body_mut().extend(chunk);
                if whole.body().len() > SIZE_LIMIT {
                    return Err(Fault::Unusable("sent more than 1 MiB during a sign-in"));
                }
            }
            *whole.body_mut() = without_bom(whole.body()).to_vec();
            Ok(whole)
        };
        let outcome = tokio::time::timeout(TIME_LIMIT, exchange).await;
        outcome
            .unwrap_or_else(|_| Err(Fault::Interrupted("timed out".to_owned())))
            .map_err(|fault| format!("{} {fault}", origin(&request.url)))
    }

    /// Sends a request to the token endpoint, and returns an answer that the library can read.
    async fn fetch_token(
        &self,
        mut request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, String> {
        for (name, value) in form_urlencoded::parse(request.body()) {
            if SECRET_FIELDS.contains(&&*name) {
                self.secrets.add(&value);
            }
        }
        let endpoint = origin(&self.permitted(&request.uri().to_string())?);
        let mut response = self.fetch(request.clone()).await?;
        let refuses_client = response.status() == StatusCode::UNAUTHORIZED
            || memchr::memmem::find(response.body(), b"invalid_client").is_some();
        if refuses_client
            && let Some(header) = request
                .headers()
                .get(AUTHORIZATION)
                .and_then(unescaped_basic)
        {
            request.headers_mut().insert(AUTHORIZATION, header);
            response = self.fetch(request).await?;
        }
        let status = response.status();
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            return Err(format!(
                "{endpoint} answered HTTP {status}. Try again later"
            ));
        }
        token_response::normalize(&mut response);
        Ok(response)
    }

    fn with_resource(&self, form: Vec<u8>) -> Bytes {
        let Some(resource) = &self.renewal_resource else {
            return form.into();
        };
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form_urlencoded::parse(&form).filter(|(name, _)| name != "resource"))
            .append_pair("resource", resource)
            .finish()
            .into()
    }

    fn replace_failure(&self, failure: Option<String>) -> Option<String> {
        let mut latest = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut latest, failure)
    }
}

impl OAuthHttpClient for Network {
    /// The library asks us not to follow some redirects so that nothing leaves its origin, which
    /// [`Request::send`] sees to for all of them.
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let request = request.request;
            let wants_token =
                form_urlencoded::parse(request.body()).any(|(name, _)| name == "grant_type");
            let outcome = match wants_token {
                true => self.fetch_token(request).await,
                false => self.fetch(request).await,
            };
            self.replace_failure(outcome.as_ref().err().cloned());
            Ok(outcome?)
        })
    }
}

/// The same Basic credentials without percent-encoding, if that differs. RFC 6749 requires the
/// encoding, but the TypeScript SDK sends none, so there are servers that do not decode it.
fn unescaped_basic(header: &HeaderValue) -> Option<HeaderValue> {
    let escaped = BASE64_STANDARD
        .decode(header.as_bytes().strip_prefix(b"Basic ")?)
        .ok()?;
    let (plain, _) = form_urlencoded::parse(&escaped).next()?;
    let header = format!("Basic {}", BASE64_STANDARD.encode(&*plain));
    HeaderValue::try_from(header)
        .ok()
        .filter(|_| plain.as_bytes() != escaped)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proxy_args::ProxyArgs;
    use crate::state::StateRoot;

    #[test]
    fn a_server_elsewhere_can_name_only_safe_addresses() {
        let wrapper = ProxyArgs::parse(&["proxy", "--url", "https://mcp.invalid/mcp"]).unwrap();
        let account = Account::new(
            &StateRoot::new("unused"),
            &wrapper,
            &Env::new(),
            Arc::default(),
        )
        .unwrap();
        let network = Network::for_login(&account, &Env::new()).unwrap();
        assert!(network.permitted("https://auth.invalid/token").is_ok());
        for address in [
            "http://auth.invalid/token",
            "http://localhost:1/token",
            "https://127.0.0.1:1/token",
            "file:///token",
            "javascript:alert(1)",
        ] {
            assert!(network.permitted(address).is_err(), "{address}");
        }
    }
}
