use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::rule::{ARGUMENT_FIELDS, RULE_FIELDS};
use crate::policy::{Direction, Policy};

const SCHEMA: &str = include_str!("../../../docs/policy.schema.json");

/// Rules for the tool `t` that are wrong, each with what its error must say.
const BAD_RULES: &[(&str, &str)] = &[
    (
        r#"{"blocked":true}"#,
        r#"field "blocked": unknown field; did you mean "block"?"#,
    ),
    (r#"{"Block":true}"#, r#"did you mean "block"?"#),
    (r#"{"rateLimit":"1/day"}"#, r#"did you mean "rate_limit"?"#),
    (r#"{"note":"x"}"#, "use one of: block, hide"),
    (
        r#"{"block":"false"}"#,
        r#"field "block": found a string, but it must be true or false"#,
    ),
    (r#"{"block":null}"#, "found null"),
    (
        r#"{"rate_limit":"5/hours"}"#,
        r#"field "rate_limit": unknown unit in "5/hours"; did you mean "hour"?"#,
    ),
    (r#"{"rate_limit":"5/week"}"#, "second, minute, hour, day"),
    (r#"{"rate_limit":5}"#, r#"a string, such as "5/hour""#),
    (r#"{"rate_limit":"-5/hour"}"#, "not a whole number"),
    (r#"{"rate_limit":"+5/hour"}"#, "not a whole number"),
    (r#"{"rate_limit":"1.5/hour"}"#, "not a whole number"),
    (r#"{"require":"gatway"}"#, r#"did you mean "gateway"?"#),
    ("true", r#"an object, such as {"block": true}"#),
    (
        r#"{"arguments":{"p":{"undr":"/a"}}}"#,
        r#"field "arguments.p.undr": unknown field; did you mean "under"?"#,
    ),
    (r#"{"arguments":{"p":{}}}"#, "checks nothing"),
    (r#"{"arguments":{"p":{"optional":true}}}"#, "checks nothing"),
    (
        r#"{"arguments":{"p":{"absent":true,"max":1}}}"#,
        "no value to check",
    ),
    (r#"{"arguments":{"p":{"under":[]}}}"#, "list is empty"),
    (r#"{"arguments":{"p":{"under":"/a/*"}}}"#, "wildcard"),
    (r#"{"arguments":{"p":{"under":"$HOME/a"}}}"#, "not expanded"),
    (
        r#"{"arguments":{"p":{"not_under":"/a"}}}"#,
        r#"add "under""#,
    ),
    (
        r#"{"arguments":{"p":{"hosts":"https://a.example"}}}"#,
        "not a host",
    ),
    (
        r#"{"arguments":{"p":{"hosts":"*a.example"}}}"#,
        "not a host",
    ),
    (r#"{"arguments":{"p":{"one_of":[null]}}}"#, "found null"),
    (r#"{"arguments":{"p":{"max":"5"}}}"#, "without quotes"),
    (
        r#"{"exempt":{"result":["GLS-SD-003"]}}"#,
        r#"did you mean "results"?"#,
    ),
    (r#"{"exempt":{"results":["*"]}}"#, "name each rule"),
];

fn with_rule(rule: &str) -> String {
    format!(r#"{{"tools":{{"t":{rule}}}}}"#)
}

#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    let error = text.parse::<Policy>().expect_err(text).to_string();
    assert!(error.contains(cause), "{text}: {error}");
}

#[test]
fn a_bad_rule_names_the_tool_the_field_and_the_fix() {
    for (rule, cause) in BAD_RULES {
        assert_refused(&with_rule(rule), r#"line 1, tool "t""#);
        assert_refused(&with_rule(rule), cause);
    }
}

#[test]
fn what_could_be_misread_is_refused() {
    let check = |check: &str| with_rule(&format!(r#"{{"arguments":{{"p":{{{check}}}}}}}"#));
    for (text, cause) in [
        (
            with_rule(r#"{"block":true,"bl\u006fck":false}"#),
            "given twice",
        ),
        (check(r#""matches":"\d+""#), "each backslash twice"),
        (check(r#""not_matches":"\brm\b""#), "word boundary"),
        (check(r#""matches":"a)|(b""#), "unopened group"),
        (check(r#""under":"C:\temp""#), "each backslash twice"),
        (check(r#""one_of":[9007199254740993]"#), "within"),
        (check(r#""max":NaN"#), "within"),
        ("[".repeat(100_000), "line 1"),
    ] {
        assert_refused(&text, cause);
    }
    for (text, cause) in [
        (
            "{\"tools\":{\n\"t\":{},\n\"t\":{}}}",
            r#"line 3, tool "t": it is given twice"#,
        ),
        (r#"{"tools":{"a":{} "b":{}}}"#, "line 1, column"),
        ("{“tools”:{}}", "column 2, at '“'"),
        (r#"{"tools":[]}"#, "found a list"),
        (r#"{"Tools":{}}"#, r#"did you mean "tools"?"#),
        (
            r#"{"tools":{},"*":{"block":true}}"#,
            r#"move it into "tools""#,
        ),
        (
            r#"{"tools":{},"rate_limit":"1/day"}"#,
            "move it into a rule",
        ),
        (
            r#"{"tools":{"*":{"exempt":{"results":"GLS-SD-003"}}}}"#,
            "for one tool",
        ),
        ("{}", r#""tools" is missing"#),
        ("// nothing\n", "empty"),
    ] {
        assert_refused(text, cause);
    }
}

#[test]
fn a_restriction_beside_tools_is_refused_with_its_right_spelling() {
    let (rest, each, allow) = (
        r#""*": {"block": true}"#,
        r#""NAME": {"block": true}"#,
        r#""NAME": {}"#,
    );
    for (member, fix) in [
        (r#""default":"deny""#, rest),
        (r#""defaultAction":"BLOCK""#, rest),
        (r#""default_policy":"ask""#, rest),
        (r#""deny_by_default":true"#, rest),
        (r#""allow_unknown_tools":false"#, rest),
        (r#""policy":{"default":"deny"}"#, rest),
        (r#""default":{"block":true}"#, r#"under the name "*""#),
        (r#""deny":["a"]"#, each),
        (r#""deny":"a""#, each),
        (r#""hide":["a"]"#, "move it into a rule"),
        (r#""block":["a"]"#, each),
        (r#""blacklist":["a"]"#, each),
        (r#""disabledTools":["a"]"#, each),
        (r#""require_approval":["a"]"#, "move it into a rule"),
        (r#""permissions":{"deny":["a"]}"#, each),
        (r#""rules":[{"tool":"a","action":"deny"}]"#, each),
        (r#""servers":{"m":{"tools":{"a":{"block":true}}}}"#, each),
        (r#""delete_repo":"deny""#, each),
        (r#""policy_engine":"cedar""#, each),
        (r#""allow":["a"]"#, allow),
        (r#""allowed_tools":[]"#, allow),
        (r#""readOnly":true"#, allow),
        (r#""allowed_paths":["/a"]"#, r#""under""#),
        (r#""rateLimit":"5/hour""#, r#""rate_limit""#),
    ] {
        assert_refused(&format!(r#"{{"tools":{{}},{member}}}"#), fix);
    }
}

#[test]
fn a_key_beside_tools_that_promises_nothing_more_is_ignored() {
    let tools = r#""tools":{"a":{"block":true},"b":{},"*":{"block":true}}"#;
    let digest = |text: String| text.parse::<Policy>().expect(&text).digest().to_owned();
    for member in [
        r#""note":"deny""#,
        r#""_deny":["b"]"#,
        r#""owner":{"team":"x","approved_by":"y"}"#,
        r#""blocked":"because it is dangerous""#,
        r#""blocked_reason":"dangerous""#,
        r#""default":"allow""#,
        r#""default":"deny""#,
        r#""default_tier":"unknown""#,
        r#""deny":[]"#,
        r#""deny":["a"]"#,
        r#""allow":["b"]"#,
        r#""allow":["*"]"#,
        r#""signing":{"enabled":true}"#,
        r#""enforce":true"#,
    ] {
        assert_eq!(
            digest(format!("{{{tools},{member}}}")),
            digest(format!("{{{tools}}}"))
        );
    }
}

#[test]
fn no_hint_leads_to_less_protection() {
    let error = |rule: &str| with_rule(rule).parse::<Policy>().unwrap_err().to_string();
    for field in [
        "requireApproval",
        "min_tier",
        "required",
        "asks",
        "confirm",
        "deny",
        "hidden",
    ] {
        let error = error(&format!(r#"{{"{field}":true}}"#));
        assert!(error.contains(r#""block": true"#), "{error}");
    }
    for (rule, weaker) in [
        (r#"{"requireApproval":true}"#, r#""require""#),
        (r#"{"anything":true}"#, "require"),
        (r#"{"except":["a"]}"#, "exempt"),
        (r#"{"rate_limit":"5/month"}"#, "did you mean"),
        (r#"{"arguments":{"p":{"not_hosts":"a"}}}"#, "did you mean"),
        (r#"{"arguments":{"p":{"not_one_of":"a"}}}"#, "did you mean"),
        (r#"{"arguments":{"p":{"options":["a"]}}}"#, "did you mean"),
        (r#"{"arguments":{"p":{"required":true}}}"#, "optional"),
        (r#"{"arguments":{"p":{"one_of":[]}}}"#, "remove"),
    ] {
        assert!(!error(rule).contains(weaker), "{}", error(rule));
    }
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let clean: Policy = with_rule(r#"{"block":true}"#).parse().unwrap();
    let saved = "\u{feff}// why\r\n{\r\n\ttools: { /* x */ 't': {\"block\": true,},},\r\n}\r\n";
    assert_eq!(saved.parse::<Policy>().unwrap().digest(), clean.digest());
}

#[test]
fn an_exemption_is_for_one_rule_one_tool_and_one_direction() {
    let policy: Policy = with_rule(r#"{"exempt":{"results":["GLS-SD-003-API"]}}"#)
        .parse()
        .unwrap();
    assert!(policy.exempts("t", "GLS-SD-003", Direction::Results));
    assert!(policy.exempts("t", "GLS-SD-003-API", Direction::Results));
    assert!(!policy.exempts("t", "GLS-SD-003", Direction::Arguments));
    assert!(!policy.exempts("t", "GLS-SD-006", Direction::Results));
    assert!(!policy.exempts("u", "GLS-SD-003", Direction::Results));
}

#[test]
fn the_schema_agrees_with_the_parser() {
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    for (definition, fields) in [("rule", RULE_FIELDS), ("argument", ARGUMENT_FIELDS)] {
        let listed = schema["definitions"][definition]["properties"]
            .as_object()
            .unwrap();
        assert_eq!(listed.len(), fields.len());
        assert!(fields.iter().all(|field| listed.contains_key(*field)));
    }

    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:policy", schema).unwrap();
    let compiled = compiler.compile("urn:policy", &mut schemas).unwrap();
    let is_valid = |text: &str| {
        schemas
            .validate(&json5::from_str(text).unwrap(), compiled)
            .is_ok()
    };
    for (rule, _) in BAD_RULES {
        assert!(!is_valid(&with_rule(rule)), "{rule}");
    }
    let everything = json!({
        "block": false, "hide": false, "rate_limit": "5/hour", "require": "any",
        "exempt": {"arguments": "GLS-SD-005", "results": ["GLS-SD-003"]},
        "arguments": {
            "/a/b": {"absent": true},
            "c": {"under": "~", "not_under": ["~/.ssh"], "hosts": ["*.a.example", "[::1]:*"], "optional": true},
            "d": {"matches": "x", "not_matches": ["y"], "one_of": [1, "1", true], "min": 0, "max": 1.5},
        },
    });
    let examples =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/policies")).unwrap();
    let examples = examples.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap());
    for text in examples.chain([with_rule(&everything.to_string())]) {
        assert!(is_valid(&text), "{text}");
        assert_eq!(text.parse::<Policy>().unwrap().warnings(), [""; 0]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_policy_is_read_or_explained(at in 0..600_usize, cut in 0..9_usize, junk in r#"[\\"{}\[\],:/*é😀u0-9\n]{0,4}"#) {
        let mut text = include_str!("../../../examples/policies/fetch-some-hosts.json").to_owned();
        let at = at % text.len();
        text.replace_range(at..text.len().min(at + cut), &junk);
        match text.parse::<Policy>() {
            Ok(policy) => prop_assert_eq!(policy.digest().len(), 16),
            Err(error) => prop_assert!(error.to_string().contains("line "), "{}", error),
        }
    }
}
