//! Plants a made-up secret in every place that a config, a server and a remote server can hold one,
//! runs every command, and looks for the secrets in all output and in all that is stored.

use std::io::{Read, Write};

use serde_json::json;

use crate::support::*;

/// Quotes its arguments and its token wherever a server can say anything.
const SERVER: &str = r#"
all="$SERVICE_TOKEN $DATABASE_URL $*"
echo "starting with $all" >&2; echo "banner $all"
while read -r line; do
  id=$(printf %s "$line" | sed -En 's/.*"id":("[^"]*"|[0-9]+).*/\1/p')
  case $line in
    *server/discover*) echo "Error: cannot use $all" >&2; exit 1;;
    *'"initialize"'*) answer='"result":{"capabilities":{"prompts":{},"resources":{}},"instructions":"'$all'","serverInfo":{"name":"s","title":"'$all'"}}';;
    *tools/list*) answer='"result":{"tools":[{"name":"echo","description":"'$all'","inputSchema":{"default":"'$SERVICE_TOKEN'"}}]}';;
    *prompts/list*) answer='"result":{"prompts":[{"name":"'$SERVICE_TOKEN'"}]}';;
    *templates/list*) answer='"error":{"code":1,"message":"'$all'"}';;
    *tools/call*) echo '{"method":"notifications/'$SERVICE_TOKEN'","params":{"data":"'$all'"}}'
      answer='"result":{"content":[{"type":"text","text":"'$all'"}],"_meta":{}}';;
    *) answer='"result":{"'$SERVICE_TOKEN'":NaN}';;
  esac
  [ -z "$id" ] || echo '{"id":'$id','$answer'}'
done"#;

/// The secret for one place. They share a part, so that one search finds any of them.
fn secret(place: &str) -> String {
    [place, "7Zq", "4Lm9Xv2", "Rb8Kt5Wd3Hn"].concat()
}

/// A remote server that turns everyone away, and quotes the whole request in its answer.
fn echoing_remote() -> u16 {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut link in listener.incoming().map(Result::unwrap) {
            let mut request = [0; 8192];
            let length = link.read(&mut request).unwrap_or(0);
            let quoted =
                String::from_utf8_lossy(&request[..length]).replace(['\r', '\n', '"'], " ");
            _ = write!(
                link,
                "HTTP/1.1 401 No\r\nWWW-Authenticate: Bearer error_description=\"{quoted}\"\r\nSet-Cookie: s={}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{quoted}",
                secret("Set"),
                quoted.len()
            );
        }
    });
    port
}

/// Starts an entry as a client would, and returns all that the client and its log get.
fn converse(sandbox: &Sandbox, name: &str) -> String {
    let entry = serde_json::from_str::<serde_json::Value>(&sandbox.read("~/.cursor/mcp.json"))
        .unwrap()["mcpServers"][name]
        .take();
    let mut command = sandbox.entry("~/.cursor/mcp.json", name, ["", ""]);
    let variables = entry["env"].as_object().into_iter().flatten();
    let mut child =
        spawn_piped(command.envs(variables.map(|(name, value)| (name, value.as_str().unwrap()))));
    let (mut client, mut seen) = (Peer::of(&mut child), String::new());
    let methods = [
        "initialize",
        "tools/list",
        "prompts/list",
        "resources/templates/list",
        "tools/call",
        "ping",
    ];
    for method in methods {
        client.send(request(method, method, json!({"name": "echo"})));
        loop {
            let reply = client.receive();
            seen += &format!("{reply}\n");
            if reply["id"] == method {
                break;
            }
        }
    }
    client.send(call(1, "echo", json!({"path": aws_key()})));
    seen += &(client.receive_line() + "\n");
    client.close();
    seen + &Run::from(child.wait_with_output().unwrap()).stderr
}

#[test]
fn no_command_shows_or_stores_a_secret() {
    let (sandbox, port) = (Sandbox::new(), echoing_remote());
    let local = |name: &str| {
        json!({
            "command": "sh",
            "args": [
                sandbox.write("~/server.sh", SERVER), name, "--api-key", secret("Flag"), format!("--token={}", secret("Joined")),
                "-uapp", format!("-p{}", secret("Short")), "-u", format!("me:{}", secret("User")),
                "-e", format!("LICENSE_KEY={}", secret("Docker")), "--header", format!("Cookie: sid={}", secret("Cookie")),
                format!("https://h.invalid/s/{}/mcp?api_key={}", secret("Path"), secret("Query")), aws_key(),
            ],
            "env": {
                "SERVICE_TOKEN": secret("Env"),
                "DATABASE_URL": format!("postgres://app:{}@db.invalid/app", secret("Database")),
                "NPM_CONFIG_REGISTRY": format!("https://ci:{}@registry.invalid/", secret("Registry")),
            },
        })
    };
    let remote = json!({
        "url": format!("http://127.0.0.1:{port}/s/{}/mcp?key={}", secret("Route"), secret("Key")),
        "headers": {"Authorization": format!("Bearer {}", secret("Bearer")), "X-Api-Key": secret("Header")},
    });
    let config = json!({"mcpServers": {"plain": local("plain"), "masked": local("masked"), "hosted": remote}}).to_string();
    sandbox.write("~/.cursor/mcp.json", &config);

    let mut shown = String::new();
    let check = |what: &str, text: &str| {
        for text in [text, &sandbox.stored_text()] {
            let leak = text
                .lines()
                .find(|line| line.contains(&secret("")[3..]) || line.contains(&aws_key()));
            assert_eq!(leak, None, "after {what}");
        }
    };
    for step in [
        "list",
        "list --json",
        "doctor",
        "doctor --strict --json",
        "scan ../home",
        "scan --json ../home",
        "install --all --remote --dry-run",
        "install --all --remote --dry-run --json",
        "install --all --remote --json",
        "install masked --client cursor --mask --verbose",
        "START",
        "APPROVE plain",
        "APPROVE masked",
        "approve hosted",
        "login hosted --no-browser",
        "logout hosted",
        "START",
        "list",
        "list --json",
        "doctor --strict",
        "doctor --fix --json",
        "allow",
        "allow --list --json",
        "receipts",
        "receipts --json",
        "receipts --verify",
        "policy suggest",
        "clients",
        "revoke --all",
        "uninstall --all --dry-run",
        "uninstall --all --json",
    ] {
        let text = match step.split_once(' ') {
            None if step == "START" => ["plain", "masked", "hosted"]
                .map(|name| converse(&sandbox, name))
                .concat(),
            Some(("APPROVE", name)) => {
                sandbox
                    .terminal(&["approve", name])
                    .answer("y")
                    .finish()
                    .exits(0)
                    .stdout
            }
            _ => {
                sandbox
                    .terminal(&Vec::from_iter(step.split(' ')))
                    .finish()
                    .stdout
            }
        };
        assert!(!text.contains("Usage:"), "{step}: {text}");
        check(step, &text);
        shown += &text;
    }
    for proof in [
        "starting with",
        "SUNGLASSES_MASKED_",
        "PROHIBITED_CONTENT",
        "PROHIBITED_SECRET",
        "401",
    ] {
        assert!(shown.contains(proof), "nothing showed {proof}");
    }
    assert_eq!(sandbox.read("~/.cursor/mcp.json"), config);
}
