// A real server whose descriptor differs from start to start, in a way that means nothing, stays approved.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Home } from "./support/home.mjs";
import { connect, textOf, withheld } from "./support/session.mjs";

const SERVER = { command: process.env.FASTMCP_PYTHON, args: [join(import.meta.dirname, "fastmcp/server.py")] };
const BOX = { width: 2, height: 3, depth: 7 };

test("FastMCP stays approved when its required arguments change order", async () => {
  const home = new Home();
  async function start(entry, env, use) {
    const session = await connect(home.launch({ ...entry, env }));
    return use(session).finally(session.close);
  }
  const required = async (session) => (await session.tools())[0].inputSchema.required;

  // Python picks this seed at random unless it is set. These two give different orders.
  const [first, second] = [{ PYTHONHASHSEED: "1" }, { PYTHONHASHSEED: "2" }];
  assert.notDeepEqual(await start(SERVER, first, required), await start(SERVER, second, required));

  const wrapped = await home.install("boxes", { ...SERVER, env: first });
  await home.approve("boxes");
  await start(wrapped, second, async (session) => {
    assert.deepEqual((await required(session)).sort(), Object.keys(BOX).sort());
    assert.equal(textOf(await session.call("volume", BOX)), "42");
  });
  assert.equal(await home.approval("boxes"), "approved");

  await start(wrapped, { ...second, DEPTH_IS_OPTIONAL: "1" }, (session) =>
    assert.rejects(session.call("volume", BOX), withheld("DESCRIPTOR_CHANGED")),
  );
});
