//! A bounded memory of things that the server issued and that the client may send back.

use std::collections::VecDeque;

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

    /// Forgets one copy of a token.
    pub fn remove(&mut self, digest: &str) {
        if let Some(at) = self.0.iter().rposition(|token| token == digest) {
            self.0.remove(at);
        }
    }
}
