//! Who made a call, where, and how it ended.

use serde_json::json;

use super::{logs, rows};
use crate::policy::{assert_passes, outline};
use crate::support::{Proxy, Sandbox, aws_key, call, notification, request, text_result};

/// A proxy in the folder `project/src` of a git repository, for a client that has said its name.
fn client_in(sandbox: &Sandbox, project: &str, name: &str, variables: &[(&str, &str)]) -> Proxy {
    sandbox.write(&format!("{project}/.git"), "");
    sandbox.write(&format!("{project}/src/main.c"), "");
    let mut command = Proxy::command(sandbox, &["--no-approval"]);
    command.current_dir(sandbox.path(&format!("{project}/src")));
    command.envs(variables.iter().copied());
    let mut proxy = Proxy::launch(command);
    let params = json!({"capabilities": {}, "clientInfo": {"name": name, "version": "1"}});
    proxy.exchange(request(0, "initialize", params), json!({}));
    proxy
}

#[test]
fn rows_name_the_machine_client_project_and_conversation() {
    let sandbox = Sandbox::new();
    let variables = [("CLAUDE_CODE_SESSION_ID", "first")];
    let mut claude = client_in(&sandbox, "shop", "claude-code", &variables);
    assert_passes(&mut claude, "a", json!({}));
    claude.finish();

    // One server of Codex serves several conversations, whose calls can overlap.
    let mut codex = client_in(&sandbox, "blog", "codex-mcp-client", &[]);
    let received = [(1, "b", "second"), (2, "c", "third")].map(|(id, tool, session)| {
        let params = json!({"name": tool, "_meta": {"sessionId": session}});
        codex.client.send(request(id, "tools/call", params));
        codex.server.receive()
    });
    for request in &received {
        codex.server.reply(request, text_result("done"));
        codex.client.receive();
    }
    codex.finish();
    let mut other = client_in(&sandbox, "blog", "opencode", &[]);
    assert_passes(&mut other, "d", json!({}));
    other.finish();

    let all = rows(&sandbox, &[]);
    assert_eq!(
        outline(&all[..3], &["tool", "client", "conversation"]),
        [
            "a claude-code first",
            "b codex-mcp-client second",
            "c codex-mcp-client third"
        ]
    );
    assert!(all[3]["conversation"].as_str().unwrap().starts_with("pid-"));
    assert_eq!(all[0]["project"], json!(sandbox.path("shop")));
    assert_eq!(all[0]["host"], json!(hostname::get().unwrap().to_str()));
    assert!(all[0]["user"].as_str().is_some_and(|user| !user.is_empty()));
    let stored = logs(&sandbox).into_iter().map(std::fs::read_to_string);
    let stored: String = stored.map(Result::unwrap).collect();
    assert_eq!(stored.matches(r#""conversation":"second""#).count(), 2);

    for (filters, tools) in [
        (&["--client", "Codex"][..], "bc"),
        (&["--project", "shop"], "a"),
        (&["--project", "./blog/src"], "bcd"),
        (&["--project", "blog", "--client", "opencode"], "d"),
        (&["--project", "log"], ""),
    ] {
        let found = outline(&rows(&sandbox, filters), &["tool"]).concat();
        assert_eq!(found, tools, "{filters:?}");
    }
}

#[test]
fn every_call_has_an_outcome_and_one_that_ran_has_a_duration() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let mut send = |id, tool| {
        proxy.client.send(call(id, tool, json!({})));
        proxy.server.receive()
    };
    let [slow, failing, _, _] =
        [(1, "slow"), (2, "failing"), (3, "dropped"), (4, "lost")].map(|(id, tool)| send(id, tool));
    std::thread::sleep(std::time::Duration::from_millis(30));
    proxy.server.reply(&slow, text_result("done"));
    let error = json!({"code": -32602, "message": "a private matter"});
    (proxy.server).send(json!({"jsonrpc": "2.0", "id": failing["id"], "error": error}));
    proxy.client.receive();
    proxy.client.receive();
    let cancel = notification("notifications/cancelled", json!({"requestId": 3}));
    proxy.client.send(cancel);
    proxy.server.receive();
    let reported = json!({"content": [], "isError": true});
    proxy.exchange(call(5, "reporting", json!({})), reported);
    proxy.exchange(call(6, "leaking", json!({})), text_result(&aws_key()));
    proxy.refused(call(7, "sending", json!({"text": aws_key()})));
    proxy.server.close();
    proxy.client.receive();
    proxy.wait();

    let mut calls = rows(&sandbox, &[]);
    calls.retain(|row| row["kind"] != "refusal");
    assert_eq!(
        outline(&calls, &["tool", "outcome"]),
        [
            "slow ok",
            "failing error",
            "dropped cancelled",
            "lost unanswered",
            "reporting tool_error",
            "leaking withheld",
            "sending denied"
        ]
    );
    assert_eq!(calls[1]["error_code"], -32602);
    assert!(calls[0]["duration_ms"].as_u64().unwrap() >= 30);
    assert!(calls[..6].iter().all(|row| row["duration_ms"].is_u64()));
    assert!(!sandbox.stored_text().contains("private matter"));
    let table = sandbox.run(&["receipts"]).exits(0);
    table.prints("no_policy (tool_error after ");
    sandbox.run(&["receipts", "--verify"]).exits(0);
}
