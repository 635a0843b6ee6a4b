//! Signing in, with a person at a browser, and signing out.

use std::collections::BTreeSet;
use std::io::BufRead;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::StatusCode;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, CredentialStore,
    InMemoryCredentialStore, OAuthClientConfig,
};
use url::{Url, form_urlencoded};

use super::callback::{Callback, query};
use super::challenge::Challenge;
use super::error::LoginError;
use super::network::Network;
use super::store::{Account, Asked, Grant, Tokens, issuer};
use crate::remote::address::origin;
use crate::remote::client::runtime;
use crate::remote::error::RemoteError;
use crate::remote::settings::Env;
use crate::scan::Scanner;

const BROWSER_TIME: Duration = Duration::from_secs(600);
const MAX_QUOTED: usize = 300;

/// What a person may decide about one sign-in.
pub struct LoginOptions {
    pub redirect_uri: Option<String>,
    /// The scopes to ask for, in place of those that the server names.
    pub scopes: Vec<String>,
    /// Where the address that the browser ended at may be pasted.
    pub pasted: Option<Box<dyn BufRead + Send>>,
}

/// The result of signing out.
#[derive(PartialEq)]
pub enum LogoutOutcome {
    NotSignedIn,
    /// The tokens are gone from this machine, but the authorization server may still honour them.
    Removed,
    Revoked,
}

/// Signs in, and returns the scopes that were granted. `visit` gets the address for the browser.
pub fn log_in(
    account: &Account,
    env: &Env,
    options: LoginOptions,
    visit: impl FnOnce(&Url),
) -> Result<Vec<String>, LoginError> {
    let mut account = account.with_record()?;
    if options.redirect_uri.is_some() {
        account
            .server
            .redirect_uri
            .clone_from(&options.redirect_uri);
    }
    let login = Login {
        network: Network::new(&account, env, None)?,
        account,
    };
    let runtime = runtime().map_err(RemoteError::from)?;
    runtime.block_on(login.run(options, visit))
}

/// Forgets a sign-in, and asks its authorization server to revoke it.
pub fn log_out(account: &Account, env: &Env) -> Result<LogoutOutcome, LoginError> {
    let Some(grant) = account.forget()? else {
        return Ok(LogoutOutcome::NotSignedIn);
    };
    let Some(request) = revocation(&grant) else {
        return Ok(LogoutOutcome::Removed);
    };
    let network = Network::new(account, env, None)?;
    let runtime = runtime().map_err(RemoteError::from)?;
    Ok(match runtime.block_on(network.fetch(request)) {
        Ok(response) if response.status().is_success() => LogoutOutcome::Revoked,
        _ => LogoutOutcome::Removed,
    })
}

struct Login {
    account: Account,
    network: Arc<Network>,
}

impl Login {
    async fn run(
        &self,
        options: LoginOptions,
        visit: impl FnOnce(&Url),
    ) -> Result<Vec<String>, LoginError> {
        let explain = |error| self.explain(&error);
        let known = &self.account.server;
        let callback =
            Callback::listen(known.redirect_uri.as_deref(), known.client_id.is_some()).await?;

        let mut manager = self.network.manager().await.map_err(explain)?;
        let (server, asked) = self.discover(&mut manager).await?;
        let previous = self.previous_grant(&server)?;
        let mut scopes = options.scopes;
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
            // A sign-in for more scope must not lose what the last one had.
            let had = previous.filter(|_| !asked.scopes.is_empty());
            scopes.extend(had.into_iter().flat_map(|grant| grant.tokens.scopes));
            scopes.extend(asked.scopes);
        }
        let scopes = BTreeSet::from_iter(scopes.iter().flat_map(|all| all.split_whitespace()));
        let scopes = Vec::from_iter(scopes);

        let client = self.client(&mut manager, &server, &callback.address, &scopes);
        let client = client.await?;
        let received = InMemoryCredentialStore::new();
        manager.set_credential_store(received.clone());
        let address = manager.get_authorization_url(&scopes).await;
        let address = self.permitted(&address.map_err(explain)?)?;
        visit(&address);

        let state = query(&address, "state").unwrap_or_default();
        let redirect = tokio::time::timeout(BROWSER_TIME, callback.wait(&state, options.pasted));
        let redirect = redirect.await.or(Err(LoginError::TimedOut))?;
        let outcome = async {
            self.redeem(&manager, &server, &redirect.url, &state)
                .await?;
            let tokens = received.load().await.map_err(explain)?.and_then(Tokens::of);
            let grant = Grant {
                tokens: tokens.ok_or_else(|| explain(AuthError::AuthorizationRequired))?,
                resource: query(&address, "resource").unwrap_or_default(),
                client_id: client.client_id,
                client_secret: client.client_secret,
                authorization_server: server.clone(),
            };
            let _lock = self.account.lock()?;
            self.account.save(&grant)?;
            self.account.record(None)?;
            Ok(grant.tokens.scopes)
        }
        .await;
        redirect.report(outcome.is_ok()).await;
        outcome
    }

    /// Finds the authorization server, from what a proxy was told or else by asking the server.
    async fn discover(
        &self,
        manager: &mut AuthorizationManager,
    ) -> Result<(AuthorizationMetadata, Asked), LoginError> {
        let asked = match self.account.server.asked.clone() {
            Some(asked) => Some(asked),
            None => self.request_challenge().await?,
        };
        let challenge = asked.as_ref().and_then(|asked| asked.challenge.as_deref());
        let found = manager.resolve_metadata_from_challenge(challenge).await;
        let found = found.map_err(|error| self.explain(&error))?;
        if asked.is_none() && !found.source.is_discovered() {
            return Err(LoginError::NotOffered(origin(&self.network.server)));
        }
        // Nobody should be sent to a browser for a code that could not be redeemed.
        self.permitted(&found.metadata.token_endpoint)?;
        manager.set_metadata(found.metadata.clone());
        Ok((found.metadata, asked.unwrap_or_default()))
    }

    /// What the server asks of a request that has no token, if anything.
    async fn request_challenge(&self) -> Result<Option<Asked>, LoginError> {
        let request = http::Request::post(self.network.server.as_str())
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json")
            .body(br#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#.to_vec())
            .map_err(|error| LoginError::Protocol(error.to_string()))?;
        let response = self.network.fetch(request).await;
        let response = response.map_err(LoginError::Network)?;
        let challenge = Challenge::new(response.headers(), &self.network.server);
        Ok((response.status() == StatusCode::UNAUTHORIZED).then(|| challenge.asked()))
    }

    /// The last sign-in, if it was with the same authorization server. A client that was registered
    /// by hand belongs to that server, and its secret goes to no other.
    fn previous_grant(&self, server: &AuthorizationMetadata) -> Result<Option<Grant>, LoginError> {
        let Some(grant) = self.account.grant()? else {
            return Ok(None);
        };
        let (before, now) = (issuer(&grant.authorization_server), issuer(server));
        let is_portable = grant.client_id.starts_with("https://");
        match self.account.server.client_id.as_ref() {
            _ if before == now => Ok(Some(grant)),
            Some(id) if *id == grant.client_id && !is_portable => Err(LoginError::IssuerChanged {
                before: quoted(before),
                now: quoted(now),
            }),
            _ => Ok(None),
        }
    }

    /// The client that was given, or else a new registration. An old one is not used again: if the
    /// server had forgotten it, the browser would end at an error that we never hear of.
    async fn client(
        &self,
        manager: &mut AuthorizationManager,
        server: &AuthorizationMetadata,
        redirect_uri: &str,
        scopes: &[&str],
    ) -> Result<OAuthClientConfig, LoginError> {
        let given = &self.account.server;
        let client = match &given.client_id {
            Some(id) => {
                let mut client = OAuthClientConfig::new(id, redirect_uri);
                client.client_secret = given.client_secret.clone();
                manager.configure_client(client.clone()).map(|()| client)
            }
            None if server.registration_endpoint.is_none() => {
                return Err(LoginError::NoRegistration(quoted(issuer(server))));
            }
            None => {
                let registration = manager.register_client("Sunglasses", redirect_uri, scopes);
                registration.await
            }
        };
        client.map_err(|error| self.explain(&error))
    }

    async fn redeem(
        &self,
        manager: &AuthorizationManager,
        server: &AuthorizationMetadata,
        answer: &Url,
        state: &str,
    ) -> Result<(), LoginError> {
        let sender = query(answer, "iss");
        let Some(code) = query(answer, "code") else {
            let told = ["error", "error_description"].map(|name| query(answer, name));
            let told: Vec<String> = told.into_iter().flatten().collect();
            // The words of an answer from another issuer are not repeated.
            return Err(match sender.is_some() && sender != server.issuer {
                true => LoginError::Protocol("the answer came from another issuer".to_owned()),
                false => LoginError::Declined(quoted(&told.join(": "))),
            });
        };
        let exchange = manager.exchange_code_for_token_with_issuer(&code, state, sender.as_deref());
        exchange.await.map(drop).map_err(|e| self.explain(&e))
    }

    fn permitted(&self, address: &str) -> Result<Url, LoginError> {
        self.network.permitted(address).map_err(LoginError::Network)
    }

    fn explain(&self, error: &AuthError) -> LoginError {
        match self.network.take_failure() {
            Some(cause) => LoginError::Network(cause),
            None => LoginError::Protocol(quoted(&error.to_string())),
        }
    }
}

/// A server's words, masked and cut to a readable length.
fn quoted(text: &str) -> String {
    Scanner::new().mask(text).chars().take(MAX_QUOTED).collect()
}

/// The request of RFC 7009, if the authorization server takes one.
fn revocation(grant: &Grant) -> Option<http::Request<Vec<u8>>> {
    let offered = &grant.authorization_server.additional_fields;
    let tokens = &grant.tokens;
    let token = (tokens.refresh_token.as_ref()).unwrap_or(&tokens.access_token);
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.extend_pairs([("token", token), ("client_id", &grant.client_id)]);
    let mut request = http::Request::post(offered.get("revocation_endpoint")?.as_str()?)
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    if let Some(secret) = &grant.client_secret {
        let pair = [&grant.client_id, secret]
            .map(|part| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>());
        let basic = BASE64_STANDARD.encode(pair.join(":"));
        request = request.header(AUTHORIZATION, format!("Basic {basic}"));
    }
    request.body(form.finish().into_bytes()).ok()
}
