// The main job, end to end: wrap, refuse, approve, inspect, unwrap.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { Home } from "./support/home.mjs";
import { connect, textOf, withheld } from "./support/session.mjs";

const CONFIG = ".vscode/mcp.json";
const MADE_UP_KEY = ["AKIA", "Q7ZL3MX5", "R2TW6NVB"].join("");

test("server-filesystem is protected in VS Code's config, which then comes back as it was", async () => {
  const home = new Home();
  const original = `{
\t// The servers of this project.
\t"servers": {
\t\t"files": {
\t\t\t"type": "stdio",
\t\t\t"command": "mcp-server-filesystem", // Pinned in package.json.
\t\t\t"args": [${JSON.stringify(home.project)}]
\t\t}
\t}
}
`;
  home.write(CONFIG, original);
  await home.sunglasses("install", "files", "--client", "vscode");
  const entry = JSON.parse(home.read(CONFIG).replaceAll(/\/\/ .*/g, "")).servers.files;
  const session = await connect(home.launch(entry));

  const refusal = await session.tools().then(assert.fail, (error) => error);
  assert.equal(refusal.data.reason_code, "APPROVAL_REQUIRED");
  assert.match(await home.follow(refusal.message), /Tool read_text_file/);

  const line = "Grüße, 世界, мир 😀\n";
  const large = line.repeat(Math.ceil(2 ** 20 / Buffer.byteLength(line)));
  const read = (path) => session.call("read_text_file", { path });
  assert(textOf(await read(home.write("large.txt", large))) === large, "the large file is intact");

  const keyFile = home.write("credentials", `aws_access_key_id = ${MADE_UP_KEY}\n`);
  await assert.rejects(read(keyFile), withheld("PROHIBITED_CONTENT"));

  const write = (name, content) => session.call("write_file", { path: home.file(name), content });
  await assert.rejects(write("leak.txt", MADE_UP_KEY), withheld("PROHIBITED_SECRET"));
  await write("note.txt", line);
  assert(!(await session.close()).includes(MADE_UP_KEY));
  assert.equal(home.read("note.txt"), line);
  assert(!existsSync(home.file("leak.txt")));

  await home.sunglasses("doctor");
  await home.sunglasses("uninstall", "files", "--client", "vscode");
  assert.equal(home.read(CONFIG), original);
});
