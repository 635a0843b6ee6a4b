//! A server's command as it is shown and stored. `|` separates words, and `#` is a masked value.

use super::made_up;
use crate::scan::{Scanner, mask_for_id};

const UUID: &str = "5b1f9c1e-3d52-4a7b-9c0e-8f2d6a4b7c31";

fn words(line: &str) -> Vec<String> {
    made_up(&line.replace("UUID", UUID))
        .split('|')
        .map(String::from)
        .collect()
}

fn shown(words: &[String]) -> String {
    Scanner::new()
        .mask_command(words)
        .join("|")
        .replace("[REDACTED]", "#")
}

#[test]
fn every_kind_of_secret_is_masked_once_and_for_all() {
    let mut wrong = Vec::new();
    for (line, expected) in [
        ("mysql-mcp|-uapp|-psunshine", "mysql-mcp|-uapp|-p#"),
        ("mysql|-p123456", "mysql|-p#"),
        (
            "npx|-y|db-mcp|-u|app|-p|sunshine",
            "npx|-y|db-mcp|-u|app|-p|#",
        ),
        ("redis-cli|-a|sunshine", "redis-cli|-a|#"),
        ("x|-u|me:sunshine|--user=me:pw", "x|-u|me:#|--user=me:#"),
        (
            "docker|-e|NOTION=<alnum:20>|--env=A=Winter2024!",
            "docker|-e|NOTION=#|--env=A=#",
        ),
        (
            "-e|DB_PW=sunshine|-eB=<hex:32>|C=UUID",
            "-e|DB_PW=#|-eB=#|C=#",
        ),
        ("--header|Cookie: a=b; c=d", "--header|Cookie: #"),
        (
            "-H|X-Team:<alnum:20>|--db-pw|sunshine",
            "-H|X-Team:#|--db-pw|#",
        ),
        (
            "--key|<hex:40>|--project-key=UUID|<alnum:32>",
            "--key|#|--project-key=#|#",
        ),
        ("https://h.io/s/<alnum:24>/mcp", "https://h.io/s/#/mcp"),
        (
            "https://h.io/UUID/sse?k=<hex:12>&v=2",
            "https://h.io/#/sse?k=#&v=2",
        ),
        (
            "https://h.io/s/<base64:9>a1b2c3<alnum:30>==/mcp",
            "https://h.io/s/#/mcp",
        ),
        ("https://<hex:40>@h.io/mcp", "https://#@h.io/mcp"),
        (
            "-e|URL=https://h.io/s/<alnum:24>/mcp",
            "-e|URL=https://h.io/s/#/mcp",
        ),
        (
            "sh|-c|A=<hex:32> curl -u 'me:a b' -H \"Cookie: c=d\"; next",
            "sh|-c|A=# curl -u 'me:#' -H \"Cookie: #\"; next",
        ),
        (
            "--config|{\"db_pw\":\"Vq7<alnum:9>\"}",
            "--config|{\"db_pw\":\"#\"}",
        ),
        ("x|--token|abc|pk_<hex:34>", "x|--token|#|#"),
    ] {
        let words = words(line);
        for form in [
            Scanner::new().mask_command(&words),
            mask_for_id(&words),
            words,
        ] {
            wrong.extend((shown(&form) != expected).then(|| (line, shown(&form))));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn what_plainly_decides_which_code_runs_stays() {
    for line in [
        "docker|run|-u|1000:1000|-p|8080:80|-p127.0.0.1:53:53/udp|-e|MODE=dev|-e|TOKEN|acme/x@sha256:<hex:64>",
        "-e|NODE_OPTIONS=--require ./a1b2c3d4.js|-e|PYTHONPATH=/opt/x86_64|-e|REGION=us-east-1|-e|A=${A}",
        "-e|GIT_COMMIT=<hex:40>|-e|IMAGE=acme/x:2024.1|--rev|<hex:40>",
        "npx|-y|-p|e2b-mcp2024|-p|@acme/x@1.2.3|x",
        "uvx|-p|3.12|--from|git+https://h.io/a/b@<hex:40>|x==1.2.3",
        "https://raw.githubusercontent.com/a/b/<hex:40>/main.ts",
        "python|-u|server.py|-p|8000|-port|80|-profile|work",
        "--header|Accept: application/json|--header-env|A=B_TOKEN",
        "https://h.io/v1/2025-06-18/mcp?toolsets=issues,pull_requests&features=docs%2Cdatabase%2Cdebugging",
        "npx|--no-auth|server|--secret|server.js",
    ] {
        assert_eq!(shown(&words(line)), words(line).join("|"));
    }
}

#[test]
fn a_servers_own_secrets_are_learnt_from_its_command_and_its_other_words_are_not() {
    for (line, is_secret) in [
        ("x|--api-key|§", true),
        ("mysql|-p§", true),
        ("-u|me:§", true),
        ("--header|Authorization: Bearer §", true),
        ("--header|Cookie: a=b; sid=§", true),
        ("https://h.io/mcp?api_key=§", true),
        ("https://h.io/s/§/mcp", true),
        ("https://h.io/workspaces/§/mcp", false),
        ("-e|PROJECT=§|--project-key|§|--rev|§", false),
    ] {
        let value = made_up("<hex:32>");
        let scanner = Scanner::new().with_command(&words(&line.replace('§', &value)));
        assert_eq!(
            scanner.scan(&format!("the key {value} was rejected")).len(),
            usize::from(is_secret),
            "{line}"
        );
    }
    let scanner = Scanner::new().with_command(&words(
        "x|--password|postgres|https://h.io/?token=Vq7%2Bk3Zr8Lm",
    ));
    assert_eq!(scanner.mask("postgres Vq7+k3Zr8Lm"), "postgres [REDACTED]");
}
