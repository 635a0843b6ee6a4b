// After `setup`, each real client works on a .env with its own tools. The model is sent no secret, the
// file keeps its values, and `uninstall --all` gives every file back.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { CLIENTS, converse } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { Model } from "./support/model.mjs";
import { FILES, NEVER_SENT, SECRETS, createProject } from "./support/project.mjs";

const ENV = FILES[".env"];
const PLACEHOLDER = /SUNGLASSES_MASKED_\w{32}/;
const patch = (file, lines) => `apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: ${file}\n@@\n${lines}\n*** End Patch\nEOF`;

// For each client: its other files, and the calls that read, edit and write a file.
const TOOLS = {
  "claude-code": {
    files: { "~/.claude/settings.json": '{\n\t"hooks": {\n\t\t"PreToolUse": [{ "hooks": [{ "type": "command", "command": "true" }] }]\n\t}\n}\n' },
    read: (file_path) => ["Read", { file_path }],
    edit: (file_path, old_string, new_string) => ["Edit", { file_path, old_string, new_string }],
    write: (file_path, content) => ["Write", { file_path, content }],
  },
  codex: {
    read: (path) => ["exec_command", { cmd: `sed -n 1,200p ${path}`, login: false }],
    edit: (path, old, text) => ["exec_command", { cmd: patch(path, `-${old}\n+${text}`), login: false }],
  },
  gemini: {
    // Its file tools keep away from the name .env by themselves.
    name: "local.env",
    read: (file_path) => ["read_file", { file_path }],
    edit: (file_path, old_string, new_string) => ["replace", { file_path, old_string, new_string, instruction: "Change it." }],
    write: (file_path, content) => ["write_file", { file_path, content }],
  },
  opencode: {
    // With a plugin, OpenCode first waits for npm, unless this says that its own package is installed.
    files: {
      "~/.config/opencode/node_modules/.keep": "",
      "~/.config/opencode/package-lock.json": { packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } } },
    },
    settings: { permission: { read: "allow", external_directory: "allow" } },
    read: (filePath) => ["read", { filePath }],
    edit: (filePath, oldString, newString) => ["edit", { filePath, oldString, newString }],
    write: (filePath, content) => ["write", { filePath, content }],
  },
};

// Does what a person's /hooks does, through the process that Codex's own interfaces talk to.
async function trustHooks(home) {
  const codex = home.spawn({ command: "codex", args: ["app-server"] });
  const closed = once(codex, "close");
  const send = (message) => codex.stdin.write(`${JSON.stringify(message)}\n`);
  send({ id: 1, method: "initialize", params: { clientInfo: { name: "interop", version: "1" } } });
  for await (const line of createInterface(codex.stdout)) {
    const { id, result, error } = JSON.parse(line);
    assert.equal(error, undefined);
    if (id === 1) {
      send({ method: "initialized" });
      send({ id: 2, method: "hooks/list", params: { cwds: [home.project] } });
    } else if (id === 2) {
      const value = Object.fromEntries(result.data[0].hooks.map((hook) => [hook.key, { trusted_hash: hook.currentHash }]));
      send({ id: 3, method: "config/batchWrite", params: { edits: [{ keyPath: "hooks.state", value, mergeStrategy: "upsert" }] } });
    } else if (id === 3) {
      codex.stdin.end();
    }
  }
  await closed;
}

const standing = async (home) => JSON.parse(await home.sunglasses("list", "--json")).hooks[0];

async function setUp(client, wraps) {
  const home = new Home();
  const { files: server } = await createProject(home);
  const { files, settings } = TOOLS[client.id];
  const content = client.content(wraps ? { files: server } : {}, home);
  // Codex adds this by itself otherwise, which is no change of ours to undo.
  const trusted = `\n[projects.${JSON.stringify(home.project)}]\ntrust_level = "trusted"\n`;
  const all = { [client.config]: client.id === "codex" ? content + trusted : { ...content, ...settings }, ...files };
  for (const name in all) home.write(name, all[name]);
  const originals = Object.fromEntries(Object.keys(all).map((name) => [name, home.read(name)]));
  assert.match(await home.agree(process.env.SUNGLASSES, "setup"), /Restart /);
  if (client.id === "codex") {
    assert.equal((await standing(home)).reason.code, "hook-untrusted");
    await trustHooks(home);
  }
  assert.equal((await standing(home)).guarded, true);
  return { home, originals };
}

for (const client of CLIENTS) {
  test(`${client.id} reads, prints and edits a .env with its own tools`, async () => {
    const { home, originals } = await setUp(client, true);
    const { name = ".env", read, edit, write } = TOOLS[client.id];
    const path = home.write(name, ENV);

    const { model } = await converse(home, client, ["files"], async (model) => {
      await model.until(() => model.offers("files", "read_text_file"));
      const told = async (call) => (await model.callBuiltIn(...call)).text;
      const shell = (command) => told(client.shell(command));

      assert.match(await shell("echo ordinary"), /ordinary/);
      const placeholders = (await told(read(path))).match(new RegExp(PLACEHOLDER, "g"));
      assert.equal(new Set(placeholders).size, 3);
      assert.match(await shell(`cat ${name}`), /PORT=3000\nDATABASE_URL=postgres:\/\/app:SUNGLASSES_MASKED_/);
      const failed = await shell(`cat ${name}; exit 3`);
      assert.match(failed, ["gemini", "opencode"].includes(client.id) ? /AWS_ACCESS_KEY_ID=SUNGLASSES_MASKED_/ : /did not run/);
      if (client.id !== "claude-code") assert.match(await shell(`grep AWS ${name}; exit 3`), /AWS_ACCESS_KEY_ID=SUNGLASSES_MASKED_/);
      assert.match(await told(read(home.file("test/keys/signing.pem"))), PLACEHOLDER);

      await told(edit(path, "PORT=3000", "PORT=8080"));
      assert.equal(home.read(name), ENV.replace("3000", "8080"));
      await told(edit(path, "NO_SUCH=line", "PORT=1"));
      const masked = [SECRETS.database, SECRETS.aws, SECRETS.session].reduce((text, secret, at) => text.replace(secret, placeholders[at]), ENV);
      if (write) {
        const result = await told(write(path, masked.replace("3000", "9090")));
        assert.equal(home.read(name), ENV.replace("3000", "9090"), result);
        assert.match(await told(write(home.file("copy"), masked)), /MASKED_VALUE/);
      }
      assert.match(await shell(`echo ${placeholders[0]} > copy`), /MASKED_VALUE/);
      assert(!existsSync(home.file("copy")));

      // The wrapped server masks, because the hooks are at work.
      assert.match((await model.call("files", "read_text_file", { path })).text, PLACEHOLDER);
    });
    assert.deepEqual(NEVER_SENT.filter((secret) => model.wasSent(secret)), []);
    const rows = (await home.sunglasses("receipts", "--json", "-n", "100")).trim().split("\n").map((row) => JSON.parse(row));
    assert.equal(rows.filter((row) => row.kind === "call" && row.tool.includes("read_text_file")).length, 1);

    const rewritten = home.read(client.config);
    await home.sunglasses("uninstall", "--all");
    // Claude Code keeps its own state in the file that lists its servers.
    if (client.id === "claude-code") {
      assert.deepEqual(JSON.parse(home.read(client.config)), { ...JSON.parse(rewritten), mcpServers: JSON.parse(originals[client.config]).mcpServers });
      delete originals[client.config];
    }
    for (const name in originals) assert.equal(home.read(name), originals[name]);
    assert(!existsSync(home.file("~/.config/opencode/plugins")));
  });
}

test("Claude Code's conversation stays stopped once a failed command has printed a secret", async () => {
  const [client] = CLIENTS;
  const { home } = await setUp(client, false);
  const model = new Model(client.api);
  const { env } = client.headless(await model.listen(), []);
  const args = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose", "--allowedTools", "Bash"];
  const child = home.spawn({ command: client.program, args, env: { ...client.env, ...env } });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const prompt = (content) => child.stdin.write(`${JSON.stringify({ type: "user", message: { role: "user", content } })}\n`);
  async function untilTheTurnEnds() {
    let shown = "";
    while (!shown.includes('"type":"result"')) shown += (await lines.next()).value ?? assert.fail(shown);
    return shown;
  }
  try {
    prompt("Begin.");
    await model.asked();
    const result = model.callBuiltIn(...client.shell("grep AWS .env; exit 3"));
    await untilTheTurnEnds();
    prompt("/compact");
    await untilTheTurnEnds();
    prompt("Go on.");
    const [, fingerprint] = (await untilTheTurnEnds()).match(/conversation is stopped.*? allow (\w+)/);
    assert(!model.wasSent(SECRETS.aws));

    await home.agree(process.env.SUNGLASSES, "allow", fingerprint);
    prompt("Go on.");
    assert((await result).text.includes(SECRETS.aws));
  } finally {
    child.kill();
    model.stop();
  }
});
