//! Picks the parts of a wrapped entry that `secrets move` takes, and suggests a name for each.

use std::ops::Range;

use crate::approval::Server;
use crate::client::is_reference;
use crate::install::inspect::EntryView;
use crate::install::inspect::credentials::{in_words, is_credential_variable};
use crate::proxy_args::{Launch, ProxyArgs};
use crate::scan::Scanner;
use crate::secrets::{Quoting, has_reference};

/// What comes before a token in a header. It stays, so that the token is one secret everywhere.
const SCHEMES: [&str; 3] = ["bearer ", "basic ", "token "];
const LONGEST_NAME: usize = 48;

/// A variable or a word that has credentials in it.
pub struct Holder {
    pub place: Place,
    pub text: String,
    pub literals: Vec<Literal>,
    /// Whether one more is mixed with a variable that the client expands, and so has to stay.
    pub has_rest: bool,
}

pub enum Place {
    Variable(String),
    /// A word of the server's command, or its URL, by its index.
    Word(usize),
}

pub struct Literal {
    pub range: Range<usize>,
    /// The names that suit it, the best first.
    pub names: Vec<String>,
    pub quoting: Quoting,
}

/// `wrapper` has the entry's arguments as written, and `launch` has them expanded.
pub fn holders(view: EntryView, wrapper: &ProxyArgs, launch: &Launch) -> Vec<Holder> {
    let (entry, scanner) = (view.entry, view.inspector.scanner());
    let mut holders = Vec::new();
    for (name, value) in &entry.server.env {
        let is_named =
            wrapper.url_variable.as_ref() != Some(name) && is_named_as_secret(name, value, scanner);
        if !is_named && !is_credential_variable(name, value, wrapper, scanner) {
            continue;
        }
        // A person approves the value of a variable that loads code, so the rest of it must stay.
        let is_whole = !has_reference(value)
            && !is_expanded(view, value, false)
            && !Server::of(launch).code_variables.contains_key(name);
        let ranges = match is_whole {
            true => Vec::from_iter(Some(scheme_length(value)..value.len())),
            false => in_words(std::slice::from_ref(value), scanner).concat(),
        };
        let names = |_: &Range<usize>| {
            let header = wrapper.headers.iter().find(|sent| sent.variable == *name);
            let own = header.is_none().then(|| secret_name(name));
            let label = header.map_or(name, |sent| &sent.header);
            Vec::from_iter(own.into_iter().chain([qualified_name(view, label)]))
        };
        let place = Place::Variable(name.clone());
        holders.push(holder(view, place, value, ranges, false, names));
    }
    let words = wrapper.server_words();
    for (at, ranges) in in_words(&words, scanner).into_iter().enumerate() {
        let previous = at.checked_sub(1).map_or("", |before| &words[before]);
        let names =
            |range: &Range<usize>| vec![qualified_name(view, label(previous, &words[at], range))];
        let is_script = ["-c", "-lc", "-ic", "/c", "-command"].contains(&&*previous.to_lowercase())
            && words[at].contains(' ');
        holders.push(holder(
            view,
            Place::Word(at),
            &words[at],
            ranges,
            is_script,
            names,
        ));
    }
    holders
}

/// Whether the server gets something other than `text`, because of its client or, for a word of
/// the command, because of that client's shell.
pub fn is_expanded(view: EntryView, text: &str, is_word: bool) -> bool {
    let mut expander = view.in_client().expander();
    let for_shell = text.contains(['$', '"', '\'']) || text.starts_with(['~', '%']);
    expander.expand(text) != text
        || !expander.unexpanded.is_empty()
        || text.contains("${")
        || (is_word && view.entry.client.uses_shell && for_shell)
}

fn holder(
    view: EntryView,
    place: Place,
    text: &str,
    mut ranges: Vec<Range<usize>>,
    is_script: bool,
    names: impl Fn(&Range<usize>) -> Vec<String>,
) -> Holder {
    ranges.retain(|range| !range.is_empty() && !is_reference(&text[range.clone()]));
    let is_literal = |range: &Range<usize>| {
        let open = text[..range.start]
            .rsplit_once('{')
            .map(|(_, inside)| inside);
        let is_in_name =
            open.is_some_and(|inside| !inside.contains(['}', '"']) && !inside.contains(":-"));
        let is_cut = text[range.clone()].contains('}') && is_expanded(view, text, false);
        !is_in_name
            && !is_cut
            && !is_expanded(view, &text[range.clone()], matches!(place, Place::Word(_)))
    };
    let (movable, rest): (Vec<_>, Vec<_>) = ranges.into_iter().partition(is_literal);
    let literal = |range: Range<usize>| Literal {
        names: names(&range),
        quoting: match () {
            _ if is_script => Quoting::Script,
            _ if is_in_url(&text[..range.start]) => Quoting::Url,
            _ => Quoting::None,
        },
        range,
    };
    Holder {
        literals: movable.into_iter().map(literal).collect(),
        has_rest: !rest.is_empty(),
        text: text.to_owned(),
        place,
    }
}

/// Whether a variable's name alone says that it holds a secret, however weak that is.
fn is_named_as_secret(name: &str, value: &str, scanner: &Scanner) -> bool {
    let is_masked = |value: &str| {
        let words = ["-e".to_owned(), format!("{name}={value}")];
        scanner.mask_command(&words) != words
    };
    let is_switch = ["true", "false", "none", "null"].contains(&&*value.to_lowercase());
    value.len() > 3 && !is_switch && !is_reference(value) && is_masked("word") && is_masked(value)
}

fn scheme_length(value: &str) -> usize {
    let has = |scheme: &&str| {
        (value.get(..scheme.len())).is_some_and(|it| it.eq_ignore_ascii_case(scheme))
    };
    SCHEMES.into_iter().find(has).map_or(0, str::len)
}

fn is_in_url(before: &str) -> bool {
    (before.rsplit_once("://")).is_some_and(|(_, url)| !url.contains(char::is_whitespace))
}

/// What the words of a command call the credential at `range` of `word`.
fn label<'w>(previous: &'w str, word: &'w str, range: &Range<usize>) -> &'w str {
    let before = &word[..range.start];
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let last_name = |text: &'w str| text.rsplit(|c| !is_name(c)).next().unwrap_or_default();
    let name = match before.strip_suffix('=') {
        Some(before) => last_name(before),
        None if before.is_empty() && previous.starts_with("--") => last_name(previous),
        None if before.ends_with(':') && word[range.end..].starts_with('@') => "password",
        None => "",
    };
    if name.is_empty() { "secret" } else { name }
}

/// `label` after the name of the entry, which may itself hold a credential.
fn qualified_name(view: EntryView, label: &str) -> String {
    let entry = view.inspector.scanner().mask(view.entry.name());
    secret_name(&format!("{entry} {label}"))
}

/// `text` in the form of a variable's name.
fn secret_name(text: &str) -> String {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric());
    let mut name = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("_");
    name.truncate(LONGEST_NAME);
    match name.is_empty() {
        true => "SECRET".to_owned(),
        false => name.to_ascii_uppercase(),
    }
}
