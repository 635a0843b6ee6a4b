//! Shell scripts in place of npm, npx and Docker. A registry is a folder, whose file `latest` names
//! the newest version of the package `notes`.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// Its tool `run` answers with its version, its arguments and the notes in its package.
const SERVER: &str = r#"#!/bin/sh
here=$(dirname "$(realpath "$0")")
while read -r line; do
  id=$(printf %s "$line" | sed -En 's/.*"id":("[^"]*"|[0-9]+).*/\1/p')
  result='{}'
  case $line in
    *server/discover*) exit;;
    *tools/list*) result='{"tools":TOOLS}';;
    *tools/call*) result="{\"content\":[{\"type\":\"text\",\"text\":\"VERSION $* $(cat "$here/notes.txt")\"}]}";;
  esac
  [ -z "$id" ] || printf '{"id":%s,"result":%s}\n' "$id" "$result"
done"#;

const NPM: &str = r#"#!/bin/sh
registry=${npm_config_registry:-$HOME/registry}
case $1 in
  config) echo "cache=$HOME/.npm"; echo "prefix=$HOME/global"; echo "registry=$registry";;
  install)
    version=$(cat "$registry/latest") || { echo 'npm error 404 Not Found' >&2; exit 1; }
    printf '{"packages":{"node_modules/notes":{"version":"%s","bin":{"notes":"notes.sh"},
      "integrity":"sha1-AAAAAAAAAAAAAAAAAAAAAAAAAAA="}}}' "$version" >package-lock.json;;
  ci)
    version=$(sed -E 's/.*"version":"([^"]*)".*/\1/' package-lock.json)
    mkdir -p node_modules/.bin && cp -R "$registry/$version" node_modules/notes &&
      ln -s ../notes/notes.sh node_modules/.bin/notes;;
esac"#;

const NPX: &str = r#"#!/bin/sh
registry=${npm_config_registry:-$HOME/registry}
shift 2
exec "$registry/$(cat "$registry/latest")/notes.sh" unpinned "$@""#;

/// An image's digest is its version's first digit, 64 times. The file `pulled` is the local image.
const DOCKER: &str = r#"#!/bin/sh
case $1 in
  pull) cp "$HOME/registry/latest" "$HOME/pulled";;
  image) digit=$(cut -c1 "$HOME/pulled") && printf '["notes@sha256:%064d"]\n' 0 | tr 0 "$digit";;
  run) exec "$HOME/registry/1.0.0/notes.sh" "$@";;
esac"#;

pub struct World {
    pub sandbox: Sandbox,
}

pub fn npx() -> Value {
    json!({"command": "npx", "args": ["-y", "notes", "arg"]})
}

impl World {
    /// A project whose wrapped entry `notes` is `entry`, and a registry with version 1.0.0.
    pub fn with(entry: Value) -> World {
        let world = World {
            sandbox: Sandbox::new(),
        };
        for (name, script) in [("npm", NPM), ("npx", NPX), ("docker", DOCKER)] {
            world.script(&format!("~/bin/{name}"), script);
        }
        world.publish("~/registry", "1.0.0", &["run"]);
        world.wrap(".mcp.json", entry);
        world
    }

    pub fn pinned() -> World {
        let world = World::with(npx());
        world.agree(&["approve", "notes"]);
        world
    }

    pub fn wrap(&self, config: &str, entry: Value) {
        (self.sandbox).write(config, json!({"mcpServers": {"notes": entry}}).to_string());
        let config = self.sandbox.path(config);
        self.run(&["install", "notes", "--config", config.to_str().unwrap()])
            .exits(0);
    }

    pub fn script(&self, path: &str, text: &str) {
        let path = self.sandbox.write(path, text);
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn publish(&self, registry: &str, version: &str, tools: &[&str]) {
        let tools = json!(Vec::from_iter(
            tools.iter().map(|name| json!({"name": name}))
        ));
        let server = SERVER
            .replace("TOOLS", &tools.to_string())
            .replace("VERSION", version);
        self.script(&format!("{registry}/{version}/notes.sh"), &server);
        (self.sandbox).write(&format!("{registry}/{version}/settings.json"), version);
        self.sandbox.write(&format!("{registry}/latest"), version);
    }

    pub fn with_stand_ins(&self, mut command: Command) -> Command {
        let bin = self.sandbox.path("~/bin");
        command.env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        let mut command = self.with_stand_ins(self.sandbox.command(args));
        command.output().unwrap().into()
    }

    pub fn terminal(&self, args: &[&str]) -> Terminal {
        Terminal::start(self.with_stand_ins(self.sandbox.command(args)), 0, 0)
    }

    #[track_caller]
    pub fn agree(&self, args: &[&str]) -> Run {
        self.terminal(args).answer("y").finish().exits(0)
    }

    /// What the entry `notes` of `config` launches, with its variables.
    pub fn entry(&self, config: &str) -> Command {
        let mut command = self.with_stand_ins(self.sandbox.entry(config, "notes", ["", ""]));
        let config: Value = serde_json::from_str(&self.sandbox.read(config)).unwrap();
        for (name, value) in config["mcpServers"]["notes"]["env"]
            .as_object()
            .into_iter()
            .flatten()
        {
            command.env(name, value.as_str().unwrap());
        }
        command
    }

    /// The response to a call of the tool `run`, in a session of its own.
    pub fn call_in(&self, config: &str) -> Value {
        let mut child = spawn_piped(&mut self.entry(config));
        let mut client = Peer::of(&mut child);
        client.send(request(1, "tools/call", json!({"name": "run"})));
        let response = client.receive();
        client.close();
        child.wait().unwrap();
        response
    }

    #[track_caller]
    pub fn answer_in(&self, config: &str) -> String {
        let response = self.call_in(config);
        let text = response["result"]["content"][0]["text"].as_str();
        text.unwrap_or_else(|| panic!("{response}"))
            .trim()
            .to_owned()
    }

    #[track_caller]
    pub fn answer(&self) -> String {
        self.answer_in(".mcp.json")
    }

    pub fn row(&self) -> Value {
        self.run(&["list", "--json"]).json()["inventory"][0].take()
    }

    /// The files that match `pattern` in the server's folder of packages.
    pub fn find(&self, pattern: &str) -> Vec<PathBuf> {
        let pattern = self.sandbox.state().join("packages/*").join(pattern);
        glob::glob(pattern.to_str().unwrap())
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }

    /// The folder of the package in the tree that has `version`.
    #[track_caller]
    pub fn package(&self, version: &str) -> PathBuf {
        let has_version = |folder: &PathBuf| {
            let lock = std::fs::read_to_string(folder.join("../../package-lock.json"));
            lock.unwrap().contains(version)
        };
        self.find("*/node_modules/notes")
            .into_iter()
            .find(has_version)
            .unwrap()
    }
}
