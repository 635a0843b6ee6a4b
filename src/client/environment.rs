//! Works out the environment variables that a client has, and those that it gives to a server.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::description::{Client, VariableSource};
use super::paths::project_folders;
use super::read::read_text;
use super::settings::Settings;
use super::variables::{Expander, Variables, matches_any, value_of};
use crate::host::Os;

/// What `<sdk>` stands for in `inherit`: the variables that the TypeScript SDK passes on.
const SDK_UNIX: &str = "HOME LOGNAME PATH SHELL TERM USER";
const SDK_WINDOWS: &str = "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT \
    PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES* PROGRAMW6432 SYSTEMDRIVE SYSTEMROOT TEMP \
    USERNAME USERPROFILE WINDIR";

/// One assignment in a `.env` file. Its value is in double quotes, other quotes or none.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(?m)^\u{feff}?[ \t]*(?:export[ \t]+)?([A-Za-z0-9_.-]+)[ \t]*[=:][ \t]*";
    let value = r#"(?:"((?:\\"|[^"])*)"|'([^']*)'|`([^`]*)`|([^#\r\n]*))"#;
    Regex::new(&format!("{name}{value}")).expect("the pattern is a constant")
});

/// The environment of a client that is started in one folder.
pub(super) struct ClientEnvironment {
    /// The variables that it has when it expands the references in its entries.
    pub for_references: Rc<Variables>,
    /// The variables that it has when it starts a server.
    own: Variables,
    /// Those of them that it gives to every server.
    passed: Variables,
}

/// The environment that a client gives to one server.
pub struct ServerEnvironment {
    /// How what the client passes on differs from our own environment. `None` removes a variable.
    pub from_client: BTreeMap<String, Option<String>>,
    /// What the entry sets on top of that.
    pub from_entry: Vec<(String, String)>,
}

impl ClientEnvironment {
    /// Our own environment stands in for the one that the client was started with.
    pub fn read(settings: &Settings, client: &Client, folder: &Path) -> ClientEnvironment {
        let (host, rules) = (settings.host, &client.environment);
        let (mut own, mut for_references) = (host.env.clone(), host.env.clone());
        for source in &rules.sources {
            for (name, value) in read_source(settings, client, source, folder) {
                if source.nearest && own.contains_key(&name) {
                    continue;
                }
                if !source.late {
                    for_references.insert(name.clone(), value.clone());
                }
                own.insert(name, value);
            }
        }
        let inherit = rules.inherit.as_ref().map(|names| {
            let names = names.iter().map(|name| match (name.as_str(), host.os) {
                ("<sdk>" | "windows:<sdk>", Os::Windows) => SDK_WINDOWS,
                ("<sdk>", _) => SDK_UNIX,
                (name, Os::Windows) => name.trim_start_matches("windows:"),
                (name, _) => name,
            });
            Vec::from_iter(names.flat_map(str::split_whitespace).map(str::to_owned))
        });
        let mut passed = own.clone();
        passed.retain(|name, value| {
            (inherit.as_ref()).is_none_or(|names| matches_any(names, name))
                && !matches_any(&rules.withhold, name)
                && !matches_any(&rules.withhold_values, value)
        });
        let fill = |value: &String| value.replace("{project}", &folder.to_string_lossy());
        passed.extend((rules.set.iter()).map(|(name, value)| (name.clone(), fill(value))));
        ClientEnvironment {
            for_references: Rc::new(for_references),
            own,
            passed,
        }
    }

    /// The environment of the server of `entry`, whose own variables are `env`.
    pub fn for_server(
        &self,
        client: &Client,
        (entry, env): (&Value, &[(String, String)]),
        directory: &Path,
        expander: &mut Expander,
    ) -> ServerEnvironment {
        let (host, rules) = (expander.host, &client.environment);
        let setting = |key: &Option<String>| key.as_ref().map_or(&Value::Null, |key| &entry[key]);
        let mut passed = self.passed.clone();
        let requested = setting(&client.entry.passed_variables).as_array();
        let requested = requested.into_iter().flatten();
        for name in requested.filter_map(|item| item.as_str().or(item["name"].as_str())) {
            let value = value_of(&self.own, name, host.os);
            passed.extend(value.map(|value| (name.to_owned(), value.clone())));
        }
        passed.retain(|name, _| entry[&client.entry.env].get(name) != Some(&Value::Null));

        let file = setting(&rules.file_key).as_str();
        let file = file.map(|file| directory.join(expander.expand(file)));
        let mut from_entry = Variables::from_iter(file.iter().flat_map(|it| read_env_file(it)));
        for (name, value) in env
            .iter()
            .filter(|(name, _)| !matches_any(&rules.ignore, name))
        {
            let mut value = expander.expand(value);
            let earlier = [&from_entry, &passed].map(|it| value_of(it, name, host.os));
            if let Some(earlier) = earlier.into_iter().flatten().next()
                && matches_any(&rules.append, name)
            {
                let separator = if host.os == Os::Windows { ';' } else { ':' };
                value = format!("{earlier}{separator}{value}");
            }
            from_entry.insert(name.clone(), value);
        }

        let removed = host.env.keys().filter(|name| !passed.contains_key(*name));
        let mut from_client = BTreeMap::from_iter(removed.map(|name| (name.clone(), None)));
        passed.retain(|name, value| host.env.get(name) != Some(value));
        from_client.extend(passed.into_iter().map(|(name, value)| (name, Some(value))));
        ServerEnvironment {
            from_client,
            from_entry: from_entry.into_iter().collect(),
        }
    }
}

/// The variables in the files of `source`. A project's files count only if the client trusts it,
/// because `approve` starts the user's own servers with them.
fn read_source(
    settings: &Settings,
    client: &Client,
    source: &VariableSource,
    folder: &Path,
) -> Vec<(String, String)> {
    let paths = source.paths.iter().cloned();
    let (in_project, others): (Vec<_>, Vec<_>) = paths.partition(|path| path.is_in_project());
    let mut folders = project_folders(folder, settings.host);
    folders.truncate(if source.nearest { usize::MAX } else { 1 });
    let files = folders
        .iter()
        .flat_map(|it| settings.files(&in_project, it));
    let files = files.filter(|_| settings.trusts(client, folder));
    let files = files.chain(settings.files(&others, folder));
    let read = |file: std::path::PathBuf| {
        let Some(key) = &source.key else {
            return read_env_file(&file);
        };
        let text = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let maps = settings.in_file(client, &file, key);
        let members = maps.iter().flat_map(|map| map.value.as_object()).flatten();
        (members.map(|(name, value)| (name.clone(), text(value)))).collect()
    };
    let count = if source.nearest { 1 } else { usize::MAX };
    files.take(count).flat_map(read).collect()
}

fn read_env_file(path: &Path) -> Vec<(String, String)> {
    parse_env_file(&read_text(path).unwrap_or_default())
}

fn parse_env_file(text: &str) -> Vec<(String, String)> {
    let assignments = ASSIGNMENT.captures_iter(text).map(|found| {
        let part = |at| found.get(at).map(|part| part.as_str());
        let value = match part(2) {
            Some(quoted) => quoted.replace("\\n", "\n").replace("\\r", "\r"),
            None => (part(3).or(part(4)).or(part(5).map(str::trim)))
                .unwrap_or_default()
                .to_owned(),
        };
        (found[1].to_owned(), value)
    });
    assignments.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_env_file_is_read_as_people_write_it() {
        let text = "\u{feff}A=1\r\n# B=2\nexport C = two words # note\nD=\"x\\ny # z\"\nE='\\n'\nF=\nG: h=i\nnonsense\n";
        let expected = [
            ("A", "1"),
            ("C", "two words"),
            ("D", "x\ny # z"),
            ("E", "\\n"),
            ("F", ""),
            ("G", "h=i"),
        ];
        let expected = expected.map(|(name, value)| (name.to_owned(), value.to_owned()));
        assert_eq!(parse_env_file(text), expected);
    }
}
