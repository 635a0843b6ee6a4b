//! `sunglasses lock` and `sunglasses approve --lock`.

use super::approve::{Proposal, confirm_all, entries};
use super::check::print_problems;
use super::output::{CAUTION, COMMAND, GOOD, QUIET, caution, escape_hidden};
use super::prompt::Terminal;
use super::selection::Selection;
use super::{Context, Failure, Outcome};
use crate::approval::Store;
use crate::ops::lock::{LOCK_NAME, Lock, LockError, Project, adoptions, build, save};
use crate::receipt::Kind;
use crate::text::{count, visible};

/// Write the project's approvals to sunglasses.lock, for a team to review in git
///
/// The file has each server's command, approved tools, packages and confinement. It approves nothing
/// by itself: colleagues run `approve --lock`, and CI runs `check`.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  sunglasses install --all --scope project --portable
  sunglasses approve --scope project
  sunglasses lock")]
pub struct Args {}

pub fn run(_: Args, context: &Context) -> Outcome {
    let project = readable_project(context)?;
    // A lock with a conflict or an edit is replaced, and nothing is taken from it.
    let previous = match Lock::read(&project.root) {
        Err(error @ (LockError::Newer(_) | LockError::Read(_))) => return Err(error.into()),
        Ok(None) if project.entries.is_empty() => {
            let root = context.show_path(&project.root);
            return Err(
                Failure::new(format!("{root} has no project config with an entry"))
                    .hint("Run this in a project that has one, such as .mcp.json."),
            );
        }
        read => read.ok().flatten(),
    };
    let lock = match build(&project, previous.as_ref(), &project.scanner()?)? {
        Ok(lock) => lock,
        Err(problems) => {
            print_problems(&problems, context);
            say!("\n{CAUTION}{LOCK_NAME} was not written.{CAUTION:#}");
            return Ok(1);
        }
    };
    let path = context.show_path(&project.root.join(LOCK_NAME));
    if previous.as_ref() == Some(&lock) {
        say!("{path} is up to date.");
    } else {
        let text = escape_hidden(&serde_json::to_string_pretty(&lock)?);
        save(&project.root, &(text + "\n"))?;
        let servers = count(lock.servers.len(), "server");
        say!("{GOOD}Locked {servers}{GOOD:#} in {path}.");
        let command = context.suggest(&["approve", "--lock"]);
        say!("Commit it. Colleagues then run: {COMMAND}{command}{COMMAND:#}");
    }
    for entry in &project.entries {
        let (config, name) = entry.place();
        if !entry.found.credentials.is_empty() {
            caution(format!(
                "{name} in {config} holds a credential; do not commit that file"
            ));
        }
        if project.is_personal(entry) {
            caution(format!(
                "{name} in {config} holds a path of this machine, so `check` fails in a clone; use a relative path or a variable, and --portable"
            ));
        }
    }
    Ok(0)
}

pub fn approve(context: &Context) -> Outcome {
    let terminal = Terminal::require()?;
    let project = readable_project(context)?;
    let lock = Lock::read(&project.root)?.ok_or_else(|| {
        let root = context.show_path(&project.root);
        Failure::new(format!("{root} has no {LOCK_NAME}")).hint(format!(
            "Review the servers yourself with: {}",
            context.suggest(&["approve"])
        ))
    })?;
    context.migrate()?;
    let mut problems = Vec::new();
    let adoptions = adoptions(&project, &lock, &project.scanner()?, &mut problems)?;
    print_problems(&problems, context);
    let mut is_complete = problems.is_empty();
    if adoptions.is_empty() {
        match is_complete {
            true => say!("{GOOD}You have approved all that {LOCK_NAME} has.{GOOD:#}"),
            false => say!("Nothing else in {LOCK_NAME} waits for your approval."),
        }
        return Ok(u8::from(!is_complete));
    }

    let proposals = Vec::from_iter(adoptions.iter().map(|adoption| {
        let source = (
            "From",
            format!("{LOCK_NAME}, which others may have written"),
        );
        Proposal {
            review: adoption.review.clone(),
            left_out: adoption.left_out.clone(),
            facts: [&[source], &adoption.facts[..]].concat(),
        }
    }));
    let mut entries = entries(&Selection::default(), context)?;
    (entries.launches).extend(adoptions.iter().map(|adoption| adoption.launch.clone()));
    let (approvals, _) = Store::new(&context.state).all_pins()?;
    if !confirm_all(&proposals, &entries, &terminal, context)? {
        say!("Not approved; nothing was recorded.");
        return Ok(1);
    }
    for adoption in &adoptions {
        let (server, label) = (&adoption.review.server, adoption.review.server.label());
        let report = |line: &str| say!("{QUIET}  {label}: {}{QUIET:#}", visible(line));
        match adoption.record(&project, &approvals, &report) {
            Ok(()) => {
                let server = server.id_and_name();
                context.record(Kind::Approval, server, "approved_from_lock", None, &[]);
                say!("{GOOD}Approved {label}.{GOOD:#}");
            }
            Err(error) => {
                Failure::new(format!("{label} is not approved: {error}")).report("approve");
                is_complete = false;
            }
        }
    }
    say!("Restart any client that is running, so that it starts the locked code.");
    Ok(u8::from(!is_complete))
}

fn readable_project(context: &Context) -> Result<Project<'_>, Failure> {
    let mut project = Project::find(&context.host, &context.state);
    match project.errors.pop() {
        Some(error) => Err(error.into()),
        None => Ok(project),
    }
}
