//! What one review puts before a person, and what their yes records.

use std::collections::{BTreeMap, BTreeSet};

use super::identity::Server;
use super::item::{Item, ItemKind};
use super::pins::Pins;

/// Everything that a server has offered to some clients, beside what is approved already.
#[derive(Clone, Debug)]
pub struct Review {
    pub server: Server,
    pub snapshots: Vec<String>,
    /// Sorted by kind and name. No two have the same meaning.
    pub items: Vec<Item>,
    /// The digests of the items whose dates and times change by themselves.
    pub timed: BTreeSet<String>,
    pub pins: Option<Pins>,
}

/// What a person saw and agreed to.
#[derive(Debug, Default)]
pub struct Consent<'a> {
    pub approved: Vec<&'a Item>,
    /// Tools that were waiting and are left out.
    pub declined: Vec<&'a Item>,
    /// The names of tools that lose an earlier approval.
    pub withdrawn: &'a [String],
}

impl Consent<'_> {
    /// The names of the tools that stay held, or are held from now on.
    pub fn left_out(&self) -> BTreeSet<&str> {
        let declined = self.declined.iter().map(|tool| &tool.name);
        declined.chain(self.withdrawn).map(String::as_str).collect()
    }
}

impl Pins {
    /// The items that a person has read and approved, which those pinned at first sight are not.
    pub fn reviewed(&self) -> impl Iterator<Item = Item> {
        self.variants.iter().flat_map(|((kind, _), pins)| {
            let reviewed = pins.iter().filter(|pin| pin.is_reviewed);
            reviewed.filter_map(|pin| Item::parse(*kind, pin.descriptor.get()).ok())
        })
    }

    /// Whether `item` is approved on the terms that changes to its dates and times are ignored.
    pub fn ignores_times(&self, item: &Item) -> bool {
        let pins = self.variants.get(&(item.kind, item.name.clone()));
        (pins.into_iter().flatten()).any(|pin| {
            pin.ignores_times
                && Item::parse(item.kind, pin.descriptor.get()).is_ok_and(|it| it == *item)
        })
    }
}

impl Review {
    /// `fresh` was offered just now, on several starts. `stored` was captured earlier.
    pub fn new(
        server: Server,
        snapshots: BTreeSet<String>,
        fresh: Vec<Item>,
        stored: Vec<Item>,
        pins: Option<Pins>,
    ) -> Review {
        let key = |item: &Item, ignores_times| (item.kind, item.meaning(ignores_times));
        let mut variants: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for item in &fresh {
            variants
                .entry(key(item, true))
                .or_default()
                .insert(item.meaning(false));
        }
        let today = [jiff::tz::TimeZone::UTC, jiff::tz::TimeZone::system()].map(|zone| {
            jiff::Timestamp::now()
                .to_zoned_datetime(zone)
                .date()
                .to_string()
        });
        let is_timed = |item: &Item| {
            item.kind != ItemKind::Variable
                && (today.iter().any(|date| item.json().contains(date))
                    || variants
                        .get(&key(item, true))
                        .is_some_and(|seen| seen.len() > 1))
        };

        let (mut items, mut timed, mut shown) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let unreviewed = Vec::from_iter(pins.iter().flat_map(Pins::unreviewed));
        for item in unreviewed
            .into_iter()
            .chain(fresh.iter().cloned())
            .chain(stored)
        {
            let is_timed = is_timed(&item);
            // An earlier capture of an item whose times change says nothing new.
            if !shown.contains(&key(&item, true)) && shown.insert(key(&item, is_timed)) {
                timed.extend(is_timed.then(|| item.sha256.clone()));
                items.push(item);
            }
        }
        items.sort();
        Review {
            server,
            snapshots: Vec::from_iter(snapshots),
            items,
            timed,
            pins,
        }
    }

    pub fn of_kind(&self, kind: ItemKind) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.kind == kind)
    }

    pub fn tool_names(&self) -> BTreeSet<&str> {
        (self.of_kind(ItemKind::Tool).map(|tool| tool.name.as_str())).collect()
    }

    /// The approval to compare with, if this server has none: that of a server with the same tools,
    /// or else with the same name. It approves nothing here.
    pub fn relative<'a>(&self, approvals: &'a [Pins]) -> Option<&'a Pins> {
        let words = BTreeSet::from_iter(self.server.target.words());
        let ranked = approvals.iter().filter_map(|pins| {
            let other = &pins.server;
            let has_same_tools = self.has_tools_of(pins);
            let has_same_name = other.name.is_some() && other.name == self.server.name;
            let difference = (&words ^ &BTreeSet::from_iter(other.target.words())).len();
            (other.id != self.server.id && (has_same_tools || has_same_name))
                .then_some(((!has_same_tools, !has_same_name, difference), pins))
        });
        let closest = self
            .pins
            .is_none()
            .then(|| ranked.min_by_key(|(rank, _)| *rank));
        closest.flatten().map(|(_, pins)| pins)
    }

    /// Whether a person has decided on each of these tools in `pins`, and approved at least one.
    pub fn has_tools_of(&self, pins: &Pins) -> bool {
        let tools = || self.of_kind(ItemKind::Tool);
        tools().all(|tool| !pins.holds(tool)) && tools().any(|tool| pins.covers(tool))
    }

    /// Whether the server still offers a tool that a person has left out.
    pub fn has_left_out(&self) -> bool {
        (self.pins.as_ref()).is_some_and(|pins| self.unapproved().any(|it| pins.was_declined(it)))
    }

    /// What no person has agreed to: the items that wait, those that were left out, and those that
    /// were recorded at first sight or will be.
    pub fn unapproved(&self) -> impl Iterator<Item = &Item> {
        let unreviewed = BTreeSet::from_iter(self.pins.iter().flat_map(Pins::unreviewed));
        self.items.iter().filter(move |item| {
            unreviewed.contains(item) || !self.pins.as_ref().is_some_and(|pins| pins.covers(item))
        })
    }

    /// The items that are held back from clients until a person decides on them.
    pub fn held(&self) -> impl Iterator<Item = &Item> {
        (self.items.iter()).filter(|item| self.pins.as_ref().is_none_or(|pins| pins.holds(item)))
    }

    pub fn waits(&self) -> bool {
        self.pins.is_none() || self.held().next().is_some()
    }

    pub(super) fn apply(&self, consent: &Consent<'_>, pins: &mut Pins, now_ms: u64) {
        consent
            .withdrawn
            .iter()
            .for_each(|name| _ = pins.withdraw(name));
        consent.declined.iter().for_each(|tool| pins.decline(tool));
        for item in &consent.approved {
            pins.unseen.remove(&item.kind);
            pins.approve(item, self.timed.contains(&item.sha256), now_ms);
        }
    }
}
