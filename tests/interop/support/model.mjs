// A model on loopback whose turns a test takes. The client's request for a turn is held open until the
// test says what the model does next, so the test can do anything else between two turns.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { PATIENCE_MS } from "./home.mjs";

export class Model {
  // The body of every request that the client has made, for a turn or for anything else.
  requests = [];

  #api;
  #events = new EventEmitter();
  #server = createServer((request, response) => this.#receive(request, response).catch((error) => this.stop(error)));
  #stopped = new AbortController();
  #held;
  #calls = 0;

  // `api` is one of model-apis.mjs.
  constructor(api) {
    this.#api = api;
  }

  // Returns the model's address.
  async listen() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${this.#server.address().port}`;
  }

  // Stops listening. A step that waits for the client fails with `reason`.
  stop(reason) {
    this.#stopped.abort(reason);
    this.#server.close().closeAllConnections();
  }

  // Waits until the client asks for a turn.
  async asked() {
    const signal = AbortSignal.any([this.#stopped.signal, AbortSignal.timeout(PATIENCE_MS)]);
    if (!this.#held) await once(this.#events, "asked", { signal }).catch(() => signal.throwIfAborted());
  }

  // Calls a tool of an MCP server, on offer or not. Returns what the client then sends as its result.
  call(server, tool, args = {}) {
    return this.#call(this.#api.mcpTool(server, tool), args);
  }

  // The same for one of the client's own tools.
  callBuiltIn(name, args = {}) {
    return this.#call(this.tools.find((tool) => tool.name === name) ?? { name }, args);
  }

  // Ends the conversation.
  say(words) {
    this.#answer({ text: words });
  }

  // The tools on offer in this turn.
  get tools() {
    return this.#api.tools(this.#held.body);
  }

  offers(server, tool) {
    const { name, namespace } = this.#api.mcpTool(server, tool);
    return this.tools.some((offered) => offered.name === name && offered.namespace === namespace);
  }

  // Whether any request so far held this text, anywhere.
  wasSent(words) {
    return this.requests.some((body) => body.includes(JSON.stringify(words).slice(1, -1)));
  }

  // Passes turns until the condition holds. A client tells the model of new tools only in a new turn.
  async until(holds) {
    const deadline = Date.now() + PATIENCE_MS;
    for (let pause = 50; !holds(); pause *= 1.5) {
      assert(Date.now() < deadline, `still false: ${holds}`);
      await sleep(pause);
      // Some clients end a conversation that repeats one call, so each call has other arguments.
      await this.callBuiltIn("no_such_tool", { pause });
    }
  }

  async #call(tool, args) {
    const before = this.#api.results(this.#held.body).length;
    this.#answer({ ...tool, args, id: `call_${++this.#calls}` });
    await this.asked();
    const results = this.#api.results(this.#held.body);
    assert.equal(results.length, before + 1, `the client sends one result for ${tool.name}`);
    return results.at(-1);
  }

  #answer(turn) {
    this.#stream(this.#held.response, turn);
    this.#held = undefined;
  }

  #stream(response, turn) {
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of this.#api.events(turn)) {
      if (event.type) response.write(`event: ${event.type}\n`);
      response.write(`data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
    }
    response.end();
  }

  async #receive(request, response) {
    const received = await text(request);
    this.requests.push(received);
    if (request.method !== "POST" || !this.#api.path.test(request.url)) return response.writeHead(404).end();
    const body = JSON.parse(received);
    // A request that offers no tools is beside the conversation. It asks for a title, for example.
    if (this.#api.tools(body).length === 0) return this.#stream(response, { text: "A title" });
    this.#held = { body, response };
    this.#events.emit("asked");
  }
}
