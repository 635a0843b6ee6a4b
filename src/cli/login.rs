//! `sunglasses login` and `sunglasses logout`.

use std::io::{self, BufRead, BufReader, IsTerminal};

use url::Url;

use super::output::{COMMAND, GOOD};
use super::selection::Selection;
use super::{Context, Failure, Outcome};
use crate::proxy_args::HttpOptions;
use crate::remote::{self, Account, LoginOptions, LogoutOutcome, Lookup, LookupError};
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
    /// A wrapped entry, the --name of a proxy, the id in a proxy's error, or the server's address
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
    let options = LoginOptions {
        redirect_uri: args.redirect_uri,
        scopes: args.oauth_scope,
        pasted: can_paste.then(|| Box::new(BufReader::new(io::stdin())) as Box<dyn BufRead + Send>),
    };
    let server = visible(account.url());
    let scopes = remote::log_in(&account, env, options, |page| {
        let address = &page.address;
        say!("To sign in to {server}, visit:\n\n  {COMMAND}{address}{COMMAND:#}\n");
        if let Some(masked) = &page.masked {
            say!(
                "On another machine, visit this, with the server's key in the masked place:\n\n  {masked}\n"
            );
        }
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
        LogoutOutcome::NotSignedIn => say!("There was no sign-in to {server}."),
        LogoutOutcome::Revoked => {
            say!("{GOOD}Signed out{GOOD:#} of {server}; its tokens are revoked.")
        }
        LogoutOutcome::Removed => {
            say!("{GOOD}Signed out{GOOD:#} of {server}.");
            say!("The tokens are deleted here, but the server did not confirm revoking them.");
        }
    }
    Ok(0)
}

impl Target {
    fn account(
        &self,
        http: &HttpOptions,
        waiting_first: bool,
        context: &Context,
    ) -> Result<Account, Failure> {
        let lookup = Lookup {
            target: &self.server,
            http,
            waiting_first: waiting_first && self.selection.is_empty(),
            state: &context.state,
            host: &context.host,
            scanner: crate::scan::load(&context.state)?.into(),
        };
        // Configs that cannot be read matter only if no proxy has recorded the server either.
        let mut unreadable = None;
        let found = lookup.account(|| {
            let launches = self.selection.launches(context);
            launches
                .map_err(|failure| unreadable = Some(failure))
                .unwrap_or_default()
        });
        found.map_err(|error| unreadable.unwrap_or_else(|| explain(&error, context)))
    }
}

fn explain(error: &LookupError, context: &Context) -> Failure {
    match error {
        LookupError::State(_) | LookupError::Entry(_) => Failure::new(error),
        LookupError::Address(_) => Failure::usage(error),
        LookupError::Unknown(name) => Failure::new(error).hint(format!(
            "Wrap it with `{}`, or give the server's address.",
            context.suggest(&["install", name, "--remote"])
        )),
        LookupError::Masked => {
            Failure::usage(error).hint("Give the whole address, or the entry's name.")
        }
        LookupError::Local(_) => Failure::new(error).hint("Only a remote server has a sign-in."),
        LookupError::Ambiguous { choices, .. } => {
            Failure::usage(error).hint(format!("Give one of their ids: {}", choices.join(", ")))
        }
        LookupError::Unexpanded { .. } => Failure::new(error)
            .hint("Start the server in the client once, then run this command again."),
    }
}

fn open_browser(address: &Url, context: &Context) -> io::Result<()> {
    match context.host.var("BROWSER") {
        Some(browser) => open::with_detached(address.as_str(), browser),
        None => open::that_detached(address.as_str()),
    }
}
