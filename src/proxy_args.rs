//! The argument list of a wrapped entry. The installer writes it and the proxy reads it; this is
//! the only place where the two meet.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use clap::{Args, Parser};

/// The size limit of a message unless `--max-message-size` says otherwise.
pub const DEFAULT_MAX_MESSAGE_SIZE: usize = 64 << 20;

/// Everything that follows `sunglasses proxy`.
#[derive(Args, Clone, Debug, Default, PartialEq, Eq)]
pub struct ProxyArgs {
    /// What to call the server in refusals, reviews and receipts
    #[arg(long, value_name = "LABEL", allow_hyphen_values = true)]
    pub name: Option<String>,

    #[command(flatten)]
    pub options: ProxyOptions,

    /// Guard the remote server at this address, instead of a command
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
}

/// The options that choose the proxy's layers. `install` takes them too.
#[derive(Args, Clone, Debug, Default, PartialEq, Eq)]
pub struct ProxyOptions {
    /// Judge tool calls by this policy file; without --enforce its denials are only logged
    #[arg(long, value_name = "FILE", help_heading = LAYERS)]
    pub policy: Option<PathBuf>,

    /// Stop the calls that the policy denies
    #[arg(long, help_heading = LAYERS)]
    pub enforce: bool,

    /// Log what would be stopped, and stop nothing
    #[arg(long, conflicts_with = "enforce", help_heading = LAYERS)]
    pub observe: bool,

    /// Do not wait for a person's approval, for CI and containers
    #[arg(long, help_heading = LAYERS)]
    pub no_approval: bool,

    /// A label of your own to record in receipts
    #[arg(long, value_name = "LABEL", allow_hyphen_values = true, help_heading = LAYERS)]
    pub slug: Option<String>,

    /// Refuse larger messages: bytes, or a number with KiB, MiB or GiB [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = LAYERS)]
    pub max_message_size: Option<usize>,

    /// Also report the proxy's start and end on stderr
    #[arg(long, short, help_heading = LAYERS)]
    pub verbose: bool,
}

/// How to reach and sign in to a remote server. `install` takes these too.
#[derive(Args, Clone, Debug, Default, PartialEq, Eq)]
pub struct HttpOptions {
    /// Allow plain http to a host other than this machine
    #[arg(long, help_heading = REMOTE)]
    pub allow_http: bool,

    /// Also trust the certificate authorities in this PEM file
    #[arg(long, value_name = "FILE", help_heading = REMOTE)]
    pub ca_file: Option<PathBuf>,

    /// Sign in with this OAuth client id, or client metadata URL, instead of registering
    #[arg(long, value_name = "ID", help_heading = REMOTE)]
    pub client_id: Option<String>,

    /// Take the OAuth client's secret from this environment variable
    #[arg(long, value_name = "VARIABLE", help_heading = REMOTE)]
    pub client_secret_env: Option<String>,
}

const LAYERS: &str = "Proxy options";
const REMOTE: &str = "Remote servers";

/// A header, and the variable that holds its value, so that no value stands in an argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeaderEnv {
    pub header: String,
    pub variable: String,
}

/// Whether a header's name leaves open that its value is a credential.
pub fn is_credential_header(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let mut words = "AUTH KEY TOKEN SECRET PASS COOKIE CREDENTIAL SESSION SIGNATURE JWT".split(' ');
    words.any(|word| name.contains(word))
}

/// A wrapped entry as its client would start it.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The entry's name in its config.
    pub name: String,
    pub config: PathBuf,
    /// Whether the config belongs to a project, so that someone else may have written it.
    pub from_project: bool,
    pub disabled: bool,
    /// The arguments, with the client's variables expanded wherever we can know their values.
    pub wrapper: ProxyArgs,
    /// The entry's own variables, expanded likewise.
    pub env: Vec<(String, String)>,
    pub cwd: PathBuf,
    /// The variable references, as written, that only the client can expand.
    pub unexpanded: Vec<String>,
}

impl ProxyArgs {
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
        let ProxyArgs { options, http, .. } = self;
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let valued = [
            ("--name", self.name.clone()),
            ("--state-root", path(&self.state_root)),
            ("--policy", path(&options.policy)),
            ("--slug", options.slug.clone()),
            (
                "--max-message-size",
                options.max_message_size.map(|size| size.to_string()),
            ),
            ("--ca-file", path(&http.ca_file)),
            ("--client-id", http.client_id.clone()),
            ("--client-secret-env", http.client_secret_env.clone()),
            ("--bearer-env", self.bearer_env.clone()),
        ];
        let headers = self
            .headers
            .iter()
            .map(|header| ("--header-env", Some(header.to_string())));
        let switches = [
            ("--no-approval", options.no_approval),
            ("--enforce", options.enforce),
            ("--observe", options.observe),
            ("--verbose", options.verbose),
            ("--allow-http", http.allow_http),
        ];

        let mut words = vec!["proxy".to_owned()];
        for (flag, value) in valued.into_iter().chain(headers) {
            match value {
                // Joined to its flag, a value cannot be taken for a flag or for the `--`.
                Some(value) if value.starts_with('-') => words.push(format!("{flag}={value}")),
                Some(value) => words.extend([flag.to_owned(), value]),
                None => {}
            }
        }
        words.extend(
            switches
                .iter()
                .filter(|(_, on)| *on)
                .map(|(flag, _)| (*flag).to_owned()),
        );
        match &self.url {
            Some(url) => words.extend(["--url".to_owned(), url.clone()]),
            None => words.push("--".to_owned()),
        }
        words
    }
}

impl Launch {
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl ProxyOptions {
    /// Whether the approval gate is on.
    pub fn gated(&self) -> bool {
        !self.observe && !self.no_approval
    }

    pub fn message_limit(&self) -> usize {
        self.max_message_size.unwrap_or(DEFAULT_MAX_MESSAGE_SIZE)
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

fn parse_size(text: &str) -> Result<usize, &'static str> {
    const EXPECTED: &str = "expected a size above zero, such as 1048576, 512KiB or 128MiB";
    let (digits, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let unit: usize = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "k" | "kb" | "kib" => 1 << 10,
        "m" | "mb" | "mib" => 1 << 20,
        "g" | "gb" | "gib" => 1 << 30,
        _ => return Err(EXPECTED),
    };
    let size = digits
        .parse::<usize>()
        .ok()
        .and_then(|number| number.checked_mul(unit));
    size.filter(|size| *size > 0).ok_or(EXPECTED)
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

    #[test]
    fn sizes_take_units() {
        assert_eq!(
            ["10", "2KiB", "1 mb"].map(parse_size),
            [Ok(10), Ok(2048), Ok(1 << 20)]
        );
        assert!(
            ["0", "MiB", "1.5M", "99999999999999999999G"]
                .map(parse_size)
                .iter()
                .all(Result::is_err)
        );
    }
}
