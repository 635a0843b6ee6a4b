//! From a policy's text to its rules. Whatever is not understood is an error, because a rule that
//! is silently skipped lets calls through.

mod field;
mod misplaced;
mod rule;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jsonc_parser::{CollectOptions, ParseOptions};

use super::digest;
use super::error::PolicyError;
use super::rule::Rule;
use field::Field;
use rule::rule;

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
    let (tools, others): (Vec<_>, Vec<_>) = (top.members(EXAMPLE)?.into_iter())
        .filter(|member| !misplaced::is_note(member.name()))
        .partition(|member| member.name() == "tools");
    let mut rules = BTreeMap::new();
    if let Some(tools) = tools.first() {
        for tool in tools.members(r#"{"delete_repo": {"block": true}}"#)? {
            rules.insert(tool.name().to_owned(), rule(&tool)?);
        }
    }
    for other in &others {
        if let Some(fix) = misplaced::fix(other.name(), other.value, &rules) {
            return Err(other.error(format!("it has no effect here; {fix}")));
        }
    }
    let missing = || top.error(format!(r#""tools" is missing; start from {EXAMPLE}"#));
    Ok(Parsed {
        rules,
        digest: digest::of(tools.first().ok_or_else(missing)?.value),
        ignored: others.iter().map(|other| other.name().to_owned()).collect(),
    })
}
