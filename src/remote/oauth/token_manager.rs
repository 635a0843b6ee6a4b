//! A proxy's side of a sign-in: it supplies the access token, renews it, and records what `login`
//! will need when a person has to sign in.
//!
//! The grant is read for every request, so `login`, `logout` and another proxy's renewal all take
//! effect at once.

use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, CredentialRefreshGuard, CredentialStore, OAuthClientConfig, StoredCredentials,
};
use tokio::sync::Mutex;
use tokio::task::{spawn_blocking, spawn_local};

use super::challenge::Challenge;
use super::grant::{Grant, Tokens};
use super::network::Network;
use super::store::Account;
use crate::remote::fault::Fault;
use crate::remote::secrets::{DISTINCTIVE_LENGTH, Secrets};
use crate::remote::settings::{Env, Settings};
use crate::secrets::SecretError;

pub struct TokenManager {
    account: Account,
    env: Env,
    login_command: String,
    /// Learns the credentials of the grant, so that a message that repeats one can be withheld.
    issued: Arc<Secrets>,
    /// Held while the grant is checked or renewed.
    renewing: Mutex<()>,
}

impl TokenManager {
    pub fn new(account: Account, settings: &Settings, issued: Arc<Secrets>) -> TokenManager {
        TokenManager {
            account,
            env: settings.env.clone(),
            login_command: settings.login_command.clone(),
            issued,
            renewing: Mutex::default(),
        }
    }

    /// The access token, if there is a sign-in. It is renewed first if it is about to expire, or is
    /// the one that the server has `rejected`.
    pub async fn token(self: &Rc<Self>, rejected: Option<String>) -> Result<Option<String>, Fault> {
        if self.account.grant()?.is_none() {
            return Ok(None);
        }
        // A renewal spends the refresh token, so it must be saved even if the request is cancelled.
        let manager = self.clone();
        let checked = spawn_local(async move { manager.renew_if_needed(rejected).await }).await;
        checked.unwrap_or(Ok(()))?;
        let Some(Grant {
            tokens,
            client_secret,
            ..
        }) = self.account.grant()?
        else {
            return Ok(None);
        };
        for (name, value) in [
            ("access token", Some(&tokens.access_token)),
            ("refresh token", tokens.refresh_token.as_ref()),
            ("client secret", client_secret.as_ref()),
        ] {
            if let Some(value) = value.filter(|value| value.len() >= DISTINCTIVE_LENGTH) {
                self.issued.update(name, value);
            }
        }
        Ok(Some(tokens.access_token))
    }

    /// Records what the server asks for, and gives the fault that sends a person to `login`. There
    /// is none if the sign-in has every scope that the server says is missing.
    pub fn ask_for_login(&self, challenge: &Challenge) -> Result<(), Fault> {
        if challenge.wants_more_scope
            && let Some(Grant { tokens, .. }) = self.account.grant()?
            && (challenge.scopes.iter()).all(|scope| tokens.scopes.contains(scope))
        {
            return Ok(());
        }
        self.account.record(Some(challenge.asked()))?;
        Err(self.login_fault(challenge.wants_more_scope))
    }

    /// Gives that fault again if any proxy of this server has been refused since the last sign-in.
    pub fn check_login_pending(&self) -> Result<(), Fault> {
        match self.account.with_record()?.is_waiting() {
            true => Err(self.login_fault(false)),
            false => Ok(()),
        }
    }

    /// Waits until no renewal is under way.
    pub async fn wait_for_renewal(&self) {
        drop(self.renewing.lock().await);
    }

    fn login_fault(&self, more_scope: bool) -> Fault {
        let command = self.login_command.clone();
        Fault::Login {
            more_scope,
            command,
        }
    }

    async fn renew_if_needed(&self, rejected: Option<String>) -> Result<(), Fault> {
        let _renewing = self.renewing.lock().await;
        let Some(grant) = self.account.grant()? else {
            return Ok(());
        };
        let was_rejected = rejected.as_ref() == Some(&grant.tokens.access_token);
        let network = Network::for_grant(&self.account, &self.env, &grant);
        let network = network.map_err(|error| Fault::Renewal(error.to_string()))?;
        let renewal = async {
            let mut manager = network.manager().await?;
            let mut client = OAuthClientConfig::new(&grant.client_id, network.server.as_str());
            client.client_secret = grant.client_secret.clone();
            manager.set_metadata(grant.authorization_server.clone());
            manager.configure_client(client)?;
            manager.set_credential_store(Renewal {
                account: self.account.clone(),
                grant,
            });
            match was_rejected {
                true => manager.refresh_token().await.map(drop),
                false => manager.get_access_token().await.map(drop),
            }
        };
        match renewal.await {
            Err(AuthError::CredentialStoreError(cause)) => Err(Fault::Renewal(cause)),
            // A token that is only near its end is still worth trying. An authorization server that
            // answers and refuses leaves the request to fail with the advice to log in.
            Err(_) if was_rejected => match network.take_failure() {
                Some(cause) => Err(Fault::Renewal(cause)),
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }
}

/// The library's view of the store, for at most one renewal of one grant.
struct Renewal {
    account: Account,
    grant: Grant,
}

impl Renewal {
    fn save_tokens(&self, tokens: Tokens) -> Result<(), AuthError> {
        let grant = Grant {
            tokens,
            ..self.grant.clone()
        };
        self.account.save(&grant).map_err(store_error)
    }
}

#[async_trait]
impl CredentialStore for Renewal {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(Some(self.grant.credentials()))
    }

    /// A refresh token may work only once, so proxies take turns, and one that finds the grant
    /// changed when its turn comes has nothing to renew.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let account = self.account.clone();
        let lock = spawn_blocking(move || account.lock()).await;
        let lock = lock
            .or(Err(AuthError::AuthorizationRequired))?
            .map_err(store_error)?;
        match self.account.grant().map_err(store_error)? {
            Some(now) if now.tokens == self.grant.tokens => {
                Ok(Some(CredentialRefreshGuard::new(lock)))
            }
            _ => Err(AuthError::AuthorizationRequired),
        }
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.save_tokens(Tokens::of(credentials).ok_or(AuthError::AuthorizationRequired)?)
    }

    async fn on_refresh_token_rejected(&self, _: &StoredCredentials) -> Result<(), AuthError> {
        self.clear().await
    }

    /// The rest of the grant stays, for the next sign-in to ask for the same scopes.
    async fn clear(&self) -> Result<(), AuthError> {
        let mut tokens = self.grant.tokens.clone();
        tokens.refresh_token = None;
        self.save_tokens(tokens)
    }
}

fn store_error(error: impl ToString) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}

impl From<SecretError> for Fault {
    fn from(error: SecretError) -> Fault {
        Fault::Renewal(error.to_string())
    }
}
