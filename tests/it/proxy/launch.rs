//! How the server is started.

use serde_json::json;

use crate::support::*;

#[test]
fn usage_errors_and_a_missing_program_have_their_own_codes() {
    let sandbox = Sandbox::new();
    for args in [
        &["proxy"][..],
        &["proxy", "--"],
        &["proxy", "--observe", "--enforce", "--", "x"],
        &["proxy", "--nope", "--", "x"],
    ] {
        sandbox.run(args).exits(2);
    }
    sandbox
        .run(&["proxy", "--", "no-such-program"])
        .exits(1)
        .complains("SUNGLASSES proxy failed — cannot start no-such-program");
}

#[test]
fn the_exit_code_is_the_servers_and_open_requests_get_errors() {
    let sandbox = Sandbox::new();
    let mut command = Proxy::command(&sandbox, &["--no-approval"]);
    command.env("MOCK_EXIT", "7");
    let mut proxy = Proxy::launch(command);
    for id in [1, 2] {
        proxy.client.send(call(id, "a", json!({})));
        proxy.server.receive();
    }
    proxy.server.send_bytes(format!(
        r#"{{"id":2,"result":"{}"#,
        "cut short ".repeat(100_000)
    ));
    proxy.server.close();
    let replies = [proxy.client.receive(), proxy.client.receive()];
    assert_eq!(
        replies
            .each_ref()
            .map(|reply| (reply["id"].as_u64().unwrap(), reason(&reply["error"]))),
        [(2, "MALFORMED_UPSTREAM"), (1, "UPSTREAM_CLOSED")]
    );
    proxy.wait().exits(7);
}

#[test]
fn requests_that_came_before_the_end_of_input_are_still_answered() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::ungated(&sandbox, &[]);
    let roots = request(1, "roots/list", json!({}));
    proxy.server.send(roots.clone());
    assert_eq!(proxy.client.receive(), roots);
    proxy
        .client
        .send(request("never answered", "subscriptions/listen", json!({})));
    proxy
        .client
        .send_bytes(call(1, "slow", json!({})).to_string());
    proxy.client.close();
    let [_, slow] = [proxy.server.receive(), proxy.server.receive()];
    assert_eq!(
        proxy.server.receive()["error"]["message"],
        "Connection closed"
    );
    proxy.server.reply(&slow, text_result("late"));
    assert_eq!(proxy.client.receive()["result"], text_result("late"));
    assert_eq!(proxy.server.next_line(), None);
    proxy.finish().exits(0);
}

#[test]
fn a_server_that_dies_on_the_probe_is_started_once_more() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::start(&sandbox, &[]);
    proxy
        .client
        .send(request("probe", "server/discover", modern(json!({}))));
    proxy.server.receive();
    proxy.server.close();
    proxy.accept_restart();
    assert_eq!(proxy.client.receive()["error"]["code"], -32601);
    assert_eq!(
        proxy.initialize(json!({"serverInfo": "old"}))["serverInfo"],
        "old"
    );
}

#[cfg(unix)]
#[test]
fn arguments_environment_directory_and_stderr_are_the_servers_own() {
    let sandbox = Sandbox::new();
    let script =
        r#"printf '%s|' "$@" "$HTTPS_PROXY" "$PWD" >&2; head -c 300000 /dev/zero | tr '\0' x >&2"#;
    let mut command = sandbox.command(&[
        "proxy", "--", "sh", "-c", script, "sh", "a b", "", "--", "\"&$x",
    ]);
    let run = Run::from(
        command
            .env("HTTPS_PROXY", "http://127.0.0.1:9")
            .output()
            .unwrap(),
    )
    .exits(0);
    assert_eq!(
        run.stderr,
        format!(
            "a b||--|\"&$x|http://127.0.0.1:9|{}|{}",
            sandbox.project.display(),
            "x".repeat(300_000)
        )
    );
}

#[cfg(windows)]
#[test]
fn a_batch_file_is_found_without_pathext_and_its_arguments_are_quoted_once() {
    let sandbox = Sandbox::new();
    let script = sandbox.write("my tools/shim.cmd", "@echo off\r\n>args.txt echo %1 %2\r\n");
    let mut command = sandbox.command(&["proxy", "--", "shim", "a b", "c&d"]);
    Run::from(
        command
            .env("PATH", script.parent().unwrap())
            .env_remove("PATHEXT")
            .output()
            .unwrap(),
    )
    .exits(0);
    assert_eq!(sandbox.read("args.txt").trim(), r#""a b" "c&d""#);
}

#[test]
fn the_librarys_gateway_guards_as_the_command_does() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.program(Proxy::mock().with_file_name("gateway"));
    command
        .arg(sandbox.write("policy.json", r#"{"tools": {"wipe": {"block": true}}}"#))
        .arg(Proxy::mock());
    let mut proxy = Proxy::launch(command);
    assert_eq!(proxy.refused(call(1, "wipe", json!({})))["code"], -32600);
    assert_eq!(
        reason(&proxy.refused(call(2, "echo", json!([aws_key()])))),
        "PROHIBITED_SECRET"
    );
    assert_eq!(
        proxy.exchange(call(3, "echo", json!({})), text_result("hi"))["result"],
        text_result("hi")
    );
    proxy.finish().exits(0);
}
