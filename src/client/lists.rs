//! The lists by which a client allows, denies or switches off servers.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use regex::Regex;
use serde_json::Value;
use url::Url;

use super::description::{Client, Key, Lists};
use super::settings::{Setting, Settings};
use super::variables::wildcard_matches;
use crate::config::Target;

/// What the list in a file has against an entry that is wrapped.
pub enum Objection {
    /// The allow-list has the server's own command, and not the wrapped one.
    Allow(PathBuf),
    /// The list blocks the server, and not the wrapped command.
    Bypass(PathBuf),
    /// The deny-list blocks the wrapped command.
    Deny(PathBuf),
    /// The allow-list has neither command, so a wrap changes nothing.
    Unlisted(PathBuf),
}

enum Decision {
    /// There is no allow-list, or it has this command or URL.
    Allowed,
    AllowedByName,
    Denied(PathBuf),
    NotAllowed(PathBuf),
}

/// The lists that one client applies in one project.
pub(super) struct ProjectLists {
    allow: Vec<Rc<Setting>>,
    deny: Vec<Rc<Setting>>,
    off: Vec<Rc<Setting>>,
    name_suffices: bool,
}

/// A server as a list sees it. Both sides are compared with their variables expanded.
pub(super) struct Subject<'a> {
    pub name: &'a str,
    pub target: &'a Target,
    pub expand: &'a dyn Fn(&str) -> String,
}

impl ProjectLists {
    pub fn read(settings: &Settings, client: &Client, folder: &Path) -> ProjectLists {
        let find = |lists: &Lists, key: &Option<Key>| match key {
            Some(key) => settings.find(client, &lists.paths, key, folder),
            None => Vec::new(),
        };
        let is_list = |found: &Rc<Setting>| found.value.is_array() || found.value.is_object();
        let all = |sources: &[Lists], key: fn(&Lists) -> &Option<Key>| -> Vec<_> {
            let found = sources.iter().flat_map(|lists| find(lists, key(lists)));
            found.filter(is_list).collect()
        };
        let exclusive = client.lists.iter().find(|lists| {
            let found = find(lists, &lists.exclusive).pop();
            found.is_some_and(|found| !matches!(found.value, Value::Null | Value::Bool(false)))
        });
        let allowing = exclusive.map_or(&client.lists[..], std::slice::from_ref);
        let mut off = all(&client.lists, |lists| &lists.off);
        off.retain(|list| folder_of(list).is_none_or(|own| folder.starts_with(own)));
        ProjectLists {
            allow: all(allowing, |lists| &lists.allow),
            deny: all(&client.lists, |lists| &lists.deny),
            off,
            name_suffices: allowing.iter().any(|lists| lists.name_suffices),
        }
    }

    /// What the lists have against a server that is `before` when direct and `after` when wrapped.
    pub fn objection(&self, before: &Subject, after: &Subject) -> Option<Objection> {
        use Decision::{Allowed, AllowedByName, Denied, NotAllowed};
        match (self.decide(before), self.decide(after)) {
            (_, Denied(file)) | (Denied(file), NotAllowed(_)) => Some(Objection::Deny(file)),
            (Denied(file), _) | (NotAllowed(file), AllowedByName) => Some(Objection::Bypass(file)),
            (NotAllowed(_), NotAllowed(file)) => Some(Objection::Unlisted(file)),
            (_, NotAllowed(file)) => Some(Objection::Allow(file)),
            (_, Allowed | AllowedByName) => None,
        }
    }

    /// Whether the server `name` is switched off. A list of names that is not kept for one folder
    /// applies only to a server that `is_of_project`.
    pub fn is_off(&self, name: &str, is_of_project: bool) -> bool {
        self.off.iter().any(|list| {
            let applies = is_of_project || folder_of(list).is_some();
            list.value[name]["enabled"] == false
                || (applies && matchers(&list.value).any(|item| item == name))
        })
    }

    fn decide(&self, subject: &Subject) -> Decision {
        let has_name =
            |list: &Setting| matchers(&list.value).any(|it| it["serverName"] == subject.name);
        let denies = |list: &&Rc<Setting>| has_name(list) || subject.is_in(&list.value);
        if let Some(list) = self.deny.iter().find(denies) {
            return Decision::Denied(list.file.clone());
        }
        let Some(first) = self.allow.first() else {
            return Decision::Allowed;
        };
        // Once a list has commands, a name no longer allows a command. The same goes for URLs.
        let kind = match subject.target {
            Target::Remote(_) => "serverUrl",
            _ => "serverCommand",
        };
        let has_kind = |list: &&Rc<Setting>| matchers(&list.value).any(|it| !it[kind].is_null());
        let by_kind = self.allow.iter().find(has_kind);
        let name_counts = self.name_suffices || by_kind.is_none();
        if self.allow.iter().any(|list| subject.is_in(&list.value)) {
            Decision::Allowed
        } else if name_counts && self.allow.iter().any(|list| has_name(list)) {
            Decision::AllowedByName
        } else {
            Decision::NotAllowed(by_kind.unwrap_or(first).file.clone())
        }
    }
}

/// The folder that a list is kept for, if its key is like `projects.FOLDER.list`.
fn folder_of(list: &Setting) -> Option<&String> {
    list.key.get(1).filter(|_| list.key.len() == 3)
}

fn matchers(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Subject<'_> {
    /// Whether `list` has its command or URL. A list is an array of matchers, or a map from each
    /// name to an `identity`.
    fn is_in(&self, list: &Value) -> bool {
        let (identity, expand) = (&list[self.name]["identity"], self.expand);
        match self.target {
            Target::Command(words) => {
                // A reference whose value only the client knows may turn out to be anything.
                let is_same = |listed: &Value, word: &str| {
                    let (listed, word) =
                        (expand(listed.as_str().unwrap_or_default()), expand(word));
                    listed == word || listed.contains("${") || word.contains("${")
                };
                let command = &identity["command"];
                matchers(list).any(|item| all_match(&item["serverCommand"], words, is_same))
                    || *command == words[0]
                    || (command["executable"] == words[0]
                        && all_match(&command["args"], &words[1..], value_matches))
            }
            Target::Remote(remote) => {
                let url = expand(&remote.url);
                let mut patterns = matchers(list).filter_map(|item| item["serverUrl"].as_str());
                patterns.any(|pattern| url_matches(&expand(pattern), &url))
                    || value_matches(&identity["url"], &url)
            }
            _ => false,
        }
    }
}

fn all_match(listed: &Value, words: &[String], matches: impl Fn(&Value, &str) -> bool) -> bool {
    listed.as_array().is_some_and(|listed| {
        listed.len() == words.len() && listed.iter().zip(words).all(|(it, word)| matches(it, word))
    })
}

/// Whether `word` is the string `matcher`, or matches it as an exact value, a prefix or a regex.
fn value_matches(matcher: &Value, word: &str) -> bool {
    let text = |key: &str| matcher[key].as_str().unwrap_or_default();
    match text("match") {
        "exact" => word == text("value"),
        "prefix" => word.starts_with(text("value")),
        "regex" => Regex::new(&format!(r"\A(?:{})\z", text("expression")))
            .is_ok_and(|regex| regex.is_match(word)),
        _ => matcher == word,
    }
}

/// Whether `url` matches a `serverUrl` pattern. Letter case, a default port and a final dot of the
/// host make no difference, and a pattern with no path matches any path.
fn url_matches(pattern: &str, url: &str) -> bool {
    let pattern = pattern.to_lowercase();
    let (Ok(parsed), Some((scheme, rest))) = (Url::parse(url), pattern.split_once("://")) else {
        return url.contains("${") || wildcard_matches(&pattern, &url.to_lowercase());
    };
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let with_port = authority
        .rsplit_once(':')
        .filter(|(_, port)| !port.contains(']'));
    let (host, port) = with_port.unwrap_or((authority, ""));
    let has_port = match (port, parsed.port_or_known_default()) {
        ("", _) => parsed.port().is_none() || host.contains('*'),
        (_, number) => wildcard_matches(port, &number.unwrap_or_default().to_string()),
    };
    let real_host = parsed.host_str().unwrap_or_default();
    let mut paths = [url::Position::AfterPath, url::Position::AfterQuery].into_iter();
    let has_path = |end| {
        let real = parsed[url::Position::BeforePath..end].to_lowercase();
        wildcard_matches(path.trim_end_matches('/'), real.trim_matches('/'))
            || wildcard_matches(&format!("/{path}"), &real)
    };
    wildcard_matches(scheme, parsed.scheme())
        && wildcard_matches(host.trim_end_matches('.'), real_host.trim_end_matches('.'))
        && has_port
        && (path.is_empty() || paths.any(has_path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_pattern_goes_by_where_the_url_leads() {
        for (pattern, url, matches) in [
            ("https://a.test", "https://a.test/mcp?x=1", true),
            ("https://a.test/", "https://A.TEST.:443/mcp", true),
            ("https://a.test:443/mcp", "https://a.test/x/../mcp/", true),
            ("*://*.test/v1/*", "http://a.test:8080/v1/", true),
            ("http://[::1]:*", "http://[::1]:9/mcp", true),
            ("https://a.test/**", "https://a.test/a/b", true),
            ("*", "https://a.test/", true),
            ("https://a.test", "https://a.test:8443/", false),
            ("https://a.test", "http://a.test/", false),
            ("https://*.test", "https://b.example/a.test", false),
            ("https://a.test/mcp", "https://a.test/other", false),
        ] {
            assert_eq!(url_matches(pattern, url), matches, "{pattern} {url}");
        }
    }
}
