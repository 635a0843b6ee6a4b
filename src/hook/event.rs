//! Reads a client's event, and the tool calls that it is about.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::client::{EventForm, Tools};
use crate::host::Host;
use crate::policy::{PolicyError, real_path};
use crate::proxy_args::DEFAULT_MAX_MESSAGE_SIZE;
use crate::scan::RuleError;
use crate::wire::repair_surrogates;

/// Why an event could not be judged. Whatever it is about is then denied.
#[derive(Debug, thiserror::Error)]
pub enum EventError {
    #[error("cannot read the event: {0}")]
    Io(#[from] io::Error),
    #[error("the event is larger than {} MiB; ask for less output", DEFAULT_MAX_MESSAGE_SIZE >> 20)]
    TooLarge,
    #[error("the event is not JSON that can be checked: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("the event has no `{0}`; a newer Sunglasses may know this version of the client")]
    Lacks(String),
    #[error("no event is called {0:?}; take this hook off that event")]
    UnknownEvent(String),
    #[error("no client with hooks is called {0:?}; `sunglasses clients` lists the ids")]
    UnknownClient(String),
    #[error(transparent)]
    Rules(#[from] RuleError),
    #[error(transparent)]
    Policy(#[from] PolicyError),
}

/// One use of a tool.
pub struct ToolUse<'e> {
    pub name: &'e str,
    pub kind: ToolKind,
    pub input: &'e Value,
    /// The event, or its part that is about this call.
    pub members: &'e Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ToolKind {
    Shell,
    Read,
    Write,
    Search,
    /// Any other tool, whose arguments may leave the machine.
    Other,
}

pub fn read_event(input: impl Read) -> Result<Value, EventError> {
    let mut bytes = Vec::new();
    input
        .take(DEFAULT_MAX_MESSAGE_SIZE as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > DEFAULT_MAX_MESSAGE_SIZE {
        return Err(EventError::TooLarge);
    }
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    // A client that cuts long output short can leave half a character.
    let repaired = repair_surrogates(json);
    Ok(serde_json::from_slice(repaired.as_deref().unwrap_or(json))?)
}

pub fn text_of<'e>(event: &'e Value, member: &str) -> Result<&'e str, EventError> {
    event[member]
        .as_str()
        .ok_or_else(|| EventError::Lacks(member.to_owned()))
}

impl<'e> ToolUse<'e> {
    pub fn new(
        members: &'e Value,
        form: &'e EventForm,
        tools: &Tools,
    ) -> Result<ToolUse<'e>, EventError> {
        let name = form
            .tool
            .as_deref()
            .map_or_else(|| text_of(members, "tool_name"), Ok)?;
        let kinds = [
            (&tools.shell, ToolKind::Shell),
            (&tools.read, ToolKind::Read),
            (&tools.write, ToolKind::Write),
            (&tools.search, ToolKind::Search),
        ];
        let kind = kinds
            .into_iter()
            .find(|(names, _)| names.iter().any(|known| known == name));
        Ok(ToolUse {
            name,
            kind: kind.map_or(ToolKind::Other, |(_, kind)| kind),
            input: &members["tool_input"],
            members,
        })
    }

    pub fn output(&self, form: &EventForm) -> Result<&'e Value, EventError> {
        let found = form
            .output
            .iter()
            .find_map(|member| self.members.get(member));
        found.ok_or_else(|| EventError::Lacks(form.output.join("` or `")))
    }
}

/// Where a path that the model wrote leads, with every link followed.
pub fn resolve(written: &str, host: &Host) -> PathBuf {
    let from_url = url::Url::parse(written)
        .ok()
        .filter(|url| url.scheme() == "file")
        .and_then(|url| url.to_file_path().ok());
    let path = from_url.as_deref().unwrap_or(Path::new(written));
    let path = path
        .strip_prefix("~")
        .map_or_else(|_| host.cwd.join(path), |rest| host.home.join(rest));
    real_path(&path).unwrap_or(path)
}
