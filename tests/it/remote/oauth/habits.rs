//! What real authorization servers do, beside or against the RFCs.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::provider::merged;
use super::*;
use crate::remote::encodings::compressed;

/// How a token endpoint answers, given the tokens that it has issued.
type Habit = fn(Exchange, Value);

impl Story {
    /// Signs in, and renews twice.
    fn use_and_renew(&self) -> Run {
        let login = self.log_in(&[&self.url]).exits(0);
        let mut guard = self.guard();
        for _ in 0..2 {
            self.provider.books().access_expired = true;
            assert_runs(&mut guard, "read");
        }
        assert_eq!(self.provider.books().refreshes, 2);
        login
    }
}

fn send_with(exchange: Exchange, tokens: Value, changes: Value) {
    exchange.reply_json(200, merged(tokens, &changes));
}

#[test]
fn tokens_are_taken_in_every_shape_that_servers_send() {
    let habits: [Habit; 8] = [
        |to, tokens| to.reply_json(201, tokens),
        |to, tokens| send_with(to, tokens, json!({"expires_in": "3600", "scope": ["read"]})),
        |to, tokens| {
            send_with(
                to,
                tokens,
                json!({"expires_in": 3600.5, "scope": "read,write"}),
            )
        },
        |to, tokens| {
            send_with(
                to,
                tokens,
                json!({"token_type": null, "scope": "", "id_token": 1}),
            )
        },
        |to, tokens| {
            to.reply(
                200,
                &["content-type: text/plain"],
                format!("\u{feff}{tokens}"),
            )
        },
        |to, tokens| {
            let body = compressed("gzip", &tokens.to_string(), true);
            to.reply_bytes(200, &["content-encoding: gzip"], &body);
        },
        |to, tokens| {
            let pair = |name: &str| format!("{name}={}", tokens[name].as_str().unwrap());
            let form = [pair("access_token"), pair("refresh_token")].join("&");
            let header = "content-type: application/x-www-form-urlencoded";
            to.reply(200, &[header], form + "&expires_in=3600");
        },
        |to, tokens| send_with(to, tokens, json!({"error": null, "token_type": "user"})),
    ];
    for habit in habits {
        let story = Story::new();
        story.provider.books().send_tokens = Some(habit);
        let login = story.use_and_renew().prints("Scopes: read");
        assert!(!login.stdout.contains("read,"), "{login:?}");
        assert!(stored(&story.sandbox, |_| true).contains(r#""expires_in": 3600"#));
    }
}

#[test]
fn an_answer_without_tokens_fails_with_its_cause() {
    let habits: [(Habit, &str); 3] = [
        (
            |to, _| to.reply_json(200, json!({"ok": false, "error": "bad_code"})),
            "bad_code",
        ),
        (|to, _| to.reply(403, &[], "<html>"), "HTTP 403"),
        (
            |to, _| {
                let bomb = compressed("gzip", &" ".repeat(2 << 20), true);
                to.reply_bytes(200, &["content-encoding: gzip"], &bomb);
            },
            "more than 1 MiB",
        ),
    ];
    for (habit, cause) in habits {
        let story = Story::new();
        story.provider.books().send_tokens = Some(habit);
        story.fail_to_log_in(&[&story.url]).complains(cause);
    }
}

#[test]
fn an_overloaded_token_endpoint_is_no_reason_to_sign_in_again() {
    let story = Story::signed_in();
    let mut guard = story.guard();
    story.provider.books().access_expired = true;
    story.provider.books().send_tokens = Some(|to, _| to.status(503));
    guard.client.send(modern(work(1)));
    assert!(guard.fault(1, "LOGIN_UNAVAILABLE").contains("503"));
}

#[test]
fn a_client_authenticates_as_its_registration_says() {
    let (basic, post) = ("client_secret_basic", "client_secret_post");
    for (supported, registered, asked, used) in [
        (json!(null), json!(post), "none", post),
        (json!(null), json!(null), "none", basic),
        (json!([basic, post]), json!(post), post, post),
        (json!([basic, post, "none"]), json!("none"), "none", "none"),
        (json!([basic]), json!("none"), basic, basic),
    ] {
        let story = Story::new();
        let mut books = story.provider.books();
        books.metadata = json!({"token_endpoint_auth_methods_supported": supported});
        books.registered = json!({
            "client_secret": "sesame",
            "token_endpoint_auth_method": registered,
            "redirect_uris": null,
        });
        drop(books);
        story.use_and_renew();
        story.sandbox.run(&["logout", &story.url]).prints("revoked");
        let books = story.provider.books();
        assert_eq!(books.registration["token_endpoint_auth_method"], asked);
        let counts = [books.client_credentials.len(), books.posted_secrets.len()];
        let expected = [basic, post].map(|method| if method == used { 4 } else { 0 });
        assert_eq!(counts, expected, "{supported} {registered}");
    }
}

#[test]
fn a_secret_is_sent_as_the_server_reads_it_with_or_without_escapes() {
    for pair in ["registered:open%2Bsesame%3D", "registered:open+sesame="] {
        let story = Story::new();
        let header = format!("Basic {}", BASE64_STANDARD.encode(pair));
        story.provider.books().registered = json!({"client_secret": "open+sesame="});
        story.provider.books().required_header = Some(header);
        story.use_and_renew();
    }
}

#[test]
fn registration_asks_for_no_grant_that_the_server_lacks() {
    let (story, grants) = (Story::new(), json!(["authorization_code"]));
    story.provider.books().metadata = json!({"grant_types_supported": grants});
    story.log_in(&[&story.url]).exits(0);
    assert_eq!(story.provider.books().registration["grant_types"], grants);
}

#[test]
fn metadata_without_pkce_is_refused_before_anything_is_sent() {
    for methods in [json!(null), json!([]), json!(["plain"])] {
        let story = Story::new();
        story.provider.books().metadata = json!({"code_challenge_methods_supported": methods});
        let run = story.sandbox.run(&["login", "--no-browser", &story.url]);
        assert!(run.exits(1).complains("PKCE").stdout.is_empty());
        assert_eq!(story.provider.books().registrations, 0);
    }
}
