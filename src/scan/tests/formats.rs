use std::collections::HashSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use super::{check, ids, made_up};
use crate::scan::finding::Cause;
use crate::scan::spec::{RuleFile, RuleSpec};
use crate::scan::{Scanner, sample};

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn rule_files() -> Vec<(PathBuf, Vec<RuleSpec>)> {
    let entries = fs::read_dir(repository("rules")).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|end| end == "toml"));
    paths.sort();
    let read = |path: PathBuf| {
        let file: RuleFile = toml_edit::de::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
        (path, file.rules)
    };
    paths.into_iter().map(read).collect()
}

pub(super) fn rules() -> Vec<RuleSpec> {
    rule_files()
        .into_iter()
        .flat_map(|(_, rules)| rules)
        .collect()
}

#[test]
fn every_rule_agrees_with_its_samples_wherever_they_stand() {
    let scanner = Scanner::new();
    let surroundings = [
        ("", ""),
        ("use ", ", then"),
        ("(\"", "\")"),
        ("鍵は", "です"),
        ("ключ", "я"),
        ("a\n", "\r\nb"),
    ];
    let mut wrong = Vec::new();
    for rule in rules() {
        assert!(
            !rule.must_match.is_empty() && !rule.must_not_match.is_empty(),
            "{}",
            rule.id
        );
        for (templates, expected) in [(&rule.must_match, true), (&rule.must_not_match, false)] {
            for template in templates {
                for (seed, (before, after)) in (0..).zip(surroundings) {
                    let padding = " ".repeat(seed as usize * 11);
                    let text = [&padding, before, &sample::build(template, seed), after].concat();
                    let findings = scanner.scan(&text);
                    let fired = |id: &str| findings.iter().any(|finding| finding.rule_id() == id);
                    if (fired(&rule.id) && fired("GLS-SD-001")) != expected {
                        wrong.push(format!("{} {text:?} {findings:?}", rule.id));
                    }
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn ids_are_unique_and_the_rule_files_hold_no_credential() {
    let (scanner, mut seen) = (Scanner::new(), HashSet::new());
    for (path, rules) in rule_files() {
        assert_eq!(
            scanner.scan(&fs::read_to_string(&path).unwrap()),
            [],
            "{path:?}"
        );
        for rule in rules {
            assert!(scanner.is_rule_id(&rule.id) && !rule.id.ends_with("-API"));
            assert!(seen.insert(rule.id.clone()), "{}", rule.id);
        }
    }
    assert!(seen.len() >= 150);
    assert!(scanner.is_rule_id("GLS-SD-004") && !scanner.is_rule_id("GLS-SD-014"));
}

#[test]
fn a_format_counts_only_as_a_token_of_its_own() {
    check(
        &["001", "003"],
        &[
            "AKIA<upper:16>",
            "id_AKIA<upper:16>_old",
            "/AKIA<upper:16>/",
        ],
    );
    check(
        &[],
        &[
            "xAKIA<upper:16>",
            "AKIA<upper:17>",
            "task-<hex:32>",
            "risk-<alnum:24>",
        ],
    );
}

#[test]
fn a_vendors_example_is_found_and_a_placeholder_is_not() {
    assert_eq!(
        ids(&["AKIA", "IOSFODNN7", "EXAMPLE"].concat()),
        ["001", "003"]
    );
    assert_eq!(
        ids(&["ghp_", "abcdefghijklmnopqrstuvwxyz", "0123456789"].concat()),
        ["001", "006"]
    );
    assert_eq!(ids(&format!("ghp_{}", "a".repeat(36))), ["001", "006"]);
    let secret = ["wJalrXUtnFEMI/K7MDENG/", "bPxRfiCYEXAMPLEKEY"].concat();
    assert_eq!(ids(&format!("secret_key: \"{secret}\"")), ["011"]);
    assert_eq!(
        ids(&format!("AWS_SECRET_ACCESS_KEY={secret}")),
        ["001", "010", "AWS-SECRET"]
    );
    for (anchor, filler, count) in [
        ("ghp_", "x", 36),
        ("AKIA", "X", 16),
        ("sk-ant-api03-", "x", 40),
        ("sk_live_", "0", 24),
    ] {
        check(&[], &[&format!("{anchor}{}", filler.repeat(count))]);
    }
    check(
        &[],
        &[
            "xoxb-your-bot-token",
            "sk-ant-your-api-key-goes-here",
            "glpat-your_personal_access_token",
        ],
    );
}

#[test]
fn a_private_key_is_the_same_secret_however_it_is_laid_out() {
    let lines = ["<base64:64>", "A<base64:63>", "b<base64:9>=="].map(made_up);
    let key = |gap: &str| {
        let armour = |edge| format!("-----{edge} RSA PRIVATE KEY-----");
        [armour("BEGIN"), lines.join(gap), armour("END")].join(gap)
    };
    for gap in [
        "\n",
        "\r\n",
        "\\n",
        "\\\\n",
        " ",
        "\n    ",
        "\\n\" +\n  \"",
        "\n  12\t",
        "\n# ",
    ] {
        assert_eq!(ids(&key(gap)), ["001", "002", "004"], "{gap:?}");
        let findings = Scanner::new().scan(&key(gap));
        assert_eq!(findings[0].secret(), lines.concat().as_bytes(), "{gap:?}");
    }
}

#[test]
fn a_key_header_with_no_key_passes() {
    let header = "-----BEGIN PRIVATE KEY-----";
    for rest in [
        "",
        "\nYOUR_KEY_HERE\n-----END PRIVATE KEY-----",
        "\")) { return parsePrivateKeyFromPemString(text); }",
    ] {
        check(&[], &[&format!("{header}{rest}")]);
    }
}

#[test]
fn the_table_of_rules_is_current() {
    let mut page = String::from(
        "# Credential rules\n\n\
         The ids that refusals, receipts and exemptions use. The patterns are in [`rules/`](../rules), and\n\
         [Credentials](credentials.md) explains the general rules.\n\n\
         <!-- Generated by: UPDATE_DOCS=1 cargo test --lib table_of_rules -->\n\n\
         ## General\n\n`GLS-SD-001`",
    );
    for cause in Cause::GENERAL {
        write!(page, ",\n`{}`", cause.general_rule().0).unwrap();
    }
    for (path, rules) in rule_files() {
        let text = fs::read_to_string(path).unwrap();
        let heading = text.trim_start_matches("# ").split('.').next().unwrap();
        let describe = |rule: &RuleSpec| {
            let ids = std::iter::once(&rule.id).chain(&rule.also);
            let ids = ids
                .map(|id| format!("`{id}`"))
                .collect::<Vec<_>>()
                .join("/");
            // Only a numbered id does not say what it finds.
            match rule.id.starts_with("GLS-SD-0") {
                true => format!("{ids} ({} {})", rule.vendor, rule.name),
                false => ids,
            }
        };
        let list: Vec<String> = rules.iter().map(describe).collect();
        write!(page, "\n\n## {heading}\n\n{}", list.join(",\n")).unwrap();
    }
    page.push('\n');
    let path = repository("docs/rules.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    let present = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(
        present == page,
        "docs/rules.md is out of date; run this test with UPDATE_DOCS=1"
    );
}
