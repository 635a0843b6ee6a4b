//! Plans `secrets move`: each literal credential of a wrapped entry gives way to a reference.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;

use super::literals::{Holder, Place, holders, is_expanded};
use super::outcome::{Action, Changes, Outcome, is_chosen};
use super::stored_values::{ValueEdit, edit_values, may_hold};
use crate::config::Target;
use crate::install::inspect::credentials::{places, references};
use crate::install::inspect::git::Exposure;
use crate::install::inspect::launch::{launch, written_args};
use crate::install::inspect::recognise::{PORTABLE, Wrapping, wrapping};
use crate::install::inspect::skip_reason::{list_conflict, not_editable};
use crate::install::inspect::{EntryView, Opened, notes, same_place};
use crate::install::note::{Code, Note};
use crate::proxy_args::{Launch, ProxyArgs};
use crate::secrets::{Binding, Grant, Word, reference};

/// The grants that a plan adds to the store, by reference.
pub type Grants = Vec<(String, Grant)>;

/// Adds what the store needs to `grants`. With `rebinds`, the secrets that an entry has already are
/// bound to its present command.
pub fn plan<'o>(
    opened: &'o Opened,
    names: &[String],
    rebinds: bool,
    grants: &mut Grants,
) -> Changes<'o> {
    let (mut edits, mut of_edits, mut others) = (Vec::new(), Vec::new(), Vec::new());
    let chosen = (opened.entries.iter()).filter(|(entry, _)| is_chosen(names, entry.name()));
    for (entry, record) in chosen {
        match plan_entry(opened.view(entry), rebinds) {
            Ok((wanted, notes, own)) if !own.is_empty() => {
                edits.push(ValueEdit {
                    entry,
                    record: *record,
                    wanted,
                    notes,
                });
                of_edits.push(own);
            }
            Ok((_, notes, _)) => others.push(Outcome::new(entry, Action::Unchanged, notes)),
            Err(note) if names.is_empty() => {
                others.push(Outcome::new(entry, Action::Skipped, vec![note]))
            }
            Err(note) => others.push(Outcome::new(entry, Action::Refused, vec![note])),
        }
    }
    let mut changes = edit_values(opened, edits);
    let made = (changes.outcomes.iter().zip(of_edits))
        .filter(|(outcome, _)| outcome.action == Action::Updated);
    grants.extend(made.flat_map(|(_, own)| own));
    changes
        .notes
        .extend(other_copies(changes.after.as_deref(), grants));
    changes.outcomes.extend(others);
    changes.needs_runtime = !grants.is_empty();
    changes
}

/// The entry's new value, what to say about it, and its grants.
fn plan_entry(
    view: EntryView,
    rebinds: bool,
) -> Result<(serde_json::Value, Vec<Note>, Grants), Note> {
    let EntryView {
        inspector, entry, ..
    } = view;
    let found = wrapping(entry);
    let wrapper = written_args(&entry.server.target, &found);
    let launch = launch(view, wrapper.clone());
    let mut holders = holders(view, &wrapper, &launch);
    let mut notes = Vec::from_iter(holders.iter().any(|holder| holder.has_rest).then(|| {
        let message = "a value that is mixed with a variable of its client stays in the config";
        Note::new(Code::PlaintextCredential, message)
    }));
    holders.retain(|holder| !holder.literals.is_empty());
    let has_headers = matches!(entry.server.target, Target::Remote(_))
        && !places(entry, &wrapper, inspector.scanner()).is_empty();
    let binding = binding(view, &wrapper, &launch);
    let mut grants = match rebinds {
        true => rebound(view, &launch, &binding),
        false => Vec::new(),
    };
    let mut wanted = entry.value.clone();
    if holders.is_empty() && grants.is_empty() && !has_headers {
        return Ok((wanted, notes, grants));
    }
    if let Some(note) = obstacle(view, &found) {
        return Err(note);
    }
    if !grants.is_empty() {
        let message = "its secrets are bound to the server that it starts now";
        notes.push(Note::new(Code::SecretStore, message));
    }

    let mut moved = BTreeSet::new();
    for holder in &holders {
        let mut text = holder.text.clone();
        for literal in holder.literals.iter().rev() {
            let original = holder.text[literal.range.clone()].to_owned();
            let secret = (inspector.secrets).plan_name(inspector.state, &literal.names, &original);
            let reference =
                reference::new(&secret).map_err(|error| Note::new(Code::SecretStore, error))?;
            text.replace_range(literal.range.clone(), &reference);
            moved.insert(secret.clone());
            let grant = Grant {
                secret,
                original,
                quoting: literal.quoting,
                config: view.config.real.clone(),
                binding: binding.clone(),
            };
            grants.push((reference, grant));
        }
        put(view, &wrapper, holder, &text, &mut wanted)?;
    }
    if let Some(Target::Command(words)) = (entry.client.entry.read(&wanted, false))
        .map(|server| server.target)
        .filter(|target| *target != entry.server.target)
        && let Some(note) = list_conflict(view, &wrapper, &words)
    {
        return Err(note);
    }
    if !moved.is_empty() {
        let message = format!("moved into the store: {}", Vec::from_iter(moved).join(", "));
        notes.insert(0, Note::new(Code::SecretStore, message));
        if inspector.secrets.exposure(&view.config.real) == Exposure::InHistory {
            notes.push(notes::seen_by_git());
        }
    }
    Ok((wanted, notes, grants))
}

/// Why the entry must not get a reference. Only the runtime of this state root is sure to resolve one.
fn obstacle(view: EntryView, wrapping: &Wrapping) -> Option<Note> {
    let inspector = view.inspector;
    if inspector.secrets.exposure(&view.config.real) == Exposure::Tracked {
        let message = "git tracks this file, so a reference in it would reach others. Git has seen the credential: rotate it, and put a variable in its place";
        return Some(Note::new(Code::SecretInGit, message));
    }
    let (code, message, flags): (_, _, &[&str]) = match wrapping {
        _ if let Some(note) = not_editable(view.entry) => return Some(note),
        Wrapping::Ours { wrapper, .. } if let Some(root) = inspector.other_root(wrapper) => {
            let message = format!(
                "it has another state root; pass --state-root {}",
                root.display()
            );
            return Some(Note::new(Code::OtherStateRoot, message));
        }
        Wrapping::Ours { program, .. } if *program == PORTABLE => (
            Code::PersonalPath,
            "it is portable, and a reference would work on this machine alone",
            &["--unset", "portable"],
        ),
        Wrapping::Ours { program, .. }
            if same_place(program.as_ref(), &inspector.runtime().path) =>
        {
            return None;
        }
        Wrapping::Ours { .. } => (
            Code::RuntimeDiffers,
            "it does not launch the runtime of this state root",
            &[],
        ),
        _ => (
            Code::NotWrapped,
            "it is not wrapped, so its credentials stay in the config",
            match view.entry.server.target {
                Target::Remote(_) => &["--remote"],
                _ => &[],
            },
        ),
    };
    Some(Note::new(code, message).run(view.command("install", flags)))
}

/// Gives `holder` the new `text` in `wanted`.
fn put(
    view: EntryView,
    wrapper: &ProxyArgs,
    holder: &Holder,
    text: &str,
    wanted: &mut serde_json::Value,
) -> Result<(), Note> {
    let shape = &view.entry.client.entry;
    let from_end = match (
        &holder.place,
        &wrapper.url_variable,
        &view.entry.server.target,
    ) {
        (Place::Variable(name), ..) | (_, Some(name), _) => {
            shape.set_variable(wanted, name, text);
            return Ok(());
        }
        (_, _, Target::Command(words)) if wrapper.url.is_some() => {
            words.iter().rev().position(|word| *word == holder.text)
        }
        (Place::Word(at), ..) => Some(wrapper.command.len() - 1 - at),
    };
    let message = "a credential is not in an argument of its own; write its arguments as a list";
    (from_end.and_then(|from_end| shape.set_word(wanted, from_end, text)))
        .ok_or_else(|| Note::new(Code::Layout, message))
}

fn binding(view: EntryView, wrapper: &ProxyArgs, launch: &Launch) -> Binding {
    let (written, started) = (wrapper.server_words(), launch.wrapper.identifying_words());
    let is_argument = wrapper.url_variable.is_none();
    let original = view.original_words(wrapper, &written);
    let word = |(word, original): (&String, &String)| match is_expanded(view, word, is_argument) {
        true => Word::around(original),
        false => Word::Exact(original.clone()),
    };
    let is_local = |word: &String| Path::new(word).is_relative() && launch.cwd.join(word).is_file();
    let runs_project_code =
        |project: &&PathBuf| launch.cwd.starts_with(project) && started.iter().any(is_local);
    let project = view.config.project.as_ref().filter(runs_project_code);
    Binding {
        words: (written.iter().zip(original.as_ref().unwrap_or(&written)))
            .map(word)
            .collect(),
        project: project.and_then(|project| dunce::canonicalize(project).ok()),
    }
}

/// New grants for those of the entry's references that no longer work for its server.
fn rebound(view: EntryView, launch: &Launch, binding: &Binding) -> Grants {
    let words = launch.wrapper.identifying_words();
    let rebind = |reference: String| {
        let contents = view.inspector.secrets.contents(view.inspector.state);
        let grant = (*contents).as_ref().ok()?.grant(&reference).ok()?;
        (may_hold(view, grant, &words) && !grant.binding.allows(&words, &launch.cwd))
            .then_some(())?;
        let grant = Grant {
            config: view.config.real.clone(),
            binding: binding.clone(),
            ..grant.clone()
        };
        Some((reference, grant))
    };
    references(view.entry)
        .into_iter()
        .filter_map(rebind)
        .collect()
}

/// The warning for values that the new text still has, as a comment or another entry may.
fn other_copies(after: Option<&str>, grants: &Grants) -> Option<Note> {
    // A shorter value may stand there by chance.
    let long: Vec<_> = (grants.iter().map(|(_, grant)| grant))
        .filter(|grant| grant.original.len() >= 12)
        .collect();
    let values = AhoCorasick::new(long.iter().map(|grant| &grant.original)).ok()?;
    let found = values.find_iter(after?);
    let names: BTreeSet<&str> = found
        .map(|found| &*long[found.pattern().as_usize()].secret)
        .collect();
    let names = Vec::from_iter(names).join(", ");
    let message = format!(
        "the file has the value of {names} in one more place, such as a comment or another entry"
    );
    (!names.is_empty()).then(|| Note::new(Code::PlaintextCredential, message))
}
