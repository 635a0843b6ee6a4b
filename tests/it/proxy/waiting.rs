//! While one message waits for a lock or for a list, the others go on in both directions.

use std::fs::File;
use std::path::PathBuf;

use serde_json::json;

use crate::support::*;

fn locked(path: PathBuf) -> File {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let file = File::options()
        .append(true)
        .create(true)
        .open(path)
        .unwrap();
    file.lock().unwrap();
    file
}

fn only_file(sandbox: &Sandbox, folder: &str) -> PathBuf {
    let mut files = sandbox.state().join(folder).read_dir().unwrap();
    files.next().unwrap().unwrap().path()
}

/// A request from each side is the next thing that the other side sees, and is answered.
#[track_caller]
fn others_go_on(proxy: &mut Proxy) {
    let read = request("read", "resources/read", json!({"uri": "file:///a"}));
    assert_eq!(proxy.exchange(read, json!({}))["id"], "read");
    let roots = request("roots", "roots/list", json!({}));
    proxy.server.send(roots.clone());
    assert_eq!(proxy.client.receive(), roots);
    proxy.client.reply(&roots, json!({"roots": []}));
    assert_eq!(proxy.server.receive()["id"], "roots");
}

#[test]
fn a_call_waits_alone_for_the_lock_of_the_receipts() {
    let sandbox = Sandbox::new();
    let lock = locked(sandbox.state().join("locks/receipts.lock"));
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let waiting = [
        call(1, "a", json!({})),
        notification("notifications/cancelled", json!({"requestId": 1})),
    ];
    waiting
        .iter()
        .for_each(|message| proxy.client.send(message.clone()));
    others_go_on(&mut proxy);
    drop(lock);
    assert_eq!([(); 2].map(|()| proxy.server.receive()), waiting);
}

#[test]
fn a_call_waits_alone_for_its_rate_window_and_is_counted_once() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "policy.json",
        r#"{"tools": {"send": {"rate_limit": "2/hour"}}}"#,
    );
    let mut proxy = Proxy::ungated(&sandbox, &["--policy", "policy.json", "--enforce"]);
    proxy.exchange(call(1, "send", json!({})), json!({}));
    let lock = locked(only_file(&sandbox, "limits"));
    proxy.client.send(call(2, "send", json!({})));
    assert_eq!(
        proxy.exchange(call(3, "read", json!({})), json!({}))["id"],
        3
    );
    others_go_on(&mut proxy);
    drop(lock);
    assert_eq!(proxy.server.receive()["id"], 2);
    assert_eq!(proxy.refused(call(4, "send", json!({})))["code"], -32600);
}

#[test]
fn a_withheld_result_waits_alone_for_the_lock_of_its_server() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    proxy.refused(call(1, "a", json!([aws_key()])));
    let id = only_file(&sandbox, "withheld").with_extension("lock");
    let lock = locked(sandbox.state().join("locks").join(id.file_name().unwrap()));
    let read = call(2, "a", json!({}));
    proxy.client.send(read.clone());
    proxy.server.receive();
    proxy
        .server
        .reply(&read, text_result(&aws_key().replace('Q', "Z")));
    others_go_on(&mut proxy);
    drop(lock);
    assert_eq!(
        reason(&proxy.client.receive()["error"]),
        "PROHIBITED_CONTENT"
    );
}

#[cfg(unix)]
#[test]
fn a_call_waits_alone_for_the_tool_list() {
    let sandbox = Sandbox::new();
    let tools = [tool("a", "One.")];
    drop(Proxy::approved(&sandbox, &[], &tools));
    let mut proxy = Proxy::start(&sandbox, &[]);
    proxy.client.send(call(1, "a", json!({})));
    let asked = proxy.server.receive();
    others_go_on(&mut proxy);
    proxy.server.reply(&asked, json!({"tools": tools}));
    assert_eq!(proxy.server.receive()["id"], 1);
}

#[test]
fn observing_a_call_with_a_credential_still_judges_and_counts_it() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "policy.json",
        r#"{"tools": {"send": {"rate_limit": "1/hour"}, "drop": {"block": true}}}"#,
    );
    let mut proxy = Proxy::start(&sandbox, &["--observe", "--policy", "policy.json"]);
    for (tool, text) in [
        ("send", aws_key()),
        ("send", String::new()),
        ("drop", aws_key()),
    ] {
        assert!(proxy.exchange(call(1, tool, json!([text])), json!({}))["result"].is_object());
    }
    proxy
        .finish()
        .complains(r#""tool":"send","decision":"deny","reason_code":"prohibited_secret""#)
        .complains(r#""tool":"send","decision":"deny","reason_code":"rate_limit_exceeded""#)
        .complains(r#""tool":"drop","decision":"deny","reason_code":"prohibited_secret""#)
        .complains(r#""tool":"drop","decision":"deny","reason_code":"policy_block""#);
}
