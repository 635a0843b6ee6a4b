//! Starts a project's servers as the lock pins and confines them, and compares what they offer.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use crate::approval::{Item, ItemKind, Pins, Server};
use crate::commands::Commands;
use crate::install::{Code, Note};
use crate::launch::Offers;
use crate::ops::approve::{self, probe_all};
use crate::ops::confine::ConfineError;
use crate::ops::lock::confinement;
use crate::ops::lock::{AdoptError, Entry, LockedServer, Places, Problem, Project};
use crate::state::StateRoot;
use crate::text::shortened;

/// The most characters of a server's own words that a problem quotes.
const QUOTE_LENGTH: usize = 300;

/// Adds each difference to `problems`, and returns how many servers answered.
pub fn compare_offers(
    project: &Project,
    mut matches: Vec<(&Entry, &LockedServer)>,
    timeout: Duration,
    problems: &mut Vec<Problem>,
) -> io::Result<usize> {
    let mut seen = BTreeSet::new();
    matches.retain(|(entry, locked)| !entry.found.is_off && seen.insert(&raw const **locked));
    // Pins and grants go into a scratch state root, because no person has agreed to them.
    let folder = tempfile::tempdir()?;
    let scratch = StateRoot::new(dunce::canonicalize(folder.path())?);
    let failed = |entry: &Entry, error: &dyn std::error::Error| {
        let cause = error.to_string();
        let message = format!("it cannot be started: {}", shortened(&cause, 2000));
        entry.problem(Note::new(Code::ProbeFailed, message))
    };
    matches.retain(|(entry, locked)| {
        let prepared = prepare(entry, locked, project, &scratch);
        problems.extend(prepared.as_ref().err().map(|error| failed(entry, error)));
        prepared.is_ok()
    });

    let mut answered = 0;
    // A remote server needs the user's sign-in, which is in their own state root.
    for (is_remote, state) in [(false, &scratch), (true, project.state)] {
        let launches = matches.iter().map(|(entry, _)| &entry.found.launch);
        let launches =
            launches.map(|it| Some(it).filter(|_| it.wrapper.url.is_some() == is_remote));
        let commands = Commands {
            program: "sunglasses".to_owned(),
            ..Commands::default()
        };
        let place = (&project.host, state, &commands);
        let results = probe_all(&Vec::from_iter(launches), timeout, place, drop);
        let places = Places::new(&project.root, &project.host, state);
        for ((entry, locked), result) in matches.iter().zip(results) {
            match result {
                None => {}
                Some(Err(error)) => problems.push(failed(entry, &error)),
                Some(Ok(offers)) => {
                    answered += 1;
                    let server = Server::of(&entry.found.launch);
                    for difference in differences(server, locked, &offers, &places) {
                        let note = Note::new(Code::OfferChanged, difference);
                        problems.push(entry.problem(note.run(["approve", &entry.locked.name])));
                    }
                }
            }
        }
    }
    Ok(answered)
}

fn prepare(
    entry: &Entry,
    locked: &LockedServer,
    project: &Project,
    state: &StateRoot,
) -> Result<(), AdoptError> {
    let (launch, host) = (&entry.found.launch, &project.host);
    if let Some(shared) = &locked.confinement {
        let server = Server::of(launch);
        match confinement::adopt(shared, &server, Some(launch), &project.root, host, state) {
            Err(ConfineError::Unavailable(_)) => {}
            adopted => adopted?,
        }
    }
    if let Some(package) = &locked.package {
        approve::adopt(package, launch, host, state, &|_| {})?;
    }
    Ok(())
}

fn differences(
    server: Server,
    locked: &LockedServer,
    offers: &Offers,
    places: &Places,
) -> BTreeSet<String> {
    let mut pins = Pins::new(server);
    for item in &locked.approved {
        pins.approve(&item.item(places), item.ignores_times, 0);
    }
    let left_out = BTreeSet::from_iter(locked.left_out.iter().map(|it| it.item(places).name));
    let offered = || offers.iter().flat_map(|(_, offer)| offer.items());
    let is_news = |item: &&Item| match item.kind {
        ItemKind::Variable => false,
        ItemKind::Tool if left_out.contains(&item.name) => false,
        _ => !pins.covers(item),
    };
    let changed = offered()
        .filter(is_news)
        .map(|item| match pins.latest(item) {
            None => format!("it offers {}, which is not in the lock", item.label()),
            Some(old) => format!("it has changed {}{}", item.label(), change(&old, item)),
        });
    let tools = offered().filter(|item| item.kind == ItemKind::Tool);
    let tools = BTreeSet::from_iter(tools.map(|tool| tool.name.as_str()));
    let gone = (pins.names(ItemKind::Tool))
        .filter(|name| !tools.contains(name))
        .map(|name| format!("it no longer offers the tool \"{name}\""));
    changed.chain(gone).collect()
}

/// Names the first member that differs, and quotes it if it is text.
fn change(old: &Item, new: &Item) -> String {
    let (old, new) = (old.descriptor(), new.descriptor());
    let keys = [&old, &new].into_iter().filter_map(|it| it.as_object());
    let key = keys
        .flat_map(|it| it.keys())
        .find(|key| old[key] != new[key]);
    match key.map(|key| (key, new[key].as_str())) {
        Some((key, Some(text))) => {
            format!(": its {key} is now \"{}\"", shortened(text, QUOTE_LENGTH))
        }
        Some((key, None)) => format!(": its {key} differs"),
        None => String::new(),
    }
}
