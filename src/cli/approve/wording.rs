//! Phrases that name and count a server's items.

use std::collections::{BTreeMap, BTreeSet};

use crate::approval::{Item, ItemKind};
use crate::text::{count, shortened, visible};

/// Whether a name is one short word, which cannot pass for a sentence of ours.
pub fn is_plain(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && (name.chars()).all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
}

/// A name that the server chose, fit to stand among our own words.
pub fn quoted(name: &str) -> String {
    match is_plain(name) {
        true => name.to_owned(),
        false => format!("\"{}\"", visible(&shortened(name, 32)).replace('"', "'")),
    }
}

/// A tool by its name, and anything else with its kind, such as "the prompt plan".
pub fn mention(item: &Item) -> String {
    match item.kind {
        ItemKind::Tool => quoted(&item.name),
        kind if item.name.is_empty() => format!("the {}", kind.noun()),
        kind => format!("the {} {}", kind.noun(), quoted(&item.name)),
    }
}

/// The first `limit` of `items`, each once, and how many more there are.
pub fn mentions<'a>(items: impl IntoIterator<Item = &'a Item>, limit: usize) -> String {
    let names = Vec::from_iter(BTreeSet::from_iter(items.into_iter().map(mention)));
    match names.split_at(limit.min(names.len())) {
        (all, []) => all.join(", "),
        (first, rest) => format!("{} and {} more", first.join(", "), rest.len()),
    }
}

/// Such as "the instructions and 2 tools". Variants of one item count once.
pub fn tally<'a>(items: impl IntoIterator<Item = &'a Item>) -> Option<String> {
    let mut kinds: BTreeMap<ItemKind, BTreeSet<&str>> = BTreeMap::new();
    for item in items {
        kinds.entry(item.kind).or_default().insert(&item.name);
    }
    let mut parts = Vec::from_iter(kinds.into_iter().map(|(kind, names)| match kind {
        ItemKind::ServerInfo | ItemKind::Instructions => format!("the {}", kind.noun()),
        _ => count(names.len(), kind.noun()),
    }));
    let last = parts.pop()?;
    Some(match parts.join(", ") {
        others if others.is_empty() => last,
        others => format!("{others} and {last}"),
    })
}
