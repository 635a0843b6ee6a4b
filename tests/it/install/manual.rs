//! Keeps the table in `docs/clients.md` the same as the files in `clients/`.

use std::path::Path;

use serde_json::Value;

const MARK: &str = "<!-- The rest is generated from clients/ by: UPDATE_DOCS=1 cargo test --test it install::manual -->\n";

#[test]
fn the_page_of_clients_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut files: Vec<_> = root
        .join("clients")
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    files.sort_by_key(|path| path.with_extension(""));
    let mut table = "\n| Id | Client | Evidence | User's files | Project's files | Note |\n|---|---|---|---|---|---|\n".to_owned();
    for file in files {
        let client: Value =
            toml_edit::de::from_str(&std::fs::read_to_string(&file).unwrap()).unwrap();
        let text = |key: &str| client[key].as_str().unwrap_or_default();
        let paths = |scope: &str| {
            let files = client["files"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|files| files["scope"] == scope);
            let paths = files.flat_map(|files| {
                let is_wrapped = files["leave"].is_null() && files["refuse"].is_null();
                let mark = if is_wrapped { "" } else { " †" };
                let end = if files["plugin"].is_null() { "" } else { "/" };
                files["paths"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(move |path| format!("`{}{end}`{mark}", path.as_str().unwrap()))
            });
            paths.collect::<Vec<_>>().join("<br>")
        };
        let id = file.file_stem().unwrap().display();
        table += &format!(
            "| `{id}` | {} | {} | {} | {} | {} |\n",
            text("name"),
            text("evidence"),
            paths("user"),
            paths("project"),
            text("note")
        );
    }

    let page = root.join("docs/clients.md");
    let present = std::fs::read_to_string(&page)
        .unwrap()
        .replace("\r\n", "\n");
    let current = format!("{}{MARK}{table}", present.split_once(MARK).unwrap().0);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(page, current).unwrap();
    }
    assert!(
        present == current,
        "docs/clients.md is out of date; run this test with UPDATE_DOCS=1"
    );
}
