//! Asks which servers may be started, and shows how their probes go.

use std::time::Duration;

use super::page::Page;
use crate::approval::{Review, Store};
use crate::cli::context::Context;
use crate::cli::error::Failure;
use crate::cli::output::{CAUTION, QUIET};
use crate::cli::prompt::Terminal;
use crate::cli::selection::Selection;
use crate::launch::{Offers, ProbeError};
use crate::ops::approve::{self, Candidate, Entries, FindError, Progress};
use crate::proxy_args::Launch;
use crate::scan::Scanner;
use crate::text::{shortened, visible};

pub struct Gathered {
    pub reviews: Vec<Review>,
    /// How many servers there is nothing to show of. Each has been explained.
    pub missed: usize,
}

pub fn entries<'a>(selection: &Selection, context: &'a Context) -> Result<Entries<'a>, Failure> {
    Ok(Entries {
        launches: selection.launches(context)?,
        is_everything: selection.is_empty(),
        host: &context.host,
        state: &context.state,
    })
}

/// The servers that `name` stands for, or a failure with the next step.
pub fn named(
    name: &str,
    entries: &Entries<'_>,
    context: &Context,
) -> Result<Vec<Candidate>, Failure> {
    entries.named(name).map_err(|error| {
        let hint = match &error {
            FindError::OtherStateRoot { root, .. } => {
                format!("Run this again with --state-root {}", root.display())
            }
            FindError::Unknown { wrapped, .. } if wrapped.is_empty() => {
                format!(
                    "No entry is wrapped yet; start with: {}",
                    context.suggest(&["install", "--all"])
                )
            }
            FindError::Unknown { wrapped, .. } => {
                format!(
                    "These are wrapped: {}",
                    Vec::from_iter(wrapped.iter().cloned()).join(", ")
                )
            }
            FindError::State(_) => return error.into(),
        };
        Failure::new(error).hint(hint)
    })
}

/// Captures each candidate afresh where that is allowed, and adds what its clients have seen.
pub fn reviews(
    mut candidates: Vec<Candidate>,
    scanner: &Scanner,
    is_named: bool,
    timeout: Duration,
    terminal: &Terminal,
    context: &Context,
) -> Result<Gathered, Failure> {
    // A name that a project's config shares with another does not say that this one was meant.
    let is_meant = is_named
        && candidates
            .iter()
            .filter(|found| found.launch.is_some())
            .count()
            == 1;
    let mut skip_reasons = Vec::new();
    for candidate in &mut candidates {
        candidate.server.mask(scanner);
        let mut reason = candidate.skip_reason();
        if reason.is_none() && !is_meant && !may_start(candidate, terminal, context)? {
            reason = Some("you chose not to start it".to_owned());
        }
        skip_reasons.push(reason);
    }
    let startable = std::iter::zip(&candidates, &skip_reasons)
        .map(|(candidate, reason)| candidate.launch.as_ref().filter(|_| reason.is_none()));
    let probed = probe_all(&Vec::from_iter(startable), timeout, terminal, context);

    let store = Store::new(&context.state);
    let mut gathered = Gathered {
        reviews: Vec::new(),
        missed: 0,
    };
    for ((candidate, reason), probed) in candidates.into_iter().zip(skip_reasons).zip(probed) {
        let (offers, reason) = match probed {
            Some(Err(error)) => (
                Vec::new(),
                Some(shortened(&scanner.mask(&error.to_string()), 600).into_owned()),
            ),
            probed => (probed.into_iter().flatten().flatten().collect(), reason),
        };
        let (label, reason) = (candidate.server.label(), reason.as_deref().map(visible));
        let review = candidate.review(offers, &store, scanner)?;
        match (&review, reason) {
            (None, reason) => {
                let reason = reason.unwrap_or("it has no capture; start its client once".into());
                say!("{CAUTION}{label} cannot be reviewed:{CAUTION:#} {reason}");
                gathered.missed += 1;
            }
            (_, Some(reason)) => {
                say!("{QUIET}{label}: using what was captured earlier, because {reason}{QUIET:#}")
            }
            (_, None) => {}
        }
        gathered.reviews.extend(review);
    }
    Ok(gathered)
}

/// Asks before starting an entry of a project's config.
fn may_start(
    candidate: &Candidate,
    terminal: &Terminal,
    context: &Context,
) -> Result<bool, Failure> {
    let Some(launch) = candidate
        .launch
        .as_ref()
        .filter(|launch| launch.from_project)
    else {
        return Ok(true);
    };
    let (server, config) = (&candidate.server, context.show_path(&launch.config));
    say!(
        "\n{} comes from {config}, which others may have written.",
        server.label()
    );
    let mut page = Page::new(terminal.width());
    page.launch(server, &Vec::from_iter(server.variables()), |_| false);
    if !launch.env.is_empty() {
        let names = Vec::from_iter(launch.env.iter().map(|(name, _)| name.as_str()));
        page.fact("Sets", &visible(&names.join(", ")));
    }
    page.rows.iter().for_each(|row| say!("{row}"));
    terminal.confirm("Start it to see its tools?")
}

fn probe_all(
    launches: &[Option<&Launch>],
    timeout: Duration,
    terminal: &Terminal,
    context: &Context,
) -> Vec<Option<Result<Offers, ProbeError>>> {
    let names = launches
        .iter()
        .map(|launch| Some(visible(&(*launch)?.name)));
    let mut names: Vec<_> = names.collect();
    let unfinished =
        |names: &[Option<_>]| Vec::from_iter(names.iter().flatten().cloned()).join(", ");
    if names.iter().any(Option::is_some) {
        let mut page = Page::new(terminal.width());
        page.paragraph(&format!(
            "Starting these servers to see their tools: {}",
            unfinished(&names)
        ));
        page.rows.iter().for_each(|row| say!("{row}"));
    }
    let place = (&context.host, &context.state, &context.commands());
    approve::probe_all(launches, timeout, place, |progress| match progress {
        Progress::Waiting(time) => {
            say!(
                "{QUIET}  waiting for {} ({} s){QUIET:#}",
                unfinished(&names),
                time.as_secs()
            );
        }
        Progress::Finished(at) => names[at] = None,
    })
}
