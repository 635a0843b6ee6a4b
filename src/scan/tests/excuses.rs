//! What looks like a credential and is harmless where it stands, beside what still is one.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::shapes::in_message;
use super::{check, made_up};
use crate::scan::Scanner;

fn web_token(claims: &str) -> String {
    let [header, claims] = [r#"{"alg":"HS256"}"#, claims].map(|json| URL_SAFE_NO_PAD.encode(json));
    format!("{header}.{claims}.<alnum:43>")
}

#[track_caller]
fn are_found(templates: &[&str]) {
    let missed: Vec<_> = (templates.iter())
        .filter(|template| Scanner::new().scan(&made_up(template)).is_empty())
        .collect();
    assert!(missed.is_empty(), "{missed:#?}");
}

/// Whether each finding of a message with this text is a link's token.
fn link_tokens(template: &str) -> Vec<bool> {
    let message = serde_json::json!({"text": made_up(template)}).to_string();
    let mut kinds: Vec<_> = (in_message(&message).iter())
        .map(|(_, finding)| finding.is_link_token())
        .collect();
    kinds.dedup();
    kinds
}

#[test]
fn a_link_that_a_known_scheme_signed_gives_no_finding() {
    let link = "https://b.s3.amazonaws.com/a?X-Amz-Credential=ASIA<upper:16>%2F20260101%2Fus-west-2%2Fs3%2Faws4_request&X-Amz-Security-Token=IQoJb3JpZ2luX2Vj<alnum:90>%2B<alnum:400>&X-Amz-Signature=<hex:64>";
    for link in [
        link,
        &link.replace('&', "&amp;"),
        &link.replace('&', "\\u0026"),
        &format!("![a]({link})![b]({link})"),
        "https://b.s3.amazonaws.com/a?AWSAccessKeyId=AKIA<upper:16>&Expires=1&Signature=<alnum:27>%3D",
    ] {
        assert_eq!(link_tokens(link), [false; 0], "{link}");
    }
    are_found(&[
        &format!("{link}&api_key=<alnum:32>"),
        &format!("{link} AKIA<upper:16>"),
        "https://h.io/a?X-Amz-Signature=ghp_<alnum:36>",
        "https://h.io/a?X-Amz-Credential=AKIA<upper:16>",
    ]);
}

#[test]
fn only_the_proxy_is_told_of_a_download_links_token() {
    let image = web_token(
        r#"{"iss":"github.com","path":"/1.png?X-Amz-Credential=AKIAQ7ZL3MX5R2TW6NV%2F"}"#
            .replace("NV%", "NVB%")
            .as_str(),
    );
    for link in [
        "https://h.io/files/chart.png?token=<alnum:32>",
        "https://raw.githubusercontent.com/a/b/main/Makefile?token=<upper:29>",
        &format!("https://private-user-images.githubusercontent.com/1.png?jwt={image}"),
    ] {
        assert_eq!(link_tokens(link), [true], "{link}");
        check(&[], &[link]);
        assert_eq!(Scanner::new().mask(&made_up(link)), made_up(link));
    }
    for link in [
        "https://api.h.io/v1/users?token=<alnum:32>",
        "https://h.io/chart.png?access_token=<alnum:32>",
        "https://h.io/chart.png?api_key=<alnum:32>",
        "https://h.io/chart.png?token=ghp_<alnum:36>",
        &format!("https://h.io/a.png?token={}", web_token(r#"{"sub":"ann"}"#)),
    ] {
        assert!(link_tokens(link).contains(&false), "{link}");
    }
}

#[test]
fn what_a_site_gives_every_visitor_passes_and_a_users_token_does_not() {
    check(
        &[],
        &[
            "<script src=\"//cdn.h.io/a.js?apiKey=<alnum:40>\"></script>",
            "<script>var c = {search: {apiKey: '<hex:32>'}, theme_token: '<alnum:43>'}</script>",
            &format!("<div data-meta=\"{}\">", web_token(r#"{"articleId":7}"#)),
            "https://maps.googleapis.com/maps/api/js?key=AIza<urlsafe:35>",
            "{apiKey: \"AIza<urlsafe:35>\", authDomain: \"a.firebaseapp.com\"}",
            "NEXT_PUBLIC_SEARCH_API_KEY=<hex:32>",
            &format!("SUPABASE_KEY={}", web_token(r#"{"role":"anon"}"#)),
        ],
    );
    let page = "<a href=/news>News</a>".repeat(30) + "<div data-token=\"<alnum:32>\">";
    check(
        &[],
        &[
            &page,
            "<input type=hidden name=\"_token\" value=\"<alnum:40>\">",
        ],
    );
    let user = web_token(r#"{"sub":"7"}"#);
    are_found(&[
        &format!("<script>boot('{user}')</script>"),
        &format!("{page}<a href=/logout>Leave</a>"),
        &format!("{page}<script>s = {{user: {{apiKey: '<hex:32>'}}}}</script>"),
        &format!("{page}<script>s = {{accessToken: '<hex:32>'}}</script>"),
        "<script>var state = {user: {name: 'ann', apiKey: '<hex:32>'}}</script>",
        "<script>var c = {accessToken: '<alnum:40>'}</script>",
        "<script>var token = '<alnum:40>'</script>",
        "<script>var c = {sessionToken: '<alnum:40>'}</script>",
        "<script>var c = {apiKey: 'sk_live_<alnum:24>'}</script>",
        "<meta name=\"user-token\" content=\"<alnum:40>\">",
        "<div data-auth-token=\"<alnum:40>\">",
        "<script></script><p>Your API key: <alnum:32></p>",
        "<server apiKey=\"<alnum:32>\"/>",
        "GEMINI_API_KEY=AIza<urlsafe:35>",
        "VITE_CLIENT_SECRET=<alnum:32>",
        &format!("SUPABASE_KEY={}", web_token(r#"{"role":"service_role"}"#)),
    ]);
}

#[test]
fn a_well_known_password_passes_unless_it_opens_something_real() {
    for password in [
        "admin123",
        "postgres123",
        "Password123!",
        "P@ssw0rd1",
        "Admin@2024",
        "root1234",
    ] {
        for place in [
            "password: \"§\"",
            "DB_PASSWORD=§",
            "postgres://app:§@db/x",
            "mysql://a:§@10.0.0.2",
            "mysql -p§",
        ] {
            check(&[], &[&place.replace('§', password)]);
        }
    }
    let password = ["admin", "123"].concat();
    are_found(&[
        &format!("postgres://app:{password}@db.acme.io/x"),
        &format!("Server=acme.database.windows.net;Password={password};"),
        "password: admin<digits:6>",
    ]);
    let scanner = Scanner::new().with_environment([("DB_PASSWORD", &*password)]);
    assert_eq!(scanner.mask(&password), "[REDACTED]");
    assert_eq!(
        Scanner::new().mask_command(&[format!("db://a:{password}@db")]),
        ["db://a:[REDACTED]@db"]
    );
}

#[test]
fn an_encrypted_value_passes() {
    check(
        &[],
        &[
            "\"api_key\": \"EJ[1:<base64:43>=:<base64:32>:<base64:40>]\"",
            "password: ENC[AES256_GCM,data:<base64:20>,iv:<base64:43>=,tag:<base64:22>==,type:str]",
            "API_KEY=\"encrypted:B<base64:120>\"",
            "token: vault:v1:<base64:60>",
            "password: Ag<base64:720>",
        ],
    );
}
