//! A session's books as they really are: the state root, the policy file, the clock and stderr.

use std::sync::Arc;

use super::log::Log;
use super::refusal::Finding;
use super::session::{Books, Decision};
use crate::approval::{Capture, PinWatch, Pins, Server, Store, WithheldValue};
use crate::host::now_ms;
use crate::policy::{Call, Policy, PolicyEngine, Verdict};
use crate::receipt::{self, Event, Kind};
use crate::scan::Scanner;
use crate::state::StateRoot;
use crate::text::{shortened, visible};

/// The most characters of a tool's or method's name that a log keeps, and of a note.
const NAME_LENGTH: usize = 256;
const NOTE_LENGTH: usize = 2000;

pub struct Ledger {
    server: Server,
    slug: Option<String>,
    scanner: Arc<Scanner>,
    store: Store,
    pins: PinWatch,
    judge: PolicyEngine,
    receipts: receipt::Log,
    log: Log,
    fingerprint_key: Option<[u8; 32]>,
}

impl Ledger {
    pub fn new(
        server: Server,
        slug: Option<&str>,
        state: &StateRoot,
        scanner: Arc<Scanner>,
        judge: PolicyEngine,
        log: Log,
    ) -> Ledger {
        let store = Store::new(state);
        Ledger {
            pins: store.watch(&server.id),
            slug: slug.map(|slug| scanner.mask(slug).into_owned()),
            receipts: receipt::Log::for_server(state, &server.id),
            fingerprint_key: None,
            server,
            scanner,
            store,
            judge,
            log,
        }
    }

    /// Signs the end of the receipts.
    pub fn close(&mut self) {
        self.receipts.close(now_ms());
    }

    /// The value, or else a note of why there is none.
    fn or_note<T>(&mut self, result: Result<T, impl std::fmt::Display>) -> Option<T> {
        result.map_err(|error| self.note(&error.to_string())).ok()
    }
}

impl Books for Ledger {
    fn changed_pins(&mut self) -> Option<Option<Pins>> {
        // An approval that cannot be read approves nothing.
        let pins = self.pins.poll()?;
        Some(self.or_note(pins).flatten())
    }

    fn keep_capture(&mut self, view: &str, capture: &Capture) -> Result<(), String> {
        self.store
            .keep(&self.server, view, capture)
            .map_err(|error| error.to_string())
    }

    fn keep_instructions(&mut self, view: &str, text: &str) {
        self.or_note(self.store.keep_instructions(&self.server, view, text));
    }

    fn fingerprints(&mut self, digests: &[[u8; 32]]) -> Vec<Option<String>> {
        if digests.is_empty() {
            return Vec::new();
        }
        let key = self
            .fingerprint_key
            .map_or_else(|| self.store.fingerprint_key(), Ok);
        self.fingerprint_key = self.or_note(key);
        let allowances = self
            .or_note(self.store.allowances(&self.server.id))
            .flatten();
        let fingerprint = |digest: &[u8; 32]| match &self.fingerprint_key {
            Some(key) => WithheldValue::fingerprint(key, &self.server.id, digest),
            None => "unavailable".to_owned(),
        };
        let is_allowed = |fingerprint: &str| {
            allowances
                .as_ref()
                .is_some_and(|allowances| allowances.allows(fingerprint))
        };
        digests
            .iter()
            .map(fingerprint)
            .map(|fingerprint| (!is_allowed(&fingerprint)).then_some(fingerprint))
            .collect()
    }

    fn raise(&mut self, findings: &[Finding], tool: Option<&str>) {
        if self.fingerprint_key.is_none() {
            return;
        }
        let tool = tool.map(|tool| shortened(&self.scanner.mask(tool), NAME_LENGTH).into_owned());
        let alarm = |Finding {
                         rule_id,
                         path,
                         fingerprint,
                     }| WithheldValue {
            fingerprint,
            rule_id,
            path,
            tool: tool.clone(),
            seen_at_ms: now_ms(),
        };
        self.or_note(self.store.raise(
            &self.server,
            &findings.iter().cloned().map(alarm).collect::<Vec<_>>(),
        ));
    }

    fn reload_policy(&mut self) -> bool {
        match self.judge.reload() {
            None => return false,
            Some(Ok(())) => self.note(&format!(
                "the policy was edited; its digest is now {}",
                self.judge.digest()
            )),
            Some(Err(error)) => {
                self.note(&format!("the last good policy stays, because {error}"));
                return false;
            }
        }
        true
    }

    fn policy(&self) -> Option<&Policy> {
        self.judge.policy()
    }

    fn judge(&mut self, call: &Call<'_>) -> Result<Verdict, String> {
        self.judge
            .judge(call, now_ms())
            .map_err(|error| error.to_string())
    }

    fn record(&mut self, decision: &Decision<'_>) -> Result<(), String> {
        // A call's method goes without saying, which saves the scan of it.
        let method = decision
            .method
            .filter(|_| !decision.is_call)
            .map(|method| self.scanner.mask(method));
        let tool = decision.tool.map(|tool| self.scanner.mask(tool));
        let [method, tool] =
            [&method, &tool].map(|name| name.as_deref().map(|name| shortened(name, NAME_LENGTH)));
        let request_id = receipt::new_request_id();
        let mut event = Event {
            time_ms: now_ms(),
            kind: if decision.is_call {
                Kind::Call
            } else {
                Kind::Refusal
            },
            server_id: &self.server.id,
            server: self.server.name.as_deref(),
            slug: self.slug.as_deref(),
            method: method.as_deref(),
            tool: tool.as_deref(),
            allowed: decision.allowed,
            enforced: decision.enforced,
            reason: decision.reason,
            rule_ids: decision
                .verdict
                .map_or(decision.rule_ids, |verdict| &verdict.rule_ids),
            policy_digest: self.judge.digest(),
            request_id: &request_id,
            rate_limit_remaining: decision
                .verdict
                .and_then(|verdict| verdict.rate_limit_remaining),
            require: decision.verdict.and_then(|verdict| verdict.require),
            snapshot: decision.snapshot,
            ..Event::default()
        };
        let written = self
            .receipts
            .append(&event)
            .map_err(|error| error.to_string());
        if written.is_err() && (event.allowed || !event.enforced) {
            (event.allowed, event.enforced, event.reason) = (false, true, "receipt_io_error");
        }
        if decision.is_call {
            self.log
                .append(|lines| receipt::write_decision_line(&event, lines));
        }
        written.inspect_err(|error| self.note(error))
    }

    fn note(&mut self, text: &str) {
        // Masking comes first: a credential that is cut short would no longer be recognised.
        let masked = self.scanner.mask(text);
        let line = format!(
            "[sunglasses] {}\n",
            visible(&shortened(&masked, NOTE_LENGTH))
        );
        self.log
            .append(|lines| lines.extend_from_slice(line.as_bytes()));
    }
}
