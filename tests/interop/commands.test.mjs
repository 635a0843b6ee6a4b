// The command in a start-up refusal still works after a real client has displayed it. Codex has it in
// the status tool, and OpenCode displays none. refusals.test.mjs copies the commands that reach a model.

import assert from "node:assert/strict";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { CLIENTS, install, status } from "./support/clients.mjs";
import { Home, until } from "./support/home.mjs";
import { Notes } from "./support/notes.mjs";

// Gemini CLI gives the reason only in its interactive interface. The terminal is too wide to wrap a line.
async function geminiScreen(home, { program }) {
  const args = ["--quiet", "--command", `stty cols 1000 rows 50; exec ${program}`, "/dev/null"];
  const terminal = home.spawn({ command: "script", args, env: { TERM: "xterm-256color", GEMINI_API_KEY: "made-up" } });
  let shown = "";
  terminal.stdout.setEncoding("utf8").on("data", (more) => (shown += more));
  const screen = () => stripVTControlCharacters(shown);
  try {
    await until(() => screen().includes("MCP issues"));
    // An Enter that comes right after other keys is taken as part of a paste, so the two take turns.
    let turn = 0;
    const typing = setInterval(() => terminal.stdin.write(turn++ % 2 ? "\r" : "/mcp list"), 700);
    await until(() => /SUNGLASSES_WITHHELD.*\r/.test(screen())).finally(() => clearInterval(typing));
    return screen();
  } finally {
    terminal.kill();
  }
}

const DISPLAYS = { "claude-code": status, codex: status, gemini: geminiScreen };

// Claude Code blanks each of the entry's arguments wherever it occurs in the message, also inside a path.
const CASES = [
  ...Object.keys(DISPLAYS).map((id) => ({ id, entry: "an ordinary entry" })),
  { id: "claude-code", entry: "an entry that names the home folder", args: (home) => [home.path] },
  { id: "claude-code", entry: "an entry with the command's own words", args: () => ["Sunglasses", "approve"] },
  { id: "claude-code", entry: "an entry with its own state root", options: (home) => ["--state-root", home.file("~/state")] },
];

for (const { id, entry, args = () => [], options = () => [] } of CASES) {
  test(`the command that ${id} displays approves ${entry}`, async () => {
    const [home, client] = [new Home(), CLIENTS.find((client) => client.id === id)];
    const server = new Notes(home, "notes").entry;
    server.args.push(...args(home));
    await install(home, client, { notes: server }, ...options(home));

    assert.match(await home.follow(await DISPLAYS[id](home, client)), /Repeats the text\./);
    assert.equal(await home.approval("notes", ...options(home)), "approved");
  });
}
