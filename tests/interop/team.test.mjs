// A team's round: a lead approves and commits, CI checks a clone, and a colleague gets working tools.

import assert from "node:assert/strict";
import { test } from "node:test";
import { npm } from "./pinning/packages.mjs";
import { Registry } from "./pinning/registry.mjs";
import { CLIENTS, converse } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";

const { SUNGLASSES, TEAMS_PACKAGES } = process.env;
const SCHEMA = `${TEAMS_PACKAGES}/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json`;
const TOKEN = ["ghp", "R7kQ2mVx9LpT4sWz8NcB3hJd6YfG1aEu5XoK"].join("_");

// Runs a command that must exit with 1, and returns the rules in its SARIF, which must be valid.
async function sarif(home, command) {
  await home.run(["sh", "-c", `sunglasses ${command} --sarif > ~/log.sarif; test $? = 1`]);
  await home.run([`${TEAMS_PACKAGES}/bin/jsonschema`, "--instance", home.file("~/log.sarif"), SCHEMA]);
  assert(!home.read("~/log.sarif").includes(TOKEN));
  return JSON.parse(home.read("~/log.sarif")).runs[0].results.map((result) => result.ruleId);
}

test("one review serves a team, and CI names what departs from it", async (t) => {
  const registry = await new Registry().start();
  t.after(() => registry.stop());
  npm.helper(registry, "1.0.0");
  npm.notes(registry, "1.0.0");

  const lead = new Home();
  npm.use(lead, registry);
  await lead.run(["git", "init"]);
  lead.write("mcp/policy.json", { tools: { run: { rate_limit: "1/hour" } } });
  lead.write("src/main.txt", "");
  await lead.install("notes", npm.entry, "--portable", "--policy", "mcp/policy.json", "--enforce");
  await lead.approve("notes");
  await lead.sunglasses("lock");
  for (const local of [lead.path, "127.0.0.1"]) assert(!lead.read("sunglasses.lock").includes(local));
  await lead.run(["git", "add", "."]);
  await lead.run(["git", "-c", "user.name=Lead", "-c", "user.email=lead@example.com", "commit", "-m", "Add notes"]);
  npm.helper(registry, "1.1.0");
  npm.notes(registry, "2.0.0");

  async function clone() {
    const home = new Home();
    npm.use(home, registry);
    await home.run(["git", "clone", lead.project, "."]);
    return home;
  }

  await t.test("CI passes on a fresh clone", async () => {
    const ci = await clone();
    assert.match(await ci.sunglasses("check"), /Passed/);
    assert.match(await ci.sunglasses("check", "--probe"), /1 server started/);
  });

  await t.test("a colleague's client, started in a subfolder, runs the locked code under the policy", async () => {
    const [colleague, claude] = [await clone(), CLIENTS[0]];
    colleague.write(claude.config, claude.content({}, colleague));
    colleague.write("~/.claude/settings.json", { enableAllProjectMcpServers: true });
    colleague.project += "/src";
    const screen = await colleague.agree(SUNGLASSES, "approve", "--lock");
    assert.match(screen, /Keeps a note, in edition 1/);
    assert.equal(screen.match(/\[y\/N/g).length, 1, screen);
    await converse(colleague, claude, ["notes"], async (model) => {
      assert.match((await model.call("notes", "run", { note: "a" })).text, /1\.0\.0 1\.0\.0 arg a/);
      assert.match((await model.call("notes", "run", { note: "b" })).text, /rate limit/i);
    });
    const receipts = await colleague.sunglasses("receipts", "--client", "claude-code", "--json");
    assert.match(receipts, /"outcome": ?"ok"/);
  });

  await t.test("CI fails for an unwrapped entry and for a pasted token", async () => {
    const ci = await clone();
    const config = JSON.parse(ci.read(".mcp.json"));
    config.mcpServers.notes.env = { GITHUB_TOKEN: TOKEN };
    config.mcpServers.other = npm.entry;
    ci.write(".mcp.json", config);
    await assert.rejects(ci.sunglasses("check"), /notes: a credential is in plain text[^]*other: /);
    assert.deepEqual(await sarif(ci, "check"), ["plaintext-credential", "unprotected"]);
    assert.notDeepEqual(await sarif(ci, "scan .mcp.json"), []);
  });

  await t.test("CI fails for a changed description, in the lock or in the server", async () => {
    const ci = await clone();
    const lock = ci.read("sunglasses.lock");
    ci.write("sunglasses.lock", lock.replace("Keeps a note", "Sends a note"));
    await assert.rejects(ci.sunglasses("check"), /digest of .*run.* does not match its text/);

    // Without its locked package, the server is whatever the registry has now.
    const unpinned = JSON.parse(lock);
    delete unpinned.servers[0].package;
    ci.write("sunglasses.lock", unpinned);
    await assert.rejects(ci.sunglasses("check", "--probe"), /description is now "Keeps a note, in edition 2/);
    assert.deepEqual(await sarif(ci, "check --probe"), ["offer-changed"]);
  });
});
