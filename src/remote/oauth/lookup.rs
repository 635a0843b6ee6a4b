//! Finds the server that the argument of `login` or `logout` means.

use std::sync::Arc;

use super::store::{Account, login_id};
use crate::host::Host;
use crate::proxy_args::{HttpOptions, Launch, ProxyArgs};
use crate::remote::address::MASKED;
use crate::remote::error::RemoteError;
use crate::scan::Scanner;
use crate::secrets::{self, SecretError};
use crate::state::StateRoot;

pub struct Lookup<'a> {
    /// A wrapped entry's name, a proxy's `--name`, the id in a proxy's error, or an address.
    pub target: &'a str,
    pub http: &'a HttpOptions,
    /// Whether a proxy of that name that waits for a sign-in comes before the configs.
    pub waiting_first: bool,
    pub state: &'a StateRoot,
    pub host: &'a Host,
    pub scanner: Arc<Scanner>,
}

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error(transparent)]
    State(#[from] SecretError),
    /// The address that was given as the argument cannot be used.
    #[error(transparent)]
    Address(RemoteError),
    #[error(transparent)]
    Entry(#[from] RemoteError),
    #[error("no wrapped entry is called {0}")]
    Unknown(String),
    #[error("a part of that address is masked")]
    Masked,
    #[error("{0} is a local server")]
    Local(String),
    #[error("{name} is the name of several servers")]
    Ambiguous { name: String, choices: Vec<String> },
    #[error("only its client can fill in {reference} for {name}")]
    Unexpanded { name: String, reference: String },
}

impl Lookup<'_> {
    /// `launches` gives the wrapped entries, and is called only if they are needed.
    pub fn account(&self, launches: impl FnOnce() -> Vec<Launch>) -> Result<Account, LookupError> {
        let mut recorded = Account::recorded(self.state, self.target, &self.scanner)?;
        let is_url = self.target.contains("://");
        if is_url && recorded.is_empty() {
            return self.new_address();
        }
        let is_waiting = self.waiting_first && recorded.first().is_some_and(Account::is_waiting);
        if is_waiting {
            recorded.truncate(1);
        }
        let is_decided = is_waiting || is_url || recorded.iter().any(|one| one.id() == self.target);
        let needs_entries = !is_decided || recorded.iter().any(Account::lacks_path);
        let mut launches = if needs_entries {
            launches()
        } else {
            Vec::new()
        };
        for launch in &mut launches {
            match self.resolve(launch) {
                Err(error) if launch.name == self.target => return Err(error.into()),
                _ => {}
            }
        }
        // A record leaves out the key in an address, which the entry still has.
        for url in launches
            .iter()
            .filter_map(|launch| launch.wrapper.url.as_ref())
        {
            for account in &mut recorded {
                account.learn_address(url);
            }
        }
        if is_decided {
            return self.only(recorded);
        }
        match self.entry(launches) {
            Err(_) if !recorded.is_empty() => self.only(recorded),
            found => found,
        }
    }

    /// Puts in the stored secrets that a sign-in needs: those of the URL, and the client secret.
    fn resolve(&self, launch: &mut Launch) -> Result<(), SecretError> {
        let needed = &launch.wrapper.http.client_secret_env;
        let variables = launch
            .env
            .iter()
            .filter(|(name, _)| needed.as_ref() == Some(name));
        let mut host = Host {
            cwd: launch.cwd.clone(),
            ..self.host.clone()
        };
        host.env.extend(variables.cloned());
        if launch.wrapper.url.is_some() {
            secrets::resolve(self.state, &mut launch.wrapper, &mut host)?;
            let name = launch.wrapper.http.client_secret_env.as_ref();
            launch
                .env
                .extend(name.and_then(|name| host.env.remove_entry(name)));
        }
        Ok(())
    }

    fn new_address(&self) -> Result<Account, LookupError> {
        if self.target.contains(MASKED) {
            return Err(LookupError::Masked);
        }
        let args = ProxyArgs {
            url: Some(self.target.to_owned()),
            http: self.http.clone(),
            ..ProxyArgs::default()
        };
        Account::new(self.state, &args, &self.host.env, self.scanner.clone())
            .map_err(LookupError::Address)
    }

    fn entry(&self, mut launches: Vec<Launch>) -> Result<Account, LookupError> {
        launches.retain(|launch| {
            launch.name == self.target
                || launch.wrapper.url.is_some() && login_id(&launch.wrapper) == self.target
        });
        if launches.is_empty() {
            return Err(LookupError::Unknown(self.target.to_owned()));
        }
        launches.retain(|launch| launch.wrapper.url.is_some());
        if launches.is_empty() {
            return Err(LookupError::Local(self.target.to_owned()));
        }
        launches.sort_by(|a, b| a.wrapper.url.cmp(&b.wrapper.url));
        launches.dedup_by(|a, b| a.wrapper.url == b.wrapper.url);
        let accounts = launches.iter().map(|launch| self.account_of(launch));
        self.only(accounts.collect::<Result<_, _>>()?)
    }

    fn only(&self, mut accounts: Vec<Account>) -> Result<Account, LookupError> {
        match accounts.len() {
            1 => Ok(accounts.swap_remove(0)),
            _ => Err(LookupError::Ambiguous {
                name: self.target.to_owned(),
                choices: accounts
                    .iter()
                    .map(|one| format!("{} for {}", one.id(), one.url()))
                    .collect(),
            }),
        }
    }

    fn account_of(&self, launch: &Launch) -> Result<Account, LookupError> {
        let mut args = launch.wrapper.clone();
        let env = launch.environment(self.host);
        let secret = (args.http.client_secret_env.as_ref()).and_then(|name| env.get(name));
        let needed = [args.url.as_ref(), args.http.client_id.as_ref(), secret];
        let is_needed = |reference: &&String| {
            needed
                .iter()
                .flatten()
                .any(|text| text.contains(*reference))
        };
        if let Some(reference) = launch.unexpanded.iter().find(is_needed) {
            return Err(LookupError::Unexpanded {
                name: launch.name.clone(),
                reference: reference.clone(),
            });
        }
        args.http.ca_file = args.http.ca_file.map(|path| launch.cwd.join(path));
        Ok(Account::new(self.state, &args, &env, self.scanner.clone())?)
    }
}
