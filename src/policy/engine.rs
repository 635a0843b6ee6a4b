//! Decides one tool call: a block first, then the argument rules, then the rate limit.

use serde_json::{Value, json};

use super::folder::Base;
use super::watch::Watch;
use super::window::{Admission, Windows};
use super::{Policy, PolicyError, Rule};
use crate::host::Host;
use crate::state::{StateError, StateRoot};

/// A server's policy, kept up to date, with the calls counted against it.
pub(crate) struct PolicyEngine {
    policy: Option<Policy>,
    watch: Option<Watch>,
    windows: Windows,
    base: Base,
    last_call_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Call<'a> {
    pub tool: &'a str,
    /// Raw JSON, parsed only if a rule needs it.
    pub arguments: Option<&'a str>,
    /// Whether this is a later round of a call that was counted already.
    pub is_retry: bool,
    pub enforce: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Verdict {
    /// The `reason_code` of the decision line.
    pub reason: &'static str,
    pub rate_limit_remaining: Option<u64>,
    /// Logged, and not enforced.
    pub require: Option<&'static str>,
    /// The argument rule that denied the call, for its receipt.
    pub rule_ids: Vec<String>,
    pub denial: Option<Denial>,
}

/// The error that answers a denied call, when the policy is enforced.
#[derive(Debug)]
pub(crate) struct Denial {
    pub message: String,
    pub data: Option<Value>,
}

impl PolicyEngine {
    pub fn new(
        policy: Option<Policy>,
        state: &StateRoot,
        server_id: &str,
        host: &Host,
    ) -> PolicyEngine {
        let source = policy.as_ref().and_then(|policy| policy.source.as_ref());
        let beside = source.and_then(|source| source.path.parent());
        PolicyEngine {
            watch: source.and_then(Watch::new),
            windows: Windows::new(state, server_id),
            base: Base {
                os: host.os,
                home: host.home.clone(),
                policy_folder: beside.unwrap_or(&host.cwd).to_owned(),
            },
            last_call_ms: None,
            policy,
        }
    }

    pub fn policy(&self) -> Option<&Policy> {
        self.policy.as_ref()
    }

    pub fn digest(&self) -> &str {
        self.policy().map_or("none", Policy::digest)
    }

    /// Takes up an edit of the policy's file, and says how that went, once for each edit. After a
    /// broken edit the last good policy stays.
    pub fn reload(&mut self) -> Option<Result<(), PolicyError>> {
        let edited = self.watch.as_mut()?.changed(self.last_call_ms)?;
        Some(edited.map(|policy| self.policy = Some(policy)))
    }

    /// Decides `call`, and counts it if it is allowed.
    pub fn judge(&mut self, call: &Call<'_>, now_ms: u64) -> Result<Verdict, StateError> {
        self.last_call_ms = Some(now_ms);
        let tool = if call.tool.is_empty() {
            "unknown"
        } else {
            call.tool
        };
        let allowed = Verdict {
            reason: if call.enforce {
                "policy_allow"
            } else {
                "observe_mode"
            },
            ..Verdict::default()
        };
        let Some((name, rule)) = self.policy.as_ref().and_then(|policy| policy.rule(tool)) else {
            return Ok(allowed);
        };
        let allowed = Verdict {
            require: rule.require,
            ..allowed
        };

        if rule.block {
            return Ok(Verdict::denied(
                rule,
                "policy_block",
                format!("Tool \"{tool}\" is blocked by policy"),
                None,
            ));
        }
        for argument in &rule.arguments {
            if let Err(breach) = argument.check(call.arguments, &self.base) {
                let (argument, reason) = (&argument.name, "argument_denied");
                let id = format!("tools.{name}.arguments.{argument}{}", breach.field);
                let message = format!(
                    "Tool \"{tool}\" is denied by policy rule {id}: {argument:?} {}",
                    breach.demand
                );
                let data = json!({"reason_code": reason, "rule": id, "argument": argument});
                return Ok(Verdict {
                    rule_ids: vec![id],
                    ..Verdict::denied(rule, reason, message, Some(data))
                });
            }
        }
        let Some(limit) = &rule.rate_limit else {
            return Ok(allowed);
        };
        Ok(
            match self.windows.admit(tool, limit, call.is_retry, now_ms)? {
                Admission::Within { remaining } => Verdict {
                    reason: "policy_allow",
                    rate_limit_remaining: Some(remaining),
                    ..allowed
                },
                Admission::Exceeded { retry_after_ms } => {
                    let message = format!("Tool \"{tool}\" rate limit exceeded ({limit})");
                    let data = retry_after_ms.map(|ms| json!({"retry_after_ms": ms}));
                    Verdict {
                        rate_limit_remaining: Some(0),
                        ..Verdict::denied(rule, "rate_limit_exceeded", message, data)
                    }
                }
            },
        )
    }
}

impl Verdict {
    fn denied(rule: &Rule, reason: &'static str, message: String, data: Option<Value>) -> Verdict {
        Verdict {
            reason,
            require: rule.require,
            denial: Some(Denial { message, data }),
            ..Verdict::default()
        }
    }
}
