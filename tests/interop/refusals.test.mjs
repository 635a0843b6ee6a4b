// Each real client makes ordinary calls and meets each kind of refusal. The proof is on the two
// receiving sides: what the model was sent, and what the server received.

import assert from "node:assert/strict";
import { test } from "node:test";
import { CLIENTS, converse, install } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { Notes } from "./support/notes.mjs";

const MODELS_KEY = ["AKIA", "Q7ZL3MX5", "R2TW6NVB"].join("");
const SERVERS_KEY = ["AKIA", "H4DK7PW2", "Y6GC3JXF"].join("");
const SAMPLE_KEY = ["AKIA", "T5NB2RQ6", "M3VZ7LCW"].join("");
const POLICY = {
  tools: {
    purge: { block: true },
    publish: { arguments: { text: { one_of: ["staging"] } } },
    remind: { rate_limit: "1/day" },
  },
};

// How the clients answer a call to a tool that they were not given.
const NO_SUCH_TOOL = /No such tool available|unsupported call|unavailable tool|Tool "\w+" not found/;

const withheld = (reason) => new RegExp(`SUNGLASSES_WITHHELD ${reason}`);

for (const client of CLIENTS) {
  test(`${client.id} makes calls and meets each refusal`, async (t) => {
    const home = new Home();
    const names = ["notes", "changing", "revoked", "waiting"];
    const servers = Object.fromEntries(names.map((name) => [name, new Notes(home, name)]));
    const entries = Object.fromEntries(names.map((name) => [name, servers[name].entry]));
    const policy = home.write("~/policy.json", POLICY);
    await install(home, client, entries, "--policy", policy, "--enforce", "--max-message-size", "64KiB");
    const approved = names.filter((name) => name !== "waiting");
    for (const name of approved) await home.approve(name);

    const { model, printed } = await converse(home, client, names, async (model) => {
      await model.until(() => approved.every((name) => model.offers(name, "echo")));

      // Makes one call, checks whether it reached the server, and returns what the model was told.
      async function call(name, tool, args, { arrives }) {
        const before = servers[name].calls.length;
        const { text } = await model.call(name, tool, args);
        assert.deepEqual(servers[name].calls.slice(before), arrives ? [`${tool} ${args.text}`] : [], text);
        return text;
      }
      const delivered = (name, tool, args) => call(name, tool, args, { arrives: true });
      const stopped = (name, tool, args) => call(name, tool, args, { arrives: false });
      const works = async (name, tool, text) =>
        assert.match(await delivered(name, tool, { text }), new RegExp(`${tool} got ${text}`));
      const { notes, changing, waiting } = servers;

      await t.test("an ordinary call", async () => {
        await works("notes", "echo", "Grüße, 世界");
        assert.match(await delivered("notes", "read", notes.write("plain", "Buy milk.")), /Buy milk\./);
      });

      await t.test("a built-in tool", async () => {
        assert.match((await model.callBuiltIn(...client.shell("echo $((6 * 7)) apples"))).text, /42 apples/);
      });

      await t.test("a credential in a call", async () => {
        assert.match(await stopped("notes", "echo", { text: MODELS_KEY }), withheld("PROHIBITED_SECRET"));
      });

      await t.test("a credential in a result", async () => {
        const file = notes.write("credentials", `aws_access_key_id = ${SERVERS_KEY}\n`);
        assert.match(await delivered("notes", "read", file), withheld("PROHIBITED_CONTENT"));
      });

      await t.test("a false alarm, and the command that lets it through", async () => {
        const file = notes.write("sample", `aws_access_key_id = ${SAMPLE_KEY}\n`);
        await home.follow(await delivered("notes", "read", file));
        assert.match(await delivered("notes", "read", file), new RegExp(SAMPLE_KEY));
      });

      await t.test("a blocked tool", async () => {
        assert.match(await stopped("notes", "purge", { text: "all" }), /Tool \\?"purge\\?" is blocked by policy/);
      });

      await t.test("an argument rule", async () => {
        assert.match(await stopped("notes", "publish", { text: "live" }), /tools\.publish\.arguments\.text\.one_of/);
        await works("notes", "publish", "staging");
      });

      await t.test("a rate limit", async () => {
        await works("notes", "remind", "first");
        assert.match(await stopped("notes", "remind", { text: "second" }), /rate limit exceeded \(1\/day\)/);
      });

      await t.test("a call and a result over the size limit", async () => {
        assert.match(await stopped("notes", "echo", { text: "long call ".repeat(7000) }), withheld("OVER_BUDGET"));
        const file = notes.write("long", "long result ".repeat(7000));
        assert.match(await delivered("notes", "read", file), withheld("OVER_BUDGET"));
        assert(!model.wasSent("long result"));
      });

      await t.test("a malformed reply", async () => {
        const file = notes.write("garbled", "the second reading");
        assert.match(await delivered("notes", "garble", file), withheld("MALFORMED_UPSTREAM"));
        assert(!model.wasSent("the second reading"));
      });

      await t.test("an ordinary call after those refusals", () => works("notes", "echo", "still here"));

      await t.test("a server that ends during a call", async () => {
        assert.match(await delivered("notes", "quit", { text: "now" }), withheld("UPSTREAM_CLOSED"));
      });

      await t.test("a tool that changes", async () => {
        await works("changing", "echo", "before");
        await delivered("changing", "reword", changing.write("description", "Words that nobody approved."));
        // A client that has read the new list by now answers the call itself, and never sends it.
        const told = await stopped("changing", "echo", { text: "after" });
        if (!NO_SUCH_TOOL.test(told)) assert.match(told, withheld("DESCRIPTOR_CHANGED"));
        await works("changing", "publish", "staging");
        assert(model.wasSent("Repeats the text.") && !model.wasSent("Words that nobody approved."));
      });

      await t.test("a revoked server", async () => {
        await works("revoked", "echo", "before");
        await home.sunglasses("revoke", "revoked");
        const told = await stopped("revoked", "echo", { text: "after" });
        if (NO_SUCH_TOOL.test(told)) {
          await home.approve("revoked");
        } else {
          assert.match(told, withheld("APPROVAL_REQUIRED"));
          await home.follow(told);
        }
        await model.until(() => model.offers("revoked", "echo"));
        await works("revoked", "echo", "approved again");
      });

      await t.test("a server that was never approved", async () => {
        await model.until(() => waiting.received.includes('"tools/list"'));
        assert.match(await stopped("waiting", "echo", { text: "held" }), NO_SUCH_TOOL);
        assert(!model.offers("waiting", "echo"));
      });
    });

    assert(!servers.notes.received.includes(MODELS_KEY));
    assert(!model.wasSent(SERVERS_KEY) && !printed.includes(SERVERS_KEY));
    assert.deepEqual(servers.waiting.calls, []);
  });
}
