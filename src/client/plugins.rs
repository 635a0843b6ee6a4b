//! Finds the files in a plugin's folder that hold servers.

use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::description::{Client, Files, Key, Lookup, PluginLayout};
use super::paths::Template;
use super::settings::{Setting, Settings};

/// The plugin that a config belongs to.
#[derive(Clone)]
pub(super) struct Plugin<'c> {
    pub layout: &'c PluginLayout,
    pub folder: PathBuf,
    pub prefix: String,
    pub server_name: Option<String>,
    pub is_off: bool,
    /// The folder that the client runs instead, if this one is only a copy of it.
    pub copy_of: Option<PathBuf>,
    /// Whether the config also describes the plugin, so that its top level is no map of servers.
    pub is_manifest: bool,
}

/// One installed plugin, as it is being read.
pub(super) struct Installed<'a, 'c> {
    pub settings: &'a Settings<'a>,
    pub client: &'c Client,
    pub files: &'c Files,
    pub layout: &'c PluginLayout,
    /// The folder at which it was found.
    pub folder: &'a Path,
    pub project: &'a Path,
}

impl<'c> Installed<'_, 'c> {
    /// The files that hold its servers, in its folder and in the one that this is a copy of.
    pub fn configs(&self) -> Vec<(PathBuf, Plugin<'c>)> {
        let exists = |name: &String| self.folder.join(name).exists();
        if self.layout.needs_manifest && !self.layout.manifests.iter().any(exists) {
            return Vec::new();
        }
        let source = self.source();
        let plugin = Plugin {
            layout: self.layout,
            folder: self.folder.to_owned(),
            prefix: self.fill(&self.layout.prefix),
            server_name: self.layout.server_name.as_ref().map(|name| self.fill(name)),
            is_off: self.layout.off.iter().any(|lookup| self.holds(lookup)),
            copy_of: source.clone(),
            is_manifest: false,
        };
        let original = source.map(|folder| Plugin {
            folder,
            copy_of: None,
            ..plugin.clone()
        });
        let plugins = original.into_iter().chain([plugin]);
        plugins.flat_map(|plugin| self.configs_of(plugin)).collect()
    }

    fn configs_of(&self, plugin: Plugin<'c>) -> Vec<(PathBuf, Plugin<'c>)> {
        let in_folder = |name: &str| {
            let path = plugin.folder.join(name);
            path.components().collect::<PathBuf>()
        };
        let files = self.layout.files.iter();
        let mut paths: Vec<_> = files.map(|name| (in_folder(name), false)).collect();
        let keys = self.client.servers(self.files).iter();
        let keys: Vec<_> = keys.filter(|key| key.len() == 1).collect();
        for manifest in self.layout.manifests.iter().map(|name| in_folder(name)) {
            let read = |key| self.settings.in_file(self.client, &manifest, key);
            for found in keys.iter().flat_map(|key| read(key)) {
                let one = std::slice::from_ref(&found.value);
                for item in found.value.as_array().map_or(one, Vec::as_slice) {
                    paths.push(match item.as_str() {
                        Some(name) => (in_folder(name), false),
                        None => (manifest.clone(), true),
                    });
                }
            }
        }
        // A manifest cannot claim a file outside its folder, and a packed bundle is not a config.
        let is_inside = |path: &Path| {
            (path.strip_prefix(&plugin.folder))
                .is_ok_and(|rest| rest.components().all(|part| part != Component::ParentDir))
        };
        let is_config = |path: &Path| {
            is_inside(path) && path.is_file() && path.extension() == Some("json".as_ref())
        };
        let paths = paths.into_iter().filter(|(path, _)| is_config(path));
        let plugin = |is_manifest| Plugin {
            is_manifest,
            ..plugin.clone()
        };
        (paths.map(|(path, is_manifest)| (path, plugin(is_manifest)))).collect()
    }

    /// The folder that the client runs, if that is not the one that was found.
    fn source(&self) -> Option<PathBuf> {
        let mut folder = self.folder.to_owned();
        for step in &self.layout.source {
            if !step.is.is_empty() {
                self.holds(step).then_some(())?;
            } else if !self.settings.files(&step.paths, &folder).is_empty() {
                folder.push(self.last_value(step, &folder)?.value.as_str()?);
            }
        }
        (folder != self.folder).then(|| folder.components().collect())
    }

    fn holds(&self, lookup: &Lookup) -> bool {
        if lookup.is.is_empty() {
            return !self.settings.files(&lookup.paths, self.folder).is_empty();
        }
        let fill = |value: &Value| {
            value
                .as_str()
                .map_or(value.clone(), |it| self.fill(it).into())
        };
        let found = self.last_value(lookup, self.folder);
        found.is_some_and(|found| lookup.is.iter().any(|value| fill(value) == found.value))
    }

    /// The value that the last of the lookup's files gives, where `<plugin>` is `folder`.
    fn last_value(&self, lookup: &Lookup, folder: &Path) -> Option<Rc<Setting>> {
        // One query serves every plugin, and also finds the items of a list by their names.
        let any_name = |step: &String| if step.contains('{') { "*" } else { step }.to_owned();
        let query: Key = lookup.key.iter().map(any_name).collect();
        let key: Key = lookup.key.iter().map(|step| self.fill(step)).collect();
        let is_wanted = |found: &Rc<Setting>| {
            (key.iter().zip(&found.key)).all(|(step, name)| step == "*" || step == name)
        };
        lookup.paths.iter().rev().find_map(|path| {
            let base = match path.is_in_project() {
                true => self.project,
                false => folder,
            };
            let path = [Template {
                os: path.os,
                text: self.fill(&path.text),
            }];
            let found = self.settings.find(self.client, &path, &query, base);
            let found = found.into_iter().rfind(is_wanted);
            found.filter(|_| !path[0].is_in_project() || self.settings.trusts(self.client, base))
        })
    }

    /// Fills in `{0}` (the folder's name), `{1}` and `{2}` (those above it), `{name}` and `{home}`.
    fn fill(&self, text: &str) -> String {
        let mut text = text.replace("{home}", &self.settings.host.home.to_string_lossy());
        if text.contains("{name}") {
            let read = |manifest: &String| {
                let (file, key) = (self.folder.join(manifest), vec!["name".to_owned()]);
                let found = self.settings.in_file(self.client, &file, &key).pop()?;
                found.value.as_str().map(str::to_owned)
            };
            let name = self.layout.manifests.iter().find_map(read);
            text = text.replace("{name}", name.as_deref().unwrap_or("{0}"));
        }
        for (level, name) in self.folder.iter().rev().take(3).enumerate() {
            text = text.replace(&format!("{{{level}}}"), &name.to_string_lossy());
        }
        text
    }
}
