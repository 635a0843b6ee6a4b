//! A whole policy, and the rule that it gives a tool.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use super::error::PolicyError;
use super::names::Names;
use super::parse;
use super::rule::{Direction, Rule, plain_rule_id};
use super::source::{Source, read};
use crate::digest::sha256_hex;

/// Rules for a server's tools: which are blocked, how often each may be called, and with which
/// arguments. `docs/policy.md` describes the file.
///
/// ```
/// let policy: sunglasses::Policy = r#"{
///     // Comments are allowed, and do not change the digest.
///     "tools": {}
/// }"#
/// .parse()?;
/// assert_eq!(policy.digest(), "ba8e230d1afc3aa1");
/// # Ok::<(), sunglasses::PolicyError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Policy {
    pub(super) rules: BTreeMap<String, Rule>,
    pub(super) names: Names,
    digest: String,
    /// Top-level keys that have no effect.
    ignored: Vec<String>,
    pub(crate) source: Option<Source>,
}

impl Policy {
    /// Reads a policy file. A gateway that is given the result follows later edits of the file.
    ///
    /// ```
    /// let policy = sunglasses::Policy::load("examples/policies/git-without-push.json")?;
    /// assert_eq!(policy.digest().len(), 16);
    /// # Ok::<(), sunglasses::PolicyError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or is not a valid policy.
    pub fn load(path: impl AsRef<Path>) -> Result<Policy, PolicyError> {
        let path = path.as_ref();
        let path = std::path::absolute(path).map_err(|error| PolicyError::read(path, error))?;
        Policy::from_file(&path, &read(&path)?)
    }

    /// The 16 hex digits that name these rules in logs and receipts. Layout, comments and the
    /// order of keys play no part. It is the same as protect-mcp's `policy_digest`.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Whether `tool` is to be left out of lists.
    pub(crate) fn hides(&self, tool: &str) -> bool {
        self.rule_for(tool).is_some_and(|rule| rule.hide)
    }

    /// Whether findings of the credential rule `rule_id` pass for `tool` in this direction.
    pub(crate) fn exempts(&self, tool: &str, rule_id: &str, direction: Direction) -> bool {
        let mut exemptions = self.rules.get(tool).into_iter().flat_map(|r| &r.exemptions);
        exemptions.any(|(way, id)| *way == direction && id == plain_rule_id(rule_id))
    }

    /// The ids of the credential rules that some tool is exempt from.
    pub(crate) fn exempted_rule_ids(&self) -> impl Iterator<Item = &str> {
        let exemptions = self.rules.values().flat_map(|rule| &rule.exemptions);
        exemptions.map(|(_, id)| id.as_str())
    }

    pub(crate) fn rule_count(&self) -> usize {
        self.rules.len()
    }

    /// What is valid here, but may not do what its author expects.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let ignored = self.ignored.iter();
        let mut warnings: Vec<_> = ignored
            .map(|key| match key.as_str() {
                "enforce" | "mode" => format!(
                    "the top-level key {key:?} has no effect; only --enforce turns a policy on"
                ),
                _ => format!("the top-level key {key:?} has no effect"),
            })
            .collect();
        for (tool, rule) in &self.rules {
            let mut warn = |text| warnings.push(format!("tool {tool:?}: {text}"));
            if rule.block && (rule.rate_limit.is_some() || !rule.arguments.is_empty()) {
                warn("it is blocked, so its limit and argument rules have no effect");
            }
            if rule.require == Some("gateway") {
                warn(r#""require" is logged and not enforced, as stdio has no caller identity"#);
            }
            if tool.contains('*') && !rule.exemptions.is_empty() {
                warn("an exemption is for one tool, so it has no effect under a pattern");
            }
        }
        warnings
    }

    /// Tells the policy the name by which clients know its server, which some of them put before
    /// the names of its tools.
    pub(crate) fn for_server(self, name: Option<&str>) -> Policy {
        let names = Names::new(self.rules.keys(), name);
        Policy { names, ..self }
    }

    /// The rule for `tool`: the one with its exact name, or else the longest pattern, tightened by
    /// any pattern that is as long and by any rule that is nearly spelled like the tool.
    pub(crate) fn rule_for(&self, tool: &str) -> Option<Cow<'_, Rule>> {
        if let Some(rule) = self.rules.get(tool) {
            return Some(Cow::Borrowed(rule));
        }
        let mut applied: Option<Cow<'_, Rule>> = None;
        for found in self.names.applying(tool) {
            let rule = self.rules.get(found.rule)?;
            match &mut applied {
                Some(applied) if rule.restricts() => applied.to_mut().tighten(rule),
                Some(_) => {}
                None => applied = Some(Cow::Borrowed(rule)),
            }
        }
        applied
    }

    pub(crate) fn hides_any(&self) -> bool {
        self.rules.values().any(|rule| rule.hide)
    }

    /// Parses the `bytes` that were read from `path`.
    pub(crate) fn from_file(path: &Path, bytes: &[u8]) -> Result<Policy, PolicyError> {
        let policy = str::from_utf8(bytes)
            .map_err(|_| PolicyError::invalid("it is not UTF-8 text; save it as UTF-8"))
            .and_then(str::parse)
            .map_err(|error| error.in_file(path))?;
        let source = Some(Source {
            path: path.to_owned(),
            sha256: sha256_hex(bytes),
        });
        Ok(Policy { source, ..policy })
    }
}

impl FromStr for Policy {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Policy, PolicyError> {
        let parsed = parse::policy(text.trim_start_matches('\u{feff}'))?;
        Ok(Policy {
            names: Names::new(parsed.rules.keys(), None),
            rules: parsed.rules,
            digest: parsed.digest,
            ignored: parsed.ignored,
            source: None,
        })
    }
}
