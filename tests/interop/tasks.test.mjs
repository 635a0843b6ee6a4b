// Tasks as 2026-07-28 has them, which only the TypeScript SDK implements, on both sides.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Home, PATIENCE_MS } from "./support/home.mjs";

// Answers one task and cancels another, and returns each state that they showed.
async function runTasks(launch) {
  const tasks = new TasksClientExtension();
  const client = new Client(
    { name: "interop", version: "1" },
    { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: "auto" }, extensions: [tasks] },
  );
  await client.connect(new StdioClientTransport({ ...launch, stderr: "ignore" }), { timeout: PATIENCE_MS });
  const answer = (id) => tasks.update(id, { who: { action: "accept", content: { name: "Zoë" } } });
  const states = [];
  for (const act of [answer, (id) => tasks.cancel(id)]) {
    const { taskId } = (await tasks.callTool({ name: "greet", arguments: {} })).task;
    states.push(await tasks.get(taskId));
    await act(taskId);
    states.push(await tasks.waitFor(taskId));
  }
  await client.close();
  return states.map(({ taskId: _id, createdAt: _created, lastUpdatedAt: _updated, ...state }) => state);
}

test("a task is started, answered and cancelled through the proxy as it is directly", async () => {
  const home = new Home();
  const server = { command: "node", args: [join(import.meta.dirname, "support/task-server.mjs")] };
  const wrapped = await home.install("tasks", server);
  await home.approve("tasks");

  const direct = await runTasks(home.launch(server));
  assert.deepEqual(direct.map((state) => state.status), ["input_required", "completed", "input_required", "cancelled"]);
  assert.equal(direct[1].result.content[0].text, "Hello, Zoë.");
  assert.deepEqual(await runTasks(home.launch(wrapped)), direct);
});
