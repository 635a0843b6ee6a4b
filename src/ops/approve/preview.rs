//! Installs the code that a review is about, and starts it to see what it offers.

use std::time::Duration;

use super::entries::{Candidate, Entries};
use super::pinning::{as_started, newest, pin_for, rebuild};
use super::workers::{Progress, in_parallel};
use crate::approval::{Server, Store};
use crate::commands::Commands;
use crate::host::Host;
use crate::launch::packages::{self, Pin, PinError, Report, Request, Trial};
use crate::launch::{Address, Offers, ProbeError, StartError, probe};
use crate::ops::confine::{confine_by_default, withdraw_default};
use crate::proxy_args::Launch;
use crate::state::StateRoot;

type Place<'a> = (&'a Host, &'a StateRoot, &'a Commands);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// A server that has neither an approval nor a pin is pinned. Any other stays as it is.
    Approve,
    ApproveUnpinned,
    /// The newest code that the entry allows.
    Upgrade,
}

/// What is to be done for one server before its review.
pub struct Job {
    pub server: Server,
    pub launch: Option<Launch>,
    /// Whether nothing of the entry may run.
    is_withheld: bool,
    goal: Goal,
    /// The code that the server has, unless new code is to be installed.
    code: Option<Code>,
    /// Whether the entry can be started from here, and starts this very server.
    can_start: bool,
    /// Whether the entry is started as it is. Otherwise only newly installed code is.
    starts_entry: bool,
}

/// The code that a review is about.
#[derive(Clone)]
pub enum Code {
    Pinned(Box<Pin>),
    New(Box<Trial>),
    /// With the reason, if the server would have been pinned. Mask that before showing it.
    Unpinned(Option<String>),
}

pub struct Preview {
    pub code: Code,
    /// `None` if nothing was started.
    pub offers: Option<Result<Offers, ProbeError>>,
}

impl Job {
    pub fn new(candidate: &Candidate, goal: Goal, entries: &Entries<'_>) -> Result<Job, PinError> {
        let (server, host, state) = (&candidate.server, entries.host, entries.state);
        let store = Store::new(state);
        let entry = (candidate.launch.clone()).or_else(|| {
            let mut launch = entries.entry_of(&server.id)?.clone();
            // The person named a server and not this entry, so a project's settings add no variable.
            launch
                .client_env
                .retain(|_, value| value.is_none() || !launch.from_project);
            Some(launch)
        });
        let pin = match &entry {
            Some(launch) => pin_for(&server.id, launch, host, state)?,
            None => packages::pin_of(state, &server.id)?,
        };
        let can_start = (entry.as_ref())
            .is_some_and(|it| it.unexpanded.is_empty() && Server::of(it).id == server.id);
        let unpinned = |reason: &str| Some(Code::Unpinned(Some(reason.to_owned())));
        let code = match (goal, pin, Request::parse(server.target.words())) {
            (Goal::Approve | Goal::ApproveUnpinned, Some(pin), _) => Some(Code::Pinned(pin.into())),
            (Goal::Approve | Goal::ApproveUnpinned, ..) if store.pins(&server.id)?.is_some() => {
                Some(Code::Unpinned(None))
            }
            (.., Err(error)) => unpinned(&error.to_string()),
            _ if server.directory.is_some() => unpinned("its code comes from its project"),
            (Goal::ApproveUnpinned, ..) => unpinned("you passed --no-pin"),
            // There would be nothing to review.
            _ if !can_start && store.server(&server.id)?.is_none() => unpinned("it has never run"),
            _ => None,
        };
        let mut job = Job {
            server: server.clone(),
            starts_entry: can_start && candidate.launch.is_some() && goal != Goal::Upgrade,
            launch: entry,
            is_withheld: false,
            goal,
            code,
            can_start,
        };
        match &job.launch {
            None => job.withhold("no entry of it was found from here"),
            Some(launch) if launch.disabled => job.withhold("its entry is disabled"),
            Some(_) => {}
        }
        Ok(job)
    }

    /// Whether the job starts the server or installs a package.
    pub fn runs_code(&self) -> bool {
        !self.is_withheld && (self.starts_entry || self.code.is_none())
    }

    /// Makes the job run nothing, for this reason.
    pub fn withhold(&mut self, reason: &str) {
        self.is_withheld = true;
        (self.code).get_or_insert(Code::Unpinned(Some(reason.to_owned())));
    }

    fn run(&self, timeout: Duration, place: Place<'_>, report: Report<'_>) -> Preview {
        let (server, state) = (&self.server, place.1);
        let launch = self.launch.as_ref().filter(|_| !self.is_withheld);
        let code = match (&self.code, launch) {
            (None, Some(launch)) => match self.try_newest(launch, timeout, place, report) {
                Ok(preview) => return preview,
                Err(reason) => {
                    _ = packages::discard_unused(state, &server.id);
                    Code::Unpinned(Some(reason))
                }
            },
            (code, _) => code.clone().unwrap_or(Code::Unpinned(None)),
        };
        let offers = match self.prepare(&code, launch, place, report) {
            Ok(()) => {
                (launch.filter(|_| self.starts_entry)).map(|it| start(it, None, timeout, place))
            }
            Err(error) => Some(Err(error.into())),
        };
        if let Some(Err(_)) = offers {
            _ = withdraw_default(&server.id, state);
        }
        Preview { code, offers }
    }

    /// Makes the code that the server already has ready to start.
    fn prepare(
        &self,
        code: &Code,
        launch: Option<&Launch>,
        (host, state, _): Place<'_>,
        report: Report<'_>,
    ) -> Result<(), StartError> {
        let (server, is_pinned) = (&self.server, matches!(code, Code::Pinned(_)));
        confine_by_default(server, self.launch.as_ref(), is_pinned, host, state)
            .map_err(std::io::Error::other)?;
        Ok(match (code, launch) {
            (Code::Pinned(pin), Some(launch)) => {
                rebuild(&server.id, launch, pin, (host, state), report)
            }
            (Code::Pinned(pin), None) => packages::verify(state, &server.id, pin),
            _ => Ok(()),
        }?)
    }

    /// Installs the newest code and starts it, or says why that cannot be pinned.
    fn try_newest(
        &self,
        launch: &Launch,
        timeout: Duration,
        place: Place<'_>,
        report: Report<'_>,
    ) -> Result<Preview, String> {
        let (server, (host, state, _)) = (&self.server, place);
        let is_upgrade = self.goal == Goal::Upgrade;
        let current = pin_for(&server.id, launch, host, state).map_err(|it| it.to_string())?;
        // The pinned code must work again even if nothing newer can be had.
        if let Some(pin) = &current {
            _ = rebuild(&server.id, launch, pin, (host, state), report);
        }
        // Pinning a server that is in use takes the image that it runs. Only an upgrade pulls.
        let pulls = is_upgrade && current.is_some();
        // Install scripts are confined if the server is.
        confine_by_default(server, Some(launch), true, host, state).map_err(|it| it.to_string())?;
        let trial =
            newest(server, launch, pulls, (host, state), report).map_err(|it| it.to_string())?;
        if let Some(pin) = current.filter(|pin| pin.tree_name() == trial.pin.tree_name()) {
            return Ok(Preview {
                code: Code::Pinned(pin.into()),
                offers: None,
            });
        }
        let offers = self
            .can_start
            .then(|| start(launch, Some(&trial.pin), timeout, place));
        if let Some(Err(error)) = offers {
            return Err(format!(
                "version {} did not start: {error}",
                trial.pin.lock.version()
            ));
        }
        Ok(Preview {
            code: Code::New(trial.into()),
            offers,
        })
    }
}

/// Does the jobs, several at once.
pub fn preview_all(
    jobs: &[Job],
    timeout: Duration,
    place: Place<'_>,
    report: impl FnMut(Progress),
) -> Vec<Preview> {
    in_parallel(jobs, |job, report| job.run(timeout, place, report), report)
}

/// Probes several servers at once, each as its client would start it. This installs nothing.
pub fn probe_all(
    launches: &[Option<&Launch>],
    timeout: Duration,
    place: Place<'_>,
    report: impl FnMut(Progress),
) -> Vec<Option<Result<Offers, ProbeError>>> {
    in_parallel(
        launches,
        |launch, _| launch.map(|it| start(it, None, timeout, place)),
        report,
    )
}

fn start(
    launch: &Launch,
    trial: Option<&Pin>,
    timeout: Duration,
    (host, state, commands): Place<'_>,
) -> Result<Offers, ProbeError> {
    let (args, host) = as_started(launch, host, state)?;
    let address = Address {
        args: &args,
        host: &host,
        state,
        commands,
        trial,
    };
    probe(address, timeout)
}
