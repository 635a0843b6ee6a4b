//! Runs the checks in order, and decides which of their refusals are enforced.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use super::check::{Check, Context, Need, Verdict};
use super::masked_values::MaskedValues;
use super::refusal::{Reason, Refusal};
use super::request::Request;
use super::settings::Settings;
use super::stores::Stores;
use crate::approval::{Item, ItemKind};
use crate::policy::{Policy, PolicyEngine};
use crate::scan::Scanner;
use crate::wire::Side::{Client, Server};
use crate::wire::{Kind, Message, Reader, Side};

/// Declares a field for each check, and the function that calls them in that order.
macro_rules! checks {
    ($($file:ident::$check:ident for $sender:pat,)*) => {
        #[derive(Default)]
        struct Checks {
            $($file: super::$file::$check,)*
        }

        impl Checks {
            fn run(&mut self, run: &mut Run<'_>) -> ControlFlow<Outcome> {
                $(if matches!(run.context.from, $sender) {
                    run.step(&mut self.$file)?;
                })*
                Continue(())
            }
        }
    };
}

// Each check, and whose messages it sees. Counting and recording come last, so that a call that is
// refused uses up no rate limit, and none reaches the server without a receipt.
checks! {
    gate::Gate for Client | Server,
    hidden_tools::HiddenTools for Server,
    masking::Masking for Server,
    credentials::Credentials for Client | Server,
    policy_rules::PolicyRules for Client,
    confirmation::Confirmation for Client | Server,
    placeholders::Placeholders for Client,
    rate_limit::RateLimit for Client | Server,
    receipt::Receipt for Client | Server,
}

pub struct Pipeline {
    pub settings: Settings,
    pub scanner: Arc<Scanner>,
    policy: Option<PolicyEngine>,
    was_hiding: Option<bool>,
    checks: Checks,
    masked_values: MaskedValues,
    reader: Reader,
}

/// What the session is to do with a message.
#[derive(Debug)]
pub enum Outcome {
    /// With the message to send in its place, if a check has edited it.
    Pass(Option<Box<Message<'static>>>),
    Refuse(Refusal),
    Answer(serde_json::Value),
    Drop,
    Wait(Need),
}

/// One message on its way through the checks.
struct Run<'a> {
    original: &'a Message<'a>,
    edited: Option<Box<Message<'static>>>,
    reader: &'a mut Reader,
    context: Context<'a>,
}

impl Pipeline {
    pub fn new(settings: Settings, scanner: Arc<Scanner>, policy: Option<PolicyEngine>) -> Self {
        let mut checks = Checks::default();
        checks
            .gate
            .catalog
            .set_list(ItemKind::Variable, settings.variables.clone());
        Pipeline {
            settings,
            scanner,
            policy,
            was_hiding: None,
            checks,
            masked_values: MaskedValues::default(),
            reader: Reader::default(),
        }
    }

    /// `request` describes the message or, if that is a response, the request that it answers.
    pub fn run(
        &mut self,
        from: Side,
        message: &Message<'_>,
        request: &mut Request,
        fresh_lists: &[ItemKind],
        stores: &mut dyn Stores,
    ) -> Outcome {
        let mut run = Run {
            original: message,
            edited: None,
            reader: &mut self.reader,
            context: Context {
                from,
                request,
                is_response: matches!(message.kind, Kind::Response(_)),
                fresh_lists,
                settings: &self.settings,
                scanner: &self.scanner,
                policy: self.policy.as_ref().filter(|engine| !engine.is_empty()),
                stores,
                masked_values: &mut self.masked_values,
                unenforced: Vec::new(),
                masked: None,
                notes: Vec::new(),
            },
        };
        let outcome = match self.checks.run(&mut run) {
            Break(outcome) => outcome,
            Continue(()) => Outcome::Pass(run.edited),
        };
        if !matches!(outcome, Outcome::Wait(_)) {
            let Context { notes, stores, .. } = run.context;
            notes.iter().for_each(|note| stores.note(note));
        }
        outcome
    }

    /// Whether the server is approved, or needs no approval.
    pub fn is_open(&self) -> bool {
        self.checks.gate.catalog.is_approved() || !self.settings.options.gated()
    }

    /// Reloads the approval if its file has changed, and says whether it has.
    pub fn reload_approval(&mut self, stores: &mut dyn Stores) -> bool {
        let changed = (self.settings.options.gated()).then(|| stores.changed_approval());
        let changed = changed.flatten();
        changed
            .map(|pins| self.checks.gate.catalog.set_pins(pins))
            .is_some()
    }

    /// Reloads the user's policy if its file has changed. Says whether that, or the start or end of
    /// a pause, may have changed which tools are hidden.
    pub fn reload_policy(&mut self, stores: &mut dyn Stores) -> bool {
        let Some(engine) = &mut self.policy else {
            return false;
        };
        let is_edited = stores
            .changed_policy()
            .map(|policy| engine.set_user_policy(policy))
            .is_some();
        let is_hiding = self.hides_any() && !stores.is_paused();
        let is_toggled = self.was_hiding.replace(is_hiding) == Some(!is_hiding);
        self.settings.options.enforce && (is_toggled || is_edited)
    }

    /// Whether the user's policy hides a tool, unless the server is paused.
    pub fn hides_any(&self) -> bool {
        let policy = self.policy.as_ref().and_then(PolicyEngine::user_policy);
        policy.is_some_and(Policy::hides_any)
    }

    /// Reloads the administrator's policy if its file has changed, and says whether it has.
    pub fn reload_administrator_policy(&mut self, stores: &mut dyn Stores) -> bool {
        let changed = (self.policy.as_mut()).zip(stores.changed_administrator_policy());
        changed
            .map(|(engine, policy)| engine.set_administrator_policy(policy))
            .is_some()
    }

    /// Notes the credentials in a file that the proxy has read for itself. The result of the write
    /// that follows can quote them without the lines that name them.
    pub fn remember_values(&mut self, reply: &Message<'_>) {
        for hit in reply.scan.iter().flat_map(|scan| &scan.hits) {
            self.masked_values.remember(reply, hit);
        }
    }

    /// Takes `items`, sorted by name, as everything of their kind that the server offers.
    pub fn set_catalog(&mut self, kind: ItemKind, items: Vec<Item>) {
        self.checks.gate.catalog.set_list(kind, items);
    }

    /// Makes the next message that relies on this list wait for a fresh one.
    pub fn invalidate_catalog(&mut self, kind: ItemKind) {
        self.checks.gate.catalog.invalidate(kind);
    }
}

impl Run<'_> {
    fn step(&mut self, check: &mut impl Check) -> ControlFlow<Outcome> {
        let message = self.edited.as_deref().unwrap_or(self.original);
        match check.check(message, &mut self.context) {
            Verdict::Pass => {}
            Verdict::Edit(splices) => {
                let line = message.spliced(splices).into();
                match self.reader.read(line, Some(self.context.scanner)) {
                    Ok(edited) => self.edited = Some(Box::new(edited)),
                    Err((error, _)) => {
                        return Break(Outcome::Refuse(Refusal::unreadable(
                            error,
                            self.context.from,
                        )));
                    }
                }
            }
            Verdict::Refuse(refusal) => match self.is_enforced(refusal.reason) {
                true => return Break(Outcome::Refuse(refusal)),
                false => self.context.unenforced.push(refusal),
            },
            Verdict::Answer(result) => return Break(Outcome::Answer(result)),
            Verdict::Drop => return Break(Outcome::Drop),
            Verdict::Wait(need) => return Break(Outcome::Wait(need)),
        }
        Continue(())
    }

    fn is_enforced(&mut self, reason: Reason) -> bool {
        match reason {
            Reason::ProhibitedSecret | Reason::ProhibitedContent => {
                self.context.enforces_credential_rules()
            }
            Reason::Policy(_) | Reason::ConfirmationRequired => {
                self.context.request.is_denied_by_administrator || self.context.enforces_policy()
            }
            _ => true,
        }
    }
}
