//! What the bridge needs to know of a message in order to route it. `wire` does the reading.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytes::Bytes;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::wire::{Field, Id, Kind, Message, PartialEnvelope, Reader};

pub const CANCELLED: &str = "notifications/cancelled";

/// A message on its way to the server.
#[derive(Clone, Default)]
pub struct Outgoing {
    pub body: Bytes,
    /// Present in a request.
    pub id: Option<RequestId>,
    /// Empty in a response.
    pub method: String,
    /// The protocol version in its `_meta`, which every request has from 2026-07-28 on.
    pub version: Option<String>,
    /// The name, URI or task id that the method is about.
    pub subject: Option<String>,
}

#[derive(Clone)]
pub struct RequestId {
    pub value: Id,
    /// The JSON text, which an error response repeats.
    pub spelled: String,
}

/// Whom a message from the server is for.
#[derive(Debug, PartialEq)]
pub enum Recipient {
    /// It is the response to this request.
    Request(Id),
    /// It is a request or a notification.
    Client,
}

/// What is kept of a notification or a response for which there is no room.
pub enum Outline {
    Response(RequestId),
    /// It cancels this request.
    Cancellation(Id),
    Other,
}

impl Outgoing {
    pub fn new(body: Bytes) -> Outgoing {
        let fields = match read(&body) {
            Some(message) => Outgoing::fields_of(&message),
            // Under `--observe` the session passes on messages that it cannot read.
            None => {
                let partial = PartialEnvelope::of(&body);
                let id = partial.id().filter(|_| !partial.is_response());
                Outgoing {
                    id: id.map(|(spelled, value)| RequestId::new(value, spelled)),
                    method: partial.method().unwrap_or_default().to_owned(),
                    ..Outgoing::default()
                }
            }
        };
        Outgoing { body, ..fields }
    }

    fn fields_of(message: &Message<'_>) -> Outgoing {
        let method = message.method.as_str();
        let subject = match method {
            "tools/call" | "prompts/get" => Some(Field::Name),
            "resources/read" | "resources/subscribe" | "resources/unsubscribe" => Some(Field::Uri),
            "tasks/get" | "tasks/update" | "tasks/cancel" => Some(Field::TaskId),
            _ => None,
        };
        Outgoing {
            body: Bytes::new(),
            id: match &message.kind {
                Kind::Request(id) => Some(RequestId::new(id.clone(), message.spelled_id())),
                _ => None,
            },
            method: method.to_owned(),
            version: message
                .get(Field::Version)
                .filter(|_| method != "initialize"),
            subject: subject.and_then(|field| message.get(field)),
        }
    }

    /// A message of the bridge's own. `method` and `id` need no escaping.
    pub fn own(id: Option<&str>, method: &str, params: &str) -> Outgoing {
        let id = id.map(|id| format!(r#""id":"{id}","#)).unwrap_or_default();
        let body = format!(r#"{{"jsonrpc":"2.0",{id}"method":"{method}","params":{params}}}"#);
        Outgoing::new(body.into())
    }

    pub fn outline(&self) -> Outline {
        let outline = read(&self.body).and_then(|message| match &message.kind {
            Kind::Response(id) => Some(Outline::Response(RequestId::new(
                id.clone(),
                message.spelled_id(),
            ))),
            _ if self.method == CANCELLED => message.cancelled_id().map(Outline::Cancellation),
            _ => None,
        });
        outline.unwrap_or(Outline::Other)
    }

    /// The JSON text of `params`.
    pub fn params(&self) -> String {
        field(&self.body, Field::Params).unwrap_or_else(|| "{}".to_owned())
    }

    /// Whether sending it twice does no more than sending it once.
    pub fn is_repeatable(&self) -> bool {
        self.method.ends_with("/list")
            || matches!(&*self.method, "initialize" | "server/discover" | "ping")
    }
}

impl RequestId {
    fn new(value: Id, spelled: &[u8]) -> RequestId {
        let spelled = String::from_utf8_lossy(spelled).into_owned();
        RequestId { value, spelled }
    }

    /// The response to this request that carries `error`, which is JSON.
    pub fn error_response(&self, error: &str) -> Vec<u8> {
        let id = &self.spelled;
        format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#).into_bytes()
    }
}

impl Recipient {
    /// The recipient of `json`, which is valid JSON on one line. A message that the session will
    /// refuse has one too, because the refusal is its request's answer.
    pub fn of(json: &[u8]) -> Option<Recipient> {
        // The session reads all of a large message, so here its two ends are enough.
        let ends = (head(json).zip(tail(json)))
            .filter(|(head, tail)| head.len() + tail.len() + Id::MAX_LENGTH < json.len())
            .map(|(head, tail)| [head, tail].concat());
        match read(ends.as_deref().unwrap_or(json)).map(|message| message.kind) {
            Some(Kind::Response(id)) => Some(Recipient::Request(id)),
            Some(_) => Some(Recipient::Client),
            None if json.trim_ascii_start().starts_with(b"{") => {
                let partial = PartialEnvelope::of(json);
                match partial.method() {
                    None | Some("") => partial.id().map(|(_, id)| Recipient::Request(id)),
                    Some(_) => Some(Recipient::Client),
                }
            }
            None => None,
        }
    }
}

/// The id of the response that begins with `start`, if it comes before the result.
pub fn id_at_start(start: &[u8]) -> Option<Id> {
    response_id(&[head(start)?, b"}}"].concat())
}

/// The id of the response that ends with `end`, if it comes after the result.
pub fn id_at_end(end: &[u8]) -> Option<Id> {
    response_id(&[br#"{"result":{"#, tail(end)?].concat())
}

fn response_id(json: &[u8]) -> Option<Id> {
    match read(json)?.kind {
        Kind::Response(id) => Some(id),
        _ => None,
    }
}

/// A message up to the brace that opens its first inner object.
fn head(json: &[u8]) -> Option<&[u8]> {
    Some(&json[..=memchr::memchr_iter(b'{', json).nth(1)?])
}

/// A message from the brace that closes its last inner object.
fn tail(json: &[u8]) -> Option<&[u8]> {
    Some(&json[memchr::memrchr_iter(b'}', json).nth(1)?..])
}

pub fn read(json: &[u8]) -> Option<Message<'_>> {
    Reader::default().read(Cow::Borrowed(json), None).ok()
}

/// The JSON text of a member of `message` that is there and is not `null`.
pub fn field(message: &[u8], field: Field) -> Option<String> {
    read(message)?.json(field).map(str::to_owned)
}

pub fn error_code(response: &[u8]) -> Option<i64> {
    read(response)?.get(Field::ErrorCode)
}

/// The members of a JSON object, each as it was written. Any other value has none.
pub fn members(json: &[u8]) -> BTreeMap<String, &RawValue> {
    serde_json::from_slice(json).unwrap_or_default()
}

/// The JSON text at `path` in nested objects, for the places that [`Field`] does not name.
pub fn member<'a>(json: &'a [u8], path: &[impl AsRef<str>]) -> Option<&'a [u8]> {
    path.iter().try_fold(json, |json, key| {
        Some(members(json).remove(key.as_ref())?.get().as_bytes())
    })
}

pub fn is_json(text: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(text).is_ok()
}

/// Puts valid JSON on one line. It can hold a raw CR or LF only between tokens.
pub fn one_line(mut json: Vec<u8>) -> Vec<u8> {
    if memchr::memchr2(b'\r', b'\n', &json).is_some() {
        json.retain(|byte| !matches!(byte, b'\r' | b'\n'));
    }
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_finds_its_request_whatever_its_size_and_the_order_of_its_members() {
        for length in [1, 5000] {
            let inner = format!(r#"{{"id":1,"text":"{}{{}}"}}"#, "x".repeat(length));
            let recipient = |json: &str| Recipient::of(json.replace("INNER", &inner).as_bytes());
            for json in [
                r#"{"jsonrpc":"2.0","id":7,"result":INNER}"#,
                r#"{"result":INNER,"jsonrpc":"2.0","id":7.0}"#,
                r#"{"result":INNER,"id":7,"extra":{}}"#,
                r#"{"id":7,"method":null,"error":[INNER]}"#,
                r#"{"id":7,"result":{"twice":1,"twice":INNER}}"#,
            ] {
                let seven = Recipient::Request(Id::Integer(7));
                assert_eq!(recipient(json), Some(seven), "{json}");
            }
            let braces = Recipient::Request(Id::Text("{a}".into()));
            assert_eq!(recipient(r#"{"id":"{a}","result":INNER}"#), Some(braces));
            let request = r#"{"id":7,"params":INNER,"method":"roots/list"}"#;
            assert_eq!(recipient(request), Some(Recipient::Client));
            assert_eq!(recipient(r#"{"id":null,"error":INNER}"#), None);
        }
    }

    #[test]
    fn an_id_is_read_from_either_end_but_not_from_inside() {
        let seven = Some(Id::Integer(7));
        assert_eq!(id_at_start(br#"{"jsonrpc":"2.0","id":7,"result":{"#), seven);
        assert_eq!(id_at_end(br#"xx"},"jsonrpc":"2.0","id":7}"#), seven);
        assert_eq!(id_at_start(br#"{"result":{"id":7,"result":"#), None);
        assert_eq!(id_at_start(br#"{"id":7,"method":"x","params":{"#), None);
        assert_eq!(id_at_end(br#"xx","id":7}}"#), None);
    }

    #[test]
    fn half_a_surrogate_pair_does_not_hide_the_name_of_a_tool() {
        let call = r#"{"id":1,"method":"tools/call","params":{"name":"t","arguments":{"\ud83d":"\ud83d"}}}"#;
        assert_eq!(Outgoing::new(call.into()).subject.as_deref(), Some("t"));
    }
}
