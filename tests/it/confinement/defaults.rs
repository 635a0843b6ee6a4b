//! Which servers a first approval confines.

use serde_json::json;

use super::home::Home;

const EVERYTHING: &str = "@modelcontextprotocol/server-everything";
const MEMORY: &str = "@modelcontextprotocol/server-memory";

/// A home whose server tries to read a file of the user's as it starts.
fn prying(package: &str) -> Home {
    let home = Home::new(package);
    home.sandbox.write("~/diary", "dear diary");
    // Spelled as a path, it would be one that the entry names.
    home.install(
        &[],
        json!({"READ_AT_START": home.path("~/diary").replace('/', "|")}),
        &[],
    );
    home
}

#[test]
fn a_first_approval_confines_a_server_that_needs_no_folder_and_its_probe() {
    let home = prying(EVERYTHING);
    let review = home
        .agree(&["approve", "s"])
        .prints("Confined. It can read");
    review.prints("PermissionDenied");
    assert_eq!(home.row()["confined"], true);
    let mut session = home.start();
    session.cannot("read", &home.path("~/diary"));
    session.finish();

    home.agree(&["confine", "s", "--off"]);
    home.run(&["revoke", "s"]).exits(0);
    home.agree(&["approve", "s"]).prints("Not confined");
    assert_eq!(home.row()["confined"], false);
}

#[test]
fn a_server_that_was_approved_earlier_stays_as_it_is() {
    let home = prying(EVERYTHING);
    home.agree(&["approve", "s"]);
    std::fs::remove_dir_all(home.sandbox.state().join("confinement")).unwrap();
    home.agree(&["approve", "s"]).prints("dear diary");
    assert_eq!(home.row()["confined"], false);
    home.run(&["doctor"]).prints("sunglasses confine s");
}

#[test]
fn other_servers_are_confined_only_on_request() {
    for package in ["unknown", "@modelcontextprotocol/server-filesystem", MEMORY] {
        let home = prying(package);
        home.agree(&["approve", "s"]).prints("dear diary");
        assert_eq!(home.row()["confined"], false, "{package}");
    }
}

#[test]
fn a_server_is_never_cut_off_from_its_data() {
    let home = Home::new(MEMORY);
    for (env, cause) in [
        (json!({}), "inside its package"),
        (
            json!({"MEMORY_FILE_PATH": "memory.jsonl"}),
            "inside its package",
        ),
        (
            json!({"MEMORY_FILE_PATH": home.path("~/memory.jsonl")}),
            "a folder of its own",
        ),
    ] {
        home.install(&[], env, &[]);
        home.run(&["confine", "s"]).exits(1).complains(cause);
    }
    home.sandbox.write("~/memory/graph.jsonl", "original");
    home.install(
        &[],
        json!({"MEMORY_FILE_PATH": home.path("~/memory/graph.jsonl")}),
        &[],
    );
    home.agree(&["approve", "s"]).prints("Confined.");
    let mut session = home.start();
    session.can("write", &home.path("~/memory/new"));
    session.can(
        "rename",
        &format!(
            "{} -> {}",
            home.path("~/memory/new"),
            home.path("~/memory/graph.jsonl")
        ),
    );
    session.finish();
}

#[test]
fn a_server_reads_the_projects_variables_only_if_its_own_are_there() {
    let home = prying("tavily-mcp");
    home.agree(&["approve", "s"]);
    for (text, is_open) in [
        ("OTHER=1\n", false),
        ("OTHER=1\r\nexport TAVILY_API_KEY=x\r\n", true),
    ] {
        home.sandbox.write(".env", text);
        let mut session = home.start();
        assert_eq!(session.attempt("open", ".env").is_ok(), is_open);
        session.finish();
    }
}
