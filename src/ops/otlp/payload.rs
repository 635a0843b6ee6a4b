//! Turns receipts into an `ExportLogsServiceRequest`, in OTLP's JSON form.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::receipt::Row;

/// The fields that have a name in OpenTelemetry's conventions. The others get `sunglasses.` in front.
const STANDARD_NAMES: [(&str, &str); 6] = [
    ("method", "mcp.method.name"),
    ("error_code", "rpc.response.status_code"),
    ("conversation", "gen_ai.conversation.id"),
    ("host", "host.name"),
    ("user", "user.name"),
    ("hash", "log.record.uid"),
];

pub fn request(rows: &[Row], resource: &BTreeMap<String, String>, now_ms: u64) -> Value {
    let resource = resource
        .iter()
        .map(|(key, text)| (key.clone(), json!(text)));
    let records = Vec::from_iter(rows.iter().map(|row| record(row, now_ms)));
    json!({"resourceLogs": [{
        "resource": {"attributes": attributes(resource)},
        "scopeLogs": [{
            "scope": {"name": "sunglasses", "version": env!("CARGO_PKG_VERSION")},
            "logRecords": records,
        }],
    }]})
}

fn record(row: &Row, now_ms: u64) -> Value {
    let mut fields: Map<String, Value> = serde_json::from_str(&row.json()).unwrap_or_default();
    fields.retain(|name, _| !["time", "seq", "signature"].contains(&name.as_str()));
    if let Some(code) = fields.get_mut("error_code") {
        *code = code.to_string().into();
    }
    let text = |name: &str| fields.get(name).and_then(Value::as_str).map(str::to_owned);
    let kind = text("kind").unwrap_or_default();
    let is_call = kind == "call" || kind == "result";
    let method = text("method").or(is_call.then(|| "tools/call".to_owned()));
    let error_type = match row.ending.as_deref() {
        None | Some("ok" | "input_required") => None,
        Some("denied") => text("reason_code"),
        Some(ending) => text("error_code").or(Some(ending.to_owned())),
    };
    let (severity_number, severity) = match row.is_denied() || error_type.is_some() {
        true => (13, "WARN"),
        false => (9, "INFO"),
    };
    let subject = method.as_deref().unwrap_or(&kind);
    let body = format!("{subject} {}", row.tool);
    let tool_attribute = match subject.split('/').next() {
        Some("tools") => "gen_ai.tool.name",
        Some("prompts") => "gen_ai.prompt.name",
        _ => "sunglasses.tool",
    };

    fields.extend(method.map(|method| ("method".to_owned(), method.into())));
    let named = fields.into_iter().map(|(field, value)| {
        let name = match STANDARD_NAMES.iter().find(|(own, _)| *own == field) {
            Some((_, standard)) => (*standard).to_owned(),
            None if field == "tool" => tool_attribute.to_owned(),
            None => format!("sunglasses.{field}"),
        };
        (name, value)
    });
    let derived = [
        (
            "gen_ai.operation.name",
            json!(is_call.then_some("execute_tool")),
        ),
        ("error.type", json!(error_type)),
    ];
    let derived = derived.map(|(name, value)| (name.to_owned(), value));
    let nanoseconds = |ms: u64| ms.saturating_mul(1_000_000).to_string();
    json!({
        "timeUnixNano": nanoseconds(row.time.as_millisecond().try_into().unwrap_or(0)),
        "observedTimeUnixNano": nanoseconds(now_ms),
        "severityNumber": severity_number,
        "severityText": severity,
        "eventName": format!("sunglasses.{kind}"),
        "body": {"stringValue": body.trim_end()},
        "attributes": attributes(named.chain(derived)),
    })
}

fn attributes(pairs: impl Iterator<Item = (String, Value)>) -> Vec<Value> {
    let pairs = pairs.filter_map(|(key, value)| Some(json!({"key": key, "value": any(&value)?})));
    pairs.collect()
}

/// A row's field as an `AnyValue`. An absent value or an empty list is left out.
fn any(value: &Value) -> Option<Value> {
    Some(match value {
        Value::String(text) => json!({"stringValue": text}),
        Value::Number(number) => json!({"intValue": number.as_i64()?.to_string()}),
        Value::Array(items) if !items.is_empty() => {
            json!({"arrayValue": {"values": Vec::from_iter(items.iter().filter_map(any))}})
        }
        _ => return None,
    })
}
