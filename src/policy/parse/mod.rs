//! From a policy's text to its rules. Whatever is not understood is an error, because a rule that
//! is silently skipped lets calls through.

mod field;
mod rule;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jsonc_parser::{CollectOptions, ParseOptions};

use super::digest;
use super::error::PolicyError;
use super::rule::Rule;
use field::Field;
use rule::{RULE_FIELDS, rule};

/// Top-level keys that are plainly notes, and so earn no warning.
const NOTES: &[&str] = &["$schema", "version", "name", "description", "comment"];
const EXAMPLE: &str = r#"{"tools": {"delete_repo": {"block": true}}}"#;

/// What the text of a valid policy says.
pub struct Parsed {
    pub rules: BTreeMap<String, Rule>,
    pub digest: String,
    /// Top-level keys that have no effect.
    pub ignored: Vec<String>,
}

pub fn policy(text: &str) -> Result<Parsed, PolicyError> {
    // With JSON5's escapes, the `\d` of a pattern would quietly become `d`.
    let options = ParseOptions {
        allow_missing_commas: false,
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    };
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options);
    let parsed = parsed.map_err(|error| {
        let (line, column) = (error.line_display(), error.column_display());
        let cause = error.kind().to_string().to_lowercase();
        let fix = match cause.contains("escape") {
            true => r"write each backslash twice, as \\",
            false => "correct the JSON there",
        };
        // One character is enough to spot a curly quote, and too little to give a secret away.
        let found = text
            .get(error.range().start..)
            .and_then(|rest| rest.chars().next());
        let found = found.map(|c| format!(", at {c:?}")).unwrap_or_default();
        PolicyError::invalid(format!(
            "line {line}, column {column}{found}: {cause}; {fix}"
        ))
    })?;
    let Some(value) = &parsed.value else {
        return Err(PolicyError::invalid(format!(
            "it is empty; start from {EXAMPLE}"
        )));
    };

    let top = Field::top(text, value);
    let (mut tools, mut ignored) = (None, Vec::new());
    for member in top.members(EXAMPLE)? {
        match member.name() {
            "tools" => tools = Some(member),
            name if NOTES.contains(&name) => {}
            name => {
                refuse_if_misplaced(&member)?;
                ignored.push(name.to_owned());
            }
        }
    }
    let tools =
        tools.ok_or_else(|| top.error(format!(r#""tools" is missing; start from {EXAMPLE}"#)))?;
    let rules = tools.members(r#"{"delete_repo": {"block": true}}"#)?;
    let rules = rules
        .iter()
        .map(|tool| Ok((tool.name().to_owned(), rule(tool)?)));
    Ok(Parsed {
        rules: rules.collect::<Result<_, PolicyError>>()?,
        digest: digest::of(tools.value),
        ignored,
    })
}

/// Other top-level keys are allowed, as in protect-mcp, unless they are meant to be rules.
fn refuse_if_misplaced(member: &Field<'_>) -> Result<(), PolicyError> {
    let is_rule_field = |name: &str| RULE_FIELDS.contains(&name);
    let mut inner = member
        .value
        .as_object()
        .into_iter()
        .flat_map(|object| &object.properties);
    if strsim::damerau_levenshtein(&member.name().to_lowercase(), "tools") <= 1 {
        Err(member.unknown(&["tools"]))
    } else if is_rule_field(member.name()) {
        Err(member.error(r#"it has no effect here; move it into a rule under "tools""#))
    } else if inner.any(|field| is_rule_field(field.name.as_str())) {
        Err(member.error(r#"it has no effect here; move it into "tools""#))
    } else {
        Ok(())
    }
}
