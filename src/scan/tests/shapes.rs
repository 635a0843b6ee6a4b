//! Secrets in everyday files. In a template, `§` is a password and `¤` a random key.

use super::made_up;
use crate::scan::{Document, Finding, PLACEHOLDER_PREFIX, Scanner};

const SHAPES: &[&str] = &[
    // A name and its value in separate fields.
    "env:\n  - name: DB_HOST\n    value: db1.corp.io\n  - name: DB_PASSWORD\n    value: §\n",
    "- value: \"¤\"\n  name: API_TOKEN\n- name: BUILD\n  value: <hex:40>",
    r#"[{"name":"DB_PASSWORD","value":"§"},{"name":"BUILD","value":"<hex:40>"}]"#,
    "{\n  \"key\": \"apiKey\",\n  \"enabled\": true,\n  \"value\": \"¤\"\n}",
    r#"{"Parameter":{"Name":"/prod/db/main","Type":"SecureString","Value":"§"}}"#,
    r#"{"value":"§","id":"https://acme.vault.azure.net/secrets/db/<hex:32>"}"#,
    r#"{"name":"Authorization","value":"Token ¤"}"#,
    r#"{"name":"Cookie","value":"theme=dark; sessionid=¤"}"#,
    r#"{"name":"connect.sid","value":"¤","httpOnly":true}"#,
    r#"{"db_password":{"sensitive":true,"type":"string","value":"§"}}"#,
    "variable \"db_password\" {\n  type    = string\n  default = \"§\"\n}",
    "<add key=\"SmtpPassword\" value=\"§\" />",
    "<property>\n  <name>fs.secret.key</name>\n  <value>¤</value>\n</property>",
    "<string name=\"api_key\">¤</string>",
    "<key>Password</key>\n<string>§</string>",
    "apiVersion: v1\nstringData:\n  anything: §\nkind: Secret\n---\nkind: ConfigMap\ndata:\n  a: <alnum:20>",
    r#"{"data":{"tls.crt":"<base64:40>","x":"¤"},"kind":"Secret"}"#,
    // A value on the line after its name.
    "{\n  \"password\":\n    \"§\",\n  \"port\": 1\n}",
    "const config = {\r\n  apiKey:\r\n    '¤',\r\n};",
    // Command lines.
    "run --password § --verbose",
    "run --api-key \\\n  ¤",
    r#"{"args":["serve","--api-key","¤"]}"#,
    r#"{"command":["redis-cli","-a","§","ping"]}"#,
    r#"{"command":["mysql","-uapp","-p§"]}"#,
    "args:\n  - --db-password\n  - §\n",
    "curl -s \\\n  -u ann:§ https://h.io",
    "curl -u ¤: https://h.io",
    "mysqldump -u app -p'§' shop",
    "docker login -u ann -p § registry.io",
    "sqlcmd -S db -U sa -P \"§\"",
    "keytool -list -storepass §",
    "az keyvault secret set --name db --value §",
    "curl https://h.io -b 'a=b; sid=¤'",
    "htpasswd -b users ann §",
    "echo 'ann:§' | chpasswd",
    "sqlplus ann/§@orcl",
    "gh secret set DEPLOY_TOKEN --body \"¤\"",
    // Files with a syntax of their own.
    "machine h.io login ann password §",
    "machine h.io\n  login ann\n  password §\n",
    "db.corp.io:5432:shop:app:§\n",
    "port 6379\nrequirepass §\n",
    "ENV API_TOKEN ¤",
    "Cookie: theme=dark; sessionid=¤; _ga=GA1.2.<digits:20>",
    "Set-Cookie:\n  - lang=en; path=/\n  - _app_session=¤; HttpOnly",
    r#"{"headers":{"set-cookie":["sid=¤; Secure"]}}"#,
    "# Netscape HTTP Cookie File\n\n.h.io\tTRUE\t/\tTRUE\t0\tsession\t¤\n",
    "CREATE ROLE app WITH LOGIN PASSWORD '§';",
    "CREATE USER a IDENTIFIED WITH mysql_native_password BY '§';",
    "INSERT INTO users (id, password, at) VALUES (1, '§', now());",
    "name,password,id\nann,§,<hex:20>\n",
    "Access key ID,Secret access key\r\nnone,¤\r\n",
    " id | api_key\n----+--------\n  1 | ¤\n",
    "| User | Password |\n|---|---|\n| ann | `§` |\n",
    "│ id │ token │\n├────┼───────┤\n│ 1  │ ¤ │\n",
    "USER    TOKEN\nann     ¤\n",
    "app:§@tcp(db:3306)/shop",
    // Code.
    "define( 'DB_PASSWORD', '§' );",
    "os.getenv(\"API_KEY\", \"¤\")",
    "process.env.JWT_SECRET || '¤'",
    "env::var(\"API_TOKEN\").unwrap_or(\"¤\".into())",
    "password: ${DB_PASSWORD:-§}",
    "source.setPassword(\"§\");",
    "#define WIFI_PASSWORD \"§\"",
    "get(url, auth=(\"ann\", \"§\"))",
    "headers.set(\"Authorization\", \"Token ¤\")",
    r#"{"X-Api-Key":["¤"]}"#,
    "<password><![CDATA[§]]></password>",
    "server.login(\"ann\", \"§\")",
    "page.getByLabel('Password').fill('§');",
    // Names.
    "DB_PASSWORD_EU_WEST=§",
    "API_KEY_22=¤",
    "azure_search_key = \"¤\"",
    "DB_PW=§",
    r#"{"db_pw":"§"}"#,
    // The plain forms.
    "export DB_PASSWORD='§'",
    "DATABASE_URL=postgres://app:§@db/x",
    r#"{"Authorization":"Bearer ¤"}"#,
];

/// Each shape, with its secret.
fn shapes() -> impl Iterator<Item = (String, String)> {
    SHAPES.iter().map(|shape| {
        let secret = made_up(if shape.contains('§') {
            "Vq7<alnum:8>4z"
        } else {
            "k3<alnum:30>"
        });
        (made_up(shape).replace(['§', '¤'], &secret), secret)
    })
}

fn values(text: &str) -> Vec<&str> {
    let findings = Scanner::new().scan(text);
    let mut values: Vec<_> = findings
        .iter()
        .map(|finding| &text[finding.range()])
        .collect();
    values.dedup();
    values
}

/// Scans each string of a JSON message as the proxy does, and gives it with each of its findings.
pub(super) fn in_message(message: &str) -> Vec<(String, Finding)> {
    let (scanner, mut document) = (Scanner::new(), Document::new(message.as_bytes()));
    let (mut keys, mut results, mut at) = (Vec::<String>::new(), Vec::new(), 0);
    while at < message.len() {
        let mut length = 1;
        match message.as_bytes()[at] {
            b'{' => keys.push(String::new()),
            b'}' => _ = keys.pop(),
            b'"' => {
                let mut strings = serde_json::Deserializer::from_str(&message[at..]).into_iter();
                let text: String = strings.next().unwrap().unwrap();
                length = strings.byte_offset();
                if message[at + length..].starts_with(':') {
                    *keys.last_mut().unwrap() = text;
                } else {
                    let (keys, mut found) = (keys.iter().rev().map(String::as_str), Vec::new());
                    scanner.scan_string(&mut document, at, keys, &text, &mut found);
                    results.extend(found.into_iter().map(|finding| (text.clone(), finding)));
                }
            }
            _ => {}
        }
        at += length;
    }
    results
}

#[test]
fn each_shape_gives_exactly_its_value() {
    let wrong: Vec<_> = shapes()
        .filter(|(text, secret)| values(text) != [secret])
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_shape_that_arrives_as_json_gives_the_same_value() {
    let messages =
        shapes().filter(|(text, _)| serde_json::from_str::<serde_json::Value>(text).is_ok());
    let (right, wrong): (Vec<_>, Vec<_>) = messages.partition(|(message, secret)| {
        let found = in_message(message);
        !found.is_empty()
            && found
                .iter()
                .all(|(text, finding)| text[finding.range()] == *secret)
    });
    assert!(wrong.is_empty() && right.len() > 10, "{wrong:#?}");
}

#[test]
fn a_margin_changes_no_range() {
    let awkward = [
        ("DB_PASSWORD=§", "ab3&<lower:6>,(x"),
        ("DB_PASSWORD=§", "Xk2;<alnum:12>"),
        ("DB_PASSWORD=§", "correcthorsebatterystaple"),
        ("DB_PASSWORD=§", "hunter7abc;<lower:5>"),
        ("export DB_PASSWORD=§", "q[Z<alnum:12>"),
        ("password=§", "summer7day"),
        ("  password: §", "Vq7<alnum:8>&<alnum:4>"),
    ];
    let awkward =
        awkward.map(|(line, secret)| (line.replace('§', &made_up(secret)), made_up(secret)));
    let mut wrong = Vec::new();
    for (text, secret) in shapes().chain(awkward) {
        for margin in [
            "",
            "+",
            "-",
            " ",
            "12:",
            "app/.env:12:",
            "app/a-1.yml-12-",
            "    12\t",
            "  12→",
            "12: ",
        ] {
            let shown: String = text
                .lines()
                .map(|line| format!("{margin}{line}\n"))
                .collect();
            // Only a diff keeps a list or a continued line readable.
            let spans_lines = [
                "\\\n",
                "\n  - §",
                "Set-Cookie",
                "</name>",
                "</key>",
                "Netscape",
                "- --db",
            ]
            .iter()
            .any(|mark| text.contains(mark));
            if values(&shown) != [&secret] && !(spans_lines && values(&shown).is_empty()) {
                wrong.push(shown);
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_private_key_in_a_diff_is_the_same_secret() {
    let key = made_up(
        "-----BEGIN PRIVATE KEY-----\n<base64:64>\n<base64:64>\nb<base64:21>==\n-----END PRIVATE KEY-----",
    );
    let scanner = Scanner::new();
    for sign in ["+", "-", " "] {
        let diff: String = key.lines().map(|line| format!("{sign}{line}\n")).collect();
        assert_eq!(
            scanner.scan(&diff)[0].secret(),
            scanner.scan(&key)[0].secret()
        );
        assert!(
            scanner
                .mask(&diff)
                .contains(&format!("\n{sign}[REDACTED]\n"))
        );
    }
}

#[test]
fn a_placeholder_in_the_place_of_a_value_leaves_no_finding() {
    let scanner = Scanner::new();
    let samples = super::formats::rules()
        .into_iter()
        .flat_map(|rule| rule.must_match);
    let samples = samples.flat_map(|sample| [format!("API_TOKEN=\"{sample}\""), sample]);
    let texts = shapes()
        .map(|(text, _)| text)
        .chain(samples.map(|sample| made_up(&sample)));
    for (seed, text) in (0..).zip(texts) {
        let placeholder =
            crate::scan::sample::build(&format!("{PLACEHOLDER_PREFIX}<hex:32>"), seed);
        let masked = scanner.mask(&text).replace("[REDACTED]", &placeholder);
        assert_ne!(masked, text);
        assert_eq!(scanner.scan(&masked), [], "{masked}");
    }
    for around in ["§-us12", "TOKEN=<alnum:20>§", "db://a:§x7@h.io", "sk-§"] {
        let text = made_up(&around.replace('§', &format!("{PLACEHOLDER_PREFIX}<hex:32>")));
        assert_eq!(scanner.scan(&text), [], "{text}");
    }
}

#[test]
fn a_finding_has_a_title_and_the_name_beside_it() {
    for (text, name) in [
        ("-DB_PASSWORD=Vq7<alnum:9>", Some("DB_PASSWORD")),
        ("CI=ghp_<alnum:36>", Some("CI")),
        (
            "DATABASE_URL=postgres://app:<alnum:16>@db",
            Some("DATABASE_URL"),
        ),
        ("Authorization: Bearer <alnum:32>", Some("Authorization")),
        ("- name: API_TOKEN\n  value: <alnum:32>", Some("API_TOKEN")),
        (
            "{\"pem\": \"-----BEGIN PRIVATE KEY-----\\n<base64:64>\"}",
            Some("pem"),
        ),
        ("use ghp_<alnum:36>", None),
        ("<alnum:24>:ghp_<alnum:36>", None),
        ("db://a:summer7day@h.io:ghp_<alnum:36>", None),
    ] {
        assert_eq!(
            Scanner::new().scan(&made_up(text)).last().unwrap().name(),
            name,
            "{text}"
        );
    }
    for finding in Scanner::new().scan(&made_up("AKIA<upper:16>")) {
        assert_eq!(finding.title(), "AWS access key id");
    }
}

#[test]
fn a_strong_password_counts_whatever_it_happens_to_hold() {
    for template in [
        "Latest2024!<alnum:4>",
        "Grüße<digits:4>!<alnum:4>",
        "Xq7<alnum:4>test<alnum:6>",
    ] {
        let password = made_up(template);
        assert_eq!(values(&format!("DB_PASSWORD={password}")), [&password]);
    }
    let key = made_up("django-insecure-<lower:9>(<lower:9>$=<lower:9>#^<lower:9>)&<lower:7>");
    assert_eq!(values(&format!("SECRET_KEY = '{key}'")), [&key]);
}

#[test]
fn the_same_syntax_around_no_secret_passes() {
    super::check(
        &[],
        &[
            "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db-2024\n- name: ID\n  value: <hex:32>",
            "<input name=\"csrf_token\" value=\"<alnum:32>\">",
            "fields = [\"password\", \"password2x\"]",
            "docker run -p 8080:8080 -u 1000:1000 app:1.2.3",
            "mkdir -p build/x86_64-2024",
            "mysql -u app -p shop2024db",
            "The password must2have digits, and the token <hex:7> too.",
            "| password | string |\n| sha256sum | string |",
            "kind: Secret\ndata:\n  a: {{ .Values.a1 | b64enc }}\n  b: \"\"",
            "Cookie: _ga=GA1.2.<digits:20>; csrftoken=<alnum:32>",
            "TOKEN_URL=<alnum:32>\nAPI_KEY_ID=<hex:32>\ncache_key = \"<hex:32>\"",
            "user.getPassword(\"account2024\")",
        ],
    );
}

#[test]
fn most_unseen_shapes_are_found() {
    let passwords = [
        "Harbor<digits:4>!<alnum:2>",
        "<alnum:16>",
        "<alnum:5>#<alnum:6>7",
        "otter<digits:3><letters:3>",
    ];
    let keys = [
        "<hex:32>",
        "<alnum:40>",
        "<base64:43>=",
        "<hex:8>-<hex:4>-<hex:4>-<hex:4>-<hex:12>",
    ];
    let shapes = include_str!("../../../tests/precision/shapes.txt").replace("\r\n", "\n");
    let (mut found, mut total) = (0, 0);
    for (seed, shape) in (0..).zip(shapes.split("=== ").skip(1)) {
        let (_title, shape) = shape.split_once('\n').unwrap();
        for template in if shape.contains('§') {
            passwords
        } else {
            keys
        } {
            let secret = crate::scan::sample::build(template, seed);
            found += usize::from(values(&shape.replace(['§', '¤'], &secret)).contains(&&*secret));
            total += 1;
        }
    }
    println!("{found} of {total}");
    assert!(total == 380 && found >= 335, "{found} of {total}");
}

#[test]
fn the_end_of_a_private_key_is_found_without_its_header() {
    let lines = [
        "A<base64:63>",
        "b<base64:21>==",
        "-----END RSA PRIVATE KEY-----",
    ]
    .map(made_up);
    for margin in ["", "+", "-", " ", "    ", "27:", "id.pem-27-", "    27\t"] {
        let shown = lines
            .clone()
            .map(|line| format!("{margin}{line}\r\n"))
            .concat();
        let expected = format!("a b\n{margin}[REDACTED]\r\n{margin}{}\r\n", lines[2]);
        assert_eq!(Scanner::new().mask(&format!("a b\n{shown}")), expected);
    }
    let hunk = format!(
        "@@ -26,2 +26,3 @@ {}\n {}\n {}\n",
        lines[0], lines[1], lines[2]
    );
    assert!(
        Scanner::new()
            .mask(&hunk)
            .starts_with("@@ -26,2 +26,3 @@ [REDACTED]\n -----END")
    );
}

#[test]
fn a_nested_key_on_the_next_line_is_no_value() {
    super::check(
        &[],
        &[
            "password:\n  \"<alnum:20>\": 1\n",
            "secret:\n  '<alnum:20>' : {}\n",
        ],
    );
}
