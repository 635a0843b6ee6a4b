//! Reads a JSON Schema as a tree of parameters. Its scaffolding is dropped, and every word that the
//! server chose is kept.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::approval::canonical_json;

/// Text of fewer bytes is repeated, because saying where it stood would take as much room.
pub const WORTH_NAMING: usize = 40;

const DIALECTS: [&str; 2] = [
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2020-12/schema",
];

/// A parameter, or another part of a schema that has a name.
#[derive(Debug, Default)]
pub struct Part {
    pub name: String,
    pub is_required: bool,
    /// The type or the allowed values, in words.
    pub kind: String,
    /// The other keywords, such as `default 3`.
    pub traits: Vec<String>,
    pub description: String,
    pub parts: Vec<Part>,
}

impl Part {
    pub fn of(name: &str, schema: Value) -> Part {
        let mut part = Part {
            name: name.to_owned(),
            ..Part::default()
        };
        let Value::Object(mut members) = schema else {
            part.traits.push(canonical_json(&schema));
            return part;
        };
        members.retain(|key, value| !is_scaffolding(key, value, name));
        part.description = take_string(&mut members, "description").unwrap_or_default();
        part.kind = take_kind(&mut members);
        part.parts = take_properties(&mut members);
        for (key, value) in members {
            part.add(&key, value);
        }
        part
    }

    /// The kind and the traits. Most parameters are strings, so that goes without saying.
    pub fn details(&self) -> Vec<&str> {
        let is_plain = self.kind == "string" || (self.kind == "object" && !self.parts.is_empty());
        let kind = Some(self.kind.as_str()).filter(|kind| !is_plain && !kind.is_empty());
        let traits = self.traits.iter().map(String::as_str);
        kind.into_iter().chain(traits).collect()
    }

    /// A text that two parts share if they say the same. A part that says too little has none.
    pub fn passage(&self) -> Option<String> {
        let said = (
            &self.name,
            &self.kind,
            &self.traits,
            &self.description,
            &self.parts,
        );
        (self.weight() >= WORTH_NAMING).then(|| format!("{said:?}"))
    }

    /// About how many bytes it takes to show. Any description is worth not reading twice.
    fn weight(&self) -> usize {
        let described = if self.description.is_empty() {
            0
        } else {
            WORTH_NAMING
        };
        let parts: usize = self.parts.iter().map(Part::weight).sum();
        described + self.name.len() + self.details().concat().len() + parts
    }

    fn add(&mut self, key: &str, value: Value) {
        match (key, value) {
            ("items", items @ Value::Object(_)) => self.add_items(Part::of("each item", items)),
            ("additionalProperties", values) => self.parts.push(Part::of("each value", values)),
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(branches)) => {
                self.add_branches(key, branches)
            }
            ("default" | "const" | "minimum" | "maximum", value) => {
                let key = key.trim_end_matches("imum");
                self.traits
                    .push(format!("{key} {}", canonical_json(&value)));
            }
            // A description must never end up inside a block of JSON, where nobody would read it.
            (_, Value::Object(nested)) if !nested.is_empty() => {
                self.parts.push(Part::of(key, nested.into()))
            }
            (_, value) => (self.traits).push(format!("{key}: {}", canonical_json(&value))),
        }
    }

    fn add_items(&mut self, items: Part) {
        if self.kind != "array" || !items.description.is_empty() {
            return self.parts.push(items);
        }
        self.kind = match items.shape().as_str() {
            "" | "object" => "list".to_owned(),
            shape => format!("list of {shape}"),
        };
        self.parts.extend(items.parts);
    }

    fn add_branches(&mut self, key: &str, branches: Vec<Value>) {
        let is_choice = matches!(key, "anyOf" | "oneOf");
        let name = if is_choice { "option" } else { key };
        let branches = (branches.into_iter().zip(1..))
            .map(|(branch, number)| Part::of(&format!("{name} {number}"), branch));
        let branches = Vec::from_iter(branches);
        let is_bare = |branch: &Part| {
            branch.description.is_empty() && branch.parts.is_empty() && !branch.shape().is_empty()
        };
        if is_choice && self.kind.is_empty() && branches.iter().all(is_bare) {
            self.kind = Vec::from_iter(branches.iter().map(Part::shape)).join(" or ");
        } else {
            self.parts.extend(branches);
        }
    }

    fn shape(&self) -> String {
        match self.traits.join(", ") {
            traits if traits.is_empty() => self.kind.clone(),
            traits if self.kind.is_empty() => traits,
            traits => format!("{} ({traits})", self.kind),
        }
    }
}

/// Whether a keyword is one that schema libraries write by themselves, with no word of the server's.
fn is_scaffolding(key: &str, value: &Value, name: &str) -> bool {
    match (key, value) {
        ("$schema", Value::String(dialect)) => DIALECTS.contains(&dialect.as_str()),
        ("additionalProperties", _) => value.is_boolean() || *value == json!({}),
        ("propertyNames", _) => *value == json!({"type": "string"}),
        ("default", Value::Null) => true,
        ("title", Value::String(title)) => respells(title, name),
        _ => false,
    }
}

/// Whether `title` only spells `name` another way, as "Repo Path" does `repo_path`.
pub fn respells(title: &str, name: &str) -> bool {
    let letters = |text: &str| text.replace([' ', '_', '-'], "").to_ascii_lowercase();
    letters(title) == letters(name)
}

fn take_kind(members: &mut Map<String, Value>) -> String {
    let is_word = |text: &str| {
        !text.is_empty() && (text.chars()).all(|c| c.is_alphanumeric() || "_-./".contains(c))
    };
    let spell = |value: &Value| match value {
        Value::String(text) if is_word(text) => text.clone(),
        other => canonical_json(other),
    };
    let kind = match members.remove("type") {
        Some(Value::Array(kinds)) => Vec::from_iter(kinds.iter().map(spell)).join(" or "),
        kind => kind.as_ref().map(spell).unwrap_or_default(),
    };
    let Some(Value::Array(values)) = take_if(members, "enum", Value::is_array) else {
        return kind;
    };
    let values = match &values[..] {
        [only] => canonical_json(only),
        values => Vec::from_iter(values.iter().map(spell)).join(" | "),
    };
    match kind.as_str() {
        "" | "string" => values,
        kind => format!("{kind} {values}"),
    }
}

/// The required ones come first.
fn take_properties(members: &mut Map<String, Value>) -> Vec<Part> {
    let properties = match take_if(members, "properties", Value::is_object) {
        Some(Value::Object(properties)) => properties,
        _ => Map::new(),
    };
    let is_property = |name: &Value| name.as_str().is_some_and(|it| properties.contains_key(it));
    let names_properties =
        |required: &Value| (required.as_array()).is_some_and(|all| all.iter().all(is_property));
    let required = take_if(members, "required", names_properties).unwrap_or_default();
    let required = required.as_array().into_iter().flatten();
    let required: HashSet<&str> = required.filter_map(Value::as_str).collect();
    let mut parts = Vec::from_iter(properties.into_iter().map(|(name, schema)| Part {
        is_required: required.contains(name.as_str()),
        ..Part::of(&name, schema)
    }));
    parts.sort_by_key(|part| !part.is_required);
    parts
}

pub fn take_if(
    members: &mut Map<String, Value>,
    key: &str,
    fits: impl FnOnce(&Value) -> bool,
) -> Option<Value> {
    let is_fitting = members.get(key).is_some_and(fits);
    is_fitting.then(|| members.remove(key)).flatten()
}

pub fn take_string(members: &mut Map<String, Value>, key: &str) -> Option<String> {
    take_if(members, key, Value::is_string)?
        .as_str()
        .map(str::to_owned)
}
