//! Reads and writes the arguments that follow `sunglasses proxy`.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use clap::{Args, Parser};

use super::option_set::{Field, OptionSet, Setting};
use super::options::{HttpOptions, ProxyOptions, REMOTE};

/// Everything that follows `sunglasses proxy`.
#[derive(Args, Clone, Debug, Default, PartialEq, Eq)]
pub struct ProxyArgs {
    /// What to call the server in refusals, reviews and receipts
    #[arg(long, value_name = "LABEL", allow_hyphen_values = true)]
    pub name: Option<String>,

    #[command(flatten)]
    pub options: ProxyOptions,

    /// Guard the remote server at this address instead of a command; `env:NAME` reads a variable
    #[arg(long, value_name = "URL", conflicts_with = "command", help_heading = REMOTE)]
    pub url: Option<String>,

    /// Send a header whose value is in an environment variable (repeatable)
    #[arg(long = "header-env", value_name = "HEADER=VARIABLE", requires = "url", help_heading = REMOTE)]
    pub headers: Vec<HeaderEnv>,

    /// Send the value of this environment variable as a bearer token
    #[arg(long, value_name = "VARIABLE", requires = "url", help_heading = REMOTE)]
    pub bearer_env: Option<String>,

    #[command(flatten)]
    pub http: HttpOptions,

    /// The server's program and its arguments
    #[arg(last = true, value_name = "CMD", required_unless_present = "url")]
    pub command: Vec<OsString>,

    /// The command line takes this as a global flag; an entry carries it like any other.
    #[arg(skip)]
    pub state_root: Option<PathBuf>,

    /// The variable that holds `url`, which then stays out of the list of processes.
    #[arg(skip)]
    pub url_variable: Option<String>,

    /// The server's command or URL as it was before its secrets were moved into the store.
    #[arg(skip)]
    pub original_words: Option<Vec<String>>,

    /// The values that the server gets from the store in place of those that were moved there.
    #[arg(skip)]
    pub rotated_secrets: Vec<String>,
}

/// Starts a `--url` that names a variable.
const FROM_VARIABLE: &str = "env:";

/// The variable that `--url` names has no value.
#[derive(Debug, thiserror::Error)]
#[error(
    "--url names the variable {0}, which is not set; give it the server's address in the entry's variables"
)]
pub struct UnsetUrl(String);

/// A header, and the variable that holds its value, so that no value stands in an argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeaderEnv {
    pub header: String,
    pub variable: String,
}

/// Whether a header's name suggests that its value may be a credential.
pub fn is_credential_header(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let mut words = "AUTH KEY TOKEN SECRET PASS COOKIE CREDENTIAL SESSION SIGNATURE JWT".split(' ');
    words.any(|word| name.contains(word))
}

impl ProxyArgs {
    /// The server's command or its URL, with any credentials that are in it.
    pub fn server_words(&self) -> Vec<String> {
        match &self.url {
            Some(url) => vec![url.clone()],
            None => (self.command.iter())
                .map(|word| word.to_string_lossy().into_owned())
                .collect(),
        }
    }

    /// The words that the server's id is made from. Moving or rotating a secret does not change them.
    pub fn identifying_words(&self) -> Vec<String> {
        (self.original_words.clone()).unwrap_or_else(|| self.server_words())
    }

    /// The variables that hold credentials for the server, whatever they are called.
    pub fn credential_variables(&self) -> impl Iterator<Item = &String> {
        let headers = self
            .headers
            .iter()
            .filter(|sent| is_credential_header(&sent.header));
        (headers.map(|sent| &sent.variable))
            .chain(&self.bearer_env)
            .chain(&self.http.client_secret_env)
    }

    /// Replaces a `--url` of the form `env:NAME` by the value of that variable.
    pub fn resolve_url<'v>(
        &mut self,
        variable: impl FnOnce(&str) -> Option<&'v str>,
    ) -> Result<(), UnsetUrl> {
        if let Some(name) = self
            .url
            .as_ref()
            .and_then(|url| url.strip_prefix(FROM_VARIABLE))
        {
            let url = variable(name).ok_or_else(|| UnsetUrl(name.to_owned()))?;
            self.url_variable = Some(name.to_owned());
            self.url = Some(url.to_owned());
        }
        Ok(())
    }

    /// Whether the first release would reject these arguments.
    pub fn needs_recent_runtime(&self) -> bool {
        self.options.mask
            || self.options.mask_for.is_some()
            || self.options.no_scan
            || self.url_variable.is_some()
    }

    /// Reads an entry's arguments, from `proxy` on. `None` means that they are not ours.
    pub fn parse<S: AsRef<str>>(args: &[S]) -> Option<ProxyArgs> {
        #[derive(Parser)]
        struct Entry {
            #[arg(long)]
            state_root: Option<PathBuf>,
            #[command(flatten)]
            wrapper: ProxyArgs,
        }
        if args.first()?.as_ref() != "proxy" {
            return None;
        }
        let Entry {
            state_root,
            wrapper,
        } = Entry::try_parse_from(args.iter().map(AsRef::as_ref)).ok()?;
        Some(ProxyArgs {
            state_root,
            ..wrapper
        })
    }

    /// The words that go in front of the original command, from `proxy` to `--`. For a remote
    /// server they are the whole list.
    pub fn to_args(&self) -> Vec<String> {
        let own = |name: &str, setting| (name.to_owned(), setting);
        let headers = (self.headers.iter())
            .map(|header| own("header-env", Setting::Value(header.to_string())));
        let settings = [
            own("name", self.name.setting()),
            own("state-root", self.state_root.setting()),
        ]
        .into_iter()
        .chain(self.options.settings())
        .chain(self.http.settings())
        .chain([own("bearer-env", self.bearer_env.setting())])
        .chain(headers);

        let (mut words, mut switches) = (vec!["proxy".to_owned()], Vec::new());
        for (name, setting) in settings {
            match setting {
                // Joined to its flag, a value cannot be taken for a flag or for the `--`.
                Setting::Value(value) if value.starts_with('-') => {
                    words.push(format!("--{name}={value}"))
                }
                Setting::Value(value) => words.extend([format!("--{name}"), value]),
                Setting::Switch => switches.push(format!("--{name}")),
                Setting::Unset => {}
            }
        }
        words.append(&mut switches);
        let from_variable =
            (self.url_variable.as_ref()).map(|name| format!("{FROM_VARIABLE}{name}"));
        match from_variable.as_ref().or(self.url.as_ref()) {
            Some(url) => words.extend(["--url".to_owned(), url.clone()]),
            None => words.push("--".to_owned()),
        }
        words
    }
}

impl FromStr for HeaderEnv {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<HeaderEnv, Self::Err> {
        match text.split_once('=') {
            Some((header, variable)) if !header.is_empty() && !variable.is_empty() => {
                Ok(HeaderEnv {
                    header: header.to_owned(),
                    variable: variable.to_owned(),
                })
            }
            _ => Err("expected a header and a variable's name, such as X-Api-Key=MY_KEY"),
        }
    }
}

impl fmt::Display for HeaderEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.header, self.variable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_survives_being_written_and_read() {
        let local = "proxy --name=-- --state-root /s --policy /p --slug x --max-message-size 1024 --no-approval --enforce --verbose -- npx --name y";
        let remote = "proxy --ca-file /c --client-id i --client-secret-env S --bearer-env B --header-env X-Key=K --observe --allow-http --url http://h/mcp";
        for line in [local, remote] {
            let args: Vec<&str> = line.split(' ').collect();
            let wrapper = ProxyArgs::parse(&args).unwrap();
            let mut words = wrapper.to_args();
            words.extend(
                wrapper
                    .command
                    .iter()
                    .map(|word| word.to_str().unwrap().to_owned()),
            );
            assert_eq!(words, args);
        }
    }

    #[test]
    fn other_argument_lists_are_not_ours() {
        for args in [
            &["-y", "server"][..],
            &["proxy"],
            &["proxy", "--port", "1", "--", "x"],
            &[],
        ] {
            assert_eq!(ProxyArgs::parse(args), None);
        }
    }
}
