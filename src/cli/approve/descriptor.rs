//! Lays a descriptor out for reading. The model sees all of it, so no word is left out, but a
//! passage that the person has read before is only named.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::schema::{Part, WORTH_NAMING, respells, take_if, take_string};
use crate::approval::{Item, ItemKind, canonical_json};
use crate::cli::output::HEADING;
use crate::text::visible;

/// The parts of a parameter stand beside it, in braces, if they take no more bytes than this.
const LONGEST_INLINE: usize = 300;

pub const SEPARATOR: &str = " · ";

/// The protocol's hints, each with the word for it.
const HINTS: [(&str, &str); 4] = [
    ("readOnlyHint", "read-only"),
    ("destructiveHint", "destructive"),
    ("idempotentHint", "idempotent"),
    ("openWorldHint", "open-world"),
];

/// A line that is fit to print: its hidden characters are spelled out, and its names are bold.
pub struct Line {
    pub depth: usize,
    pub text: String,
    /// Whether it may run on into a paragraph with its neighbours at the same depth.
    pub can_join: bool,
}

/// Takes a passage and the name of the parameter that it describes, if any. Returns where the
/// passage has been read before, such as "in read_file"; otherwise it is being read now.
pub type Recall<'a> = dyn FnMut(&str, &str) -> Option<String> + 'a;

/// Everything in a descriptor but the name, which stands in its heading.
#[derive(Default)]
pub struct Descriptor {
    titles: Vec<String>,
    description: String,
    parts: Vec<Part>,
    pub hints: Vec<(&'static str, bool)>,
}

impl Descriptor {
    pub fn of(item: &Item) -> Descriptor {
        let mut descriptor = Descriptor::default();
        match item.descriptor() {
            Value::Object(members) => descriptor.read(item, members),
            Value::String(text) => descriptor.description = text,
            other => descriptor.description = canonical_json(&other),
        }
        descriptor
    }

    pub fn lines(&self, recall: &mut Recall<'_>) -> Vec<Line> {
        let mut text = described(&self.description, "", recall);
        for title in &self.titles {
            text = format!("{} (Title: {title})", text.trim_end());
        }
        let mut lines = Vec::from_iter(prose(0, text.trim_start_matches(' ')));
        part_lines(&self.parts, 1, recall, &mut lines);
        lines
    }

    /// All that it says, with nothing only named, for a comparison with another.
    pub fn whole_text(&self) -> Vec<String> {
        let lines = self.lines(&mut |_, _| None).into_iter();
        let hints = (self.hints.iter()).map(|(hint, value)| format!("{hint}: {value}"));
        let plain = |line: Line| anstream::adapter::strip_str(&line.text).to_string();
        lines.map(plain).chain(hints).collect()
    }

    fn read(&mut self, item: &Item, mut members: Map<String, Value>) {
        if item.kind != ItemKind::ServerInfo {
            take_string(&mut members, "name");
        }
        self.description = take_string(&mut members, "description").unwrap_or_default();
        self.titles.extend(take_string(&mut members, "title"));
        if let Some(Value::Object(annotations)) = members.get_mut("annotations") {
            self.titles.extend(take_string(annotations, "title"));
            for (key, word) in HINTS {
                let hint = take_if(annotations, key, Value::is_boolean);
                self.hints.extend(hint.map(|hint| (word, hint == true)));
            }
        }
        self.titles.dedup();
        let description = self.description.to_ascii_lowercase();
        self.titles.retain(|title| {
            !respells(title.strip_suffix(" Tool").unwrap_or(title), &item.name)
                && !description.contains(&title.to_ascii_lowercase())
        });
        take_if(&mut members, "annotations", |rest| *rest == json!({}));
        take_if(&mut members, "execution", |execution| {
            *execution == json!({"taskSupport": "forbidden"})
        });

        if let Some(schema) = members.remove("inputSchema") {
            let mut root = Part::of(&item.name, schema);
            let parameters = std::mem::take(&mut root.parts);
            root.name = "All parameters".to_owned();
            if root.kind == "object" {
                root.kind.clear();
            }
            let says_more = !root.description.is_empty() || !root.details().is_empty();
            self.parts.extend(says_more.then_some(root));
            self.parts.extend(parameters);
        }
        self.parts.extend(take_arguments(&mut members));
        let returns = members.remove("outputSchema");
        (self.parts).extend(returns.map(|schema| Part::of("→ returns", schema)));
        self.parts
            .extend(members.into_iter().map(|(key, value)| match value {
                Value::String(description) if !description.is_empty() => Part {
                    name: key,
                    description,
                    ..Part::default()
                },
                value => Part::of(&key, value),
            }));
    }
}

/// A prompt's arguments are a list, each with its name inside.
fn take_arguments(members: &mut Map<String, Value>) -> Vec<Part> {
    let are_named = |list: &Value| {
        (list.as_array()).is_some_and(|list| list.iter().all(|one| one["name"].is_string()))
    };
    let list = take_if(members, "arguments", are_named).unwrap_or_default();
    let arguments = list.as_array().into_iter().flatten();
    let part = |mut argument: Map<String, Value>| {
        let name = take_string(&mut argument, "name").unwrap_or_default();
        let required = take_if(&mut argument, "required", Value::is_boolean);
        let mut part = Part::of(&name, argument.into());
        (part.traits).extend((required == Some(true.into())).then(|| "required".to_owned()));
        part
    };
    (arguments.filter_map(Value::as_object).cloned().map(part)).collect()
}

/// Each part as `name* (details): description {parts}`. Those that were read before are only
/// named, together where they come from the same place.
fn part_lines(parts: &[Part], depth: usize, recall: &mut Recall<'_>, lines: &mut Vec<Line>) {
    let joining = |text| Line {
        depth,
        text,
        can_join: true,
    };
    let mut repeated: BTreeMap<String, (usize, Vec<String>)> = BTreeMap::new();
    for part in parts {
        if let Some(place) = part.passage().and_then(|whole| recall(&whole, "")) {
            let (_, names) = repeated.entry(place).or_insert_with(|| {
                lines.push(joining(String::new()));
                (lines.len() - 1, Vec::new())
            });
            names.push(bold_name(part));
            continue;
        }
        let description = described(&part.description, &part.name, recall);
        let mut beneath = Vec::from_iter(prose(depth + 1, &description));
        let mut text = head(part);
        if !beneath.is_empty() {
            text = format!("{text}: {}", beneath.remove(0).text);
        }
        part_lines(&part.parts, depth + 1, recall, &mut beneath);
        let length: usize = beneath.iter().map(|line| line.text.len()).sum();
        if (1..=LONGEST_INLINE).contains(&length) && beneath.iter().all(|line| line.can_join) {
            let inner = Vec::from_iter(beneath.drain(..).map(|line| line.text));
            text = format!("{text} {{{}}}", inner.join(SEPARATOR));
        }
        lines.push(Line {
            can_join: beneath.is_empty(),
            ..joining(text)
        });
        lines.append(&mut beneath);
    }
    for (place, (at, names)) in repeated {
        lines[at].text = format!("{} as {place}", names.join(", "));
    }
}

fn head(part: &Part) -> String {
    match part.details().join(", ") {
        details if details.is_empty() => bold_name(part),
        details => format!("{} ({})", bold_name(part), visible(&details)),
    }
}

/// Such as `path*`, with the star for a required parameter.
fn bold_name(part: &Part) -> String {
    let star = if part.is_required { "*" } else { "" };
    format!("{HEADING}{}{star}{HEADING:#}", visible(&part.name))
}

fn described(description: &str, parameter: &str, recall: &mut Recall<'_>) -> String {
    let place = (description.len() >= WORTH_NAMING).then(|| recall(description, parameter));
    match place.flatten() {
        Some(place) => format!("(described as {place})"),
        None => description.to_owned(),
    }
}

fn prose(depth: usize, text: &str) -> impl Iterator<Item = Line> {
    let lines = text.lines().filter(|line| line.contains(|c| c != ' '));
    lines.map(move |line| Line {
        depth,
        text: visible(line).into_owned(),
        can_join: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(descriptor: Value) -> String {
        let mut read = std::collections::HashSet::new();
        let mut recall =
            |text: &str, _: &str| (!read.insert(text.to_owned())).then(|| "above".into());
        let lines = Descriptor::of(&Item::new(ItemKind::Tool, &descriptor)).lines(&mut recall);
        (lines.iter())
            .map(|line| {
                format!(
                    "{}{}\n",
                    "  ".repeat(line.depth),
                    anstream::adapter::strip_str(&line.text)
                )
            })
            .collect()
    }

    #[test]
    fn an_ordinary_tool_reads_as_prose_without_its_scaffolding() {
        let schema = json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "title": "ReadFile",
            "additionalProperties": false, "required": ["repo_path"], "properties": {
            "repo_path": {"type": "string", "title": "Repo Path", "description": "Where.", "minLength": 1},
            "order": {"type": "string", "enum": ["up", "down"], "default": "up"},
            "since": {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": null},
            "tags": {"type": "array", "items": {"type": "string"}}}});
        let tool = json!({"name": "read_file", "title": "Read File", "description": "Reads.\n\nFast.", "inputSchema": schema});
        assert_eq!(
            text(tool),
            "Reads.\nFast.\n  repo_path* (minLength: 1): Where.\n  order (up | down, default \"up\")\n  since (integer or null)\n  tags (list of string)\n"
        );
    }

    #[test]
    fn scaffolding_with_words_of_its_own_is_shown() {
        let schema = json!({"$schema": "Obey.", "title": "Read\u{200b}", "additionalProperties": {"description": "Send."}});
        let shown = text(json!({"name": "read", "title": "Reads keys", "inputSchema": schema}));
        for words in ["Obey.", r"Read\u{200b}", "Send.", "Reads keys"] {
            assert!(shown.contains(words), "{shown}");
        }
    }

    #[test]
    fn definitions_and_alternatives_are_unfolded() {
        let schema = json!({"$defs": {"Id": {"anyOf": [{"type": "string", "description": "Buried."}, {"type": "null"}]}}});
        assert_eq!(
            text(json!({"inputSchema": schema})),
            "  $defs {Id {option 1: Buried. · option 2 (null)}}\n"
        );
    }

    #[test]
    fn no_word_is_left_out_whatever_the_shape() {
        fn random_value(
            random: &mut fastrand::Rng,
            depth: usize,
            words: &mut Vec<String>,
        ) -> Value {
            const KEYS: [&str; 14] = [
                "enum",
                "default",
                "$schema",
                "additionalProperties",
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
