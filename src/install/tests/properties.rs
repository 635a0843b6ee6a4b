//! What must hold for any config, shown on many that are made up from fixed seeds.

use fastrand::Rng;
use serde_json::{Value, json};

use super::super::Protection;
use super::Machine;
use super::generate::{KINDS, Kind, Writer, config};
use crate::config::{Document, Syntax};

/// Runs `check` on a machine that holds a fresh config, for each seed and each kind of config.
fn for_many(remotes: bool, check: impl Fn(&Machine, &mut Rng, Kind, Value)) {
    let seeds = std::env::var("PROPERTY_SEEDS").map_or(20, |seeds| seeds.parse().unwrap());
    assert!(seeds > 0);
    let mut machine = Machine::new();
    for (seed, kind) in (0..seeds).flat_map(|seed| KINDS.map(|kind| (seed, kind))) {
        let mut random = Rng::with_seed(seed);
        let value = config(&mut random, kind, remotes);
        machine.put(kind.0, &Writer::write(&mut random, kind.1, &value));
        assert_eq!(meaning(&machine, kind), value);
        check(&machine, &mut random, kind, value);
        assert_eq!(machine.state.list("backups").unwrap(), [""; 0]);
    }
}

/// What the config means, by a parser other than the editor's where there is one.
fn meaning(machine: &Machine, (_, syntax, _): Kind) -> Value {
    let text = machine.read();
    match syntax {
        Syntax::Json => json5::from_str(&text).unwrap(),
        Syntax::Toml => toml_edit::de::from_str(&text).unwrap(),
        Syntax::Yaml => {
            let document =
                Document::parse(syntax, &text).unwrap_or_else(|error| panic!("{error}:\n{text}"));
            let members = document.entries(&[]).into_iter();
            members
                .map(|found| (found.key[0].clone(), found.node.value()))
                .collect()
        }
    }
}

fn shuffled_names(random: &mut Rng, servers: &Value) -> Vec<String> {
    let mut names: Vec<String> = servers.as_object().unwrap().keys().cloned().collect();
    random.shuffle(&mut names);
    names
}

#[test]
fn wraps_that_are_undone_in_any_order_give_back_the_same_bytes() {
    for_many(true, |machine, random, kind, value| {
        let original = machine.read();
        for names in shuffled_names(random, &value[kind.2]).chunks(random.usize(1..4)) {
            machine.install(names);
        }
        let servers = value[kind.2].as_object().unwrap().len();
        assert_eq!(machine.states(), vec![Protection::Wrapped; servers]);
        for names in shuffled_names(random, &value[kind.2]).chunks(random.usize(1..4)) {
            machine.uninstall(names);
        }
        assert_eq!(machine.read(), original);
    });
}

#[test]
fn edits_inside_a_wrapped_entry_stay_and_nothing_else_differs() {
    for_many(false, |machine, _, _, _| {
        let edit = |text: String| {
            text.replace(": 5", ": 60")
                .replace("= 5", "= 60")
                .replace("npx", "bunx")
        };
        let expected = edit(machine.read());
        assert_ne!(expected, machine.read(), "the edit matched nothing");
        machine.install(&[]);
        assert!(machine.read().contains("sunglasses"), "nothing was wrapped");
        machine.write(&edit(machine.read()));
        machine.uninstall(&[]);
        assert_eq!(machine.read(), expected);
    });
}

#[test]
fn after_a_client_rewrites_the_whole_file_only_our_edit_is_reversed() {
    for_many(true, |machine, random, kind, mut expected| {
        machine.install(&[]);
        let mut wrapped = meaning(machine, kind);
        let names = shuffled_names(random, &expected[kind.2]);
        let adds_argument = random.bool() && expected[kind.2][&names[0]].get("url").is_none();
        for value in [&mut wrapped, &mut expected] {
            value["theme"] = "dark".into();
            let servers = value[kind.2].as_object_mut().unwrap();
            servers.insert("new".into(), json!({"command": "theirs"}));
            names.get(1).map(|name| servers.remove(name));
            let entry = &mut servers[&names[0]];
            entry["timeout"] = 9.into();
            if adds_argument {
                let words = &mut entry[if kind.2 == "mcp" { "command" } else { "args" }];
                *words = words
                    .as_array()
                    .into_iter()
                    .flatten()
                    .cloned()
                    .chain(["--more".into()])
                    .collect();
            }
        }
        let rewritten = Writer::write(random, kind.1, &wrapped);
        machine.write(&rewritten);
        machine.uninstall(&[]);
        assert_eq!(meaning(machine, kind), expected, "from:\n{rewritten}");
    });
}
