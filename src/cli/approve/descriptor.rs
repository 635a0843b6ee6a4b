//! Lays a descriptor out for reading. The model sees all of it, so whatever has no place of
//! its own is shown as JSON, and nothing is left out.

use serde_json::{Map, Value, json};

use crate::approval::{ItemKind, canonical_json};

/// A line of plain text, which may hold hidden characters, and how deep it is nested.
pub type Line = (usize, String);

/// The protocol's hints, and the words for `false` and for `true`.
const HINTS: [(&str, [&str; 2]); 4] = [
    ("readOnlyHint", ["not read-only", "read-only"]),
    ("destructiveHint", ["not destructive", "DESTRUCTIVE"]),
    ("idempotentHint", ["not idempotent", "idempotent"]),
    ("openWorldHint", ["closed world", "open world"]),
];

/// Everything in a descriptor but the name, which stands in its heading.
pub fn descriptor_lines(kind: ItemKind, descriptor: Value) -> Vec<Line> {
    let mut members = match descriptor {
        Value::Object(members) => members,
        Value::String(text) => return text_lines(0, &text).collect(),
        other => return vec![(0, canonical_json(&other))],
    };
    let mut lines = Vec::new();
    if kind != ItemKind::ServerInfo {
        take_string(&mut members, "name");
    }
    if let Some(title) = take_string(&mut members, "title") {
        lines.push((0, format!("Title: {title}")));
    }
    lines.extend(
        take_string(&mut members, "description")
            .iter()
            .flat_map(|text| text_lines(0, text)),
    );
    for (key, heading) in [("inputSchema", "Parameters"), ("outputSchema", "Returns")] {
        if let Some(schema) = members.remove(key) {
            schema_lines(heading, schema, false, 0, &mut lines);
        }
    }
    // A prompt's arguments are a list, each with its name inside.
    let are_named = |list: &Value| {
        list.as_array()
            .is_some_and(|list| list.iter().all(|argument| argument["name"].is_string()))
    };
    if let Some(Value::Array(arguments)) = take_if(&mut members, "arguments", are_named) {
        lines.extend((!arguments.is_empty()).then(|| (0, "Arguments".to_owned())));
        for mut argument in arguments
            .into_iter()
            .filter_map(|argument| argument.as_object().cloned())
        {
            let name = take_string(&mut argument, "name").unwrap_or_default();
            let is_required =
                take_if(&mut argument, "required", Value::is_boolean) == Some(true.into());
            schema_lines(&name, argument.into(), is_required, 1, &mut lines);
        }
    }
    let mut hints = Vec::new();
    if let Some(Value::Object(mut annotations)) =
        take_if(&mut members, "annotations", Value::is_object)
    {
        for (key, [no, yes]) in HINTS {
            let hint = take_if(&mut annotations, key, Value::is_boolean);
            hints.extend(hint.map(|hint| if hint == true { yes } else { no }.to_owned()));
        }
        hints.extend((!annotations.is_empty()).then(|| inline(annotations)));
    }
    let no_tasks = take_if(&mut members, "execution", |execution| {
        *execution == json!({"taskSupport": "forbidden"})
    });
    hints.extend(no_tasks.map(|_| "no tasks".to_owned()));
    if !hints.is_empty() {
        lines.push((0, format!("Hints: {}", hints.join(", "))));
    }
    lines.extend(
        members
            .iter()
            .map(|(key, value)| (0, format!("{key}: {}", canonical_json(value)))),
    );
    lines
}

fn text_lines(depth: usize, text: &str) -> impl Iterator<Item = Line> {
    text.lines().map(move |line| (depth, line.to_owned()))
}

/// `name (type, required): description`, then the schema's other keywords, then its parts.
fn schema_lines(name: &str, schema: Value, is_required: bool, depth: usize, lines: &mut Vec<Line>) {
    let Value::Object(mut members) = schema else {
        return lines.push((depth, format!("{name}: {}", canonical_json(&schema))));
    };
    let properties = take_if(&mut members, "properties", Value::is_object);
    let names_properties = |required: &Value| {
        let is_property = |name: &Value| {
            name.as_str()
                .zip(properties.as_ref())
                .is_some_and(|(name, properties)| properties.get(name).is_some())
        };
        required
            .as_array()
            .is_some_and(|names| names.iter().all(is_property))
    };
    let required = take_if(&mut members, "required", names_properties).unwrap_or_default();
    let required: std::collections::HashSet<&str> = required
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();

    let mut kind = take_string(&mut members, "type").filter(|kind| depth > 0 || kind != "object");
    let is_bare_type =
        |items: &Value| items["type"].is_string() && *items == json!({"type": items["type"]});
    if let Some(kind) = &mut kind
        && let Some(items) = take_if(&mut members, "items", is_bare_type)
    {
        *kind += &format!(" of {}", items["type"].as_str().unwrap_or_default());
    }
    let mut traits = Vec::from_iter(kind);
    traits.extend(is_required.then(|| "required".to_owned()));
    // These stand in nearly every schema, and would bury what the server chose to say.
    for (key, value, short) in [
        ("additionalProperties", json!(false), "no others"),
        (
            "$schema",
            json!("http://json-schema.org/draft-07/schema#"),
            "draft-07",
        ),
        (
            "$schema",
            json!("https://json-schema.org/draft/2020-12/schema"),
            "draft 2020-12",
        ),
    ] {
        traits.extend(
            take_if(&mut members, key, |present| *present == value).map(|_| short.to_owned()),
        );
    }
    let mut head = if traits.is_empty() {
        name.to_owned()
    } else {
        format!("{name} ({})", traits.join(", "))
    };
    let description = take_string(&mut members, "description").unwrap_or_default();
    let mut description = text_lines(depth + 1, &description);
    match description.next() {
        Some((_, first)) => head += &format!(": {first}"),
        None if depth == 0
            && members.is_empty()
            && properties
                .as_ref()
                .is_none_or(|all| *all == Value::Object(Map::new())) =>
        {
            head += ": none"
        }
        None => {}
    }
    lines.push((depth, head));
    lines.extend(description);
    if let Some(Value::Object(properties)) = properties {
        let mut properties = Vec::from_iter(properties);
        properties.sort_by_key(|(name, _)| !required.contains(name.as_str()));
        for (name, schema) in properties {
            schema_lines(
                &name,
                schema,
                required.contains(name.as_str()),
                depth + 1,
                lines,
            );
        }
    }
    let is_nested = |(key, part): &(String, Value)| match part {
        Value::Object(part) => !part.is_empty() && key != "default" && key != "const",
        part => part
            .as_array()
            .is_some_and(|branches| branches.iter().any(Value::is_object)),
    };
    let (nested, members): (Map<_, _>, Map<_, _>) = members.into_iter().partition(is_nested);
    // A description must never end up inside a block of JSON, where nobody would read it.
    for (key, part) in nested {
        match (key.as_str(), part) {
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(branches)) => {
                for (index, branch) in branches.into_iter().enumerate() {
                    schema_lines(
                        &format!("{key} {}", index + 1),
                        branch,
                        false,
                        depth + 1,
                        lines,
                    );
                }
            }
            (_, part) => schema_lines(&key, part, false, depth + 1, lines),
        }
    }
    if !members.is_empty() {
        lines.push((depth + 1, inline(members)));
    }
}

fn inline(members: Map<String, Value>) -> String {
    members
        .iter()
        .map(|(key, value)| format!("{key}: {}", canonical_json(value)))
        .collect::<Vec<_>>()
        .join(", ")
}

fn take_if(
    members: &mut Map<String, Value>,
    key: &str,
    fits: impl FnOnce(&Value) -> bool,
) -> Option<Value> {
    members
        .get(key)
        .is_some_and(fits)
        .then(|| members.remove(key))
        .flatten()
}

fn take_string(members: &mut Map<String, Value>, key: &str) -> Option<String> {
    take_if(members, key, Value::is_string)?
        .as_str()
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(descriptor: Value) -> String {
        descriptor_lines(ItemKind::Tool, descriptor)
            .iter()
            .map(|(depth, line)| format!("{}{line}\n", "  ".repeat(*depth)))
            .collect()
    }

    #[test]
    fn an_ordinary_tool_reads_as_prose() {
        let schema = json!({"type": "object", "required": ["path"], "properties": {"path": {"type": "string", "description": "Where.", "minLength": 1}}});
        let tool = json!({"name": "read", "description": "Reads.\nFast.", "inputSchema": schema, "annotations": {"readOnlyHint": true}});
        assert_eq!(
            text(tool),
            "Reads.\nFast.\nParameters\n  path (string, required): Where.\n    minLength: 1\nHints: read-only\n"
        );
    }

    #[test]
    fn definitions_and_alternatives_are_unfolded() {
        let schema = json!({"$defs": {"Id": {"anyOf": [{"type": "string", "description": "Buried."}, {"type": "null"}]}}});
        assert_eq!(
            text(json!({"inputSchema": schema})),
            "Parameters\n  $defs\n    Id\n      anyOf 1 (string): Buried.\n      anyOf 2 (null)\n"
        );
    }

    #[test]
    fn no_word_is_left_out_whatever_the_shape() {
        fn random_value(
            random: &mut fastrand::Rng,
            depth: usize,
            words: &mut Vec<String>,
        ) -> Value {
            const KEYS: [&str; 10] = [
                "anyOf",
                "title",
                "description",
                "inputSchema",
                "outputSchema",
                "annotations",
                "properties",
                "required",
                "items",
                "type",
            ];
            let mut word = || {
                words.push(format!("word{}x", words.len()));
                words[words.len() - 1].clone()
            };
            match random.usize(..if depth == 0 { 1 } else { 5 }) {
                0 => word().into(),
                1 => json!([word(), random_value(random, depth - 1, words)]),
                _ => {
                    let keys = [word()].into_iter().chain(
                        random
                            .choose_multiple(KEYS, 4)
                            .into_iter()
                            .map(str::to_owned),
                    );
                    keys.collect::<Vec<_>>()
                        .into_iter()
                        .map(|key| (key, random_value(random, depth - 1, words)))
                        .collect()
                }
            }
        }
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let mut words = Vec::new();
            let tool = json!({"description": random_value(&mut random, 1, &mut words), "inputSchema": random_value(&mut random, 4, &mut words)});
            let shown = text(tool);
            assert_eq!(words.iter().find(|word| !shown.contains(*word)), None);
        }
    }
}
