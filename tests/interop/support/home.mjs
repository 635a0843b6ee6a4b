// A scratch home with a project in it, and the things that a person does there.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const { PATH, SUNGLASSES } = process.env;

// Nothing waits this long unless it has failed, so a busy machine changes no result.
export const PATIENCE_MS = 180_000;

export class Home {
  path = mkdtempSync(join(tmpdir(), "home-"));
  project = join(this.path, "projects/app");
  env = {
    HOME: this.path,
    PATH: `${dirname(SUNGLASSES)}:${PATH}`,
    // Without an address, the keychain would be looked for on the real user's bus.
    DBUS_SESSION_BUS_ADDRESS: `unix:path=${this.path}/no-bus`,
  };

  constructor() {
    mkdirSync(this.project, { recursive: true });
  }

  // A name that starts with ~/ is in the home, and any other in the project.
  file(name) {
    return resolve(this.project, name.replace(/^~/, this.path));
  }

  read(name) {
    return readFileSync(this.file(name), "utf8");
  }

  write(name, content) {
    mkdirSync(dirname(this.file(name)), { recursive: true });
    const isText = typeof content === "string";
    writeFileSync(this.file(name), isText ? content : JSON.stringify(content, null, 2));
    return this.file(name);
  }

  // The parameters with which an SDK starts a config's entry here.
  launch({ command, args = [], env }) {
    return { command, args, cwd: this.project, env: { ...this.env, ...env } };
  }

  spawn(entry) {
    const { command, args, ...options } = this.launch(entry);
    return spawn(command, args, options);
  }

  // Runs a command that must succeed.
  async run([command, ...args], { input, env } = {}) {
    const child = this.spawn({ command, args, env });
    child.stdin.end(input);
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    assert.equal(code, 0, `${command} ${args.join(" ")} exited with ${code}\n${stdout}${stderr}`);
    return { stdout, stderr };
  }

  async sunglasses(...args) {
    return (await this.run([SUNGLASSES, ...args])).stdout;
  }

  // Runs a command on a terminal, answers yes, and returns the screen.
  async agree(...command) {
    return (await this.run(["python", join(import.meta.dirname, "terminal.py"), ...command])).stdout;
  }

  // Copies a refusal's command as a client displayed it, to the end of the line, and agrees to it.
  follow(displayed) {
    const [, command] = displayed.match(/run in a terminal: (.+)/) ?? assert.fail(displayed);
    return this.agree("sh", "-c", command);
  }

  approve(name) {
    return this.agree(SUNGLASSES, "approve", name, "--timeout", `${PATIENCE_MS / 1000}`);
  }

  async approval(name, ...options) {
    const { inventory } = JSON.parse(await this.sunglasses("list", "--json", ...options));
    return inventory.find((row) => row.name === name).approval;
  }

  // Puts an entry in .mcp.json, wraps it, and returns what the file then says.
  async install(name, entry, ...options) {
    this.write(".mcp.json", { mcpServers: { [name]: entry } });
    await this.sunglasses("install", name, ...options);
    const wrapped = JSON.parse(this.read(".mcp.json")).mcpServers[name];
    assert.equal(wrapped.args[0], "proxy");
    return wrapped;
  }
}

export async function until(holds, patience = PATIENCE_MS) {
  const deadline = Date.now() + patience;
  while (!holds()) {
    assert(Date.now() < deadline, `still false: ${holds}`);
    await sleep(20);
  }
}
