//! The commands, and the program's entry point.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use super::context::Context;
use super::error::{Failure, Outcome};
use super::{
    allow, approve, check, clients, confine, confirm, demo, doctor, hook, install, layout, list,
    lock, login, output, overview, pause, policy, proxy, receipts, reference, revoke, scan,
    secrets, setup, uninstall, upgrade,
};
use crate::proxy_args::ProxyArgs;
use crate::text::cause;

/// A guard between your AI clients and their tools
#[derive(Parser)]
#[command(name = "sunglasses", version, max_term_width = 100, help_template = overview::template())]
struct Cli {
    /// Keep records, approvals and receipts here [default: ~/.sunglasses/proxy]
    #[arg(
        long,
        global = true,
        value_name = "PATH",
        help_heading = "Global options"
    )]
    state_root: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Setup(setup::Args),
    Install(install::Args),
    Uninstall(uninstall::Args),
    List(list::Args),
    Doctor(doctor::Args),
    Approve(approve::Args),
    Revoke(revoke::Args),
    Allow(allow::Args),
    Confirm(confirm::Args),
    Pause(pause::PauseArgs),
    Resume(pause::ResumeArgs),
    Upgrade(upgrade::Args),
    Confine(confine::Args),
    Secrets(secrets::Args),
    Lock(lock::Args),
    Check(check::Args),
    Scan(scan::Args),
    Receipts(receipts::Args),
    Policy(policy::Args),
    Login(login::LoginArgs),
    Logout(login::LogoutArgs),
    Clients(clients::Args),
    Proxy(proxy::Args),
    Hook(hook::Args),
    Demo(demo::Args),
    Completions(reference::CompletionsArgs),
    Man(reference::ManArgs),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let (cli, name) = parse();
    let usual_code = cli.command.failure_code();
    let outcome = Context::new(cli.state_root).and_then(|context| {
        layout::use_rules(&context.state);
        cli.command.run(&context)
    });
    let outcome = outcome.and_then(|code| match output::lost() {
        Some(error) => Err(
            Failure::new(format!("cannot write its output: {}", cause(error))).hint(
                "Any change that it was asked for has been made. Check where the output goes.",
            ),
        ),
        None => Ok(code),
    });
    ExitCode::from(outcome.unwrap_or_else(|failure| {
        failure.report(&name);
        failure.code().unwrap_or(usual_code)
    }))
}

/// The arguments, and the name of their command.
fn parse() -> (Cli, String) {
    // A wrapped entry starts with every client, and need not pay for defining the other commands.
    let words: Option<Vec<String>> = std::env::args_os()
        .skip(1)
        .map(|word| word.into_string().ok())
        .collect();
    if let Some(wrapper) = words.and_then(|words| ProxyArgs::parse(&words)) {
        let cli = Cli {
            state_root: wrapper.state_root.clone(),
            command: Command::Proxy(wrapper.into()),
        };
        return (cli, "proxy".to_owned());
    }
    let matches = Cli::command()
        .try_get_matches()
        .unwrap_or_else(|error| exit_for(error));
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| exit_for(error));
    (
        cli,
        matches.subcommand_name().unwrap_or_default().to_owned(),
    )
}

/// Prints help or a usage error. The latter repeats the word at fault, which may be a credential.
fn exit_for(error: clap::Error) -> ! {
    let text = error.render().to_string();
    if error.use_stderr()
        && let masked = layout::masked(&text)
        && masked != text
    {
        warn!("{}", masked.trim_end());
        std::process::exit(error.exit_code());
    }
    error.exit()
}

impl Command {
    fn run(self, context: &Context) -> Outcome {
        // The commands that read configs say this in their own reports.
        if matches!(
            self,
            Command::Allow(_)
                | Command::Receipts(_)
                | Command::Policy(_)
                | Command::Scan(_)
                | Command::Clients(_)
        ) {
            context.note_older_runtime();
        }
        match self {
            Command::Setup(args) => setup::run(args, context),
            Command::Hook(args) => hook::run(args, context),
            Command::Install(args) => install::run(args, context),
            Command::Uninstall(args) => uninstall::run(args, context),
            Command::List(args) => list::run(args, context),
            Command::Doctor(args) => doctor::run(args, context),
            Command::Approve(args) if args.lock => lock::approve(context),
            Command::Approve(args) => approve::run(args, context),
            Command::Revoke(args) => revoke::run(args, context),
            Command::Allow(args) => allow::run(args, context),
            Command::Confirm(args) => confirm::run(args, context),
            Command::Pause(args) => pause::pause(args, context),
            Command::Resume(args) => pause::resume(args, context),
            Command::Upgrade(args) => upgrade::run(args, context),
            Command::Confine(args) => confine::run(args, context),
            Command::Secrets(args) => secrets::run(args, context),
            Command::Lock(args) => lock::run(args, context),
            Command::Check(args) => check::run(args, context),
            Command::Scan(args) => scan::run(args, context),
            Command::Receipts(args) => receipts::run(args, context),
            Command::Policy(args) => policy::run(args, context),
            Command::Login(args) => login::login(args, context),
            Command::Logout(args) => login::logout(args, context),
            Command::Clients(args) => clients::run(args, context),
            Command::Proxy(args) => proxy::run(args, context),
            Command::Demo(args) => demo::run(args, context),
            Command::Completions(args) => reference::completions(args, Cli::command()),
            Command::Man(args) => reference::man(args, Cli::command()),
        }
    }

    /// The exit code of a [`Failure`] that names none.
    fn failure_code(&self) -> u8 {
        use Command::*;
        match self {
            Approve(_) | Revoke(_) | Allow(_) | Confirm(_) | Pause(_) | Resume(_) | Login(_)
            | Logout(_) | Upgrade(_) | Confine(_) | Proxy(_) | Demo(_) => 1,
            _ => 2,
        }
    }
}
