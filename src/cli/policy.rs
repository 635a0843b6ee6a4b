//! `sunglasses policy`: validates a policy, or drafts one from the receipts.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::output::{self, CAUTION, COMMAND, GOOD};
use super::receipts::{self, Period};
use super::{Context, Failure, Outcome};
use crate::policy::{self, Draft, Policy};
use crate::receipt::{Filter, Reader};
use crate::text::{count, visible};

/// Check a tool policy, or draft one from the receipts
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sunglasses policy suggest --server github > policy.json
  sunglasses policy check policy.json
  sunglasses install github --policy policy.json --enforce")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Validate a policy, print its digest, and warn of likely mistakes
    #[command(after_help = "Example:\n  sunglasses policy check policy.json")]
    Check {
        /// The policy to check
        file: PathBuf,

        /// Print the digest and the warnings as JSON
        #[arg(long)]
        json: bool,
    },

    /// Print a policy that allows the tools in the receipts, and blocks the rest
    #[command(
        after_help = "Example:\n  sunglasses policy suggest --server github --since 7d > policy.json"
    )]
    Suggest {
        /// Use only this server's calls: its name, slug or id
        #[arg(long, value_name = "NAME")]
        server: Option<String>,

        #[command(flatten)]
        period: Period,

        /// Leave out the comments, for tools that read plain JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn run(args: Args, context: &Context) -> Outcome {
    match args.action {
        Action::Check { file, json } => check(&file, json, context),
        Action::Suggest {
            server,
            period,
            json,
        } => suggest(
            Filter {
                server,
                since: period.start()?,
                ..Filter::default()
            },
            json,
            context,
        ),
    }
}

fn check(file: &Path, json: bool, context: &Context) -> Outcome {
    let policy = Policy::load(file)?;
    let warnings = policy::warnings(&policy, &context.state, &context.suggest(&["approve"]));
    if json {
        output::json(&json!({
            "policy_digest": policy.digest(),
            "rules": policy.rule_count(),
            "warnings": warnings,
        }))?;
        return Ok(0);
    }
    for warning in warnings {
        warn!("{CAUTION}warning:{CAUTION:#} {}", visible(&warning));
    }
    say!(
        "{} is {GOOD}valid{GOOD:#}: {}, policy_digest {}",
        context.show_path(file),
        count(policy.rule_count(), "rule"),
        policy.digest()
    );
    let install = context.suggest(&[
        "install",
        "NAME",
        "--policy",
        &file.to_string_lossy(),
        "--enforce",
    ]);
    say!("To apply it: {COMMAND}{install}{COMMAND:#}");
    Ok(0)
}

fn suggest(filter: Filter, json: bool, context: &Context) -> Outcome {
    let mut draft = Draft::default();
    let mut reader = Reader::new(&context.state, filter);
    reader.read(|row, _| {
        draft.add(row);
        true
    })?;
    receipts::warn_of_skipped(&reader, context);
    if draft.is_empty() {
        let hint = format!(
            "Use a wrapped server for a while, then see its calls with: {}",
            context.suggest(&["receipts"])
        );
        return Err(Failure::new("the receipts hold no matching tool calls").hint(hint));
    }
    let destructive = crate::policy::destructive_tools(&context.state)?;
    say!(
        "{}",
        output::escape_hidden(&draft.text(&destructive, !json))
    );
    let check = context.suggest(&["policy", "check", "FILE"]);
    warn!("Save and edit this draft, then run: {COMMAND}{check}{COMMAND:#}");
    Ok(0)
}
