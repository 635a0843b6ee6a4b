//! Where a server is and how it is started, and what follows from that. The proxy and the probe
//! both go by this, so they agree on a server's id and on its secrets.

use super::packages::Pin;
use super::spec::LaunchSpec;
use crate::approval::Server;
use crate::commands::Commands;
use crate::guard::Settings;
use crate::host::Host;
use crate::proxy_args::{ProxyArgs, ProxyOptions};
use crate::scan::{RuleError, Scanner};
use crate::state::StateRoot;

#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub args: &'a ProxyArgs,
    /// The working directory and the variables that the server gets.
    pub host: &'a Host,
    pub state: &'a StateRoot,
    pub commands: &'a Commands,
    /// Code to start in place of the server's pin, so that it can be reviewed before it is pinned.
    pub trial: Option<&'a Pin>,
}

impl Address<'_> {
    /// The built-in rules, the user's rules, and the server's own secrets.
    pub fn scanner(&self) -> Result<Scanner, RuleError> {
        let credentials = (self.args.credential_variables())
            .filter_map(|name| Some(("TOKEN", self.host.var(name)?)));
        let rotated = (self.args.rotated_secrets.iter()).map(|value| ("TOKEN", value.as_str()));
        let variables = self.host.variables().chain(credentials).chain(rotated);
        let scanner = crate::scan::load(self.state)?.with_environment(variables);
        Ok(scanner.with_command(&self.args.server_words()))
    }

    pub fn server(&self, scanner: &Scanner) -> Server {
        let mut server = Server::identify(self.args, &self.host.cwd, self.host.variables());
        server.mask(scanner);
        server
    }

    /// The server's process. A remote server has none.
    pub fn spec(&self) -> Option<LaunchSpec> {
        self.args
            .url
            .is_none()
            .then(|| LaunchSpec::new(&self.args.command, self.host))
    }

    pub fn settings(&self, server: &Server) -> Settings {
        Settings {
            options: ProxyOptions {
                policy: self
                    .args
                    .options
                    .policy
                    .as_ref()
                    .map(|file| self.host.cwd.join(file)),
                ..self.args.options.clone()
            },
            server_id: server.id.clone(),
            label: match &server.name {
                Some(name) => format!("the server \"{name}\""),
                None => "this server".to_owned(),
            },
            commands: self.commands.clone(),
            variables: server.variables().collect(),
            is_remote: self.args.url.is_some(),
        }
    }
}
