//! What a server offers to one client, and the two forms in which that is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::item::{Item, ItemKind};
use crate::digest::sha256_hex;
use crate::state::Stored;

/// The lists that have been seen, each sorted by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offer(pub BTreeMap<ItemKind, Vec<Item>>);

/// The tools and instructions of an offer. A refusal names one by its snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capture {
    pub snapshot_sha256: String,
    pub instructions: Option<String>,
    #[serde(deserialize_with = "tools")]
    pub tools: Vec<Item>,
}

/// All but the tools of the latest offers, by client profile and kind. The oldest comes first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct OffersFile {
    pub offers: Vec<ProfileOffer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ProfileOffer {
    pub client_profile: String,
    pub kind: ItemKind,
    pub descriptors: Vec<Value>,
}

impl Stored for Capture {
    const FORMAT: u32 = 1;
}

impl Stored for OffersFile {
    const FORMAT: u32 = 1;
}

impl Offer {
    pub fn list(&self, kind: ItemKind) -> &[Item] {
        self.0.get(&kind).map_or(&[], Vec::as_slice)
    }

    /// The items that are listed under `name`. There is one, unless the server misbehaves.
    pub fn named(&self, kind: ItemKind, name: &str) -> &[Item] {
        let list = self.list(kind);
        let from = &list[list.partition_point(|item| *item.name < *name)..];
        &from[..from.partition_point(|item| item.name == name)]
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.0.values().flatten()
    }

    /// `None` until the tools have been listed.
    pub fn snapshot(&self) -> Option<String> {
        self.0.get(&ItemKind::Tool).map(|tools| snapshot(tools))
    }

    pub(super) fn capture(&self) -> Option<Capture> {
        let instructions = self.list(ItemKind::Instructions).first();
        let text = instructions.and_then(|item| Some(item.descriptor().as_str()?.to_owned()));
        Some(Capture::new(self.0.get(&ItemKind::Tool)?.clone(), text))
    }
}

impl Capture {
    pub fn new(mut tools: Vec<Item>, instructions: Option<String>) -> Capture {
        tools.sort();
        tools.dedup();
        Capture {
            snapshot_sha256: snapshot(&tools),
            instructions,
            tools,
        }
    }

    pub fn into_items(self) -> impl Iterator<Item = Item> {
        let instructions = self.instructions.as_deref().map(Item::instructions);
        instructions.into_iter().chain(self.tools)
    }
}

impl OffersFile {
    /// How many lists are kept: five kinds for each of 16 profiles.
    const KEPT: usize = 80;

    /// Takes the lists of `offer` as the current ones for `profile`. Says whether that was news.
    pub fn update(&mut self, profile: &str, offer: &Offer) -> bool {
        let mut is_changed = false;
        for (&kind, items) in offer.0.iter().filter(|(kind, _)| **kind != ItemKind::Tool) {
            let descriptors: Vec<Value> = items.iter().map(Item::descriptor).collect();
            let is_old = |old: &ProfileOffer| old.client_profile == profile && old.kind == kind;
            let old = self.offers.iter().find(|old| is_old(old));
            if old.map_or(&[][..], |old| &old.descriptors) != descriptors {
                is_changed = true;
                self.offers.retain(|old| !is_old(old));
                if !descriptors.is_empty() {
                    let client_profile = profile.to_owned();
                    self.offers.push(ProfileOffer {
                        client_profile,
                        kind,
                        descriptors,
                    });
                }
            }
        }
        self.offers
            .drain(..self.offers.len().saturating_sub(OffersFile::KEPT));
        is_changed
    }

    pub fn items(&self) -> impl Iterator<Item = Item> {
        self.offers.iter().flat_map(|offer| {
            (offer.descriptors.iter()).map(|descriptor| Item::new(offer.kind, descriptor))
        })
    }
}

/// The digest of sorted `tools` as one canonical JSON array.
pub(super) fn snapshot(tools: &[Item]) -> String {
    let descriptors: Vec<&str> = tools.iter().map(Item::json).collect();
    sha256_hex(format!("[{}]", descriptors.join(",")))
}

fn tools<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Item>, D::Error> {
    let texts = Vec::<Box<RawValue>>::deserialize(deserializer)?;
    let tools = texts
        .iter()
        .map(|text| Item::parse(ItemKind::Tool, text.get()).ok());
    tools
        .collect::<Option<_>>()
        .ok_or_else(|| serde::de::Error::custom("a tool is malformed"))
}
