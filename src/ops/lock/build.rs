//! Makes a lock from this user's approvals of a project's entries.

use std::collections::{BTreeMap, BTreeSet};

use super::confinement;
use super::file::{Lock, LockedItem, LockedServer};
use super::places::Places;
use super::project::{Entry, Problem, Project};
use crate::approval::{Item, ItemKind, Pins, Review, Store};
use crate::install::{Code, Note};
use crate::launch::packages::pin_of;
use crate::ops::confine::ConfineError;
use crate::scan::Scanner;

/// The project's lock, or else why each entry that cannot be in it cannot. `previous` supplies what
/// a person has approved from that lock and has not yet seen the server offer.
pub fn build(
    project: &Project,
    previous: Option<&Lock>,
    scanner: &Scanner,
) -> Result<Result<Lock, Vec<Problem>>, ConfineError> {
    let previous = previous.map(Lock::entries).unwrap_or_default();
    let (mut servers, mut problems) = (Vec::<LockedServer>::new(), Vec::new());
    for entry in &project.entries {
        if let Some(note) = &entry.found.unguarded {
            problems.push(entry.problem(note.clone()));
            continue;
        }
        let previous = previous.get(&entry.place()).map(|(_, server)| *server);
        let Some(mut server) = locked_server(entry, previous, project, scanner)? else {
            let note = Note::new(Code::NotApproved, "it waits for your approval");
            let note = note.run(["approve", &entry.locked.name]);
            problems.extend((!entry.found.is_off).then(|| entry.problem(note)));
            continue;
        };
        let entries = std::mem::take(&mut server.entries);
        let same = servers.iter_mut().find(|known| {
            known.command == server.command && {
                server.entries.clone_from(&known.entries);
                **known == server
            }
        });
        match same {
            Some(known) => known.entries.extend(entries),
            None => servers.push(LockedServer { entries, ..server }),
        }
    }
    Ok(match problems.is_empty() {
        true => Ok(Lock::new(servers)),
        false => Err(problems),
    })
}

/// `None` if the server offers anything that the user has not decided on.
fn locked_server(
    entry: &Entry,
    previous: Option<&LockedServer>,
    project: &Project,
    scanner: &Scanner,
) -> Result<Option<LockedServer>, ConfineError> {
    let Project { state, places, .. } = project;
    let store = Store::new(state);
    let Some(server) = store.servers_of(&entry.found.launch)?.into_iter().next() else {
        return Ok(None);
    };
    let captures = store.current_captures(&server.id)?;
    let review = store.review(server, captures, Vec::new(), Some(scanner))?;
    let is_decided = |pins: &&Pins| review.unapproved().all(|item| pins.was_declined(item));
    let Some(pins) = review.pins.as_ref().filter(is_decided) else {
        return Ok(None);
    };
    let approved = current_approvals(&review, pins, previous, places);
    let tools = approved.iter().filter(|item| item.kind == ItemKind::Tool);
    let names = BTreeSet::from_iter(tools.map(|tool| &tool.name));
    let left_out = match previous.filter(|_| review.snapshots.is_empty()) {
        Some(previous) => previous.left_out.clone(),
        None => (review.unapproved())
            .filter(|tool| !names.contains(&tool.name))
            .map(|tool| LockedItem::new(tool, false, places))
            .collect(),
    };
    let lock_item = |item| LockedItem::new(item, pins.ignores_times(item), places);
    let marked = |words: &[String]| Vec::from_iter(words.iter().map(|it| places.to_markers(it)));
    let mut locked = entry.locked.clone();
    locked.options = marked(&locked.options);
    locked.cwd = locked.cwd.map(|path| places.to_markers(&path));
    Ok(Some(LockedServer {
        entries: vec![locked],
        command: marked(&entry.command),
        approved: approved.iter().map(lock_item).collect(),
        left_out,
        confinement: confinement::shared(&review.server.id, &project.root, &project.host, state)?,
        package: pin_of(state, &review.server.id)?.map(|pin| pin.lock),
    }))
}

/// An approval keeps every wording that a person has ever agreed to. This gives those that the
/// server offers now, so that a changed description replaces the old one in the lock.
fn current_approvals(
    review: &Review,
    pins: &Pins,
    previous: Option<&LockedServer>,
    places: &Places,
) -> BTreeSet<Item> {
    let mut offered = BTreeMap::<_, Vec<&Item>>::new();
    for item in &review.items {
        (offered.entry((item.kind, item.name.as_str())).or_default()).push(item);
    }
    let captured_kinds = BTreeSet::from_iter(offered.keys().map(|(kind, _)| *kind));
    let previous = previous
        .map(|server| BTreeSet::from_iter(server.approved.iter().map(|it| it.item(places))));
    let is_current = |item: &Item| match (captured_kinds.contains(&item.kind), &previous) {
        (true, _) => {
            let mut alone = Pins::new(review.server.clone());
            alone.approve(item, pins.ignores_times(item), 0);
            let namesakes = offered.get(&(item.kind, item.name.as_str()));
            (namesakes.into_iter().flatten()).any(|offered| alone.covers(offered))
        }
        (false, Some(previous)) => previous.contains(item),
        (false, None) => review.snapshots.is_empty(),
    };
    (pins.reviewed())
        .filter(|item| item.kind != ItemKind::Variable && is_current(item))
        .collect()
}
