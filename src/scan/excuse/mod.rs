//! Drops the hits that are no secret where they stand. None of this takes part in a server's id, or
//! in the masking of a command.

mod link;
mod page;
mod password;
mod web_token;

use std::ops::Range;

use super::finding::{Cause, Hit};
use super::margin::count_back;
use super::{label, name, value};
use link::Links;
use page::Page;

/// What a masked value's placeholder starts with. 32 hex digits follow.
pub(crate) const PLACEHOLDER_PREFIX: &str = "SUNGLASSES_MASKED_";
const PLACEHOLDER_LENGTH: usize = PLACEHOLDER_PREFIX.len() + 32;

/// How the ciphertexts of ejson, sops, dotenvx, Vault, Spring, Jenkins, KMS, OpenSSL, Pulumi
/// and Ansible start.
const CIPHERTEXTS: [&str; 12] = [
    "EJ[1:",
    "ENC[",
    "ENC(",
    "encrypted:",
    "vault:v",
    "{cipher}",
    "{AQAA",
    "AQICAH",
    "AQECAH",
    "U2FsdGVkX1",
    "$ANSIBLE_VAULT",
    "AAABA",
];

/// Removes the harmless hits of `text`, and marks those that are part of a link.
pub(super) fn apply(text: &[u8], key: Option<&[u8]>, hits: &mut Vec<Hit<'_>>) {
    hits.sort_by_key(|hit| hit.range.start);
    let (mut links, mut page) = (Links::default(), Page::default());
    hits.retain_mut(|hit| {
        if touches_placeholder(text, hit.range.clone()) {
            return false;
        }
        if matches!(hit.cause, Cause::Environment)
            || matches!(hit.cause, Cause::Format(rule) if !rule.is_built_in)
        {
            return true;
        }
        hit.link = hit.link.or(links.judge(text, hit));
        if hit.link.is_some() {
            return true;
        }
        let name = (hit.name.as_deref())
            .or_else(|| label::before(text, 0, hit.range.start))
            .or(key)
            .unwrap_or_default();
        !is_encrypted(text, name, hit)
            && !password::is_harmless(text, name, hit)
            && !page.gives_to_everyone(text, name, hit)
    });
}

fn touches_placeholder(text: &[u8], range: Range<usize>) -> bool {
    let start = range.start.saturating_sub(PLACEHOLDER_LENGTH - 1);
    let around = &text[start..text.len().min(range.end + PLACEHOLDER_LENGTH - 1)];
    memchr::memmem::find_iter(around, PLACEHOLDER_PREFIX).any(|at| {
        let digits = around.get(at + PLACEHOLDER_PREFIX.len()..at + PLACEHOLDER_LENGTH);
        digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    })
}

fn is_encrypted(text: &[u8], name: &[u8], hit: &Hit<'_>) -> bool {
    let head = &text[..hit.range.start];
    let word =
        &text[head.len() - count_back(head, 64, |byte| *byte > b' ' && !b"\"'=".contains(byte))..];
    let starts = |value: &[u8]| {
        CIPHERTEXTS
            .iter()
            .any(|start| value.starts_with(start.as_bytes()))
    };
    // Sealed Secrets start with the length of an RSA block.
    let is_sealed = hit.secret.starts_with(b"Ag")
        && hit.secret.len() > 680
        && value::token_length(&hit.secret) == hit.secret.len();
    let is_declared =
        name::words_backwards(name).any(|word| name::is_among(word, "encrypted crypted hashed"));
    !matches!(hit.cause, Cause::Format(_))
        && (starts(&hit.secret)
            || starts(word)
            || is_sealed
            || is_declared && hit.secret.len() >= 24)
}
