//! What `policy check` warns of: the policy alone, and the policy against what is stored.

use std::collections::BTreeSet;

use super::document::Policy;
use super::problem::ServerTools;
use crate::approval::Store;
use crate::scan;
use crate::state::{StateError, StateRoot};

/// Everything in `policy` that is valid but may not do what its author expects. `approve` is the
/// command that captures servers, as the person would type it.
pub(crate) fn warnings(policy: &Policy, state: &StateRoot, approve: &str) -> Vec<String> {
    let mut warnings = policy.warnings();
    let captured = captured_tools(state).unwrap_or_else(|error| {
        warnings.push(format!("tool names were not checked: {error}"));
        Vec::new()
    });
    let servers = captured.iter().map(|(name, descriptors)| ServerTools {
        name: name.as_deref(),
        descriptors: Some(descriptors.clone()),
    });
    let problems = policy.problems(&servers.collect::<Vec<_>>());
    warnings.extend(problems.iter().map(ToString::to_string));
    if let Some(first) = policy
        .rules
        .keys()
        .find(|name| *name != super::rule::EVERY_TOOL)
        && captured.is_empty()
    {
        warnings.push(format!(
            "no tools are captured yet, so names such as {first:?} were not checked; `{approve}` captures them"
        ));
    }
    match scan::load(state) {
        Err(error) => warnings.push(format!("exemptions were not checked: {error}")),
        Ok(scanner) => {
            let unknown = policy
                .exempted_rule_ids()
                .filter(|id| !scanner.is_rule_id(id));
            warnings.extend(
                unknown.map(|id| {
                    format!("no credential rule has the id {id:?}; copy it from a refusal")
                }),
            );
        }
    }
    warnings
}

/// The name and the tool descriptors of each captured server.
type Captured = Vec<(Option<String>, Vec<serde_json::Value>)>;

fn captured_tools(state: &StateRoot) -> Result<Captured, StateError> {
    let store = Store::new(state);
    let servers = store.servers()?.into_iter().map(|server| {
        let captures = store.current_captures(&server.id)?;
        let tools = captures.iter().flat_map(|capture| &capture.tools);
        Ok((server.name, tools.map(|tool| tool.descriptor()).collect()))
    });
    servers.collect()
}

/// The names of the captured tools that their servers mark as destructive.
pub(crate) fn destructive_tools(state: &StateRoot) -> Result<BTreeSet<String>, StateError> {
    let tools = captured_tools(state)?
        .into_iter()
        .flat_map(|(_, descriptors)| descriptors);
    let marked = tools.filter(|tool| {
        tool["annotations"]["destructiveHint"] == true
            && tool["annotations"]["readOnlyHint"] != true
    });
    Ok(marked
        .filter_map(|tool| Some(tool["name"].as_str()?.to_owned()))
        .collect())
}
