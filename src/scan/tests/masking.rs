use super::made_up;
use crate::scan::{Scanner, mask_for_id};

/// Masks a command line whose words `|` separates.
fn masked(line: &str) -> String {
    let words: Vec<String> = made_up(line).split('|').map(String::from).collect();
    mask_for_id(&words).join("|").replace("[REDACTED]", "#")
}

#[test]
fn every_value_is_masked_however_many_there_are() {
    let text = made_up(&"é ghp_<alnum:36>\n".repeat(3000));
    assert_eq!(Scanner::new().mask(&text), "é [REDACTED]\n".repeat(3000));
}

#[test]
fn a_long_value_is_masked_to_its_end() {
    assert_eq!(masked("a sk-<alnum:60000> b"), "a # b");
    let body = "<base64:64>\n".repeat(400);
    let armour = |edge| format!("-----{edge} PGP PRIVATE KEY BLOCK-----");
    let key = format!(
        "{}\n\n{body}<base64:7>=\n=<alnum:4>\n{}",
        armour("BEGIN"),
        armour("END")
    );
    assert_eq!(
        masked(&key),
        format!("{}\n\n#\n{}", armour("BEGIN"), armour("END"))
    );
}

/// Masked text is only ever shown. If it is written back all the same, it must not be refused.
#[test]
fn masking_changes_nothing_but_the_value_and_its_marker_passes() {
    let scanner = Scanner::new();
    let text = made_up("a=1\nAPI_KEY=<alnum:32>\nurl: db://u:<alnum:16>@h\n");
    let masked = scanner.mask(&text);
    assert_eq!(
        masked,
        "a=1\nAPI_KEY=[REDACTED]\nurl: db://u:[REDACTED]@h\n"
    );
    assert_eq!(scanner.scan(&masked), []);
}

#[test]
fn debug_output_shows_no_value() {
    let secret = made_up("<alnum:32>");
    let scanner = Scanner::new().with_environment([("TOKEN", &*secret)]);
    assert_eq!(
        format!("{scanner:?} {:?}", scanner.scan(&secret)),
        "Scanner { .. } [GLS-SD-013 at 0..32]"
    );
}

#[test]
fn any_value_of_a_secret_name_is_masked_in_a_command_line() {
    for (line, expected) in [
        (
            "npx|server|--api-key|abc|--port|80",
            "npx|server|--api-key|#|--port|80",
        ),
        ("--token=abc|--password|two words", "--token=#|--password|#"),
        (
            "docker|-e|NAME_TOKEN=a&b|-e|GITHUB_TOKEN|image",
            "docker|-e|NAME_TOKEN=#|-e|GITHUB_TOKEN|image",
        ),
        (
            "--header|Authorization: Bearer abc",
            "--header|Authorization: Bearer #",
        ),
        (
            "--header|Authorization:Bearer abc|-H|X-Api-Key:abc",
            "--header|Authorization:Bearer #|-H|X-Api-Key:#",
        ),
        (
            "https://h.io/mcp?api_key=abc&profile=p",
            "https://h.io/mcp?api_key=#&profile=p",
        ),
        ("postgres://app:pw@db/x", "postgres://app:#@db/x"),
        (
            r#"--config|{"apiKey":"abc","dir":"x"}"#,
            r##"--config|{"apiKey":"#","dir":"x"}"##,
        ),
        (
            "sh|-c|TOKEN=abc run --api-key def; next",
            "sh|-c|TOKEN=# run --api-key #; next",
        ),
        ("sh|-c|TOKEN=abc;next", "sh|-c|TOKEN=#;next"),
        ("server|ghp_<alnum:36>", "server|#"),
    ] {
        assert_eq!(masked(line), expected);
    }
}

#[test]
fn what_decides_which_code_runs_is_never_masked() {
    for line in [
        "npx|--no-auth|server",
        "npx|--use-token|server",
        "npx|--token|@scope/server",
        "node|--secret|server.js",
        "--token-file|token1",
        "--api-key|./keys/a1",
        "--password|--verbose",
        "--key|name",
        "node|-e|A_TOKEN=require('x')",
        "docker|run|acme/secret:1.2",
        "npx|mcp-token@1.2.3",
        "http://token:8080/mcp",
        "sh|-c|TOKEN=$(evil) run",
        "--token=${TOKEN}",
        "uvx|api-key==1.2",
    ] {
        assert_eq!(masked(line), line);
    }
}

const UUID: &str = "5b1f9c1e-3d52-4a7b-9c0e-8f2d6a4b7c31";

#[test]
fn a_doubtful_flag_loses_an_issued_value_and_a_password_its_spaces() {
    for (line, expected) in [
        ("run|x|--key|UUID|--profile|p", "run|x|--key|#|--profile|p"),
        ("--key=UUID|--pat|<alnum:32>", "--key=#|--pat|#"),
        ("sh|-c|run --key UUID; next", "sh|-c|run --key #; next"),
        ("--password=a b", "--password=#"),
        ("--password=a; next", "--password=#; next"),
        ("--password=a --require x", "--password=# --require x"),
        ("--password=a x.js", "--password=# x.js"),
    ] {
        assert_eq!(masked(&line.replace("UUID", UUID)), expected);
    }
}

#[test]
fn what_only_may_be_a_secret_is_masked_for_display_and_stays_in_an_identity() {
    for (line, expected) in [
        ("--key|0a1b2c3d4e5f60718293a4b5c6d7e8f90a1b2c3d", "--key|#"),
        ("--auth|pkg-x7q9z2k4w8j3v6b1n5", "--auth|#"),
        ("--project-key|UUID", "--project-key|#"),
        ("https://h.io/s/UUID/mcp?k=UUID", "https://h.io/s/#/mcp?k=#"),
        (
            "-u|me:pw|-e|NOTION=a b|--env=b=c",
            "-u|me:#|-e|NOTION=#|--env=b=#",
        ),
        ("-H|X-Team: blue|-e|A=${A}", "-H|X-Team: #|-e|A=${A}"),
        ("sh|-c|A=b run --pat c d", "sh|-c|A=# run --pat # d"),
    ] {
        let line = line.replace("UUID", UUID);
        let words: Vec<String> = line.split('|').map(String::from).collect();
        let shown = Scanner::new().mask_for_display(&words).join("|");
        assert_eq!(shown.replace("[REDACTED]", "#"), expected);
        assert_eq!(masked(&line), line);
    }
}
