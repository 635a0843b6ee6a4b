// A hold is noticed and ends while the client runs, and a call that needs a person waits for one.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { CLIENTS, converse, install } from "./support/clients.mjs";
import { Home, PATIENCE_MS } from "./support/home.mjs";
import { Notes } from "./support/notes.mjs";
import { TOURS } from "./support/tours.mjs";

const STATUS = "sunglasses_status";
const HANGS_UP = ["codex", "opencode"];

for (const client of CLIENTS) {
  test(`${client.id} keeps a person in the loop`, async (t) => {
    const home = new Home();
    const [notes, waiting] = [new Notes(home, "notes"), new Notes(home, "waiting")];
    const policy = home.write("~/policy.json", { tools: { publish: { ask: true } } });
    await install(home, client, { notes: notes.entry, waiting: waiting.entry }, "--policy", policy, "--enforce");
    await home.approve("notes");
    // By default Codex never asks for a list again.
    if (client.id === "codex") home.write(client.config, `${home.read(client.config)}\n[features]\nmcp_tool_list_changed = true\n`);

    await converse(home, client, ["notes", "waiting"], async (model) => {
      await model.until(() => model.offers("notes", "echo") && waiting.received.includes('"tools/list"'));
      const call = async (...args) => (await model.call(...args)).text;

      await t.test("a call is sent once after a person confirms it", async () => {
        const publish = () => call("notes", "publish", { text: "live" });
        const told = await publish();
        assert.match(told, /CONFIRMATION_REQUIRED/);
        assert.deepEqual(notes.calls, []);
        assert.match(await home.follow(told), /"live"/);
        assert.match(await publish(), /publish got live/);
        assert.match(await publish(), /CONFIRMATION_REQUIRED/);
        assert.deepEqual(notes.calls, ["publish live"]);
      });

      await t.test("the first approval brings the tools", async () => {
        if (HANGS_UP.includes(client.id)) {
          await model.until(() => model.offers("waiting", STATUS));
          await home.follow(await call("waiting", STATUS));
        } else {
          await home.approve("waiting");
        }
        await model.until(() => model.offers("waiting", "echo"));
        assert.match(await call("waiting", "echo", { text: "hello" }), /echo got hello/);
      });

      await t.test("a changed tool is announced, and its approval brings it back", async () => {
        await call("notes", "reword", notes.write("description", "Says it again."));
        await model.until(() => model.offers("notes", STATUS));
        const told = await call("notes", STATUS);
        assert.match(told, /holding back 1 new or changed tool/);
        assert(!model.wasSent("Says it again."));
        await home.follow(told);
        // Claude Code goes on offering a tool that has left the list, so only a call shows that it is back.
        let tries = 0;
        while (!/echo got back/.test(await call("notes", "echo", { text: `back ${++tries}` }))) {
          assert(tries < 100, "the tool did not come back");
          await sleep(300);
        }
      });
    });
  });
}

for (const [mode, version] of [["legacy", "2025-11-25"], ["auto", "2026-07-28"]]) {
  test(`the SDK's client is asked in a form under ${version}`, async (t) => {
    const home = new Home();
    const { entry } = Object.values(TOURS).map((plan) => plan(home)).find((tour) => tour.isModern);
    const policy = home.write("~/policy.json", { tools: { add: { ask: true } } });
    const wrapped = await home.install("sums", entry, "--policy", policy, "--enforce");
    await home.approve("sums");

    const client = new Client(
      { name: "interop", version: "1" },
      { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
    );
    t.after(() => client.close());
    const [questions, answers] = [[], [{ allow: true }, { allow: false }]];
    client.setRequestHandler("elicitation/create", ({ params }) => {
      questions.push(params.message);
      return { action: "accept", content: answers.shift() };
    });
    const options = { timeout: PATIENCE_MS };
    await client.connect(new StdioClientTransport({ ...home.launch(wrapped), stderr: "ignore" }), options);
    assert.equal(client.getNegotiatedProtocolVersion(), version);
    const add = () => client.callTool({ name: "add", arguments: { a: 40, b: 2 } }, options);
    assert.equal((await add()).content[0].text, "42");
    await assert.rejects(add, /SUNGLASSES_WITHHELD/);
    assert.equal(questions.length, 2);
    assert.match(questions[0], /sums[^]*add[^]*40|add[^]*sums[^]*40/);
  });
}
