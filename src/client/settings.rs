//! Reads values from the clients' settings files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::description::{Client, Key};
use super::paths::{Template, project_folders};
use super::read::read_text;
use crate::config::{Document, Syntax};
use crate::host::Host;

/// A value, and where it was found.
pub(super) struct Setting {
    pub file: PathBuf,
    /// Its key, with the real name in the place of each `*`.
    pub key: Key,
    pub value: Value,
}

/// The values that one key selects.
pub(super) type Found = Vec<Rc<Setting>>;

/// Reads each setting once. A file that cannot be read counts as having none.
pub(super) struct Settings<'h> {
    pub host: &'h Host,
    found: RefCell<HashMap<(PathBuf, Key), Found>>,
}

impl<'h> Settings<'h> {
    pub fn new(host: &'h Host) -> Settings<'h> {
        Settings {
            host,
            found: RefCell::default(),
        }
    }

    /// The files that exist at `paths` for the project in `folder`.
    pub fn files(&self, paths: &[Template], folder: &Path) -> Vec<PathBuf> {
        let places = paths.iter().flat_map(|path| path.place(self.host, folder));
        places.flat_map(|place| place.existing()).collect()
    }

    /// The values at `key` in each of the files at `paths`.
    pub fn find(&self, client: &Client, paths: &[Template], key: &Key, folder: &Path) -> Found {
        let files = self.files(paths, folder);
        let found = files.iter().map(|file| self.in_file(client, file, key));
        found.flatten().collect()
    }

    /// The values at `key` in `file`. A file can be large, so the client's other settings are
    /// taken from it at the same time.
    pub fn in_file(&self, client: &Client, file: &Path, key: &Key) -> Found {
        let mut found = self.found.borrow_mut();
        let wanted = (file.to_owned(), key.clone());
        if !found.contains_key(&wanted) {
            let text = read_text(file).unwrap_or_default();
            let may_have = |key: &Key| key.iter().all(|step| step == "*" || text.contains(step));
            let mut keys: Vec<Key> = client.setting_keys().chain([key]).cloned().collect();
            keys.sort();
            keys.dedup();
            let mut values: HashMap<Key, Vec<_>> =
                keys.iter().map(|key| (key.clone(), Vec::new())).collect();
            keys.retain(may_have);
            if let Some(syntax) = Syntax::of_name(file) {
                Document::for_each_part(syntax, &text, &keys, |document, wanted| {
                    let settings = values_at(document, wanted).into_iter().map(|(key, value)| {
                        let file = file.to_owned();
                        Rc::new(Setting { file, key, value })
                    });
                    values.entry(wanted.clone()).or_default().extend(settings);
                });
            }
            for (key, settings) in values {
                found.insert((file.to_owned(), key), settings.into_iter().collect());
            }
        }
        found[&wanted].clone()
    }

    /// The folders that the client has recorded as trusted. A setting that names no folder
    /// trusts every one, and gives the empty path.
    pub fn trusted_folders(&self, client: &Client) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for lookup in &client.trusted {
            let at = lookup.key.iter().position(|step| step == "*");
            let found = self.find(client, &lookup.paths, &lookup.key, &self.host.cwd);
            let trusting = (found.iter()).filter(|found| lookup.is.contains(&found.value));
            folders.extend(trusting.map(|found| at.map_or("", |at| &found.key[at]).into()));
        }
        folders
    }

    /// Whether the client would use the project settings in `folder`. Trust in a folder does not
    /// extend to a repository inside it.
    pub fn trusts(&self, client: &Client, folder: &Path) -> bool {
        let repository = folder.ancestors().find(|above| above.join(".git").exists());
        let covers = |trusted: &PathBuf| {
            let is_inside = repository.is_none_or(|root| trusted.starts_with(root));
            trusted.as_os_str().is_empty() || (folder.starts_with(trusted) && is_inside)
        };
        client.trusted.is_empty() || self.trusted_folders(client).iter().any(covers)
    }
}

/// What keeps `client` from running the hooks in `file`, as a sentence.
pub fn why_hooks_are_off(client: &Client, file: &Path, host: &Host) -> Option<String> {
    let (hooks, settings) = (client.hooks.as_ref()?, Settings::new(host));
    let is_set = |name: &&String| {
        host.var(name)
            .is_some_and(|value| !["0", "false"].contains(&value))
    };
    if let Some(name) = hooks.off_variables.iter().find(is_set) {
        return Some(format!("the variable {name} switches its hooks off"));
    }
    let is_the_users = settings
        .files(&hooks.user, &host.cwd)
        .iter()
        .any(|known| known == file);
    if !is_the_users && !settings.trusts(client, &host.cwd) {
        return Some("it has not been told to trust this project".to_owned());
    }
    hooks.off.iter().find_map(|lookup| {
        let found = project_folders(&host.cwd, host)
            .into_iter()
            .flat_map(|folder| settings.find(client, &lookup.paths, &lookup.key, folder));
        let setting = found
            .into_iter()
            .find(|found| lookup.is.contains(&found.value))?;
        let key = lookup.key.join(".");
        let (key, file) = (key.trim_end_matches(".*"), host.with_tilde(&setting.file));
        Some(format!(
            "`{key}` in {} switches its hooks off",
            file.display()
        ))
    })
}

/// The empty key gives the whole document.
fn values_at(document: &Document, key: &Key) -> Vec<(Key, Value)> {
    let Some((last, above)) = key.split_last() else {
        let members = document.entries(key).into_iter();
        let members = members.map(|found| (found.key.concat(), found.node.value()));
        return vec![(Key::new(), members.collect())];
    };
    let members = document.entries(above).into_iter();
    let members = members.filter(|found| last == "*" || found.key.last() == Some(last));
    (members.map(|found| (found.key, found.node.value()))).collect()
}
