//! `sunglasses login` and `sunglasses logout`.

use std::io::{self, BufRead, BufReader, IsTerminal};

use url::Url;

use super::output::{COMMAND, GOOD};
use super::selection::Selection;
use super::{Context, Failure, Outcome};
use crate::proxy_args::{HttpOptions, Launch, ProxyArgs};
use crate::remote::{self, Account, Choices, Forgotten};
use crate::text::visible;

/// Sign in to a remote server with OAuth
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sunglasses login linear
  sunglasses login https://mcp.example.com/mcp --no-browser")]
pub struct LoginArgs {
    #[command(flatten)]
    target: Target,

    /// Only print the address to visit
    #[arg(long)]
    no_browser: bool,

    /// Ask for this scope, instead of those that the server names (repeatable)
    #[arg(long, value_name = "SCOPE")]
    oauth_scope: Vec<String>,

    /// The address on this machine that a client was registered with [default with --client-id:
    /// http://127.0.0.1:17811/callback]
    #[arg(long, value_name = "URL")]
    redirect_uri: Option<String>,

    #[command(flatten)]
    http: HttpOptions,
}

/// Forget the sign-in to a remote server, and revoke its tokens
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  sunglasses logout linear")]
pub struct LogoutArgs {
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct Target {
    /// A wrapped entry, the --name of a proxy, or the server's address
    #[arg(value_name = "NAME|URL", allow_hyphen_values = true)]
    server: String,

    #[command(flatten)]
    selection: Selection,
}

pub fn login(args: LoginArgs, context: &Context) -> Outcome {
    let env = &context.host.env;
    let account = args.target.account(&args.http, true, context)?;
    let account = account.with_options(&args.http, env)?;
    let can_paste = args.no_browser || io::stdin().is_terminal();
    let choices = Choices {
        redirect_uri: args.redirect_uri,
        scopes: args.oauth_scope,
        pasted: can_paste.then(|| Box::new(BufReader::new(io::stdin())) as Box<dyn BufRead + Send>),
    };
    let server = visible(account.url());
    let scopes = remote::log_in(&account, env, choices, |address| {
        say!("To sign in to {server}, visit:\n\n  {COMMAND}{address}{COMMAND:#}\n");
        if !args.no_browser && open_browser(address, context).is_err() {
            say!("No browser could be opened for you.");
        }
        say!("Waiting for the browser.");
        if can_paste {
            say!("If it is on another machine, paste the address that it ends at here.");
        }
    })?;
    say!("{GOOD}Signed in{GOOD:#} to {server}.");
    if !scopes.is_empty() {
        say!("Scopes: {}", visible(&scopes.join(" ")));
    }
    say!("Running proxies use this at once. If a client gave up, reconnect the server.");
    Ok(0)
}

pub fn logout(args: LogoutArgs, context: &Context) -> Outcome {
    let account = (args.target).account(&HttpOptions::default(), false, context)?;
    let server = visible(account.url());
    match remote::log_out(&account, &context.host.env)? {
        Forgotten::NotSignedIn => say!("There was no sign-in to {server}."),
        Forgotten::Revoked => say!("{GOOD}Signed out{GOOD:#} of {server}; its tokens are revoked."),
        Forgotten::Removed => {
            say!("{GOOD}Signed out{GOOD:#} of {server}.");
            say!("The tokens are deleted here, but the server did not confirm revoking them.");
        }
    }
    Ok(0)
}

impl Target {
    /// A client's error names a server only by its label, and the command in it must work from any
    /// folder. So with `waiting_first`, a proxy that was turned away comes before the configs.
    fn account(
        &self,
        http: &HttpOptions,
        waiting_first: bool,
        context: &Context,
    ) -> Result<Account, Failure> {
        let Context { state, host, .. } = context;
        let mut recorded = Account::recorded(state, &self.server)?;
        let is_url = self.server.contains("://");
        if is_url && recorded.is_empty() {
            let wrapper = ProxyArgs {
                url: Some(self.server.clone()),
                http: http.clone(),
                ..ProxyArgs::default()
            };
            return Account::new(state, &wrapper, &host.env).map_err(Failure::usage);
        }
        let is_waiting = recorded.first().is_some_and(Account::is_waiting);
        if is_url || (waiting_first && is_waiting && self.selection.is_empty()) {
            return Ok(recorded.swap_remove(0));
        }
        match self.entry(context) {
            Ok(account) => Ok(account),
            Err(_) if recorded.len() == 1 => Ok(recorded.swap_remove(0)),
            Err(_) if recorded.len() > 1 => Err(self.ambiguous(recorded.iter())),
            Err(failure) => Err(failure),
        }
    }

    fn entry(&self, context: &Context) -> Result<Account, Failure> {
        let name = &self.server;
        let mut launches = self.selection.launches(context)?;
        launches.retain(|launch| launch.name == *name);
        if launches.is_empty() {
            return Err(
                Failure::new(format!("no wrapped entry is called {name}")).hint(format!(
                    "Wrap it with `{}`, or give the server's address.",
                    context.suggest(&["install", name, "--remote"])
                )),
            );
        }
        launches.retain(|launch| launch.wrapper.url.is_some());
        launches.sort_by(|a, b| a.wrapper.url.cmp(&b.wrapper.url));
        launches.dedup_by(|a, b| a.wrapper.url == b.wrapper.url);
        let accounts = launches.iter().map(|launch| account_of(launch, context));
        let mut accounts = accounts.collect::<Result<Vec<_>, _>>()?;
        match accounts.len() {
            0 => Err(Failure::new(format!("{name} is a local server"))
                .hint("Only a remote server has a sign-in.")),
            1 => Ok(accounts.swap_remove(0)),
            _ => Err(self.ambiguous(accounts.iter())),
        }
    }

    fn ambiguous<'a>(&self, accounts: impl Iterator<Item = &'a Account>) -> Failure {
        let addresses: Vec<&str> = accounts.map(Account::url).collect();
        Failure::usage(format!("{} is the name of several servers", self.server)).hint(format!(
            "Give one of their addresses: {}",
            addresses.join(", ")
        ))
    }
}

fn account_of(launch: &Launch, context: &Context) -> Result<Account, Failure> {
    let mut wrapper = launch.wrapper.clone();
    let mut env = context.host.env.clone();
    env.extend(launch.env.iter().cloned());
    let secret = (wrapper.http.client_secret_env.as_ref()).and_then(|name| env.get(name));
    let needed = [
        wrapper.url.as_ref(),
        wrapper.http.client_id.as_ref(),
        secret,
    ];
    let unknown = (launch.unexpanded.iter()).find(|reference| {
        needed
            .iter()
            .flatten()
            .any(|text| text.contains(*reference))
    });
    if let Some(reference) = unknown {
        let cause = format!(
            "only its client can fill in {reference} for {}",
            launch.name
        );
        return Err(Failure::new(cause)
            .hint("Start the server in the client once, then run this command again."));
    }
    wrapper.http.ca_file = wrapper.http.ca_file.map(|path| launch.cwd.join(path));
    Ok(Account::new(&context.state, &wrapper, &env)?)
}

fn open_browser(address: &Url, context: &Context) -> io::Result<()> {
    match context.host.var("BROWSER") {
        Some(browser) => open::with_detached(address.as_str(), browser),
        None => open::that_detached(address.as_str()),
    }
}
