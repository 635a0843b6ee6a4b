//! A lead's project, and its clones in other homes.

use serde_json::{Value, json};

use crate::support::{Peer, Sandbox, call, request, spawn_piped, tool};

pub const LOCK: &str = "sunglasses.lock";

/// Offers the tools in the file `tools.json` beside it, with its home in place of `@HOME@`, and
/// leaves a mark when it starts.
const SERVER: &str = r#"
: > "$HOME/started"
while read -r line; do
  id=$(printf %s "$line" | sed -En 's/.*"id":("[^"]*"|[0-9]+).*/\1/p')
  case $line in
    *'"initialize"'*) result='{"instructions":"Be brief."}';;
    *tools/list*) result=$(sed "s|@HOME@|$HOME|" tools.json);;
    *) result='{}';;
  esac
  [ -z "$id" ] || printf '{"id":%s,"result":%s}\n' "$id" "$result"
done"#;

pub fn offer(sandbox: &Sandbox, description: &str) {
    let tools = [tool("read", description), tool("purge", "Deletes all.")];
    sandbox.write("tools.json", json!({"tools": tools}).to_string());
}

/// A project whose one entry is wrapped with a policy, approved without `purge`, and locked.
pub fn lead() -> Sandbox {
    let lead = Sandbox::new();
    lead.write("server.sh", SERVER);
    offer(&lead, "Reads a note in @HOME@/notes.");
    lead.write("mcp/policy.json", r#"{"tools": {"read": {}}}"#);
    let notes = json!({"command": "sh", "args": ["server.sh"]});
    lead.write(
        ".mcp.json",
        format!("{:#}", json!({"mcpServers": {"notes": notes}})),
    );
    let policy = ["--policy", "mcp/policy.json", "--enforce"];
    (lead.run(&[&["install", "notes", "--portable"], &policy[..]].concat())).exits(0);
    approve(&lead);
    lead.run(&["lock"]).exits(0).prints("Locked 1 server");
    lead
}

pub fn approve(sandbox: &Sandbox) {
    let review = sandbox.terminal(&["approve", "notes", "--except", "purge"]);
    review.answer("y").finish().exits(0);
}

/// The project's files at another path, in a home that has never seen Sunglasses.
pub fn clone_of(origin: &Sandbox) -> Sandbox {
    let clone = Sandbox::new();
    for file in [
        ".mcp.json",
        LOCK,
        "server.sh",
        "tools.json",
        "mcp/policy.json",
    ] {
        clone.write(file, origin.read(file));
    }
    clone
}

pub fn edit(sandbox: &Sandbox, file: &str, change: impl FnOnce(&mut Value)) {
    let mut document = serde_json::from_str(&sandbox.read(file)).unwrap();
    change(&mut document);
    sandbox.write(file, format!("{document:#}"));
}

pub fn has_started(sandbox: &Sandbox) -> bool {
    sandbox.path("~/started").exists()
}

/// What the entry's proxy answers to a list of tools, and to a call of `read`.
pub fn list_and_call(sandbox: &Sandbox) -> [Value; 2] {
    let config: Value = serde_json::from_str(&sandbox.read(".mcp.json")).unwrap();
    let args = config["mcpServers"]["notes"]["args"].as_array().unwrap();
    let args = Vec::from_iter(args.iter().map(|word| word.as_str().unwrap()));
    let mut child = spawn_piped(&mut sandbox.command(&args));
    let mut client = Peer::of(&mut child);
    let mut ask = |message| {
        client.send(message);
        client.receive()
    };
    ask(request(0, "initialize", json!({"capabilities": {}})));
    let replies = [
        request(1, "tools/list", json!({})),
        call(2, "read", json!({})),
    ]
    .map(ask);
    client.close();
    child.wait().unwrap();
    replies
}
