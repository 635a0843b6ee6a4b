//! Reads the `WWW-Authenticate` header of a 401 or a 403.

use http::header::{HeaderMap, WWW_AUTHENTICATE};
use rmcp::transport::auth::WWWAuthenticateParams;
use url::Url;

use super::store::Asked;
use crate::scan::Scanner;

/// What a server asks for when it refuses a request.
pub struct Challenge {
    /// Its `WWW-Authenticate` header for bearer tokens, if it has one.
    pub header: Option<String>,
    pub wants_more_scope: bool,
    pub(super) scopes: Vec<String>,
}

impl Challenge {
    pub fn new(headers: &HeaderMap, server: &Url) -> Challenge {
        let header = (headers.get_all(WWW_AUTHENTICATE).iter())
            .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
            .find(|value| value.to_ascii_lowercase().contains("bearer"));
        let params = WWWAuthenticateParams::parse(header.as_deref().unwrap_or_default(), server);
        let scopes = params.scope.iter().flat_map(|all| all.split_whitespace());
        Challenge {
            wants_more_scope: params.is_insufficient_scope(),
            scopes: scopes.map(str::to_owned).collect(),
            header,
        }
    }

    pub(super) fn asked(&self) -> Asked {
        let masked = |header: &String| Scanner::new().mask(header).into_owned();
        Asked {
            challenge: self.header.as_ref().map(masked),
            scopes: self.scopes.iter().cloned().collect(),
        }
    }
}
