//! Works out what a person has yet to agree to in a lock, and records it once they have.

use std::collections::BTreeSet;

use super::confinement::{self, SharedConfinement};
use super::file::{Lock, LockedServer};
use super::project::{Entry, Problem, Project};
use crate::approval::{Consent, Item, ItemKind, Pins, Review, Server, Store};
use crate::host::now_ms;
use crate::install::{Code, Note};
use crate::launch::packages::{PackageLock, PinError, Report, pin_of};
use crate::ops::approve;
use crate::ops::confine::{self, Change, ConfineError};
use crate::proxy_args::Launch;
use crate::scan::Scanner;
use crate::state::{StateError, StateRoot};

/// One server of a lock, beside what this user has approved.
pub struct Adoption<'a> {
    pub review: Review,
    /// The names of the tools that the lock leaves out, and that this user has not approved either.
    pub left_out: Vec<String>,
    /// What the review says of its package and its confinement, each line with a label.
    pub facts: Vec<(&'static str, String)>,
    pub launch: &'a Launch,
    /// These two are `None` if there is nothing to change.
    package: Option<&'a PackageLock>,
    confinement: Option<&'a SharedConfinement>,
}

#[derive(Debug, thiserror::Error)]
pub enum AdoptError {
    #[error(transparent)]
    Confine(#[from] ConfineError),
    #[error(transparent)]
    Pin(#[from] PinError),
    #[error(transparent)]
    State(#[from] StateError),
}

/// The servers for which `lock` has something new. Nothing is started or written.
pub fn adoptions<'a>(
    project: &'a Project,
    lock: &'a Lock,
    scanner: &Scanner,
    problems: &mut Vec<Problem>,
) -> Result<Vec<Adoption<'a>>, AdoptError> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    let store = Store::new(project.state);
    for (entry, locked) in project.matches(lock, problems) {
        let launch = &entry.found.launch;
        match store.servers_of(launch)?.into_iter().next() {
            _ if entry.found.is_off => {}
            Some(server) if seen.insert(server.id.clone()) => {
                let adoption = Adoption::new(server, entry, locked, project, scanner)?;
                found.extend(adoption.has_news().then_some(adoption));
            }
            Some(_) => {}
            None => {
                let variables = launch.unexpanded.join(", ");
                let message = format!(
                    "its command holds {variables}; set that, or start its client once, and try again"
                );
                problems.push(entry.problem(Note::new(Code::NotApproved, message)));
            }
        }
    }
    Ok(found)
}

impl<'a> Adoption<'a> {
    fn new(
        mut server: Server,
        entry: &'a Entry,
        locked: &'a LockedServer,
        project: &Project,
        scanner: &Scanner,
    ) -> Result<Adoption<'a>, AdoptError> {
        let (launch, state, places) = (&entry.found.launch, project.state, &project.places);
        let pins = Store::new(state).pins(&server.id)?;
        let own_tools = BTreeSet::from_iter(pins.iter().flat_map(|it| it.names(ItemKind::Tool)));
        let left_out = locked.left_out.iter().map(|it| it.item(places));
        let left_out = Vec::from_iter(
            left_out.filter(|it| it.kind == ItemKind::Tool && !own_tools.contains(&*it.name)),
        );
        let names = left_out.iter().map(|tool| tool.name.clone()).collect();

        // The server also gets the user's own variables that load code, as in any review.
        let environment = launch.environment(&project.host);
        let variables = environment.iter().map(|(name, value)| (&**name, &**value));
        let mut started = Server::identify(&launch.wrapper, &launch.cwd, variables);
        started.mask(scanner);
        server.mask(scanner);
        let variables = Vec::from_iter(server.variables().chain(started.variables()));
        let approved = locked.approved.iter().map(|it| it.item(places));
        let items = approved.chain(left_out).chain(variables).collect();
        let mut review = Review::new(server, BTreeSet::new(), Vec::new(), items, pins);
        let timed = locked.approved.iter().filter(|it| it.ignores_times);
        review.timed = timed.map(|it| it.item(places).sha256).collect();

        let mut adoption = Adoption {
            review,
            left_out: names,
            facts: Vec::new(),
            launch,
            package: None,
            confinement: None,
        };
        if launch.wrapper.url.is_none() {
            adoption.compare_package(locked.package.as_ref(), state)?;
            adoption.compare_confinement(locked.confinement.as_ref(), project)?;
        }
        Ok(adoption)
    }

    fn compare_package(
        &mut self,
        locked: Option<&'a PackageLock>,
        state: &StateRoot,
    ) -> Result<(), StateError> {
        let own = pin_of(state, &self.review.server.id)?.map(|pin| pin.lock);
        self.package = locked.filter(|locked| Some(*locked) != own.as_ref());
        let fact = match (self.package, own) {
            (Some(new), Some(own)) => {
                let changes = new.changes_since(&own).into_iter();
                let changes: String = changes.map(|change| format!("; {change}")).collect();
                format!("{}, in place of {}{changes}", new.summary(), own.version())
            }
            (Some(new), None) => format!("{}, installed after your yes", new.summary()),
            (None, Some(own)) => own.summary(),
            (None, None) => "The lock pins none, so its code can change.".to_owned(),
        };
        self.facts.push(("Package", fact));
        Ok(())
    }

    /// The user's own confinement stays, also where the lock has none.
    fn compare_confinement(
        &mut self,
        locked: Option<&'a SharedConfinement>,
        project: &Project,
    ) -> Result<(), ConfineError> {
        let (Project { root, host, .. }, server) = (project, &self.review.server);
        let own = confinement::shared(&server.id, root, host, project.state)?;
        let unconfined = "Not confined: it runs with all of your rights";
        let Some(locked) = locked else {
            let fact = own.map_or(format!("{unconfined}."), |own| own.describe());
            self.facts.push(("Reach", fact));
            return Ok(());
        };
        let trial = confine::plan(
            &Change::default(),
            server,
            Some(self.launch),
            host,
            project.state,
        );
        if let Err(ConfineError::Unavailable(reason)) = trial {
            (self.facts).push(("Reach", format!("{unconfined}, because {reason}.")));
            return Ok(());
        }
        // A path that this machine lacks cannot be granted, and must not be asked for again and again.
        let exists = |path: &String| match path.strip_prefix("~/") {
            Some(below) => host.home.join(below).exists(),
            None => root.join(path).exists(),
        };
        let is_in = |own: &[String], locked: &[String]| {
            (locked.iter()).all(|path| own.contains(path) || !exists(path))
        };
        let is_adopted = own.is_some_and(|own| {
            is_in(&own.read, &locked.read)
                && is_in(&own.write, &locked.write)
                && (locked.network || !own.network)
        });
        self.confinement = Some(locked).filter(|_| !is_adopted);
        self.facts.push(("Reach", locked.describe()));
        Ok(())
    }

    fn has_news(&self) -> bool {
        self.review.waits() || self.package.is_some() || self.confinement.is_some()
    }

    /// Stores what the person agreed to. The approval comes last, so that the server never runs
    /// approved with other code or more reach than was shown. `approvals` are the user's others.
    pub fn record(
        &self,
        project: &Project,
        approvals: &[Pins],
        report: Report<'_>,
    ) -> Result<(), AdoptError> {
        let (Project { root, host, .. }, state) = (project, project.state);
        let (review, launch) = (&self.review, self.launch);
        if let Some(shared) = self.confinement {
            confinement::adopt(shared, &review.server, Some(launch), root, host, state)?;
        }
        if let Some(package) = self.package {
            approve::adopt(package, launch, host, state, report)?;
        }
        let earlier = review.pins.as_ref().or(review.relative(approvals));
        let is_left_out = |item: &&Item| {
            item.kind == ItemKind::Tool
                && (self.left_out.contains(&item.name)
                    || earlier.is_some_and(|pins| pins.was_declined(item)))
        };
        let (declined, approved) = review.unapproved().partition(is_left_out);
        let consent = Consent {
            approved,
            declined,
            withdrawn: &[],
        };
        Ok(Store::new(state).approve(review, &consent, now_ms())?)
    }
}
