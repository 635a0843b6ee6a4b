//! The `x-mcp-header` annotation, with which a tool's schema asks for an argument to be repeated in
//! an `Mcp-Param-*` header.

use std::collections::{HashMap, HashSet};

use http::HeaderName;
use serde_json::Value;
use serde_json::value::RawValue;

use super::message::{Outgoing, field, member};
use crate::wire::Field;

const ANNOTATION: &str = "x-mcp-header";

/// The arguments that each tool wants in headers, as its latest descriptor says.
#[derive(Default)]
pub struct ParamHeaders(HashMap<String, Vec<ParamHeader>>);

#[derive(Debug, PartialEq)]
struct ParamHeader {
    name: HeaderName,
    /// Where the argument is in `arguments`.
    path: Vec<String>,
}

/// An annotation that breaks the protocol's rules, which makes its tool unusable.
#[derive(Debug, PartialEq)]
struct Invalid;

impl ParamHeaders {
    /// The headers for the arguments of `message`, if it calls a tool that wants any.
    pub fn of(&self, message: &Outgoing) -> Vec<(&HeaderName, String)> {
        let tool = (message.subject.as_ref()).filter(|_| message.method == "tools/call");
        let Some(wanted) = tool.and_then(|tool| self.0.get(tool)) else {
            return Vec::new();
        };
        let arguments = field(&message.body, Field::Arguments).unwrap_or_default();
        let value = |path| member(arguments.as_bytes(), path).and_then(primitive);
        (wanted.iter())
            .filter_map(|header| Some((&header.name, value(&header.path)?)))
            .collect()
    }

    /// Notes the headers of the tools on a page, and gives the page back without those tools whose
    /// annotations are invalid. The others keep their bytes.
    pub fn learn(&mut self, page: Vec<u8>) -> Vec<u8> {
        let Some(list) = member(&page, &["result", "tools"]) else {
            return page;
        };
        let tools: Vec<&RawValue> = serde_json::from_slice(list).unwrap_or_default();
        let kept: Vec<&str> = (tools.iter())
            .filter(|tool| self.learn_tool(tool).is_ok())
            .map(|tool| tool.get())
            .collect();
        if kept.len() == tools.len() {
            return page;
        }
        let start = list.as_ptr().addr() - page.as_ptr().addr();
        let (before, after) = (&page[..start], &page[start + list.len()..]);
        [before, b"[", kept.join(",").as_bytes(), b"]", after].concat()
    }

    fn learn_tool(&mut self, tool: &RawValue) -> Result<(), Invalid> {
        let part = |key| member(tool.get().as_bytes(), &[key]);
        let name = part("name").and_then(|name| serde_json::from_slice(name).ok());
        let name: String = name.unwrap_or_default();
        self.0.remove(&name);
        if tool.get().contains(ANNOTATION)
            && let Some(schema) = part("inputSchema")
        {
            let schema = serde_json::from_slice(schema).or(Err(Invalid))?;
            self.0.insert(name, annotations(&schema)?);
        }
        Ok(())
    }
}

fn annotations(schema: &Value) -> Result<Vec<ParamHeader>, Invalid> {
    let mut found = Vec::new();
    collect(schema, Some(&[]), &mut found)?;
    let names: HashSet<_> = found.iter().map(|header| &header.name).collect();
    match names.len() == found.len() {
        true => Ok(found),
        false => Err(Invalid),
    }
}

/// Walks a schema. `path` is known as long as it has been reached through `properties` alone.
fn collect(
    schema: &Value,
    path: Option<&[&str]>,
    found: &mut Vec<ParamHeader>,
) -> Result<(), Invalid> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().try_for_each(|one| collect(one, None, found));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            ANNOTATION => found.push(param_header(schema, path).ok_or(Invalid)?),
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                for (name, inner) in value.as_object().into_iter().flatten() {
                    let path = path.filter(|_| keyword == "properties");
                    let path = path.map(|path| [path, &[name]].concat());
                    collect(inner, path.as_deref(), found)?;
                }
            }
            // These hold data, in which the annotation's name is a key like any other.
            "const" | "default" | "enum" | "examples" | "dependentRequired" => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn param_header(property: &Value, path: Option<&[&str]>) -> Option<ParamHeader> {
    let path = path.filter(|path| !path.is_empty())?;
    let suffix = property[ANNOTATION].as_str().filter(|s| !s.is_empty())?;
    let is_primitive =
        |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
    let fits = match &property["type"] {
        Value::Array(kinds) => kinds
            .iter()
            .all(|kind| is_primitive(kind) || kind == "null"),
        kind => is_primitive(kind),
    };
    Some(ParamHeader {
        name: fits.then(|| format!("mcp-param-{suffix}").parse().ok())??,
        path: path.iter().map(|&key| key.to_owned()).collect(),
    })
}

/// An argument as a header spells it. Null, lists and objects have no header.
fn primitive(argument: &[u8]) -> Option<String> {
    match serde_json::from_slice(argument).ok()? {
        Value::String(text) => Some(text),
        Value::Number(number) if number.is_f64() => number.as_f64().map(|n| n.to_string()),
        value @ (Value::Number(_) | Value::Bool(_)) => Some(value.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn annotations_that_break_a_rule_are_invalid() {
        let named = |name: Value| json!({"type": "string", ANNOTATION: name});
        for schema in [
            named(json!("Root")),
            json!({"properties": {"a": named(json!(""))}}),
            json!({"properties": {"a": named(json!("two words"))}}),
            json!({"properties": {"a": named(json!(1))}}),
            json!({"properties": {"a": named(json!("X")), "b": named(json!("x"))}}),
            json!({"properties": {"a": {"type": "number", ANNOTATION: "X"}}}),
            json!({"properties": {"a": {"items": named(json!("X"))}}}),
            json!({"anyOf": [{"properties": {"a": named(json!("X"))}}]}),
            json!({"$defs": {"a": named(json!("X"))}}),
        ] {
            assert_eq!(annotations(&schema), Err(Invalid), "{schema}");
        }
    }

    #[test]
    fn the_word_is_no_annotation_as_a_property_name_or_in_data() {
        let schema = json!({"properties": {ANNOTATION: {"default": {ANNOTATION: 1}}}});
        assert_eq!(annotations(&schema), Ok(vec![]));
    }
}
