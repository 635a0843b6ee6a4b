//! An entry as its client sees it, together with that client's other files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::configs::Config;
use super::description::{Client, Scope};
use super::entry::Entry;
use super::environment::{ClientEnvironment, ServerEnvironment};
use super::lists::{Objection, ProjectLists, Subject};
use super::merge::{Layers, Stack};
use super::settings::Settings;
use super::variables::Expander;
use crate::config::{Server, Target};
use crate::host::Host;

/// What the clients on this machine see. Each part is read once for each client and folder.
pub struct ClientView<'h> {
    settings: Settings<'h>,
    lists: Cache<ProjectLists>,
    layers: Cache<Layers>,
    environments: Cache<ClientEnvironment>,
    projects: Cache<Vec<PathBuf>>,
}

/// Values by the id of a client and the folder that it starts in.
type Cache<T> = RefCell<HashMap<(String, PathBuf), Rc<T>>>;

/// One entry of one config, as its client sees it.
#[derive(Clone, Copy)]
pub struct EntryInClient<'a> {
    pub view: &'a ClientView<'a>,
    pub config: &'a Config<'a>,
    pub entry: &'a Entry<'a>,
}

impl<'h> ClientView<'h> {
    pub fn new(host: &'h Host) -> ClientView<'h> {
        ClientView {
            settings: Settings::new(host),
            lists: Cache::default(),
            layers: Cache::default(),
            environments: Cache::default(),
            projects: Cache::default(),
        }
    }

    fn lists(&self, client: &Client, folder: &Path) -> Rc<ProjectLists> {
        let read = || ProjectLists::read(&self.settings, client, folder);
        cached(&self.lists, client, folder, read)
    }

    /// The projects that `client` trusts, and that have lists or entries to merge of their own.
    fn projects(&self, client: &Client) -> Rc<Vec<PathBuf>> {
        cached(&self.projects, client, Path::new(""), || {
            let lists = client.lists.iter().flat_map(|lists| &lists.paths);
            let files = client.files.iter().filter(|_| client.merge.is_some());
            let paths = lists.chain(files.flat_map(|files| &files.paths));
            let paths: Vec<_> = paths.filter(|path| path.is_in_project()).cloned().collect();
            let mut folders = self.settings.trusted_folders(client);
            folders.retain(|it| it.is_absolute() && !self.settings.files(&paths, it).is_empty());
            folders
        })
    }
}

fn cached<T>(cache: &Cache<T>, client: &Client, folder: &Path, read: impl FnOnce() -> T) -> Rc<T> {
    let mut cache = cache.borrow_mut();
    let value = cache.entry((client.id.clone(), folder.to_owned()));
    value.or_insert_with(|| Rc::new(read())).clone()
}

impl<'a> EntryInClient<'a> {
    /// The entry with the keys that the client's other files add to it, and what it then says.
    pub fn merged(self) -> (Value, Server) {
        let merged = self.with_stack(self.folder(), |stack| Some(stack.merged()));
        let read = |value| Some((self.entry.client.entry.read(&value, false)?, value));
        match merged.and_then(read) {
            Some((server, value)) => (value, server),
            None => (self.entry.value.clone(), self.entry.server.clone()),
        }
    }

    /// Whether the client does not start the entry: it is switched off, or its plugin is, or
    /// another entry takes its place.
    pub fn is_off(self) -> bool {
        let EntryInClient { config, entry, .. } = self;
        let is_replaced = |stack: Stack| Some(stack.is_replaced());
        let name = config.listed_name(entry.name());
        let project = self.project().unwrap_or(self.folder());
        self.merged().1.off
            || (config.plugin.as_ref()).is_some_and(|it| it.is_off || it.copy_of.is_some())
            || self.with_stack(self.folder(), is_replaced) == Some(true)
            || (self.view.lists(entry.client, project)).is_off(&name, config.project.is_some())
    }

    /// A file whose entry the client merges with this one in a way that a wrap would break.
    pub fn merge_conflict(self) -> Option<PathBuf> {
        self.folders(self.entry.client).iter().find_map(|folder| {
            self.with_stack(folder, |stack| stack.conflict().map(Path::to_owned))
        })
    }

    /// The name and file of a plugin's server that is the same as `target`. The client drops that
    /// copy only for as long as this entry is not wrapped.
    pub fn duplicate(self, target: &Target) -> Option<(String, PathBuf)> {
        let (client, folder) = (self.entry.client, self.folder());
        let layers = (self.config.plugin.is_none()).then(|| self.layers(folder))?;
        let endpoint = |target: &Target, mut expander: Expander| match target {
            Target::Command(words) => words.iter().map(|word| expander.expand(word)).collect(),
            Target::Remote(remote) => vec![expander.expand(remote.url.trim_end_matches('/'))],
            _ => Vec::new(),
        };
        let own = endpoint(target, self.expander());
        let copies = layers.deduplicated().filter(|copy| {
            let plugin = copy.plugin_folder.as_ref();
            let plugin = plugin.map(|(name, folder)| (name.as_str(), folder.as_path()));
            own == endpoint(
                &copy.target,
                Expander {
                    plugin,
                    ..self.expander()
                },
            ) && !(self.view.lists(client, folder)).is_off(&copy.listed_name, false)
        });
        (copies.map(|copy| (copy.listed_name.clone(), copy.file.clone()))).min()
    }

    /// What the lists of any of its clients have against a server that is `before` when it is
    /// direct and `after` when it is wrapped.
    pub fn objection(self, before: &Target, after: &Target) -> Option<Objection> {
        let name = &self.config.listed_name(self.entry.name());
        let expand = &|word: &str| self.expander().expand(word);
        let [before, after] = [before, after].map(|target| Subject {
            name,
            target,
            expand,
        });
        let mut objections = Vec::new();
        for client in self.entry.also.iter().chain([&self.entry.client]) {
            for (at, folder) in self.folders(client).iter().enumerate() {
                let objection = self.view.lists(client, folder).objection(&before, &after);
                // In the user's other projects, only a decision that the wrap changes matters.
                let changes =
                    |it: &Objection| matches!(it, Objection::Allow(_) | Objection::Bypass(_));
                objections.extend(objection.filter(|it| at == 0 || changes(it)));
            }
        }
        (objections.into_iter()).min_by_key(|it| matches!(it, Objection::Unlisted(_)))
    }

    /// Expands variables as the client does.
    pub fn expander(self) -> Expander<'a> {
        let plugin = self.config.plugin.as_ref();
        Expander {
            forms: &self.entry.client.variables,
            host: self.view.settings.host,
            variables: self.client_environment().for_references.clone(),
            workspace: self.config.project.as_deref(),
            plugin: plugin
                .and_then(|it| Some((it.layout.variable.as_deref()?, it.folder.as_path()))),
            unexpanded: Vec::new(),
        }
    }

    /// The working directory that the client gives to the server.
    pub fn directory(self) -> PathBuf {
        let (client, host) = (self.entry.client, self.view.settings.host);
        let fixed = (client.directory.iter()).find_map(|path| path.place(host, self.folder()));
        let base = fixed.map_or_else(|| self.folder().to_owned(), |place| place.pattern());
        let Some(cwd) = self.merged().1.cwd.filter(|_| !client.ignores_cwd) else {
            return base;
        };
        let base = self.config.plugin.as_ref().map_or(&base, |it| &it.folder);
        let path = base.join(self.expander().expand(&cwd));
        dunce::canonicalize(&path).unwrap_or(path)
    }

    /// The environment that the client gives to the server.
    pub fn environment(self, expander: &mut Expander) -> ServerEnvironment {
        let (value, server) = self.merged();
        let (client, entry) = (self.entry.client, (&value, &server.env[..]));
        (self.client_environment()).for_server(client, entry, &self.directory(), expander)
    }

    fn project(self) -> Option<&'a Path> {
        let project = self.entry.project.as_deref().map(Path::new);
        project.or(self.config.project.as_deref())
    }

    /// The folder that the client is taken to start in: the working directory, unless the entry
    /// belongs to a project somewhere else.
    fn folder(self) -> &'a Path {
        let cwd = &self.view.settings.host.cwd;
        (self.project().filter(|it| !cwd.starts_with(it))).unwrap_or(cwd)
    }

    /// The folders whose settings can meet the entry, starting with that of its own project.
    fn folders(self, client: &Client) -> Vec<PathBuf> {
        let own = self.project().into_iter().chain([self.folder()]);
        let mut folders: Vec<_> = own.map(Path::to_owned).collect();
        if self.config.scope == Scope::User && self.project().is_none() {
            folders.extend_from_slice(&self.view.projects(client));
        }
        folders.dedup();
        folders
    }

    fn layers(self, folder: &Path) -> Rc<Layers> {
        let (client, view) = (self.entry.client, self.view);
        // One file can have entries for thousands of other projects, which share the user's plugins.
        let host = view.settings.host;
        let is_elsewhere = self.entry.project.is_some() && folder != host.cwd;
        let folder = if is_elsewhere { &host.home } else { folder };
        let read = || Layers::read(self.config.catalog, &view.settings, client, folder);
        cached(&view.layers, client, folder, read)
    }

    fn with_stack<T>(self, folder: &Path, work: impl FnOnce(Stack) -> Option<T>) -> Option<T> {
        let layers = self.layers(folder);
        work(layers.stack(self.entry.client, &self.config.real, self.entry.name())?)
    }

    fn client_environment(self) -> Rc<ClientEnvironment> {
        let (client, folder) = (self.entry.client, self.folder());
        let read = || ClientEnvironment::read(&self.view.settings, client, folder);
        cached(&self.view.environments, client, folder, read)
    }
}
