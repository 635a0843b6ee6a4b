//! `--mask`, and what becomes of a placeholder.

use serde_json::{Value, json};

use crate::support::*;

fn text_of(reply: &Value) -> String {
    reply["result"]["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("{reply}"))
        .to_owned()
}

fn dotenv() -> String {
    format!(
        "PORT=3000\r\nAWS_KEY={}\r\nDB_PASSWORD=\"{}\"\r\n",
        aws_key(),
        ["Zk3&Jd8/", "Qw1Xc7Vb"].concat()
    )
}

/// What the model gets for `.env`.
fn read(proxy: &mut Proxy) -> Value {
    proxy.exchange(
        call(1, "read_text_file", json!({"path": ".env"})),
        text_result(&dotenv()),
    )
}

/// The mock server, installed as the program of the filesystem server's package.
fn filesystem_server(sandbox: &Sandbox, options: &[&str]) -> Proxy {
    sandbox.write(
        "package/package.json",
        r#"{"name": "@modelcontextprotocol/server-filesystem"}"#,
    );
    let program = sandbox
        .path("package")
        .join(Proxy::mock().file_name().unwrap());
    if !program.exists() {
        std::fs::hard_link(Proxy::mock(), &program)
            .or_else(|_| std::fs::copy(Proxy::mock(), &program).map(drop))
            .unwrap();
    }
    let mut command = sandbox.command(&[&["proxy", "--no-approval"], options, &["--"]].concat());
    command.arg(program);
    Proxy::launch(command)
}

#[track_caller]
fn answer_read(proxy: &mut Proxy, tool: &str, result: Value) {
    let asked = proxy.server.receive();
    assert_eq!(
        asked["params"],
        json!({"name": tool, "arguments": {"path": ".env"}})
    );
    proxy.server.reply(&asked, result);
}

#[test]
fn a_result_arrives_with_placeholders_a_notice_and_a_receipt() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &["--mask"]);
    let reply = read(&mut proxy);
    let pattern = "^PORT=3000\r\nAWS_KEY=SUNGLASSES_MASKED_\\w+\r\nDB_PASSWORD=\"SUNGLASSES_MASKED_\\w+\"\r\n$";
    assert!(
        regex::Regex::new(pattern)
            .unwrap()
            .is_match(&text_of(&reply)),
        "{reply}"
    );
    assert_eq!(
        text_of(&read(&mut Proxy::ungated(&sandbox, &["--mask"]))),
        text_of(&reply)
    );
    assert_ne!(
        text_of(&read(&mut Proxy::ungated(&Sandbox::new(), &["--mask"]))),
        text_of(&reply)
    );
    let notice = reply["result"]["content"][1]["text"].as_str().unwrap();
    assert!(
        notice.starts_with("SUNGLASSES_WITHHELD PROHIBITED_CONTENT")
            && notice.contains("Keep each placeholder")
    );
    let finding = &reply["result"]["_meta"]["sunglasses/withheld"]["findings"][0];
    assert_eq!(
        [&finding["name"], &finding["line"], &finding["file"]],
        [&json!("AWS_KEY"), &json!(2), &json!(".env")]
    );
    sandbox.run(&["receipts"]).prints("masked");

    let clean = text_result("PORT=3000");
    assert_eq!(
        proxy.exchange(call(2, "read", json!({})), clean.clone())["result"],
        clean
    );
    assert_eq!(
        reason(&proxy.refused(call(3, "write", json!([aws_key()])))),
        "PROHIBITED_SECRET"
    );
}

#[test]
fn all_other_bytes_stay_and_errors_and_notifications_are_masked_too() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &["--mask"]);
    proxy.client.send(call(1, "read", json!({})));
    proxy.server.receive();
    let start = r#"{"id": 1.0, "result": {"n": 1e2, "a": "\u00e9\/\ud83d", "b": "\ud83d\ude00\t"#;
    proxy.server.send_line(format!(
        r#"{start}{}\n"}}}}"#,
        aws_key().replace('K', r"\u004b")
    ));
    let line = proxy.client.receive_line();
    assert!(
        line.starts_with(&format!("{start}SUNGLASSES_MASKED_")) && !line.contains("Q7ZL"),
        "{line}"
    );

    proxy.client.send(call(2, "read", json!({})));
    proxy.server.receive();
    proxy
        .server
        .send(json!({"id": 2, "error": {"code": 1, "message": aws_key()}}));
    proxy.server.send(notification(
        "notifications/message",
        json!({"data": aws_key()}),
    ));
    for _ in 0..2 {
        let line = proxy.client.receive_line();
        assert!(
            line.contains("SUNGLASSES_MASKED_")
                && line.contains("PROHIBITED_CONTENT")
                && !line.contains(&aws_key())
        );
    }
    let in_key = proxy.exchange(call(3, "read", json!({})), json!({aws_key(): 1}));
    assert_eq!(reason(&in_key["error"]), "PROHIBITED_CONTENT");
}

#[test]
fn ten_thousand_values_are_all_masked() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &["--mask"]);
    let mut random = fastrand::Rng::with_seed(1);
    let mut token =
        || ["ghp", "_"].concat() + &String::from_iter((0..36).map(|_| random.alphanumeric()));
    let text: String = (0..10_000)
        .map(|at| format!("TOKEN_{at}={}\n", token()))
        .collect();
    let result = json!({"content": [{"type": "text", "text": text}], "structuredContent": {"content": text}});
    let reply = proxy.exchange(call(1, "read", json!({})), result);
    assert_eq!(
        text_of(&reply).matches("=SUNGLASSES_MASKED_").count(),
        10_000
    );
    assert!(!reply.to_string().contains("ghp_"));
}

#[test]
fn every_proxy_refuses_a_placeholder_that_it_cannot_put_back() {
    let sandbox = Sandbox::new();
    let masked = text_of(&read(&mut Proxy::ungated(&sandbox, &["--mask"])));
    let write = call(1, "write_file", json!({"path": ".env", "content": masked})).to_string();
    for options in [&["--mask"][..], &[], &["--no-scan"], &["--observe"]] {
        let mut proxy = Proxy::ungated(&sandbox, options);
        for line in [
            write.clone(),
            write.replace("SUNGLASSES", r"SUNGL\u0041SSES"),
            request(1, "resources/read", json!({"uri": masked})).to_string(),
            call(1, "run", json!({masked.get(19..45).unwrap(): 1})).to_string(),
        ] {
            assert_eq!(reason(&proxy.refused(&line)), "MASKED_VALUE", "{line}");
        }
    }
}

#[test]
fn the_file_server_gets_its_values_back_after_a_restart_and_only_on_their_lines() {
    let sandbox = Sandbox::new();
    let masked = text_of(&read(&mut filesystem_server(&sandbox, &["--mask"])));
    let mut proxy = filesystem_server(&sandbox, &["--mask"]);
    let write = |content: &str| call(2, "write_file", json!({"path": ".env", "content": content}));
    let failed = json!({"content": [{"type": "text", "text": dotenv()}], "isError": true});

    proxy.client.send(write(&masked.replace("3000", "8080")));
    answer_read(&mut proxy, "read_text_file", failed.clone());
    answer_read(&mut proxy, "read_file", text_result(&dotenv()));
    let sent = proxy.server.receive();
    assert_eq!(sent, write(&dotenv().replace("3000", "8080")));
    proxy.server.reply(&sent, text_result("Done."));
    assert_eq!(text_of(&proxy.client.receive()), "Done.");

    for (content, file) in [
        (masked.replace("AWS_KEY", "PUBLIC"), dotenv()),
        (masked.repeat(2), dotenv()),
        (masked.clone(), "PORT=1\n".to_owned()),
    ] {
        proxy.client.send(write(&content));
        answer_read(&mut proxy, "read_text_file", text_result(&file));
        assert_eq!(reason(&proxy.client.receive()["error"]), "MASKED_VALUE");
    }
    proxy.client.send(write(&masked));
    answer_read(&mut proxy, "read_text_file", failed.clone());
    answer_read(&mut proxy, "read_file", failed);
    assert_eq!(reason(&proxy.client.receive()["error"]), "MASKED_VALUE");
    proxy.assert_quiet();
    assert!(!(proxy.finish().stderr + &sandbox.stored_text()).contains(&aws_key()));
}

#[test]
fn a_later_call_stays_behind_a_write_that_waits_for_its_values() {
    let sandbox = Sandbox::new();
    let mut proxy = filesystem_server(&sandbox, &["--mask"]);
    let masked = text_of(&read(&mut proxy));
    let write = |content: &str| call(2, "write_file", json!({"path": ".env", "content": content}));
    let rename = call(
        3,
        "move_file",
        json!({"source": ".env", "destination": "old"}),
    );
    proxy.client.send(write(&masked));
    proxy.client.send(rename.clone());
    answer_read(&mut proxy, "read_text_file", text_result(&dotenv()));
    assert_eq!(
        [proxy.server.receive(), proxy.server.receive()],
        [write(&dotenv()), rename]
    );
}

#[test]
fn no_scan_turns_off_the_credential_rules_and_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.write("policy.json", r#"{"tools": {"drop": {"block": true}}}"#);
    let mut proxy = Proxy::ungated(
        &sandbox,
        &["--no-scan", "--policy", "policy.json", "--enforce"],
    );
    assert_eq!(
        text_of(&proxy.exchange(call(1, "echo", json!([aws_key()])), text_result(&dotenv()))),
        dotenv()
    );
    assert_eq!(proxy.refused(call(2, "drop", json!({})))["code"], -32600);
    let mut proxy = Proxy::start(&sandbox, &["--no-scan"]);
    assert_eq!(
        reason(&proxy.refused_after_walk(call(1, "echo", json!({})), &[])),
        "APPROVAL_REQUIRED"
    );
}

#[cfg(unix)]
#[test]
fn one_informed_question_allows_all_the_values_of_a_message_on_every_server() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["allow"])
        .exits(0)
        .prints("Nothing was withheld");
    let mut proxy = Proxy::ungated(&sandbox, &["--name", "files"]);
    let mut error = read(&mut proxy)["error"].take();
    let message = error["message"].as_str().unwrap().to_owned();
    assert!(
        message.contains("AWS") && message.contains(" in AWS_KEY, line 2, in .env, and 1 more"),
        "{message}"
    );
    sandbox
        .run(&["allow"])
        .exits(0)
        .prints("files, read_text_file, .env")
        .prints(" in DB_PASSWORD, line 3");

    error["message"] = message.replace(" #", " --all-servers #").into();
    let run = sandbox
        .follow(&error)
        .answer("y")
        .finish()
        .exits(0)
        .prints("Let these 2 values through for every server?");
    assert!(
        !run.prints("in DB_PASSWORD, line 3")
            .prints("File    .env")
            .stdout
            .contains(&aws_key())
    );
    let mut command = Proxy::command(&sandbox, &["--no-approval", "--mask"]);
    command.arg("another");
    let mut other = Proxy::launch(command);
    assert_eq!(
        [text_of(&read(&mut proxy)), text_of(&read(&mut other))],
        [dotenv(), dotenv()]
    );
    sandbox.run(&["allow"]).prints("Nothing was withheld");

    let first =
        sandbox.run(&["allow", "--list", "--json"]).json()["allowances"][0]["fingerprint"].take();
    sandbox
        .run(&["allow", "--remove", first.as_str().unwrap()])
        .exits(0);
    assert_eq!(
        text_of(&read(&mut other))
            .matches("SUNGLASSES_MASKED_")
            .count(),
        1
    );
}
