//! What the store knows of the entries' secrets, once it is decrypted.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::binding::Binding;
use super::command::ValueCommand;
use super::error::SecretError;
use super::reference;

/// From this length on, two equal values are taken for one secret. Shorter ones may be two
/// passwords that happen to be the same.
const DISTINCTIVE_LENGTH: usize = 16;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Contents {
    /// By name.
    pub secrets: BTreeMap<String, Source>,
    /// By reference.
    pub grants: BTreeMap<String, Grant>,
}

/// Where a secret's value comes from.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Value(String),
    Command(ValueCommand),
}

/// Lets one place in one entry use a secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    /// The secret's name.
    pub secret: String,
    /// The text that the reference replaced. The server's id is made with this, so a rotation
    /// keeps the approval.
    pub original: String,
    pub quoting: Quoting,
    /// The config that it was moved from, with every link followed.
    pub config: PathBuf,
    pub binding: Binding,
}

/// What the text around a reference requires of a new value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Quoting {
    None,
    Url,
    Script,
}

impl Contents {
    /// Stores `value` unless it is there already, and returns its secret's name. A new secret gets
    /// the first of `names` that is free, or else the last with a number.
    pub fn add_value(&mut self, names: &[String], value: &str) -> String {
        let source = Source::Value(value.to_owned());
        let is_distinctive = value.len() >= DISTINCTIVE_LENGTH;
        let is_same = |(name, known): &(&String, &Source)| {
            **known == source && (is_distinctive || names.contains(name))
        };
        if let Some((name, _)) = self.secrets.iter().find(is_same) {
            return name.clone();
        }
        let last = names.last().map_or("SECRET", String::as_str);
        let mut names =
            (names.iter().cloned()).chain((2..).map(|number| format!("{last}_{number}")));
        let name = (names.find(|name| !self.secrets.contains_key(name))).unwrap_or_default();
        self.secrets.insert(name.clone(), source);
        name
    }

    /// Stores a grant that was planned against an earlier state of the store.
    pub fn add_grant(&mut self, reference: &str, mut grant: Grant) {
        let value = Source::Value(grant.original.clone());
        if !self.grants.contains_key(reference) {
            let known = self.secrets.entry(grant.secret.clone());
            if *known.or_insert_with(|| value.clone()) != value {
                grant.secret = self.add_value(&[grant.secret.clone()], &grant.original);
            }
        }
        self.grants.insert(reference.to_owned(), grant);
    }

    pub fn grant(&self, reference: &str) -> Result<&Grant, SecretError> {
        let grant = self.grants.get(reference);
        (grant.filter(|grant| self.secrets.contains_key(&grant.secret)))
            .ok_or_else(|| SecretError::Unknown(reference::name(reference).to_owned()))
    }

    /// `words` as they were before their secrets were moved. An unknown reference is masked, as its
    /// value would have been in the server's id.
    pub fn original_words(&self, words: &[String]) -> Vec<String> {
        let original = |reference: &str| match self.grants.get(reference) {
            Some(grant) => grant.original.clone(),
            None => "[REDACTED]".to_owned(),
        };
        (words.iter().map(|word| reference::replace(word, original))).collect()
    }

    /// The values that are stored, and those that they have replaced.
    pub fn known_values(&self) -> impl Iterator<Item = &str> {
        let values = self.secrets.values().filter_map(|source| match source {
            Source::Value(value) => Some(value.as_str()),
            Source::Command(_) => None,
        });
        values.chain(self.grants.values().map(|grant| grant.original.as_str()))
    }
}

impl Grant {
    /// `value` as it must be written in the reference's place. A character that the original had
    /// there is safe in a new value too.
    pub fn spell(&self, value: &str) -> Result<String, SecretError> {
        let is_safe = |c: char, safe: &str| {
            c.is_ascii_alphanumeric() || safe.contains(c) || self.original.contains(c)
        };
        let encode = |c: char| match is_safe(c, "-._~") && c != '%' {
            true => c.to_string(),
            false => (c.to_string().bytes().map(|byte| format!("%{byte:02X}"))).collect(),
        };
        match self.quoting {
            Quoting::Url if value != self.original => Ok(value.chars().map(encode).collect()),
            Quoting::Script if !value.chars().all(|c| is_safe(c, "-._/+=:@,")) => {
                Err(SecretError::UnfitForScript(self.secret.clone()))
            }
            _ => Ok(value.to_owned()),
        }
    }
}
