//! Keeps the list in `docs/clients.md` the same as the files in `clients/`.

use serde_json::Value;

use crate::support::*;

#[test]
fn the_page_of_clients_is_current() {
    let run = Sandbox::new().run(&["clients", "--json"]).exits(0);
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    let mut clients = report["clients"].as_array().unwrap().clone();
    clients.sort_by_key(|client| client["id"].as_str().map(str::to_owned));
    let mut table = "\n| Evidence | Clients |\n|---|---|\n".to_owned();
    for (evidence, meaning) in [
        ("run", "Run on Linux"),
        ("docs", "Its own documentation or source"),
        ("peers", "Other tools' tables"),
    ] {
        let ids: Vec<String> = (clients.iter())
            .filter(|client| client["evidence"] == evidence)
            .map(|client| format!("`{}`", client["id"].as_str().unwrap()))
            .collect();
        table += &format!("| {meaning} | {} |\n", ids.join(", "));
    }
    assert_generated("docs/clients.md", &table);
}
