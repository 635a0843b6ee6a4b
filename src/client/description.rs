//! What a file of `clients/` says about one client. `docs/client-files.md` describes the keys.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::hooks::Hooks;
pub(super) use super::lookup::{Evidence, Key, Lookup};
use super::paths::Template;
use super::variables::Form;
use crate::config::Shape;

const FORMAT: u32 = 1;

/// One client.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Client {
    /// The name of its file, without `.toml`.
    #[serde(skip)]
    pub id: String,
    #[serde(default = "current_format")]
    format: u32,
    pub name: String,
    #[serde(default)]
    pub evidence: Evidence,
    #[serde(default)]
    pub note: String,
    /// A file that several clients read is listed under the one with the lowest rank.
    #[serde(default = "last_rank")]
    pub(super) rank: u32,
    #[serde(default = "usual_servers")]
    servers: Vec<Key>,
    #[serde(default)]
    pub variables: Vec<Form>,
    /// Whether a command may go through a shell, which splits it at spaces.
    #[serde(default)]
    pub uses_shell: bool,
    /// Whether it rejects comments, trailing commas and a byte-order mark.
    #[serde(default)]
    pub plain_json: bool,
    #[serde(default)]
    pub ignores_cwd: bool,
    /// Where it starts every server, if that is not the project. The first that applies counts.
    #[serde(default)]
    pub(super) directory: Vec<Template>,
    /// The commands whose packages it checks for malware before it starts them.
    #[serde(default)]
    pub checked_commands: Vec<String>,
    /// Whether it disconnects from a server whose tool list is refused.
    #[serde(default)]
    pub(super) hangs_up: bool,
    /// Its names in `clientInfo`.
    #[serde(default)]
    pub known_as: Vec<String>,
    /// Whether it reaches files only through servers.
    #[serde(default)]
    pub has_no_file_tools: bool,
    pub hooks: Option<Hooks>,
    /// What a restart takes, where closing it is not enough.
    pub restart: Option<String>,
    pub(super) merge: Option<Merge>,
    #[serde(default)]
    pub entry: Shape,
    #[serde(default)]
    pub environment: Environment,
    pub files: Vec<Files>,
    #[serde(default)]
    pub(super) lists: Vec<Lists>,
    /// Where it records the folders that the user trusts. Without this it trusts all of them.
    #[serde(default)]
    pub(super) trusted: Vec<Lookup>,
}

/// Config files of one kind.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Files {
    pub scope: Scope,
    /// The files or, for plugins, their folders.
    pub paths: Vec<Template>,
    servers: Option<Vec<Key>>,
    /// Whether the client also looks in the folders above the working directory.
    #[serde(default)]
    pub(super) upward: bool,
    /// Whether the files belong to another client, whatever the ranks say.
    #[serde(default)]
    pub(super) secondary: bool,
    /// Where entries are merged, the keys of a higher layer win.
    #[serde(default)]
    pub(super) layer: i32,
    /// Whether a file applies only when the user selects it, as a profile does.
    #[serde(default)]
    pub(super) optional: bool,
    /// Why they are left alone unless `--config` names them.
    pub leave: Option<String>,
    /// Why they are never edited.
    pub(super) refuse: Option<String>,
    /// A file, beside the config or above it, that exists once the client syncs the config.
    pub(super) synced: Option<String>,
    pub(super) plugin: Option<PluginLayout>,
}

/// How a client finds and treats the servers in a plugin's folder.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PluginLayout {
    /// Files that describe the plugin. They may hold servers, or the paths of files that do.
    pub manifests: Vec<String>,
    /// Whether a folder with no manifest is not a plugin.
    pub needs_manifest: bool,
    /// Files that hold nothing but servers.
    pub files: Vec<String>,
    /// The variable that stands for the plugin's folder.
    pub variable: Option<String>,
    /// What goes before a server's name in the client's lists.
    pub prefix: String,
    /// The name to show for its one server, where the file gives none.
    pub server_name: Option<String>,
    pub overlap: Option<Overlap>,
    /// The plugin is switched off if any of these holds.
    pub off: Vec<Lookup>,
    /// Leads to the folder that the client runs instead of the one found. A step with `is` is a
    /// condition, and any other is a path from the folder reached so far.
    pub source: Vec<Lookup>,
}

/// How a client combines entries that have the same name in several of its files.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Merge {
    Keys,
    /// Key by key, but only between entries of one type. An entry with no type is only a switch.
    KeysOfOneType,
}

/// What a client does when a plugin and a config both have a server.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Overlap {
    /// The config's entry of the same name replaces the plugin's.
    Replaced,
    /// The keys of the config's entry of the same name are laid over the plugin's.
    Merged,
    /// The plugin's is dropped while its command or URL is the same as the config's.
    Deduplicated,
}

/// The variables that a client gives to a server. Names may have `*` in them.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Environment {
    /// The only variables of its own that it passes on, if it does not pass on all.
    pub(super) inherit: Option<Vec<String>>,
    pub(super) withhold: Vec<String>,
    pub(super) withhold_values: Vec<String>,
    pub(super) set: BTreeMap<String, String>,
    pub(super) sources: Vec<VariableSource>,
    /// The key of an entry that names a file of variables.
    pub(super) file_key: Option<String>,
    /// The variables whose value in an entry is added to the client's own.
    pub(super) append: Vec<String>,
    /// The variables that an entry is not allowed to set.
    pub(super) ignore: Vec<String>,
    /// The variables that read as empty in a URL entry, and not in a command entry.
    pub blank_in_remote: Vec<String>,
}

/// Files from which a client adds variables to its own environment.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct VariableSource {
    pub paths: Vec<Template>,
    /// The key of the map of variables. Without it, the files are `.env` files.
    pub key: Option<Key>,
    /// Whether only the nearest file counts, and only for variables that are not set yet.
    #[serde(default)]
    pub nearest: bool,
    /// Whether they are read after the references in entries have been expanded.
    #[serde(default)]
    pub late: bool,
}

/// Files that hold lists of servers, and the key of each list.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Lists {
    pub paths: Vec<Template>,
    pub allow: Option<Key>,
    pub deny: Option<Key>,
    pub off: Option<Key>,
    /// A key that, when it is set and not false, makes the client ignore all other allow-lists.
    pub exclusive: Option<Key>,
    /// Whether a name allows a server even when the list also has commands or URLs.
    #[serde(default)]
    pub name_suffices: bool,
}

/// Whose a config is.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Files that apply wherever you are
    User,
    /// Files of the project in the working directory
    Project,
}

impl Client {
    pub(super) fn parse(id: &str, text: &str) -> Result<Client, String> {
        let client: Client = toml_edit::de::from_str(text).map_err(|error| {
            let before = text.get(..error.span().unwrap_or_default().start);
            let line = before.unwrap_or_default().matches('\n').count() + 1;
            format!("{} at line {line}", error.message())
        })?;
        if client.format != FORMAT {
            return Err(format!(
                "it has format {}, and this version reads format {FORMAT}",
                client.format
            ));
        }
        Ok(Client {
            id: id.to_owned(),
            ..client
        })
    }

    /// The keys of the maps or lists of servers in `files`.
    pub(super) fn servers<'c>(&'c self, files: &'c Files) -> &'c [Key] {
        files.servers.as_ref().unwrap_or(&self.servers)
    }

    /// The keys of the settings that decide how it starts servers.
    pub(super) fn setting_keys(&self) -> impl Iterator<Item = &Key> {
        let lists = self.lists.iter();
        let sources = self.environment.sources.iter().map(|source| &source.key);
        (lists.flat_map(|lists| [&lists.allow, &lists.deny, &lists.off, &lists.exclusive]))
            .chain(sources)
            .flatten()
            .chain(self.trusted.iter().map(|lookup| &lookup.key))
    }
}

fn current_format() -> u32 {
    FORMAT
}

fn last_rank() -> u32 {
    100
}

fn usual_servers() -> Vec<Key> {
    vec![vec!["mcpServers".to_owned()]]
}
