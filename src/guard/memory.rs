//! Stores that keep everything in memory, for a session that must leave no trace.

use std::collections::{BTreeSet, HashMap};
use std::task::Poll;

use super::file_tools::FileTools;
use super::stores::{
    Allowances, Captures, Confirmations, Decision, ItemEvent, Packages, RateCounter, Receipts,
    Watches,
};
use crate::approval::{FingerprintKey, Item, ItemKind, Offer, Pins, WithheldMessage};
use crate::policy::{Admission, Policy, RateLimit};

#[derive(Default)]
pub struct MemoryStores {
    /// What the next look at the approval finds.
    pub new_approval: Option<Option<Pins>>,
    pub offer: Offer,
    /// The fingerprints of the values that are allowed.
    pub allowed: BTreeSet<String>,
    pub file_tools: Option<FileTools>,
    /// For each decision, its tool or method and its reasons.
    pub receipts: Vec<String>,
    /// Makes every store that can wait do so.
    pub is_busy: bool,
    /// Makes every write fail.
    pub is_broken: bool,
    calls: HashMap<String, u64>,
}

impl MemoryStores {
    fn write<T>(&mut self, change: impl FnOnce(&mut Self) -> T) -> Poll<Result<T, String>> {
        match (self.is_busy, self.is_broken) {
            (true, _) => Poll::Pending,
            (_, true) => Poll::Ready(Err("the disk is full".to_owned())),
            _ => Poll::Ready(Ok(change(self))),
        }
    }
}

impl Captures for MemoryStores {
    fn keep_offer(&mut self, _: &str, offer: &Offer) -> Poll<Result<(), String>> {
        self.write(|stores| stores.offer = offer.clone())
    }

    fn pin_at_first_sight(&mut self, _: ItemKind, _: &[Item]) -> Poll<Option<Pins>> {
        Poll::Ready(None)
    }
}

impl Allowances for MemoryStores {
    fn fingerprint_key(&mut self) -> Poll<Option<FingerprintKey>> {
        Poll::Ready(Some(FingerprintKey::new(&[0; 32])))
    }

    fn allowed(&mut self) -> &BTreeSet<String> {
        &self.allowed
    }

    fn remember_withheld(&mut self, _: &WithheldMessage) -> Poll<()> {
        self.write(|_| ()).map(drop)
    }
}

impl Packages for MemoryStores {
    fn file_tools(&mut self) -> Option<FileTools> {
        self.file_tools.clone()
    }

    fn may_mask(&mut self) -> bool {
        false
    }

    fn hangs_up(&mut self, _: &str) -> bool {
        false
    }
}

impl Confirmations for MemoryStores {
    fn keep_unconfirmed(&mut self, _: &str, _: &str, _: &str) -> Poll<Result<(), String>> {
        self.write(|_| ())
    }

    fn take_confirmation(&mut self, _: &str) -> bool {
        false
    }
}

impl RateCounter for MemoryStores {
    /// No time passes here, so no call ever leaves its window.
    fn admit(
        &mut self,
        tool: &str,
        limit: &RateLimit,
        is_counted: bool,
    ) -> Poll<Result<Admission, String>> {
        self.write(|stores| {
            let calls = stores.calls.entry(tool.to_owned()).or_default();
            match limit.calls.checked_sub(*calls + u64::from(!is_counted)) {
                Some(remaining) => {
                    *calls = limit.calls - remaining;
                    Admission::Within { remaining }
                }
                None => Admission::Exceeded {
                    retry_after_ms: None,
                },
            }
        })
    }
}

impl Receipts for MemoryStores {
    fn record(&mut self, decision: &Decision<'_>) -> Poll<Result<(), String>> {
        let Decision {
            request, refusals, ..
        } = decision;
        let reasons: Vec<_> = refusals
            .iter()
            .map(|refusal| refusal.reason.code())
            .collect();
        let outcome = if reasons.is_empty() {
            "passed".to_owned()
        } else {
            reasons.join(" ")
        };
        let subject = request.tool.as_ref().unwrap_or(&request.method);
        self.write(|stores| stores.receipts.push(format!("{subject}: {outcome}")))
    }

    fn record_item(&mut self, event: ItemEvent, item: &Item, _: Option<&str>) -> Poll<()> {
        self.write(|stores| stores.receipts.push(format!("{}: {event:?}", item.name)))
            .map(drop)
    }

    fn note(&mut self, _: &str) {}
}

impl Watches for MemoryStores {
    fn changed_approval(&mut self) -> Option<Option<Pins>> {
        self.new_approval.take()
    }

    fn is_paused(&mut self) -> bool {
        false
    }

    fn changed_policy(&mut self) -> Option<Policy> {
        None
    }
}
