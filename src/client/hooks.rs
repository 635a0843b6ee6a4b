//! What a client's file says about its hooks. `docs/client-files.md` describes the keys.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::lookup::{Evidence, Lookup};
use super::paths::Template;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    pub evidence: Evidence,
    /// The files that can hold hooks. The first that exists is used.
    pub user: Vec<Template>,
    pub project: Vec<Template>,
    /// Whether such a file is wholly ours, and so may be created.
    pub is_own_file: bool,
    /// The text of such a file, by its name in `clients/plugins/`.
    pub plugin: Option<String>,
    /// What is added to the list of each event, with `{command}` in it.
    pub entry: Value,
    /// The least that the client accepts as such a file, if that is not `{}`.
    pub empty: Option<String>,
    /// The file in which the client records the hooks that a person trusts, as Codex does.
    pub trust: Option<Template>,
    /// The client runs none of our hooks if any of these holds, or any of these variables is set.
    pub(super) off: Vec<Lookup>,
    pub(super) off_variables: Vec<String>,
    pub shell_output: ShellOutput,
    /// What stays unguarded, in sentences.
    uncovered: Vec<String>,
    /// The member of an event that names its conversation, if that is not `session_id`.
    pub conversation: Option<String>,
    /// A member that its events have, and those of the clients that share its files do not.
    pub marker: String,
    /// The ids of the other clients that run the hooks in its files.
    pub also_loaded_by: Vec<String>,
    pub tools: Tools,
    pub events: BTreeMap<String, EventForm>,
}

/// When the client lets a hook replace what a shell command has printed.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum ShellOutput {
    #[default]
    Replaced,
    /// Only if the command then ends well.
    ReplacedOnSuccess,
    Kept,
}

/// The built-in tools by what they do, and the names of their arguments.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tools {
    /// How the name of a server's tool starts. Without `{server}`, all such tools are left to the proxy.
    pub mcp: String,
    pub shell: Vec<String>,
    pub read: Vec<String>,
    pub write: Vec<String>,
    /// The other tools whose arguments stay on this machine.
    pub search: Vec<String>,
    /// Whether the model is told only that a write succeeded, while the client keeps the file's text.
    pub hides_write_output: bool,
    pub path: String,
    pub content: String,
    pub old: String,
    pub new: String,
    pub patch: String,
}

/// One event, and the answers that the client understands.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventForm {
    pub moment: Moment,
    /// The tool, if the event does not name it.
    pub tool: Option<String>,
    /// The members that can hold the output.
    #[serde(default = "usual_output")]
    pub output: Vec<String>,
    /// A JSON pointer to the part of the output that the model is sent.
    #[serde(default)]
    pub text: String,
    /// The answer that stops the call or withholds its output, with `{reason}` in it.
    pub deny: Option<Value>,
    /// The answer that gives other input or output: as JSON for `{value}`, or after the `{reason}`
    /// for `{text}`.
    pub replace: Option<Value>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Moment {
    Before,
    After,
    /// The results in `tool_calls` are about to go to the model, and only the whole turn can be stopped.
    LastLook,
    /// A conversation is about to be sent again.
    Resume,
}

impl Hooks {
    /// Whether placeholders in the writes of its tools get their values back, as the real client has shown.
    pub fn restores(&self) -> bool {
        self.evidence == Evidence::Run && self.replaces(Moment::Before)
    }

    /// What stays unguarded or unproved, in sentences.
    pub fn gaps(&self) -> Vec<&str> {
        let unproved = (self.evidence != Evidence::Run)
            .then_some("These hooks follow the client's documents, and have not been run with it.");
        self.uncovered
            .iter()
            .map(String::as_str)
            .chain(unproved)
            .collect()
    }

    pub fn replaces(&self, moment: Moment) -> bool {
        (self.events.values()).any(|form| form.moment == moment && form.replace.is_some())
    }

    /// The event called `name`. Clients that share a file differ in the case of its first letter.
    pub fn event(&self, name: &str) -> Option<&EventForm> {
        let mut events = self.events.iter();
        events.find_map(|(known, form)| known.eq_ignore_ascii_case(name).then_some(form))
    }
}

impl Default for Tools {
    fn default() -> Tools {
        let [shell, read, write, search] = Default::default();
        Tools {
            mcp: "mcp__{server}__".to_owned(),
            shell,
            read,
            write,
            search,
            hides_write_output: false,
            path: "file_path".to_owned(),
            content: "content".to_owned(),
            old: "old_string".to_owned(),
            new: "new_string".to_owned(),
            patch: "patch".to_owned(),
        }
    }
}

/// `template`, with each string that is one of the `names` replaced by its value.
pub fn fill(template: &Value, names: &[(&str, &Value)]) -> Value {
    match template {
        Value::Array(items) => items.iter().map(|item| fill(item, names)).collect(),
        Value::Object(members) => (members.iter())
            .map(|(key, member)| (key, fill(member, names)))
            .collect(),
        _ => (names.iter().find(|(name, _)| template == name))
            .map_or(template, |(_, value)| value)
            .clone(),
    }
}

fn usual_output() -> Vec<String> {
    vec!["tool_response".to_owned()]
}
