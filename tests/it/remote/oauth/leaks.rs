//! A key in an address, and a credential that a server repeats, are neither shown nor stored.

use super::*;

const KEY: &str = concat!("Zq81LmXv09Rt", "2KpWn8Bd4HsY");
const OTHER_KEY: &str = concat!("Hy52NbQc47Ws", "9TfGk3Ve6JmD");

#[track_caller]
fn assert_hidden(sandbox: &Sandbox, shown: &str) {
    let files = stored(sandbox, |path| {
        !path.to_string_lossy().ends_with(".tokens.json")
    });
    assert!(!shown.contains(KEY), "{shown}");
    assert!(!files.contains(KEY), "{files}");
}

impl Story {
    /// With a key in the path, which the server repeats in its challenge and its metadata.
    fn with_key() -> Story {
        let (mut story, path) = (Story::new(), format!("/s/{KEY}/mcp"));
        story.url = story.provider.server.url(&path);
        story.provider.books().resource_path = path;
        story
    }

    /// Signs in by way of the page on loopback, and returns all that `login` printed.
    fn log_in_by_redirect(&self, target: &str) -> String {
        let mut login =
            Guard::launch(&mut self.sandbox.command(&["login", "--no-browser", target]));
        let lines = std::iter::from_fn(|| login.client.next_line());
        let printed: Vec<String> = lines.take_while(|line| !line.contains("Waiting")).collect();
        let mut addresses = printed.iter().filter(|line| line.starts_with("  http"));
        let Some(start) = addresses.next() else {
            panic!("{:?}", login.finish())
        };
        let page = visit(&start.parse().unwrap());
        let address = page
            .lines()
            .find_map(|line| line.strip_prefix("Location: "))
            .unwrap();
        assert_eq!(
            addresses.next().unwrap().trim().replace("[REDACTED]", KEY),
            address
        );
        assert!(visit(&self.provider.redirect(address, GRANTED)).contains("is signed in"));
        format!("{printed:?}{:?}", login.finish().exits(0))
    }

    /// Has a proxy refused, and returns the error with the argument of its `login` command.
    fn refusal(guard: &mut Guard) -> (String, String) {
        guard.client.send(modern(work(1)));
        let message = guard.fault(1, "LOGIN_REQUIRED");
        let target = login_command(&message)[2].clone();
        (message, target)
    }
}

#[test]
fn no_error_shows_a_key_wherever_it_is_in_the_address() {
    for shape in [
        "HOST/s/KEY/mcp",
        "HOST/mcp?k=KEY",
        "KEY@HOST/mcp",
        "ada:KEY@HOST/mcp",
    ] {
        let (sandbox, server, elsewhere) = (Sandbox::new(), Mock::new(), Mock::new());
        let url = format!("http://{shape}")
            .replace("KEY", KEY)
            .replace("HOST", &server.address.to_string());
        let mut guard = Guard::start(&sandbox, &url, &[]);
        let challenge = format!(
            r#"www-authenticate: Bearer resource_metadata="{}/{KEY}", scope="a {KEY}", error_description="{KEY}""#,
            server.url("")
        );
        let location = format!("location: {}", elsewhere.url(&format!("/{KEY}")));
        let error = json!({"jsonrpc": "2.0", "id": 1, "error": {"code": 1, "message": format!("no {KEY} here")}});
        let mut shown = String::new();
        for (status, header) in [
            (401, &challenge),
            (307, &location),
            (404, &challenge),
            (0, &location),
        ] {
            guard.client.send(modern(work(1)));
            match status {
                0 => server.next().cut(),
                _ => server.next().reply(status, &[header], &error),
            }
            let line = guard.client.receive_line();
            assert!(line.contains("SUNGLASSES_REMOTE"), "{line}");
            shown += &line;
        }
        assert_hidden(&sandbox, &format!("{shown}{:?}", guard.finish()));
        let logout = sandbox.run(&["logout", &url]).exits(0);
        assert_hidden(&sandbox, &format!("{logout:?}"));
    }
}

#[test]
fn a_wrapped_entry_with_a_key_in_its_path_is_signed_in_without_showing_it() {
    let story = Story::with_key();
    let config = json!({"mcpServers": {"notes": {"type": "http", "url": story.url}}});
    story.sandbox.write(".mcp.json", config.to_string());
    story
        .sandbox
        .run(&["install", "notes", "--remote"])
        .exits(0);
    let mut guard = story.guard();
    let (message, target) = Story::refusal(&mut guard);
    let login = story.log_in_by_redirect(&target);
    story.provider.books().access_expired = true;
    assert_runs(&mut guard, "read");
    assert_eq!(story.provider.books().authorization["resource"], story.url);
    let records = stored(&story.sandbox, |path| {
        path.to_string_lossy().ends_with(".server.json")
    });
    let logout = story.sandbox.run(&["logout", "notes"]).prints("revoked");
    let seen = format!("{message}{login}{records}{logout:?}");
    assert!(!seen.contains(KEY), "{seen}");
}

#[test]
fn without_an_entry_the_whole_address_is_needed_once() {
    let story = Story::with_key();
    let mut guard = story.guard();
    let (_, target) = Story::refusal(&mut guard);
    let refused = story
        .sandbox
        .run(&["login", "--no-browser", &target])
        .exits(1);
    assert_hidden(
        &story.sandbox,
        &format!("{:?}", refused.complains("whole address")),
    );
    assert_hidden(&story.sandbox, &story.log_in_by_redirect(&story.url));
    assert_runs(&mut guard, "read");
    assert_hidden(&story.sandbox, &story.log_in_by_redirect("notes"));
}

#[test]
fn addresses_that_look_alike_when_masked_share_no_sign_in() {
    let story = Story::new();
    let [mut first, mut second] = [KEY, OTHER_KEY].map(|key| {
        let url = story.provider.server.url(&format!("/s/{key}/mcp"));
        Guard::start(&story.sandbox, &url, &["--name", "notes"])
    });
    let (_, target) = Story::refusal(&mut first);
    assert_ne!(Story::refusal(&mut second).1, target);
    story.log_in(&[&target]).exits(0);
    assert_runs(&mut first, "read");
    Story::refusal(&mut second);
    let masked = story.provider.server.url("/s/[REDACTED]/mcp");
    story
        .sandbox
        .run(&["logout", &masked])
        .exits(2)
        .complains(&target);
    story.sandbox.run(&["logout", &target]).prints("revoked");
}

#[test]
fn a_header_that_a_challenge_repeats_is_not_stored() {
    let (sandbox, server) = (Sandbox::new(), Mock::new());
    let mut command = Guard::command(&sandbox, &server.url("/mcp"), &["--header-env=X-Team=TEAM"]);
    let mut guard = Guard::launch(command.env("TEAM", KEY));
    guard.client.send(modern(work(1)));
    let challenge = format!(r#"www-authenticate: Bearer realm="{KEY}", scope="read team/{KEY}""#);
    server.next().reply(401, &[&challenge], "");
    assert_hidden(&sandbox, &guard.fault(1, "LOGIN_REQUIRED"));
    assert!(stored(&sandbox, |_| true).contains(r#""read""#));
}

#[test]
fn an_authorization_servers_error_shows_nothing_that_it_was_sent() {
    let story = Story::new();
    story.provider.books().registered = json!({"client_secret": KEY});
    story.provider.books().send_tokens = Some(|to, _| {
        let basic = to
            .header("authorization")
            .unwrap()
            .strip_prefix("Basic ")
            .unwrap();
        let (_, rest) = to.body.split_once("code_verifier=").unwrap();
        let words = format!(
            "bad {KEY} or {basic} or {} then",
            rest.split('&').next().unwrap()
        );
        to.reply_json(
            400,
            json!({"error": "invalid_request", "error_description": words}),
        );
    });
    let run = story.fail_to_log_in(&[&story.url]);
    let run = run
        .complains("bad [REDACTED] or ")
        .complains(" or [REDACTED] then");
    assert_eq!(run.stderr.matches("[REDACTED]").count(), 3, "{run:?}");
}

#[test]
fn an_answer_that_holds_the_refresh_token_is_withheld() {
    let story = Story::signed_in();
    let mut guard = story.guard();
    guard
        .client
        .send(modern(call(1, "refresh_token", json!({}))));
    guard.fault(1, "PROHIBITED_CONTENT");
}
