// What `list` and `approve` assume about a client's merged configs, lists, plugins and environment is
// checked against the client itself. Each client starts once.

import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { CLIENTS, converse, status } from "./support/clients.mjs";
import { Home, until } from "./support/home.mjs";

// Offers one tool, and saves how it was started in a file named after its first argument.
const SERVER = `
guarded=$(tr '\\0' ' ' < /proc/$PPID/cmdline | grep -c 'sunglasses \\(proxy\\|approve\\)')
{ env; echo "GUARDED=$guarded"; echo "ARGUMENTS=$*"; } > "$HOME/started/$1"
while read -r line; do
  id=$(printf %s "$line" | sed -En 's/.*"id":("[^"]*"|[0-9]+).*/\\1/p')
  case $line in
    *'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}';;
    *tools/list*) answer='"result":{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}';;
    *) answer='"error":{"code":-32601,"message":"no"}';;
  esac
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id,$answer'}'
done`;

function setUp(id) {
  const home = new Home();
  const script = home.write("~/server.sh", SERVER);
  home.write("~/started/.keep", "");
  Object.assign(home.env, { IN_SHELL: "shell", SERVICE_TOKEN: "made-up" });
  const server = (...args) => ({ command: "sh", args: [script, ...args] });
  return { home, server, client: CLIENTS.find((client) => client.id === id) };
}

function started(home, name, keys) {
  const lines = home.read(`~/started/${name}`).split("\n");
  return keys.map((key) => lines.find((line) => line.startsWith(`${key}=`))?.slice(key.length + 1));
}

// Keeps a conversation open until each of these servers has saved how it was started.
function talkUntilStarted(home, client, names) {
  const hasStarted = (name) => existsSync(home.file(`~/started/${name}`)) && started(home, name, ["ARGUMENTS"])[0];
  return converse(home, client, [], () => until(() => names.every(hasStarted)));
}

// Wraps all that can be wrapped, approves `own`, and starts the client. The server `own` must get the same
// `variables` from both, and the servers that ran unguarded must be those that `list` calls so.
async function compare(home, startClient, { variables, unguarded }) {
  await home.sunglasses("install", "--all");
  await home.approve("own");
  const keys = Object.keys(variables);
  assert.deepEqual(started(home, "own", keys), Object.values(variables), "under approve");
  home.write("~/started/own", "");

  await startClient();
  assert.deepEqual(started(home, "own", ["GUARDED", ...keys]), ["1", ...Object.values(variables)], "under the client");
  assert.equal(await home.approval("own"), "approved");
  const names = readdirSync(home.file("~/started")).filter((name) => name !== ".keep");
  assert.deepEqual(names.filter((name) => started(home, name, ["GUARDED"])[0] === "0").sort(), unguarded);
  const { inventory } = JSON.parse(await home.sunglasses("list", "--json"));
  const direct = inventory.filter((row) => row.state === "DIRECT" && row.enabled && row.reason?.code !== "settings-only");
  return [...new Set(direct.map((row) => row.name))].sort();
}

test("claude-code: settings, lists and plugins", async () => {
  const { home, server, client } = setUp("claude-code");
  const servers = { own: server("own", "${MODE:-dev}"), twin: server("twin"), denied: server("denied", home.path) };
  home.write(client.config, client.content(servers, home));
  home.write("~/market/.claude-plugin/marketplace.json", {
    name: "market",
    owner: { name: "someone" },
    plugins: [{ name: "local", source: "./local" }],
  });
  home.write("~/market/local/.claude-plugin/plugin.json", { name: "local", mcpServers: "./servers.json" });
  home.write("~/market/local/servers.json", { cached: server("cached") });
  home.write("~/.claude/skills/skill/.claude-plugin/plugin.json", { name: "skill", mcpServers: { skill: server("skill") } });
  home.write("~/.claude/settings.json", {
    env: { MODE: "prod" },
    deniedMcpServers: [{ serverCommand: ["sh", "${HOME}/server.sh", "denied", "${HOME}"] }],
  });
  for (const args of [["marketplace", "add", home.file("~/market")], ["install", "local@market"]]) {
    await home.run([client.program, "plugin", ...args], { env: client.env });
  }
  // The client runs this folder, and not the copy that it has just cached.
  home.write("~/market/local/servers.json", { plugin: server("plugin"), twin: server("twin") });

  const listed = await compare(home, () => status(home, client), {
    variables: { ARGUMENTS: "own prod", MODE: "prod", SERVICE_TOKEN: "made-up", CLAUDE_PROJECT_DIR: home.project },
    unguarded: ["plugin", "twin"],
  });
  assert.deepEqual(listed, ["denied", "plugin", "twin"]);
  assert(!existsSync(home.file("~/started/denied")) && existsSync(home.file("~/started/skill")));
});

test("codex: overrides, plugins and few variables", async () => {
  const { home, server, client } = setUp("codex");
  home.write(
    client.config,
    `${client.content({ own: server("own"), split: server("user") })}
[projects."${home.project}"]
trust_level = "trusted"
[plugins."p@market"]
enabled = true
`,
  );
  const override = `[mcp_servers.split]\nargs = ${JSON.stringify(server("split").args)}\n`;
  home.write(".codex/config.toml", `${override}[mcp_servers.own.env]\nMODE = "project"\n`);
  const plugin = "~/.codex/plugins/cache/market/p/local";
  home.write(`${plugin}/.codex-plugin/plugin.json`, { name: "p" });
  home.write(`${plugin}/.mcp.json`, { mcpServers: { own: server("replaced"), plugin: server("plugin") } });

  // Codex reads a project's config only for a conversation.
  const listed = await compare(home, () => talkUntilStarted(home, client, ["own", "plugin", "split"]), {
    variables: { MODE: "project", IN_SHELL: undefined, HOME: home.path },
    unguarded: ["plugin", "split"],
  });
  assert.deepEqual(listed, ["plugin", "split"]);
});

test("opencode: every file and both shapes", async () => {
  const { home, server, client } = setUp("opencode");
  const local = (name, environment) => ({ type: "local", command: ["sh", ...server(name).args], environment });
  home.write("~/.config/opencode/config.json", { mcp: { servers: { nested: local("nested") } } });
  home.write("~/.opencode/opencode.json", { mcp: { own: local("own", { MODE: "user" }) } });

  const listed = await compare(home, () => status(home, client), {
    variables: { MODE: "user", SERVICE_TOKEN: "made-up" },
    unguarded: [],
  });
  assert.deepEqual(listed, []);
  assert(existsSync(home.file("~/started/nested")));
});

test("gemini: extensions, .env and withheld variables", async () => {
  const { home, server, client } = setUp("gemini");
  const own = { ...server("own", "$MODE"), env: { PYTHONPATH: "/ignored" } };
  home.write(client.config, client.content({ own }));
  home.write(".env", "MODE=file\nIN_SHELL=file\n");
  home.write("~/.gemini/extensions/e/gemini-extension.json", {
    name: "e",
    version: "1",
    mcpServers: { own: { ...server("replaced"), env: { FROM_EXTENSION: "1" } }, extension: server("extension") },
  });

  // `gemini mcp list` does not merge an extension's entries, so this needs a conversation.
  const listed = await compare(home, () => talkUntilStarted(home, client, ["own", "extension"]), {
    variables: { ARGUMENTS: "own file", IN_SHELL: "shell", FROM_EXTENSION: "1", SERVICE_TOKEN: undefined, PYTHONPATH: undefined },
    unguarded: ["extension"],
  });
  assert.deepEqual(listed, ["extension"]);
});
