//! The entries of a config, each read as its client reads it.

use std::collections::HashMap;

use serde_json::Value;

use super::configs::{Config, Reach, Reader};
use super::description::{Client, Key};
use super::read::ReadError;
use crate::config::{Document, Node, Server, Target};

/// How deep a file of no known client is searched for something that looks like a server.
const SEARCH_DEPTH: usize = 4;

/// One server in one config.
pub struct Entry<'d> {
    /// The keys from the top of the file, ending with the entry's name.
    pub key: Vec<String>,
    pub node: &'d Node<'d>,
    pub value: Value,
    pub server: Server,
    /// The client that it is listed under, and whose rules it is read by.
    pub client: &'d Client,
    /// The other clients that start it.
    pub also: Vec<&'d Client>,
    /// The project that it is for, in a file that has a map of servers for each.
    pub project: Option<String>,
    /// Whether a key on the way to its command occurs twice.
    pub duplicated: bool,
    /// Whether YAML ties it to another part of the file.
    pub tied: bool,
    /// Whether it is in a place where none of the file's known readers looks.
    pub guessed: bool,
    /// Why it must never be edited, if its file is of such a kind.
    pub refusal: Option<&'d str>,
    /// Its name, where its key is not one.
    label: Option<String>,
}

impl Entry<'_> {
    pub fn name(&self) -> &str {
        (self.label.as_ref().or(self.key.last())).map_or("", String::as_str)
    }
}

impl<'c> Config<'c> {
    /// The entries that the file's readers see, then those that any other client would. The
    /// latter count only in a file that the user has named, now or in an earlier install.
    pub fn entries<'d>(&self, document: &'d Document<'d>) -> Vec<Entry<'d>>
    where
        'c: 'd,
    {
        let plugin = self.plugin.as_ref();
        // Manifests and the like have many other maps beside their servers.
        let is_mixed = plugin.is_some() || self.refusal().is_some();
        let mut entries: Vec<Entry> = Vec::new();
        let mut places: HashMap<Key, usize> = HashMap::new();
        for (reader, path, guessed) in self.server_keys(document.syntax()) {
            let client = reader.client;
            for found in document.entries(path) {
                if let Some(at) = places.get(&found.key) {
                    let entry = &mut entries[*at];
                    let is_client = |known: &&Client| known.id == client.id;
                    if !guessed && !entry.also.iter().chain([&entry.client]).any(is_client) {
                        entry.also.push(client);
                    }
                    continue;
                }
                let value = found.node.value();
                let Some(server) = client.entry.read(&value, found.tied) else {
                    continue;
                };
                let starts = matches!(server.target, Target::Command(_) | Target::Remote(_));
                let is_entry = match (guessed, path.is_empty()) {
                    _ if places.contains_key(&found.key[..path.len()]) => false,
                    (true, true) => starts && looks_like_server(&value),
                    (false, false) if !is_mixed => starts || !reader.servers().contains(&found.key),
                    _ => starts,
                };
                if !is_entry {
                    continue;
                }
                let project = path.iter().position(|step| step == "*" && !is_mixed);
                places.insert(found.key.clone(), entries.len());
                entries.push(Entry {
                    project: project.map(|at| found.key[at].clone()),
                    key: found.key,
                    node: found.node,
                    duplicated: found.duplicated
                        || found.node.repeats_key(&|key| client.entry.edits(key)),
                    tied: found.tied,
                    value,
                    server,
                    client,
                    also: Vec::new(),
                    guessed: guessed && self.reach != Reach::Named,
                    refusal: self.refusal(),
                    label: plugin.and_then(|plugin| plugin.server_name.clone()),
                });
            }
        }
        entries
    }

    /// Checks a config in which no entry was found. It is an error if a place for servers holds
    /// something else, or if a named file has what looks like a server in an unknown place.
    pub fn check_shape(&self, document: &Document) -> Result<(), ReadError> {
        if self.plugin.is_some() || self.refusal().is_some() {
            return Ok(());
        }
        let fallback = (self.catalog.readers())
            .filter(|reader| self.readers.is_empty() && reader.files.paths.is_empty());
        (self.readers.iter().copied().chain(fallback))
            .flat_map(Reader::servers)
            .try_for_each(|path| document.check_shape(path))
            .map_err(ReadError::parse(&self.path))?;
        // A known client's file has other commands deeper down, such as its hooks.
        let depth = match (self.reach, self.readers.is_empty()) {
            (Reach::Named, true) => SEARCH_DEPTH,
            (Reach::Named, false) => 1,
            _ => 0,
        };
        // A large document has only the known places, so it is read again for these keys.
        let at_level = |level| {
            ["command", "url", "type"]
                .map(|key| [vec!["*".into(); level], vec![key.into()]].concat())
        };
        let keys: Vec<Key> = (1..=depth).flat_map(at_level).collect();
        let wider = document.reparse_for(&keys);
        let document = wider.as_ref().unwrap_or(document);
        let mut members = (0..depth).flat_map(|level| document.entries(&vec!["*".into(); level]));
        match members.find(|found| looks_like_server(&found.node.value())) {
            Some(found) => Err(ReadError::UnknownShape {
                path: self.path.clone(),
                key: found.key.join("."),
            }),
            None => Ok(()),
        }
    }
}

/// Whether `value` is a server by its own keys. A hook or a package's `repository` is not.
fn looks_like_server(value: &Value) -> bool {
    let is_transport = |kind: &str| {
        ["stdio", "local", "remote", "sse"].contains(&kind) || kind.to_lowercase().ends_with("http")
    };
    let has_command = value["command"].is_string() || value["command"].is_array();
    let has_url = value["url"].is_string();
    match value["type"].as_str() {
        Some(kind) => is_transport(kind) && (has_command || has_url),
        None => has_command || (has_url && value["name"].is_null()),
    }
}
