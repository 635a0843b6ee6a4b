//! Decides and stores how servers are confined: on request, or at a first approval.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::approval::{Server, Store, Target};
use crate::host::Host;
use crate::install::refresh_runtime;
use crate::launch::LaunchSpec;
pub use crate::launch::confine::ConfineError;
use crate::launch::confine::{
    Confinement, Mode, Protected, Reach, Subject, follow, paths_in_variables,
};
use crate::proxy_args::Launch;
use crate::state::{StateError, StateRoot};

/// What a person has asked of `confine`. The paths are absolute.
#[derive(Default)]
pub struct Change {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub revoke: Vec<PathBuf>,
    pub network: Option<bool>,
    pub off: bool,
}

/// A server's confinement as a [`Change`] would leave it.
pub struct Planned {
    confinement: Confinement,
    /// Whether the server gains anything, or would gain it over a default confinement.
    pub widens: bool,
    /// What it can then reach, as a sentence.
    pub reach: String,
    /// The new grants that open a protected path.
    pub opened: Vec<PathBuf>,
    /// The paths that its entry names and that stay closed.
    pub closed: Vec<PathBuf>,
    /// The writable folders in which nothing new can be made, because they hold protected paths.
    pub split: Vec<PathBuf>,
}

/// A local server as its client would start it.
struct Start<'a> {
    server: &'a Server,
    host: Host,
    entry: LaunchSpec,
    /// The paths in its entry's variables.
    named: BTreeSet<PathBuf>,
    state: &'a StateRoot,
}

impl<'a> Start<'a> {
    fn new(
        server: &'a Server,
        launch: Option<&Launch>,
        host: &Host,
        state: &'a StateRoot,
    ) -> Result<Start<'a>, ConfineError> {
        let Target::Command(words) = &server.target else {
            let reason = "it is a remote server, so none of its code runs here";
            return Err(ConfineError::Unavailable(reason.to_owned()));
        };
        let mut host = host.clone();
        let mut words = Vec::from_iter(words.iter().map(Into::into));
        if let Some(launch) = launch {
            (host.env, host.cwd) = (launch.environment(&host), launch.cwd.clone());
            words.clone_from(&launch.wrapper.command);
        } else if let Some(directory) = &server.directory {
            host.cwd.clone_from(directory);
        }
        Ok(Start {
            server,
            entry: LaunchSpec::new(&words, &host),
            named: paths_in_variables(launch.into_iter().flat_map(Launch::variables), &host),
            host,
            state,
        })
    }

    fn subject(&self, is_pinned: bool) -> Subject<'_> {
        let entry = self.entry.clone();
        Subject::new(&self.server.id, entry, is_pinned, &self.host, self.state)
    }

    fn reach(&self, confinement: &Confinement, is_pinned: bool) -> Result<Reach, ConfineError> {
        Reach::new(&self.subject(is_pinned), confinement, &self.entry, &[])
    }
}

/// Works out `change` for a server, and writes nothing.
pub fn plan(
    change: &Change,
    server: &Server,
    launch: Option<&Launch>,
    host: &Host,
    state: &StateRoot,
) -> Result<Planned, ConfineError> {
    let start = Start::new(server, launch, host, state)?;
    // Nothing is known of what a damaged record allowed, so replacing it may widen.
    let (stored, is_damaged) = match Confinement::stored(&server.id, state) {
        Err(StateError::Damaged { .. }) => (None, true),
        read => (read?, false),
    };
    let mut planned = Planned {
        confinement: Confinement::new(Mode::Off),
        widens: stored.as_ref().is_none_or(|it| !it.is_off()),
        reach: "It runs with all of your rights.".to_owned(),
        opened: Vec::new(),
        closed: Vec::new(),
        split: Vec::new(),
    };
    if change.off {
        return Ok(planned);
    }
    let is_pinned = crate::launch::packages::pin_of(state, &server.id)?.is_some();
    start.subject(is_pinned).check()?;
    let before = stored
        .filter(|it| !it.is_off())
        .unwrap_or_else(|| Confinement {
            named: start.named.clone(),
            ..Confinement::new(Mode::OnRequest)
        });
    let after = changed(&before, change, &start)?;

    let protected = Protected::new(&start.host, state);
    let gained = (after.read.difference(&before.read)).chain(after.write.difference(&before.write));
    planned.widens = is_damaged
        || gained.clone().next().is_some()
        || after.network && !before.network
        || !after.named.is_subset(&before.named);
    planned.opened = Vec::from_iter(
        gained
            .filter(|it| protected.is_closed(&follow(it).real))
            .cloned(),
    );
    let reach = start.reach(&after, is_pinned)?;
    planned.reach = reach.describe(host);
    planned.split = reach.split_folders();
    planned.closed = reach.closed;
    planned.confinement = after;
    Ok(planned)
}

fn changed(
    before: &Confinement,
    change: &Change,
    start: &Start<'_>,
) -> Result<Confinement, ConfineError> {
    let mut after = before.clone();
    after.mode = Mode::OnRequest;
    after.network = change.network.unwrap_or(before.network);
    // A request that only narrows must not come to need a terminal.
    if change.revoke.is_empty() && change.network != Some(false) {
        after.named.extend(start.named.iter().cloned());
    }
    let bad = |path: &PathBuf, reason| ConfineError::BadGrant {
        path: path.clone(),
        reason,
    };
    for path in &change.revoke {
        let real = follow(path).real;
        let lists = [&mut after.read, &mut after.write, &mut after.named];
        if lists.map(|list| list.remove(path) | list.remove(&real)) == [false; 3] {
            return Err(bad(path, "was not granted"));
        }
    }
    let protected = Protected::new(&start.host, start.state);
    for (list, paths) in [
        (&mut after.read, &change.read),
        (&mut after.write, &change.write),
    ] {
        for path in paths {
            let real = follow(path).real;
            if protected.is_sealed(&real) {
                return Err(bad(
                    path,
                    "holds the grants themselves, so it is never opened",
                ));
            } else if !real.exists() {
                return Err(bad(
                    path,
                    "does not exist; create it, or grant the folder above it",
                ));
            }
            // The target is kept too, since a link that the server could change is not followed.
            list.extend([path.clone(), real]);
        }
    }
    Ok(after)
}

impl Planned {
    pub fn save(
        &self,
        server_id: &str,
        host: &Host,
        state: &StateRoot,
    ) -> Result<(), ConfineError> {
        save(&self.confinement, server_id, host, state)
    }
}

/// An older runtime would ignore the record, so that is refreshed first.
fn save(
    confinement: &Confinement,
    server_id: &str,
    host: &Host,
    state: &StateRoot,
) -> Result<(), ConfineError> {
    refresh_runtime(host, state).map_err(ConfineError::setup)?;
    Ok(state.write_over_damage(&Confinement::file(server_id), confinement)?)
}

/// Whether neither an approval nor a person has settled how the server runs.
fn is_undecided(server_id: &str, state: &StateRoot) -> bool {
    let is_default = |it: Option<Confinement>| it.is_none_or(|it| it.mode == Mode::ByDefault);
    matches!(Store::new(state).pins(server_id), Ok(None))
        && Confinement::stored(server_id, state).is_ok_and(is_default)
}

/// Confines a server that is about to get its first approval, if its profile is known to be enough.
pub fn confine_by_default(
    server: &Server,
    launch: Option<&Launch>,
    is_pinned: bool,
    host: &Host,
    state: &StateRoot,
) -> Result<(), ConfineError> {
    // An entry that needs no approval is at work already.
    let is_gated = launch.is_none_or(|launch| launch.wrapper.options.gated());
    match Start::new(server, launch, host, state) {
        Ok(start) if is_gated && start.subject(is_pinned).suits_default() => {
            let confinement = Confinement {
                named: start.named,
                ..Confinement::new(Mode::ByDefault)
            };
            match is_undecided(&server.id, state) {
                true => save(&confinement, &server.id, host, state),
                false => Ok(()),
            }
        }
        _ => withdraw_default(&server.id, state),
    }
}

/// Takes back a default confinement that no approval has followed.
pub fn withdraw_default(server_id: &str, state: &StateRoot) -> Result<(), ConfineError> {
    if is_undecided(server_id, state) {
        state.remove(&Confinement::file(server_id))?;
    }
    Ok(())
}

/// What a review says of the server's reach, if it is confined or has a profile.
pub fn review_line(
    server: &Server,
    launch: Option<&Launch>,
    host: &Host,
    state: &StateRoot,
) -> Option<String> {
    let start = Start::new(server, launch, host, state).ok()?;
    // The tree that is being reviewed may not be stored yet, and a runner adds nothing to the line.
    let subject = start.subject(true);
    let unconfined = "Not confined: it runs with all of your rights";
    match (
        Confinement::in_force(&server.id, state).ok()?,
        subject.check(),
    ) {
        (Some(confinement), Ok(())) => Some(format!(
            "Confined. {}",
            start.reach(&confinement, true).ok()?.describe(host)
        )),
        (Some(_), Err(error)) => Some(format!(
            "It is to be confined, and does not start: {error}."
        )),
        (None, _) if subject.profile.is_none() => None,
        (None, Ok(())) => Some(format!("{unconfined}. `sunglasses confine` limits that.")),
        (None, Err(error)) => Some(format!("{unconfined}, because {error}.")),
    }
}
