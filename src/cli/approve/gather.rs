//! Finds the servers to review, and starts those that may be started to see what they offer.

use std::time::{Duration, Instant};

use crate::host::Host;
use crate::launch::Address;
use crate::sync::lock;
use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, channel};

use crate::approval::{Capture, Review, Server, Status, Store};
use crate::cli::output::{CAUTION, QUIET};
use crate::cli::prompt::Terminal;
use crate::cli::selection::Selection;
use crate::cli::{Context, Failure};
use crate::launch::{Offer, ProbeError, probe};
use crate::proxy_args::Launch;
use crate::scan::Scanner;
use crate::state::StateRoot;
use crate::text::{count, shortened, visible};

/// How many servers start at once. Most are Node or Python, and slow each other down.
const AT_ONCE: usize = 4;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// A server, and the entry that starts it if we know of one.
pub struct Candidate {
    pub server: Server,
    launch: Option<Launch>,
}

pub struct Gathered {
    pub reviews: Vec<Review>,
    /// How many servers there is nothing to show of. Each has been explained.
    pub missed: usize,
}

/// The servers that an entry's name, a proxy's label or a server id stands for.
pub fn named(
    name: &str,
    selection: &Selection,
    context: &Context,
) -> Result<Vec<Candidate>, Failure> {
    let (launches, store) = (selection.launches(context)?, Store::new(&context.state));
    let (ours, elsewhere): (Vec<_>, Vec<_>) = launches
        .iter()
        .filter(|launch| launch.name == name || launch.wrapper.name.as_deref() == Some(name))
        .cloned()
        .partition(|launch| state_of(launch, context) == context.state);
    let mut found = of_launches(ours, &store)?;
    if found.is_empty() {
        let servers = store.servers()?.into_iter();
        let is_meant = |server: &Server| {
            server.id.eq_ignore_ascii_case(name)
                || (selection.is_empty() && server.name.as_deref() == Some(name))
        };
        found.extend(servers.filter(is_meant).map(|server| Candidate {
            server,
            launch: None,
        }));
    }
    if !found.is_empty() {
        return Ok(found);
    }
    if let Some(launch) = elsewhere.first() {
        let root = state_of(launch, context).root().display().to_string();
        return Err(
            Failure::new(format!("the entry {name:?} keeps its state in {root}"))
                .hint(format!("Run this again with --state-root {root}")),
        );
    }
    let names: std::collections::BTreeSet<&str> =
        launches.iter().map(|launch| launch.name.as_str()).collect();
    let hint = match Vec::from_iter(names).join(", ") {
        names if names.is_empty() => format!(
            "No entry is wrapped yet; start with: {}",
            context.suggest(&["install", "--all"])
        ),
        names => format!("These are wrapped: {names}"),
    };
    Err(Failure::new(format!(
        "no wrapped entry or captured server is called {name:?}"
    ))
    .hint(hint))
}

/// Every server that is held for want of a review.
pub fn waiting(selection: &Selection, context: &Context) -> Result<Vec<Candidate>, Failure> {
    let store = Store::new(&context.state);
    let mut launches = Vec::new();
    for launch in selection.launches(context)? {
        if !launch.wrapper.options.gated() || state_of(&launch, context) != context.state {
            continue;
        }
        match store.status(&launch)?.status {
            Status::Approved => {}
            Status::None if launch.disabled => {}
            _ => launches.push(launch),
        }
    }
    let mut found = of_launches(launches, &store)?;
    // A proxy that was started by hand, or from another project, has left captures too.
    for server in store
        .servers()?
        .into_iter()
        .filter(|_| selection.is_empty())
    {
        let is_new = found
            .iter()
            .all(|candidate| candidate.server.id != server.id);
        if is_new
            && store
                .review(server.clone(), store.current_captures(&server.id)?)?
                .waits()
        {
            found.push(Candidate {
                server,
                launch: None,
            });
        }
    }
    Ok(found)
}

/// One candidate for each server, with the entry that is safest and surest to start.
fn of_launches(mut launches: Vec<Launch>, store: &Store) -> Result<Vec<Candidate>, Failure> {
    launches.sort_by_key(|launch| {
        (
            launch.disabled,
            !launch.unexpanded.is_empty(),
            launch.from_project,
        )
    });
    let mut found: Vec<Candidate> = Vec::new();
    for launch in launches {
        let mut servers = store.servers_of(&launch)?;
        if servers.is_empty() {
            servers.push(Server::of(&launch));
        }
        for server in servers {
            let Some(known) = found.iter_mut().find(|known| known.server.id == server.id) else {
                found.push(Candidate {
                    server,
                    launch: Some(launch.clone()),
                });
                continue;
            };
            // One approval serves every entry, so the review shows the code that any of them loads.
            for (name, value) in server.code_variables {
                let shown = known
                    .server
                    .code_variables
                    .entry(name)
                    .or_insert_with(|| value.clone());
                if !shown.contains(&value) {
                    *shown += &format!(", or {value}");
                }
            }
        }
    }
    Ok(found)
}

fn state_of(launch: &Launch, context: &Context) -> StateRoot {
    launch
        .wrapper
        .state_root
        .clone()
        .map_or_else(|| StateRoot::under_home(&context.host.home), StateRoot::new)
}

/// Captures each candidate afresh where that is allowed, and adds what its clients have seen.
pub fn reviews(
    candidates: Vec<Candidate>,
    scanner: &Scanner,
    is_named: bool,
    timeout: Duration,
    terminal: &Terminal,
    context: &Context,
) -> Result<Gathered, Failure> {
    // A name that a project's config shares with another does not say that this one was meant.
    let is_meant = is_named && candidates.len() == 1;
    let mask = |Candidate { server, launch }| Candidate {
        server: server.masked_by(scanner),
        launch,
    };
    let candidates: Vec<Candidate> = candidates.into_iter().map(mask).collect();
    let mut obstacles = Vec::new();
    for candidate in &candidates {
        obstacles.push(candidate.obstacle(is_meant, terminal, context)?);
    }
    let startable = candidates
        .iter()
        .zip(&obstacles)
        .map(|(candidate, obstacle)| candidate.launch.clone().filter(|_| obstacle.is_none()));
    let probed = probe_all(startable.collect(), timeout, context)?;

    let store = Store::new(&context.state);
    let mut gathered = Gathered {
        reviews: Vec::new(),
        missed: 0,
    };
    for ((Candidate { server, .. }, mut obstacle), offers) in
        candidates.into_iter().zip(obstacles).zip(probed)
    {
        let mut captures: Vec<Capture> = Vec::new();
        match offers {
            Some(Ok(offers)) => {
                for Offer { profile, capture } in offers {
                    store.keep(&server, &profile, &capture)?;
                    captures.push(capture);
                }
            }
            Some(Err(error)) => {
                obstacle = Some(shortened(&scanner.mask(&error.to_string()), 600).into_owned())
            }
            None => {}
        }
        captures.extend(store.current_captures(&server.id)?);
        let obstacle = obstacle.map(|obstacle| visible(&obstacle).into_owned());
        match (obstacle, captures.is_empty()) {
            (obstacle, true) => {
                let obstacle = obstacle
                    .unwrap_or_else(|| "it has no capture; start its client once".to_owned());
                say!(
                    "{CAUTION}{} cannot be reviewed:{CAUTION:#} {obstacle}",
                    server.label()
                );
                gathered.missed += 1;
                continue;
            }
            (Some(obstacle), false) => say!(
                "{QUIET}{}: using what was captured earlier, because {obstacle}{QUIET:#}",
                server.label()
            ),
            (None, false) => {}
        }
        gathered.reviews.push(store.review(server, captures)?);
    }
    Ok(gathered)
}

impl Candidate {
    /// Why the entry is not to be started, if it is not.
    fn obstacle(
        &self,
        is_meant: bool,
        terminal: &Terminal,
        context: &Context,
    ) -> Result<Option<String>, Failure> {
        let Some(launch) = &self.launch else {
            return Ok(None);
        };
        if launch.disabled {
            return Ok(Some(
                "its entry is disabled, and a disabled entry is never started".to_owned(),
            ));
        }
        if !launch.unexpanded.is_empty() {
            let variables = launch.unexpanded.join(", ");
            return Ok(Some(format!(
                "only its client can expand {variables}; start the client once, then approve it"
            )));
        }
        if launch.from_project && !is_meant {
            say!(
                "\n{} comes from {}, which others may have written.",
                self.server.label(),
                context.show_path(&launch.config)
            );
            super::screen::launch_lines(&self.server, terminal.width())
                .iter()
                .for_each(|line| say!("{line}"));
            if !launch.env.is_empty() {
                say!(
                    "  Sets       {}",
                    visible(
                        &Vec::from_iter(launch.env.iter().map(|(name, _)| name.as_str()))
                            .join(", ")
                    )
                );
            }
            if !terminal.confirm("Start it to see its tools?")? {
                return Ok(Some("you chose not to start it".to_owned()));
            }
        }
        Ok(None)
    }
}

type Probed = Option<Result<Vec<Offer>, ProbeError>>;

/// Probes several servers at once, and says which it is waiting for.
fn probe_all(
    launches: Vec<Option<Launch>>,
    timeout: Duration,
    context: &Context,
) -> Result<Vec<Probed>, Failure> {
    let mut results: Vec<Probed> = launches.iter().map(|_| None).collect();
    let mut names: Vec<Option<String>> = launches
        .iter()
        .map(|launch| Some(visible(&launch.as_ref()?.name).into_owned()))
        .collect();
    let unfinished = |names: &[Option<String>]| {
        Vec::from_iter(names.iter().flatten().map(String::as_str)).join(", ")
    };
    if names.iter().all(Option::is_none) {
        return Ok(results);
    }
    say!(
        "Starting these servers to see their tools: {}",
        unfinished(&names)
    );
    let queue = Mutex::new(
        launches
            .iter()
            .enumerate()
            .filter_map(|(index, launch)| Some((index, launch.as_ref()?))),
    );
    let (sender, finished) = channel();
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            let (sender, next) = (sender.clone(), || lock(&queue).next());
            scope.spawn(move || {
                while let Some((index, launch)) = next() {
                    let mut host = Host {
                        cwd: launch.cwd.clone(),
                        ..context.host.clone()
                    };
                    host.env.extend(launch.env.iter().cloned());
                    let address = Address {
                        args: &launch.wrapper,
                        host: &host,
                        state: &context.state,
                        commands: &context.commands(),
                    };
                    _ = sender.send((index, probe(address, timeout)));
                }
            });
        }
        drop(sender);
        let started = Instant::now();
        loop {
            match finished.recv_timeout(PROGRESS_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => say!(
                    "{QUIET}  waiting for {} ({} s){QUIET:#}",
                    unfinished(&names),
                    started.elapsed().as_secs()
                ),
                Err(RecvTimeoutError::Disconnected) => return Ok(results),
                Ok((index, result)) => {
                    let most = result.as_ref().ok().and_then(|offers| {
                        offers.iter().map(|offer| offer.capture.tools.len()).max()
                    });
                    say!(
                        "  {}: {}",
                        names[index].take().unwrap_or_default(),
                        most.map_or_else(|| "failed".to_owned(), |tools| count(tools, "tool"))
                    );
                    results[index] = Some(result);
                }
            }
        }
    })
}
