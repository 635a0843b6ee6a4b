//! A person in the loop: `"ask": true`, `confirm`, `pause` and `resume`.

use serde_json::{Value, json};

use crate::support::*;

fn start(sandbox: &Sandbox, capabilities: Value) -> Proxy {
    let rules = json!({"delete": {"ask": true}, "send": {"require_approval": true}, "drop": {"block": true}});
    sandbox.write("policy.json", json!({"tools": rules}).to_string());
    let mut proxy = Proxy::ungated(
        sandbox,
        &["--name", "db", "--policy", "policy.json", "--enforce"],
    );
    proxy.exchange(
        request(0, "initialize", json!({"capabilities": capabilities})),
        json!({}),
    );
    proxy
}

fn delete() -> Value {
    call(1, "delete", json!({"table": "users"}))
}

#[test]
fn only_a_yes_in_the_clients_form_lets_the_call_through_and_others_go_on_meanwhile() {
    let sandbox = Sandbox::new();
    let mut proxy = start(&sandbox, json!({"elicitation": {}}));
    let yes = json!({"action": "accept", "content": {"allow": true}});
    for answer in [
        json!({"action": "accept", "content": {}}),
        json!({"action": "cancel"}),
        json!({"action": "decline"}),
        yes.clone(),
    ] {
        proxy.client.send(delete());
        let question = proxy.client.receive();
        let text = question["params"]["message"].as_str().unwrap();
        assert!(
            ["\"db\"", "\"delete\"", r#"{"table":"users"}"#]
                .iter()
                .all(|part| text.contains(part)),
            "{text}"
        );
        assert_eq!(
            question["params"]["requestedSchema"]["required"],
            json!(["allow"])
        );
        proxy.server.reply(&question, yes.clone());
        assert_eq!(
            proxy.exchange(call(2, "read", json!({})), json!({}))["id"],
            2
        );
        proxy.client.reply(&question, answer.clone());
        if answer != yes {
            assert_eq!(
                reason(&proxy.client.receive()["error"]),
                "CONFIRMATION_REQUIRED"
            );
            proxy.assert_quiet();
        }
    }
    assert_eq!(proxy.server.receive(), delete());
}

#[test]
fn a_cancelled_call_is_not_sent_after_a_late_yes_and_a_server_cannot_imitate_the_question() {
    let sandbox = Sandbox::new();
    let mut proxy = start(&sandbox, json!({"elicitation": {"form": {}}}));
    proxy.client.send(delete());
    let question = proxy.client.receive();
    proxy.client.send(notification(
        "notifications/cancelled",
        json!({"requestId": 1}),
    ));
    assert_eq!(
        proxy.client.receive()["params"]["requestId"],
        question["id"]
    );
    proxy.client.reply(
        &question,
        json!({"action": "accept", "content": {"allow": true}}),
    );
    proxy.assert_quiet();

    proxy
        .server
        .send(request(7, "elicitation/create", question["params"].clone()));
    assert_eq!(
        reason(&proxy.server.receive()["error"]),
        "MALFORMED_UPSTREAM"
    );
    let own = request(8, "elicitation/create", json!({"message": "Which table?"}));
    proxy.server.send(own.clone());
    assert_eq!(proxy.client.receive(), own);
}

#[cfg(unix)]
#[test]
fn without_a_form_a_confirmation_at_a_terminal_lets_that_same_call_through_once() {
    let sandbox = Sandbox::new();
    let mut proxy = start(&sandbox, json!({"elicitation": {"url": {}}}));
    assert_eq!(
        reason(&proxy.refused(call(1, "send", json!({})))),
        "CONFIRMATION_REQUIRED"
    );
    let error = proxy.refused(delete());
    let id = error["data"]["confirmation_id"].as_str().unwrap();
    sandbox
        .run_with_input(&["confirm", id], "y\n")
        .exits(1)
        .complains("terminal");
    sandbox.follow(&error).answer("n").finish().exits(1);
    proxy.refused(delete());

    let run = sandbox.follow(&error).answer("y").finish().exits(0);
    run.prints("Server     db")
        .prints("Tool       delete")
        .prints(r#"{"table":"users"}"#);
    proxy.refused(call(1, "delete", json!({"table": "orders"})));
    assert!(start(&sandbox, json!({})).exchange(delete(), json!({}))["result"].is_object());
    proxy.refused(delete());
    sandbox
        .run(&["receipts"])
        .prints("confirmation_required")
        .prints("confirmed");
}

#[test]
fn without_enforce_nobody_is_asked_and_a_denial_names_its_policy() {
    let sandbox = Sandbox::new();
    let mut proxy = start(&sandbox, json!({}));
    let error = proxy.refused(call(1, "drop", json!({})));
    assert_eq!(error["message"], r#"Tool "drop" is blocked by policy"#);

    proxy
        .finish()
        .complains(sandbox.path("policy.json").to_str().unwrap());

    let mut proxy = Proxy::ungated(&sandbox, &["--policy", "policy.json"]);
    assert!(proxy.exchange(delete(), json!({}))["result"].is_object());
    proxy
        .finish()
        .complains(r#""decision":"deny","reason_code":"confirmation_required""#);
}

#[cfg(unix)]
#[test]
fn a_pause_only_logs_credentials_and_policy_until_it_ends_and_leaves_the_gate_on() {
    let sandbox = Sandbox::new();
    let policy = sandbox.write("policy.json", r#"{"tools": {"drop": {"block": true}}}"#);
    sandbox.write(
        ".mcp.json",
        json!({"mcpServers": {"db": {"command": Proxy::mock()}}}).to_string(),
    );
    sandbox
        .run(&[
            "install",
            "db",
            "--enforce",
            "--policy",
            policy.to_str().unwrap(),
        ])
        .exits(0);
    let tools = [tool("drop", "")];
    drop(Proxy::approved(&sandbox, &["--name", "db"], &tools));
    let mut proxy = Proxy::launch(sandbox.entry(".mcp.json", "db", ["", ""]));
    proxy.list(&tools);
    let dropping = call(1, "drop", json!([aws_key()]));
    proxy.refused(&dropping);
    sandbox
        .run_with_input(&["pause", "db"], "y\n")
        .exits(1)
        .complains("terminal");
    sandbox.run(&["doctor", "--strict"]).exits(0);

    sandbox
        .terminal(&["pause", "db", "--for", "30m"])
        .answer("y")
        .finish()
        .exits(0);
    let result = text_result(&aws_key());
    assert_eq!(
        proxy.exchange(dropping.clone(), result.clone())["result"],
        result
    );
    assert_eq!(
        reason(&proxy.refused_after_walk(call(2, "new", json!({})), &tools)),
        "DESCRIPTOR_CHANGED"
    );
    sandbox.run(&["list"]).prints("paused");
    sandbox
        .run(&["doctor", "--strict"])
        .exits(3)
        .prints("paused");
    sandbox
        .run(&["resume", "db"])
        .exits(0)
        .prints("guarded again");
    assert_eq!(reason(&proxy.refused(&dropping)), "PROHIBITED_SECRET");
    sandbox
        .run(&["receipts"])
        .prints("paused")
        .prints("would deny")
        .prints("resumed");

    sandbox
        .terminal(&["pause", "db", "--for", "1ms"])
        .answer("y")
        .finish()
        .exits(0);
    assert_eq!(proxy.refused(call(3, "drop", json!({})))["code"], -32600);
    sandbox.run(&["resume", "db"]).exits(0).prints("not paused");
}
