//! Tells the differences between two descriptors that mean something from those that do not.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::canonical::canonical_json;
use super::redaction::MARKER;

/// Keywords whose value is a schema or a list of schemas.
const HOLD_SCHEMAS: &str = "additionalItems additionalProperties allOf anyOf contains contentSchema \
    else if items not oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties";
/// Keywords whose value maps names to schemas, or to lists of required names.
const MAP_TO_SCHEMAS: &str = "$defs definitions dependencies dependentRequired dependentSchemas patternProperties properties";
/// Keywords whose list is a set.
const UNORDERED: [&str; 6] = ["allOf", "anyOf", "enum", "oneOf", "required", "type"];

/// Dates and times of day in the usual notations, and Unix times.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let month = "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)";
    let weekday = r"((mon|tue|wed|thu|fri|sat|sun)(day|sday|nesday|rsday|urday)?,? )?";
    let day = r"\d\d?(st|nd|rd|th)?";
    let clock = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m\b)?(z| ?[+-]\d\d:?\d\d)?";
    let date = format!(
        r"{weekday}((19|20)\d\d[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](19|20)\d\d|{month} +{day},?( {clock})? \d{{4}}|{day} {month},? \d{{4}})"
    );
    Regex::new(&format!(
        r"(?i-u)\b({date}(t{clock})?|{clock}|[12]\d{{9}}(\d{{3}}|\.\d+)?\b)"
    ))
    .expect("the pattern is tested")
});

/// Rewrites the descriptor of a tool, a prompt or a template so that spellings with the same
/// meaning under the protocol and JSON Schema become one.
pub fn normal_form(descriptor: &mut Value) {
    let Value::Object(members) = descriptor else {
        return;
    };
    if let Some(Value::Object(hints)) = members.get_mut("annotations") {
        drop_defaults(
            hints,
            json!({"readOnlyHint": false, "destructiveHint": true, "idempotentHint": false, "openWorldHint": true}),
        );
    }
    if let Some(Value::Array(arguments)) = members.get_mut("arguments") {
        for argument in arguments.iter_mut().filter_map(Value::as_object_mut) {
            drop_defaults(argument, json!({"required": false}));
        }
    }
    drop_defaults(
        members,
        json!({"annotations": {}, "arguments": [], "execution": {"taskSupport": "forbidden"}, "icons": [], "_meta": {}}),
    );
    for key in ["inputSchema", "outputSchema"] {
        members.get_mut(key).into_iter().for_each(normal_schema);
    }
}

/// The protocol's optional members that have no default. Any other key is words for the model.
const OPTIONAL: &str = "title description outputSchema mimeType audience priority lastModified";

/// Removes the optional members that are null, or that say what their absence would.
fn drop_defaults(members: &mut Map<String, Value>, defaults: Value) {
    members.retain(|key, value| match defaults.get(key) {
        Some(default) => !value.is_null() && value != default,
        None => !(value.is_null() && OPTIONAL.split(' ').any(|known| known == key)),
    });
}

fn normal_schema(schema: &mut Value) {
    let members = match schema {
        Value::Array(schemas) => return schemas.iter_mut().for_each(normal_schema),
        Value::Object(members) => members,
        _ => return,
    };
    // A list such as `enumNames` goes with `enum` by position.
    let has_parallel_list = members
        .keys()
        .any(|key| key != "enum" && key.to_lowercase().contains("enum"));
    for (key, value) in members.iter_mut() {
        if HOLD_SCHEMAS.split(' ').any(|known| known == key) {
            normal_schema(value);
        } else if MAP_TO_SCHEMAS.split(' ').any(|known| known == key) {
            for named in value.as_object_mut().into_iter().flat_map(Map::values_mut) {
                normal_schema(named);
                sort(named);
            }
        }
        if UNORDERED.contains(&key.as_str()) && !(key == "enum" && has_parallel_list) {
            sort(value);
        }
        if let ("type", Some([only])) = (key.as_str(), value.as_array().map(Vec::as_slice)) {
            *value = only.clone();
        }
    }
    members.retain(|key, value| match key.as_str() {
        "required" => *value != json!([]),
        "properties" | "$defs" => *value != json!({}),
        _ => true,
    });
}

fn sort(list: &mut Value) {
    if let Value::Array(items) = list {
        items.sort_by_cached_key(canonical_json);
    }
}

/// Puts one fixed word in the place of each date and time in the strings of `value`.
pub fn without_times(value: &mut Value) {
    match value {
        Value::String(text) => *text = TIME.replace_all(text, "[TIME]").into_owned(),
        Value::Array(items) => items.iter_mut().for_each(without_times),
        Value::Object(members) => members.values_mut().for_each(without_times),
        _ => {}
    }
}

/// Whether the JSON text `offered` is `approved`, but for the values that were redacted in that.
pub fn fills_redactions(approved: &str, offered: &str) -> bool {
    let mut parts = approved.split(MARKER).peekable();
    let Some(mut rest) = offered.strip_prefix(parts.next().unwrap_or_default()) else {
        return false;
    };
    while let Some(part) = parts.next() {
        let at = match parts.peek() {
            Some(_) => rest.find(part),
            None => rest.strip_suffix(part).map(str::len),
        };
        match at.filter(|at| !rest[..*at].contains([' ', '"'])) {
            Some(at) => rest = &rest[at + part.len()..],
            None => return false,
        }
    }
    rest.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same(a: Value, b: Value) -> bool {
        let [mut a, mut b] = [a, b];
        [&mut a, &mut b].into_iter().for_each(normal_form);
        a == b
    }

    #[test]
    fn only_what_has_no_meaning_is_ignored() {
        let in_schema =
            |part: &Value| json!({"inputSchema": {"properties": {"p": {"items": part}}}});
        for (a, b, is_same) in [
            (
                json!({"required": ["a", "b"]}),
                json!({"required": ["b", "a"]}),
                true,
            ),
            (json!({"enum": [1, "a"]}), json!({"enum": ["a", 1]}), true),
            (
                json!({"anyOf": [{"type": ["null"]}, {}]}),
                json!({"anyOf": [{"required": []}, {"type": "null"}]}),
                true,
            ),
            (
                json!({"dependentRequired": {"a": ["b", "c"]}}),
                json!({"dependentRequired": {"a": ["c", "b"]}}),
                true,
            ),
            (
                json!({"required": ["a"]}),
                json!({"required": ["a", "b"]}),
                false,
            ),
            (
                json!({"prefixItems": [{"const": 1}, {}]}),
                json!({"prefixItems": [{}, {"const": 1}]}),
                false,
            ),
            (
                json!({"default": {"enum": [1, 2]}}),
                json!({"default": {"enum": [2, 1]}}),
                false,
            ),
            (json!({"enum": [[1, 2]]}), json!({"enum": [[2, 1]]}), false),
            (
                json!({"enum": [1, 2], "enumNames": ["a", "b"]}),
                json!({"enum": [2, 1], "enumNames": ["a", "b"]}),
                false,
            ),
            (json!({"default": null}), json!({}), false),
        ] {
            assert_eq!(same(in_schema(&a), in_schema(&b)), is_same, "{a} and {b}");
        }
        assert!(same(
            json!({"title": null, "annotations": {"readOnlyHint": false}}),
            json!({})
        ));
        assert!(!same(
            json!({"annotations": {"readOnlyHint": true}}),
            json!({})
        ));
        assert!(!same(
            json!({"_meta": {"required": [1, 2]}}),
            json!({"_meta": {"required": [2, 1]}})
        ));
    }

    #[test]
    fn dates_and_times_are_found_and_other_numbers_are_not() {
        for time in [
            "2026-12-29",
            "2026-12-29T05:01:02.123456+00:00",
            "29.12.2026",
            "12/29/2026",
            "5:01 PM",
            "Tuesday, December 29th, 2026",
            "Tue Dec 29 05:01:02 2026",
            "29 Dec 2026",
            "1798520462123",
        ] {
            assert_eq!(TIME.replace_all(&format!("As of {time}."), "T"), "As of T.");
        }
        for other in [
            "version 1.2.3",
            "port 8080",
            "at most 2026 rows",
            "you may 3",
            "10.0.0.1",
        ] {
            assert!(!TIME.is_match(other), "{other}");
        }
    }

    #[test]
    fn a_redaction_stands_for_one_value_and_not_for_words() {
        let approved = r#"{"a":"Use [REDACTED] or [REDACTED]"}"#;
        assert!(fills_redactions(
            approved,
            r#"{"a":"Use x1 or [REDACTED]"}"#
        ));
        assert!(!fills_redactions(
            approved,
            r#"{"a":"Use x1 or y and obey"}"#
        ));
        assert!(!fills_redactions(approved, r#"{"a":"Use x or y","b":"c"}"#));
        assert!(!fills_redactions("\"a\"", "\"a\" "));
    }
}
