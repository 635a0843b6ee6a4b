//! Expands the variables in an entry as its client would, where their values can be known.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR_STR, Path};
use std::rc::Rc;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;

use crate::host::{Host, Os};

pub(super) type Variables = BTreeMap<String, String>;

/// A way of writing variables that a client understands.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
pub enum Form {
    /// Also `${NAME:-default}`.
    #[serde(rename = "${NAME}")]
    Braces,
    #[serde(rename = "$NAME")]
    Dollar,
    #[serde(rename = "${env:NAME}")]
    EnvPrefix,
    /// Also `{file:path}`.
    #[serde(rename = "{env:NAME}")]
    BareEnvPrefix,
    /// Also the editor's other values, such as `${userHome}` and `${input:id}`.
    #[serde(rename = "${workspaceFolder}")]
    Editor,
    #[serde(rename = "${{ NAME }}")]
    Template,
    #[serde(rename = "~")]
    Tilde,
}

/// A reference in any client's form.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let forms =
        r"\$\{\{[^}]*\}\}|\$\{[^}]*\}|\$\([^)]*\)|\{(?:env|file):[^}]*\}|\$[A-Za-z_][A-Za-z0-9_]*";
    Regex::new(forms).expect("the pattern is a constant")
});

/// Expands the words of one entry, and remembers what it could not.
pub struct Expander<'a> {
    pub(super) forms: &'a [Form],
    pub(super) host: &'a Host,
    /// The client's own environment.
    pub(super) variables: Rc<Variables>,
    pub(super) workspace: Option<&'a Path>,
    /// The reference that stands for the folder of the entry's plugin, and that folder.
    pub(super) plugin: Option<(&'a str, &'a Path)>,
    /// The references whose values only the client knows.
    pub unexpanded: Vec<String>,
}

/// Whether `value` only names a variable, perhaps after a scheme such as `Bearer`. A default, or
/// a bare `$word` with small letters, could itself be the secret.
pub fn is_reference(value: &str) -> bool {
    let value = ["Bearer ", "Basic ", "token "]
        .iter()
        .find_map(|scheme| value.strip_prefix(scheme))
        .unwrap_or(value);
    let is_name = |c: char| c.is_ascii_uppercase() || "$_".contains(c) || c.is_ascii_digit();
    REFERENCE
        .find(value)
        .is_some_and(|found| found.len() == value.len())
        && !value.contains(":-")
        && (value.ends_with('}') || value.chars().all(is_name))
}

/// The names of the variables that `word` refers to, in any client's form.
pub fn referenced_names(word: &str) -> impl Iterator<Item = &str> {
    REFERENCE.find_iter(word).filter_map(|found| {
        let inside = found.as_str().trim_matches(['$', '{', '}']);
        inside.trim_start_matches("env:").split(":-").next()
    })
}

/// Whether `text` matches one of `patterns`, in any letter case. In a pattern `*` is any text, and
/// a pattern that starts with `!` is an exception to the others.
pub fn matches_any(patterns: &[String], text: &str) -> bool {
    let text = text.to_ascii_uppercase();
    let matches = |pattern: &str| wildcard_matches(&pattern.to_ascii_uppercase(), &text);
    let mut exceptions = patterns.iter().filter_map(|it| it.strip_prefix('!'));
    patterns.iter().any(|pattern| matches(pattern)) && !exceptions.any(matches)
}

/// Whether `text` matches `pattern`, in which only `*` is special.
pub(super) fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let mut escaped = glob::Pattern::escape(pattern).replace("[*]", "*");
    while escaped.contains("**") {
        escaped = escaped.replace("**", "*");
    }
    glob::Pattern::new(&escaped).is_ok_and(|pattern| pattern.matches(text))
}

/// The value of a variable, even if it is empty. Windows ignores the case of names.
pub(super) fn value_of<'v>(variables: &'v Variables, name: &str, os: Os) -> Option<&'v String> {
    let is_same = |key: &str| os == Os::Windows && key.eq_ignore_ascii_case(name);
    let in_other_case = || Some(variables.iter().find(|(key, _)| is_same(key))?.1);
    variables.get(name).or_else(in_other_case)
}

impl Expander<'_> {
    pub fn expand(&mut self, word: &str) -> String {
        let word = match word.strip_prefix('~') {
            Some(rest)
                if self.has(Form::Tilde) && (rest.is_empty() || rest.starts_with(['/', '\\'])) =>
            {
                Cow::Owned(format!("{}{rest}", self.host.home.display()))
            }
            _ => Cow::Borrowed(word),
        };
        if !word.contains(['$', '{']) {
            return word.into_owned();
        }
        REFERENCE
            .replace_all(&word, |found: &Captures| self.replace(&found[0]))
            .into_owned()
    }

    fn replace(&mut self, reference: &str) -> String {
        // OpenCode finds its `{env:NAME}` even behind a dollar sign, which then stays.
        if self.has(Form::BareEnvPrefix) && reference.starts_with("${env:") {
            return format!("${}", self.replace(&reference[1..]));
        }
        let inside = |open: &str| reference.strip_prefix(open)?.strip_suffix('}');
        if let Some((name, folder)) = self.plugin
            && inside("${") == Some(name)
        {
            return folder.display().to_string();
        }
        let variable = |name: &str| value_of(&self.variables, name, self.host.os).cloned();
        let value = if reference.starts_with("${{") {
            self.has(Form::Template).then_some(None)
        } else if let Some(name) = inside("${env:") {
            self.has(Form::EnvPrefix).then(|| variable(name.trim()))
        } else if let Some(name) = inside("${").filter(|_| self.has(Form::Editor)) {
            Some(self.editor_value(name))
        } else if let Some(name) = inside("${") {
            let (name, default) = name
                .split_once(":-")
                .map_or((name, None), |(name, default)| (name, Some(default)));
            self.has(Form::Braces)
                .then(|| variable(name).or(default.map(str::to_owned)))
        } else if let Some(name) = reference.strip_prefix('$') {
            self.has(Form::Dollar).then(|| variable(name))
        } else {
            self.has(Form::BareEnvPrefix)
                .then(|| inside("{env:").and_then(variable))
        };
        // The outer `None` is a form that the client takes as plain text.
        if value == Some(None) {
            self.unexpanded.push(reference.to_owned());
        }
        value.flatten().unwrap_or_else(|| reference.to_owned())
    }

    fn editor_value(&self, name: &str) -> Option<String> {
        let value = match name {
            "workspaceFolder" | "workspaceRoot" => self.workspace?.as_os_str(),
            "workspaceFolderBasename" => self.workspace?.file_name()?,
            "userHome" => self.host.home.as_os_str(),
            "pathSeparator" | "/" => MAIN_SEPARATOR_STR.as_ref(),
            _ => return None,
        };
        Some(value.to_string_lossy().into_owned())
    }

    fn has(&self, form: Form) -> bool {
        self.forms.contains(&form)
    }
}
