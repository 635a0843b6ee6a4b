//! Remembers which text the person has read, in an earlier approval or earlier in this run.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::descriptor::{Descriptor, Line};
use super::wording::{mention, quoted};
use crate::approval::{Item, ItemKind, Pins, Server};
use crate::digest::sha256_hex;

#[derive(Clone, Default)]
pub struct Known {
    items: BTreeMap<(ItemKind, String), Rc<Source>>,
    /// By digest, each with the parameter that it describes, if any.
    passages: HashMap<String, (Rc<Source>, String)>,
}

/// Where the person has read something.
pub struct Source {
    server_id: String,
    pub server: String,
    item: String,
    /// Whether that was in an earlier run, which ended in a yes.
    pub is_approved: bool,
}

impl Known {
    pub fn approved_in(approvals: &[Pins]) -> Known {
        let mut known = Known::default();
        for pins in approvals {
            for item in pins.reviewed() {
                known.read(&pins.server, &item, true);
            }
        }
        known
    }

    /// Where the whole of `item` has been read.
    pub fn source_of(&self, item: &Item) -> Option<Rc<Source>> {
        self.items.get(&key(item)).cloned()
    }

    /// The lines of `item`, in which what has been read is only named. The rest now counts as read.
    pub fn show(&mut self, server: &Server, item: &Item) -> Vec<Line> {
        self.read(server, item, false)
    }

    fn read(&mut self, server: &Server, item: &Item, is_approved: bool) -> Vec<Line> {
        let here = Rc::new(Source {
            server_id: server.id.clone(),
            server: server.label(),
            item: mention(item),
            is_approved,
        });
        self.items.entry(key(item)).or_insert_with(|| here.clone());
        Descriptor::of(item).lines(&mut |passage, parameter| match self
            .passages
            .entry(sha256_hex(passage))
        {
            Entry::Occupied(first) => Some(first.get().0.seen_from(&here, &first.get().1)),
            Entry::Vacant(unread) => {
                unread.insert((here.clone(), parameter.to_owned()));
                None
            }
        })
    }
}

impl Source {
    /// Such as "in read_file", or "for path in read_file of notes".
    fn seen_from(&self, here: &Source, parameter: &str) -> String {
        let place = match self.server_id == here.server_id {
            false => format!("in {} of {}", self.item, self.server),
            true if self.item != here.item => format!("in {}", self.item),
            true if self.is_approved => "before".to_owned(),
            true => "above".to_owned(),
        };
        match parameter {
            "" => place,
            parameter => format!("for {} {place}", quoted(parameter)),
        }
    }
}

fn key(item: &Item) -> (ItemKind, String) {
    (item.kind, sha256_hex(item.meaning(false)))
}
