//! The output that `list` and `doctor` share.

use serde_json::{Value, json};

use crate::cli::layout::{Remark, masked};
use crate::cli::{Context, Failure};
use crate::ops::inventory::{Inventory, Unreadable};

/// Reports each unreadable config on stderr, as a failure of `command`.
pub fn report_unreadable(inventory: &Inventory, command: &str) {
    for Unreadable { error, .. } in &inventory.unreadable {
        Failure::new(error)
            .hint("It is unreadable, so its servers are not shown. Correct it, and try again.")
            .report(command);
    }
}

pub fn to_json(inventory: &Inventory, context: &Context) -> Value {
    let rows = inventory.surveys.iter().flat_map(|(config, survey)| {
        survey.rows.iter().map(move |row| {
            json!({
                "name": masked(&row.name),
                "client": row.client,
                "other_clients": row.also,
                "config": config.path.display().to_string(),
                "scope": config.scope,
                "project": row.project,
                "transport": if row.is_remote { "remote" } else { "stdio" },
                "enabled": row.enabled,
                "state": row.state,
                "approval": row.approval,
                "held": row.held.iter().map(|name| masked(name)).collect::<Vec<_>>(),
                "protected": row.is_protected(),
                "server_id": row.server_id,
                "pinned": row.pinned,
                "confined": row.confined,
                "reason": row.reason.as_ref().map(|note| Remark::new(note, context)),
                "problems": Remark::all(&row.problems, context),
                "advice": Remark::all(&row.advice, context),
            })
        })
    });
    let gone = inventory.surveys.iter().flat_map(|(config, survey)| {
        survey.gone.iter().map(move |(name, note)| {
            json!({"name": masked(name), "config": config.path.display().to_string(), "problems": [Remark::new(note, context)]})
        })
    });
    let unreadable = inventory.unreadable.iter().map(
        |Unreadable {
             path,
             client,
             error,
         }| {
            json!({"config": path.display().to_string(), "client": client, "error": error})
        },
    );
    json!({
        "inventory": rows.collect::<Vec<_>>(),
        "hooks": super::hooks::to_json(&inventory.hooks, context),
        "gone": gone.collect::<Vec<_>>(),
        "unreadable": unreadable.collect::<Vec<_>>(),
    })
}
