//! How a client combines the entries that its files and plugins have for one server.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::catalog::Catalog;
use super::configs::{Config, Reader};
use super::description::{Client, Merge, Overlap, Scope};
use super::read::read_text;
use super::settings::Settings;
use crate::config::Target;

/// An entry in one of a client's files.
pub(super) struct Definition {
    pub file: PathBuf,
    real: PathBuf,
    value: Value,
    pub target: Target,
    /// Its name in the client's lists.
    pub listed_name: String,
    /// Set for an entry of a plugin.
    pub overlap: Option<Overlap>,
    pub plugin_folder: Option<(String, PathBuf)>,
    scope: Scope,
    is_optional: bool,
}

/// The entries that a client combines when it starts in one folder, by name, lowest layer first.
pub(super) struct Layers {
    by_name: HashMap<String, Vec<Definition>>,
    is_trusted: bool,
}

/// One entry, and the entries of the same name that are combined with it.
pub(super) struct Stack<'a> {
    client: &'a Client,
    below: Vec<&'a Definition>,
    own: &'a Definition,
    above: Vec<&'a Definition>,
    is_trusted: bool,
}

impl Layers {
    pub fn read(catalog: &Catalog, settings: &Settings, client: &Client, folder: &Path) -> Layers {
        let overlaps = |reader: &Reader| reader.files.plugin.as_ref().and_then(|it| it.overlap);
        let readers = || (catalog.readers()).filter(|reader| reader.client.id == client.id);
        let by_name = |it: Overlap| it != Overlap::Deduplicated;
        let merges =
            client.merge.is_some() || readers().filter_map(|it| overlaps(&it)).any(by_name);
        let readers = readers().filter(|reader| match reader.files.plugin {
            Some(_) => overlaps(reader).is_some(),
            None => merges,
        });
        let mut configs = catalog.discover_from(readers, settings, folder);
        configs
            .retain(|config| (config.plugin.iter()).all(|it| !it.is_off && it.copy_of.is_none()));
        configs.sort_by_key(|config| {
            let depth = config
                .project
                .as_ref()
                .map(|project| project.iter().count());
            (
                config.plugin.is_none(),
                config.readers[0].files.layer,
                depth,
            )
        });
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (name, definition) in configs.iter().flat_map(definitions) {
            by_name.entry(name).or_default().push(definition);
        }
        let is_trusted = merges && settings.trusts(client, folder);
        Layers {
            by_name,
            is_trusted,
        }
    }

    /// The entry `name` of the file `real`, if that is one of these.
    pub fn stack<'a>(&'a self, client: &'a Client, real: &Path, name: &str) -> Option<Stack<'a>> {
        let all = self.by_name.get(name)?;
        let at = all.iter().position(|definition| definition.real == real)?;
        let own = &all[at];
        let combines = |other: &&Definition| match (own.overlap, other.overlap) {
            (None, None) => client.merge.is_some() && !(own.is_optional && other.is_optional),
            (None, Some(overlap)) => overlap == Overlap::Merged,
            (Some(overlap), None) => overlap != Overlap::Deduplicated,
            (Some(_), Some(_)) => false,
        };
        Some(Stack {
            client,
            below: all[..at].iter().filter(combines).collect(),
            own,
            above: all[at + 1..].iter().filter(combines).collect(),
            is_trusted: self.is_trusted,
        })
    }

    /// The entries of plugins that the client drops while a config has the same command or URL.
    pub fn deduplicated(&self) -> impl Iterator<Item = &Definition> {
        let all = self.by_name.values().flatten();
        all.filter(|definition| definition.overlap == Some(Overlap::Deduplicated))
    }
}

/// A file that cannot be read is reported when it is listed, and has no entries here.
fn definitions(config: &Config) -> Vec<(String, Definition)> {
    let text = read_text(&config.path).unwrap_or_default();
    let Ok(document) = config.parse(&text) else {
        return Vec::new();
    };
    let plugin = config.plugin.as_ref();
    let entries = config.entries(&document).into_iter();
    let entries = entries.filter(|entry| !entry.guessed).map(|entry| {
        let name = entry.name().to_owned();
        let definition = Definition {
            file: config.path.clone(),
            real: config.real.clone(),
            value: entry.value,
            target: entry.server.target,
            listed_name: config.listed_name(&name),
            overlap: plugin.and_then(|plugin| plugin.layout.overlap),
            plugin_folder: plugin
                .and_then(|it| Some((it.layout.variable.clone()?, it.folder.clone()))),
            scope: config.scope,
            is_optional: config.readers[0].files.optional,
        };
        (name, definition)
    });
    entries.collect()
}

impl Config<'_> {
    /// The name by which the client's lists know its entry `name`.
    pub(super) fn listed_name(&self, name: &str) -> String {
        let prefix = self.plugin.as_ref().map_or("", |plugin| &plugin.prefix);
        format!("{prefix}{name}")
    }
}

impl<'a> Stack<'a> {
    /// The entry as the client uses it: with the keys of the layers below it, and of those above
    /// it up to the first that starts something else.
    pub fn merged(&self) -> Value {
        // What an untrusted project says must not reach a server of the user's.
        let applies = |other: &&&Definition| {
            !other.is_optional && (other.scope == Scope::User || self.is_trusted)
        };
        let above = self.above.iter().filter(applies);
        let above = above.take_while(|other| other.target == Target::Nothing);
        let mut merged = Value::Null;
        for layer in self
            .below
            .iter()
            .filter(applies)
            .chain([&self.own])
            .chain(above)
        {
            let mut value = layer.value.clone();
            if let (false, Some(keys)) = (self.has_same_type(layer), value.as_object_mut()) {
                keys.retain(|key, _| self.client.entry.off.contains_key(key));
            }
            overlay(&mut merged, value);
        }
        merged
    }

    /// A file that has a part of the entry's command or URL, or that takes a part from this one.
    /// A wrap would then leave the client with a mixture of the wrapped and the direct entry.
    pub fn conflict(&self) -> Option<&'a Path> {
        let below = self.below.iter().find(|other| self.mixes(other, self.own));
        let above = || self.above.iter().find(|other| self.mixes(self.own, other));
        below.or_else(above).map(|other| other.file.as_path())
    }

    /// Whether it is a plugin's entry that one of the user's replaces in every project.
    pub fn is_replaced(&self) -> bool {
        self.own.overlap.is_some()
            && self.above.iter().any(|other| {
                (other.scope, other.is_optional) == (Scope::User, false)
                    && other.target != Target::Nothing
                    && !self.mixes(self.own, other)
            })
    }

    /// Whether a wrap of either entry would change what the other adds to the merged one.
    fn mixes(&self, lower: &Definition, upper: &Definition) -> bool {
        let shape = &self.client.entry;
        let has = |layer: &Definition, key: &String| !layer.value[key].is_null();
        let has_remote = |layer| shape.remote_keys().any(|key| has(layer, key));
        let has_any =
            |layer| has_remote(layer) || has(layer, &shape.command) || has(layer, &shape.args);
        if lower.overlap == Some(Overlap::Replaced)
            || !(self.has_same_type(lower) && self.has_same_type(upper))
            || !(has_any(lower) && has_any(upper))
        {
            return false;
        }
        // A wrap gives `args` to an entry that has none, which matters if that is the lower one.
        let gives_args = has(lower, &shape.args) || std::ptr::eq(lower, self.own);
        let has_all_words = upper.value[&shape.command].is_array()
            || (has(upper, &shape.command) && (has(upper, &shape.args) || !gives_args));
        has_remote(lower) || has_remote(upper) || !has_all_words
    }

    fn has_same_type(&self, other: &Definition) -> bool {
        let key = &self.client.entry.type_key;
        self.client.merge != Some(Merge::KeysOfOneType) || other.value[key] == self.own.value[key]
    }
}

/// Lays `upper` over `base`. Maps are merged, and any other value is replaced.
fn overlay(base: &mut Value, upper: Value) {
    match (base, upper) {
        (Value::Object(base), Value::Object(upper)) => {
            for (key, value) in upper {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, upper) => *base = upper,
    }
}
