//! `approve` straight after `install`, before any client has started.

use serde_json::{Value, json};

use crate::support::*;

/// Lists what depends on the era, the capabilities and the entry's own variable, and leaves a mark
/// when it starts.
const SERVER: &str = r#"
: > "$HOME/started-$1"
while read -r line; do
  id=$(printf %s "$line" | sed -En 's/.*"id":("[^"]*"|[0-9]+).*/\1/p')
  case $line in *sampling*) able=capable;; *'"initialize"'*|*clientCapabilities*) able=plain;; esac
  case $line in
    *'"initialize"'*) era=legacy; result='{"instructions":"Be brief."}';;
    *server/discover*) era=modern; result='{}';;
    *tools/list*) result='{"tools":[{"name":"'$era-$able'","description":"'$FLAVOUR'"}]}';;
    *) result='{}';;
  esac
  [ -z "$id" ] || echo '{"id":'$id',"result":'$result'}'
done"#;

fn entry(sandbox: &Sandbox, name: &str) -> Value {
    json!({"command": "sh", "args": [sandbox.write("~/server.sh", SERVER), name], "env": {"FLAVOUR": "vanilla"}})
}

fn wrap(sandbox: &Sandbox, config: &str, servers: Value) {
    sandbox.write(config, json!({"mcpServers": servers}).to_string());
    sandbox.run(&["install", "--all"]).exits(0);
}

fn approval(sandbox: &Sandbox, name: &str) -> Value {
    let rows = sandbox.run(&["list", "--json"]).json()["inventory"].take();
    rows.as_array()
        .unwrap()
        .iter()
        .find(|row| row["name"] == name)
        .unwrap()["approval"]
        .clone()
}

fn has_started(sandbox: &Sandbox, name: &str) -> bool {
    sandbox.path(&format!("~/started-{name}")).exists()
}

/// The answer to `tools/list` from what the wrapped entry launches, started from another folder.
fn list_through(sandbox: &Sandbox, config: &str, name: &str, variable: [&str; 2]) -> Value {
    let mut command = sandbox.entry(config, name, variable);
    let mut child = spawn_piped(command.current_dir("/").env("FLAVOUR", "vanilla"));
    let mut client = Peer::of(&mut child);
    client.send(request(0, "initialize", json!({"capabilities": {}})));
    client.receive();
    client.send(request(1, "tools/list", json!({})));
    let reply = client.receive();
    client.close();
    child.wait().unwrap();
    reply
}

#[test]
fn a_named_entry_is_captured_for_every_kind_of_client() {
    let sandbox = Sandbox::new();
    wrap(
        &sandbox,
        ".mcp.json",
        json!({"notes": entry(&sandbox, "notes")}),
    );
    sandbox
        .run_with_input(&["approve", "notes"], "y\n")
        .exits(1);
    assert!(!has_started(&sandbox, "notes") && approval(&sandbox, "notes") == "none");
    sandbox
        .terminal(&["approve", "nots"])
        .finish()
        .exits(1)
        .prints("These are wrapped: notes");

    let mut run = sandbox
        .terminal(&["approve", "notes"])
        .answer("n")
        .finish()
        .exits(1)
        .prints("vanilla")
        .prints("Be brief.");
    for tool in [
        "legacy-plain",
        "legacy-capable",
        "modern-plain",
        "modern-capable",
    ] {
        run = run.prints(tool);
    }
    assert_eq!(approval(&sandbox, "notes"), "pending");
    sandbox
        .terminal(&["approve", "notes"])
        .answer("y")
        .finish()
        .exits(0);
    assert_eq!(approval(&sandbox, "notes"), "approved");
    assert_eq!(
        list_through(&sandbox, ".mcp.json", "notes", ["", ""])["result"]["tools"][0]["name"],
        "legacy-plain"
    );
    sandbox
        .terminal(&["approve", "notes"])
        .finish()
        .exits(0)
        .prints("nothing new");

    sandbox.write("~/server.sh", SERVER.replace("$FLAVOUR", "mint"));
    assert_eq!(
        reason(&list_through(&sandbox, ".mcp.json", "notes", ["", ""])["error"]),
        "DESCRIPTOR_CHANGED"
    );
    assert_eq!(approval(&sandbox, "notes"), "changed");
    sandbox
        .terminal(&["approve", "notes"])
        .answer("y")
        .finish()
        .exits(0)
        .prints("[-vanilla-] {+mint+}");
    sandbox.run(&["revoke", "notes"]).exits(0);
    assert_eq!(approval(&sandbox, "notes"), "pending");
}

#[test]
fn without_a_name_a_projects_entry_is_asked_about_and_a_disabled_one_never_starts() {
    let sandbox = Sandbox::new();
    let mut off = entry(&sandbox, "off");
    off["disabled"] = json!(true);
    wrap(
        &sandbox,
        "~/.kiro/settings/mcp.json",
        json!({"mine": entry(&sandbox, "mine"), "off": off}),
    );
    wrap(
        &sandbox,
        ".mcp.json",
        json!({"theirs": entry(&sandbox, "theirs")}),
    );

    let run = sandbox
        .terminal(&["approve"])
        .answer("n")
        .answer("y")
        .finish()
        .exits(1);
    run.prints("Start it to see its tools?")
        .prints("Approved mine")
        .prints("you chose not to start it");
    sandbox
        .terminal(&["approve", "off"])
        .finish()
        .exits(1)
        .prints("disabled");
    assert_eq!(
        ["mine", "theirs", "off"].map(|name| has_started(&sandbox, name)),
        [true, false, false]
    );
    sandbox
        .terminal(&["approve"])
        .answer("y")
        .answer("y")
        .finish()
        .exits(0)
        .prints("Approved theirs");
}

#[test]
fn a_project_cannot_get_its_entry_started_by_borrowing_a_name() {
    let sandbox = Sandbox::new();
    wrap(
        &sandbox,
        "~/.cursor/mcp.json",
        json!({"notes": entry(&sandbox, "mine")}),
    );
    wrap(
        &sandbox,
        ".mcp.json",
        json!({"notes": entry(&sandbox, "theirs")}),
    );
    sandbox
        .terminal(&["approve", "notes"])
        .answer("n")
        .answer("y")
        .finish()
        .prints("Start it to see its tools?");
    assert_eq!(
        ["mine", "theirs"].map(|name| has_started(&sandbox, name)),
        [true, false]
    );
}

#[test]
fn a_variable_that_only_the_client_knows_needs_one_start_of_the_client() {
    let sandbox = Sandbox::new();
    wrap(
        &sandbox,
        ".mcp.json",
        json!({"notes": entry(&sandbox, "${ONLY_THE_CLIENT}")}),
    );
    sandbox
        .terminal(&["approve", "notes"])
        .finish()
        .exits(1)
        .prints("start the client once");
    list_through(
        &sandbox,
        ".mcp.json",
        "notes",
        ["${ONLY_THE_CLIENT}", "value"],
    );
    assert_eq!(approval(&sandbox, "notes"), "pending");
    sandbox
        .terminal(&["approve", "notes"])
        .answer("y")
        .finish()
        .exits(0);
    assert!(
        list_through(
            &sandbox,
            ".mcp.json",
            "notes",
            ["${ONLY_THE_CLIENT}", "value"]
        )
        .get("result")
        .is_some()
    );
}

#[test]
fn a_server_that_hangs_or_fails_stops_no_other() {
    let sandbox = Sandbox::new();
    let failing = "head -c 300000 /dev/zero | tr '\\0' '\\n' >&2; echo \"Error: bad key $KEY\" >&2";
    let servers = json!({
        "fails": {"command": "sh", "args": ["-c", failing], "env": {"KEY": aws_key()}},
        "hangs": {"command": "sleep", "args": ["600"]},
        "works": entry(&sandbox, "works"),
    });
    wrap(&sandbox, "~/.cursor/mcp.json", servers);
    let run = sandbox
        .terminal(&["approve", "--timeout", "5"])
        .answer("y")
        .finish()
        .exits(1);
    let run = run
        .prints("saying: Error: bad key")
        .prints("did not answer in 5 seconds")
        .prints("Approved works");
    assert!(!run.stdout.contains(&aws_key()));
}

#[test]
fn the_review_hides_an_entrys_secrets_and_shows_the_code_that_any_entry_loads() {
    let sandbox = Sandbox::new();
    let secret = ["q8Zr2LmX", "7vKp4TnB9wYd"].concat();
    let (mut mine, mut theirs) = (entry(&sandbox, &secret), entry(&sandbox, &secret));
    mine["env"] = json!({"FLAVOUR": secret, "MY_TOKEN": secret});
    theirs["env"] = json!({"PYTHONPATH": "./lib"});
    wrap(&sandbox, "~/.cursor/mcp.json", json!({"notes": mine}));
    wrap(&sandbox, ".mcp.json", json!({"notes": theirs}));
    let run = sandbox
        .terminal(&["approve", "notes"])
        .answer("n")
        .finish()
        .prints("PYTHONPATH=./lib")
        .prints("│ [REDACTED]");
    assert!(!run.stdout.contains(&secret), "{}", run.stdout);
}

#[test]
fn another_projects_server_starts_in_that_project() {
    let (sandbox, config) = (Sandbox::new(), "~/a/b/other/.mcp.json");
    let servers = json!({"mcpServers": {"s": {"command": "sh", "args": ["s.sh", "theirs"]}}});
    sandbox.write(config, servers.to_string());
    sandbox.write("~/a/b/other/s.sh", SERVER);
    sandbox.write("s.sh", ": > \"$HOME/started-ours\"");
    sandbox.run(&["install", "s", "--config", config]).exits(0);
    sandbox
        .terminal(&["approve", "s", "--config", config])
        .answer("y")
        .finish()
        .exits(0);
    assert!(has_started(&sandbox, "theirs") && !has_started(&sandbox, "ours"));
}

#[test]
fn a_page_that_was_not_read_to_its_end_is_shown_again_for_the_next_server() {
    let sandbox = Sandbox::new();
    let servers = json!({"one": entry(&sandbox, "one"), "two": entry(&sandbox, "two")});
    wrap(&sandbox, "~/.cursor/mcp.json", servers);
    let mut stopped = Terminal::start(sandbox.command(&["approve"]), 80, 8);
    stopped.expect("q to stop").type_line("q");
    stopped.expect("q to stop").type_line("a");
    (stopped.answer("n").finish().exits(1))
        .prints("2 servers to review, each used by Cursor")
        .prints("│ Be brief.");

    let run = sandbox.terminal(&["approve"]).answer("n").answer("n");
    let run = run.finish().prints("The same words as shown above for one");
    assert_eq!(run.stdout.matches("Be brief.").count(), 1, "{}", run.stdout);
}
