// A day's work through the real filesystem and git servers with --mask: nothing is refused, the model is
// sent no secret, and no file loses one.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { CLIENTS, converse, install } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { FILES, NEVER_SENT, PLACEHOLDER, SECRETS, createProject } from "./support/project.mjs";
import { connect, textOf, withheld } from "./support/session.mjs";

const lineWith = (text, words) => text.split("\n").find((line) => line.includes(words));

test("the SDK's client reads, searches, edits and diffs a project", async (t) => {
  const home = new Home();
  const sessions = {};
  for (const [name, server] of Object.entries(await createProject(home))) {
    const entry = await home.install(name, server, "--mask");
    await home.approve(name);
    sessions[name] = await connect(home.launch(entry));
    // The SDK checks results against the output schemas of the tools that it has listed.
    await sessions[name].tools();
  }
  const seen = [];
  async function call(server, tool, args) {
    const result = await sessions[server].call(tool, args);
    seen.push(JSON.stringify(result));
    assert(!result.isError, seen.at(-1));
    return result;
  }
  const files = (tool, name, args) => call("files", tool, { path: home.file(name), ...args });
  const git = async (tool, args) => textOf(await call("git", tool, { repo_path: home.project, ...args }));
  const read = async (name, args) => textOf(await files("read_text_file", name, args));
  const edit = async (name, oldText, newText) => textOf(await files("edit_file", name, { edits: [{ oldText, newText }] }));

  await t.test("only the secrets of a file are replaced, and the result says so", async () => {
    for (const name of [".env", "compose.yaml", "src/pay.js", "test/fixtures/user.json"]) {
      const result = await files("read_text_file", name);
      const blanked = Object.values(SECRETS).reduce((text, secret) => text.replaceAll(secret, "*"), FILES[name]);
      assert.equal(textOf(result).replaceAll(PLACEHOLDER, "*"), blanked);
      assert.equal(result.structuredContent.content, textOf(result));
      assert.match(result.content.at(-1).text, /^SUNGLASSES_WITHHELD PROHIBITED_CONTENT/);
      assert.equal(result._meta["sunglasses/withheld"].reason_code, "PROHIBITED_CONTENT");
    }
    assert.match(await read("test/keys/signing.pem"), PLACEHOLDER);
    assert.deepEqual((await files("read_text_file", "README.md")).content, [{ type: "text", text: FILES["README.md"] }]);
  });

  await t.test("files are searched, and read in part or together", async () => {
    assert.match(textOf(await files("search_files", ".", { pattern: "**/*.pem" })), /signing\.pem/);
    assert.match(textOf(await files("directory_tree", "test")), /user\.json/);
    assert.match(await read(".env", { head: 4 }), /AWS_ACCESS_KEY_ID=SUNGLASSES_MASKED_/);
    assert.match(await read(".env", { tail: 2 }), /SESSION_SECRET="SUNGLASSES_MASKED_/);
    const paths = Object.keys(FILES).map((name) => home.file(name));
    assert.match(textOf(await call("files", "read_multiple_files", { paths })), /PORT=3000[^]*"login": "ada"/);
  });

  await t.test("every file is written back whole, and keeps its secrets", async () => {
    for (const name in FILES) {
      await files("write_file", name, { content: await read(name) });
      assert.equal(home.read(name), FILES[name]);
    }
    await files("write_file", ".env", { content: (await read(".env")).replace("PORT=3000", "PORT=8080") });
    assert.equal(home.read(".env"), FILES[".env"].replace("PORT=3000", "PORT=8080"));
  });

  await t.test("lines beside a secret are edited", async () => {
    assert.match(await edit("compose.yaml", "postgres:16", "postgres:17"), /POSTGRES_PASSWORD: SUNGLASSES_MASKED_/);
    assert.equal(home.read("compose.yaml"), FILES["compose.yaml"].replace("postgres:16", "postgres:17"));
    const line = lineWith(await read("src/pay.js"), "new Stripe");
    await edit("src/pay.js", line, `${line}\nexport { stripe };`);
    assert.equal(home.read("src/pay.js"), `${FILES["src/pay.js"]}export { stripe };\n`);
  });

  await t.test("the changes are diffed and committed", async () => {
    const diff = await git("git_diff_unstaged");
    assert.match(diff, /^\+PORT=8080\n DATABASE_URL=postgres:\/\/app:SUNGLASSES_MASKED_\w+@db/m);
    await git("git_add", { files: [".env", "compose.yaml", "src/pay.js"] });
    assert.match(await git("git_diff_staged"), /^\+export \{ stripe \};$/m);
    await git("git_commit", { message: "Move to port 8080" });
    assert.match(await git("git_log"), /Move to port 8080/);
    // The first commit adds every file, so its diff holds every secret.
    assert.match(await git("git_show", { revision: "HEAD~1" }), /^\+ {2}"token": "SUNGLASSES_MASKED_\w+"$/m);
  });

  await t.test("a placeholder goes nowhere else", async () => {
    const [masked, before] = [await read(".env"), home.read(".env")];
    const refused = (promise) => assert.rejects(promise, withheld("MASKED_VALUE"));
    await refused(files("write_file", ".env.copy", { content: masked }));
    await refused(files("write_file", ".env", { content: masked.replace("AWS_ACCESS_KEY_ID", "PUBLIC_NAME") }));
    await refused(git("git_commit", { message: lineWith(masked, "AWS_ACCESS_KEY_ID") }));
    assert(!existsSync(home.file(".env.copy")));
    assert.equal(home.read(".env"), before);
    assert.doesNotMatch((await home.run(["git", "log", "--patch"])).stdout, PLACEHOLDER);
  });

  const logs = await Promise.all(Object.values(sessions).map((session) => session.close()));
  const all = [...seen, ...logs].join("\n");
  assert.deepEqual(NEVER_SENT.filter((secret) => all.includes(secret)), []);
});

// The file's text within what a client sends. Some pass on the result's text, and some the JSON of its
// structured content.
function dotEnvIn(told) {
  const [quoted] = told.match(/"# Local settings\.\\n(?:[^"\\]|\\.)*"/) ?? [];
  return quoted ? JSON.parse(quoted) : told.match(/# Local settings\.\n[^]*?Rotated in May\.\n/)[0];
}

for (const client of CLIENTS) {
  test(`${client.id} reads a project, rewrites its .env and diffs it`, async () => {
    const home = new Home();
    await install(home, client, await createProject(home), "--mask");
    for (const name of ["files", "git"]) await home.approve(name);

    const { model, printed } = await converse(home, client, ["files", "git"], async (model) => {
      await model.until(() => model.offers("files", "read_text_file") && model.offers("git", "git_show"));
      const files = async (tool, name, args) => (await model.call("files", tool, { path: home.file(name), ...args })).text;
      const git = async (tool, args) => (await model.call("git", tool, { repo_path: home.project, ...args })).text;

      assert.match(await files("search_files", ".", { pattern: "**/*.pem" }), /signing\.pem/);
      const paths = Object.keys(FILES).map((name) => home.file(name));
      assert.match((await model.call("files", "read_multiple_files", { paths })).text, /PORT=3000[^]*admin123[^]*ada/);

      const oldText = dotEnvIn(await files("read_text_file", ".env"));
      assert.equal(oldText.match(PLACEHOLDER).length, 3);
      const newText = oldText.replace("PORT=3000", "PORT=8080");
      // Headless Gemini CLI offers no tool named write_file, wrapped or not.
      const told = model.offers("files", "write_file")
        ? await files("write_file", ".env", { content: newText })
        : await files("edit_file", ".env", { edits: [{ oldText, newText }] });
      assert.equal(home.read(".env"), FILES[".env"].replace("PORT=3000", "PORT=8080"), told);

      const edits = [{ oldText: "postgres:16", newText: "postgres:17" }];
      assert.match(await files("edit_file", "compose.yaml", { edits }), /POSTGRES_PASSWORD: SUNGLASSES_MASKED_/);
      assert.match(await git("git_diff_unstaged"), /\+PORT=8080[^]*SUNGLASSES_MASKED_[^]*postgres:17/);
      assert.match(await git("git_show", { revision: "HEAD" }), /new Stripe\(\\?"SUNGLASSES_MASKED_/);
    });
    assert.deepEqual(NEVER_SENT.filter((secret) => model.wasSent(secret) || printed.includes(secret)), []);
  });
}
