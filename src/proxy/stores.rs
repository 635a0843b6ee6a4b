//! The stores of a real proxy: the state root, the policy file, the clock and stderr.
//!
//! Reading a file and appending a receipt happen at once. Whatever takes a lock or syncs to disk
//! becomes a job, and its message is tried again when that job has finished.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};

use super::jobs::{Jobs, Lane};
use super::own_program::OwnProgram;
use super::stderr::Stderr;
use crate::approval::{
    EVERY_SERVER, FingerprintKey, Item, ItemKind, Offer, Pause, Pins, RecentlyWithheld, Server,
    Store, UnconfirmedCall, Watched, WithheldMessage,
};
use crate::client::Catalog;
use crate::guard::{
    Allowances, Captures, Confirmations, FileTools, Packages, RateCounter, Receipts, Watches,
};
use crate::host::{Host, now_ms};
use crate::install::hooks::allows_masking;
use crate::launch::{Address, LaunchSpec, file_tools};
use crate::policy::{
    Admission, Policy, PolicyEngine, PolicyError, RateLimit, Watch, Windows, administrator_path,
};
use crate::receipt;
use crate::scan::Scanner;
use crate::state::StateRoot;
use crate::text::shortened;

/// The most characters of a name or a path that a receipt keeps.
const NAME_LENGTH: usize = 256;

pub struct FileStores {
    pub jobs: Jobs,
    /// Locked by a job only while the receipts' lane is busy.
    pub receipts: Arc<Mutex<receipt::Log>>,
    pub(super) server: Server,
    pub(super) slug: Option<String>,
    pub(super) scanner: Arc<Scanner>,
    pub(super) state: StateRoot,
    /// The client that `--mask-for` names, and the machine on which to look for its hooks.
    mask_for: Option<(String, Host)>,
    store: Store,
    spec: Option<LaunchSpec>,
    watched: WatchedFiles,
    key: Option<FingerprintKey>,
    allowed: BTreeSet<String>,
    withheld: Option<RecentlyWithheld>,
    pause: Option<Pause>,
    policy: Option<Watch>,
    pub(super) policy_digest: Option<String>,
    administrator_policy: Watch,
    pub(super) administrator_digest: Option<String>,
    /// Whether this process judges one call and exits, so that it shares a file of receipts.
    pub(super) is_hook: bool,
    pub(super) client: Option<String>,
    pub(super) project: String,
    /// Stands for the conversation if the client's requests name none.
    pub(super) conversation: String,
    windows: Windows,
    pub(super) stderr: Stderr,
    program: OwnProgram,
    pub(super) last_receipt_ms: Option<u64>,
}

/// The files that are read again only when they have changed.
struct WatchedFiles {
    approval: Watched,
    key: Watched,
    allowances: [Watched; 2],
    withheld: Watched,
    pause: Watched,
}

impl FileStores {
    pub fn new(
        address: Address<'_>,
        server: Server,
        scanner: Arc<Scanner>,
        engine: &PolicyEngine,
        stderr: Stderr,
    ) -> FileStores {
        let (state, slug) = (address.state, address.args.options.slug.as_deref());
        let (store, host) = (Store::new(state), address.host);
        let digest = |policy: &Policy| policy.digest().to_owned();
        FileStores {
            jobs: Jobs::default(),
            receipts: Arc::new(Mutex::new(receipt::Log::for_server(state, &server.id))),
            slug: slug.map(|slug| scanner.mask(slug).into_owned()),
            state: state.clone(),
            mask_for: (address.args.options.mask_for.clone()).map(|id| (id, host.clone())),
            spec: address.spec(),
            watched: WatchedFiles {
                approval: store.watch("approvals", &server.id),
                key: store.watch("keys", "fingerprints"),
                allowances: [&server.id, EVERY_SERVER]
                    .map(|scope| store.watch("allowances", scope)),
                withheld: store.watch("withheld", &server.id),
                pause: store.watch("pauses", &server.id),
            },
            key: None,
            allowed: BTreeSet::new(),
            withheld: None,
            pause: None,
            policy: engine.user_policy().and_then(Watch::new),
            policy_digest: engine.user_policy().map(digest),
            administrator_policy: (engine.administrator_policy().and_then(Watch::new))
                .unwrap_or_else(|| Watch::awaiting(administrator_path())),
            administrator_digest: engine.administrator_policy().map(digest),
            is_hook: false,
            client: None,
            project: loggable(&scanner, &receipt::project_of(&host.cwd, host)),
            conversation: (host.var("CLAUDE_CODE_SESSION_ID"))
                .map_or_else(receipt::parent_conversation, |id| loggable(&scanner, id)),
            windows: Windows::new(state, &server.id),
            last_receipt_ms: None,
            server,
            scanner,
            store,
            stderr,
            program: OwnProgram::open(&address.host.exe, state),
        }
    }

    /// The stores of a hook, which is told its client and conversation.
    pub(super) fn for_hook(self, client: &str, conversation: Option<String>) -> FileStores {
        FileStores {
            is_hook: true,
            client: Some(client.to_owned()),
            conversation: conversation.map_or(self.conversation, |id| loggable(&self.scanner, &id)),
            ..self
        }
    }

    /// The files whose changes a tick takes up.
    pub fn ticked_files(&self) -> impl Iterator<Item = &Path> {
        let own = (self.policy.iter()).flat_map(|policy| [&policy.path, &self.watched.pause.path]);
        let files = own.chain([&self.watched.approval.path, &self.administrator_policy.path]);
        files.map(|path| path.as_path())
    }

    /// The value, or else a note of why there is none.
    pub(super) fn or_note<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.note(&error.to_string())).ok()
    }

    /// The policy in a file that was edited, if it is valid. Either way, a note says what follows.
    fn edited_policy(
        &mut self,
        edited: Result<Policy, PolicyError>,
        which: &str,
    ) -> Option<Policy> {
        let policy = self.or_note(
            edited.map_err(|error| format!("the last good policy stays, because {error}")),
        )?;
        let digest = policy.digest();
        self.note(&format!("{which} was edited; its digest is now {digest}"));
        Some(policy)
    }

    /// An approval that has not been migrated can hold credentials, which no offer still has.
    fn redacted(&self, mut pins: Option<Pins>) -> Option<Pins> {
        if let Some(pins) = pins.as_mut().filter(|pins| pins.predates_redaction()) {
            pins.redact(&self.scanner);
        }
        pins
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
        let key = offer.items().map(|item| item.sha256.as_str()).collect();
        let keep = move || {
            program
                .restore()
                .and_then(|()| store.keep(&server, &profile, &offer))
        };
        self.jobs.write(Lane::Captures, key, keep).map(Err)
    }

    fn pin_at_first_sight(&mut self, kind: ItemKind, items: &[Item]) -> Poll<Option<Pins>> {
        let pins = self.store.pins(&self.server.id).ok().flatten();
        if !pins.as_ref().is_some_and(|pins| pins.is_unseen(kind)) {
            return Poll::Ready(self.redacted(pins));
        }
        let (store, id, items) = (self.store.clone(), self.server.id.clone(), items.to_vec());
        let pin = move || store.record_first_sight(&id, kind, &items, now_ms());
        let error = ready!(self.jobs.write(Lane::Captures, kind.noun().to_owned(), pin));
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
            let error = ready!(self.jobs.write(Lane::Allowances, String::new(), move || {
                store.fingerprint_key().map(drop)
            }));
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
            let key = message.fingerprint.clone();
            let message = WithheldMessage {
                seen_at_ms: now_ms(),
                ..message.clone()
            };
            let error = ready!(self.jobs.write(Lane::Allowances, key, move || {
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

    fn may_mask(&mut self) -> bool {
        let Some(((id, host), caller)) = self.mask_for.as_ref().zip(self.client.as_ref()) else {
            return false;
        };
        !self.is_hook && allows_masking(host, &self.state, id, caller)
    }

    fn hangs_up(&mut self, name: &str) -> bool {
        Catalog::load(&self.state).hangs_up(name)
    }
}

impl Confirmations for FileStores {
    fn keep_unconfirmed(
        &mut self,
        id: &str,
        tool: &str,
        arguments: &str,
    ) -> Poll<Result<(), String>> {
        if self.store.unconfirmed_call(id, now_ms()).is_some() {
            return Poll::Ready(Ok(()));
        }
        let (server, tool, arguments) = (
            self.server.clone(),
            self.scanner.mask(tool).into_owned(),
            arguments.to_owned(),
        );
        let call = UnconfirmedCall {
            server,
            tool,
            arguments,
            refused_at_ms: now_ms(),
        };
        let (store, id) = (self.store.clone(), id.to_owned());
        self.jobs
            .write(Lane::Confirmations, id.clone(), move || {
                store.keep_unconfirmed(&id, &call)
            })
            .map(Err)
    }

    fn take_confirmation(&mut self, id: &str) -> bool {
        self.store.take_confirmation(id, now_ms())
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

    fn is_paused(&mut self) -> bool {
        if self.watched.pause.has_changed() {
            self.pause = self.store.pause(&self.server.id);
        }
        self.pause.is_some_and(|pause| pause.holds_at(now_ms()))
    }

    fn changed_policy(&mut self) -> Option<Policy> {
        let edited = self.policy.as_mut()?.changed(self.last_receipt_ms)?;
        let policy = self.edited_policy(edited, "the policy")?;
        self.policy_digest = Some(policy.digest().to_owned());
        Some(policy)
    }

    fn changed_administrator_policy(&mut self) -> Option<Policy> {
        let edited = self.administrator_policy.changed(Some(now_ms()))?;
        if self.administrator_digest.is_none() {
            self.or_note(edited.as_ref())?;
        }
        let policy = self.edited_policy(edited, "the administrator's policy")?;
        self.administrator_digest = Some(policy.digest().to_owned());
        Some(policy)
    }
}

/// Outside text as a receipt may hold it.
pub(super) fn loggable(scanner: &Scanner, text: &str) -> String {
    shortened(&scanner.mask(text), NAME_LENGTH).into_owned()
}
