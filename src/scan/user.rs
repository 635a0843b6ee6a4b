//! Reads the rules that a user keeps in `rules/` under the state root.

use std::path::PathBuf;

use serde::Deserialize;

use super::rule::Rule;
use super::sample;
use super::scanner::Scanner;
use super::spec::{FORMAT, RuleFile, RuleSpec};
use crate::state::{StateError, StateRoot};

const MAX_LOOKBACK: usize = 256;

/// Why the user's rules could not be used. No message quotes the file, whose samples may be real.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RuleError {
    #[error(transparent)]
    State(#[from] StateError),
    #[error("cannot use the rules in {}: {cause}; correct the file or move it away", path.display())]
    Invalid { path: PathBuf, cause: String },
}

/// A scanner with the built-in rules and the user's.
pub(crate) fn load(state: &StateRoot) -> Result<Scanner, RuleError> {
    let mut scanner = Scanner::new();
    for file in state.list("rules")? {
        let name = format!("rules/{file}");
        if file.to_ascii_lowercase().ends_with(".toml")
            && let Some(bytes) = state.read_bytes(&name)?
        {
            let add = |file: RuleFile| {
                file.rules.iter().try_for_each(|spec| {
                    add(&mut scanner, spec).map_err(|cause| format!("rule {}: {cause}", spec.id))
                })
            };
            let path = state.path(&name);
            parse(&bytes)
                .and_then(add)
                .map_err(|cause| RuleError::Invalid { path, cause })?;
        }
    }
    Ok(scanner)
}

fn parse(bytes: &[u8]) -> Result<RuleFile, String> {
    #[derive(Deserialize)]
    struct Header {
        format: Option<u32>,
    }
    let text = str::from_utf8(bytes).map_err(|_| "it is not saved as UTF-8")?;
    let explain = |error: toml_edit::de::Error| {
        let before = &bytes[..error.span().map_or(0, |span| span.start)];
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        // The parser quotes a string that stands where something else should.
        let mut parts = error.message().split('"');
        let (first, last) = (
            parts.next().unwrap_or_default(),
            parts.next_back().unwrap_or_default(),
        );
        format!("line {line}: {}{last}", first.trim_end())
    };
    match toml_edit::de::from_str::<Header>(text)
        .map_err(explain)?
        .format
    {
        Some(found) if found > FORMAT => Err(format!("format {found} is from a newer Sunglasses")),
        _ => match toml_edit::de::from_str::<RuleFile>(text) {
            Ok(file) if file.format != FORMAT => Err(format!("`format` must be {FORMAT}")),
            parsed => parsed.map_err(explain),
        },
    }
}

fn add(scanner: &mut Scanner, spec: &RuleSpec) -> Result<(), String> {
    for id in std::iter::once(&spec.id).chain(&spec.also) {
        let is_part = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '-';
        if id.is_empty() || id.len() > 64 || !id.chars().all(is_part) || id.ends_with("-API") {
            return Err("an id is capitals, digits and dashes, and does not end in -API".into());
        }
        if scanner.is_rule_id(id) {
            return Err(format!("another rule has the id {id}"));
        }
    }
    if spec.anchors.is_empty() || spec.anchors.iter().any(|anchor| anchor.len() < 3) {
        return Err("it needs anchors, each of three characters or more".into());
    }
    if spec.lookback > MAX_LOOKBACK {
        return Err(format!("`lookback` is at most {MAX_LOOKBACK}"));
    }
    let rule = Rule::from_spec(spec).map_err(|error| {
        let message = error.to_string();
        let cause = message.lines().last().unwrap_or_default();
        format!(
            "the pattern is invalid ({})",
            cause.trim_start_matches("error: ")
        )
    })?;
    scanner.literals.add_rule(rule, &spec.anchors);

    let lists = [
        ("must_match", &spec.must_match, true),
        ("must_not_match", &spec.must_not_match, false),
    ];
    for (list, templates, expected) in lists {
        for (number, template) in (1..).zip(templates) {
            let findings = scanner.scan(&sample::build(template, 0));
            if findings.iter().any(|finding| finding.rule_id() == spec.id) != expected {
                return Err(format!("sample {number} of `{list}` fails"));
            }
        }
    }
    Ok(())
}
