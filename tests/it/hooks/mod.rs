//! The hooks for built-in tools, and `setup`.

mod events;
mod installing;
#[cfg(unix)]
mod setup;

use serde_json::Value;

use crate::support::*;

/// The row of `client` under `hooks` in `list --json`.
#[track_caller]
fn standing(sandbox: &Sandbox, client: &str) -> Value {
    let rows = sandbox.run(&["list", "--json"]).json()["hooks"].take();
    let row = rows
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["client"] == client);
    row.unwrap_or_else(|| panic!("{rows}")).clone()
}
