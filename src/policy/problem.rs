//! Compares a policy with the tools of its servers, to find rules that cannot do their job.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use super::argument::{ArgumentRule, Presence, loosely};
use super::document::Policy;
use super::hint::likely_meant;
use super::names::Names;
use super::rule::EVERY_TOOL;

/// A server that uses a policy.
#[derive(Debug)]
pub(crate) struct ServerTools<'a> {
    /// The name by which clients know it.
    pub name: Option<&'a str>,
    /// The descriptors of its tools, or `None` if it has never been captured.
    pub descriptors: Option<Vec<Value>>,
}

/// A rule that does not do what it seems to. `meant` is the name that is likely to be right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    UnmatchedRule {
        rule: String,
        meant: Option<String>,
    },
    UnmatchedArgument {
        rule: String,
        argument: String,
        meant: Option<String>,
    },
    HiddenButNotBlocked {
        rule: String,
    },
    /// The rule restricts `tool` only as a near spelling of its name.
    NearSpelling {
        rule: String,
        tool: String,
    },
}

/// A tool that a rule matches.
struct Target<'a> {
    name: &'a str,
    is_near: bool,
    schema: &'a Value,
}

impl Policy {
    /// The problems of this policy, given all the servers that use it. A rule is called unmatched
    /// only if the tools of every one of them are known.
    pub(crate) fn problems(&self, servers: &[ServerTools<'_>]) -> Vec<Problem> {
        let hidden = self
            .rules
            .iter()
            .filter(|(_, rule)| rule.hide && !rule.block);
        let mut problems: Vec<_> = hidden
            .map(|(rule, _)| Problem::HiddenButNotBlocked { rule: rule.clone() })
            .collect();
        if servers.is_empty() || servers.iter().any(|server| server.descriptors.is_none()) {
            return problems;
        }

        let mut tools = Vec::new();
        let mut targets: BTreeMap<String, Vec<Target<'_>>> = BTreeMap::new();
        for server in servers {
            let names = Names::new(self.rules.keys(), server.name);
            for descriptor in server.descriptors.iter().flatten() {
                let name = descriptor["name"].as_str().unwrap_or_default();
                tools.push(name);
                for found in names.matching(name) {
                    let (is_near, schema) = (found.is_near, &descriptor["inputSchema"]);
                    let target = Target {
                        name,
                        is_near,
                        schema,
                    };
                    targets
                        .entry(found.rule.to_owned())
                        .or_default()
                        .push(target);
                }
            }
        }

        for (name, rule) in &self.rules {
            let targets = targets.get(name).map_or(&[][..], Vec::as_slice);
            let is_only_near = targets.iter().all(|target| target.is_near);
            match targets.first() {
                None if name == EVERY_TOOL => continue,
                Some(_) if !is_only_near => {}
                Some(first) if rule.restricts() => problems.push(Problem::NearSpelling {
                    rule: name.clone(),
                    tool: first.name.to_owned(),
                }),
                near => {
                    let meant = (near.map(|target| target.name))
                        .or_else(|| likely_meant(name, tools.iter().copied()))
                        .or((name == "default" && rule.restricts()).then_some(EVERY_TOOL));
                    let (rule, meant) = (name.clone(), meant.map(str::to_owned));
                    problems.push(Problem::UnmatchedRule { rule, meant });
                    continue;
                }
            }
            for argument in &rule.arguments {
                let mut meant = None;
                if !targets
                    .iter()
                    .any(|target| may_have(target.schema, argument, &mut meant))
                {
                    problems.push(Problem::UnmatchedArgument {
                        rule: name.clone(),
                        argument: argument.name.clone(),
                        meant: meant.map(str::to_owned),
                    });
                }
            }
        }
        problems
    }
}

impl Problem {
    /// Whether the rule can match nothing, which is a failure and not only a warning.
    pub fn fails(&self) -> bool {
        matches!(
            self,
            Problem::UnmatchedRule { .. } | Problem::UnmatchedArgument { .. }
        )
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fix = |meant: &Option<String>| match meant {
            Some(meant) => format!("did you mean {meant:?}?"),
            None => "check its spelling".to_owned(),
        };
        match self {
            Problem::UnmatchedRule { rule, meant } => {
                write!(
                    formatter,
                    "no captured server has the tool {rule:?}; {}",
                    fix(meant)
                )
            }
            Problem::UnmatchedArgument {
                rule,
                argument,
                meant,
            } => {
                write!(
                    formatter,
                    "no tool under the rule {rule:?} has the argument {argument:?}; {}",
                    fix(meant)
                )
            }
            Problem::HiddenButNotBlocked { rule } => {
                write!(
                    formatter,
                    r#"tool {rule:?}: it is hidden but can still be called; add "block": true"#
                )
            }
            Problem::NearSpelling { rule, tool } => {
                write!(
                    formatter,
                    "the rule {rule:?} restricts {tool:?} only as a near spelling; spell it as the server does"
                )
            }
        }
    }
}

/// Whether a call that follows the JSON Schema `root` can have the argument. If it cannot, `meant`
/// is set to a property with nearly the same name.
fn may_have<'a>(root: &'a Value, argument: &ArgumentRule, meant: &mut Option<&'a str>) -> bool {
    let mut schemas = vec![root];
    for step in &argument.steps {
        let alternatives = alternatives(root, schemas);
        let declared = alternatives
            .iter()
            .filter_map(|schema| schema["properties"].as_object());
        let properties: Vec<_> = declared.flatten().collect();
        // Other spellings are checked too, but only the rule's own counts as given.
        let is_step = |name: &str| match argument.presence {
            Presence::Required => name == step,
            Presence::Optional | Presence::Absent => loosely(name).eq(loosely(step)),
        };
        let found = properties.iter().filter(|(name, _)| is_step(name));
        schemas = found.map(|(_, schema)| *schema).collect();
        if schemas.is_empty() {
            let similar = likely_meant(step, properties.iter().map(|(name, _)| name.as_str()));
            *meant = meant.or(similar);
            return similar.is_none() && alternatives.iter().any(|schema| is_open(root, schema));
        }
    }
    true
}

/// `schemas` and all that they refer to, combine, or give for the elements of a list.
fn alternatives<'a>(root: &'a Value, mut schemas: Vec<&'a Value>) -> Vec<&'a Value> {
    let mut seen = std::collections::HashSet::new();
    let mut found = Vec::new();
    while let Some(schema) = schemas.pop() {
        if seen.insert(std::ptr::from_ref(schema)) {
            found.push(schema);
            schemas.extend(parts(root, schema));
        }
    }
    found
}

fn parts<'a>(root: &'a Value, schema: &'a Value) -> impl Iterator<Item = &'a Value> {
    const KEYWORDS: [&str; 7] = [
        "allOf",
        "anyOf",
        "oneOf",
        "then",
        "else",
        "items",
        "prefixItems",
    ];
    let inline = KEYWORDS
        .into_iter()
        .filter_map(|keyword| schema.get(keyword));
    let inline = inline.flat_map(|part| {
        part.as_array()
            .map_or(std::slice::from_ref(part), Vec::as_slice)
    });
    let reference = schema["$ref"].as_str();
    inline.chain(reference.and_then(|reference| root.pointer(reference.strip_prefix('#')?)))
}

/// Whether a schema expects properties that it does not name.
fn is_open(root: &Value, schema: &Value) -> bool {
    let says_nothing = schema.get("properties").is_none()
        && parts(root, schema).next().is_none()
        && !matches!(
            schema["type"].as_str(),
            Some("string" | "number" | "integer" | "boolean" | "null")
        );
    schema.get("patternProperties").is_some()
        || schema
            .get("additionalProperties")
            .map_or(says_nothing, |others| others != false)
}
