//! Reads the `WWW-Authenticate` header of a 401 or a 403.
//!
//! Only the parameters that a sign-in needs are kept. The others are free text, in which servers
//! quote the credential that they refused.

use std::collections::BTreeSet;

use http::header::{HeaderMap, WWW_AUTHENTICATE};
use rmcp::transport::auth::WWWAuthenticateParams;
use serde::{Deserialize, Serialize};
use url::Url;

/// What a server asks for when it refuses a request.
#[derive(Default)]
pub struct Challenge {
    /// Whether it asks for a bearer token.
    pub is_bearer: bool,
    pub wants_more_scope: bool,
    /// The address of its protected resource metadata.
    pub(super) metadata: Option<Url>,
    pub(super) scopes: Vec<String>,
}

/// The stored form of what a server has asked for since the last sign-in.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    /// The latest challenge, as a header.
    pub challenge: Option<String>,
    /// The scopes of all challenges.
    pub scopes: BTreeSet<String>,
}

impl Challenge {
    pub fn new(headers: &HeaderMap, server: &Url) -> Challenge {
        (headers.get_all(WWW_AUTHENTICATE).iter())
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .find(|value| value.to_ascii_lowercase().contains("bearer"))
            .map(|header| Challenge::parse(&header, server))
            .unwrap_or_default()
    }

    pub(super) fn parse(header: &str, server: &Url) -> Challenge {
        let params = WWWAuthenticateParams::parse(header, server);
        let scopes = params.scope.iter().flat_map(|all| all.split_whitespace());
        Challenge {
            is_bearer: true,
            wants_more_scope: params.is_insufficient_scope(),
            scopes: scopes
                .filter(|scope| !scope.contains(['"', '\\']))
                .map(str::to_owned)
                .collect(),
            metadata: params.resource_metadata_url,
        }
    }

    /// This challenge without the parts that hold a secret.
    pub fn without(mut self, has_secret: impl Fn(&str) -> bool) -> Challenge {
        self.metadata.take_if(|url| has_secret(url.as_str()));
        self.scopes.retain(|scope| !has_secret(scope));
        self
    }

    pub(super) fn asked(&self) -> Asked {
        let scope =
            (!self.scopes.is_empty()).then(|| format!(r#" scope="{}""#, self.scopes.join(" ")));
        let metadata = self
            .metadata
            .as_ref()
            .map(|url| format!(r#" resource_metadata="{url}""#));
        let parameters: Vec<String> = scope.into_iter().chain(metadata).collect();
        Asked {
            challenge: self
                .is_bearer
                .then(|| format!("Bearer{}", parameters.join(","))),
            scopes: self.scopes.iter().cloned().collect(),
        }
    }
}

impl Asked {
    pub fn names_metadata(&self) -> bool {
        (self.challenge.as_ref()).is_some_and(|header| header.contains("resource_metadata="))
    }
}
