//! The stores of a real proxy: the state root, the policy file, the clock and stderr.
//!
//! Reading a file and appending a receipt happen at once. Whatever takes a lock or syncs to disk
//! becomes a job, and its message is tried again when that job has finished.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};

use super::jobs::{Jobs, Lane};
use super::own_program::OwnProgram;
use super::stderr::Stderr;
use crate::approval::{
    EVERY_SERVER, FingerprintKey, Item, ItemKind, Offer, Pins, RecentlyWithheld, Server, Store,
    Watched, WithheldMessage,
};
use crate::guard::{
    Allowances, Captures, Decision, FileTools, ItemEvent, Packages, RateCounter, Receipts,
    RequestKind, Watches,
};
use crate::host::now_ms;
use crate::launch::{Address, LaunchSpec, file_tools};
use crate::policy::{Admission, Policy, RateLimit, Watch, Windows};
use crate::receipt::{self, Event, Kind};
use crate::scan::Scanner;
use crate::state::StateRoot;
use crate::sync::lock;
use crate::text::{shortened, visible};

/// The most characters of a tool's or method's name that a log keeps, and of a note.
const NAME_LENGTH: usize = 256;
const NOTE_LENGTH: usize = 2000;

pub struct FileStores {
    pub jobs: Jobs,
    /// Locked by a job only while the receipts' lane is busy.
    pub receipts: Arc<Mutex<receipt::Log>>,
    server: Server,
    slug: Option<String>,
    scanner: Arc<Scanner>,
    state: StateRoot,
    store: Store,
    spec: Option<LaunchSpec>,
    watched: WatchedFiles,
    key: Option<FingerprintKey>,
    allowed: BTreeSet<String>,
    withheld: Option<RecentlyWithheld>,
    policy: Option<Watch>,
    policy_digest: String,
    windows: Windows,
    stderr: Stderr,
    program: OwnProgram,
    last_receipt_ms: Option<u64>,
}

/// The files that are read again only when they have changed.
struct WatchedFiles {
    approval: Watched,
    key: Watched,
    allowances: [Watched; 2],
    withheld: Watched,
}

impl FileStores {
    pub fn new(
        address: Address<'_>,
        server: Server,
        scanner: Arc<Scanner>,
        policy: Option<&Policy>,
        stderr: Stderr,
    ) -> FileStores {
        let (state, slug) = (address.state, address.args.options.slug.as_deref());
        let store = Store::new(state);
        FileStores {
            jobs: Jobs::default(),
            receipts: Arc::new(Mutex::new(receipt::Log::for_server(state, &server.id))),
            slug: slug.map(|slug| scanner.mask(slug).into_owned()),
            state: state.clone(),
            spec: address.spec(),
            watched: WatchedFiles {
                approval: store.watch("approvals", &server.id),
                key: store.watch("keys", "fingerprints"),
                allowances: [&server.id, EVERY_SERVER]
                    .map(|scope| store.watch("allowances", scope)),
                withheld: store.watch("withheld", &server.id),
            },
            key: None,
            allowed: BTreeSet::new(),
            withheld: None,
            policy: policy.and_then(Watch::new),
            policy_digest: policy.map_or("none", Policy::digest).to_owned(),
            windows: Windows::new(state, &server.id),
            last_receipt_ms: None,
            server,
            scanner,
            store,
            stderr,
            program: OwnProgram::open(&address.host.exe, state),
        }
    }

    /// The value, or else a note of why there is none.
    fn or_note<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.note(&error.to_string())).ok()
    }

    /// An approval that has not been migrated can hold credentials, which no offer still has.
    fn redacted(&self, mut pins: Option<Pins>) -> Option<Pins> {
        if let Some(pins) = pins.as_mut().filter(|pins| pins.predates_redaction()) {
            pins.redact(&self.scanner);
        }
        pins
    }

    fn loggable(&self, name: &str) -> String {
        shortened(&self.scanner.mask(name), NAME_LENGTH).into_owned()
    }

    /// What all receipts of this proxy have in common.
    fn event(&self, time_ms: u64) -> Event<'_> {
        Event {
            time_ms,
            server_id: &self.server.id,
            server: self.server.name.as_deref(),
            slug: self.slug.as_deref(),
            policy_digest: &self.policy_digest,
            ..Event::default()
        }
    }

    fn append(&self, event: &Event<'_>) -> Result<(), String> {
        lock(&self.receipts)
            .append(event)
            .map_err(|error| error.to_string())
    }

    /// Has a job open a file for receipts, unless one is open and has room.
    fn open_receipts(&mut self, now_ms: u64) -> Poll<Result<(), String>> {
        if !self.jobs.is_busy(Lane::Receipts) && lock(&self.receipts).is_ready(now_ms) {
            return Poll::Ready(Ok(()));
        }
        let receipts = Arc::clone(&self.receipts);
        let prepare = move || lock(&receipts).prepare(now_ms);
        self.jobs.run(Lane::Receipts, prepare).map(Err)
    }
}

impl Captures for FileStores {
    fn keep_offer(&mut self, profile: &str, offer: &Offer) -> Poll<Result<(), String>> {
        if self.store.is_kept(&self.server, profile, offer) && !self.program.is_missing() {
            return Poll::Ready(Ok(()));
        }
        let (store, server, program) = (
            self.store.clone(),
            self.server.clone(),
            self.program.clone(),
        );
        let (profile, offer) = (profile.to_owned(), offer.clone());
        let keep = move || {
            program
                .restore()
                .and_then(|()| store.keep(&server, &profile, &offer))
        };
        self.jobs.run(Lane::Captures, keep).map(Err)
    }

    fn pin_at_first_sight(&mut self, kind: ItemKind, items: &[Item]) -> Poll<Option<Pins>> {
        let pins = self.store.pins(&self.server.id).ok().flatten();
        if !pins.as_ref().is_some_and(|pins| pins.is_unseen(kind)) {
            return Poll::Ready(self.redacted(pins));
        }
        let (store, id, items) = (self.store.clone(), self.server.id.clone(), items.to_vec());
        let pin = move || store.record_first_sight(&id, kind, &items, now_ms());
        let error = ready!(self.jobs.run(Lane::Captures, pin));
        self.note(&error);
        Poll::Ready(None)
    }
}

impl Allowances for FileStores {
    fn fingerprint_key(&mut self) -> Poll<Option<FingerprintKey>> {
        if self.watched.key.has_changed() || self.key.is_none() {
            self.key = self.store.existing_fingerprint_key().ok().flatten();
        }
        if self.key.is_none() {
            let store = self.store.clone();
            let error = ready!(
                self.jobs
                    .run(Lane::Allowances, move || store.fingerprint_key().map(drop))
            );
            self.note(&error);
        }
        Poll::Ready(self.key.clone())
    }

    fn allowed(&mut self) -> &BTreeSet<String> {
        if self
            .watched
            .allowances
            .each_mut()
            .map(Watched::has_changed)
            .contains(&true)
        {
            self.allowed.clear();
            for read in [&self.server.id, EVERY_SERVER].map(|scope| self.store.allowances(scope)) {
                let values = self
                    .or_note(read)
                    .flatten()
                    .into_iter()
                    .flat_map(|file| file.allowed);
                self.allowed.extend(values.map(|value| value.fingerprint));
            }
        }
        &self.allowed
    }

    fn remember_withheld(&mut self, message: &WithheldMessage) -> Poll<()> {
        if self.watched.withheld.has_changed() {
            self.withheld = self.store.withheld(&self.server.id).ok().flatten();
        }
        if !self
            .withheld
            .as_ref()
            .is_some_and(|recent| recent.knows(message))
        {
            let (store, server) = (self.store.clone(), self.server.clone());
            let message = WithheldMessage {
                seen_at_ms: now_ms(),
                ..message.clone()
            };
            let error = ready!(self.jobs.run(Lane::Allowances, move || {
                store.remember_withheld(&server, message)
            }));
            self.note(&error);
        }
        Poll::Ready(())
    }
}

impl Packages for FileStores {
    fn file_tools(&mut self) -> Option<FileTools> {
        file_tools(self.spec.as_ref()?)
    }
}

impl RateCounter for FileStores {
    fn admit(
        &mut self,
        tool: &str,
        limit: &RateLimit,
        is_counted: bool,
    ) -> Poll<Result<Admission, String>> {
        if let Some(admitted) = self
            .windows
            .try_admit(tool, limit, is_counted, now_ms())
            .transpose()
        {
            return Poll::Ready(admitted.map_err(|error| error.to_string()));
        }
        let windows = Windows::new(&self.state, &self.server.id);
        self.jobs
            .run(Lane::RateWindows, move || windows.wait_until_free())
            .map(Err)
    }
}

impl Receipts for FileStores {
    fn record(&mut self, decision: &Decision<'_>) -> Poll<Result<(), String>> {
        let Decision {
            request,
            is_call,
            refusals,
            is_enforced,
            is_masked,
        } = *decision;
        let time_ms = now_ms();
        let opened = ready!(self.open_receipts(time_ms));
        self.last_receipt_ms = Some(time_ms);

        let method =
            (!is_call && !request.method.is_empty()).then(|| self.loggable(&request.method));
        let tool = request.tool.as_deref().map(|tool| self.loggable(tool));
        let rule_ids: Vec<String> = refusals
            .iter()
            .flat_map(|refusal| refusal.rule_ids())
            .cloned()
            .collect();
        let other_reasons: Vec<_> = refusals
            .iter()
            .skip(1)
            .map(|refusal| refusal.reason.code())
            .collect();
        let event = Event {
            kind: match request.kind {
                _ if is_call => Kind::Call,
                _ if is_masked => Kind::Masked,
                RequestKind::Call => Kind::Withheld,
                _ => Kind::Refusal,
            },
            method: method.as_deref(),
            tool: tool.as_deref(),
            allowed: refusals.is_empty() || is_masked,
            enforced: is_enforced,
            reason: match refusals.first() {
                Some(refusal) => refusal.reason.code(),
                None if is_enforced || request.admission.is_some() => "policy_allow",
                None => "observe_mode",
            },
            rule_ids: &rule_ids,
            request_id: &request.receipt_id,
            rate_limit_remaining: (request.admission.filter(|_| is_call)).map(Admission::remaining),
            require: request.require.filter(|_| is_call),
            snapshot: refusals.first().and_then(|refusal| refusal.snapshot()),
            other_reasons: &other_reasons,
            ..self.event(time_ms)
        };
        let written = opened.and_then(|()| self.append(&event));
        // A call without a receipt is refused, and gets its line then.
        if is_call && (written.is_ok() || is_enforced && !event.allowed) {
            self.stderr.append(|lines| {
                for &reason in [event.reason].iter().chain(&other_reasons) {
                    receipt::write_decision_line(&Event { reason, ..event }, lines);
                }
            });
        }
        Poll::Ready(written.inspect_err(|error| self.note(error)))
    }

    fn record_item(&mut self, event: ItemEvent, item: &Item, snapshot: Option<&str>) -> Poll<()> {
        let time_ms = now_ms();
        let opened = ready!(self.open_receipts(time_ms));
        let name = self.loggable(if item.name.is_empty() {
            item.kind.noun()
        } else {
            &item.name
        });
        let (kind, allowed, reason) = match event {
            ItemEvent::Held => (Kind::Hold, false, "descriptor_changed"),
            ItemEvent::FirstSight => (Kind::FirstSight, true, "recorded_at_first_sight"),
        };
        let event = Event {
            kind,
            method: Some(item.kind.method()),
            tool: Some(&name),
            allowed,
            enforced: true,
            reason,
            snapshot,
            ..self.event(time_ms)
        };
        let written = opened.and_then(|()| self.append(&event));
        self.or_note(written);
        Poll::Ready(())
    }

    fn note(&mut self, text: &str) {
        // Masking comes first: a credential that is cut short would no longer be recognised.
        let masked = self.scanner.mask(text);
        let line = format!(
            "[sunglasses] {}\n",
            visible(&shortened(&masked, NOTE_LENGTH))
        );
        self.stderr
            .append(|lines| lines.extend_from_slice(line.as_bytes()));
    }
}

impl Watches for FileStores {
    fn changed_approval(&mut self) -> Option<Option<Pins>> {
        // An approval that cannot be read approves nothing.
        let pins = self
            .watched
            .approval
            .has_changed()
            .then(|| self.store.pins(&self.server.id))?;
        let pins = self.or_note(pins).flatten();
        Some(self.redacted(pins))
    }

    fn changed_policy(&mut self) -> Option<Policy> {
        let edited = self.policy.as_mut()?.changed(self.last_receipt_ms)?;
        let policy = self.or_note(
            edited.map_err(|error| format!("the last good policy stays, because {error}")),
        )?;
        self.policy_digest = policy.digest().to_owned();
        self.note(&format!(
            "the policy was edited; its digest is now {}",
            policy.digest()
        ));
        Some(policy)
    }
}
