//! Asks which servers may be started, and shows how their installs and probes go.

use std::collections::BTreeMap;
use std::time::Duration;

use super::page::Page;
use super::reviewer::Terms;
use crate::approval::{Review, Store, Target};
use crate::cli::context::Context;
use crate::cli::error::Failure;
use crate::cli::output::{CAUTION, QUIET};
use crate::cli::prompt::Terminal;
use crate::cli::selection::Selection;
use crate::launch::{ProbeError, StartError};
use crate::ops::approve::{
    self, Candidate, Code, Entries, FindError, Goal, Job, Preview, Progress,
};
use crate::ops::confine::review_line;
use crate::proxy_args::Launch;
use crate::scan::Scanner;
use crate::text::{shortened, visible};

pub const NOT_STARTED: &str =
    ". This code could not be started from here; any tool of it that differs will be held";

#[derive(Default)]
pub struct Gathered {
    pub reviews: Vec<Review>,
    /// By server id.
    pub terms: BTreeMap<String, Terms>,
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

/// What the steps of a review share.
pub struct Gatherer<'a> {
    pub entries: &'a Entries<'a>,
    pub scanner: &'a Scanner,
    pub terminal: &'a Terminal,
    pub context: &'a Context,
    pub timeout: Duration,
}

impl Gatherer<'_> {
    /// Captures each candidate afresh where that is allowed, and adds what its clients have seen.
    pub fn reviews(
        &self,
        mut candidates: Vec<Candidate>,
        is_named: bool,
        goal: Goal,
    ) -> Result<Gathered, Failure> {
        let (jobs, skip_reasons) = self.jobs(&mut candidates, is_named, goal)?;
        let (store, mut gathered) = (Store::new(&self.context.state), Gathered::default());
        let previews = jobs.iter().zip(self.preview(&jobs)).zip(skip_reasons);
        for (candidate, ((job, mut preview), reason)) in candidates.into_iter().zip(previews) {
            let (offers, reason) = match preview.offers.take() {
                Some(Err(ProbeError::Start(StartError::Pin(error)))) => {
                    let (label, reason) = (candidate.server.label(), self.explain(&error));
                    say!(
                        "{CAUTION}{label} cannot start, and was not rebuilt:{CAUTION:#} {}",
                        visible(&reason)
                    );
                    say!(
                        "Run this again where its entry is found and its registry can be reached."
                    );
                    gathered.missed += 1;
                    continue;
                }
                Some(Err(error)) => (Vec::new(), Some(self.explain(&error))),
                probed => (probed.into_iter().flatten().flatten().collect(), reason),
            };
            let terms = self.terms(job, preview.code, !offers.is_empty());
            gathered.terms.insert(candidate.server.id.clone(), terms);
            let (label, reason) = (candidate.server.label(), reason.as_deref().map(visible));
            let review = candidate.review(offers, &store, self.scanner)?;
            match (&review, reason) {
                (None, reason) => {
                    let reason =
                        reason.unwrap_or("it has no capture; start its client once".into());
                    say!("{CAUTION}{label} cannot be reviewed:{CAUTION:#} {reason}");
                    gathered.missed += 1;
                }
                (_, Some(reason)) => {
                    say!(
                        "{QUIET}{label}: using what was captured earlier, because {reason}{QUIET:#}"
                    )
                }
                (_, None) => {}
            }
            gathered.reviews.extend(review);
        }
        Ok(gathered)
    }

    /// What to do for each candidate, and why its server is not started, if it is not.
    pub fn jobs(
        &self,
        candidates: &mut [Candidate],
        is_named: bool,
        goal: Goal,
    ) -> Result<(Vec<Job>, Vec<Option<String>>), Failure> {
        // A name that a project's config shares with another does not say that this one was meant.
        let with_entry = candidates.iter().filter(|found| found.launch.is_some());
        let is_meant = is_named && with_entry.count() == 1;
        let (mut jobs, mut skip_reasons) = (Vec::new(), Vec::new());
        for candidate in candidates {
            candidate.server.mask(self.scanner);
            let (mut job, mut reason) = (
                Job::new(candidate, goal, self.entries)?,
                candidate.skip_reason(),
            );
            // The person has named the server, but a project's entry could still change what runs.
            let is_plain = |launch: &Launch| candidate.launch.is_none() && launch.env.is_empty();
            if let Some(launch) = job.launch.as_ref().filter(|_| job.runs_code())
                && !(is_meant || (is_named && is_plain(launch)))
                && !may_start(&job, launch, self.terminal, self.context)?
            {
                reason = Some("you chose not to start it".to_owned());
                job.withhold("you chose not to start it");
            }
            jobs.push(job);
            skip_reasons.push(reason);
        }
        Ok((jobs, skip_reasons))
    }

    /// Does the jobs, and shows their progress.
    pub fn preview(&self, jobs: &[Job]) -> Vec<Preview> {
        let names = jobs.iter().map(|job| {
            let launch = job.launch.as_ref().filter(|_| job.runs_code());
            launch.map(|launch| visible(&launch.name))
        });
        let mut names: Vec<_> = names.collect();
        let unfinished =
            |names: &[Option<_>]| Vec::from_iter(names.iter().flatten().cloned()).join(", ");
        if names.iter().any(Option::is_some) {
            let mut page = Page::new(self.terminal.width());
            page.paragraph(&format!(
                "Starting these servers to see their tools: {}",
                unfinished(&names)
            ));
            page.rows.iter().for_each(|row| say!("{row}"));
        }
        let context = self.context;
        let place = (&context.host, &context.state, &context.commands());
        approve::preview_all(jobs, self.timeout, place, |progress| match progress {
            Progress::Waiting(time) => {
                say!(
                    "{QUIET}  waiting for {} ({} s){QUIET:#}",
                    unfinished(&names),
                    time.as_secs()
                );
            }
            Progress::Step(at, step) => {
                let name = jobs[at].server.label();
                say!(
                    "{QUIET}  {name}: {}{QUIET:#}",
                    visible(&self.explain(&step))
                );
            }
            Progress::Finished(at) => names[at] = None,
        })
    }

    /// What the page says of a server's code and reach. `was_seen` tells whether the code has been started.
    pub fn terms(&self, job: &Job, code: Code, was_seen: bool) -> Terms {
        let (server, Context { host, state, .. }) = (&job.server, self.context);
        let (text, trial) = match code {
            Code::Pinned(pin) => (Some(format!("pinned to {}", pin.lock.summary())), None),
            Code::New(trial) => {
                let remark = if was_seen { "" } else { NOT_STARTED };
                (
                    Some(format!("pinned to {}{remark}", trial.pin.lock.summary())),
                    Some(*trial),
                )
            }
            Code::Unpinned(reason) if matches!(server.target, Target::Command(_)) => {
                let say = |reason| format!("not pinned, because {}", self.explain(&reason));
                (reason.map(say), None)
            }
            Code::Unpinned(_) => (None, None),
        };
        let reach = review_line(server, job.launch.as_ref(), host, state);
        let facts = [("Code", text), ("Reach", reach)].into_iter();
        Terms {
            facts: Vec::from_iter(facts.filter_map(|(label, text)| Some((label, text?)))),
            trial,
            offers: Vec::new(),
        }
    }

    /// Text that may quote a server or an installer, without credentials and of a length to be read.
    pub fn explain(&self, text: &impl ToString) -> String {
        shortened(&self.scanner.mask(&text.to_string()), 600).into_owned()
    }
}

/// Asks before running anything for an entry of a project's config.
fn may_start(
    job: &Job,
    launch: &Launch,
    terminal: &Terminal,
    context: &Context,
) -> Result<bool, Failure> {
    if !launch.from_project {
        return Ok(true);
    }
    let (server, config) = (&job.server, context.show_path(&launch.config));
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
