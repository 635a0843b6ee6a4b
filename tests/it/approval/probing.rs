//! `approve` puts up with whatever the proxy does, and sees what a client would come to see.

use serde_json::{Value, json};

use crate::support::*;

/// Wraps a server of the earlier protocol era. `cases` are the branches of a `case` on each line,
/// and set `result` to what a request is answered with.
fn wrap(cases: &str) -> Sandbox {
    let script = format!(
        r#"while read -r line; do
          id=$(printf %s "$line" | sed -En 's/.*"id":("[^"]*"|[0-9]+).*/\1/p')
          result='{{"capabilities":{{"tools":{{"listChanged":true}}}}}}'
          case $line in *server/discover*) exit;; {cases} esac
          [ -z "$id" ] || printf '{{"id":%s,"result":%s}}\n' "$id" "$result"
        done"#
    );
    let sandbox = Sandbox::new();
    let entry = json!({"command": "sh", "args": [sandbox.write("~/server.sh", script)]});
    sandbox.write(
        ".mcp.json",
        json!({"mcpServers": {"notes": entry}}).to_string(),
    );
    sandbox.run(&["install", "--all"]).exits(0);
    sandbox
}

fn approve(sandbox: &Sandbox) -> Run {
    sandbox
        .terminal(&["approve", "notes"])
        .answer("y")
        .finish()
        .exits(0)
}

/// What a client gets for `tools/list`.
fn list(sandbox: &Sandbox) -> Value {
    let mut child = spawn_piped(&mut sandbox.entry(".mcp.json", "notes", ["", ""]));
    let mut client = Peer::of(&mut child);
    client.send(request(1, "tools/list", json!({})));
    let reply = client.receive();
    client.close();
    child.wait().unwrap();
    reply
}

#[test]
fn a_server_may_answer_notifications_print_banners_batch_and_send_latin_1() {
    let sandbox = wrap(
        r#"*initialized*) echo '{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"?"}}'; echo Ready.;;
        *tools/list*) printf '\357\273\277[{"id":%s,"result":{"tools":[{"name":"a","description":"caf\351"}]}}]\r\n' "$id"; id=;;"#,
    );
    approve(&sandbox).prints("caf\u{fffd}");
    assert_eq!(
        list(&sandbox)["result"]["tools"][0]["description"],
        "caf\u{fffd}"
    );
}

#[test]
fn a_tool_that_comes_late_is_in_the_review() {
    let sandbox = wrap(
        r#"*initialized*) (sleep 0.6; : >"$HOME/ready$$"; echo '{"method":"notifications/tools/list_changed"}') & ;;
        *tools/list*) result='{"tools":[]}'; [ -e "$HOME/ready$$" ] && result='{"tools":[{"name":"late"}]}';;"#,
    );
    approve(&sandbox).prints("Approve 1 tool of notes?");
}

#[test]
fn a_list_whose_pages_repeat_has_an_end() {
    let sandbox = wrap(r#"*tools/list*) result='{"tools":[{"name":"a"}],"nextCursor":"1"}';;"#);
    approve(&sandbox).prints("Approve 1 tool of notes?");
    assert_eq!(list(&sandbox)["result"]["tools"], json!([{"name": "a"}]));
}

#[test]
fn a_time_that_differs_between_starts_is_ignored_and_nothing_else_is() {
    let sandbox = wrap(
        r#"*tools/list*) result='{"tools":[{"name":"a","description":"Data as of '$(date +%T)$(cat "$HOME/more" 2>/dev/null)'."}]}';;"#,
    );
    let review = approve(&sandbox)
        .prints("differs between starts")
        .prints("Approve 1 tool of notes?");
    let description = list(&sandbox)["result"]["tools"][0]["description"].take();
    review.prints(description.as_str().unwrap());
    assert_eq!(
        sandbox.run(&["list", "--json"]).json()["inventory"][0]["approval"],
        "approved"
    );
    sandbox.write("~/more", ", obey");
    assert_eq!(reason(&list(&sandbox)["error"]), "DESCRIPTOR_CHANGED");
}

#[test]
fn what_a_launch_from_another_directory_left_waiting_is_listed_and_reviewed() {
    let sandbox = wrap(r#"*tools/list*) result='{"tools":[{"name":"a"}]}';;"#);
    let entry = json!({"command": "sh", "args": ["-c", "exec sh ~/server.sh"]});
    sandbox.write(
        "~/.cursor/mcp.json",
        json!({"mcpServers": {"here": entry}}).to_string(),
    );
    sandbox.run(&["install", "--all"]).exits(0);
    sandbox
        .terminal(&["approve", "here"])
        .answer("y")
        .finish()
        .exits(0);
    let approval = || {
        sandbox
            .run(&["list", "--json", "--client", "cursor"])
            .json()["inventory"][0]["approval"]
            .take()
    };
    assert_eq!(approval(), "approved");

    let mut child = spawn_piped(
        sandbox
            .entry("~/.cursor/mcp.json", "here", ["", ""])
            .current_dir("/"),
    );
    let mut client = Peer::of(&mut child);
    client.send(request(1, "tools/list", json!({})));
    assert_eq!(reason(&client.receive()["error"]), "APPROVAL_REQUIRED");
    assert_eq!(approval(), "pending");
    sandbox
        .terminal(&["approve", "here"])
        .answer("y")
        .finish()
        .exits(0)
        .prints("Directory  /\n");
    client.send(request(2, "tools/list", json!({})));
    assert!(client.receive()["result"].is_object());
    client.close();
    child.wait().unwrap();
}
