//! Turns the credential rules into tables, so that the program parses nothing when it starts, and
//! rebuilds the crate when a data file that it embeds is added or changed.

#[path = "src/scan/spec.rs"]
#[expect(dead_code, reason = "the samples are for the tests")]
mod spec;

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=clients");
    println!("cargo::rerun-if-changed=flags");
    println!("cargo::rerun-if-changed=rules");
    println!("cargo::rerun-if-changed=servers");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let in_ids = fs::read_to_string("rules/server-id.txt")?;
    Ok(fs::write(
        out.join("rules.rs"),
        tables(&read_rules()?, &in_ids)?,
    )?)
}

fn read_rules() -> Result<Vec<spec::RuleSpec>, Box<dyn Error>> {
    let entries = fs::read_dir("rules")?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|end| end == "toml"));
    paths.sort();
    let mut rules = Vec::new();
    for path in paths {
        let file: spec::RuleFile = toml_edit::de::from_str(&fs::read_to_string(&path)?)
            .map_err(|error| format!("{}: {error}", path.display()))?;
        assert_eq!(file.format, spec::FORMAT, "{}", path.display());
        rules.extend(file.rules);
    }
    Ok(rules)
}

fn tables(rules: &[spec::RuleSpec], in_ids: &str) -> Result<String, std::fmt::Error> {
    let mut code = format!("static RULES: [Rule; {}] = [\n", rules.len());
    let (mut leading, mut inner) = (Vec::new(), Vec::new());
    for (index, rule) in rules.iter().enumerate() {
        writeln!(
            code,
            "Rule::built_in({:?}, {:?}, {:?}, {:?}, {}, {}, {}),",
            rule.id,
            rule.also,
            format!("{} {}", rule.vendor, rule.name),
            rule.pattern,
            rule.lookback,
            rule.key_block,
            in_ids.split_whitespace().any(|id| id == rule.id)
        )?;
        for anchor in &rule.anchors {
            // The prefilter reports only the starts of words, and `~` would cut such a word short.
            let starts_a_word =
                anchor.starts_with(|c: char| c.is_ascii_alphanumeric()) && !anchor.contains('~');
            assert!(anchor.len() >= 3, "{}: an anchor is too short", rule.id);
            match rule.lookback == 0 && starts_a_word {
                true => leading.push((anchor, index)),
                false => inner.push((anchor, index)),
            }
        }
    }
    code.push_str("];\n");
    // Anchors that share their first three bytes stay together, with the most specific in front.
    leading.sort_by_key(|&(anchor, _)| (&anchor.as_bytes()[..3], std::cmp::Reverse(anchor.len())));
    writeln!(code, "static LEADING: &[(&str, usize)] = &{leading:?};")?;
    writeln!(code, "static INNER: &[(&str, usize)] = &{inner:?};")?;
    Ok(code)
}
