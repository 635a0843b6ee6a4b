//! A value in a policy file that knows its line and its keys, so that an error can name them.

use std::collections::HashSet;
use std::fmt::Display;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;

use crate::policy::error::PolicyError;
use crate::policy::hint::choose;

/// Larger whole numbers cannot all be told apart, in a comparison or in the digest.
const MAX_NUMBER: f64 = 9_007_199_254_740_991.0;

#[derive(Clone)]
pub struct Field<'a> {
    text: &'a str,
    /// The keys that lead here from the top of the file.
    keys: Vec<&'a str>,
    pub value: &'a Value<'a>,
}

impl<'a> Field<'a> {
    pub fn top(text: &'a str, value: &'a Value<'a>) -> Field<'a> {
        let keys = Vec::new();
        Field { text, keys, value }
    }

    pub fn name(&self) -> &'a str {
        self.keys.last().copied().unwrap_or_default()
    }

    pub fn error(&self, cause: impl Display) -> PolicyError {
        let line = self.text[..self.value.start()].matches('\n').count() + 1;
        let place = match self.keys.as_slice() {
            [] => String::new(),
            ["tools", tool] => format!(", tool {tool:?}"),
            ["tools", tool, rest @ ..] => format!(", tool {tool:?}, field {:?}", rest.join(".")),
            keys => format!(", field {:?}", keys.join(".")),
        };
        PolicyError::invalid(format!("line {line}{place}: {cause}"))
    }

    pub fn expected(&self, what: impl Display) -> PolicyError {
        let found = match self.value {
            Value::StringLit(_) => "a string",
            Value::NumberLit(_) => "a number",
            Value::BooleanLit(_) => "a boolean",
            Value::Object(_) => "an object",
            Value::Array(_) => "a list",
            Value::NullKeyword(_) => "null",
        };
        self.error(format!("found {found}, but it must be {what}"))
    }

    /// The error for a field whose name is not among `known`.
    pub fn unknown(&self, known: &[&str]) -> PolicyError {
        self.error(format!("unknown field; {}", choose(self.name(), known)))
    }

    /// The members of an object, which `example` shows.
    pub fn members(&self, example: &str) -> Result<Vec<Field<'a>>, PolicyError> {
        let Value::Object(object) = self.value else {
            return Err(self.expected(format!("an object, such as {example}")));
        };
        let mut seen = HashSet::new();
        let members = object.properties.iter().map(|member| {
            let field = Field {
                text: self.text,
                keys: [&self.keys[..], &[member.name.as_str()]].concat(),
                value: &member.value,
            };
            match seen.insert(field.name()) {
                true => Ok(field),
                false => Err(field.error("it is given twice; merge the two")),
            }
        });
        members.collect()
    }

    /// Reads each element of a list that is not empty. One value stands for a list of one.
    pub fn each<T>(
        &self,
        read: impl Fn(&Field<'a>) -> Result<T, PolicyError>,
    ) -> Result<Vec<T>, PolicyError> {
        let values = match self.value {
            Value::Array(array) => &array.elements[..],
            single => std::slice::from_ref(single),
        };
        if values.is_empty() {
            return Err(self.error("the list is empty; add a value"));
        }
        let element = |value| Field {
            value,
            ..self.clone()
        };
        values.iter().map(|value| read(&element(value))).collect()
    }

    pub fn boolean(&self) -> Result<bool, PolicyError> {
        let boolean = self.value.as_boolean_lit().map(|boolean| boolean.value);
        boolean.ok_or_else(|| self.expected("true or false, without quotes"))
    }

    pub fn number(&self) -> Result<f64, PolicyError> {
        let Value::NumberLit(number) = self.value else {
            return Err(self.expected("a number, without quotes"));
        };
        let number = number.value.parse().ok();
        number
            .filter(|number: &f64| number.abs() <= MAX_NUMBER)
            .ok_or_else(|| self.error(format!("use a decimal number within ±{MAX_NUMBER}")))
    }

    /// A string such as `example`, as `read` understands it.
    pub fn string<T>(
        &self,
        example: &str,
        read: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, PolicyError> {
        match self.value {
            Value::StringLit(string) => read(&string.value).map_err(|cause| self.error(cause)),
            _ => Err(self.expected(format!("a string, such as {example:?}"))),
        }
    }
}
