//! Applies the administrator's policy and the user's to the calls of one server. A call must
//! satisfy both, so the user's can only add restrictions.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::administrator::{account_home, administrator_policy};
use super::document::Policy;
use super::folder::Base;
use super::rate::RateLimit;
use super::rule::Direction;
use crate::host::{Host, Os};

/// Ends the message of a denial that the user cannot lift.
const BY_ADMINISTRATOR: &str = " (set by the administrator)";

pub(crate) struct PolicyEngine {
    administrator: Option<Layer>,
    /// Why the administrator's file cannot be used. Every call is denied until it can.
    fault: Option<String>,
    user: Option<Layer>,
    server_name: Option<String>,
    os: Os,
    home: PathBuf,
    cwd: PathBuf,
}

/// A policy, and what the folders in it are relative to.
struct Layer {
    policy: Policy,
    base: Base,
}

/// Why a policy denies a call.
#[derive(Debug)]
pub(crate) struct Denial {
    /// The `reason_code` of the receipt.
    pub reason: &'static str,
    pub message: String,
    pub data: Option<Value>,
    /// The argument rule that the call breaks.
    pub rule_id: Option<String>,
    /// Whether it comes from the administrator's policy, which is always enforced.
    pub is_administrators: bool,
}

impl PolicyEngine {
    /// Reads the administrator's policy, and adds the `user`'s.
    pub fn new(user: Option<Policy>, server_name: Option<String>, host: &Host) -> PolicyEngine {
        let mut engine = PolicyEngine {
            administrator: None,
            fault: None,
            user: None,
            server_name,
            os: host.os,
            home: host.home.clone(),
            cwd: host.cwd.clone(),
        };
        if let Some(policy) = user {
            engine.set_user_policy(policy);
        }
        match administrator_policy() {
            Ok(Some(policy)) => engine.set_administrator_policy(policy),
            Ok(None) => {}
            Err(error) => engine.fault = Some(error.to_string()),
        }
        engine
    }

    /// The same for a client's built-in tools. A rule applies to one of those only if it has the
    /// tool's exact name, so that `*` does not switch off the shell.
    pub fn for_builtin_tools(user: Option<Policy>, host: &Host) -> PolicyEngine {
        let mut engine = PolicyEngine::new(user, None, host);
        for layer in engine.administrator.iter_mut().chain(&mut engine.user) {
            layer.policy.names = Default::default();
        }
        engine
    }

    /// An engine with only the user's policy. It reads no file.
    #[cfg(any(test, fuzzing))]
    pub fn for_tests(policy: &str) -> PolicyEngine {
        let mut engine = PolicyEngine {
            administrator: None,
            fault: None,
            user: None,
            server_name: None,
            os: Os::Linux,
            home: "/home".into(),
            cwd: "/".into(),
        };
        engine.set_user_policy(policy.parse().expect("the test's policy is valid"));
        engine
    }

    pub fn set_user_policy(&mut self, policy: Policy) {
        let policy = policy.for_server(self.server_name.as_deref());
        self.user = Some(self.layer(policy, None));
    }

    /// The server's name and `HOME` play no part in this policy, because a user can change both.
    pub fn set_administrator_policy(&mut self, policy: Policy) {
        (self.administrator, self.fault) = (Some(self.layer(policy, account_home())), None);
    }

    pub fn user_policy(&self) -> Option<&Policy> {
        self.user.as_ref().map(|layer| &layer.policy)
    }

    pub fn administrator_policy(&self) -> Option<&Policy> {
        self.administrator.as_ref().map(|layer| &layer.policy)
    }

    /// Whether there is no policy at all.
    pub fn is_empty(&self) -> bool {
        self.layers().next().is_none() && self.fault.is_none()
    }

    /// The digest of the user's policy, or else of the administrator's.
    pub fn digest(&self) -> &str {
        (self.user_policy().or(self.administrator_policy())).map_or("none", Policy::digest)
    }

    /// Checks a call against each policy's block and argument rules. `arguments` is raw JSON.
    pub fn denial(&self, tool: &str, arguments: Option<&str>) -> Option<Denial> {
        let tool = named(tool);
        let denial_of = |layer: &Option<Layer>| layer.as_ref()?.denial(tool, arguments);
        let unusable = self.fault.as_ref().map(|fault| {
            let message = format!("Tool \"{tool}\" is blocked until this is corrected: {fault}");
            Denial::block(message)
        });
        (unusable.or_else(|| denial_of(&self.administrator)))
            .map(Denial::by_administrator)
            .or_else(|| denial_of(&self.user))
    }

    /// The user's limit for `tool`, and the administrator's.
    pub fn rate_limits(&self, tool: &str) -> [Option<RateLimit>; 2] {
        [self.user_policy(), self.administrator_policy()]
            .map(|policy| policy?.rule_for(named(tool))?.rate_limit.clone())
    }

    pub fn require(&self, tool: &str) -> Option<&'static str> {
        (self.layers()).find_map(|layer| layer.policy.rule_for(named(tool))?.require)
    }

    /// Whether either policy has a person confirm each call of `tool`.
    pub fn asks(&self, tool: &str) -> bool {
        self.layers().any(|layer| layer.asks(tool))
    }

    pub fn administrator_asks(&self, tool: &str) -> bool {
        self.administrator.iter().any(|layer| layer.asks(tool))
    }

    /// Whether either policy lets findings of the credential rule `rule_id` pass for `tool`.
    pub fn exempts(&self, tool: &str, rule_id: &str, direction: Direction) -> bool {
        (self.layers()).any(|layer| layer.policy.exempts(tool, rule_id, direction))
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.administrator.iter().chain(&self.user)
    }

    fn layer(&self, policy: Policy, home: Option<PathBuf>) -> Layer {
        let beside = (policy.source.as_ref()).and_then(|source| source.path.parent());
        let base = Base {
            os: self.os,
            home: home.unwrap_or_else(|| self.home.clone()),
            policy_folder: beside.unwrap_or(&self.cwd).to_owned(),
        };
        Layer { policy, base }
    }
}

impl Layer {
    fn asks(&self, tool: &str) -> bool {
        (self.policy.rule_for(named(tool))).is_some_and(|rule| rule.ask)
    }

    fn denial(&self, tool: &str, arguments: Option<&str>) -> Option<Denial> {
        let rule = self.policy.rule_for(tool)?;
        if rule.block {
            return Some(Denial::block(format!(
                "Tool \"{tool}\" is blocked by policy"
            )));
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
                is_administrators: false,
            })
        })
    }
}

impl Denial {
    pub fn rate_limit(tool: &str, limit: &RateLimit, retry_after_ms: Option<u64>) -> Denial {
        Denial {
            reason: "rate_limit_exceeded",
            message: format!("Tool \"{}\" rate limit exceeded ({limit})", named(tool)),
            data: retry_after_ms.map(|ms| json!({"retry_after_ms": ms})),
            rule_id: None,
            is_administrators: false,
        }
    }

    pub fn by_administrator(self) -> Denial {
        Denial {
            message: self.message + BY_ADMINISTRATOR,
            is_administrators: true,
            ..self
        }
    }

    fn block(message: String) -> Denial {
        Denial {
            reason: "policy_block",
            message,
            data: None,
            rule_id: None,
            is_administrators: false,
        }
    }
}

/// protect-mcp judges a call with an empty name as one of the tool `unknown`.
fn named(tool: &str) -> &str {
    if tool.is_empty() { "unknown" } else { tool }
}
