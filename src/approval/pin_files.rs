//! How an approval is stored: its tools and instructions in `approvals/`, and the rest in `pins/`.
//!
//! A runtime that knows only the first file can go on using it, and cannot drop what it does not know.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::identity::Server;
use super::item::{Item, ItemKind};
use super::pins::{Pin, Pins};
use crate::state::Stored;

#[derive(Serialize, Deserialize)]
pub struct ApprovalFile {
    pub server: Server,
    /// By digest, as are the instructions.
    tools: BTreeMap<String, StoredTool>,
    instructions: BTreeMap<String, StoredInstructions>,
    declined: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredTool {
    name: String,
    approved_at_ms: u64,
    descriptor: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
struct StoredInstructions {
    approved_at_ms: u64,
    text: Box<RawValue>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct PinsFile {
    items: Vec<StoredItem>,
    /// The digests of the items, in either file, whose dates and times may change.
    ignores_times: BTreeSet<String>,
    unseen: BTreeSet<ItemKind>,
    inherited: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredItem {
    kind: ItemKind,
    name: String,
    sha256: String,
    approved_at_ms: u64,
    reviewed: bool,
    descriptor: Box<RawValue>,
}

impl Stored for ApprovalFile {
    const FORMAT: u32 = 1;
}

impl Stored for PinsFile {
    const FORMAT: u32 = 1;
}

impl Pins {
    pub(super) fn from_files(approval: ApprovalFile, rest: PinsFile) -> Pins {
        let mut pins = Pins::new(approval.server);
        (pins.declined, pins.unseen) = (approval.declined, rest.unseen);
        pins.is_inherited = rest.inherited;
        let mut add = |kind, name, sha256: String, approved_at_ms, descriptor, is_reviewed| {
            let ignores_times = rest.ignores_times.contains(&sha256);
            let pin = Pin {
                sha256,
                approved_at_ms,
                descriptor,
                ignores_times,
                is_reviewed,
            };
            pins.variants.entry((kind, name)).or_default().push(pin);
        };
        for (sha256, tool) in approval.tools {
            add(
                ItemKind::Tool,
                tool.name,
                sha256,
                tool.approved_at_ms,
                tool.descriptor,
                true,
            );
        }
        for (sha256, stored) in approval.instructions {
            add(
                ItemKind::Instructions,
                String::new(),
                sha256,
                stored.approved_at_ms,
                stored.text,
                true,
            );
        }
        for item in rest.items {
            add(
                item.kind,
                item.name,
                item.sha256,
                item.approved_at_ms,
                item.descriptor,
                item.reviewed,
            );
        }
        pins
    }

    /// Reads an approval that has no file in `pins/`. Its variables are those that its review
    /// showed, and those of `last_run`, which clients may have passed on unseen.
    pub(super) fn from_approval_alone(approval: ApprovalFile, last_run: Option<&Server>) -> Pins {
        let mut pins = Pins::from_files(approval, PinsFile::default());
        pins.is_inherited = true;
        pins.unseen = [
            ItemKind::Variable,
            ItemKind::ServerInfo,
            ItemKind::Prompt,
            ItemKind::ResourceTemplate,
        ]
        .into();
        for variable in last_run.into_iter().flat_map(Server::variables) {
            pins.insert(&variable, 0, false, false);
        }
        // A review of several entries stored all their values in one.
        for (name, values) in pins.server.code_variables.clone() {
            for value in values.split(", or ") {
                pins.insert(&Item::variable(&name, value), 0, false, true);
            }
        }
        pins
    }

    pub(super) fn into_files(self) -> (ApprovalFile, PinsFile) {
        let mut approval = ApprovalFile {
            server: self.server,
            tools: BTreeMap::new(),
            instructions: BTreeMap::new(),
            declined: self.declined,
        };
        let mut rest = PinsFile {
            unseen: self.unseen,
            inherited: self.is_inherited,
            ..PinsFile::default()
        };
        for ((kind, name), pins) in self.variants {
            for Pin {
                sha256,
                approved_at_ms,
                descriptor,
                ignores_times,
                is_reviewed,
            } in pins
            {
                rest.ignores_times
                    .extend(ignores_times.then(|| sha256.clone()));
                let name = name.clone();
                match kind {
                    ItemKind::Tool => {
                        _ = approval.tools.insert(
                            sha256,
                            StoredTool {
                                name,
                                approved_at_ms,
                                descriptor,
                            },
                        )
                    }
                    ItemKind::Instructions => {
                        _ = approval.instructions.insert(
                            sha256,
                            StoredInstructions {
                                approved_at_ms,
                                text: descriptor,
                            },
                        )
                    }
                    _ => rest.items.push(StoredItem {
                        kind,
                        name,
                        sha256,
                        approved_at_ms,
                        reviewed: is_reviewed,
                        descriptor,
                    }),
                }
            }
        }
        (approval, rest)
    }
}
