//! What the keys of an entry mean, and how its command is read and replaced.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::remote::Remote;

/// The names of an entry's keys. A client's file gives those that differ from the usual.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Shape {
    pub command: String,
    pub args: String,
    pub env: String,
    /// Whether a new command is one list that holds its arguments too.
    pub command_list: bool,
    /// Whether the client splits a command string into words as a shell would.
    pub command_split: bool,
    /// Keys under which all the others may be nested.
    pub nested: Vec<String>,
    /// The key that names the transport, and its values for a command and for a URL.
    pub type_key: String,
    pub local_type: String,
    pub remote_type: String,
    /// Values of the type key that mean the entry is no MCP server at all.
    pub other_types: Vec<String>,
    /// Keys that may hold a URL.
    pub url: Vec<String>,
    /// The path to the map of headers.
    pub headers: Vec<String>,
    /// The key of a map from headers to the variables that hold their values.
    pub header_variables: Option<String>,
    /// The key that names the variable which holds a bearer token.
    pub bearer_variable: Option<String>,
    /// The key of the list of variables that the client passes on, if it passes on no others.
    pub passed_variables: Option<String>,
    /// Keys that set up the client's own sign-in or headers, which the proxy cannot take over.
    pub sign_in: Vec<String>,
    /// Keys that switch the entry off when they have this value.
    pub off: BTreeMap<String, bool>,
    /// Keys that rule out wrapping when they are true, each with the reason.
    pub decline: BTreeMap<String, String>,
}

/// What an entry says.
#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub target: Target,
    pub env: Vec<(String, String)>,
    pub cwd: Option<String>,
    /// Whether the client takes it as switched off.
    pub off: bool,
}

/// What an entry starts or connects to.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// The program and its arguments; never empty.
    Command(Vec<String>),
    Remote(Remote),
    /// Nothing, as when it sets options for an entry of another file, or for an extension.
    Nothing,
    Malformed(&'static str),
}

pub(super) type Object = Map<String, Value>;

impl Default for Shape {
    fn default() -> Shape {
        let list = |words: &[&str]| words.iter().map(|word| word.to_string()).collect();
        Shape {
            command: "command".into(),
            args: "args".into(),
            env: "env".into(),
            command_list: false,
            command_split: false,
            nested: list(&["transport"]),
            type_key: "type".into(),
            local_type: "stdio".into(),
            remote_type: "http".into(),
            other_types: Vec::new(),
            url: list(&["url", "serverUrl", "httpUrl"]),
            headers: list(&["headers"]),
            header_variables: None,
            bearer_variable: None,
            passed_variables: None,
            sign_in: list(&["oauth", "auth", "headersHelper", "authProviderType"]),
            off: BTreeMap::from([("disabled".into(), true), ("enabled".into(), false)]),
            decline: BTreeMap::new(),
        }
    }
}

impl Shape {
    /// Reads an entry. `None` means that it is not a server. One that is `tied` may be a YAML
    /// alias, which has no keys of its own.
    pub fn read(&self, entry: &Value, tied: bool) -> Option<Server> {
        let no_keys = Object::new();
        let (body, command_key) = self.body(entry.as_object().or(tied.then_some(&no_keys))?);
        let kind = body.get(&self.type_key).and_then(Value::as_str);
        if kind.is_some_and(|kind| self.other_types.iter().any(|other| other == kind)) {
            return None;
        }
        let is_local = kind.map(|kind| ["stdio", "local", &self.local_type].contains(&kind));
        let command = body.get(command_key).filter(|command| !command.is_null());
        let is_miscased = |key: &String| {
            (self.url.iter().chain([&self.command]))
                .any(|known| known != key && known.eq_ignore_ascii_case(key))
        };
        let target = match (command, self.remote(body), is_local) {
            (Some(_), Some(_), None) => {
                Target::Malformed("it has both a command and a URL; remove one")
            }
            (None, Some(remote), _) | (_, Some(remote), Some(false)) => Target::Remote(remote),
            (Some(command), ..) => match self.words(command, body.get(&self.args)) {
                Some(words) => match words.first().map_or("", String::as_str) {
                    "" => Target::Malformed("its command is empty"),
                    program if program != program.trim() => {
                        Target::Malformed("its command starts or ends with a space; remove that")
                    }
                    _ => Target::Command(words),
                },
                None => Target::Malformed("its command and arguments are not a list of strings"),
            },
            _ if body.keys().any(is_miscased) => Target::Malformed(
                "the key of its command or URL has the wrong letter case; correct that",
            ),
            (None, None, _) => Target::Nothing,
        };
        Some(Server {
            target,
            env: pairs(body.get(&self.env)),
            cwd: body.get("cwd").and_then(Value::as_str).map(str::to_owned),
            off: self.off.iter().any(|(key, value)| entry[key] == *value),
        })
    }

    /// What `body` says about a remote server, if it has a URL.
    fn remote(&self, body: &Object) -> Option<Remote> {
        let get = |key: &Option<String>| body.get(key.as_ref()?);
        let (outer, inner) = self.headers.split_first()?;
        let mut remote = Remote {
            url: self
                .url
                .iter()
                .find_map(|key| body.get(key)?.as_str())?
                .to_owned(),
            headers: pairs(
                body.get(outer)
                    .map(|outer| inner.iter().fold(outer, |at, key| &at[key])),
            ),
            header_variables: pairs(get(&self.header_variables)),
            bearer_variable: get(&self.bearer_variable)
                .and_then(Value::as_str)
                .map(str::to_owned),
            client_id: None,
            sign_in: None,
        };
        let has_more = |value: &Value| {
            value
                .as_object()
                .is_some_and(|map| map.keys().any(|key| !inner.contains(key)))
        };
        if !inner.is_empty() && body.get(outer).is_some_and(has_more) {
            remote.sign_in = Some(outer.clone());
        }
        for key in &self.sign_in {
            let is_id = |name: &String| name.replace('_', "").eq_ignore_ascii_case("clientid");
            match body.get(key) {
                None | Some(Value::Null | Value::Bool(_)) => {}
                Some(Value::Object(settings)) if settings.keys().all(is_id) => {
                    remote.client_id = settings.values().find_map(Value::as_str).map(str::to_owned);
                }
                Some(_) => remote.sign_in = Some(key.clone()),
            }
        }
        Some(remote)
    }

    /// The keys of which a server has at least one.
    pub fn target_keys(&self) -> impl Iterator<Item = &String> {
        [&self.command]
            .into_iter()
            .chain(&self.url)
            .chain(&self.nested)
    }

    /// Whether `key` is one that wrapping reads or changes.
    pub fn edits(&self, key: &str) -> bool {
        key == self.args || self.target_keys().any(|edited| edited == key)
    }

    /// Makes `entry` start `words`. Where `model`, an earlier state of the entry, leaves a choice
    /// open, such as whether there is a key for no arguments, it is followed.
    pub fn set_command(&self, entry: &mut Value, words: &[String], model: Option<&Value>) {
        let model = model
            .and_then(Value::as_object)
            .map(|model| self.body(model));
        let Some((body, command_key)) = self.body_mut(entry) else {
            return;
        };
        if let Some((model, key)) = model
            && let Some(command) = model.get(key)
            && self.words(command, model.get(&self.args)).as_deref() == Some(words)
        {
            body.insert(command_key.to_owned(), command.clone());
            return copy(&self.args, model, body);
        }

        // Arguments that stay are carried over as they are, since some are numbers.
        let old_args = body
            .get(&self.args)
            .and_then(Value::as_array)
            .cloned()
            .unwrap_or_default();
        let mut all: Vec<Value> = words.iter().map(|word| word.as_str().into()).collect();
        let mut kept = 0;
        for (new, old) in all.iter_mut().skip(1).rev().zip(old_args.iter().rev()) {
            if word(old).as_deref() != new.as_str() {
                break;
            }
            *new = old.clone();
            kept += 1;
        }
        let is_list = body
            .get(command_key)
            .map_or(self.command_list, Value::is_array);
        let args = all.split_off(if is_list {
            all.len() - kept
        } else {
            all.len().min(1)
        });
        let command = match words.first() {
            Some(program) if !is_list && self.command_split => {
                shlex::try_quote(program).unwrap_or_default().into()
            }
            Some(program) if !is_list => program.as_str().into(),
            _ => all.into(),
        };
        body.insert(command_key.to_owned(), command);
        match model {
            Some((model, _))
                if args.is_empty() && !model.get(&self.args).is_some_and(Value::is_array) =>
            {
                copy(&self.args, model, body);
            }
            _ if args.is_empty() && !body.contains_key(&self.args) => {}
            _ => drop(body.insert(self.args.clone(), args.into())),
        }
    }

    /// Replaces the word of `entry`'s command that has `from_end` words after it. `None` means that
    /// it is not an item of a list.
    pub fn set_word(&self, entry: &mut Value, mut from_end: usize, word: &str) -> Option<()> {
        let (body, command_key) = self.body_mut(entry)?;
        for key in [self.args.as_str(), command_key] {
            let items = body.get_mut(key).and_then(Value::as_array_mut);
            let items = items.map_or(&mut [][..], Vec::as_mut_slice);
            match items.iter_mut().rev().nth(from_end) {
                Some(item) => {
                    *item = word.into();
                    return Some(());
                }
                None => from_end -= items.len(),
            }
        }
        None
    }

    /// The map that holds the command or the URL, and the command's key in it. An early form of
    /// Zed's has `command: {path, args, env}`.
    pub(super) fn body<'e>(&self, entry: &'e Object) -> (&'e Object, &str) {
        match self
            .nest(entry)
            .and_then(|key| Some((key, entry[key].as_object()?)))
        {
            Some((key, body)) if *key == self.command => (body, "path"),
            Some((_, body)) => (body, &self.command),
            None => (entry, &self.command),
        }
    }

    pub(super) fn body_mut<'e>(&self, entry: &'e mut Value) -> Option<(&'e mut Object, &str)> {
        let (_, command_key) = self.body(entry.as_object()?);
        let body = match self.nest(entry.as_object()?) {
            Some(key) => &mut entry[key],
            None => entry,
        };
        Some((body.as_object_mut()?, command_key))
    }

    fn nest(&self, entry: &Object) -> Option<&String> {
        let has_own = |key: &String| {
            entry
                .get(key)
                .is_some_and(|value| value.is_string() || value.is_array())
        };
        let is_flat = self.url.iter().chain([&self.command]).any(has_own);
        let mut keys = self.nested.iter().chain([&self.command]);
        keys.find(|key| !is_flat && entry.get(*key).is_some_and(Value::is_object))
    }

    fn words(&self, command: &Value, args: Option<&Value>) -> Option<Vec<String>> {
        let list = |items: &Vec<Value>| items.iter().map(word).collect::<Option<Vec<_>>>();
        let mut words = match command {
            Value::String(line) if self.command_split => shlex::split(line)?,
            Value::String(program) => vec![program.clone()],
            other => list(other.as_array()?)?,
        };
        if let Some(args) = args.filter(|args| !args.is_null()) {
            words.extend(list(args.as_array()?)?);
        }
        Some(words)
    }
}

/// Makes `to` have what `from` has under `key`, or lack it likewise.
pub(super) fn copy(key: &str, from: &Object, to: &mut Object) {
    match from.get(key) {
        Some(value) => to.insert(key.to_owned(), value.clone()),
        None => to.remove(key),
    };
}

fn pairs(map: Option<&Value>) -> Vec<(String, String)> {
    let members = map.and_then(Value::as_object).into_iter().flatten();
    members
        .filter_map(|(key, value)| Some((key.clone(), word(value)?)))
        .collect()
}

fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
