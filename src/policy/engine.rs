//! Applies a policy to the calls of one server.

use serde_json::{Value, json};

use super::document::Policy;
use super::folder::Base;
use super::rate::RateLimit;
use crate::host::Host;

pub(crate) struct PolicyEngine {
    policy: Policy,
    base: Base,
    server_name: Option<String>,
}

/// Why the policy denies a call.
#[derive(Debug)]
pub(crate) struct Denial {
    /// The `reason_code` of the receipt.
    pub reason: &'static str,
    pub message: String,
    pub data: Option<Value>,
    /// The argument rule that the call breaks.
    pub rule_id: Option<String>,
}

impl PolicyEngine {
    pub fn new(policy: Policy, server_name: Option<String>, host: &Host) -> PolicyEngine {
        let beside = (policy.source.as_ref()).and_then(|source| source.path.parent());
        let base = Base {
            os: host.os,
            home: host.home.clone(),
            policy_folder: beside.unwrap_or(&host.cwd).to_owned(),
        };
        PolicyEngine {
            policy: policy.for_server(server_name.as_deref()),
            base,
            server_name,
        }
    }

    #[cfg(any(test, fuzzing))]
    pub fn for_tests(policy: &str) -> PolicyEngine {
        let (os, home, policy_folder) = (crate::host::Os::Linux, "/home".into(), "/".into());
        PolicyEngine {
            policy: policy.parse().expect("the test's policy is valid"),
            base: Base {
                os,
                home,
                policy_folder,
            },
            server_name: None,
        }
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Takes a new version of the same file.
    pub fn replace(&mut self, policy: Policy) {
        self.policy = policy.for_server(self.server_name.as_deref());
    }

    /// Checks a call against its rule's block, and then its argument rules. `arguments` is raw JSON.
    pub fn denial(&self, tool: &str, arguments: Option<&str>) -> Option<Denial> {
        let tool = named(tool);
        let rule = self.policy.rule_for(tool)?;
        if rule.block {
            return Some(Denial {
                reason: "policy_block",
                message: format!("Tool \"{tool}\" is blocked by policy"),
                data: None,
                rule_id: None,
            });
        }
        rule.arguments.iter().find_map(|argument| {
            let breach = argument.check(arguments, &self.base).err()?;
            let id = format!("{}{}", argument.id, breach.field);
            let (argument, reason) = (&argument.name, "argument_denied");
            let demand = breach.demand;
            Some(Denial {
                reason,
                message: format!(
                    "Tool \"{tool}\" is denied by policy rule {id}: {argument:?} {demand}"
                ),
                data: Some(json!({"reason_code": reason, "rule": id, "argument": argument})),
                rule_id: Some(id),
            })
        })
    }

    pub fn rate_limit(&self, tool: &str) -> Option<RateLimit> {
        self.policy.rule_for(named(tool))?.rate_limit.clone()
    }

    pub fn require(&self, tool: &str) -> Option<&'static str> {
        self.policy.rule_for(named(tool))?.require
    }

    pub fn asks(&self, tool: &str) -> bool {
        self.policy
            .rule_for(named(tool))
            .is_some_and(|rule| rule.ask)
    }
}

impl Denial {
    pub fn rate_limit(tool: &str, limit: &RateLimit, retry_after_ms: Option<u64>) -> Denial {
        Denial {
            reason: "rate_limit_exceeded",
            message: format!("Tool \"{}\" rate limit exceeded ({limit})", named(tool)),
            data: retry_after_ms.map(|ms| json!({"retry_after_ms": ms})),
            rule_id: None,
        }
    }
}

/// protect-mcp judges a call with an empty name as one of the tool `unknown`.
fn named(tool: &str) -> &str {
    if tool.is_empty() { "unknown" } else { tool }
}
