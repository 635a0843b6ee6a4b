//! Finds the configs on this machine, and tells which clients read a given file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::catalog::Catalog;
use super::description::{Client, Files, Key, Scope};
use super::paths::{Place, project_folders};
use super::plugins::{Installed, Plugin};
use super::read::{ReadError, read_text};
use super::settings::Settings;
use crate::config::{Document, Syntax};
use crate::host::Host;

/// A config file, however many clients read it.
#[derive(Clone)]
pub struct Config<'c> {
    /// The path by which clients reach it.
    pub path: PathBuf,
    /// The same with every link followed. This file is edited, and records are kept under its path.
    pub real: PathBuf,
    pub scope: Scope,
    /// The folder of the project that it belongs to, where that is known.
    pub project: Option<PathBuf>,
    pub reach: Reach,
    /// The clients that are known to read it. It is listed under the first.
    pub(super) readers: Vec<Reader<'c>>,
    pub(super) plugin: Option<Plugin<'c>>,
    pub(super) catalog: &'c Catalog,
}

/// How a config was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It is where a client looks.
    Found,
    /// The user gave its path.
    Named,
    /// Only a record leads to it.
    Recorded,
}

/// A client, and the kind of file that it takes a config for.
#[derive(Clone, Copy)]
pub(super) struct Reader<'c> {
    pub client: &'c Client,
    pub files: &'c Files,
}

impl<'c> Reader<'c> {
    pub fn servers(self) -> &'c [Key] {
        self.client.servers(self.files)
    }

    /// A file that is never edited has another main purpose, and counts only if it has servers.
    fn counts(self, path: &Path) -> bool {
        let has_key = |text: String| match is_markdown(path) {
            true => !front_matter_block(&text, self.servers()).is_empty(),
            false => (self.servers().iter())
                .any(|key| key.iter().all(|it| it == "*" || text.contains(it))),
        };
        self.files.refuse.is_none() || read_text(path).is_ok_and(has_key)
    }
}

impl Files {
    /// Where the client looks for these when it starts in `start`, each with the project's folder.
    pub fn places<'p>(&self, host: &Host, start: &'p Path) -> Vec<(Place, &'p Path)> {
        let mut folders = project_folders(start, host);
        folders.truncate(if self.upward { usize::MAX } else { 1 });
        let places = folders.into_iter().flat_map(|folder| {
            (self.paths.iter()).filter_map(move |path| Some((path.place(host, folder)?, folder)))
        });
        places.collect()
    }

    /// The files that exist at `place` or, for plugins, the folders.
    pub fn existing(&self, place: &Place) -> Vec<PathBuf> {
        match self.plugin {
            Some(_) => place.folders(),
            None => place.existing(),
        }
    }
}

impl Catalog {
    /// Every config that exists where a client looks.
    pub fn discover(&self, host: &Host) -> Vec<Config<'_>> {
        self.discover_from(self.readers(), &Settings::new(host), &host.cwd)
    }

    /// The configs that `readers` would find if their clients were started in `start`.
    pub(super) fn discover_from<'c>(
        &'c self,
        readers: impl Iterator<Item = Reader<'c>>,
        settings: &Settings,
        start: &Path,
    ) -> Vec<Config<'c>> {
        let mut configs: Vec<Config> = Vec::new();
        let mut seen = HashMap::new();
        for reader in readers {
            let Reader { client, files } = reader;
            for (place, project) in files.places(settings.host, start) {
                let found = files.existing(&place).into_iter().flat_map(|path| {
                    let Some(layout) = &files.plugin else {
                        return Vec::from_iter(reader.counts(&path).then_some((path, None)));
                    };
                    let folder = &path;
                    let installed = Installed {
                        settings,
                        client,
                        files,
                        layout,
                        folder,
                        project,
                    };
                    let configs = installed.configs().into_iter();
                    configs.map(|(path, plugin)| (path, Some(plugin))).collect()
                });
                for (path, plugin) in found {
                    let config = self.config(path, Reach::Found);
                    let at = *seen.entry(config.real.clone()).or_insert(configs.len());
                    if at == configs.len() {
                        configs.push(Config {
                            scope: files.scope,
                            project: (files.scope == Scope::Project).then(|| project.to_owned()),
                            plugin,
                            ..config
                        });
                    } else if let (Some(known), Some(plugin)) = (&mut configs[at].plugin, plugin) {
                        // Several cached versions can lead to one folder, and one of them is current.
                        known.is_off &= plugin.is_off;
                    }
                    configs[at].readers.push(reader);
                }
            }
        }
        configs
    }

    /// The config at `path`: one of those `found`, or else a file whose name tells who reads it.
    pub fn identify<'c>(&'c self, path: PathBuf, reach: Reach, found: &[Config<'c>]) -> Config<'c> {
        let mut config = self.config(path, reach);
        if let Some(known) = found.iter().find(|known| known.real == config.real) {
            return Config {
                reach,
                ..known.clone()
            };
        }
        let likeness = |reader: &Reader| {
            let paths = reader.files.paths.iter();
            let each = paths.map(|path| path.resemblance(&config.path));
            (each.max().filter(|_| reader.files.plugin.is_none())).unwrap_or_default()
        };
        let best = self.readers().map(|reader| likeness(&reader)).max();
        if let Some(best @ (count @ 1.., is_whole)) = best {
            let readers = self.readers().filter(|reader| likeness(reader) == best);
            let readers: Vec<_> = readers.collect();
            if is_whole && (readers.iter()).any(|reader| reader.files.scope == Scope::Project) {
                config.project = config.path.ancestors().nth(count).map(Path::to_owned);
            }
            // Many clients have an `mcp.json`, so part of a path counts only if one client has it.
            if is_whole || (readers.iter()).all(|reader| reader.client.id == readers[0].client.id) {
                config.readers = readers;
            }
        }
        config
    }

    /// Each kind of file of each client, in the order in which they may claim a config.
    pub(super) fn readers(&self) -> impl Iterator<Item = Reader<'_>> {
        [false, true].into_iter().flat_map(|secondary| {
            self.clients.iter().flat_map(move |client| {
                let files = client.files.iter();
                let files = files.filter(move |files| files.secondary == secondary);
                files.map(move |files| Reader { client, files })
            })
        })
    }

    /// A file that is not in a user's known places counts as a project's, which is trusted less.
    fn config(&self, path: PathBuf, reach: Reach) -> Config<'_> {
        Config {
            real: real_path(&path),
            path,
            scope: Scope::Project,
            project: None,
            reach,
            readers: Vec::new(),
            plugin: None,
            catalog: self,
        }
    }
}

/// Follows links as far as the path exists, so that a deleted config still finds its record.
fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.to_owned(),
    })
}

impl<'c> Config<'c> {
    /// The client that it is listed under, if its name tells.
    pub fn client(&self) -> Option<&'c Client> {
        self.readers.first().map(|reader| reader.client)
    }

    /// Drops the readers that are not `wanted`, and says whether any is left.
    pub fn keep_readers(&mut self, wanted: impl Fn(&Client) -> bool) -> bool {
        self.readers.retain(|reader| wanted(reader.client));
        !self.readers.is_empty()
    }

    /// Assumes that `client` reads the file, wherever the file is.
    pub fn read_by(&mut self, client: &'c Client) {
        let files = client.files.iter();
        let ordinary = files.filter(|files| files.plugin.is_none() && files.refuse.is_none());
        let readers = ordinary.map(|files| Reader { client, files });
        self.readers.splice(..0, readers);
    }

    /// Why it is left alone, given that the user has not named it.
    pub fn leave(&self) -> Option<&'c str> {
        let reason = self.readers.first()?.files.leave.as_deref();
        reason.filter(|_| self.reach != Reach::Named)
    }

    /// Why it must never be edited. Only a part of a Markdown file is parsed, so an edit would
    /// lose the rest.
    pub(super) fn refusal(&self) -> Option<&'c str> {
        let reason = (self.readers.iter()).find_map(|reader| reader.files.refuse.as_deref());
        reason.or(is_markdown(&self.path).then_some("it is in the front matter of a Markdown file"))
    }

    /// The folder that the client runs instead, if this config is in an unused copy of a plugin.
    pub fn copy_of(&self) -> Option<&Path> {
        self.plugin.as_ref()?.copy_of.as_deref()
    }

    /// Whether its client copies it to the user's other machines.
    pub fn is_synced(&self) -> bool {
        let mut markers = (self.readers.iter()).filter_map(|reader| reader.files.synced.as_ref());
        // A profile's files are two folders below those of the default profile.
        let folders = || self.path.ancestors().skip(1).take(3);
        markers.any(|marker| folders().any(|folder| folder.join(marker).exists()))
    }

    /// Each key that may hold servers, with its reader and whether that reader is a guess.
    pub(super) fn server_keys(&self, syntax: Syntax) -> Vec<(Reader<'c>, &'c Key, bool)> {
        let is_manifest = self.plugin.as_ref().is_some_and(|it| it.is_manifest);
        let mut keys = Vec::new();
        for reader in &self.readers {
            let known = reader.servers().iter();
            let known = known.filter(|key| !(is_manifest && key.is_empty()));
            keys.extend(known.map(|key| (*reader, key, false)));
        }
        for reader in self.catalog.readers() {
            let (files, is_fallback) = (reader.files, reader.files.paths.is_empty());
            let mut syntaxes = (files.paths.iter()).map(|path| Syntax::of_name(path.text.as_ref()));
            let fits =
                (is_fallback && syntax == Syntax::Json) || syntaxes.any(|it| it == Some(syntax));
            for key in reader.servers() {
                // A bare map of servers has no key to tell its client by.
                let is_told = !key.is_empty() || (is_fallback && self.readers.is_empty());
                let is_new = keys.iter().all(|(_, known, _)| *known != key);
                if fits && is_told && is_new && files.refuse.is_none() {
                    keys.push((reader, key, true));
                }
            }
        }
        // Any map can pass for a server at the top level, so the guesses with a key go first.
        keys.sort_by_key(|(_, key, guessed)| (*guessed, *guessed && key.is_empty()));
        keys
    }

    pub fn parse<'t>(&self, text: &'t str) -> Result<Document<'t>, ReadError> {
        let (syntax, text) = match self.readers.last() {
            Some(reader) if is_markdown(&self.path) => {
                (Syntax::Yaml, front_matter_block(text, reader.servers()))
            }
            _ => {
                let syntax = Syntax::of_name(&self.path);
                (syntax.unwrap_or_else(|| Syntax::of_text(text)), text)
            }
        };
        let keys = self.server_keys(syntax);
        let maps: Vec<&[String]> = keys.iter().map(|(_, key, _)| key.as_slice()).collect();
        let markers = keys
            .iter()
            .flat_map(|(reader, ..)| reader.client.entry.target_keys());
        let markers: Vec<_> = markers.collect();
        Document::parse_servers(syntax, text, &maps, &markers).map_err(ReadError::parse(&self.path))
    }
}

fn is_markdown(path: &Path) -> bool {
    (path.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

/// The lines of a Markdown file's front matter that hold the servers. The other lines are left
/// out, because clients accept descriptions there that are not valid YAML.
fn front_matter_block<'t>(text: &'t str, servers: &[Key]) -> &'t str {
    let rest = text.trim_start_matches('\u{feff}').strip_prefix("---");
    let matter = (rest.and_then(|rest| rest.split("\n---").next())).unwrap_or_default();
    let mut keys = servers.iter().filter_map(|key| key.first());
    let Some(start) = keys.find_map(|key| matter.find(&format!("\n{key}:"))) else {
        return "";
    };
    let block = &matter[start + 1..];
    let starts_key = |at: &usize| block[at + 1..].starts_with(char::is_alphabetic);
    let end = block.match_indices('\n').map(|(at, _)| at).find(starts_key);
    &block[..end.unwrap_or(block.len())]
}
