//! The proxy, for programs that embed it.

use std::ffi::OsString;
use std::path::PathBuf;

use super::setup::ProxyConfig;
use crate::commands::Commands;
use crate::host::Host;
use crate::launch::{Address, StartError};
use crate::policy::Policy;
use crate::proxy_args::ProxyArgs;
use crate::state::StateRoot;

/// Guards an MCP server over this process's stdin and stdout, as `sunglasses proxy` does.
///
/// By default the server waits for a person's approval, which the `sunglasses` command gives, and
/// credentials are withheld in both directions.
///
/// ```no_run
/// use sunglasses::{Gateway, Policy};
///
/// let code = Gateway::new(["npx", "-y", "@modelcontextprotocol/server-everything"])
///     .name("everything")
///     .policy(Policy::load("policy.json")?)
///     .enforce()
///     .run()?;
/// std::process::exit(code);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "a gateway does nothing until it is run"]
pub struct Gateway {
    wrapper: ProxyArgs,
    policy: Option<Policy>,
}

/// Why a [`Gateway`] could not start. Its text names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct GatewayError(StartError);

impl Gateway {
    /// A gateway in front of `command`: the server's program, then its arguments.
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Gateway {
        Gateway {
            wrapper: ProxyArgs {
                command: command.into_iter().map(Into::into).collect(),
                ..ProxyArgs::default()
            },
            policy: None,
        }
    }

    /// What to call the server in refusals, reviews and receipts.
    pub fn name(mut self, name: impl Into<String>) -> Gateway {
        self.wrapper.name = Some(name.into());
        self
    }

    /// Judges tool calls by `policy`. Without [`Gateway::enforce`] its denials are only logged.
    pub fn policy(mut self, policy: Policy) -> Gateway {
        self.policy = Some(policy);
        self
    }

    /// Stops the calls that the policy denies. It undoes [`Gateway::observe`].
    pub fn enforce(mut self) -> Gateway {
        (self.wrapper.options.enforce, self.wrapper.options.observe) = (true, false);
        self
    }

    /// Logs what would be stopped, and stops nothing. It undoes [`Gateway::enforce`].
    pub fn observe(mut self) -> Gateway {
        (self.wrapper.options.enforce, self.wrapper.options.observe) = (false, true);
        self
    }

    /// Does not wait for a person's approval. Credentials are still withheld.
    pub fn no_approval(mut self) -> Gateway {
        self.wrapper.options.no_approval = true;
        self
    }

    /// Keeps approvals and receipts under `path` instead of `~/.sunglasses/proxy`.
    pub fn state_root(mut self, path: impl Into<PathBuf>) -> Gateway {
        self.wrapper.state_root = Some(path.into());
        self
    }

    /// Starts the server, relays until either side ends, and returns the server's exit code.
    ///
    /// This takes over stdin, stdout, SIGHUP, SIGINT, SIGTERM and SIGIO for good, so the program should
    /// exit when it returns.
    pub fn run(self) -> Result<i32, GatewayError> {
        let Gateway { wrapper, policy } = self;
        let start = || {
            let host = Host::current()?;
            let chosen = wrapper
                .state_root
                .as_deref()
                .map(std::path::absolute)
                .transpose()?;
            let commands = Commands {
                program: "sunglasses".to_owned(),
                state_root: chosen.as_ref().map(|root| root.display().to_string()),
                entry_args: Vec::new(),
            };
            let state = chosen.map_or_else(|| StateRoot::under_home(&host.home), StateRoot::new);
            let address = Address {
                args: &wrapper,
                host: &host,
                state: &state,
                commands: &commands,
                trial: None,
            };
            super::supervisor::run(ProxyConfig { address, policy })
        };
        start().map_err(GatewayError)
    }
}
