//! `sunglasses proxy`: the runtime that wrapped entries launch.

use super::{Context, Failure, Outcome, approve};
use crate::commands::Commands;
use crate::launch::Address;
use crate::policy::{Policy, locate};
use crate::proxy::{self, ProxyConfig};
use crate::proxy_args::ProxyArgs;

/// Guard one server; this is what wrapped entries launch
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    wrapper: ProxyArgs,

    #[command(subcommand)]
    action: Option<Action>,
}

const EXAMPLES: &str = "\
Examples:
  sunglasses proxy -- npx -y @modelcontextprotocol/server-memory
  sunglasses proxy --policy policy.json --enforce -- uvx mcp-server-git
  sunglasses proxy --url https://example.com/mcp";

#[derive(clap::Subcommand)]
enum Action {
    Approve(approve::CaptureArgs),
}

impl From<ProxyArgs> for Args {
    fn from(wrapper: ProxyArgs) -> Args {
        Args {
            wrapper,
            action: None,
        }
    }
}

pub fn run(mut args: Args, context: &Context) -> Outcome {
    if let Some(Action::Approve(args)) = args.action {
        return approve::run_on_capture(args, context);
    }
    (args.wrapper.resolve_url(|name| context.host.var(name))).map_err(Failure::usage)?;
    let mut host = context.host.clone();
    crate::secrets::resolve(&context.state, &mut args.wrapper, &mut host)?;
    let wrapper = &args.wrapper;
    if let Some(url) = &wrapper.url {
        crate::remote::parse_url(url, &wrapper.http).map_err(Failure::usage)?;
    }
    let policy = wrapper
        .options
        .policy
        .as_ref()
        .map(|path| {
            Policy::load(locate(
                path,
                &context.host.cwd,
                &context.host,
                &context.state,
            ))
        })
        .transpose()
        .map_err(Failure::usage)?;
    let entry_args = std::env::args_os()
        .skip(1)
        .map(|arg| arg.to_string_lossy().into_owned());
    let commands = Commands {
        entry_args: entry_args.collect(),
        ..context.commands()
    };
    let address = Address {
        args: wrapper,
        host: &host,
        state: &context.state,
        commands: &commands,
        trial: None,
    };
    let code = proxy::run(ProxyConfig { address, policy })?;
    // Only Windows has codes that do not fit, and a failure must not become a success.
    Ok(u8::try_from(code).unwrap_or(1))
}
