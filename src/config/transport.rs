//! Turns a URL entry into a command entry, and back.

use serde_json::Value;

use super::remote::Remote;
use super::shape::{Object, Shape, copy};
use crate::proxy_args::{HeaderEnv, ProxyArgs};

/// The variables that tell how to reach the network through a proxy.
pub const PROXY_VARIABLES: [&str; 8] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
];

impl Shape {
    /// Takes the URL and all that belongs to it out of `entry`, and gives it the variables that
    /// [`Remote::describe`] names. The command is set apart from this.
    pub fn make_local(&self, entry: &mut Value, remote: &Remote) {
        let Some((body, _)) = self.body_mut(entry) else {
            return;
        };
        for key in self.remote_keys() {
            body.remove(key);
        }
        if let Some(kind) = body.get_mut(&self.type_key) {
            *kind = self.local_type.as_str().into();
        }
        for (name, value) in remote.moved_headers() {
            put(body, [&self.env, &name.variable], value.into());
        }
        let passed = remote.header_variables.iter().map(|(_, variable)| variable);
        for variable in passed.chain(&remote.bearer_variable) {
            self.pass_on(body, variable);
        }
    }

    /// Sets one of the entry's own variables.
    pub fn set_variable(&self, entry: &mut Value, name: &String, value: &str) {
        if let Some((body, _)) = self.body_mut(entry) {
            put(body, [&self.env, name], value.into());
        }
    }

    /// Has the client hand `variable` from its own environment to the proxy, if it needs telling.
    pub fn pass_variable(&self, entry: &mut Value, variable: &str) {
        if let Some((body, _)) = self.body_mut(entry)
            && body
                .get(&self.env)
                .and_then(|env| env.get(variable))
                .is_none()
        {
            self.pass_on(body, variable);
        }
    }

    /// Turns a wrapped entry back into a URL entry. The URL and the headers are those that it has
    /// now; the rest comes from `model`, the entry as it was found.
    pub fn make_remote(&self, entry: &mut Value, wrapper: &ProxyArgs, model: Option<&Value>) {
        let model = model
            .and_then(Value::as_object)
            .map(|model| self.body(model).0);
        let Some((body, _)) = self.body_mut(entry) else {
            return;
        };
        let in_model = |key: &&String| {
            model.is_some_and(|model| model.get(*key).is_some_and(Value::is_string))
        };
        let url_key = self.url.iter().find(in_model).or(self.url.first());
        body.remove(&self.command);
        body.remove(&self.args);
        if let Some(kind) = body.get_mut(&self.type_key) {
            let was = model.and_then(|model| model.get(&self.type_key)).cloned();
            *kind = was.unwrap_or_else(|| self.remote_type.as_str().into());
        }
        if let Some(model) = model {
            for key in self.remote_keys().chain([&self.command, &self.args]) {
                copy(key, model, body);
            }
            // The maps of headers are filled again from what the entry says now.
            let paths = [&self.headers[..], self.header_variables.as_slice()];
            for (outer, inner) in paths.iter().filter_map(|path| path.split_first()) {
                let map = body
                    .get_mut(outer)
                    .and_then(|outer| inner.iter().try_fold(outer, |at, key| at.get_mut(key)));
                map.and_then(Value::as_object_mut).map(Object::clear);
            }
        }
        put(body, url_key, wrapper.url.clone().into());
        if let (Some(name), Some(Value::Object(env))) =
            (&wrapper.url_variable, body.get_mut(&self.env))
        {
            env.remove(name);
        }

        let mut passed = Vec::from_iter(wrapper.http.client_secret_env.as_ref());
        for HeaderEnv { header, variable } in &wrapper.headers {
            let env = body.get_mut(&self.env).and_then(Value::as_object_mut);
            match (
                env.and_then(|env| env.remove(variable)),
                &self.header_variables,
            ) {
                (Some(value), _) => put(body, self.headers.iter().chain([header]), value),
                (None, Some(key)) => {
                    put(body, [key, header], variable.as_str().into());
                    passed.push(variable);
                }
                (None, None) => {}
            }
        }
        match (&self.bearer_variable, &wrapper.bearer_env) {
            (Some(key), Some(variable)) => put(body, [key], variable.as_str().into()),
            (Some(key), None) => drop(body.remove(key)),
            (None, _) => {}
        }
        passed.extend(&wrapper.bearer_env);
        if let Some(Value::Array(list)) = self
            .passed_variables
            .as_ref()
            .and_then(|key| body.get_mut(key))
        {
            let ours = || passed.iter().map(|it| it.as_str()).chain(PROXY_VARIABLES);
            list.retain(|name| !ours().any(|ours| name == ours));
        }
        for key in self.passed_variables.iter().chain([&self.env]) {
            let is_empty = |value: &Value| {
                value.as_array().is_some_and(Vec::is_empty)
                    || value.as_object().is_some_and(Object::is_empty)
            };
            if body.get(key).is_some_and(is_empty) {
                let was = model.and_then(|model| model.get(key));
                match was {
                    Some(was) if was.is_null() || is_empty(was) => {
                        body.insert(key.clone(), was.clone())
                    }
                    _ => body.remove(key),
                };
            }
        }
    }

    fn pass_on(&self, body: &mut Object, variable: &str) {
        let list = self
            .passed_variables
            .as_ref()
            .map(|key| body.entry(key).or_insert(Value::Array(Vec::new())));
        if let Some(Value::Array(list)) = list
            && !list.iter().any(|name| name == variable)
        {
            list.push(variable.into());
        }
    }

    /// The keys that only a URL entry may have.
    pub fn remote_keys(&self) -> impl Iterator<Item = &String> {
        (self
            .url
            .iter()
            .chain(self.headers.first())
            .chain(&self.sign_in))
        .chain(&self.header_variables)
        .chain(&self.bearer_variable)
    }
}

/// Sets the value at `path`, making maps on the way.
fn put<'k>(body: &mut Object, path: impl IntoIterator<Item = &'k String>, value: Value) {
    let mut path = path.into_iter();
    let Some(first) = path.next() else { return };
    let mut at = body.entry(first).or_insert(Value::Null);
    for key in path {
        if !at.is_object() {
            *at = Object::new().into();
        }
        at = &mut at[key];
    }
    *at = value;
}
