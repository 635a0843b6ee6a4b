//! Findings as a SARIF 2.1.0 log, with the members that GitHub's code scanning requires.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::digest::sha256_hex;

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
/// What is escaped in one segment of a URI's path.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

pub struct Finding<'a> {
    pub rule_id: &'a str,
    /// What the rule is about, and what to do when it fires.
    pub title: &'a str,
    pub help: &'a str,
    pub message: String,
    pub file: &'a Path,
    /// The line and the column of the first character, both from 1, and of the one after the last.
    pub start: (usize, usize),
    pub end: (usize, usize),
}

/// `errors` say what could not be checked. The paths of files below `root` are relative to it.
pub fn log<'a>(
    findings: impl Iterator<Item = Finding<'a>>,
    errors: &[String],
    root: &Path,
) -> Value {
    let (mut rules, mut occurrences) = (BTreeMap::new(), HashMap::<_, usize>::new());
    let mut results = Vec::new();
    for finding in findings {
        rules.entry(finding.rule_id).or_insert_with(|| {
            json!({
                "id": finding.rule_id,
                "shortDescription": {"text": finding.title},
                "fullDescription": {"text": finding.title},
                "help": {"text": finding.help},
                "properties": {"tags": ["security"]},
            })
        });
        // The line's text plays no part, because its hash would let someone test guesses at a secret.
        let uri = uri(finding.file, root);
        let hash = sha256_hex([finding.rule_id, &uri, &finding.message].join("\0"));
        let occurrence = occurrences.entry(hash.clone()).or_default();
        *occurrence += 1;
        results.push(json!({
            "ruleId": finding.rule_id,
            "level": "error",
            "message": {"text": plain(&finding.message)},
            "locations": [{"physicalLocation": {
                "artifactLocation": {"uri": uri},
                "region": {
                    "startLine": finding.start.0,
                    "startColumn": finding.start.1,
                    "endLine": finding.end.0,
                    "endColumn": finding.end.1,
                },
            }}],
            "partialFingerprints": {"primaryLocationLineHash": format!("{}:{occurrence}", &hash[..16])},
        }));
    }
    let notification =
        |error: &String| json!({"level": "error", "message": {"text": plain(error)}});
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Sunglasses",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.into_values()),
            }},
            "invocations": [{
                "executionSuccessful": errors.is_empty(),
                "toolExecutionNotifications": Vec::from_iter(errors.iter().map(notification)),
            }],
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    })
}

/// A message in which outside text cannot become a link, which SARIF writes as `[text](target)`.
fn plain(text: &str) -> String {
    text.replace("](", "] (")
}

fn uri(file: &Path, root: &Path) -> String {
    let file = file.strip_prefix(root).unwrap_or(file);
    if let Ok(url) = url::Url::from_file_path(file) {
        return url.into();
    }
    let parts = file.components().filter(|part| *part != Component::CurDir);
    let escape = |part: Component<'_>| {
        utf8_percent_encode(&part.as_os_str().to_string_lossy(), ESCAPED).to_string()
    };
    Vec::from_iter(parts.map(escape)).join("/")
}
