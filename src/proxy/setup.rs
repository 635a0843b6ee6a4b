//! Puts a proxy's session together from its options, its environment and the state root.

use std::sync::Arc;

use super::stderr::Stderr;
use super::stores::FileStores;
use crate::guard::{Pipeline, Receipts};
use crate::launch::Address;
use crate::policy::{Policy, PolicyEngine, administrator_path};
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
        let mut settings = address.settings(&server);
        if let Some(source) = policy.as_ref().and_then(|policy| policy.source.as_ref()) {
            settings.options.policy = Some(source.path.clone());
        }
        let engine = PolicyEngine::new(policy, server.name.clone(), address.host);

        let mut notes = Vec::new();
        if options.observe {
            notes.push(
                "observe mode: findings and denials are logged, and their messages pass".to_owned(),
            );
        } else if engine.user_policy().is_some() && !options.enforce {
            notes.push("the policy is logged only, not enforced; add --enforce to stop the calls that it denies".to_owned());
        }
        if engine.administrator_policy().is_some() && (!notes.is_empty() || options.verbose) {
            let path = administrator_path().display();
            notes.push(format!("the administrator's policy {path} is enforced"));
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
                engine.digest()
            ));
        }
        let mut stores = FileStores::new(address, server, Arc::clone(&scanner), &engine, stderr);
        notes.iter().for_each(|note| stores.note(note));
        Session::new(Pipeline::new(settings, scanner, Some(engine)), stores)
    }
}
