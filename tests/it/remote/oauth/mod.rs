//! `login`, `logout`, and a proxy's use of the sign-in.

mod compatibility;
mod habits;
mod leaks;
mod provider;

use super::*;
use provider::{Provider, access_token, refresh_token, visit};

const GRANTED: &[(&str, &str)] = &[("code", "granted")];

struct Story {
    sandbox: Sandbox,
    provider: Provider,
    url: String,
}

impl Story {
    fn new() -> Story {
        let provider = Provider::new();
        Story {
            sandbox: Sandbox::new(),
            url: provider.server.url("/mcp"),
            provider,
        }
    }

    fn signed_in() -> Story {
        let story = Story::new();
        story.log_in(&[&story.url]).exits(0);
        story
    }

    fn guard(&self) -> Guard {
        Guard::start(&self.sandbox, &self.url, &["--name", "notes"])
    }

    /// Starts `login`, and returns it with the address that it prints.
    fn begin(&self, args: &[&str]) -> (Guard, String) {
        let mut command = self.sandbox.command(&["login", "--no-browser"]);
        let mut login = Guard::launch(command.args(args));
        let mut lines = std::iter::from_fn(|| login.client.next_line());
        match lines.find(|line| line.contains("/authorize?")) {
            Some(line) => (login, line.trim().to_owned()),
            None => panic!("{:?}", login.finish()),
        }
    }

    fn log_in(&self, args: &[&str]) -> Run {
        let (login, address) = self.begin(args);
        assert!(visit(&self.provider.redirect(&address, GRANTED)).contains("is signed in"));
        login.finish()
    }

    /// A sign-in that goes wrong after the browser has come back.
    fn fail_to_log_in(&self, args: &[&str]) -> Run {
        let (login, address) = self.begin(args);
        assert!(visit(&self.provider.redirect(&address, GRANTED)).contains("could not"));
        login.finish().exits(1)
    }

    /// Makes a call that needs a sign-in, and runs the command that its error gives.
    fn follow_advice(&self, guard: &mut Guard, tool: &str) -> Run {
        guard.client.send(modern(call(1, tool, json!({}))));
        let message = guard.fault(1, "LOGIN_REQUIRED");
        let words = login_command(&message);
        assert_eq!(words[1], "login");
        let args: Vec<&str> = words[2..].iter().map(String::as_str).collect();
        self.log_in(&args).exits(0)
    }
}

#[track_caller]
fn assert_runs(guard: &mut Guard, tool: &str) {
    assert_eq!(
        guard.ask(modern(call(2, tool, json!({})))),
        answer(2, "done")
    );
}

#[test]
fn the_command_in_the_error_signs_in_a_proxy_that_is_running() {
    let story = Story::new();
    let mut guard = story.guard();
    let login = story
        .follow_advice(&mut guard, "read")
        .prints("Scopes: read");
    assert_runs(&mut guard, "read");

    let books = story.provider.books();
    assert_eq!(
        books.authorization["resource"],
        story.provider.server.url("")
    );
    assert_eq!(books.authorization["code_challenge_method"], "S256");
    assert_eq!(
        books.client_credentials, [""; 0],
        "no token goes to the issuer"
    );
    let stored = stored_outside_oauth(&story.sandbox);
    let seen = format!("{login:?}{:?}{stored}", guard.finish());
    assert!(!seen.contains("made-up-"), "{seen}");
    #[cfg(unix)]
    for file in std::fs::read_dir(story.sandbox.state().join("oauth")).unwrap() {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(file.unwrap().metadata().unwrap().mode() & 0o777, 0o600);
    }
}

#[test]
fn the_command_works_for_an_address_that_it_cannot_show() {
    let story = Story::new();
    let url = format!("{}?key={}", story.url, crate::support::aws_key());
    let mut guard = Guard::start(&story.sandbox, &url, &[]);
    let login = story.follow_advice(&mut guard, "read");
    assert_runs(&mut guard, "read");
    let files = std::fs::read_dir(story.sandbox.state().join("oauth")).unwrap();
    let stored: String = (files.flatten())
        .map(|file| std::fs::read_to_string(file.path()).unwrap())
        .collect();
    assert!(!format!("{login:?}{stored}").contains(&crate::support::aws_key()));
}

#[test]
fn a_wrapped_entry_is_signed_in_by_name_before_it_has_ever_run() {
    let story = Story::new();
    let config = json!({"mcpServers": {
        "notes": {"type": "http", "url": story.url},
        "local": {"command": "server"},
    }});
    story.sandbox.write(".mcp.json", config.to_string());
    let run = |args: &[&str]| story.sandbox.run(args);
    run(&["login", "notes"])
        .exits(1)
        .complains("install notes --remote");
    run(&["install", "notes", "local", "--remote"]).exits(0);
    run(&["login", "local"]).exits(1).complains("local server");
    story.log_in(&["notes"]).exits(0);
    assert_runs(&mut story.guard(), "read");
}

#[test]
fn a_given_client_is_used_and_its_secret_goes_to_no_other_issuer() {
    let story = Story::new();
    let options = [
        "--name=notes",
        "--client-id=id",
        "--client-secret-env=SECRET",
    ];
    let mut command = Guard::command(&story.sandbox, &story.url, &options);
    let mut guard = Guard::launch(command.env("SECRET", "sesame"));
    guard.client.send(modern(work(1)));
    guard.fault(1, "LOGIN_REQUIRED");
    let args = ["notes", "--redirect-uri", "http://localhost:0/back"];
    story.log_in(&args).exits(0);
    story.provider.books().access_expired = true;
    assert_runs(&mut guard, "read");

    let stranger = Provider::new();
    let mut books = story.provider.books();
    assert_eq!(books.registrations, 0);
    assert_eq!(books.client_credentials, ["Basic aWQ6c2VzYW1l"; 2]);
    books.named_issuer = stranger.issuer.url("");
    drop(books);
    let again = story
        .sandbox
        .run(&[&["login", "--no-browser"], &args[..]].concat());
    again.exits(1).complains("belongs to");
    assert!(stranger.books().client_credentials.is_empty());
}

#[test]
fn a_client_that_only_login_was_given_is_remembered() {
    let story = Story::new();
    let args = [
        &story.url,
        "--client-id=id",
        "--redirect-uri=http://localhost:0/back",
    ];
    story.log_in(&args).exits(0);
    story.follow_advice(&mut story.guard(), "write");
    let asked = &story.provider.books().authorization;
    assert_eq!(asked["client_id"], "id");
    assert!(asked["redirect_uri"].ends_with("/back"));
}

#[test]
fn proxies_that_renew_at_once_spend_the_refresh_token_once() {
    let story = Story::signed_in();
    let mut guards = [story.guard(), story.guard(), story.guard()];
    for round in 1..=2 {
        story.provider.books().access_expired = true;
        for guard in &mut guards {
            guard.client.send(modern(work(1)));
            guard.client.send(modern(work(2)));
        }
        for guard in &mut guards {
            for answer in [guard.client.receive(), guard.client.receive()] {
                assert_eq!(answer["result"], text_result("done"), "{answer}");
            }
        }
        let books = story.provider.books();
        assert_eq!((books.refreshes, books.calls_run), (round, round * 6));
    }
}

#[test]
fn a_token_is_renewed_before_it_is_turned_down() {
    let story = Story::new();
    story.provider.books().lifetime = Some(0);
    story.log_in(&[&story.url]).exits(0);
    let mut guard = story.guard();
    assert_runs(&mut guard, "read");
    assert_runs(&mut guard, "read");
    assert_eq!(story.provider.books().refreshes, 1);
}

#[test]
fn a_renewal_that_fails_asks_for_a_login_only_if_it_was_refused() {
    let story = Story::signed_in();
    let mut guard = story.guard();
    story.provider.books().access_expired = true;
    story.provider.books().token_endpoint_down = true;
    guard.client.send(modern(work(1)));
    guard.fault(1, "LOGIN_UNAVAILABLE");
    story.provider.books().token_endpoint_down = false;
    assert_runs(&mut guard, "read");

    story.provider.books().access_expired = true;
    story.provider.books().refresh_revoked = true;
    story.follow_advice(&mut guard, "read");
    assert_runs(&mut guard, "read");
}

#[test]
fn more_scope_is_asked_for_on_top_of_the_old_and_only_if_it_can_help() {
    let story = Story::signed_in();
    let mut guard = story.guard();
    story.follow_advice(&mut guard, "write");
    assert_eq!(story.provider.books().authorization["scope"], "read write");
    assert_runs(&mut guard, "write");
    guard.client.send(modern(call(3, "forbidden", json!({}))));
    assert!(guard.fault(3, "REMOTE_STATUS").contains("403"));
}

#[test]
fn an_answer_that_holds_the_access_token_is_withheld() {
    let story = Story::signed_in();
    let mut guard = story.guard();
    guard.client.send(modern(call(1, "whoami", json!({}))));
    assert!(
        !guard
            .fault(1, "PROHIBITED_CONTENT")
            .contains(&access_token(1))
    );
    guard.client.send(modern(call(1, "encoded", json!({}))));
    guard.fault(1, "PROHIBITED_CONTENT");
    assert_runs(&mut guard, "read");
}

#[test]
fn a_sign_in_serves_its_own_address_only() {
    let (story, other) = (Story::signed_in(), Mock::new());
    let mut guard = Guard::start(&story.sandbox, &other.url("/mcp"), &["--name", "notes"]);
    guard.client.send(modern(work(1)));
    assert_eq!(other.next().header("authorization"), None);
}

#[test]
fn logout_revokes_and_takes_effect_at_once() {
    let story = Story::new();
    let mut guard = story.guard();
    story.follow_advice(&mut guard, "read");
    story
        .sandbox
        .run(&["logout", "notes"])
        .exits(0)
        .prints("revoked");
    assert_eq!(story.provider.books().revoked, [refresh_token(1)]);
    let left = std::fs::read_dir(story.sandbox.state().join("oauth")).unwrap();
    assert_eq!(left.count(), 0);
    guard.client.send(modern(work(1)));
    guard.fault(1, "LOGIN_REQUIRED");
    story
        .sandbox
        .run(&["logout", &story.url])
        .exits(0)
        .prints("no sign-in");
}

#[test]
fn a_stray_visit_is_turned_away_and_the_address_can_be_pasted() {
    let story = Story::new();
    let (mut login, address) = story.begin(&[&story.url, "--oauth-scope", "write"]);
    let stray = story
        .provider
        .redirect(&address, &[("code", "x"), ("state", "other")]);
    assert!(visit(&stray).contains("404"));
    let back = story.provider.redirect(&address, GRANTED);
    login.client.send_line(format!(" {back}\r"));
    login.finish().exits(0).prints("Scopes: write");
}

#[test]
fn a_refusal_or_an_answer_from_another_issuer_signs_nobody_in() {
    let story = Story::new();
    for (answer, cause) in [
        (
            &[("error", "access_denied\x1b[2J")][..],
            r"access_denied\u{1b}",
        ),
        (
            &[("code", "granted"), ("iss", "https://other.invalid")],
            "issuer mismatch",
        ),
    ] {
        let (login, address) = story.begin(&[&story.url]);
        assert!(visit(&story.provider.redirect(&address, answer)).contains("could not"));
        login.finish().exits(1).complains(cause);
    }
    assert_eq!(story.provider.books().generation, 0);
}

#[test]
fn a_server_without_oauth_is_said_to_have_none() {
    let server = Mock::handling(|exchange| {
        exchange.status(404);
        None
    });
    let sandbox = Sandbox::new();
    let run = sandbox.run(&["login", "--no-browser", &server.url("/mcp")]);
    run.exits(1).complains("does not ask for a sign-in");
    sandbox.run(&["login", "ftp://localhost/"]).exits(2);
}

#[cfg(unix)]
#[test]
fn the_browser_is_opened_at_the_address() {
    use std::os::unix::fs::PermissionsExt;
    let story = Story::new();
    let browser = story
        .sandbox
        .write("browser", "#!/bin/sh\necho \"$1\" > opened\n");
    std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o700)).unwrap();
    let mut command = story.sandbox.command(&["login", &story.url]);
    let login = Guard::launch(command.env("BROWSER", browser));
    let address = eventually("the browser", || {
        let opened = std::fs::read_to_string(story.sandbox.path("opened")).ok();
        opened.filter(|line| line.ends_with('\n'))
    });
    visit(&story.provider.redirect(&address, GRANTED));
    login.finish().exits(0);
}
