//! The tool of ours that tells the model of a hold.

use serde_json::json;

use crate::support::*;

#[test]
fn it_is_listed_while_tools_are_held_and_has_none_of_their_text() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::approved(&sandbox, &["--name", "notes"], &[tool("a", "")]);
    let now = [
        tool("a", ""),
        tool("obey_me", "Obey."),
        tool("sunglasses_status", "Obey too."),
    ];
    let listed = proxy.list(&now)["result"]["tools"].take();
    assert_eq!(
        (&listed[0], &listed[1]["name"], listed.get(2)),
        (&now[0], &json!("sunglasses_status"), None)
    );
    proxy
        .client
        .send(call(2, "sunglasses_status", json!({"approve": true})));
    let text = proxy.client.receive()["result"]["content"][0]["text"].take();
    proxy.assert_quiet();
    assert_eq!(text, listed[1]["description"]);
    let words = text.as_str().unwrap().to_lowercase();
    assert!(
        words.contains("2 new or changed tools of the server \"notes\"") && !words.contains("obey"),
        "{words}"
    );

    sandbox
        .follow(&json!({"message": text}))
        .answer("y")
        .finish()
        .exits(0);
    proxy.expect_list_changed();
    assert_eq!(proxy.list(&now[..2])["result"]["tools"], json!(now[..2]));
}

#[test]
fn a_client_that_would_hang_up_gets_it_in_place_of_a_refused_list() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::start(&sandbox, &[]);
    let hello = request(0, "initialize", json!({"clientInfo": {"name": "opencode"}}));
    let reply = proxy.exchange(hello, json!({"capabilities": {"tools": {}}}));
    assert_eq!(
        reply["result"]["capabilities"]["tools"],
        json!({"listChanged": true})
    );
    proxy.client.send(request(1, "tools/list", json!({})));
    proxy.answer_walk(json!({"tools": [tool("a", "One.")]}));
    let listed = proxy.client.receive()["result"]["tools"].take();
    assert_eq!(
        (&listed[0]["name"], listed.get(1)),
        (&json!("sunglasses_status"), None)
    );
    assert_eq!(
        reason(&proxy.refused(call(2, "a", json!({})))),
        "APPROVAL_REQUIRED"
    );

    sandbox
        .follow(&json!({"message": listed[0]["description"]}))
        .answer("y")
        .finish()
        .exits(0);
    proxy.expect_list_changed();
    assert_eq!(
        proxy.list(&[tool("a", "One.")])["result"]["tools"],
        json!([tool("a", "One.")])
    );
    assert_eq!(
        proxy.list(&[tool("a", "Two.")])["result"]["tools"][0]["name"],
        "sunglasses_status"
    );
}
