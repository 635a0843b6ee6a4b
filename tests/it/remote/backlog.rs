//! What waits for a stalled server is bounded, and every request gets an answer.

use std::collections::BTreeSet;

use super::*;

const CONNECTIONS: u64 = 128;

#[test]
fn calls_beyond_the_connection_limit_wait_and_a_cancelled_one_is_never_sent() {
    let mut rig = Rig::in_session(&[]);
    let stalled: Vec<Exchange> = (1..=CONNECTIONS).map(|id| rig.post(work(id))).collect();
    for message in [work(200), work(201), cancellation(200)] {
        rig.guard.client.send(message);
    }
    // A notification needs none of those connections, and is the next thing to arrive.
    rig.post(notification("notifications/roots/list_changed"))
        .status(202);
    for (id, exchange) in (1..).zip(stalled) {
        exchange.answer(text_result("late"));
        assert_eq!(rig.guard.client.receive(), answer(id, "late"));
    }
    let waited = rig.server.next();
    assert_eq!(waited.json(), work(201));
    waited.answer(text_result("done"));
    assert_eq!(rig.guard.client.receive(), answer(201, "done"));
    rig.assert_working();
}

#[test]
fn calls_beyond_the_memory_limit_are_refused_until_the_server_answers() {
    let mut rig = Rig::in_session(&[]);
    // Space between tokens is the quickest kind of size for a debug build to check.
    let large = |id| {
        work(id)
            .to_string()
            .replacen(',', &format!(",{}", " ".repeat(4 << 20)), 1)
    };
    let mut stalled = Vec::new();
    for id in 1..=8 {
        rig.guard.client.send_line(large(id));
        stalled.push(rig.server.next());
    }
    rig.guard.client.send_line(large(9));
    let refusal = rig.guard.client.receive();
    let data = json!({"reason_code": "REMOTE_BUSY", "may_have_run": false});
    assert_eq!(
        (&refusal["id"], &refusal["error"]["data"]),
        (&json!(9), &data)
    );
    rig.post(cancellation(1)).status(202);
    for (id, exchange) in (1..).zip(stalled).skip(1) {
        exchange.reply_json(200, answer(id, "late"));
        assert_eq!(rig.guard.client.receive(), answer(id, "late"));
    }
    rig.assert_working();
}

#[test]
fn requests_behind_a_stalled_handshake_are_answered_when_the_proxy_ends() {
    let mut rig = Rig::new(Mock::new(), &[]);
    let _stalled = rig.post(initialize());
    (1..=3).for_each(|id| rig.guard.client.send(work(id)));
    let output = rig.guard.finish().stdout;
    let answers = serde_json::Deserializer::from_str(&output).into_iter::<Value>();
    let failed: BTreeSet<u64> = (answers.flatten())
        .filter(|answer| answer["error"]["data"]["reason_code"] == "REMOTE_INTERRUPTED")
        .filter_map(|answer| answer["id"].as_u64())
        .collect();
    assert_eq!(failed, [0, 1, 2, 3].into(), "{output}");
}

/// A notification of which eight fill the backlog.
fn large_notification(number: u64) -> String {
    let params = json!({"progressToken": 1, "progress": number});
    let message = json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params});
    (message.to_string()).replacen(',', &format!(",{}", " ".repeat(4 << 20)), 1)
}

#[test]
fn notifications_beyond_the_memory_limit_wait_for_a_slow_server() {
    let Rig {
        mut guard,
        server,
        _sandbox,
    } = Rig::in_session(&[]);
    (1..=9).for_each(|number| guard.client.send_line(large_notification(number)));
    for number in 1..=9 {
        let exchange = server.next();
        assert_eq!(exchange.json()["params"]["progress"], number);
        exchange.status(202);
    }
    assert!(!guard.finish().stderr.contains("REMOTE_BUSY"));
}

#[test]
fn a_response_that_a_stalled_server_has_no_room_for_becomes_an_error() {
    let mut rig = Rig::in_session(&[]);
    let ping = request(7, "ping", json!({}));
    let stream = format!("data: {ping}\n\ndata: {}\n\n", answer(1, "done"));
    rig.post(work(1))
        .reply(200, &["content-type: text/event-stream"], stream);
    assert_eq!(rig.guard.client.receive(), ping);
    assert_eq!(rig.guard.client.receive(), answer(1, "done"));

    (1..=9).for_each(|number| rig.guard.client.send_line(large_notification(number)));
    rig.guard.client.reply(&ping, json!({}));
    let mut stalled = Vec::new();
    let refusal = loop {
        let exchange = rig.server.next();
        match exchange.json() {
            sent if sent["id"] == 7 => break sent,
            _ => stalled.push(exchange),
        }
    };
    assert_eq!(refusal["error"]["data"]["reason_code"], "REMOTE_BUSY");
    (rig.guard.finish())
        .complains("(REMOTE_BUSY; one message was not passed on)")
        .complains("(REMOTE_BUSY; its request is answered with an error)");
}

#[test]
fn a_notification_that_the_server_turns_down_is_logged() {
    let mut rig = Rig::in_session(&[]);
    rig.post(notification("notifications/roots/list_changed"))
        .status(500);
    rig.assert_working();
    rig.guard
        .finish()
        .complains("(REMOTE_STATUS; one message was not passed on)");
}
