//! What a URL entry says, and the proxy's arguments for it.

use crate::proxy_args::{HeaderEnv, ProxyArgs, is_credential_header};

/// What a URL entry says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remote {
    pub url: String,
    /// The headers whose values stand in the entry.
    pub headers: Vec<(String, String)>,
    /// The headers whose values the client takes from its own environment.
    pub header_variables: Vec<(String, String)>,
    pub bearer_variable: Option<String>,
    /// The OAuth client id, where that is all that the entry says about signing in.
    pub client_id: Option<String>,
    /// A key with other settings for the client's own sign-in or requests.
    pub sign_in: Option<String>,
}

impl Remote {
    /// Puts the address and the names of the headers' variables into `wrapper`.
    pub fn describe(&self, wrapper: &mut ProxyArgs) {
        let passed = self.header_variables.iter().cloned();
        let passed = passed.map(|(header, variable)| HeaderEnv { header, variable });
        wrapper.url = Some(self.url.clone());
        wrapper.headers = self
            .moved_headers()
            .map(|(name, _)| name)
            .chain(passed)
            .collect();
        wrapper.bearer_env = self.bearer_variable.clone();
        wrapper.http.client_id = self.client_id.clone();
    }

    /// A variable for each header. The scanner tracks the values of those whose names end in
    /// `_SECRET` or `_TOKEN`, so the variable of a credential gets such a name.
    pub(super) fn moved_headers(&self) -> impl Iterator<Item = (HeaderEnv, &str)> {
        let mut taken = std::collections::HashSet::new();
        self.headers.iter().map(move |(header, value)| {
            let mut stem = header
                .to_ascii_uppercase()
                .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            while !taken.insert(stem.clone()) {
                stem += "_2";
            }
            let is_credential = is_credential_header(header);
            let is_marked = stem.ends_with("_SECRET") || stem.ends_with("_TOKEN");
            let suffix = if is_credential && !is_marked {
                "_SECRET"
            } else {
                ""
            };
            let name = HeaderEnv {
                header: header.clone(),
                variable: format!("MCP_HEADER_{stem}{suffix}"),
            };
            (name, value.as_str())
        })
    }
}
