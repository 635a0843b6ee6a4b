//! Our hooks in the text of a client's file: finds them, adds them and takes them out.

use std::path::Path;

use serde_json::Value;

use super::command::HookCommand;
use crate::client::{Catalog, Hooks, ReadError, fill};
use crate::config::{Document, EditError, Syntax};

/// Opens the line of a plugin that holds its command, as a JSON list.
const COMMAND_LINE: &str = "const COMMAND: string[] = ";

#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(
        "its `hooks` are laid out in a way that cannot be edited safely; give each event a plain list"
    )]
    Layout,
    #[error(
        "a path in the hook's command would need quotes, on which the shells of Windows differ; use --portable"
    )]
    Unquotable,
    #[error("it was not written by Sunglasses; move it away and try again")]
    NotOurs,
    #[error("it is empty, which is not valid JSON; write `{{}}` in it and try again")]
    Empty,
}

/// One of our hooks in a file.
pub struct Found {
    pub command: HookCommand,
    pub event: String,
    /// The place of its entry in the event's list, and that entry.
    pub index: usize,
    pub entry: Value,
    /// Leads to all that is ours of the entry.
    path: Vec<String>,
}

/// A file of a client's that can hold hooks.
#[derive(Clone, Copy)]
pub struct HookFile<'a> {
    pub hooks: &'a Hooks,
    pub path: &'a Path,
}

impl HookFile<'_> {
    pub fn find(self, text: &str) -> Result<Vec<Found>, TextError> {
        if self.hooks.plugin.is_some() {
            let list = text
                .lines()
                .find_map(|line| line.strip_prefix(COMMAND_LINE)?.strip_suffix(';'));
            let words: Vec<String> = list
                .and_then(|list| serde_json::from_str(list).ok())
                .unwrap_or_default();
            let (event, index, entry, path) = Default::default();
            let found = HookCommand::from_words(&words).map(|command| Found {
                command,
                event,
                index,
                entry,
                path,
            });
            return Ok(Vec::from_iter(found));
        }
        let (hooks, mut found) = (hooks_in(self.path, text)?, Vec::new());
        for (event, list) in hooks.as_object().into_iter().flatten() {
            for (index, entry) in list.as_array().into_iter().flatten().enumerate() {
                let handlers = entry["hooks"]
                    .as_array()
                    .map_or(std::slice::from_ref(entry), Vec::as_slice);
                for (at, handler) in handlers.iter().enumerate() {
                    let words = handler["command"].as_str().and_then(shlex::split);
                    let Some(command) = words.and_then(|words| HookCommand::from_words(&words))
                    else {
                        continue;
                    };
                    let mut path = vec!["hooks".to_owned(), event.clone(), index.to_string()];
                    if handlers.len() > 1 {
                        path.extend(["hooks".to_owned(), at.to_string()]);
                    }
                    found.push(Found {
                        command,
                        event: event.clone(),
                        index,
                        entry: entry.clone(),
                        path,
                    });
                }
            }
        }
        Ok(found)
    }

    /// Whether `text` has `command` for every event, just as it would be added now, and no other of ours.
    pub fn has(self, text: &str, command: &HookCommand) -> Result<bool, TextError> {
        if let Some(plugin) = self.plugin(command) {
            return Ok(text.lines().eq(plugin.lines()));
        }
        let (found, entry) = (self.find(text)?, self.entry(command)?);
        let events = found.iter().map(|found| &found.event);
        Ok(events.eq(self.hooks.events.keys()) && found.iter().all(|found| found.entry == entry))
    }

    /// `text`, which has none of our hooks, with `command` after the user's own. `None` is a new file.
    pub fn add(self, text: Option<&str>, command: &HookCommand) -> Result<String, TextError> {
        if let Some(plugin) = self.plugin(command) {
            return text.map_or(Ok(plugin), |_| Err(TextError::NotOurs));
        }
        let is_blank =
            text.is_some_and(|text| text.trim_start_matches('\u{feff}').trim().is_empty());
        if is_blank && syntax_of(self.path) != Syntax::Toml {
            return Err(TextError::Empty);
        }
        let (mut text, entry) = (text.unwrap_or("{}\n").to_owned(), self.entry(command)?);
        for event in self.hooks.events.keys() {
            text = parse(self.path, &text)?.with_item(&["hooks", event], &entry)?;
        }
        Ok(text)
    }

    /// `text` without our hooks, and without the lists and maps that were not in the `original`.
    /// `None` if the file is ours and nothing is left of it.
    pub fn remove(self, text: &str, original: Option<&str>) -> Result<Option<String>, TextError> {
        if self.hooks.plugin.is_some() {
            return Ok(self.find(text)?.is_empty().then(|| text.to_owned()));
        }
        let original = original.and_then(|text| parse(self.path, text).ok());
        let original = original
            .map(|document| document.value())
            .unwrap_or_default();
        let mut text = text.to_owned();
        while let Some(found) = self.find(&text)?.pop() {
            text = remove_with_parents(self.path, &text, &found.path, &original)?;
        }
        let is_spent =
            self.hooks.is_own_file && text.split_whitespace().collect::<String>() == "{}";
        Ok((!is_spent).then_some(text))
    }

    /// What is added to each event's list.
    pub fn entry(self, command: &HookCommand) -> Result<Value, TextError> {
        let line = command.line().ok_or(TextError::Unquotable)?;
        Ok(fill(&self.hooks.entry, &[("{command}", &line.into())]))
    }

    fn plugin(self, command: &HookCommand) -> Option<String> {
        let template = Catalog::plugin(self.hooks.plugin.as_ref()?)?;
        let lines = template
            .lines()
            .map(|line| match line.starts_with(COMMAND_LINE) {
                true => format!("{COMMAND_LINE}{};\n", Value::from(command.words())),
                false => format!("{line}\n"),
            });
        Some(lines.collect())
    }
}

fn syntax_of(path: &Path) -> Syntax {
    Syntax::of_name(path).unwrap_or(Syntax::Json)
}

/// The file's `hooks`, for which little of a large file is kept in memory.
pub fn hooks_in(path: &Path, text: &str) -> Result<Value, ReadError> {
    let document = Document::parse_for(syntax_of(path), text, &[vec!["hooks".to_owned()]]);
    Ok(document.map_err(ReadError::parse(path))?.value()["hooks"].clone())
}

pub fn parse<'t>(path: &Path, text: &'t str) -> Result<Document<'t>, ReadError> {
    Document::whole(syntax_of(path), text).map_err(ReadError::parse(path))
}

/// Takes out what `steps` lead to, and then each parent that is empty and that `original` lacks.
pub fn remove_with_parents(
    path: &Path,
    text: &str,
    steps: &[String],
    original: &Value,
) -> Result<String, TextError> {
    let mut text = parse(path, text)?.without(steps)?;
    for parent in (1..steps.len()).rev().map(|depth| &steps[..depth]) {
        let (document, pointer) = (parse(path, &text)?, format!("/{}", parent.join("/")));
        let is_empty = |value: &Value| ["{}", "[]"].contains(&value.to_string().as_str());
        if document.value().pointer(&pointer).is_some_and(is_empty)
            && original.pointer(&pointer).is_none()
        {
            text = document.without(parent)?;
        }
    }
    Ok(text)
}

impl From<EditError> for TextError {
    fn from(_: EditError) -> TextError {
        TextError::Layout
    }
}
