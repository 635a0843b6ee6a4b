//! Signing in, with a person at a browser, and signing out.

use std::collections::BTreeSet;
use std::io::BufRead;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use http::header::{ACCEPT, CONTENT_TYPE};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, CredentialStore,
    InMemoryCredentialStore, OAuthClientConfig,
};
use serde_json::Value;
use url::Url;

use super::callback::{Callback, query};
use super::challenge::{Asked, Challenge};
use super::error::LoginError;
use super::grant::{Grant, Tokens, issuer};
use super::network::Network;
use super::registration;
use super::store::Account;
use crate::remote::address::origin;
use crate::remote::client::runtime;
use crate::remote::error::RemoteError;
use crate::remote::settings::Env;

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

/// Where a person signs in.
pub struct Page {
    pub address: Url,
    /// Present if the authorization server's page has a key in its address. `address` is then on this
    /// machine and redirects there, and this is the page's address with the key masked.
    pub masked: Option<String>,
}

/// The result of signing out.
#[derive(PartialEq)]
pub enum LogoutOutcome {
    NotSignedIn,
    /// The tokens are gone from this machine, but the authorization server may still honour them.
    Removed,
    Revoked,
}

/// Signs in, and returns the scopes that were granted. `visit` gets the page for the browser.
pub fn log_in(
    account: &Account,
    env: &Env,
    options: LoginOptions,
    visit: impl FnOnce(&Page),
) -> Result<Vec<String>, LoginError> {
    let mut account = account.with_record()?;
    if let Some(grant) = account.grant()? {
        account.learn_path_from(&grant);
    }
    if options.redirect_uri.is_some() {
        account
            .server
            .redirect_uri
            .clone_from(&options.redirect_uri);
    }
    let network =
        Network::for_login(&account, env).map_err(|error| match account.lacks_path() {
            true => LoginError::AddressNeeded(account.url().to_owned()),
            false => error.into(),
        })?;
    let login = Login { account, network };
    let runtime = runtime().map_err(RemoteError::from)?;
    runtime.block_on(login.run(options, visit))
}

/// Forgets a sign-in, and asks its authorization server to revoke it.
pub fn log_out(account: &Account, env: &Env) -> Result<LogoutOutcome, LoginError> {
    let Some(grant) = account.forget()? else {
        return Ok(LogoutOutcome::NotSignedIn);
    };
    let Some(request) = registration::revocation(&grant) else {
        return Ok(LogoutOutcome::Removed);
    };
    let network = Network::for_grant(account, env, &grant)?;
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
        visit: impl FnOnce(&Page),
    ) -> Result<Vec<String>, LoginError> {
        let explain = |error| self.explain(&error);
        let known = &self.account.server;
        let callback =
            Callback::listen(known.redirect_uri.as_deref(), known.client_id.is_some()).await?;

        let mut manager = self.network.manager().await.map_err(explain)?;
        let (mut server, asked) = self.discover(&mut manager).await?;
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

        let client = self.client(&mut server, &callback.address, &scopes);
        let client = client.await?;
        self.network
            .secrets
            .add(client.client_secret.as_deref().unwrap_or_default());
        manager.set_metadata(server.clone());
        manager.configure_client(client.clone()).map_err(explain)?;
        let received = InMemoryCredentialStore::new();
        manager.set_credential_store(received.clone());
        let address = manager.get_authorization_url(&scopes).await;
        let address = self.permitted(&address.map_err(explain)?)?;
        let state = query(&address, "state").unwrap_or_default();
        let shown = self.account.url_keys().mask_in_address(address.as_str());
        visit(&match shown == address.as_str() {
            true => Page {
                address: address.clone(),
                masked: None,
            },
            false => Page {
                address: callback.start_page(&state),
                masked: Some(shown),
            },
        });

        let redirect = tokio::time::timeout(BROWSER_TIME, callback.wait(&address, options.pasted));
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
            let (secrets, tokens) = (&self.network.secrets, grant.tokens);
            secrets.add(&tokens.access_token);
            secrets.add(&tokens.refresh_token.unwrap_or_default());
            Ok(tokens
                .scopes
                .iter()
                .map(|scope| secrets.mask(scope))
                .collect())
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
        let mut asked = self.account.server.asked.clone();
        let address_needed = || LoginError::AddressNeeded(self.account.url().to_owned());
        // A record leaves out the address of the metadata if there may be a key in it.
        if !asked.as_ref().is_some_and(Asked::names_metadata) {
            if self.account.lacks_path() {
                return Err(address_needed());
            }
            match (self.request_challenge().await, &mut asked) {
                (Ok(Some(fresh)), Some(asked)) if fresh.names_metadata() => {
                    asked.challenge = fresh.challenge
                }
                (_, Some(_)) => {}
                (fresh, None) => asked = fresh?,
            }
        }
        let challenge = asked.as_ref().and_then(|asked| asked.challenge.as_deref());
        let found = manager.resolve_metadata_from_challenge(challenge).await;
        let found = found.map_err(|error| match self.explain(&error) {
            LoginError::Protocol(_) if self.account.lacks_path() => address_needed(),
            error => error,
        })?;
        if asked.is_none() && !found.source.is_discovered() {
            return Err(LoginError::NotOffered(origin(&self.network.server)));
        }
        // A server of 2025-03-26 may publish no metadata, and then declares nothing.
        let mut methods = found
            .metadata
            .code_challenge_methods_supported
            .iter()
            .flatten();
        if found.source.is_discovered() && !methods.any(|method| method == "S256") {
            return Err(LoginError::NoPkce(self.quoted(issuer(&found.metadata))));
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
                before: self.quoted(before),
                now: self.quoted(now),
            }),
            _ => Ok(None),
        }
    }

    /// The client that was given, or else a new registration. An old one is not used again: if the
    /// server had forgotten it, the browser would end at an error that we never hear of.
    async fn client(
        &self,
        server: &mut AuthorizationMetadata,
        redirect_uri: &str,
        scopes: &[&str],
    ) -> Result<OAuthClientConfig, LoginError> {
        let given = &self.account.server;
        if let Some(id) = &given.client_id {
            let mut client = OAuthClientConfig::new(id, redirect_uri);
            client.client_secret = given.client_secret.clone();
            return Ok(client);
        }
        let request = registration::request(server, redirect_uri, scopes)
            .ok_or_else(|| LoginError::NoRegistration(self.quoted(issuer(server))))?;
        let response = self
            .network
            .fetch(request)
            .await
            .map_err(LoginError::Network)?;
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let client = registration::client(&answer, server, redirect_uri);
        client
            .filter(|_| response.status().is_success())
            .ok_or_else(|| {
                let status = format!("HTTP {}", response.status());
                let words = [
                    Some(&*status),
                    answer["error"].as_str(),
                    answer["error_description"].as_str(),
                ];
                LoginError::Registration(
                    self.quoted(&Vec::from_iter(words.into_iter().flatten()).join(": ")),
                )
            })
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
                false => LoginError::Declined(self.quoted(&told.join(": "))),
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
            None => LoginError::Protocol(self.quoted(&error.to_string())),
        }
    }

    /// A server's words, masked and cut to a readable length.
    fn quoted(&self, text: &str) -> String {
        self.network
            .secrets
            .mask(text)
            .chars()
            .take(MAX_QUOTED)
            .collect()
    }
}
