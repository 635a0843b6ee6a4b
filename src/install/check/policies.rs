//! Compares each policy with the tools of the servers that use it.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::approval::Store;
use crate::install::inspect::Inspector;
use crate::install::note::{Code, Note};
use crate::policy::{Policy, Problem, ServerTools, locate};
use crate::proxy_args::Launch;
use crate::state::StateRoot;

/// Something in a policy that may not do what its author expects.
pub struct PolicyFinding {
    pub note: Note,
    /// Whether a rule can match nothing, so that it protects nothing.
    pub fails: bool,
}

/// The findings of each policy file.
pub struct PolicyFindings {
    by_file: HashMap<PathBuf, Vec<PolicyFinding>>,
    /// The file that each working directory and `--policy` lead to.
    files: HashMap<PathBuf, PathBuf>,
}

impl PolicyFindings {
    /// Checks the policies of `users`. A rule for one server's tool matches nothing in another, so
    /// `users` must have every entry that shares those policies.
    pub fn new<'l>(
        inspector: &Inspector,
        users: impl Iterator<Item = &'l Launch>,
    ) -> PolicyFindings {
        let mut by_policy: HashMap<PathBuf, Vec<ServerTools>> = HashMap::new();
        let (Inspector { host, state, .. }, mut files) = (inspector, HashMap::new());
        for launch in users {
            if let Some(written) = &launch.wrapper.options.policy
                && let Ok(path) = dunce::canonicalize(locate(written, &launch.cwd, host, state))
            {
                files.insert(launch.cwd.join(written), path.clone());
                by_policy.entry(path).or_default().push(ServerTools {
                    name: launch.wrapper.name.as_deref(),
                    descriptors: captured_tools(state, launch),
                });
            }
        }
        // A policy that does not load is reported with the other causes of a failed start.
        let checked = by_policy.into_iter().filter_map(|(path, servers)| {
            let problems = Policy::load(&path).ok()?.problems(&servers);
            let findings = problems.iter().map(|problem| PolicyFinding {
                note: Note::new(code(problem), format!("in {}: {problem}", path.display())),
                fails: problem.fails(),
            });
            let findings = findings.collect();
            Some((path, findings))
        });
        PolicyFindings {
            by_file: checked.collect(),
            files,
        }
    }

    /// The findings of the policy that `launch` uses.
    pub fn of(&self, launch: &Launch) -> &[PolicyFinding] {
        let written = launch.wrapper.options.policy.as_ref();
        let file = written.and_then(|path| self.files.get(&launch.cwd.join(path)));
        let findings = file.and_then(|file| self.by_file.get(file));
        findings.map_or(&[], Vec::as_slice)
    }
}

/// The descriptors of the tools that the entry's server offers, if it has been captured.
fn captured_tools(state: &StateRoot, launch: &Launch) -> Option<Vec<Value>> {
    let own =
        (launch.wrapper.state_root.as_ref()).map(|root| StateRoot::new(launch.cwd.join(root)));
    let store = Store::new(own.as_ref().unwrap_or(state));
    let mut captures = Vec::new();
    for server in store.servers_of(launch).ok()? {
        captures.extend(store.current_captures(&server.id).ok()?);
    }
    let tools = captures.iter().flat_map(|capture| &capture.tools);
    (!captures.is_empty()).then(|| tools.map(|tool| tool.descriptor()).collect())
}

fn code(problem: &Problem) -> Code {
    match problem {
        Problem::UnmatchedRule { .. } => Code::PolicyRuleUnmatched,
        Problem::UnmatchedArgument { .. } => Code::PolicyArgumentUnmatched,
        Problem::HiddenButNotBlocked { .. } => Code::PolicyHideWithoutBlock,
        Problem::NearSpelling { .. } => Code::PolicyNearSpelling,
    }
}
