//! The stored form of a sign-in's tokens.

use rmcp::transport::auth::{AuthorizationMetadata, StoredCredentials};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::state::Stored;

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

impl Stored for Grant {
    const FORMAT: u32 = 1;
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
