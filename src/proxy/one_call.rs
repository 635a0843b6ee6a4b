//! The proxy's checks and stores, for a process that judges one call and ends.

use std::borrow::Cow;
use std::sync::Arc;
use std::task::Poll;

use super::jobs::Job;
use super::stderr::Stderr;
use super::stores::FileStores;
use crate::approval::FingerprintKey;
use crate::guard::{Allowances, Decision, Outcome, Pipeline, Reason, Receipts, Refusal, Request};
use crate::launch::Address;
use crate::policy::{Policy, PolicyEngine};
use crate::scan::RuleError;
use crate::wire::{Message, Reader, Side};

pub struct OneCall {
    pub pipeline: Pipeline,
    stores: FileStores,
}

impl OneCall {
    /// `address` stands for the built-in tools of `client`.
    pub fn new(
        address: Address<'_>,
        policy: Option<Policy>,
        client: &str,
        conversation: Option<String>,
    ) -> Result<OneCall, RuleError> {
        let scanner = Arc::new(address.scanner()?);
        let (server, engine) = (
            address.server(&scanner),
            PolicyEngine::for_builtin_tools(policy, address.host),
        );
        let settings = address.settings(&server);
        let stores = FileStores::new(
            address,
            server,
            Arc::clone(&scanner),
            &engine,
            Stderr::discarding(),
        );
        Ok(OneCall {
            pipeline: Pipeline::new(settings, scanner, Some(engine)),
            stores: stores.for_hook(client, conversation),
        })
    }

    /// Runs the checks, and gives the message to pass on if they have edited it. A refusal has no
    /// receipt yet.
    pub fn check(
        &mut self,
        from: Side,
        line: &[u8],
        request: &mut Request,
    ) -> Result<Option<Box<Message<'static>>>, Refusal> {
        let message = self.read(from, line)?;
        let outcome = self.wait(|call| {
            match call
                .pipeline
                .run(from, &message, request, &[], &mut call.stores)
            {
                Outcome::Wait(_) => Poll::Pending,
                outcome => Poll::Ready(outcome),
            }
        });
        match outcome {
            Some(Outcome::Pass(edited)) => Ok(edited),
            Some(Outcome::Refuse(refusal)) => Err(refusal),
            _ => Err(Refusal::new(
                Reason::StateIoError,
                "the checks came to no end. Try again.",
            )),
        }
    }

    /// Has later messages masked of the values in this one, even without the lines that name them.
    pub fn remember_values(&mut self, line: &[u8]) {
        if let Ok(message) = self.read(Side::Server, line) {
            self.pipeline.remember_values(&message);
        }
    }

    /// Writes the receipt of a refusal, which stands even if that fails.
    pub fn record(&mut self, request: &Request, is_call: bool, refusal: &Refusal) {
        let decision = Decision {
            request,
            is_call,
            refusals: std::slice::from_ref(refusal),
            is_enforced: true,
            is_masked: false,
        };
        self.wait(|call| call.stores.record(&decision));
    }

    pub fn fingerprint_key(&mut self) -> Option<FingerprintKey> {
        self.wait(|call| call.stores.fingerprint_key())?
    }

    pub fn is_allowed(&mut self, fingerprint: &str) -> bool {
        self.stores.allowed().contains(fingerprint)
    }

    fn read<'l>(&self, from: Side, line: &'l [u8]) -> Result<Message<'l>, Refusal> {
        let read = Reader::default().read(Cow::Borrowed(line), Some(&self.pipeline.scanner));
        read.map_err(|(error, _)| Refusal::unreadable(error, from))
    }

    /// Repeats `step`, and does the jobs that it waits for in between. `None` if it waits for anything else.
    fn wait<T>(&mut self, mut step: impl FnMut(&mut OneCall) -> Poll<T>) -> Option<T> {
        loop {
            if let Poll::Ready(value) = step(self) {
                return Some(value);
            }
            let jobs = self.stores.jobs.take_unstarted();
            if jobs.is_empty() {
                return None;
            }
            for Job { lane, work } in jobs {
                self.stores.jobs.finish(lane, work());
            }
        }
    }
}
