//! Sends requests to one server with its credentials: the user's headers, its cookies and the
//! sign-in's token.

use std::rc::Rc;
use std::sync::Arc;

use http::StatusCode;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response};
use url::Url;

use super::address::{origin, parse_url};
use super::client::{Request, client};
use super::cookies::Cookies;
use super::error::RemoteError;
use super::fault::Fault;
use super::oauth::{Account, Challenge, TokenManager};
use super::secrets::Secrets;
use super::settings::{Env, Settings, required, shown_variable, value_of};
use crate::proxy_args::ProxyArgs;

pub struct Endpoint {
    pub url: Url,
    client: Client,
    /// The headers that the user gave, which go to this origin only.
    headers: HeaderMap,
    pub tokens: Rc<TokenManager>,
    /// Whether the user gave any header, be it only a cookie.
    has_headers: bool,
    /// The tokens and cookies in use, which nothing above the bridge knows.
    pub issued: Arc<Secrets>,
    pub url_keys: Secrets,
    header_values: Secrets,
    /// What a fault calls the server: its origin, and any header that it is not getting.
    pub label: String,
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
        let mut headers = user_headers(wrapper, env)?;
        let has_headers = !headers.is_empty();
        // The last word of a value leaves out a scheme such as `Bearer`.
        let values = headers
            .values()
            .filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let header_values = values.map(str::to_owned).collect();
        let issued = Arc::new(Secrets::default());
        let cookies = Cookies::new(headers.get_all(header::COOKIE), issued.clone());
        headers.remove(header::COOKIE);
        let scanner = Arc::new(crate::scan::load(&settings.state)?);
        let account = Account::new(&settings.state, wrapper, env, scanner)?;
        Ok(Endpoint {
            label: origin(&url) + &omitted.collect::<String>(),
            client: client(&url, &wrapper.http, env, Some(cookies))?,
            url_keys: account.url_keys(),
            tokens: Rc::new(TokenManager::new(account, settings, issued.clone())),
            headers,
            has_headers,
            issued,
            header_values,
            url,
        })
    }

    /// Sends `request`, whose address must be on the server's origin, with the user's headers and
    /// the sign-in. A request that gets a 401 has not run, so it is sent once more if the token
    /// can be renewed.
    pub async fn send(&self, mut request: Request) -> Result<Response, Fault> {
        let own = std::mem::replace(&mut request.headers, self.headers.clone());
        request.headers.extend(own);
        let has_own_credential =
            request.headers.contains_key(header::AUTHORIZATION) || self.url.password().is_some();
        if has_own_credential {
            return unless_unauthorized(request.send(&self.client).await?);
        }
        let token = self.tokens.token(None).await?;
        let mut response = self.send_with(&mut request, token.as_deref()).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            let renewed = self.tokens.token(token.clone()).await?;
            if renewed.is_some() && renewed != token {
                response = self.send_with(&mut request, renewed.as_deref()).await?;
            }
        }
        if let StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN = response.status() {
            let known = [&self.issued, &self.url_keys, &self.header_values];
            let challenge = Challenge::new(response.headers(), &self.url)
                .without(|text| known.iter().any(|known| known.is_in(text.as_bytes())));
            // If the entry sends a key and the server asks for no bearer token, the key is wrong
            // and a sign-in would not help.
            let wants_token = challenge.is_bearer || !self.has_headers;
            if challenge.wants_more_scope
                || (wants_token && response.status() == StatusCode::UNAUTHORIZED)
            {
                self.tokens.ask_for_login(&challenge)?;
            }
        }
        unless_unauthorized(response)
    }

    async fn send_with(
        &self,
        request: &mut Request,
        token: Option<&str>,
    ) -> Result<Response, Fault> {
        if let Some(value) = token.and_then(|token| sensitive_value(&format!("Bearer {token}"))) {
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

fn user_headers(wrapper: &ProxyArgs, env: &Env) -> Result<HeaderMap, RemoteError> {
    let checked = |text: &str, variable: &str| {
        sensitive_value(text).ok_or_else(|| RemoteError::HeaderValue(variable.to_owned()))
    };
    let mut headers = HeaderMap::new();
    for given in &wrapper.headers {
        let name = HeaderName::try_from(given.header.trim()).or(Err(RemoteError::HeaderName))?;
        // A header without a value is left out, as Codex does. So are those that frame the body.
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

fn sensitive_value(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_bytes(text.as_bytes()).ok()?;
    value.set_sensitive(true);
    Some(value)
}
