//! The two files that `oauth/` holds for a server: its tokens, and what `login` needs to know of it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;

use rmcp::transport::auth::{AuthorizationMetadata, StoredCredentials};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use crate::digest::sha256_hex;
use crate::proxy_args::{HttpOptions, ProxyArgs};
use crate::remote::address::parse_url;
use crate::remote::error::RemoteError;
use crate::remote::settings::{Env, required};
use crate::scan::Scanner;
use crate::state::{Lock, StateError, StateRoot, Stored};

const SERVER_SUFFIX: &str = ".server.json";

/// A server's place in the store. A sign-in belongs to an address, whichever entries lead there.
#[derive(Clone)]
pub struct Account {
    state: StateRoot,
    key: String,
    pub(super) server: Server,
}

/// What a proxy leaves for `login`, which may run where neither the entry nor its variables are.
#[derive(Clone, Serialize, Deserialize)]
pub struct Server {
    names: BTreeSet<String>,
    /// With any credential in it masked.
    url: String,
    allow_http: bool,
    ca_file: Option<PathBuf>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub redirect_uri: Option<String>,
    /// Present from the time that a proxy is refused for lack of a sign-in, until the next sign-in.
    pub asked: Option<Asked>,
}

/// What the server asked for when it refused a proxy.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Asked {
    /// The latest `WWW-Authenticate` header.
    pub challenge: Option<String>,
    /// The scopes of all such headers.
    pub scopes: BTreeSet<String>,
}

/// A sign-in, with all that renewing it takes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    #[serde(flatten)]
    pub tokens: Tokens,
    /// The `resource` that the tokens are for, spelled as the server spells it.
    pub resource: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub authorization_server: AuthorizationMetadata,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// Seconds since 1970.
    received_at: Option<u64>,
    expires_in: Option<u64>,
    pub scopes: Vec<String>,
}

impl Stored for Server {
    const FORMAT: u32 = 1;
}

impl Stored for Grant {
    const FORMAT: u32 = 1;
}

impl Account {
    /// The account of the server that `wrapper` guards.
    pub fn new(state: &StateRoot, wrapper: &ProxyArgs, env: &Env) -> Result<Account, RemoteError> {
        let written = wrapper.url.clone().unwrap_or_default();
        let url = parse_url(&written, &wrapper.http)?;
        let account = Account {
            state: state.clone(),
            key: sha256_hex(url.as_str())[..32].to_owned(),
            server: Server {
                names: wrapper.name.iter().cloned().collect(),
                url: Scanner::new().mask_words(&[written]).concat(),
                allow_http: false,
                ca_file: None,
                client_id: None,
                client_secret: None,
                redirect_uri: None,
                asked: None,
            },
        };
        account.with_options(&wrapper.http, env)
    }

    /// The accounts that proxies or `login` have recorded under a name or a masked address. Those
    /// that wait for a sign-in come first, the latest foremost.
    pub fn recorded(state: &StateRoot, word: &str) -> Result<Vec<Account>, StateError> {
        let mut found = Vec::new();
        for file in state.list("oauth")? {
            let Some(key) = file.strip_suffix(SERVER_SUFFIX) else {
                continue;
            };
            let name = format!("oauth/{file}");
            // A damaged file is reported when its own server is used, and stops no other.
            if let Ok(Some(server)) = state.read::<Server>(&name)
                && (server.names.contains(word) || server.url == word)
            {
                let written = state.path(&name).metadata().and_then(|m| m.modified());
                let (state, key) = (state.clone(), key.to_owned());
                found.push((written.ok(), Account { state, key, server }));
            }
        }
        found.sort_by_key(|(written, account)| Reverse((account.is_waiting(), *written)));
        Ok(found.into_iter().map(|(_, account)| account).collect())
    }

    /// This account, with the options that are given in place of its own.
    pub fn with_options(mut self, given: &HttpOptions, env: &Env) -> Result<Account, RemoteError> {
        let server = &mut self.server;
        server.allow_http |= given.allow_http;
        if let Some(path) = &given.ca_file {
            server.ca_file = Some(std::path::absolute(path).unwrap_or_else(|_| path.clone()));
        }
        if let Some(id) = &given.client_id
            && server.client_id.replace(id.clone()).as_ref() != Some(id)
        {
            server.client_secret = None;
        }
        if let Some(variable) = &given.client_secret_env {
            server.client_secret = Some(required(env, variable, "the client secret")?.to_owned());
        }
        Ok(self)
    }

    /// Whether a proxy has been refused since the last sign-in.
    pub fn is_waiting(&self) -> bool {
        self.server.asked.is_some()
    }

    /// The server's address, fit to be shown.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub(super) fn http_options(&self) -> HttpOptions {
        HttpOptions {
            allow_http: self.server.allow_http,
            ca_file: self.server.ca_file.clone(),
            ..HttpOptions::default()
        }
    }

    /// The address as an authorization server may learn it: without a password or a query.
    pub(super) fn resource(&self) -> Result<Url, RemoteError> {
        let mut url = parse_url(&self.server.url, &self.http_options())?;
        // Neither can fail for an address that has a host.
        let _ = (url.set_username(""), url.set_password(None));
        url.set_query(None);
        Ok(url)
    }

    /// This account with what is on record for its server: its other names, what proxies were asked
    /// for, and a client that only an earlier `login` was told of.
    pub(super) fn with_record(&self) -> Result<Account, StateError> {
        let mut account = self.clone();
        let server = &mut account.server;
        let stored = self.state.read::<Server>(&self.server_file())?;
        server.asked = None;
        if let Some(stored) = stored {
            server.names.extend(stored.names);
            server.asked = stored.asked;
            if server.client_id.is_none() || server.client_id == stored.client_id {
                server.client_id = stored.client_id;
                server.client_secret = server.client_secret.take().or(stored.client_secret);
                server.redirect_uri = server.redirect_uri.take().or(stored.redirect_uri);
            }
        }
        Ok(account)
    }

    pub(super) fn record(&self, mut asked: Option<Asked>) -> Result<(), StateError> {
        let _lock = self.state.lock("oauth")?;
        let server = self.with_record()?.server;
        if let Some((asked, before)) = asked.as_mut().zip(server.asked.clone()) {
            asked.scopes.extend(before.scopes);
        }
        self.state
            .write(&self.server_file(), &Server { asked, ..server })
    }

    pub(super) fn grant(&self) -> Result<Option<Grant>, StateError> {
        self.state.read(&self.grant_file())
    }

    /// Waits until no other process is renewing, replacing or removing the grant.
    pub(super) fn lock(&self) -> Result<Lock, StateError> {
        self.state.lock(&format!("oauth-{}", self.key))
    }

    /// The caller holds the lock.
    pub(super) fn save(&self, grant: &Grant) -> Result<(), StateError> {
        self.state.write(&self.grant_file(), grant)
    }

    /// Removes both files, and returns the grant if there was one.
    pub(super) fn forget(&self) -> Result<Option<Grant>, StateError> {
        let _lock = self.lock()?;
        // Reading both first keeps a file of a newer format from being removed.
        let (grant, _) = (self.grant()?, self.with_record()?);
        self.state.remove(&self.grant_file())?;
        self.state.remove(&self.server_file())?;
        Ok(grant)
    }

    fn server_file(&self) -> String {
        format!("oauth/{}{SERVER_SUFFIX}", self.key)
    }

    fn grant_file(&self) -> String {
        format!("oauth/{}.tokens.json", self.key)
    }
}

impl Grant {
    /// The library's form of the grant. Ours is kept apart from it, because a stored format must
    /// outlast the library's versions.
    pub fn credentials(&self) -> StoredCredentials {
        let tokens = &self.tokens;
        let response = json!({
            "token_type": "bearer",
            "access_token": tokens.access_token,
            "refresh_token": tokens.refresh_token,
            "expires_in": tokens.expires_in,
        });
        StoredCredentials::new(
            self.client_id.clone(),
            serde_json::from_value(response).ok(),
            tokens.scopes.clone(),
            tokens.received_at,
        )
        .with_issuer(Some(issuer(&self.authorization_server).to_owned()))
    }
}

impl Tokens {
    pub fn of(credentials: StoredCredentials) -> Option<Tokens> {
        let response = serde_json::to_value(credentials.token_response?).ok()?;
        Some(Tokens {
            access_token: response["access_token"].as_str()?.to_owned(),
            refresh_token: response["refresh_token"].as_str().map(str::to_owned),
            received_at: credentials.token_received_at,
            expires_in: response["expires_in"].as_u64(),
            scopes: credentials.granted_scopes,
        })
    }
}

/// What identifies an authorization server. One from before 2025-06-18 may have no issuer.
pub fn issuer(server: &AuthorizationMetadata) -> &str {
    server.issuer.as_deref().unwrap_or(&server.token_endpoint)
}
