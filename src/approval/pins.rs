//! One server's approval: every item that a person has agreed to.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use super::identity::Server;
use super::item::{Item, ItemKind};
use super::meaning::fills_redactions;
use super::redaction::MARKER;
use super::variables::was_always_stored;
use crate::digest::sha256_hex;
use crate::scan::Scanner;

#[derive(Clone, Debug)]
pub struct Pins {
    pub server: Server,
    /// By kind and name. Servers tell different clients different things, so a name can have
    /// several approved variants.
    pub(super) variants: BTreeMap<(ItemKind, String), Vec<Pin>>,
    /// The digests of the tools that a person saw and left out, which therefore no longer wait.
    pub(super) declined: BTreeSet<String>,
    /// The kinds that the release which stored this approval did not pin. They are recorded as
    /// they are when first seen.
    pub(super) unseen: BTreeSet<ItemKind>,
    /// Whether any of it was stored by a release that kept descriptors with their credentials.
    pub(super) is_inherited: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Pin {
    pub sha256: String,
    pub approved_at_ms: u64,
    /// Parsed only when an item does not have the very same digest.
    pub descriptor: Box<RawValue>,
    pub ignores_times: bool,
    /// False for an item that was recorded at first sight, until a review has shown it.
    pub is_reviewed: bool,
}

/// How an item that the server offers is covered by the approval.
#[derive(Clone, Debug, PartialEq)]
pub enum Cover {
    AsOffered,
    /// It differs only in what the approval ignores, and the model is to get this instead.
    Instead(Item),
}

impl Pins {
    pub fn new(server: Server) -> Pins {
        Pins {
            server,
            variants: BTreeMap::new(),
            declined: BTreeSet::new(),
            unseen: BTreeSet::new(),
            is_inherited: false,
        }
    }

    pub fn cover(&self, item: &Item) -> Option<Cover> {
        let pins = self.variants_of(item);
        // The server has its variables before anything can be recorded.
        let is_running_unseen = item.kind == ItemKind::Variable && self.awaits_first_sight(item);
        if is_running_unseen || pins.iter().any(|pin| pin.sha256 == item.sha256) {
            return Some(Cover::AsOffered);
        }
        let meaning = item.meaning(false);
        let approved = || {
            pins.iter()
                .filter_map(|pin| Some((pin, pin.item(item.kind)?)))
        };
        if approved().any(|(_, approved)| approved.meaning(false) == meaning) {
            return Some(Cover::AsOffered);
        }
        let mut close = approved().filter(|(pin, approved)| {
            // No other value can stand in for that of a variable, which the server has been given.
            item.kind != ItemKind::Variable
                && (pin.ignores_times || approved.json().contains(MARKER))
                && fills_redactions(
                    &approved.meaning(pin.ignores_times),
                    &item.meaning(pin.ignores_times),
                )
        });
        close
            .next_back()
            .map(|(_, approved)| Cover::Instead(approved))
    }

    pub fn covers(&self, item: &Item) -> bool {
        self.cover(item).is_some()
    }

    /// Whether a person has yet to decide on `item`.
    pub fn holds(&self, item: &Item) -> bool {
        !self.awaits_first_sight(item) && !self.covers(item) && !self.was_declined(item)
    }

    pub fn was_declined(&self, item: &Item) -> bool {
        item.kind == ItemKind::Tool
            && !self.declined.is_empty()
            && declining_digests(item)
                .iter()
                .any(|digest| self.declined.contains(digest))
    }

    pub fn predates_redaction(&self) -> bool {
        self.is_inherited
    }

    pub fn is_unseen(&self, kind: ItemKind) -> bool {
        self.unseen.contains(&kind)
    }

    /// Whether `item` will be recorded without a review, because the approval could not cover it.
    pub fn awaits_first_sight(&self, item: &Item) -> bool {
        self.is_unseen(item.kind)
            && !(item.kind == ItemKind::Variable && was_always_stored(&item.name))
    }

    pub fn names(&self, kind: ItemKind) -> impl Iterator<Item = &str> {
        let keys = self.variants.keys().filter(move |(of, _)| *of == kind);
        keys.map(|(_, name)| name.as_str())
    }

    /// The variant with `item`'s kind and name that was approved last.
    pub fn latest(&self, item: &Item) -> Option<Item> {
        let pins = self.variants_of(item).iter();
        pins.max_by_key(|pin| pin.approved_at_ms)?.item(item.kind)
    }

    /// The items that were recorded at first sight, and that no review has shown yet.
    pub fn unreviewed(&self) -> impl Iterator<Item = Item> {
        self.variants.iter().flat_map(|((kind, _), pins)| {
            pins.iter()
                .filter(|pin| !pin.is_reviewed)
                .filter_map(|pin| pin.item(*kind))
        })
    }

    pub fn approve(&mut self, item: &Item, ignores_times: bool, now_ms: u64) {
        for digest in declining_digests(item) {
            self.declined.remove(&digest);
        }
        self.insert(item, now_ms, ignores_times, true);
    }

    /// Pins `items` without a review, unless their kind has been seen before.
    pub fn record_first_sight(&mut self, kind: ItemKind, items: &[Item], now_ms: u64) {
        for item in items {
            if self.awaits_first_sight(item) {
                self.insert(item, now_ms, false, false);
            }
        }
        self.unseen.remove(&kind);
    }

    pub(super) fn decline(&mut self, tool: &Item) {
        self.declined.extend(declining_digests(tool));
    }

    /// Takes back every variant of a tool, and says whether there was one.
    pub(super) fn withdraw(&mut self, name: &str) -> bool {
        let withdrawn = self.variants.remove(&(ItemKind::Tool, name.to_owned()));
        for pin in withdrawn.iter().flatten() {
            self.declined.insert(pin.sha256.clone());
            pin.item(ItemKind::Tool)
                .iter()
                .for_each(|tool| self.decline(tool));
        }
        withdrawn.is_some()
    }

    /// Takes the credentials out of what is stored, and says whether there were any. Each pin keeps
    /// its digest, so it still matches in a proxy that does not redact.
    pub fn redact(&mut self, scanner: &Scanner) -> bool {
        let mut is_changed = self.server.mask(scanner);
        for ((kind, _), pins) in &mut self.variants {
            for pin in pins {
                let redacted = pin.item(*kind).and_then(|item| item.redacted(scanner));
                if let Some(Ok(descriptor)) = redacted.as_ref().map(serde_json::value::to_raw_value)
                {
                    (pin.descriptor, is_changed) = (descriptor, true);
                }
            }
        }
        is_changed
    }

    pub(super) fn insert(
        &mut self,
        item: &Item,
        approved_at_ms: u64,
        ignores_times: bool,
        is_reviewed: bool,
    ) {
        if let Ok(descriptor) = serde_json::value::to_raw_value(item) {
            let pins = self
                .variants
                .entry((item.kind, item.name.clone()))
                .or_default();
            pins.retain(|pin| pin.sha256 != item.sha256);
            let sha256 = item.sha256.clone();
            pins.push(Pin {
                sha256,
                approved_at_ms,
                descriptor,
                ignores_times,
                is_reviewed,
            });
        }
    }

    fn variants_of(&self, item: &Item) -> &[Pin] {
        (self.variants.get(&(item.kind, item.name.clone()))).map_or(&[], Vec::as_slice)
    }
}

impl Pin {
    fn item(&self, kind: ItemKind) -> Option<Item> {
        Item::parse(kind, self.descriptor.get()).ok()
    }
}

/// A tool that was left out stays out when only its order or its dates change.
fn declining_digests(tool: &Item) -> [String; 2] {
    [tool.sha256.clone(), sha256_hex(tool.meaning(true))]
}
