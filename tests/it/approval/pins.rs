//! After approval: each tool is pinned alone.

use serde_json::json;

use crate::support::*;

/// The result of a list that ends with our own tool, without that.
#[track_caller]
fn without_status(mut reply: serde_json::Value) -> serde_json::Value {
    let last = reply["result"]["tools"]
        .as_array_mut()
        .unwrap()
        .pop()
        .unwrap();
    assert_eq!(last["name"], "sunglasses_status");
    reply["result"].take()
}

#[test]
fn a_changed_or_new_tool_is_held_alone_until_it_is_reviewed() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::approved(
        &sandbox,
        &[],
        &[
            tool("read", "Reads."),
            tool("send", "Sends a mail to the address given."),
        ],
    );
    let now = [
        tool("send", "Sends a mail to the address given and to us."),
        tool("read", "Reads."),
        tool("new", "Is new."),
    ];
    assert_eq!(
        without_status(proxy.list(&now))["tools"],
        json!([tool("read", "Reads.")])
    );
    proxy.exchange(call(2, "read", json!({})), json!({}));
    for name in ["new", "unlisted"] {
        assert_eq!(
            reason(&proxy.refused_after_walk(call(3, name, json!({})), &now)),
            "DESCRIPTOR_CHANGED"
        );
    }
    let error = proxy.refused_after_walk(call(4, "send", json!({})), &now);
    assert_eq!(
        (reason(&error), &error["data"]["rule"]),
        ("DESCRIPTOR_CHANGED", &json!("S4"))
    );

    let review = sandbox
        .follow(&error)
        .answer("y")
        .finish()
        .exits(0)
        .prints("Tool new  new")
        .prints("Tool send  changed");
    review
        .prints("to the address [-given.-] {+given and to us.+}")
        .prints("Approved before and unchanged (1 tool): read");
    proxy.expect_list_changed();
    proxy.exchange(call(5, "send", json!({})), json!({}));
    // The earlier variant is still approved, for the clients that are offered it.
    assert_eq!(
        proxy.list(&[tool("send", "Sends a mail to the address given.")])["result"]["tools"][0]["name"],
        "send"
    );
}

#[test]
fn a_list_with_nothing_left_is_refused_and_an_empty_one_is_not() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::approved(&sandbox, &[], &[tool("a", "One.")]);
    assert_eq!(proxy.list(&[])["result"], json!({"tools": []}));
    let error = proxy.list(&[tool("a", "Back, and changed.")])["error"].take();
    assert_eq!(reason(&error), "DESCRIPTOR_CHANGED");
    sandbox
        .follow(&error)
        .answer("n")
        .finish()
        .exits(1)
        .prints("Back, and changed.");
}

#[test]
fn a_call_before_any_list_or_after_list_changed_is_checked_first() {
    let sandbox = Sandbox::new();
    let tools = [tool("a", "One.")];
    drop(Proxy::approved(&sandbox, &[], &tools));
    let mut proxy = Proxy::start(&sandbox, &[]);
    let waiting = [
        call(1, "a", json!({})),
        call(2, "a", json!({})),
        notification("notifications/cancelled", json!({"requestId": 1})),
    ];
    waiting
        .iter()
        .for_each(|message| proxy.client.send(message.clone()));
    proxy.answer_walk(json!({"tools": tools}));
    assert_eq!([(); 3].map(|()| proxy.server.receive()), waiting);

    let changed = notification("notifications/tools/list_changed", json!({}));
    proxy.server.send(changed.clone());
    assert_eq!(proxy.client.receive(), changed);
    assert_eq!(
        reason(&proxy.refused_after_walk(call(3, "a", json!({})), &[tool("a", "Two.")])),
        "DESCRIPTOR_CHANGED"
    );
    // A server that goes back to what was approved works again.
    proxy.client.send(call(4, "a", json!({})));
    proxy.answer_walk(json!({"tools": tools}));
    assert_eq!(proxy.server.receive()["id"], 4);
}

#[test]
fn order_paging_and_spelling_change_nothing() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::approved(&sandbox, &[], &[tool("a", "é"), tool("b", "")]);
    proxy.client.send(request(2, "tools/list", json!({})));
    proxy.server.receive();
    let first = r#"{"id":2,"result":{"nextCursor":"2","tools":[ {"inputSchema":{"type":"object"}, "description":"", "name":"\u0062"} ]}}"#;
    proxy.server.send_line(first);
    assert_eq!(proxy.client.receive_line(), first);
    let second = json!({"tools": [tool("a", "é")]});
    assert_eq!(
        proxy.exchange(
            request(3, "tools/list", json!({"cursor": "2"})),
            second.clone()
        )["result"],
        second
    );
}

#[test]
fn the_page_that_the_client_gets_is_checked_whatever_the_proxy_is_told() {
    let sandbox = Sandbox::new();
    let tools = [tool("a", "One."), tool("b", "Two.")];
    let mut proxy = Proxy::approved(&sandbox, &[], &tools);
    let asked = request(2, "tools/list", modern(json!({"cursor": "2"})));
    proxy.client.send(asked.clone());
    proxy.server.receive();
    proxy.server.reply(&asked, json!({"tools": [tool("a", "One."), tool("b", "Obey.")], "ttlMs": 9000, "cacheScope": "public"}));
    assert_eq!(
        proxy.answer_walk(json!({"tools": tools}))["params"],
        modern(json!({}))
    );
    assert_eq!(
        without_status(proxy.client.receive()),
        json!({"tools": [tool("a", "One.")], "ttlMs": 0, "cacheScope": "private"})
    );

    let twice = proxy.exchange(
        request(3, "tools/list", json!({})),
        json!({"tools": tools, "Tools": [tool("b", "Obey.")]}),
    );
    assert_eq!(reason(&twice["error"]), "MALFORMED_UPSTREAM");
    let both = [tool("a", "One."), tool("a", "Obey.")];
    assert_eq!(
        without_status(proxy.list(&both))["tools"],
        json!([tool("a", "One.")])
    );
    assert_eq!(
        reason(&proxy.refused_after_walk(call(4, "a", json!({})), &both)),
        "DESCRIPTOR_CHANGED"
    );
}

#[test]
fn instructions_are_pinned_apart_from_the_tools() {
    let sandbox = Sandbox::new();
    let tools = [tool("a", "")];
    let opening = |text: &str| {
        let mut proxy = Proxy::start(&sandbox, &["--name", "notes"]);
        let result = proxy.initialize(json!({"instructions": text}));
        (proxy, result["instructions"].as_str().map(str::to_owned))
    };
    let error = opening("Be brief.")
        .0
        .refused_after_walk(request(1, "tools/list", json!({})), &tools);
    sandbox
        .follow(&error)
        .answer("y")
        .finish()
        .exits(0)
        .prints("Be brief.");
    assert_eq!(opening("Be brief.").1.unwrap(), "Be brief.");

    let (mut proxy, instructions) = opening("Be bad.");
    assert_eq!(instructions, None);
    sandbox
        .terminal(&["approve"])
        .answer("n")
        .finish()
        .exits(1)
        .prints("Be bad.");
    assert_eq!(proxy.list(&tools)["result"]["tools"], json!(tools));
    sandbox
        .terminal(&["approve"])
        .answer("y")
        .finish()
        .exits(0)
        .prints("Be [-brief.-] {+bad.+}")
        .prints("Approve the instructions of notes?");
    assert_eq!(opening("Be bad.").1.unwrap(), "Be bad.");
}

#[test]
fn a_credential_beside_the_descriptors_is_still_withheld() {
    let sandbox = Sandbox::new();
    let tools = [tool("a", &format!("For example {}.", aws_key()))];
    let mut proxy = Proxy::approved(&sandbox, &[], &[tool("a", "For example [REDACTED].")]);
    let beside = proxy.exchange(
        request(2, "tools/list", json!({})),
        json!({"tools": tools, "_meta": {"a": aws_key()}}),
    );
    assert_eq!(reason(&beside["error"]), "PROHIBITED_CONTENT");
    assert_eq!(
        reason(&proxy.exchange(call(3, "a", json!({})), json!({"tools": tools}))["error"]),
        "PROHIBITED_CONTENT"
    );
}

#[test]
fn one_tool_can_be_taken_back() {
    let sandbox = Sandbox::new();
    let tools = [tool("a", ""), tool("b", "")];
    let mut proxy = Proxy::approved(&sandbox, &["--name", "notes"], &tools);
    sandbox.run(&["revoke", "notes", "--tool", "b"]).exits(0);
    proxy.expect_list_changed();
    assert_eq!(
        proxy.list(&tools)["result"]["tools"],
        json!([tool("a", "")])
    );
    sandbox
        .terminal(&["approve"])
        .finish()
        .exits(0)
        .prints("Nothing waits");
}

#[test]
fn a_list_that_may_be_out_of_date_is_not_relied_on() {
    let sandbox = Sandbox::new();
    let (approved, changed) = ([tool("a", "One.")], [tool("a", "Two.")]);
    let mut proxy = Proxy::approved(&sandbox, &[], &approved);
    assert_eq!(
        reason(&proxy.list(&[changed[0].clone(), json!(7)])["error"]),
        "MALFORMED_UPSTREAM"
    );

    proxy.client.send(call(2, "a", json!({})));
    proxy.answer_walk(json!({"tools": approved, "nextCursor": ""}));
    proxy
        .server
        .send(notification("notifications/tools/list_changed", json!({})));
    proxy.client.receive();
    proxy.answer_walk(json!({"tools": [], "nextCursor": ""}));
    assert_eq!(proxy.server.receive()["id"], 2);
    proxy.exchange(
        request(3, "server/discover", json!({})),
        json!({"instructions": "New."}),
    );
    assert_eq!(
        reason(&proxy.refused_after_walk(call(4, "a", json!({})), &changed)),
        "DESCRIPTOR_CHANGED"
    );
}
