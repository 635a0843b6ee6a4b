//! The binary form of OTLP's messages for logs. Only the few fields that receipts use are known.

use serde_json::Value;

/// How a field is encoded.
#[derive(Clone, Copy)]
enum Type {
    Text,
    Integer,
    Fixed64,
    Message(Fields),
    /// An `AnyValue`, which can contain itself.
    Any,
}
use Type::{Any, Fixed64, Integer, Message, Text};

/// Each field's name in the JSON form, its number and its type.
type Fields = &'static [(&'static str, u64, Type)];

const REQUEST: Fields = &[("resourceLogs", 1, Message(RESOURCE_LOGS))];
const RESOURCE_LOGS: Fields = &[
    ("resource", 1, Message(&[("attributes", 1, KEY_VALUE)])),
    ("scopeLogs", 2, Message(SCOPE_LOGS)),
];
const SCOPE_LOGS: Fields = &[
    (
        "scope",
        1,
        Message(&[("name", 1, Text), ("version", 2, Text)]),
    ),
    ("logRecords", 2, Message(LOG_RECORD)),
];
const LOG_RECORD: Fields = &[
    ("timeUnixNano", 1, Fixed64),
    ("severityNumber", 2, Integer),
    ("severityText", 3, Text),
    ("body", 5, Any),
    ("attributes", 6, KEY_VALUE),
    ("observedTimeUnixNano", 11, Fixed64),
    ("eventName", 12, Text),
];
const KEY_VALUE: Type = Message(&[("key", 1, Text), ("value", 2, Any)]);
const ANY_VALUE: Fields = &[
    ("stringValue", 1, Text),
    ("intValue", 3, Integer),
    ("arrayValue", 5, Message(&[("values", 1, Any)])),
];

/// The wire types.
const VARINT: u64 = 0;
const I64: u64 = 1;
const LENGTH: u64 = 2;

/// Encodes an `ExportLogsServiceRequest` that is given in its JSON form.
pub fn encode_request(request: &Value) -> Vec<u8> {
    encode(request, REQUEST)
}

/// How many records an `ExportLogsServiceResponse` says were rejected. `None` if it is no such
/// response. The count is field 1 of the message in field 1, and encoders put it first.
pub fn rejected_records(mut response: &[u8]) -> Option<u64> {
    if response.is_empty() {
        return Some(0);
    }
    take_varint(&mut response).filter(|tag| *tag == 1 << 3 | LENGTH)?;
    take_varint(&mut response)?;
    match take_varint(&mut response) == Some(1 << 3 | VARINT) {
        true => take_varint(&mut response),
        false => Some(0),
    }
}

/// The JSON form has a 64-bit integer as a string.
pub fn integer(value: &Value) -> u64 {
    let parsed = || value.as_str()?.parse::<i128>().ok();
    value.as_u64().or(parsed().map(|it| it as u64)).unwrap_or(0)
}

fn encode(message: &Value, fields: Fields) -> Vec<u8> {
    let mut out = Vec::new();
    for &(name, number, kind) in fields {
        let values = match &message[name] {
            Value::Null => &[],
            Value::Array(repeated) => &repeated[..],
            single => std::slice::from_ref(single),
        };
        for value in values {
            let mut delimited = |bytes: &[u8]| {
                push_varints(&mut out, [number << 3 | LENGTH, bytes.len() as u64]);
                out.extend_from_slice(bytes);
            };
            match kind {
                Text => delimited(value.as_str().unwrap_or_default().as_bytes()),
                Message(inner) => delimited(&encode(value, inner)),
                Any => delimited(&encode(value, ANY_VALUE)),
                Integer => push_varints(&mut out, [number << 3 | VARINT, integer(value)]),
                Fixed64 => {
                    push_varints(&mut out, [number << 3 | I64]);
                    out.extend(integer(value).to_le_bytes());
                }
            }
        }
    }
    out
}

fn push_varints(out: &mut Vec<u8>, numbers: impl IntoIterator<Item = u64>) {
    for mut number in numbers {
        while number >= 0x80 {
            out.push(number as u8 | 0x80);
            number >>= 7;
        }
        out.push(number as u8);
    }
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = 1 + bytes.iter().take(10).position(|byte| *byte < 0x80)?;
    let digits = bytes.split_off(..length)?.iter().rev();
    Some(digits.fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}
