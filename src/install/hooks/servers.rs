//! What a client's hooks and its proxies need to know of each other.

use super::standing::Standing;
use crate::client::{Catalog, Hooks, read_text};
use crate::host::Host;
use crate::install::inspect::Inspector;
use crate::install::inspect::recognise::{Wrapping, wrapping};
use crate::state::StateRoot;

/// Whether a proxy judges the tool called `tool`. `catalog` has only the client that calls it.
pub fn is_wrapped_call(tool: &str, hooks: &Hooks, catalog: &Catalog, host: &Host) -> bool {
    let Some((before, after)) = hooks.tools.mcp.split_once("{server}") else {
        return tool.starts_with(&hooks.tools.mcp);
    };
    // Clients differ in which signs of a server's name they turn into `_`.
    let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let Some(rest) = tool
        .strip_prefix(before)
        .filter(|rest| rest.contains(after))
        .map(plain)
    else {
        return false;
    };
    let mut servers = servers(catalog, host).unwrap_or_default();
    servers.retain(|(name, _)| rest.starts_with(&plain(&format!("{name}{after}"))));
    !servers.is_empty() && servers.iter().all(|(_, is_wrapped)| *is_wrapped)
}

/// Whether no tool of the client `id` could write a placeholder unchecked, and that client is the
/// one that has called itself `caller`.
pub fn allows_masking(host: &Host, state: &StateRoot, id: &str, caller: &str) -> bool {
    let catalog = Catalog::load_only(state, id);
    let Some(client) = catalog
        .clients
        .first()
        .filter(|client| client.known_as.iter().any(|name| name == caller))
    else {
        return false;
    };
    match &client.hooks {
        Some(hooks) => {
            hooks.restores()
                && Standing::in_client(&Inspector::new(host, state), client).is_guarded()
        }
        None => {
            client.has_no_file_tools
                && servers(&catalog, host)
                    .is_some_and(|servers| servers.iter().all(|(_, is_wrapped)| *is_wrapped))
        }
    }
}

/// The name of each server that the clients of `catalog` may start here, and whether it is wrapped.
/// `None` if a config cannot be read.
fn servers(catalog: &Catalog, host: &Host) -> Option<Vec<(String, bool)>> {
    let mut servers = Vec::new();
    for config in catalog.discover(host) {
        let text = read_text(&config.path).ok()?;
        let document = config.parse(&text).ok()?;
        let entries = config.entries(&document).into_iter();
        let here = entries.filter(|entry| {
            entry
                .project
                .as_ref()
                .is_none_or(|project| host.cwd.starts_with(project))
        });
        servers.extend(here.map(|entry| {
            (
                entry.name().to_owned(),
                matches!(wrapping(&entry), Wrapping::Ours { .. }),
            )
        }));
    }
    Some(servers)
}
