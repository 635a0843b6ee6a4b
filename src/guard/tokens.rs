//! A bounded memory of things that the server issued and that the client may send back.

use std::collections::VecDeque;

use crate::approval::canonical_json;
use crate::digest::sha256_hex;
use crate::wire::{Field, Message};

const MAX_TOKENS: usize = 4096;

/// Digests of tokens. When it is full, the oldest is forgotten.
#[derive(Default)]
pub struct Tokens(VecDeque<String>);

impl Tokens {
    pub fn insert(&mut self, digest: String) {
        if self.0.len() == MAX_TOKENS {
            self.0.pop_front();
        }
        self.0.push_back(digest);
    }

    pub fn contains(&self, digest: &String) -> bool {
        self.0.contains(digest)
    }

    /// Uses a token up, and says whether it was there.
    pub fn take(&mut self, digest: &str) -> bool {
        let at = self.0.iter().rposition(|token| token == digest);
        at.and_then(|at| self.0.remove(at)).is_some()
    }
}

/// Stands for a tool and its arguments.
pub fn call_digest(tool: &str, request: &Message<'_>) -> String {
    let canonical = (request.tree(Field::Arguments)).map(|arguments| canonical_json(&arguments));
    let arguments = canonical.as_deref().or(request.json(Field::Arguments));
    sha256_hex(tool) + &sha256_hex(arguments.unwrap_or_default())
}

/// Stands for a call together with the `requestState` that `message` has in the member `state`.
pub fn continuation_digest(call: &str, message: &Message<'_>, state: Field) -> String {
    sha256_hex(call.to_owned() + &message.get::<String>(state).unwrap_or_default())
}
