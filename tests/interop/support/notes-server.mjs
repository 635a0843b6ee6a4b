// A server that appends each line it receives to FOLDER/received, and that misbehaves on request. It
// uses no SDK, because an SDK would not send a malformed reply.
//
// Usage: node notes-server.mjs FOLDER

import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

const folder = process.argv[2];
const read = (name) => readFileSync(join(folder, name), "utf8");
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const reply = (id, text) => send({ id, result: { content: [{ type: "text", text }] } });

const descriptions = {
  echo: "Repeats the text.",
  read: "Returns the file that the text names.",
  purge: "Deletes every note.",
  publish: "Publishes the notes to the site that the text names.",
  remind: "Sends a reminder.",
  garble: "Returns that file in a reply with a duplicate key.",
  quit: "Exits without an answer.",
  reword: "Makes that file the description of echo.",
};

const tools = {
  read: (id, name) => reply(id, read(name)),
  garble(id, name) {
    const content = JSON.stringify([{ type: "text", text: read(name) }]);
    console.log(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":{"content":[],"content":${content}}}`);
  },
  quit: () => process.exit(3),
  reword(id, name) {
    descriptions.echo = read(name);
    send({ method: "notifications/tools/list_changed" });
    reply(id, "reworded");
  },
};

const methods = {
  initialize(id, { protocolVersion }) {
    const serverInfo = { name: "notes", version: "1" };
    send({ id, result: { protocolVersion, serverInfo, capabilities: { tools: { listChanged: true } } } });
  },
  ping: (id) => send({ id, result: {} }),
  "tools/list"(id) {
    const inputSchema = { type: "object", properties: { text: { type: "string" } } };
    const listed = Object.entries(descriptions).map(([name, description]) => ({ name, description, inputSchema }));
    send({ id, result: { tools: listed } });
  },
  "tools/call"(id, { name, arguments: { text } = {} }) {
    if (name in tools) tools[name](id, text);
    else reply(id, `${name} got ${text}`);
  },
};

for await (const line of createInterface(process.stdin)) {
  appendFileSync(join(folder, "received"), `${line}\n`);
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  if (method in methods) methods[method](id, params);
  else send({ id, error: { code: -32601, message: "Method not found" } });
}
