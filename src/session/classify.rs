//! Works out what a client's request is for.

use crate::approval::ItemKind;
use crate::guard::{Reason, Refusal, Request, RequestKind};
use crate::receipt::Ending;
use crate::wire::{Field, Kind, Message, ParseError};

const MAX_TOOL_NAME: usize = 4096;

/// Describes a request or a notification of the client's.
pub fn client_request(message: &Message<'_>) -> Request {
    let kind = match message.method.as_str() {
        "tools/call" => RequestKind::Call,
        _ if message.kind == Kind::Notification => RequestKind::Other,
        "initialize" | "server/discover" => RequestKind::Handshake,
        "ping" => RequestKind::Ping,
        "subscriptions/listen" => RequestKind::Listen,
        "prompts/get" => RequestKind::GetPrompt,
        method => match ItemKind::LISTED
            .into_iter()
            .find(|kind| kind.method() == method)
        {
            Some(kind) => RequestKind::List {
                kind,
                is_first_page: !message.has(Field::Cursor),
            },
            None => RequestKind::Other,
        },
    };
    let mut request = Request::new(&message.method, kind);
    if kind == RequestKind::Call {
        request.tool = message.get(Field::Name);
    }
    let file = [Field::Path, Field::Uri].into_iter().find(|field| {
        message
            .json(*field)
            .is_some_and(|json| json.len() <= MAX_TOOL_NAME)
    });
    request.file = file.and_then(|field| message.get(field));
    request
}

/// Refuses a tool call, or a request for a prompt, that the server could read in another way than the checks do.
pub fn malformed_call(message: &Message<'_>, request: &Request) -> Option<Refusal> {
    let why = match &request.tool {
        _ if request.kind == RequestKind::GetPrompt && message.is_ambiguous_in(&[Field::Name]) => {
            let explanation = format!(
                "the request was not passed on because {}.",
                ParseError::LetterCase
            );
            return Some(Refusal::new(Reason::MalformedClient, explanation));
        }
        _ if request.kind != RequestKind::Call => return None,
        _ if message.kind == Kind::Notification => "it has no id".to_owned(),
        _ if message.is_ambiguous_in(&[Field::Name, Field::Arguments]) => {
            ParseError::LetterCase.to_string()
        }
        Some(tool) if tool.len() <= MAX_TOOL_NAME => return None,
        _ => "its name is not a short string".to_owned(),
    };
    let explanation = format!("the tool call was not passed on because {why}.");
    Some(Refusal::new(Reason::MalformedClient, explanation))
}

/// What a response says about how its call ended.
pub fn ending_of(response: &Message<'_>) -> Ending {
    match () {
        _ if !response.has(Field::Result) => Ending::Error(response.get(Field::ErrorCode)),
        _ if response.json(Field::IsError) == Some("true") => Ending::ToolError,
        _ if response.requires_input() => Ending::InputRequired,
        _ => Ending::Ok,
    }
}

/// The list that a server's notification says has changed.
pub fn changed_list(message: &Message<'_>) -> Option<ItemKind> {
    match message.method.strip_suffix("/list_changed")? {
        "notifications/tools" => Some(ItemKind::Tool),
        "notifications/prompts" => Some(ItemKind::Prompt),
        "notifications/resources" => Some(ItemKind::ResourceTemplate),
        _ => None,
    }
}
