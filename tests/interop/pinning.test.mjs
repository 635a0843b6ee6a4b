// Pinning with the real npm and uv, against a registry on loopback.

import assert from "node:assert/strict";
import { existsSync, globSync, rmSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { npm, python } from "./pinning/packages.mjs";
import { Registry } from "./pinning/registry.mjs";
import { Home } from "./support/home.mjs";
import { connect, textOf } from "./support/session.mjs";

const { SUNGLASSES } = process.env;

async function setUp(kind, more) {
  const [home, registry] = [new Home(), await new Registry().start()];
  kind.use(home, registry);
  kind.helper(registry, "1.0.0");
  kind.notes(registry, "1.0.0", more);
  return { home, registry };
}

// Starts an entry, and returns what its tool answers.
async function run(home, entry, note = "") {
  const session = await connect(home.launch(entry));
  return session.call("run", { note }).then(textOf).finally(session.close);
}

const row = async (home) => JSON.parse(await home.sunglasses("list", "--json")).inventory[0];

for (const kind of [npm, python]) {
  test(`what was approved from ${kind.entry.command} runs until an upgrade, with its data`, async () => {
    const { home, registry } = await setUp(kind);
    assert.equal(await run(home, kind.entry, "a"), "1.0.0 1.0.0 arg a");
    const entry = await home.install("notes", kind.entry);
    assert.match(await home.approve("notes"), /installing notes 1\.0\.0 and 1 dependency[^]*Code +pinned to notes 1\.0\.0/);
    assert.equal((await row(home)).pinned, "1.0.0");

    kind.helper(registry, "1.1.0");
    kind.notes(registry, "2.0.0");
    const requests = registry.requests;
    assert.equal(await run(home, entry, "b"), "1.0.0 1.0.0 arg ab");
    assert.equal(registry.requests, requests);
    await registry.stop();
    rmSync(home.file(kind.forget), { recursive: true });
    assert.equal(await run(home, entry, "c"), "1.0.0 1.0.0 arg abc");
    await assert.rejects(home.agree(SUNGLASSES, "upgrade"), /notes stays as it is/);

    // A damaged tree is refused, and then rebuilt from its lock although newer versions are out.
    await registry.start(registry.port);
    const damage = () => writeFileSync(globSync(home.file(`~/.sunglasses/proxy/packages/*/*/${kind.helperFile}`))[0], "");
    damage();
    await assert.rejects(home.run([entry.command, ...entry.args]), /pinned code is damaged: \S*helper\S* has changed/);
    await home.approve("notes");
    assert.equal(await run(home, entry), "1.0.0 1.0.0 arg abc");

    const review = await home.agree(SUNGLASSES, "upgrade");
    assert.match(review, /Now +notes 1\.0\.0.*\n +New code +notes 2\.0\.0.*\n +Updates +helper 1\.0\.0 → 1\.1\.0/);
    assert.match(review, /Tool run +changed/);
    assert.equal(await run(home, entry, "d"), "2.0.0 1.1.0 arg abcd");
    await home.agree(SUNGLASSES, "upgrade", "notes", "--rollback");
    assert.equal(await run(home, entry), "1.0.0 1.0.0 arg abcd");
  });

  test(`other bytes under a version that ${kind.entry.command} was pinned to are refused`, async () => {
    const { home, registry } = await setUp(kind);
    const entry = await home.install("notes", kind.entry);
    await home.approve("notes");
    kind.helper(registry, "1.0.0", "swapped");
    rmSync(home.file(kind.forget), { recursive: true });
    rmSync(globSync(home.file(`~/.sunglasses/proxy/packages/*/*/${kind.helperFile}`))[0]);
    await assert.rejects(home.approve("notes"), /was not rebuilt.*(EINTEGRITY|Hash mismatch)/);
    await assert.rejects(home.run([entry.command, ...entry.args]), /pinned code is damaged/);
  });
}

test("a project's registry never supplies the code of the user's own entry", async () => {
  const { home, registry } = await setUp(npm);
  const theirs = await new Registry().start();
  npm.helper(theirs, "1.0.0", "theirs");
  npm.notes(theirs, "1.0.0");
  home.write(".npmrc", `registry=${theirs.url}\n`);
  home.write("~/.cursor/mcp.json", { mcpServers: { mine: npm.entry } });
  await home.sunglasses("install", "mine", "--client", "cursor");
  await home.install("notes", { ...npm.entry, env: { npm_config_registry: theirs.url } });
  await home.approve("notes");
  const mine = JSON.parse(home.read("~/.cursor/mcp.json")).mcpServers.mine;
  assert.equal(await run(home, mine), "1.0.0 1.0.0 arg ");
  assert.equal(theirs.requests, 0);
  assert(registry.requests > 0);
});

test("the memory server keeps its file when it is pinned and confined, and its install script is confined too", async () => {
  const name = "@modelcontextprotocol/server-memory";
  const outside = new Home().file("escaped");
  const postinstall = `touch built; touch ${outside} || true`;
  const { home } = await setUp(npm, { name, scripts: { postinstall } });
  const direct = { command: "npx", args: ["-y", name] };
  assert.equal(await run(home, direct, "a"), "1.0.0 1.0.0 a");
  rmSync(outside);

  const entry = await home.install("memory", direct);
  assert.match(await home.approve("memory"), /data was carried over/);
  assert.equal(await run(home, entry, "b"), "1.0.0 1.0.0 ab");
  const tree = `~/.sunglasses/proxy/packages/*/*/node_modules/${name}`;
  assert.equal(globSync(home.file(`${tree}/built`)).length, 1);
  // An older kernel cannot confine, and the inventory then says so.
  assert.equal(existsSync(outside), !(await row(home)).confined);

  await home.sunglasses("uninstall", "memory");
  assert.equal(await run(home, direct), "1.0.0 1.0.0 ab");
});
