//! Rules on a call's arguments. Where servers could read a call in different ways, every reading
//! must pass.

mod raw;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::sync::Arc;

use super::folder::{self, Base, Folder, Refusal};
use super::pattern::Pattern;
use super::site::{Address, Site};

#[derive(Clone, Debug)]
pub struct ArgumentRule {
    /// As the policy spells it: a name, or a JSON Pointer to a nested one.
    pub name: String,
    /// Where the rule is in the policy, such as `tools.push.arguments.force`.
    pub id: String,
    /// The keys that lead from a call's `arguments` to the value.
    pub steps: Vec<String>,
    pub presence: Presence,
    checks: Arc<[Check]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Required,
    Optional,
    Absent,
}

#[derive(Clone, Debug)]
pub enum Check {
    Under {
        under: Vec<Folder>,
        not_under: Vec<Folder>,
    },
    Hosts(Vec<Site>),
    Matches(Vec<Pattern>),
    NotMatches(Vec<Pattern>),
    OneOf(Vec<Scalar<'static>>),
    Min(f64),
    Max(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Scalar<'a> {
    Text(Cow<'a, str>),
    Number(f64),
    Boolean(bool),
}

/// How a call breaks a rule. It never holds the argument's value, which may be a secret.
#[derive(Debug)]
pub struct Breach {
    /// The field of the rule, after a dot, or nothing if the argument is missing or misplaced.
    pub field: &'static str,
    /// The end of a sentence that starts with the argument's name.
    pub demand: String,
}

impl ArgumentRule {
    pub fn new(tool: &str, name: &str, presence: Presence, checks: Vec<Check>) -> ArgumentRule {
        let unescape = |step: &str| step.replace("~1", "/").replace("~0", "~");
        let steps = match name.strip_prefix('/') {
            Some(pointer) => pointer.split('/').map(unescape).collect(),
            None => vec![name.to_owned()],
        };
        let name = name.to_owned();
        ArgumentRule {
            id: format!("tools.{tool}.arguments.{name}"),
            name,
            steps,
            presence,
            checks: checks.into(),
        }
    }

    /// Checks the raw JSON of a call's `arguments`.
    pub fn check(&self, arguments: Option<&str>, base: &Base) -> Result<(), Breach> {
        match arguments.map(str::trim_ascii) {
            None | Some("null") => self.missing(),
            Some(json) => self.check_single(json, &self.steps, base),
        }
    }

    /// Checks what a key holds: nothing, one value, or a list of values.
    fn check_member(&self, json: &str, steps: &[String], base: &Base) -> Result<(), Breach> {
        if json == "null" {
            return self.missing();
        }
        if steps.is_empty() && self.presence == Presence::Absent {
            return breach(".absent", "must be left out");
        }
        if !json.starts_with('[') {
            return self.check_single(json, steps, base);
        }
        let mut is_empty = true;
        let elements = raw::children(json, |_, element| {
            is_empty = false;
            self.check_single(element, steps, base)
        });
        elements.unwrap_or_else(wrong_shape)?;
        // To many servers an empty list means everything.
        if is_empty { self.missing() } else { Ok(()) }
    }

    fn check_single(&self, json: &str, steps: &[String], base: &Base) -> Result<(), Breach> {
        let Some((step, rest)) = steps.split_first() else {
            let value = Scalar::read(json);
            return self
                .checks
                .iter()
                .try_for_each(|check| check.apply(value.as_ref(), base));
        };
        let mut is_present = false;
        let members = raw::children(json, |key, value| match key {
            Some(key) if loosely(key).eq(loosely(step)) => {
                is_present |= key == step;
                self.check_member(value, rest, base)
            }
            _ => Ok(()),
        });
        members
            .filter(|_| json.starts_with('{'))
            .unwrap_or_else(wrong_shape)?;
        if is_present { Ok(()) } else { self.missing() }
    }

    fn missing(&self) -> Result<(), Breach> {
        match self.presence {
            Presence::Required => breach("", "must be given"),
            Presence::Optional | Presence::Absent => Ok(()),
        }
    }
}

impl Check {
    /// Checks one value. What is not a scalar comes as `None`, and passes nothing.
    fn apply(&self, value: Option<&Scalar<'_>>, base: &Base) -> Result<(), Breach> {
        let text = match value {
            Some(Scalar::Text(text)) => Some(&**text),
            _ => None,
        };
        let number = match value {
            Some(Scalar::Number(number)) => Some(*number),
            _ => None,
        };
        match self {
            Check::Under { under, not_under } => {
                match text.map_or(Err(Refusal::Unclear), |path| {
                    folder::admit(path, under, not_under, base)
                }) {
                    Ok(()) => Ok(()),
                    Err(Refusal::Unclear) => breach(
                        ".under",
                        format!("must be an absolute path under {}", any_of(under)),
                    ),
                    Err(Refusal::Outside) => {
                        breach(".under", format!("must stay under {}", any_of(under)))
                    }
                    Err(Refusal::Excluded) => breach(
                        ".not_under",
                        format!("must not be under {}", any_of(not_under)),
                    ),
                }
            }
            Check::Hosts(sites) => match text.and_then(Address::read) {
                Some(address) if sites.iter().any(|site| site.has(&address)) => Ok(()),
                Some(_) => breach(".hosts", format!("must be a URL at {}", any_of(sites))),
                None => breach(
                    ".hosts",
                    format!(
                        "must be a plain http or https URL, with no user name, space or backslash, at {}",
                        any_of(sites)
                    ),
                ),
            },
            Check::Matches(patterns) => match text {
                Some(text) if patterns.iter().any(|pattern| pattern.is_match(text)) => Ok(()),
                _ => breach(
                    ".matches",
                    format!(
                        "must be a string that matches {} as a whole",
                        any_of(patterns)
                    ),
                ),
            },
            Check::NotMatches(patterns) => {
                let hit = patterns
                    .iter()
                    .find(|pattern| text.is_none_or(|text| pattern.is_match(text)));
                hit.map_or(Ok(()), |hit| {
                    breach(
                        ".not_matches",
                        format!("must be a string with no match of {hit}"),
                    )
                })
            }
            Check::OneOf(allowed) if value.is_some_and(|value| allowed.contains(value)) => Ok(()),
            Check::OneOf(allowed) => breach(".one_of", format!("must be {}", any_of(allowed))),
            Check::Min(min) if number.is_some_and(|number| number >= *min) => Ok(()),
            Check::Min(min) => breach(".min", format!("must be a number of at least {min}")),
            Check::Max(max) if number.is_some_and(|number| number <= *max) => Ok(()),
            Check::Max(max) => breach(".max", format!("must be a number of at most {max}")),
        }
    }
}

impl Scalar<'_> {
    fn read(json: &str) -> Option<Scalar<'_>> {
        match json.as_bytes().first()? {
            b'"' => raw::text(json).map(Scalar::Text),
            b't' | b'f' => json.parse().ok().map(Scalar::Boolean),
            _ => json.parse().ok().map(Scalar::Number),
        }
    }
}

impl Display for Scalar<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Scalar::Text(text) => write!(formatter, "{text:?}"),
            Scalar::Number(number) => number.fmt(formatter),
            Scalar::Boolean(boolean) => boolean.fmt(formatter),
        }
    }
}

/// A key as the most forgiving servers read it. Go's decoder takes `Path` for `path` and `ſ` for
/// `s`, and other libraries take `repoPath` for `repo_path`.
pub fn loosely(key: &str) -> impl Iterator<Item = char> {
    let letters = key.chars().filter(|c| !matches!(c, '_' | '-'));
    let lower = letters
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase);
    // `İ` becomes `i` and a combining dot.
    lower.filter(|c| *c != '\u{307}')
}

fn breach(field: &'static str, demand: impl Display) -> Result<(), Breach> {
    let demand = crate::text::visible(&demand.to_string()).into_owned();
    Err(Breach { field, demand })
}

fn wrong_shape() -> Result<(), Breach> {
    breach("", "must be a member of an object")
}

fn any_of(choices: &[impl Display]) -> String {
    const SHOWN: usize = 8;
    let mut shown: Vec<_> = choices
        .iter()
        .take(SHOWN)
        .map(ToString::to_string)
        .collect();
    if choices.len() > SHOWN {
        shown.push(format!("{} more", choices.len() - SHOWN));
    }
    shown.join(" or ")
}
