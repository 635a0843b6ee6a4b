//! What passes as the bytes that arrived, and what cannot be read and so does not pass.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn messages_pass_as_the_bytes_that_arrived() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let deep = format!("{}{}", "[".repeat(127), "]".repeat(127));
    let huge = "9".repeat(400);
    for (id, value) in [
        ("0", r#"{ "b" : 1.50,	"a": "\u00e9é\/ 日本語 😀" }"#),
        (r#""0""#, r#""cut \ud83d""#),
        ("9007199254740993", "1e999"),
        ("1.0", &deep),
        (r#""\u0041""#, &huge),
    ] {
        for ending in ["", "\r"] {
            let request = format!(
                r#"{{"params":{value}, "method":"never/heard","id":{id},"extra":null}}{ending}"#
            );
            proxy.client.send_line(&request);
            assert_eq!(proxy.server.receive_line(), request);
            let reply = format!(r#"{{"result":{value},"jsonrpc":"2.0","id":{id}}}{ending}"#);
            proxy.server.send_line(&reply);
            assert_eq!(proxy.client.receive_line(), reply);
        }
    }
}

#[test]
fn ids_match_by_type_value_and_direction() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let requests =
        [json!(0), json!(1), json!("1")].map(|id| request(id, "resources/read", json!({})));
    for request in &requests {
        proxy.client.send(request.clone());
        assert_eq!(proxy.server.receive(), *request);
    }
    let roots = request(1, "roots/list", json!({}));
    proxy.server.send(roots.clone());
    assert_eq!(proxy.client.receive(), roots);
    proxy.client.reply(&roots, json!({"roots": []}));
    assert_eq!(proxy.server.receive()["result"], json!({"roots": []}));

    for stray in [json!("0"), json!(2), Value::Null] {
        proxy.server.reply(&json!({"id": stray}), json!("stray"));
    }
    for request in requests.iter().rev() {
        proxy.server.reply(request, json!("first"));
        proxy.server.reply(request, json!("second"));
        assert_eq!(
            proxy.client.receive(),
            json!({"jsonrpc": "2.0", "id": request["id"], "result": "first"})
        );
    }
    proxy.client.reply(&roots, json!("again"));
    proxy.assert_quiet();
}

#[test]
fn an_id_that_is_open_cannot_be_used_again() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    proxy.client.send(request(1, "tools/list", json!({})));
    proxy.server.receive();
    assert_eq!(
        reason(&proxy.refused(request(1, "ping", json!({})))),
        "MALFORMED_CLIENT"
    );
}

#[test]
fn a_cancellation_is_passed_on_and_a_late_reply_is_not() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let (slow, cancel) = (
        call(1, "slow", json!({})),
        notification("notifications/cancelled", json!({"requestId": 1})),
    );
    for message in [&slow, &cancel] {
        proxy.client.send(message.clone());
        assert_eq!(proxy.server.receive(), *message);
    }
    proxy.server.reply(&slow, text_result("late"));
    proxy.assert_quiet();
}

#[test]
fn a_client_line_that_cannot_be_checked_is_refused_and_the_session_goes_on() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &["--max-message-size", "1KiB"]);
    let deep = format!(
        r#"{{"id":7,"method":"a","params":{}{}}}"#,
        "[".repeat(128),
        "]".repeat(128)
    );
    let large = format!(
        r#"{{"method":"a","params":"{}","id":7}}"#,
        "x".repeat(100_000)
    );
    let cases: [(&[u8], Value, &str); 15] = [
        (b"not json", Value::Null, "MALFORMED_CLIENT"),
        (b"null", Value::Null, "MALFORMED_CLIENT"),
        (b"[]", Value::Null, "MALFORMED_CLIENT"),
        (
            br#"{"id":null,"method":"a"}"#,
            Value::Null,
            "MALFORMED_CLIENT",
        ),
        (
            br#"{"id":7,"method":"a","params":NaN}"#,
            json!(7),
            "MALFORMED_CLIENT",
        ),
        (
            b"{\"id\":7,\"method\":\"a\",\"params\":\"\xff\"}",
            json!(7),
            "MALFORMED_CLIENT",
        ),
        (
            b"{\"id\":7,\r\"method\":\"a\"}",
            json!(7),
            "MALFORMED_CLIENT",
        ),
        (
            br#"{"id":7,"method":"a"}{"id":8,"method":"b"}"#,
            json!(7),
            "MALFORMED_CLIENT",
        ),
        (
            br#"{"id":7,"method":"a","\u006dethod":"b"}"#,
            json!(7),
            "MALFORMED_CLIENT",
        ),
        (
            br#"{"id":7,"method":"ping","Method":"tools/call"}"#,
            json!(7),
            "MALFORMED_CLIENT",
        ),
        (
            br#"{"id":7,"method":"Tools/Call"}"#,
            json!(7),
            "MALFORMED_CLIENT",
        ),
        (
            r#"{"id":7,"method":"tools/call","params":{"name":"a","argumentſ":{}}}"#.as_bytes(),
            json!(7),
            "MALFORMED_CLIENT",
        ),
        (
            br#"{"jsonrpc":"2.0","id":7,"Method":"ping"}"#,
            json!(7),
            "MALFORMED_CLIENT",
        ),
        (deep.as_bytes(), json!(7), "OVER_BUDGET"),
        (large.as_bytes(), json!(7), "OVER_BUDGET"),
    ];
    for (line, id, expected) in cases {
        proxy.client.send_line(line);
        let reply = proxy.client.receive();
        assert_eq!(
            (&reply["id"], reason(&reply["error"])),
            (&id, expected),
            "{}",
            String::from_utf8_lossy(line)
        );
        assert_eq!(reply["error"]["data"]["status"], "not_run");
        proxy.assert_quiet();
    }
    proxy.client.send_line(" \t");
    proxy.assert_quiet();
}

#[test]
fn a_reply_that_cannot_be_checked_fails_its_request_alone() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &["--max-message-size", "1KiB"]);
    let large = format!(
        r#"{{"result":"{}","jsonrpc":"2.0","id":1}}"#,
        "x".repeat(300_000)
    );
    for (line, expected) in [
        (r#"{"id":1,"result":NaN}"#, "MALFORMED_UPSTREAM"),
        (r#"[{"id":1,"result":NaN}]"#, "MALFORMED_UPSTREAM"),
        (r#"{"jsonrpc":"2.0","id":1}"#, "MALFORMED_UPSTREAM"),
        (
            r#"{"id":1,"method":"tools/call","result":{}}"#,
            "MALFORMED_UPSTREAM",
        ),
        (r#"{"id":1,"result":{"a":1,"a":2}}"#, "MALFORMED_UPSTREAM"),
        (&large, "OVER_BUDGET"),
    ] {
        proxy.client.send(call(1, "a", json!({})));
        proxy.server.receive();
        proxy.server.send_line(line);
        let reply = proxy.client.receive();
        assert_eq!(
            (&reply["id"], reason(&reply["error"])),
            (&json!(1), expected)
        );
        assert!(
            reply["error"]["message"]
                .as_str()
                .unwrap()
                .contains("the call did run")
        );
        proxy.assert_quiet();
    }
}

#[test]
fn a_batch_is_unpacked_and_each_member_checked() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let ordinary = call(2, "a", json!({}));
    proxy
        .client
        .send(json!([call(1, "a", json!({"key": aws_key()})), ordinary]));
    assert_eq!(
        reason(&proxy.client.receive()["error"]),
        "PROHIBITED_SECRET"
    );
    assert_eq!(proxy.server.receive(), ordinary);
    proxy
        .server
        .send(json!([{"id": 2, "result": {}}, {"id": 1, "result": {}}]));
    assert_eq!(proxy.client.receive()["id"], 2);
    proxy.assert_quiet();
}

#[test]
fn what_a_server_prints_on_stdout_goes_to_stderr_masked() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    proxy
        .server
        .send_line(format!("Starting \x1b[2Jwith {}", aws_key()));
    proxy.server.send_line("[INFO] ready");
    proxy.server.send_line(r#"{"level":"info","id":"quiet"}"#);
    proxy.assert_quiet();
    let run = proxy
        .finish()
        .exits(0)
        .complains(r"Starting \u{1b}[2Jwith")
        .complains("[INFO] ready")
        .complains(r#"{"level":"info""#);
    assert!(run.stdout.is_empty() && !run.stderr.contains(&aws_key()));
}

#[test]
fn a_byte_order_mark_before_a_message_is_dropped() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    proxy.client.send(request(1, "ping", json!({})));
    proxy.server.receive();
    proxy.server.send_line("\u{feff}{\"id\":1,\"result\":{}}");
    assert_eq!(proxy.client.receive_line(), r#"{"id":1,"result":{}}"#);
}

#[test]
fn a_line_of_a_json_log_does_not_take_a_replys_place() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    proxy.client.send(request(1, "a", json!({})));
    proxy.server.receive();
    proxy
        .server
        .send(json!({"level": 30, "id": 1, "result": "handled"}));
    let reply = json!({"jsonrpc": "2.0", "id": 1, "method": null, "result": {}});
    proxy.server.send(reply.clone());
    assert_eq!(proxy.client.receive(), reply);
}

#[test]
fn the_body_of_a_private_key_on_stdout_stays_off_stderr() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let (kind, body) = (
        ["PRIVATE", "KEY-----"].join(" "),
        "MIIEvQIBADANBgkq".repeat(4),
    );
    proxy
        .server
        .send_line(format!("-----BEGIN {kind}\n{body}\n-----END {kind}\nready"));
    proxy.assert_quiet();
    assert!(!proxy.finish().complains("ready").stderr.contains(&body));
}

#[test]
fn a_value_on_stdout_is_masked_by_the_name_on_the_line_before() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::start(&sandbox, &["--no-approval"]);
    proxy
        .server
        .send_line("name: DB_PASSWORD\nvalue: Xk9vQ2mZp7Lr4TwB8n\nready");
    proxy.exchange(call(1, "a", json!({})), json!({}));
    let log = proxy.finish().stderr;
    assert!(log.contains("ready") && !log.contains("Xk9vQ2"), "{log}");
}

#[test]
fn every_request_of_a_large_batch_gets_an_answer() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let batch: Vec<_> = (0..1500)
        .map(|id| request(id, "ping", json!({"a": "{"})))
        .collect();
    proxy.client.send(json!(batch));
    for ping in &batch {
        assert_eq!(proxy.server.receive(), *ping);
        proxy.server.reply(ping, json!({}));
    }
    assert!(
        batch
            .iter()
            .all(|ping| proxy.client.receive()["id"] == ping["id"])
    );
}

#[test]
fn a_servers_bytes_that_are_not_utf8_are_replaced_and_then_scanned() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let mut reply_with = |text: &str| {
        proxy.client.send(call(1, "read", json!({})));
        proxy.server.receive();
        proxy.server.send_line(
            [
                b"{\"id\":1,\"result\":\"caf\xe9 ",
                text.as_bytes(),
                b"\xf0\"}",
            ]
            .concat(),
        );
        proxy.client.receive_line()
    };
    assert_eq!(
        reply_with("ok"),
        "{\"id\":1,\"result\":\"caf\u{fffd} ok\u{fffd}\"}"
    );
    assert!(reply_with(&aws_key()).contains("PROHIBITED_CONTENT"));
}
