//! Puts a proxy's session together from its options, its environment and the state root.

use std::sync::Arc;

use super::stderr::Stderr;
use super::stores::FileStores;
use crate::guard::{Pipeline, Receipts};
use crate::launch::Address;
use crate::policy::{Policy, PolicyEngine};
use crate::scan::Scanner;
use crate::session::Session;

/// What to run.
pub struct ProxyConfig<'a> {
    pub address: Address<'a>,
    pub policy: Option<Policy>,
}

impl ProxyConfig<'_> {
    pub(super) fn into_session(self, scanner: Arc<Scanner>, stderr: Stderr) -> Session<FileStores> {
        let ProxyConfig { address, policy } = self;
        let options = &address.args.options;

        let server = address.server(&scanner);
        let settings = address.settings(&server);

        let mut notes = Vec::new();
        if options.observe {
            notes.push(
                "observe mode: findings and denials are logged, and their messages pass".to_owned(),
            );
        } else if policy.is_some() && !options.enforce {
            notes.push("the policy is logged only, not enforced; add --enforce to stop the calls that it denies".to_owned());
        }
        if options.verbose {
            let gate = if options.gated() { "on" } else { "off" };
            let mode = if options.enforce {
                "enforce"
            } else {
                "observe"
            };
            notes.push(format!(
                "starting {} as server {}; approval {gate}; policy {} in {mode} mode",
                server.target,
                server.id,
                policy.as_ref().map_or("none", Policy::digest)
            ));
        }
        let mut stores = FileStores::new(
            address,
            server.clone(),
            Arc::clone(&scanner),
            policy.as_ref(),
            stderr,
        );
        notes.iter().for_each(|note| stores.note(note));
        let policy = policy.map(|policy| PolicyEngine::new(policy, server.name, address.host));
        Session::new(Pipeline::new(settings, scanner, policy), stores)
    }
}
