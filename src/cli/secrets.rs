//! `sunglasses secrets`.

use std::io::{self, IsTerminal};

use serde_json::json;

use super::install::Targets;
use super::layout::{masked, pad, width_of};
use super::output::{self, GOOD, QUIET};
use super::prompt::Terminal;
use super::selection::Selection;
use super::{Context, Failure, Outcome};
use crate::install::Job;
use crate::ops::secrets::{self, ChangeError, Listed};
use crate::remote::plain_sign_ins;
use crate::secrets::{KeyPlace, Source, Store, ValueCommand, read_value};
use crate::text::{count, visible};

/// Keep credentials out of the configs, in an encrypted store
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

const EXAMPLES: &str = "\
Examples:
  sunglasses secrets move --all --dry-run     see what would move
  sunglasses secrets move --all
  sunglasses secrets set GITHUB_TOKEN         rotate it for every client
  sunglasses secrets set GITHUB_TOKEN -- op read op://work/github/token";

#[derive(clap::Subcommand)]
enum Action {
    /// Move the credentials of wrapped entries into the store, and leave references
    #[command(after_help = "Example:\n  sunglasses secrets move --all --store file")]
    Move {
        #[command(flatten)]
        targets: Targets,

        /// Where to keep the store's key [default: where it is, or else the keychain]
        #[arg(long, ignore_case = true, value_name = "PLACE", help_heading = None)]
        store: Option<KeyPlace>,
    },
    /// Show the secrets' names and the entries that use them
    #[command(after_help = "Example:\n  sunglasses secrets list --json")]
    List {
        /// Report as JSON
        #[arg(long)]
        json: bool,
    },
    /// Give a secret a new value, from a hidden prompt or stdin, or a command that prints it
    #[command(after_help = "Example:\n  sunglasses secrets set GITHUB_TOKEN < new-token.txt")]
    Set(SetArgs),
    /// Put the values back into the configs: all of them, or those of the named entries
    #[command(mut_arg("all", |all| all.default_value("true")))]
    #[command(after_help = "Example:\n  sunglasses secrets restore github")]
    Restore {
        #[command(flatten)]
        targets: Targets,
    },
    /// Delete a secret that no entry uses
    #[command(after_help = "Example:\n  sunglasses secrets remove GITHUB_TOKEN")]
    Remove {
        /// The secret, as `secrets list` names it
        name: String,
    },
}

#[derive(clap::Args)]
struct SetArgs {
    /// The secret, as `secrets list` names it
    name: String,

    /// How long the command may take
    #[arg(
        long,
        value_name = "SECONDS",
        default_value_t = 20,
        requires = "command"
    )]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=600))]
    timeout: u64,

    /// A command that prints the value whenever a server starts
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    match args.action {
        Action::Move { targets, store } => move_secrets(&targets, store, context),
        Action::List { json } => list(json, context),
        Action::Set(args) => set(args, context),
        Action::Restore { targets } => {
            Terminal::require()?;
            let names = &targets.names;
            targets.run(&Job::RestoreSecrets { names }, context)
        }
        Action::Remove { name } => {
            Terminal::require()?;
            let secret = find(&name, context)?;
            let name = secret.name.clone();
            secrets::remove(&context.state, secret)?;
            say!("{GOOD}Removed{GOOD:#} {name}.");
            Ok(0)
        }
    }
}

/// Does what `secrets move --all` does for `selection`.
pub fn move_all(selection: Selection, context: &Context) -> Outcome {
    move_secrets(&Targets::all(selection), None, context)
}

fn move_secrets(targets: &Targets, key_place: Option<KeyPlace>, context: &Context) -> Outcome {
    let names = &targets.names;
    let job = Job::MoveSecrets {
        names,
        key_place,
        rebinds: !names.is_empty() && Terminal::require().is_ok(),
    };
    let sign_ins = || plain_sign_ins(&context.state).len();
    let before = sign_ins();
    let code = targets.run(&job, context)?;
    if let moved @ 1.. = before.saturating_sub(sign_ins()) {
        warn!("Moved {} into the store.", count(moved, "sign-in"));
    }
    Ok(code)
}

fn list(as_json: bool, context: &Context) -> Outcome {
    let secrets = secrets::list(&context.host, &context.state)?;
    let store = Store::find(&context.state)?;
    if as_json {
        let describe = |secret: &Listed| {
            let users = secret.users.iter().map(|user| {
                let config = user.config.display().to_string();
                json!({"name": masked(&user.entry), "client": user.client, "config": config})
            });
            let source = if secret.is_command {
                "command"
            } else {
                "value"
            };
            json!({"name": secret.name, "source": source, "users": users.collect::<Vec<_>>()})
        };
        output::json(&json!({
            "store": store.map(|store| store.key_place()),
            "secrets": secrets.iter().map(describe).collect::<Vec<_>>(),
        }))?;
        return Ok(0);
    }
    for secret in &secrets {
        let source = if secret.is_command {
            "  from a command"
        } else {
            ""
        };
        say!("{}{QUIET}{source}{QUIET:#}", secret.name);
        print_users(secret, context);
    }
    if secrets.is_empty() {
        let command = context.suggest(&["secrets", "move", "--all"]);
        say!("No secret is stored. To move them out of the configs, run: {command}");
    }
    if let Some(store) = store {
        say!(
            "\nThe store's key is in {}.",
            visible(&store.describe_key())
        );
    }
    Ok(0)
}

fn print_users(secret: &Listed, context: &Context) {
    let width = width_of(secret.users.iter().map(|user| user.entry.as_str()));
    for user in &secret.users {
        let (entry, config) = (pad(&user.entry, width), context.show_path(&user.config));
        say!(
            "  {entry}  {}  {QUIET}{config}{QUIET:#}",
            visible(&user.client)
        );
    }
    if secret.users.is_empty() {
        say!("  {QUIET}no entry uses it{QUIET:#}");
    }
}

fn set(args: SetArgs, context: &Context) -> Outcome {
    if !args.command.is_empty() {
        Terminal::require()?;
    }
    let secret = find(&args.name, context)?;
    let name = secret.name.clone();
    let (source, value) = match args.command.first() {
        None => {
            let value = ask_value(&name)?;
            (Source::Value(value.clone()), value)
        }
        Some(program) => {
            let command = ValueCommand::new(&args.command, args.timeout, &context.host)
                .ok_or_else(|| Failure::new(format!("the program {program} was not found")))?;
            let value = command.run(&name, &context.host)?;
            (Source::Command(command), value)
        }
    };
    secrets::set(&context.state, &name, source, &value)?;
    say!("{GOOD}Set{GOOD:#} {name}. These servers get it when they next start:");
    print_users(&secret, context);
    Ok(0)
}

fn ask_value(name: &str) -> Result<String, Failure> {
    let value = match io::stdin().is_terminal() {
        true => read_value(hidden_answer(&format!("New value of {name}: "))?.as_bytes()),
        false => read_value(io::stdin()),
    };
    value
        .map_err(|problem| Failure::new(format!("the new value {problem}, so {name} is unchanged")))
}

/// Reads from the terminal that is stdin, which need not be the process's controlling terminal.
fn hidden_answer(prompt: &str) -> io::Result<String> {
    let mut stderr = io::stderr();
    let mut config = rpassword::ConfigBuilder::new().output_writer(&mut stderr);
    if cfg!(unix) {
        config = config.input_file_path("/dev/stdin");
    }
    rpassword::prompt_password_with_config(prompt, config.build())
}

fn find(name: &str, context: &Context) -> Result<Listed, Failure> {
    secrets::find(&context.host, &context.state, name).map_err(|error| match error {
        ChangeError::Unknown(_) => Failure::new(error).hint(format!(
            "To see the names, run: {}",
            context.suggest(&["secrets", "list"])
        )),
        _ => error.into(),
    })
}
