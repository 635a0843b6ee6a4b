//! Credentials in each direction and each kind of message.

use serde_json::json;

use crate::support::*;

#[test]
fn a_call_with_a_credential_is_answered_and_never_forwarded() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let error = proxy.refused(call(1, "echo", json!({"text": aws_key()})));
    let data = &error["data"];
    assert_eq!(
        (&error["code"], reason(&error), &data["rule"]),
        (&json!(-32070), "PROHIBITED_SECRET", &json!("S2"))
    );
    assert_eq!(
        (
            &data["status"],
            &data["inspection_complete"],
            &data["accepted"]
        ),
        (&json!("complete"), &json!(true), &json!(true))
    );
    assert_eq!(
        (&data["rule_ids"], &data["observed_content_bytes"]),
        (&json!(["GLS-SD-001", "GLS-SD-003"]), &json!(24))
    );
    assert!(data["inspected_utf8_bytes"].as_u64().unwrap() >= 24);
    assert_eq!(data["findings"][0]["path"], "params.arguments.text");
    assert!(
        error["message"]
            .as_str()
            .unwrap()
            .starts_with("SUNGLASSES_WITHHELD")
    );
    assert_eq!(
        proxy.refused(request(
            2,
            "tools/call",
            modern(json!({"name": "echo", "arguments": [aws_key()]}))
        ))["code"],
        -31070
    );
    assert_eq!(
        proxy.exchange(
            call(3, "echo", json!({"text": "Привет"})),
            text_result("ok")
        )["result"],
        text_result("ok")
    );
    assert!(!error.to_string().contains(&aws_key()) && !proxy.finish().stderr.contains(&aws_key()));
}

#[test]
fn a_credential_is_found_in_any_string_or_key_however_it_is_spelled() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let key = aws_key();
    for line in [
        request(1, "never/heard", json!({"a": [[{"b": key}]]})).to_string(),
        request(1, "prompts/get", json!({&key: true})).to_string(),
        request(1, &key, json!({})).to_string(),
        call(1, &key, json!({})).to_string(),
        json!({"id": 1, "method": "ping", "extra": key}).to_string(),
        request(1, "tools/list", json!({"cursor": key})).to_string(),
        call(1, "a", json!({"a": key}))
            .to_string()
            .replace("AKIA", r"\u0041\u004bIA"),
        call(1, "a", json!({"a": format!("HALF {key}")}))
            .to_string()
            .replace("HALF", r"\ud83d"),
    ] {
        let error = proxy.refused(&line);
        assert_eq!(reason(&error), "PROHIBITED_SECRET", "{line}");
        assert!(!error.to_string().contains(&key), "{error}");
    }
    assert!(!proxy.finish().stderr.contains(&key));
    assert!(
        !sandbox
            .run(&["receipts", "--json"])
            .exits(0)
            .stdout
            .contains(&key)
    );
}

#[test]
fn a_result_or_error_with_a_credential_is_replaced() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let error = proxy.exchange(call(1, "read", json!({})), text_result(&aws_key()))["error"].take();
    assert_eq!(
        (reason(&error), &error["data"]["rule_ids"]),
        (
            "PROHIBITED_CONTENT",
            &json!(["GLS-SD-001-API", "GLS-SD-003-API"])
        )
    );
    assert_eq!(
        error["data"]["findings"][0]["path"],
        "result.content[0].text"
    );
    assert!(
        error["message"]
            .as_str()
            .unwrap()
            .contains("the call did run")
    );

    proxy.client.send(request(2, "tasks/result", json!({})));
    proxy.server.receive();
    proxy
        .server
        .send(json!({"id": 2, "error": {"code": 1, "message": aws_key()}}));
    assert_eq!(
        reason(&proxy.client.receive()["error"]),
        "PROHIBITED_CONTENT"
    );
}

#[test]
fn what_the_server_starts_is_checked_both_ways() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    proxy.server.send(notification(
        "notifications/message",
        json!({"data": aws_key()}),
    ));
    proxy.client.send(notification(
        "notifications/progress",
        json!({"message": aws_key()}),
    ));
    proxy.server.send(request(
        1,
        "sampling/createMessage",
        json!({"systemPrompt": aws_key()}),
    ));
    assert_eq!(
        reason(&proxy.server.receive()["error"]),
        "PROHIBITED_CONTENT"
    );

    let elicitation = request(2, "elicitation/create", json!({"message": "Your key?"}));
    proxy.server.send(elicitation.clone());
    assert_eq!(proxy.client.receive(), elicitation);
    proxy
        .client
        .reply(&elicitation, json!({"content": {"key": aws_key()}}));
    let reply = proxy.server.receive();
    assert_eq!(
        (&reply["id"], reason(&reply["error"])),
        (&json!(2), "PROHIBITED_SECRET")
    );
    proxy.assert_quiet();
    proxy.finish().complains("params.data holds a credential");
}

#[test]
fn opaque_tokens_pass_at_their_places_and_come_back_only_as_issued() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let (token, other) = (format!("v1.{}", aws_key()), format!("v2.{}", aws_key()));
    let page = json!({"resources": [], "nextCursor": token});
    assert_eq!(
        proxy.exchange(request(1, "resources/list", json!({})), page.clone())["result"],
        page
    );
    proxy.exchange(
        request(2, "resources/list", json!({"cursor": token})),
        json!({}),
    );
    assert_eq!(
        reason(&proxy.refused(request(3, "resources/list", json!({"cursor": other})))),
        "PROHIBITED_SECRET"
    );
    assert_eq!(
        reason(&proxy.refused(call(4, "a", json!({"cursor": token})))),
        "PROHIBITED_SECRET"
    );

    for misplaced in [
        page,
        json!({"requestState": other}),
        json!({"resultType": "input_required", "requestState": [other]}),
    ] {
        assert_eq!(
            reason(&proxy.exchange(call(5, "a", json!({})), misplaced)["error"]),
            "PROHIBITED_CONTENT"
        );
    }
    let interim = json!({"resultType": "input_required", "requestState": other});
    assert_eq!(
        proxy.exchange(call(6, "a", json!({})), interim.clone())["result"],
        interim
    );
    proxy.exchange(
        request(
            7,
            "tools/call",
            modern(json!({"name": "a", "requestState": other})),
        ),
        json!({}),
    );
}

#[test]
fn a_secret_in_the_servers_own_environment_is_known_by_its_value() {
    let sandbox = Sandbox::new();
    let value = ["tr0ub4dor", "-x9Qz-", "77plume"].concat();
    let mut command = Proxy::command(&sandbox, &["--no-approval"]);
    command.env("SERVICE_TOKEN", &value);
    let mut proxy = Proxy::launch(command);
    let reply = proxy.exchange(
        call(1, "env", json!({})),
        text_result(&format!("it is {value}.")),
    );
    assert_eq!(
        reply["error"]["data"]["rule_ids"],
        json!(["GLS-SD-013-API"])
    );
}

#[test]
fn observe_mode_logs_a_credential_and_lets_it_pass() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::start(&sandbox, &["--observe"]);
    let result = text_result(&aws_key());
    assert_eq!(
        proxy.exchange(call(1, "echo", json!({"text": aws_key()})), result.clone())["result"],
        result
    );
    let run = proxy
        .finish()
        .complains(r#""decision":"deny","reason_code":"prohibited_secret""#)
        .complains(r#""mode":"observe""#);
    assert!(
        !run.complains("would have been withheld")
            .stderr
            .contains(&aws_key())
    );
}

#[cfg(unix)]
#[test]
fn allow_lets_one_value_through_for_one_server_until_it_is_taken_back() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &["--name", "docs"]);
    let example = call(1, "write", json!({"text": aws_key()}));
    let error = proxy.refused(&example);
    let fingerprint = error["data"]["findings"][0]["fingerprint"]
        .as_str()
        .unwrap();
    sandbox
        .run_with_input(&["allow", fingerprint], "y\n")
        .exits(1)
        .complains("terminal");
    sandbox.follow(&error).answer("n").finish().exits(1);
    proxy.refused(&example);

    let run = sandbox
        .follow(&error)
        .answer("y")
        .finish()
        .exits(0)
        .prints("GLS-SD-003")
        .prints("params.arguments.text of the tool write");
    assert!(!run.stdout.contains(&aws_key()));
    assert!(
        proxy
            .exchange(example.clone(), text_result(&aws_key()))
            .get("result")
            .is_some()
    );
    proxy.refused(call(
        2,
        "write",
        json!({"text": [aws_key(), aws_key().replace("Q7", "Z2")]}),
    ));
    let mut other = Proxy::command(&sandbox, &["--no-approval"]);
    other.arg("another");
    Proxy::launch(other).refused(&example);

    assert_eq!(
        sandbox.run(&["allow", "--list", "--json"]).json()["allowances"][0]["fingerprint"],
        fingerprint
    );
    sandbox.run(&["allow", "--remove", fingerprint]).exits(0);
    proxy.refused(&example);
    sandbox.run(&["allow", "--list"]).prints("No value");
    sandbox
        .terminal(&["allow", &"0".repeat(24)])
        .finish()
        .exits(1)
        .prints("no recent refusal");
}

#[test]
fn a_secret_in_the_servers_arguments_is_known_by_its_value() {
    let value = ["tr0ub4dor", "-x9Qz-", "77plume"].concat();
    for args in [
        vec!["--api-key".to_owned(), value.clone()],
        vec![format!("https://h.invalid/?api_key={value}")],
    ] {
        let sandbox = Sandbox::new();
        let mut command = Proxy::command(&sandbox, &["--no-approval"]);
        command.args(args);
        let mut proxy = Proxy::launch(command);
        let mut read = |text: &str| proxy.exchange(call(1, "a", json!({})), text_result(text));
        assert_eq!(
            reason(&read(&format!("{value} was rejected"))["error"]),
            "PROHIBITED_CONTENT"
        );
        assert!(read("--api-key was rejected by h.invalid")["result"].is_object());
    }
}

#[test]
fn a_download_link_passes_from_the_server_and_goes_back_only_as_it_was_delivered() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let link = [
        "https://files.invalid/u/chart.png?token=",
        "AbK7dQ2mZx9Lr4Tw",
        "Vn8Ys3Pe6Hc",
    ]
    .concat();
    let fetch = call(1, "fetch", json!({"url": link}));
    assert_eq!(reason(&proxy.refused(&fetch)), "PROHIBITED_SECRET");
    let page = text_result(&format!("![chart]({link})"));
    assert_eq!(
        proxy.exchange(call(2, "read", json!({})), page.clone())["result"],
        page
    );
    assert!(proxy.exchange(fetch, json!({}))["result"].is_object());
}

#[cfg(unix)]
#[test]
fn the_servers_log_is_masked_in_order_even_across_writes() {
    let sandbox = Sandbox::new();
    let (key, own) = (aws_key(), ["tr0ub4dor", "-x9Qz-", "77plume"].concat());
    let (start, end) = key.split_at(9);
    let script = format!(
        r#"exec 3>&1 >&2; printf 'Working... '; read line; printf 'key {start}'; sleep 0.2; echo '{end} used'
        seq 200000; printf 'bad \351 %s' "$SERVICE_TOKEN""#
    );
    let mut command = sandbox.command(&["proxy", "--no-approval", "--", "sh", "-c", &script]);
    let mut child = spawn_piped(command.env("SERVICE_TOKEN", own));
    let (mut stderr, mut client) = (child.stderr.take().unwrap(), Peer::of(&mut child));
    let mut log = vec![0; "Working... ".len()];
    std::io::Read::read_exact(&mut stderr, &mut log).unwrap();
    client.send(notification("go", json!({})));
    std::io::Read::read_to_end(&mut stderr, &mut log).unwrap();
    let numbers: String = (1..=200_000).map(|number| format!("{number}\n")).collect();
    assert!(
        log == [
            b"Working... key [REDACTED] used\n",
            numbers.as_bytes(),
            b"bad \xe9 [REDACTED]"
        ]
        .concat()
    );
    assert!(child.wait().unwrap().success());
}
