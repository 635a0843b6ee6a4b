//! What a server says it offers, held against what a person has approved.

use std::collections::{BTreeMap, BTreeSet};
use std::task::{Poll, ready};

use crate::approval::{Cover, Item, ItemKind, Offer, Pins, canonical_json};
use crate::digest::sha256_hex;
use crate::guard::check::Context;
use crate::guard::stores::ItemEvent;
use crate::wire::{Era, Field, Message};

/// Past this many, items may get a second receipt.
const MAX_RECORDED: usize = 1 << 15;

#[derive(Default)]
pub struct Catalog {
    pins: Option<Pins>,
    offer: Offer,
    /// The lists that can be relied on without asking for them again.
    current: BTreeSet<ItemKind>,
    /// The names under which the server offers something that the approval does not cover.
    uncovered: BTreeMap<ItemKind, BTreeSet<String>>,
    /// The digests of the items that have had their receipt.
    recorded: BTreeSet<String>,
    /// Stands for the client's protocol era and capabilities, which can change what a server lists.
    client_profile: Option<String>,
    /// The lists, other than that of tools, which the server's capabilities announce.
    pub declared: Vec<ItemKind>,
    /// The name that the client gives itself.
    client_name: String,
    /// Whether the list that the client is paging through has our own tool already.
    pub has_listed_status: bool,
}

impl Catalog {
    pub fn pins(&self) -> Option<&Pins> {
        self.pins.as_ref()
    }

    pub fn offer(&self) -> &Offer {
        &self.offer
    }

    pub fn set_pins(&mut self, pins: Option<Pins>) {
        self.pins = pins;
        for kind in Vec::from_iter(self.offer.0.keys().copied()) {
            self.compare(kind);
        }
    }

    /// Takes `items`, sorted, as all that the server offers of their kind.
    pub fn set_list(&mut self, kind: ItemKind, items: Vec<Item>) {
        self.offer.0.insert(kind, items);
        self.current.insert(kind);
        self.compare(kind);
    }

    pub fn invalidate(&mut self, kind: ItemKind) {
        self.current.remove(&kind);
    }

    pub fn is_fresh(&self, kind: ItemKind, context: &Context<'_>) -> bool {
        self.current.contains(&kind) || context.fresh_lists.contains(&kind)
    }

    /// Whether the server is approved as it has been started.
    pub fn is_approved(&self) -> bool {
        self.pins.is_some() && self.uncovered(ItemKind::Variable).next().is_none()
    }

    pub fn cover(&self, item: &Item) -> Option<Cover> {
        self.pins.as_ref()?.cover(item)
    }

    pub fn uncovered(&self, kind: ItemKind) -> impl Iterator<Item = &String> {
        self.uncovered.get(&kind).into_iter().flatten()
    }

    pub fn is_uncovered(&self, kind: ItemKind, name: &str) -> bool {
        self.uncovered
            .get(&kind)
            .is_some_and(|names| names.contains(name))
    }

    /// The items that a person has yet to decide on.
    pub fn held(&self, kind: ItemKind) -> impl Iterator<Item = &Item> {
        self.offer.list(kind).iter().filter(move |item| {
            self.is_uncovered(kind, &item.name)
                && self.pins.as_ref().is_some_and(|pins| pins.holds(item))
        })
    }

    /// Whether the client would give up on the server if its list of tools were refused.
    pub fn client_hangs_up(&self, context: &mut Context<'_>) -> bool {
        !self.client_name.is_empty() && context.stores.hangs_up(&self.client_name)
    }

    pub fn is_unseen(&self, kind: ItemKind) -> bool {
        self.pins.as_ref().is_some_and(|pins| pins.is_unseen(kind))
    }

    pub fn learn_profile(&mut self, request: &Message<'_>) {
        let (era, capabilities, info) = match (request.era(), request.method.as_str()) {
            (Era::Modern, _) => ("modern", Field::ClientCapabilities, Field::ClientInfo),
            (Era::Legacy, "initialize") => {
                ("legacy", Field::Capabilities, Field::InitializeClientInfo)
            }
            _ => return,
        };
        let digest = sha256_hex(canonical_json(
            &request.tree(capabilities).unwrap_or_default(),
        ));
        if let Some(name) = request.tree(info).unwrap_or_default()["name"].as_str() {
            self.client_name = name.to_owned();
        }
        self.client_profile = Some(format!("{era}-{}", &digest[..12]));
    }

    /// Stores the offer for review, and writes a receipt for each item that is newly held. What
    /// an older approval could not cover is pinned as it is now.
    pub fn store(&mut self, context: &mut Context<'_>) -> Poll<Result<(), String>> {
        let unseen = self
            .offer
            .0
            .keys()
            .copied()
            .filter(|kind| self.is_unseen(*kind));
        for kind in Vec::from_iter(unseen) {
            let mut items = self.offer.list(kind).to_vec();
            items.retain(|item| {
                self.pins()
                    .is_some_and(|pins| pins.awaits_first_sight(item))
            });
            ready!(self.record(ItemEvent::FirstSight, &items, context));
            if let Some(pins) = ready!(context.stores.pin_at_first_sight(kind, &items)) {
                self.set_pins(Some(pins));
            }
        }
        let held = Vec::from_iter(
            self.offer
                .0
                .keys()
                .flat_map(|kind| self.held(*kind))
                .cloned(),
        );
        ready!(self.record(ItemEvent::Held, &held, context));
        let profile = self.client_profile.as_deref().unwrap_or("legacy");
        context.stores.keep_offer(profile, &self.offer)
    }

    fn record(&mut self, event: ItemEvent, items: &[Item], context: &mut Context<'_>) -> Poll<()> {
        if self.recorded.len() > MAX_RECORDED {
            self.recorded.clear();
        }
        let mut snapshot = None;
        for item in items {
            if !self.recorded.contains(&item.sha256) {
                let snapshot = snapshot.get_or_insert_with(|| self.offer.snapshot());
                ready!(context.stores.record_item(event, item, snapshot.as_deref()));
                self.recorded.insert(item.sha256.clone());
            }
        }
        Poll::Ready(())
    }

    fn compare(&mut self, kind: ItemKind) {
        let uncovered = self
            .offer
            .list(kind)
            .iter()
            .filter(|item| self.cover(item).is_none());
        let names = uncovered.map(|item| item.name.clone()).collect();
        self.uncovered.insert(kind, names);
    }
}
