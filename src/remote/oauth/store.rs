//! The two documents that are kept for a server: its tokens, and what `login` needs to know of it.
//! They are files in `oauth/`, or parts of the secret store once there is one.
//!
//! Both are named by a digest of the whole address, so servers whose addresses differ only in a key
//! have separate sign-ins. The key itself is never in the second file.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use url::Url;

use super::challenge::{Asked, Challenge};
use super::grant::Grant;
use crate::digest::sha256_hex;
use crate::proxy_args::{HttpOptions, ProxyArgs};
use crate::remote::address::{MASKED, keys_in, masked, parse_url, without_user_info};
use crate::remote::error::RemoteError;
use crate::remote::secrets::Secrets;
use crate::remote::settings::{Env, required};
use crate::scan::Scanner;
use crate::secrets::{SecretError, documents};
use crate::state::{Lock, StateError, StateRoot, Stored};

const SERVER_SUFFIX: &str = ".server.json";
const GRANT_SUFFIX: &str = ".tokens.json";
/// How many digits of an account's key make the id that `login` takes.
const ID_LENGTH: usize = 8;

/// A server's place in the store. A sign-in belongs to an address, whichever entries lead there.
#[derive(Clone)]
pub struct Account {
    state: StateRoot,
    key: String,
    /// The whole address. A record has it only if there is no key in it.
    address: Option<Url>,
    scanner: Arc<Scanner>,
    pub(super) server: Server,
}

/// What a proxy leaves for `login`, which may run where neither the entry nor its variables are.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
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

impl Stored for Server {
    const FORMAT: u32 = 1;
}

impl Account {
    /// The account of the server that `wrapper` guards.
    pub fn new(
        state: &StateRoot,
        wrapper: &ProxyArgs,
        env: &Env,
        scanner: Arc<Scanner>,
    ) -> Result<Account, RemoteError> {
        let written = wrapper.url.clone().unwrap_or_default();
        let url = parse_url(&written, &wrapper.http)?;
        let account = Account {
            state: state.clone(),
            key: key_of(&url),
            server: Server {
                names: wrapper.name.iter().cloned().collect(),
                url: masked(&written, &scanner),
                allow_http: false,
                ca_file: None,
                client_id: None,
                client_secret: None,
                redirect_uri: None,
                asked: None,
            },
            address: Some(url),
            scanner,
        };
        account.with_options(&wrapper.http, env)
    }

    /// The accounts that proxies or `login` have recorded under a name, an id, an address or a masked
    /// address. Those that wait for a sign-in come first, the latest foremost.
    pub fn recorded(
        state: &StateRoot,
        word: &str,
        scanner: &Arc<Scanner>,
    ) -> Result<Vec<Account>, SecretError> {
        let masked_word = word.contains(MASKED).then(|| masked(word, scanner));
        let mut found = Vec::new();
        for (key, server) in records(state)? {
            let mut account = Account {
                state: state.clone(),
                key,
                address: None,
                scanner: scanner.clone(),
                server: server.scrubbed(scanner),
            };
            account.learn_address(&server.url);
            if account.learn_address(word)
                || account.id() == word
                || server.names.contains(word)
                || masked_word.as_deref() == Some(account.url())
            {
                let file = state.path(&server_file(&account.key));
                found.push((
                    file.metadata().and_then(|file| file.modified()).ok(),
                    account,
                ));
            }
        }
        found.sort_by_key(|(written, account)| Reverse((account.is_waiting(), *written)));
        Ok(found.into_iter().map(|(_, account)| account).collect())
    }

    /// Takes `address` as the whole address if it is this account's, and says whether it is.
    pub fn learn_address(&mut self, address: &str) -> bool {
        let url = without_fragment(address).filter(|url| key_of(url) == self.key);
        url.map(|url| self.address = Some(url)).is_some()
    }

    /// What `login` and `logout` take for exactly this server.
    pub fn id(&self) -> &str {
        self.key.get(..ID_LENGTH).unwrap_or(&self.key)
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

    /// The keys in the address, as far as they are known here.
    pub(in crate::remote) fn url_keys(&self) -> Secrets {
        (self.address.iter())
            .flat_map(|url| keys_in(url, &self.scanner))
            .collect()
    }

    /// The address as an authorization server may learn it: without user info or a query.
    pub(super) fn resource(&self) -> Result<Url, RemoteError> {
        let address = self.address.as_ref().map_or(self.url(), Url::as_str);
        let mut url = without_user_info(parse_url(address, &self.http_options())?);
        url.set_query(None);
        Ok(url)
    }

    /// Whether a part of [`Account::resource`] is masked, because only the record is known.
    pub(super) fn lacks_path(&self) -> bool {
        self.address.is_none()
            && self
                .resource()
                .ok()
                .is_none_or(|url| url.path().contains(MASKED))
    }

    /// Takes the address that an earlier sign-in was for, if it is the one that the record masks.
    pub(super) fn learn_path_from(&mut self, grant: &Grant) {
        let shown = masked(&grant.resource, &self.scanner);
        if self.lacks_path() && self.resource().is_ok_and(|url| url.as_str() == shown) {
            self.address = without_fragment(&grant.resource);
        }
    }

    /// This account with what is on record for its server: its other names, what proxies were asked
    /// for, and a client that only an earlier `login` was told of.
    pub(super) fn with_record(&self) -> Result<Account, SecretError> {
        let mut account = self.clone();
        let server = &mut account.server;
        let stored = documents::read::<Server>(&self.state, &server_file(&self.key))?;
        server.asked = None;
        if let Some(stored) = stored.map(|stored| stored.scrubbed(&self.scanner)) {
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

    pub(super) fn record(&self, mut asked: Option<Asked>) -> Result<(), SecretError> {
        let _lock = self.state.lock("oauth")?;
        let server = self.with_record()?.server;
        if let Some((asked, before)) = asked.as_mut().zip(server.asked.clone()) {
            asked.scopes.extend(before.scopes);
        }
        let server = Server { asked, ..server }.scrubbed(&self.scanner);
        server.save(&self.state, &self.key)
    }

    pub(super) fn grant(&self) -> Result<Option<Grant>, SecretError> {
        documents::read(&self.state, &grant_file(&self.key))
    }

    /// Waits until no other process is renewing, replacing or removing the grant.
    pub(super) fn lock(&self) -> Result<Lock, StateError> {
        lock_grant(&self.state, &self.key)
    }

    /// The caller holds the lock.
    pub(super) fn save(&self, grant: &Grant) -> Result<(), SecretError> {
        documents::write(&self.state, &grant_file(&self.key), grant)
    }

    /// Removes both files, and returns the grant if there was one.
    pub(super) fn forget(&self) -> Result<Option<Grant>, SecretError> {
        let _lock = self.lock()?;
        // Reading both first keeps a file of a newer format from being removed.
        let (grant, _) = (self.grant()?, self.with_record()?);
        documents::remove(&self.state, &grant_file(&self.key))?;
        documents::remove(&self.state, &server_file(&self.key))?;
        Ok(grant)
    }
}

impl Server {
    /// A record is in the secret store only if it has a secret, so that a server which merely asks
    /// for a sign-in needs no keychain.
    fn save(&self, state: &StateRoot, key: &str) -> Result<(), SecretError> {
        match self.client_secret {
            Some(_) => documents::write(state, &server_file(key), self),
            None => Ok(state.write(&server_file(key), self)?),
        }
    }

    /// This record without a key in its address, and without anything in its challenge that may
    /// hold a credential. `login` asks the server again for what is missing.
    fn scrubbed(&self, scanner: &Scanner) -> Server {
        let url = without_fragment(&self.url);
        let keys: Secrets = url.iter().flat_map(|url| keys_in(url, scanner)).collect();
        let has_secret = |text: &str| {
            text.contains(MASKED) || keys.is_in(text.as_bytes()) || scanner.mask(text) != text
        };
        let scrub = |asked: &Asked| Asked {
            challenge: (asked.challenge.as_ref().zip(url.as_ref())).and_then(|(header, url)| {
                let mut challenge = Challenge::parse(header, url).without(has_secret);
                (challenge.metadata).take_if(|url| masked(url.as_str(), scanner) != url.as_str());
                challenge.asked().challenge
            }),
            scopes: asked
                .scopes
                .iter()
                .filter(|scope| !has_secret(scope))
                .cloned()
                .collect(),
        };
        Server {
            url: masked(&self.url, scanner),
            asked: self.asked.as_ref().map(scrub),
            ..self.clone()
        }
    }
}

/// The argument with which `login` finds the server that `args` guards. It is the same in every
/// folder, and shows neither a key nor a word of the entry, which some clients would blank.
pub fn login_id(args: &ProxyArgs) -> String {
    let url = args.url.as_deref().and_then(without_fragment);
    url.map(|url| key_of(&url)[..ID_LENGTH].to_owned())
        .unwrap_or_default()
}

/// Removes the credentials that the first release left in its records of servers. Names, formats
/// and tokens stay as they are, so a proxy of that release goes on working.
pub fn scrub_sign_ins(state: &StateRoot, scanner: &Scanner) -> Result<(), SecretError> {
    if records(state)?.is_empty() {
        return Ok(());
    }
    let _lock = state.lock("oauth")?;
    for (key, server) in records(state)? {
        let scrubbed = server.scrubbed(scanner);
        if scrubbed != server {
            scrubbed.save(state, &key)?;
        }
    }
    Ok(())
}

/// The keys of the sign-ins whose tokens are in files of their own.
pub fn plain_sign_ins(state: &StateRoot) -> Vec<String> {
    let files = state.list("oauth").unwrap_or_default();
    let keys = files
        .iter()
        .filter_map(|file| file.strip_suffix(GRANT_SUFFIX));
    keys.map(str::to_owned).collect()
}

/// Moves tokens and client secrets from their files into the secret store. A file that cannot be
/// read stays, and is reported when its server is used.
pub fn move_sign_ins(state: &StateRoot) -> Result<(), SecretError> {
    for key in plain_sign_ins(state) {
        let _lock = lock_grant(state, &key)?;
        if let Ok(Some(grant)) = state.read::<Grant>(&grant_file(&key)) {
            documents::write(state, &grant_file(&key), &grant)?;
        }
    }
    let _lock = state.lock("oauth")?;
    let mut with_secret =
        (records(state)?.into_iter()).filter(|(_, server)| server.client_secret.is_some());
    with_secret.try_for_each(|(key, server)| server.save(state, &key))
}

/// Every record that can be read, with its key. A damaged one is reported when its own server is
/// used, and stops no other.
fn records(state: &StateRoot) -> Result<Vec<(String, Server)>, SecretError> {
    let files = documents::list(state, "oauth")?;
    let keys = files
        .iter()
        .filter_map(|file| file.strip_suffix(SERVER_SUFFIX));
    let read = |key: &str| {
        Some((
            key.to_owned(),
            documents::read(state, &server_file(key)).ok()??,
        ))
    };
    Ok(keys.filter_map(read).collect())
}

fn server_file(key: &str) -> String {
    format!("oauth/{key}{SERVER_SUFFIX}")
}

fn grant_file(key: &str) -> String {
    format!("oauth/{key}{GRANT_SUFFIX}")
}

fn lock_grant(state: &StateRoot, key: &str) -> Result<Lock, StateError> {
    state.lock(&format!("oauth-{key}"))
}

fn key_of(url: &Url) -> String {
    sha256_hex(url.as_str())[..32].to_owned()
}

fn without_fragment(address: &str) -> Option<Url> {
    let mut url = Url::parse(address).ok()?;
    url.set_fragment(None);
    Some(url)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn scrubbing_removes_credentials_and_keeps_the_sign_in_with_its_server() {
        let key = concat!("Zq81LmXv09Rt", "2KpWn8Bd4HsY");
        let url = format!("https://mcp.invalid/s/{key}/mcp");
        let challenge = format!(
            r#"Bearer resource_metadata="{url}/about", scope="read", error_description="no hunter2""#
        );
        let mut record = json!({
            "format": 1, "names": ["notes"], "url": url, "allow_http": true, "ca_file": "/ca.pem",
            "client_id": "id", "client_secret": "sesame", "redirect_uri": "http://localhost:1/",
            "asked": {"challenge": challenge, "scopes": ["read", key]},
        });
        let dir = tempfile::tempdir().unwrap();
        let (state, scanner) = (StateRoot::new(dir.path()), Arc::default());
        let file = server_file(&sha256_hex(&url)[..32]);
        state
            .write_bytes(&file, record.to_string().as_bytes())
            .unwrap();
        state
            .write_bytes("oauth/damaged.server.json", b"{")
            .unwrap();

        record["url"] = "https://mcp.invalid/s/[REDACTED]/mcp".into();
        record["asked"] = json!({"challenge": r#"Bearer scope="read""#, "scopes": ["read"]});
        for _ in 0..2 {
            scrub_sign_ins(&state, &scanner).unwrap();
            let stored = state.read_bytes(&file).unwrap().unwrap();
            assert_eq!(serde_json::from_slice::<Value>(&stored).unwrap(), record);
        }
        for word in ["notes", &url] {
            let found = Account::recorded(&state, word, &scanner).unwrap();
            assert_eq!(server_file(&found[0].key), file);
        }
    }
}
