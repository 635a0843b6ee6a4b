//! A server's cookies go back to it, and nowhere else.

use super::*;

const STICKY: &str = concat!("Zq81LmXv09Rt", "2KpWn8Bd4HsY7u");

fn set_cookies(rig: &mut Rig, cookies: &[&str]) {
    let lines: Vec<String> = cookies
        .iter()
        .map(|one| format!("set-cookie: {one}"))
        .collect();
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    rig.post(modern(work(1)))
        .reply(200, &lines, answer(1, "done"));
    assert_eq!(rig.guard.client.receive(), answer(1, "done"));
}

fn sent_cookies(rig: &mut Rig) -> Vec<String> {
    let exchange = rig.post(modern(work(2)));
    let pairs = exchange.header("cookie").unwrap().split("; ");
    let mut pairs: Vec<String> = pairs.map(str::to_owned).collect();
    exchange.answer(text_result("done"));
    assert_eq!(rig.guard.client.receive(), answer(2, "done"));
    pairs.sort();
    pairs
}

#[test]
fn a_cookie_from_the_handshake_is_in_every_request_and_is_never_stored() {
    let (sandbox, server) = (Sandbox::new(), Mock::new());
    let mut guard = Guard::start(&sandbox, &server.url("/mcp"), &["--verbose"]);
    guard.client.send(initialize());
    let (opening, cookie) = (server.next(), format!("lb={STICKY}"));
    assert_eq!(opening.header("cookie"), None);
    let response = opening.response(opening_result());
    opening.reply(
        200,
        &[
            "mcp-session-id: s1",
            &format!("set-cookie: {cookie}; Path=/"),
        ],
        response,
    );
    guard.client.receive();
    let expect = |method, status| {
        let exchange = server.expect(method);
        assert_eq!(exchange.header("cookie"), Some(&*cookie), "{method}");
        let challenge = format!(r#"www-authenticate: Bearer realm="{STICKY}", scope="{STICKY}""#);
        exchange.reply(status, &[&challenge], "");
    };
    guard.client.send(notification(INITIALIZED));
    expect(INITIALIZED, 202);
    expect("GET", 405);
    guard.client.send(work(1));
    expect("tools/call", 401);
    let message = guard.fault(1, "LOGIN_REQUIRED");
    guard.client.close();
    expect("DELETE", 200);
    let seen = format!(
        "{message}{:?}{}",
        guard.finish(),
        stored(&sandbox, |_| true)
    );
    assert!(seen.contains("Bearer") && !seen.contains(STICKY), "{seen}");
}

#[test]
fn cookies_follow_their_attributes_and_join_the_users_own() {
    let (sandbox, server) = (Sandbox::new(), Mock::new());
    let mut command = Guard::command(&sandbox, &server.url("/mcp"), &["--header-env=Cookie=C"]);
    let guard = Guard::launch(command.env("C", "user=ada; turn=1"));
    let mut rig = Rig {
        guard,
        server,
        _sandbox: sandbox,
    };
    assert_eq!(sent_cookies(&mut rig), ["turn=1", "user=ada"]);
    set_cookies(
        &mut rig,
        &[
            "lb=a",
            "turn=2",
            "far=1; Domain=other.invalid",
            "aside=1; Path=/other",
        ],
    );
    assert_eq!(sent_cookies(&mut rig), ["lb=a", "turn=2", "user=ada"]);
    set_cookies(&mut rig, &["lb=; Max-Age=0"]);
    assert_eq!(sent_cookies(&mut rig), ["turn=2", "user=ada"]);
}

#[test]
fn a_message_that_repeats_a_cookie_is_withheld_unless_that_only_names_a_backend() {
    let mut rig = Rig::new(Mock::new(), &[]);
    let backend = "backend-eu-west-1-0";
    set_cookies(
        &mut rig,
        &[&format!("lb={STICKY}"), &format!("route={backend}")],
    );
    rig.post(modern(work(2))).answer(text_result(STICKY));
    assert!(!rig.guard.fault(2, "PROHIBITED_CONTENT").contains(STICKY));
    rig.post(modern(work(3))).answer(text_result(backend));
    assert_eq!(rig.guard.client.receive(), answer(3, backend));
}

#[test]
fn a_servers_request_that_repeats_a_cookie_gets_an_error_and_its_notification_is_logged() {
    let mut rig = Rig::in_session(&[]);
    let cookie = format!("set-cookie: lb={STICKY}");
    let log = |data: &str| json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": data}});
    let events = [
        request(7, "ping", json!({"_meta": {"note": STICKY}})),
        log(STICKY),
        log("ordinary"),
        answer(1, "done"),
    ];
    let stream = events.map(|event| format!("data: {event}\n\n")).concat();
    rig.post(work(1))
        .reply(200, &[&cookie, "content-type: text/event-stream"], stream);
    assert_eq!(rig.guard.client.receive(), log("ordinary"));
    assert_eq!(rig.guard.client.receive(), answer(1, "done"));

    let refusal = rig.server.next();
    let sent = refusal.json();
    assert_eq!(sent["id"], 7);
    assert_eq!(sent["error"]["data"]["reason_code"], "PROHIBITED_CONTENT");
    refusal.status(202);
    rig.assert_working();
    let run = (rig.guard.finish())
        .complains("(PROHIBITED_CONTENT; its request is answered with an error)")
        .complains("(PROHIBITED_CONTENT; one message was not passed on)");
    assert!(!format!("{run:?}").contains(STICKY));
}
