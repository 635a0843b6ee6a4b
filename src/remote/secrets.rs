//! Credentials whose exact values are known, so that they can be found in what a server says.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use url::form_urlencoded;

use super::address::MASKED;
use crate::scan::Scanner;

/// A shorter value could stand in a message by chance.
pub const DISTINCTIVE_LENGTH: usize = 16;
/// A shorter value is likely to be part of an ordinary word.
const SHORTEST: usize = 6;

#[derive(Default)]
pub struct Secrets(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// Under each name, the latest value and the one before it, which a slow call may still repeat.
    values: BTreeMap<String, [String; 2]>,
    /// Built when it is first needed after a change.
    scanner: Option<Scanner>,
}

impl Secrets {
    /// Adds a value that stays.
    pub fn add(&self, value: &str) {
        self.update(value, value);
    }

    /// Adds the latest value of a credential that changes.
    pub fn update(&self, name: &str, value: &str) {
        let known = &mut *self.lock();
        if value.len() >= SHORTEST {
            let [latest, previous] = known.values.entry(name.to_owned()).or_default();
            if latest != value {
                *previous = std::mem::replace(latest, value.to_owned());
                known.scanner = None;
            }
        }
    }

    /// Whether `text` holds one of the values, in any encoding that the scanner reads.
    pub fn is_in(&self, text: &[u8]) -> bool {
        let mut known = self.lock();
        !known.values.is_empty() && known.scanner().finds_secret(text)
    }

    /// `text` without these values, and without any other credential that the rules know.
    pub fn mask(&self, text: &str) -> String {
        self.lock().scanner().mask(text).into_owned()
    }

    /// An address without these values. Nothing else in it changes.
    pub fn mask_in_address(&self, address: &str) -> String {
        (self.lock().spellings()).fold(address.to_owned(), |text, value| {
            text.replace(&value, MASKED)
        })
    }

    fn lock(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Known {
    /// Each value as it is, and as a query or a form has it.
    fn spellings(&self) -> impl Iterator<Item = String> {
        let values = self
            .values
            .values()
            .flatten()
            .filter(|value| !value.is_empty());
        values.flat_map(|value| {
            [
                value.clone(),
                form_urlencoded::byte_serialize(value.as_bytes()).collect(),
            ]
        })
    }

    fn scanner(&mut self) -> &Scanner {
        let scanner = self.scanner.take().unwrap_or_else(|| {
            let spellings: Vec<String> = self.spellings().collect();
            Scanner::new().with_secrets(spellings.iter().map(String::as_str))
        });
        self.scanner.insert(scanner)
    }
}

impl FromIterator<String> for Secrets {
    fn from_iter<I: IntoIterator<Item = String>>(values: I) -> Secrets {
        let secrets = Secrets::default();
        values.into_iter().for_each(|value| secrets.add(&value));
        secrets
    }
}
