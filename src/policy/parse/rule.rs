//! Reads the rule for one tool.

use jsonc_parser::ast::Value;

use super::field::Field;
use crate::policy::argument::{ArgumentRule, Check, Presence, Scalar};
use crate::policy::error::PolicyError;
use crate::policy::folder::Folder;
use crate::policy::hint::{choose, likely_meant};
use crate::policy::names::letters;
use crate::policy::pattern::Pattern;
use crate::policy::rule::{Direction, EVERY_TOOL, Rule, plain_rule_id};

pub const RULE_FIELDS: &[&str] = &[
    "block",
    "hide",
    "ask",
    "require_approval",
    "rate_limit",
    "require",
    "arguments",
    "exempt",
];
pub const ARGUMENT_FIELDS: &[&str] = &[
    "under",
    "not_under",
    "hosts",
    "matches",
    "not_matches",
    "one_of",
    "min",
    "max",
    "optional",
    "absent",
];
const REQUIREMENTS: &[&str] = &["gateway", "any", "none"];

pub fn rule(tool: &Field<'_>) -> Result<Rule, PolicyError> {
    let mut rule = Rule::default();
    for field in tool.members(r#"{"block": true}"#)? {
        match field.name() {
            "block" => rule.block = field.boolean()?,
            "hide" => rule.hide = field.boolean()?,
            "ask" | "require_approval" => rule.ask |= field.boolean()?,
            "rate_limit" => rule.rate_limit = Some(field.string("5/hour", str::parse)?),
            "require" => rule.require = Some(field.string("gateway", requirement)?),
            "arguments" => {
                let arguments = field.members(r#"{"path": {"under": ["/data"]}}"#)?;
                rule.arguments = arguments
                    .iter()
                    .map(|field| argument(tool.name(), field))
                    .collect::<Result<_, _>>()?;
            }
            "exempt" if tool.name() == EVERY_TOOL => {
                return Err(
                    field.error("an exemption is for one tool; move it to that tool's own rule")
                );
            }
            "exempt" => rule.exemptions = exemptions(&field)?,
            _ => return Err(unknown_rule_field(&field)),
        }
    }
    Ok(rule)
}

/// Says what to write instead of a field that is not known. It never suggests `require`, which is
/// not enforced, nor a field that does less than the name promises.
fn unknown_rule_field(field: &Field<'_>) -> PolicyError {
    const BLOCK: &str = r#"to stop the tool, use "block": true"#;
    let name: String = letters(field.name()).collect();
    let starts = |words: &[&str]| words.iter().any(|word| name.starts_with(word));
    let fix = if name.contains("approv") || name.contains("confirm") || starts(&["ask"]) {
        format!(r#"to have a person confirm each call, use "ask": true; {BLOCK}"#)
    } else if name.contains("tier") || starts(&["require"]) {
        format!("stdio has no caller identity to check; {BLOCK}")
    } else if name == "ratelimits" {
        r#"stdio has no tiers of callers; give the lowest limit as "rate_limit""#.to_owned()
    } else if starts(&["deny", "denied", "disable", "enable", "allow"]) {
        BLOCK.to_owned()
    } else if starts(&["hid"]) {
        r#"did you mean "hide"? Add "block": true to stop calls as well"#.to_owned()
    } else if likely_meant(&name, ["exempt"]).is_some() {
        choose(&name, &["exempt"])
    } else {
        choose(&name, &["block", "hide", "rate_limit", "arguments"])
    };
    field.error(format!("unknown field; {fix}"))
}

fn unknown_argument_field(field: &Field<'_>) -> PolicyError {
    match likely_meant(field.name(), ["required"]) {
        Some(_) => field.error("unknown field; an argument that has a check is required already"),
        None => field.unknown(ARGUMENT_FIELDS),
    }
}

fn requirement(word: &str) -> Result<&'static str, String> {
    let known = REQUIREMENTS.iter().copied().find(|known| *known == word);
    known.ok_or_else(|| format!("unknown value {word:?}; {}", choose(word, REQUIREMENTS)))
}

fn exemptions(exempt: &Field<'_>) -> Result<Vec<(Direction, String)>, PolicyError> {
    let rule_id = |id: &str| match id.is_empty() || id.contains('*') {
        true => Err(r#"name each rule by its id, such as "GLS-SD-003""#.to_owned()),
        false => Ok(plain_rule_id(id).to_owned()),
    };
    let mut exemptions = Vec::new();
    for field in exempt.members(r#"{"results": ["GLS-SD-003"]}"#)? {
        let direction = match field.name() {
            "arguments" => Direction::Arguments,
            "results" => Direction::Results,
            _ => return Err(field.unknown(&["arguments", "results"])),
        };
        exemptions.extend(field.each(|id| Ok((direction, id.string("GLS-SD-003", rule_id)?)))?);
    }
    Ok(exemptions)
}

fn argument(tool: &str, argument: &Field<'_>) -> Result<ArgumentRule, PolicyError> {
    let folders = |field: &Field<'_>| field.each(|folder| folder.string("/data", str::parse));
    let patterns = |field: &Field<'_>, compile: fn(&str) -> Result<Pattern, String>| {
        field.each(|pattern| pattern.string("[a-z]+", compile))
    };
    let mut checks = Vec::new();
    let (mut optional, mut absent) = (false, false);
    let (mut under, mut not_under): (Vec<Folder>, Vec<Folder>) = Default::default();
    for field in argument.members(r#"{"one_of": ["main"]}"#)? {
        match field.name() {
            "under" => under = folders(&field)?,
            "not_under" => not_under = folders(&field)?,
            "hosts" => checks.push(Check::Hosts(
                field.each(|host| host.string("example.com", str::parse))?,
            )),
            "matches" => checks.push(Check::Matches(patterns(&field, Pattern::whole)?)),
            "not_matches" => checks.push(Check::NotMatches(patterns(&field, Pattern::anywhere)?)),
            "one_of" => checks.push(Check::OneOf(field.each(scalar)?)),
            "min" => checks.push(Check::Min(field.number()?)),
            "max" => checks.push(Check::Max(field.number()?)),
            "optional" => optional = field.boolean()?,
            "absent" => absent = field.boolean()?,
            _ => return Err(unknown_argument_field(&field)),
        }
    }
    if !under.is_empty() {
        checks.push(Check::Under { under, not_under });
    } else if !not_under.is_empty() {
        return Err(argument
            .error(r#""not_under" makes exceptions to "under"; add "under", such as ["~"]"#));
    }
    let presence = match (absent, checks.is_empty()) {
        (true, true) => Presence::Absent,
        (true, false) => {
            return Err(
                argument.error(r#""absent" leaves no value to check; remove the other checks"#)
            );
        }
        (false, true) => {
            return Err(argument.error(r#"it checks nothing; add a check, such as "one_of""#));
        }
        (false, false) if optional => Presence::Optional,
        (false, false) => Presence::Required,
    };
    Ok(ArgumentRule::new(tool, argument.name(), presence, checks))
}

fn scalar(field: &Field<'_>) -> Result<Scalar<'static>, PolicyError> {
    match field.value {
        Value::StringLit(string) => Ok(Scalar::Text(string.value.to_string().into())),
        Value::NumberLit(_) => field.number().map(Scalar::Number),
        Value::BooleanLit(boolean) => Ok(Scalar::Boolean(boolean.value)),
        _ => Err(field.expected("a string, a number, true or false")),
    }
}
