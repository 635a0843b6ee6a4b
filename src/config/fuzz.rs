//! The round trip that must hold for any text, for fuzzers and for tests.

use serde_json::Value;

use super::document::Document;
use super::filter::Wanted;
use super::rewrite::{Edit, Undo};
use super::shape::{Shape, Target};
use super::syntax::Syntax;
use crate::proxy_args::ProxyArgs;

/// Parses `data` in each syntax, wraps each entry that it finds, and unwraps it again.
///
/// # Panics
///
/// If a wrap that was accepted does not read as asked, or cannot be undone.
pub fn fuzz_splice(data: &[u8]) {
    let Ok(text) = std::str::from_utf8(data) else {
        return;
    };
    for syntax in [Syntax::Json, Syntax::Toml, Syntax::Yaml] {
        let Ok(document) = Document::parse(syntax, text) else {
            continue;
        };
        for depth in 0..3 {
            let path = vec!["*".to_owned(); depth];
            let nodes: Vec<_> = document
                .entries(&path)
                .iter()
                .map(|found| found.node)
                .collect();
            document.excerpt(&nodes, &|_, words| vec![String::new(); words.len()]);
            for at in 0..document.entries(&path).len().min(4) {
                round_trip(text, &document, &path, at);
            }
            filter_each_entry(text, &document, &path);
        }
    }
}

/// An entry must be the same, and make the same round trip, in a tree that has nothing else.
fn filter_each_entry(text: &str, whole: &Document, path: &[String]) {
    // An item of a list has a name in the place of a key.
    let is_member = |key: &[String]| {
        let mut keys = key.iter();
        keys.try_fold(&whole.root, |node, key| node.get(key))
            .is_some()
    };
    let entries = whole.entries(path).into_iter();
    for found in entries
        .filter(|found| !found.duplicated && is_member(&found.key))
        .take(4)
    {
        let wanted = Wanted::new(std::slice::from_ref(&found.key));
        let part = Document::filtered(whole.syntax, text, wanted).unwrap();
        let entries = part.entries(path);
        let at = entries
            .iter()
            .position(|kept| kept.key == found.key)
            .unwrap();
        assert_eq!(entries[at].node.value(), found.node.value());
        assert_eq!(part.digest(entries[at].node), whole.digest(found.node));
        round_trip(text, &part, path, at);
    }
}

/// Returns `None` for an entry that is no server, or that the editor declines.
fn round_trip(text: &str, before: &Document, path: &[String], at: usize) -> Option<()> {
    let shape = Shape::default();
    let found = before.entries(path).swap_remove(at);
    (!found.tied && !found.duplicated && !found.node.repeats_key(&|key| shape.edits(key)))
        .then_some(())?;
    let (mut wrapper, mut wanted) = (ProxyArgs::default(), found.node.value());
    let target = shape.read(&wanted, false)?.target;
    let inner = match &target {
        Target::Command(words) => words.clone(),
        Target::Remote(remote) => {
            remote.describe(&mut wrapper);
            Vec::new()
        }
        _ => return None,
    };
    let words = [
        vec![r"C:\a b\sunglasses".to_owned()],
        wrapper.to_args(),
        inner,
    ]
    .concat();
    shape.set_command(&mut wanted, &words, None);
    if let Target::Remote(remote) = &target {
        shape.make_local(&mut wanted, remote);
    }
    let wrapped = before
        .rewrite(&[&edit(found.node, wanted, Undo::Later)])
        .ok()?;

    let after = Document::filtered(before.syntax, &wrapped.text, before.wanted.clone()).unwrap();
    let node = after.entries(path).swap_remove(at).node;
    assert_eq!(
        shape.read(&node.value(), false)?.target,
        Target::Command(words)
    );
    let original = before.original(found.node);
    let from = |untouched| Undo::From {
        original: &original,
        untouched,
    };
    let exact = after.rewrite(&[&edit(node, found.node.value(), from(true))]);
    assert_eq!(exact.unwrap().text, text);
    // The way back for an edited file checks its own result, so it only must not panic.
    after
        .rewrite(&[&edit(node, found.node.value(), from(false))])
        .ok()
        .map(drop)
}

fn edit<'d>(node: &'d super::tree::Node<'d>, wanted: Value, undo: Undo<'d>) -> Edit<'d> {
    Edit {
        node,
        wanted,
        command_key: "command",
        undo,
    }
}

#[cfg(test)]
#[test]
fn mangled_configs_are_refused_or_make_the_round_trip() {
    const SEEDS: [&str; 6] = [
        "{\"s\": {\"a\": {\"command\": \"é\", /* c */ \"args\": [ // d\r\n\"x\", 1, ], },\n \"b\": {\"url\": \"u\", \"headers\": {\"K\": \"v\"}, \"oauth\": {}}}}",
        "{\"a\":{\"command\":{\"path\":\"m\",\"args\":[]}},\"b\":{\"command\":[\"\\ud83d\"]}}",
        "\u{feff}[s.a] # c\r\ncommand = 'é'\r\n\r\n[s.b]\nurl = \"u\"\n# d\n[s.b.headers]\nK = \"v\"\n[s.a.env]\nX = \"1\"\n",
        "s.a.command = \"m\"\ns.b = { command = \"\"\"\nm\"\"\", args = [\n 'x', # c\n] }\nt = { a.url = \"u\" }\n[[u]]\ncommand = \"m\"",
        "s:\n- name: é # c\n  command: m\n  args:\n  - x\n  - >-\n    y\n- headers: {K: v}\n  url: 'u''' # d\n",
        "a: &x {command: \"m\", args: [x, ~]}\nb:\n  args:\n  command: |\n    m\nc: *x\n? d\n: - [e: f]\n",
    ];
    const MARKS: [&str; 20] = [
        "\n", "\r\n", "\r", " ", "\t", "#", "//", ",", ":", "-", "\"", "'", "[", "]", "{", "}",
        "é", "\\", ".", "\u{85}",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(2000, |rounds| rounds.parse().unwrap());
    let mut failures = Vec::new();
    for round in 0..rounds {
        let mut text = SEEDS[round % SEEDS.len()].to_owned();
        for _ in 0..random.usize(0..4) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(0..3));
            text.replace_range(
                start..end,
                if random.u8(..4) == 0 {
                    ""
                } else {
                    MARKS[random.usize(..MARKS.len())]
                },
            );
        }
        let outcome = std::panic::catch_unwind(|| fuzz_splice(text.as_bytes()));
        failures.extend(outcome.is_err().then_some(text));
    }
    assert_eq!(failures, [""; 0]);
}
