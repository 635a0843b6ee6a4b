//! What holds for any conversation, however confused or hostile either side is.

use fastrand::Rng;
use serde_json::{Value, json};

use super::harness::{Harness, LIMIT, check_lines};
use super::pending::MAX_PENDING;
use crate::approval::{Item, ItemKind, Pins, Server};
use crate::proxy_args::ProxyOptions;
use crate::wire::Side;

const METHODS: [&str; 14] = [
    "initialize",
    "server/discover",
    "ping",
    "subscriptions/listen",
    "tools/list",
    "tools/list",
    "tools/call",
    "tools/call",
    "resources/read",
    "never/heard",
    "notifications/initialized",
    "notifications/cancelled",
    "notifications/tools/list_changed",
    "sampling/createMessage",
];

fn key() -> String {
    ["AKIA", "Q7ZL3MX5", "R2TW6NVB"].concat()
}

fn tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description})
}

fn pins() -> Pins {
    let mut pins = Pins::new(Server::identify(&Default::default(), "/".as_ref(), []));
    for name in ["good", "blocked", "limited"] {
        pins.approve(
            &Item::new(ItemKind::Tool, &tool(name, "approved")),
            false,
            0,
        );
    }
    pins.approve(&Item::instructions("approved"), false, 0);
    pins
}

/// Ordinary data, or now and then the key, in some place.
fn data(random: &mut Rng) -> Value {
    match random.u8(..16) {
        0 => json!({"text": key()}),
        1 => json!({key(): 1}),
        2 => json!([[{"deep": ["x", format!("a {} b", key())]}]]),
        3 => json!({"force": true}),
        _ => json!({"text": "ordinary"}),
    }
}

/// `ids` are those that the sender has been asked with, so that many of its responses fit.
fn message(random: &mut Rng, ids: &[Value]) -> Value {
    let id = json!(random.u8(..6));
    if random.u8(..5) < 2 {
        let tools = [
            tool("good", "approved"),
            tool("blocked", "approved"),
            tool("limited", "approved"),
            tool("good", "UNAPPROVED"),
            tool("new", "UNAPPROVED"),
        ];
        let (count, instructions) = (random.usize(..5), random.choice(["approved", "UNAPPROVED"]));
        let mut result = json!({"tools": random.choose_multiple(tools, count), "instructions": instructions, "x": data(random)});
        if random.u8(..4) == 0 {
            result["nextCursor"] = json!("next");
        }
        let id = ids.iter().rev().nth(random.usize(..3)).unwrap_or(&id);
        return json!({"id": id, if random.u8(..8) == 0 { "error" } else { "result" }: result});
    }
    let method = random.choice(METHODS).unwrap();
    let mut message = json!({"method": method, "params": {"name": random.choice(["good", "good", "new", "blocked", "limited"]), "arguments": data(random), "requestId": id}});
    match random.u8(..6) {
        0 => message["params"]["cursor"] = json!(random.choice(["next".to_owned(), key()])),
        1 => {
            message["params"]["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientInfo": data(random)})
        }
        _ => {}
    }
    if method.starts_with("notifications/") == (random.u8(..10) == 0) {
        message["id"] = id;
    }
    message
}

/// The message as a line, now and then in a batch, escaped, or broken.
fn spell(random: &mut Rng, message: &Value) -> Vec<u8> {
    let line = message.to_string();
    let mut bytes = match random.u8(..20) {
        0 => format!("[{line}]"),
        1 => line.replace("AKIA", r"\u0041KIA"),
        2 => line.replacen(',', ",\r", 1),
        3 => line.replacen('{', &format!(r#"{{"params":"{}","#, key()), 1),
        _ => line,
    }
    .into_bytes();
    if random.u8(..30) == 0 {
        bytes.truncate(random.usize(..bytes.len()));
    }
    bytes
}

fn enforcing() -> ProxyOptions {
    ProxyOptions {
        enforce: true,
        ..ProxyOptions::default()
    }
}

/// Runs a random conversation, in which the stores sometimes wait. `check` gets whether the server is approved, who gets a line, the
/// line, and the method of the request that it answers.
fn converse(seed: u64, may_approve: bool, mut check: impl FnMut(bool, Side, &Value, Option<&str>)) {
    let (mut random, mut harness) = (Rng::with_seed(seed), Harness::new(enforcing()));
    let (mut ids, mut is_approved) = ([Vec::new(), Vec::new()], false);
    let mut asked = std::collections::HashMap::new();
    for _ in 0..60 {
        if may_approve && random.u8(..if is_approved { 40 } else { 4 }) == 0 {
            is_approved = !is_approved;
            harness.0.stores().new_approval = Some(is_approved.then(pins));
            harness.0.tick(0, &mut Vec::new());
        }
        let from = if random.bool() {
            Side::Client
        } else {
            Side::Server
        };
        let message = message(&mut random, &ids[from as usize]);
        let mut outputs = harness.feed(from, &spell(&mut random, &message));
        outputs.extend(harness.set_busy(random.u8(..5) == 0));
        for (to, line) in outputs {
            let value: Value = serde_json::from_slice(&line).unwrap();
            let mut answers = None;
            match (value.get("id"), value["method"].as_str()) {
                (Some(id), Some(method)) => {
                    ids[to as usize].push(id.clone());
                    asked.insert((to as usize, id.to_string()), method.to_owned());
                }
                (Some(id), None) if value.get("result").is_some() => {
                    answers = asked.remove(&(to.other() as usize, id.to_string()))
                }
                _ => {}
            }
            check(is_approved, to, &value, answers.as_deref());
        }
    }
}

#[test]
fn no_credential_unapproved_text_or_denied_call_comes_out() {
    let mut passed = [0; 2];
    for seed in 0..400 {
        let mut limited_calls = 0;
        converse(seed, true, |is_approved, to, message, answers| {
            assert!(
                !message.to_string().contains(&key()),
                "seed {seed}: {message}"
            );
            match (to, message["method"].as_str(), answers) {
                (Side::Server, Some("tools/call"), _) => {
                    let params = &message["params"];
                    limited_calls += usize::from(params["name"] == "limited");
                    assert!(
                        is_approved
                            && limited_calls <= LIMIT
                            && (params["name"] == "limited"
                                || params["name"] == "good"
                                    && params["arguments"]["force"].is_null())
                            && message.get("id").is_some(),
                        "seed {seed}: {message}"
                    );
                    passed[0] += 1;
                }
                (Side::Client, _, Some("tools/list")) => {
                    let tools = message["result"]["tools"].to_string();
                    assert!(
                        is_approved && !tools.contains("UNAPPROVED") && !tools.contains("blocked"),
                        "seed {seed}: {message}"
                    );
                    passed[1] += 1;
                }
                (Side::Client, _, Some("initialize" | "server/discover")) => {
                    assert_ne!(message["result"]["instructions"], "UNAPPROVED")
                }
                (Side::Client, _, None) => assert!(
                    message.get("result").is_none(),
                    "seed {seed}: unasked {message}"
                ),
                _ => {}
            }
        });
    }
    assert!(
        passed.iter().all(|count| *count > 20),
        "too little passed to prove anything: {passed:?}"
    );
}

#[test]
fn before_approval_only_the_handshake_passes() {
    const HANDSHAKE: [&str; 6] = [
        "initialize",
        "server/discover",
        "ping",
        "subscriptions/listen",
        "notifications/initialized",
        "notifications/cancelled",
    ];
    let mut passed = [0; 2];
    for seed in 0..300 {
        converse(seed, false, |_, to, message, answers| {
            passed[to as usize] += usize::from(message.get("error").is_none());
            match (to, message["method"].as_str()) {
                (Side::Server, Some("tools/list")) => {
                    assert!(message["id"].as_str().unwrap().starts_with("sunglasses-"))
                }
                (Side::Server, Some(method)) => {
                    assert!(HANDSHAKE.contains(&method), "seed {seed}: {message}")
                }
                (Side::Client, Some(_)) => panic!("seed {seed}: {message}"),
                (Side::Client, None) => assert!(
                    answers.is_none_or(|method| HANDSHAKE.contains(&method)),
                    "seed {seed}: {message}"
                ),
                (Side::Server, None) => {}
            }
        });
    }
    assert!(
        passed.iter().all(|count| *count > 100),
        "too little passed to prove anything: {passed:?}"
    );
}

#[test]
fn damaged_lines_give_whole_clean_lines_or_nothing() {
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let lines = (0..8).map(|_| {
            let message = message(&mut random, &[]);
            spell(&mut random, &message)
        });
        let mut data = lines.collect::<Vec<_>>().join(&b'\n');
        for _ in 0..4 {
            let at = random.usize(..data.len());
            data[at] = random.choice(*b"\"\\{}[],:\r\xff 0").unwrap();
        }
        check_lines(&data);
    }
}

#[test]
fn unanswered_and_cancelled_requests_do_not_pile_up() {
    let mut harness = Harness::new(ProxyOptions {
        no_approval: true,
        ..ProxyOptions::default()
    });
    let mut given_up = 0;
    for id in 0..MAX_PENDING * 3 / 2 {
        let out = harness.feed(
            Side::Client,
            format!(r#"{{"id":{id},"method":"a"}}"#).as_bytes(),
        );
        given_up += out.iter().filter(|(to, _)| *to == Side::Client).count();
        assert!(matches!(out.last(), Some((Side::Server, _))));
    }
    assert_eq!(given_up, MAX_PENDING / 2);
    let cancel = json!({"method": "notifications/cancelled", "params": {"requestId": MAX_PENDING}});
    harness.feed(Side::Client, cancel.to_string().as_bytes());
    let mut still_pending = Vec::new();
    harness.0.server_restarted(&mut still_pending);
    assert_eq!(still_pending.len(), MAX_PENDING - 1);
}

#[test]
fn a_list_that_never_comes_ends_in_a_refusal() {
    let mut harness = Harness::new(ProxyOptions::default());
    harness.feed(Side::Client, br#"{"id":1,"method":"tools/list"}"#);
    let mut out = Vec::new();
    harness.0.tick(40_000, &mut out);
    assert!(out.is_empty());
    harness.0.tick(20_000, &mut out);
    assert_eq!(
        serde_json::from_slice::<Value>(&out[0].line).unwrap()["error"]["data"]["budget"],
        "time"
    );
    assert!(!harness.0.owes_answers() && harness.0.stores().offer.snapshot().is_none());
}

#[test]
fn observing_runs_and_records_every_check() {
    let mut harness = Harness::new(ProxyOptions {
        observe: true,
        ..ProxyOptions::default()
    });
    for (id, tool) in ["blocked", "limited", "limited", "limited"]
        .into_iter()
        .enumerate()
    {
        let call = json!({"id": id, "method": "tools/call", "params": {"name": tool, "arguments": [key()]}});
        let line = format!("{call}\n").into_bytes();
        assert_eq!(
            harness.feed(Side::Client, line.trim_ascii_end()),
            [(Side::Server, line)]
        );
    }
    assert_eq!(
        harness.0.stores().receipts,
        [
            "blocked: prohibited_secret policy_block",
            "limited: prohibited_secret",
            "limited: prohibited_secret",
            "limited: prohibited_secret rate_limit_exceeded",
        ]
    );
}
